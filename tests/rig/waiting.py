"""Waiting for what happens in the background."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Only turns a hang into a failure. It is far above what a busy machine needs, and above a one-minute schedule.
PATIENCE_SECONDS = 150


def eventually(what: str, look: Callable[[], T | None], pause_seconds: float = 0.1) -> T:
    """Returns the first value of `look` that is true."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        if found := look():
            return found
        time.sleep(pause_seconds)
    raise TimeoutError(f"gave up waiting for {what}")
