"""Slims the models below the folders in ONNXSLIM_MODELS, with the program under test and with the everyday build."""

import json
import os
import subprocess
from pathlib import Path

import pytest

NATIVE = Path(__file__).parents[2] / "build/onnxslim-cpp"
FOLDERS = [Path(folder).absolute() for folder in os.environ.get("ONNXSLIM_MODELS", "").split(os.pathsep) if folder]
MODELS = [model for folder in FOLDERS for model in sorted(folder.rglob("*.onnx"))]


def run_native(*arguments, folder):
    return subprocess.run([NATIVE, *arguments], cwd=folder, capture_output=True, text=True, check=False)


def written(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.onnx*")}


@pytest.mark.parametrize("flags", ["", "--target onnxruntime", "--quantize q4 --no-run"])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: f"{model.parent.name}/{model.stem}")
def test_writes_the_same_bytes(slim, tmp_path, model, flags):
    here = tmp_path / "native"
    here.mkdir()
    native = run_native(model, "out.onnx", "--json", "-", *flags.split(), folder=here)
    other = slim(model, "out.onnx", "--json", "-", *flags.split())
    assert other.returncode == native.returncode, other.stderr
    assert json.loads(other.stdout).keys() == json.loads(native.stdout).keys()
    if written(tmp_path) == written(here):
        return
    # ONNX Runtime rounds differently on each processor, so only what it has folded may differ.
    unfolded = [*flags.split(), "--skip-fusion-patterns", "fold-constant"]
    compared = run_native("--compare", "out.onnx", "../out.onnx", folder=here)
    assert compared.returncode == 0, compared.stderr
    assert run_native(model, "out.onnx", *unfolded, folder=here).returncode == 0
    assert slim(model, "out.onnx", *unfolded).returncode == 0
    assert written(tmp_path) == written(here)
