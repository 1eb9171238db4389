"""Counts the models that each converter gets right after each tool, and rewrites that section of docs/benchmarks.md.

A case is a folder with model.onnx and one or more inputs_*.npz. This Python needs onnx, onnxruntime, tract, MNN, ncnn,
pnnx, opencv-python-headless and openvino. Install them with --no-deps, which leaves out their telemetry packages.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import figures
import numpy as np
import onnx
import onnxruntime
import tools

PEERS = ("onnxslim", "onnxsim")
COLUMNS = ("Original", tools.PORTABLE, *PEERS)


@dataclass(frozen=True)
class Converter:
    title: str
    target: str
    library: str
    is_old: bool = False
    needs_fixed_shapes: bool = False


CONVERTERS = (
    Converter("tract 0.23", "tract", "tract"),
    Converter("MNN 3.6", "mnn", "MNN"),
    Converter("ncnn 20261020", "ncnn", "ncnn", needs_fixed_shapes=True),
    Converter("OpenCV 4.10", "opencv", "cv2", is_old=True),
    Converter("OpenCV 5.1", "opencv", "cv2"),
    Converter("OpenVINO 2026.5", "openvino", "openvino"),
)


@dataclass(frozen=True)
class Case:
    model: Path
    folder: Path  # for what the tools make of it
    job: dict[str, Any]


def plainest(samples: list[Path]) -> Path:
    """The first with a batch of 1, or else the first, of those that hold no empty array."""
    full = [path for path in samples if all(array.size for array in np.load(path).values())] or samples
    return next((path for path in full if next(iter(np.load(path).values())).shape[:1] == (1,)), full[0])


def fix_shapes(source: Path, sample: Path, result: Path) -> None:
    model, arrays = onnx.load(source), np.load(sample)
    for port in (port for port in model.graph.input if port.name in arrays):
        for axis, dim in enumerate(port.type.tensor_type.shape.dim):
            dim.dim_value = arrays[port.name].shape[axis]
    onnx.save(model, result)


def prepare(model: Path, shapes: str, work: Path) -> Case:
    folder = work / model.parent.name / shapes
    folder.mkdir(parents=True, exist_ok=True)
    samples = sorted(model.parent.glob("inputs_*.npz"))
    session = onnxruntime.InferenceSession(model)
    inputs, outputs = ([port.name for port in ports] for ports in (session.get_inputs(), session.get_outputs()))
    if shapes == "fixed":
        samples = [plainest(samples)]
        fix_shapes(model, samples[0], folder / "original.onnx")
        model = folder / "original.onnx"
    for sample in samples:
        np.savez(folder / sample.name, **dict(zip(outputs, session.run(outputs, dict(np.load(sample))), strict=True)))
    pairs = [(str(sample), str(folder / sample.name)) for sample in samples]
    return Case(model, folder, {"inputs": inputs, "outputs": outputs, "samples": pairs})


def slimmed(case: Case, column: str, converter: Converter, options: argparse.Namespace) -> Path:
    """The file does not exist if the tool fails. The peers are slow, so their results are kept."""
    if column not in (tools.PORTABLE, *PEERS):
        return case.model
    result = case.folder / f"{column}.onnx"
    if column == tools.PORTABLE:
        result.unlink(missing_ok=True)
        command = [options.program, case.model, result, "--target", converter.target]
    else:
        command = [options.peers / column, case.model, result]
    if not result.exists():
        subprocess.run(command, capture_output=True, check=False)
    return result


def verdicts(cases: list[Case], column: str, converter: Converter, options: argparse.Namespace) -> list[bool]:
    jobs, answers = options.work / "jobs.json", options.work / "verdicts.json"
    jobs.write_text(
        json.dumps([case.job | {"model": str(slimmed(case, column, converter, options))} for case in cases])
    )
    python = options.old_python if converter.is_old else sys.executable
    command = [python, "-B", Path(__file__).with_name("consumer.py"), converter.library, jobs, answers]
    with (options.work / "converters.log").open("a") as log:
        subprocess.run(command, stdout=log, stderr=log, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    return json.loads(answers.read_text())


def line_for(cases: list[Case], converter: Converter, shapes: str, options: argparse.Namespace) -> str:
    columns = [verdicts(cases, column, converter, options) for column in COLUMNS]
    cells = [converter.title, shapes]
    for column in columns:
        broken = sum(before and not after for before, after in zip(columns[0], column, strict=True))
        cells.append(f"{sum(column)} ({broken})" if broken else str(sum(column)))
    return f"| {' | '.join(cells)} |\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="folders with cases below them")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the tools' results")
    parser.add_argument("--old-python", required=True, help="a Python with OpenCV 4.10")
    parser.add_argument("--peers", type=Path, default=Path(sys.executable).parent, help="has onnxslim and onnxsim")
    parser.add_argument("--program", type=Path, default=tools.OURS)
    options = parser.parse_args()
    options.work = options.work.resolve()
    onnxruntime.disable_telemetry_events()

    models = [model for folder in options.folders for model in sorted(folder.resolve().rglob("model.onnx"))]
    table = f"| Converter | Shapes | {' | '.join(COLUMNS)} |\n| --- | --- |{' ---: |' * len(COLUMNS)}\n"
    for shapes in ("dynamic", "fixed"):
        cases = [prepare(model, shapes, options.work) for model in models]
        for converter in CONVERTERS:
            if shapes == "fixed" or not converter.needs_fixed_shapes:
                line = line_for(cases, converter, shapes, options)
                print(line, end="", flush=True)
                table += line
    figures.put("converters", f"Out of {len(models)} models, measured with {figures.our_version()}:\n\n{table}")


if __name__ == "__main__":
    main()
