"""Runs one model in ONNX Runtime, in a process of its own since a broken model may crash it.

probe.py MODEL INPUTS.npz OUTPUTS.npz prints the load time and the latency as JSON.
"""

from __future__ import annotations

import json
import statistics
import sys
import time

import numpy as np
import onnxruntime as ort

LEAST_RUNS, LEAST_SECONDS = 3, 1.0


def main(model: str, inputs: str, outputs: str) -> None:
    ort.set_default_logger_severity(4)
    plain = ort.SessionOptions()
    plain.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    plain.add_session_config_entry("session.disable_prepacking", "1")
    session = ort.InferenceSession(model, plain)
    given = np.load(inputs)
    feeds = {port.name: given[port.name] for port in session.get_inputs()}
    names = [port.name for port in session.get_outputs()]
    np.savez(outputs, **dict(zip(names, session.run(names, feeds), strict=True)))
    del session

    start = time.perf_counter()
    session = ort.InferenceSession(model)
    load = time.perf_counter() - start
    session.run(None, feeds)
    times: list[float] = []
    while len(times) < LEAST_RUNS or sum(times) < LEAST_SECONDS:
        start = time.perf_counter()
        session.run(None, feeds)
        times.append(time.perf_counter() - start)
    print(json.dumps({"load": load, "latency": statistics.median(times)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
