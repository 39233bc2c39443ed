"""Applies deployments to the emulator. Nothing is destroyed afterwards: it all ends with the emulator."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rig import environment
from rig.deployment import Deployment
from rig.processes import background

# Most of an apply is spent waiting for resources to show as ready, which many can do at once.
APPLY = ("apply", "-auto-approve", "-input=false", "-parallelism=24")
TIME_LIMIT_SECONDS = 600


class TerraformError(Exception):
    pass


class Terraform:
    def __init__(self, folder: Path, *deployments: Deployment) -> None:
        self.folder = folder
        self.deployments = {deployment.name: deployment for deployment in deployments}
        shutil.copy(Path(__file__).with_name("root.tf"), folder)
        (folder / "infra").symlink_to(environment.CHECKOUT / "infra")
        self._run("init", "-input=false")

    def apply(self) -> None:
        with self.applying() as finish:
            finish()

    @contextmanager
    def applying(self) -> Iterator[Callable[[], None]]:
        """Starts an apply of the deployments as they are now, and gives a function that waits for its end."""
        self._write_inputs()
        with self._start(*APPLY) as wait:

            def finish() -> None:
                wait()
                outputs = json.loads(self._run("output", "-json"))["deployments"]["value"]
                for deployment in self.deployments.values():
                    deployment.applied(outputs[deployment.name])
                    deployment.settle()

            yield finish

    def check_plan_is_empty(self) -> None:
        self._run("plan", "-input=false", "-detailed-exitcode")

    def _write_inputs(self) -> None:
        for deployment in self.deployments.values():
            for stream in deployment.streams.values():
                stream.write_contract()
        inputs = {name: deployment.module_inputs() for name, deployment in self.deployments.items()}
        variables = {"package_dir": str(environment.package_dir()), "deployments": inputs}
        (self.folder / "terraform.tfvars.json").write_text(json.dumps(variables))

    def _run(self, *arguments: str) -> str:
        with self._start(*arguments) as wait:
            return wait()

    @contextmanager
    def _start(self, *arguments: str) -> Iterator[Callable[[], str]]:
        tools = environment.tools()
        command = [str(tools / "conda/bin/terraform"), f"-chdir={self.folder}", *arguments, "-no-color"]
        settings = {"TF_CLI_CONFIG_FILE": str(tools / "terraformrc"), "CHECKPOINT_DISABLE": "1"}
        log = self.folder / f"{arguments[0]}.log"
        with background(command, log, settings) as process:

            def wait() -> str:
                if process.wait(TIME_LIMIT_SECONDS) != 0:
                    raise TerraformError(f"terraform {arguments[0]}, whose log is {log}:\n{log.read_text()[-6000:]}")
                return log.read_text()

            yield wait
