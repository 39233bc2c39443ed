"""The Rust suites for S3 and DynamoDB, which `cargo test` shows as ignored because they need the emulator."""

import re
import subprocess

from rig.environment import CHECKOUT


def test_the_rust_suites_pass_on_the_emulator(emulator):
    command = ["cargo", "test", "--workspace", "--locked", "--tests", "--", "--ignored"]

    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stdout + done.stderr
    assert sum(map(int, re.findall(r"(\d+) passed", done.stdout))) > 0, done.stdout
