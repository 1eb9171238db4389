"""Runs one model in ONNX Runtime, in a process of its own since a broken model may crash it.

probe.py MODEL INPUTS.npz OUTPUTS.npz saves the results, with the runtime's optimisations off.
probe.py MODEL INPUTS.npz prints the load time and the latency at its default settings, as JSON.
"""

from __future__ import annotations

import json
import statistics
import sys
import time

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

LEAST_RUNS, LEAST_SECONDS = 3, 0.5


def feeds_for(session: ort.InferenceSession, inputs: str) -> dict[str, NDArray[np.generic]]:
    given = np.load(inputs)
    return {port.name: given[port.name] for port in session.get_inputs()}


def save_results(model: str, inputs: str, outputs: str) -> None:
    plain = ort.SessionOptions()
    plain.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    plain.add_session_config_entry("session.disable_prepacking", "1")
    session = ort.InferenceSession(model, plain)
    names = [port.name for port in session.get_outputs()]
    np.savez(outputs, **dict(zip(names, session.run(names, feeds_for(session, inputs)), strict=True)))


def print_times(model: str, inputs: str) -> None:
    start = time.perf_counter()
    session = ort.InferenceSession(model)
    load = time.perf_counter() - start
    feeds = feeds_for(session, inputs)
    session.run(None, feeds)
    times: list[float] = []
    while len(times) < LEAST_RUNS or sum(times) < LEAST_SECONDS:
        start = time.perf_counter()
        session.run(None, feeds)
        times.append(time.perf_counter() - start)
    print(json.dumps({"load": load, "latency": statistics.median(times)}))


if __name__ == "__main__":
    ort.set_default_logger_severity(4)
    if len(sys.argv) > 3:
        save_results(*sys.argv[1:])
    else:
        print_times(*sys.argv[1:])
