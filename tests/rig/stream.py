"""A stream as its user sees it: a contract, a folder that files land in, and the commands of the binary."""

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml

from rig import environment
from rig.folders import Folder
from rig.waiting import PATIENCE_SECONDS, eventually

Row = dict[str, Any]


def landfall(*arguments: object, status: int = 0) -> Any:
    """Runs a command, checks its exit status and returns its JSON."""
    command = [str(environment.binary()), *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False)
    if done.returncode != status:
        raise AssertionError(f"{command} ended with {done.returncode}, not {status}:\n{done.stdout}\n{done.stderr}")
    return json.loads(done.stdout)


@dataclass
class Stream:
    source: Folder
    table: str
    contract: Path
    format: str = "json"
    # Laid over the contract's `source.read`, its `target` and its top level.
    read: Row = field(default_factory=dict)
    target: Row = field(default_factory=dict)
    top: Row = field(default_factory=dict)
    # If set, commands go by this deployment's state, where the contract file's stem is the stream's label.
    deployment: str | None = None

    @property
    def label(self) -> str:
        return self.contract.stem

    def write_contract(self) -> None:
        source = {"format": self.format, "path": str(self.source), "read": self.read}
        document = {"source": source, "target": {"path": self.table} | self.target} | self.top
        self.contract.parent.mkdir(parents=True, exist_ok=True)
        self.contract.write_text(yaml.safe_dump(document))

    def ask(self, command: str, *arguments: object, status: int = 0) -> Any:
        if self.deployment:
            return landfall(command, self.label, *arguments, "--deployment", self.deployment, status=status)
        self.write_contract()
        return landfall(command, self.contract, *arguments, status=status)

    def run(self, status: int = 0) -> Row:
        summary: Row = self.ask("run", status=status)
        return summary

    def file(self, name: str) -> Row:
        """The state of the file with this name below the source, or nothing if it is not known."""
        return next((row for row in self.ask("files") if unquote(row["path"]).endswith(f"/{name}")), {})

    def wait_state(self, name: str, state: str) -> Row:
        def look() -> Row | None:
            row = self.file(name)
            return row if row.get("ingestion_state") == state else None

        return eventually(f"{name} to be {state}", look, pause_seconds=0.3)

    def forget_state(self) -> None:
        """Deletes a local table's cache of file states."""
        files = list(Path(self.table).glob("_landfall/*/state.sqlite*"))
        if not files:
            raise FileNotFoundError(f"there is no state to delete under {self.table}")
        for file in files:
            file.unlink()
