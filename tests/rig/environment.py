"""What the Makefile hands over, and the settings that keep every client away from a real AWS account."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
REGION = "us-east-1"
# Nothing can listen on port 0, so a request that should not have been made fails at once.
NO_ENDPOINT = "http://127.0.0.1:0"


def tools() -> Path:
    return _given("TOOLS")


def binary() -> Path:
    return _given("LANDFALL")


def package_dir() -> Path:
    return _given("PACKAGE_DIR")


def isolate(scratch: Path, endpoint: str = NO_ENDPOINT) -> None:
    """Points this process and its children at `endpoint` alone, with none of the user's settings or caches."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "LANDFALL_", "TF_"))]:
        del os.environ[name]
    os.environ.update(
        AWS_ENDPOINT_URL=endpoint,
        AWS_ALLOW_HTTP="true",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test",
        AWS_REGION=REGION,
        AWS_DEFAULT_REGION=REGION,
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        NO_PROXY="127.0.0.1",
        no_proxy="127.0.0.1",
        XDG_CACHE_HOME=str(scratch / "cache"),
    )


def _given(name: str) -> Path:
    value = os.environ.get(name)
    if not value or not Path(value).exists():
        raise RuntimeError(f"${name} must name a path that exists, and is {value!r}. The Makefile's targets set it.")
    return Path(value).resolve()
