"""The manual's commands that need AWS, a build or minutes, each with the place that does run it."""

from fnmatch import fnmatchcase
from typing import NamedTuple


class Runner(NamedTuple):
    file: str
    # Text in that file which makes the call, or defines what is called. The manual's tests fail if it goes.
    call: str


# A `*` stands for any text.
RUNNERS = {
    "make demo": Runner("tests/manual/test_commands.py", '"demo", "PREBUILT=1"'),
    "make test": Runner(".ci/run", "for target in test "),
    "terraform init && terraform apply": Runner("tests/rig/terraform.py", '"apply"'),
    "landfall status --all*": Runner("tests/deploy/test_triggers.py", '"status", "--all"'),
    "landfall doctor *": Runner("tests/deploy/test_doctor.py", 'ask("doctor"'),
    "landfall files orders --state FAILED": Runner("tests/rig/stream.py", 'ask("files"'),
    "landfall backfill orders": Runner("tests/deploy/test_arrivals.py", 'ask("backfill")'),
    "landfall pause *": Runner("tests/deploy/test_triggers.py", 'ask("pause")'),
    "landfall resume *": Runner("tests/deploy/test_triggers.py", 'ask("resume")'),
    "landfall * backfill orders --inventory *": Runner("tests/deploy/test_scale.py", '"backfill", "--inventory"'),
    "pip install dist/landfall-*.whl": Runner("tests/dist/test_wheel.py", '"install"'),
    "tar -xzf dist/landfall-*": Runner("tests/dist/conftest.py", '"tar", "-xzf"'),
    "make dist": Runner("Makefile", "\ntest-dist: dist "),
    # No suite runs the rest, which take too long. They are run by hand.
    'cargo install --locked --git "$REPOSITORY" landfall': Runner("cli/Cargo.toml", 'name = "landfall"'),
    "cargo install --locked --path cli": Runner("cli/Cargo.toml", 'name = "landfall"'),
    "make simulate *": Runner("Makefile", "\nsimulate:"),
    "make bench": Runner("Makefile", "\nbench:"),
    "make bench-scale*": Runner("Makefile", "\nbench-scale:"),
    "make bench-report": Runner("Makefile", "\nbench-report:"),
    "make bench ARGS=*": Runner("Makefile", "\nbench:"),
    "make bench-deploy": Runner("Makefile", "\nbench-deploy:"),
}


def pattern_of(line: str) -> str | None:
    return next((pattern for pattern in RUNNERS if fnmatchcase(line, pattern)), None)
