"""The log of a local Delta table, read as plain JSON."""

import json
from pathlib import Path

from rig.stream import Row


def commits(table: str) -> list[Path]:
    return sorted(Path(table, "_delta_log").glob("[0-9]" * 20 + ".json"))


def actions(commit: Path, kind: str) -> list[Row]:
    return [action[kind] for line in commit.read_text().splitlines() if kind in (action := json.loads(line))]
