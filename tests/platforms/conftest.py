"""These tests run the program that ONNXSLIM_PROGRAM names, natively or through scripts/emulate."""

import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def program():
    return str(Path(os.environ["ONNXSLIM_PROGRAM"]).absolute())


@pytest.fixture
def slim(program, tmp_path):
    """Runs it in the test's folder."""

    def run(*arguments):
        command = [program, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)

    return run
