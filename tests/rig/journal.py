"""What the functions did on the emulator, as rig.launcher recorded it."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Invocation:
    function: str
    event: Any
    # When it started or, once it has, ended.
    time: float
    ended: bool = False
    failed: bool = False
    answer: Any = None
    log: str = ""

    def messages(self) -> list[str]:
        """The bodies of the queue's messages that it was given."""
        return [record["body"] for record in self.event.get("Records", [])]


@dataclass(frozen=True)
class Request:
    function: str
    time: float
    service: str
    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    body: str


class Journal:
    def __init__(self, path: Path) -> None:
        path.touch()
        self.path = path
        self._read_bytes = 0
        self._invocations: dict[str, Invocation] = {}
        self._requests: list[Request] = []

    def invocations(self) -> list[Invocation]:
        self._catch_up()
        return list(self._invocations.values())

    def requests(self) -> list[Request]:
        self._catch_up()
        return list(self._requests)

    def _catch_up(self) -> None:
        with self.path.open("rb") as journal:
            journal.seek(self._read_bytes)
            for line in journal:
                if not line.endswith(b"\n"):
                    return
                self._read_bytes += len(line)
                entry = json.loads(line)
                kind, key = entry.pop("kind"), entry.pop("id", "")
                if kind == "request":
                    self._requests.append(Request(**entry))
                elif kind == "start":
                    self._invocations[key] = Invocation(**entry)
                else:
                    self._invocations[key] = replace(self._invocations[key], ended=True, **entry)
