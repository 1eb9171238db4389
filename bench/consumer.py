"""Runs models in one converter, each in a process of its own. converters.py starts this in the converter's Python."""

from __future__ import annotations

import importlib
import inspect
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

Array = Any
Inputs = dict[str, Array]
# Takes the library, the model, the first inputs and the outputs' names, and gives a function that runs the model.
Loader = Callable[[ModuleType, str, Inputs, list[str]], Callable[[Inputs], Sequence[Array]]]

TIME_LIMIT = 60
TOLERANCE = 2e-3


def in_32_bits(array: Array) -> Array:
    return array.astype("float32" if array.dtype.kind == "f" else "int32")


def with_tract(
    tract: ModuleType, model: str, _first: Inputs, _outputs: list[str]
) -> Callable[[Inputs], Sequence[Array]]:
    plan = tract.onnx().load(model).into_model().into_runnable()
    return lambda inputs: [value.to_numpy() for value in plan.run([*inputs.values()])]


def with_mnn(mnn: ModuleType, model: str, first: Inputs, outputs: list[str]) -> Callable[[Inputs], Sequence[Array]]:
    # The mnnconvert command would send usage statistics.
    importlib.import_module("_tools").mnnconvert(["", "-f", "ONNX", "--modelFile", model, "--MNNModel", "model.mnn"])
    network, expr = mnn.nn.load_module_from_file("model.mnn", [*first], outputs), mnn.expr

    def variable(array: Array) -> object:
        kind = expr.float if array.dtype.kind == "f" else expr.int
        return expr.const(in_32_bits(array).flatten().tolist(), [*array.shape], expr.NCHW, kind)

    return lambda inputs: [
        np.array(expr.convert(value, expr.NCHW).read()) for value in network.forward([*map(variable, inputs.values())])
    ]


def with_ncnn(ncnn: ModuleType, model: str, _first: Inputs, outputs: list[str]) -> Callable[[Inputs], Sequence[Array]]:
    shutil.copyfile(model, "model.onnx")
    subprocess.check_call([Path(inspect.getfile(ncnn)).parent.with_name("pnnx") / "pnnx", "model.onnx", "fp16=0"])
    network = ncnn.Net()
    options = network.opt
    options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = options.use_bf16_storage = False
    if network.load_param("model.ncnn.param") != 0 or network.load_model("model.ncnn.bin") != 0:
        raise ValueError("ncnn cannot load the converted model")

    def run(inputs: Inputs) -> list[Array]:
        session = network.create_extractor()
        for number, array in enumerate(map(in_32_bits, inputs.values())):
            sample = array[0] if array.ndim > 1 and len(array) == 1 else array
            session.input(f"in{number}", ncnn.Mat(sample).clone())
        return [np.array(session.extract(f"out{number}")[1]) for number, _ in enumerate(outputs)]

    return run


def with_opencv(cv2: ModuleType, model: str, _first: Inputs, outputs: list[str]) -> Callable[[Inputs], Sequence[Array]]:
    network = cv2.dnn.readNetFromONNX(model)

    def run(inputs: Inputs) -> Sequence[Array]:
        for name in inputs:
            network.setInput(inputs[name], name)
        return network.forward(outputs)

    return run


def with_openvino(
    vino: ModuleType, model: str, _first: Inputs, outputs: list[str]
) -> Callable[[Inputs], Sequence[Array]]:
    network = vino.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    kept = set().union(*(port.get_names() for port in network.inputs))

    def run(inputs: Inputs) -> list[Array]:
        results = network({name: inputs[name] for name in inputs.keys() & kept})
        return [results[name] for name in outputs]

    return run


LOADERS: dict[str, Loader] = {
    "tract": with_tract,
    "MNN": with_mnn,
    "ncnn": with_ncnn,
    "cv2": with_opencv,
    "openvino": with_openvino,
}


def agrees(actual: Array, wanted: Array) -> bool:
    """Some converters drop or add axes of 1."""
    actual, wanted = (np.squeeze(np.asarray(array, dtype="float64")) for array in (actual, wanted))
    if wanted.size == 0:
        return bool(actual.size == 0)
    margin = TOLERANCE * np.max(np.abs(wanted), where=np.isfinite(wanted), initial=1e-6)
    return bool(actual.shape == wanted.shape and np.allclose(actual, wanted, 0, margin, equal_nan=True))


def require_results(library: str, job: dict[str, Any], folder: str) -> None:
    os.chdir(folder)
    samples = [
        ({name: np.load(given)[name] for name in job["inputs"]}, np.load(wanted)) for given, wanted in job["samples"]
    ]
    run = LOADERS[library](sys.modules[library], job["model"], samples[0][0], job["outputs"])
    for inputs, wanted in samples:
        for name, actual in zip(job["outputs"], run(inputs), strict=True):
            if not agrees(actual, wanted[name]):
                raise ValueError(f"{name} is wrong")


def passes(library: str, job: dict[str, Any]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        child = multiprocessing.get_context("fork").Process(target=require_results, args=(library, job, folder))
        child.start()
        child.join(TIME_LIMIT)
        child.kill()
        return child.exitcode == 0


def main() -> None:
    library, jobs, verdicts = sys.argv[1:]
    importlib.import_module(library)
    Path(verdicts).write_text(json.dumps([passes(library, job) for job in json.loads(Path(jobs).read_text())]))


if __name__ == "__main__":
    main()
