"""These tests run the binary on local files, and read its tables with Python's deltalake and pyarrow."""

import pytest

from rig import environment
from rig.folders import LocalFolder
from rig.stream import Stream


@pytest.fixture
def stream(tmp_path):
    environment.isolate(tmp_path)
    return Stream(LocalFolder(tmp_path / "landing"), str(tmp_path / "table"), tmp_path / "contract.yaml")
