"""Measures every tool on one model."""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tools
import zoo

ORIGINAL, COPY = "original", "cp"
TIME_LIMIT, SYNTHETIC_TIME_LIMIT = 60, 600
TOLERANCE = 1e-3
REPEAT_BELOW_SECONDS, REPEATS = 2.0, 3

# A child of this process would start with this process's memory in its peak, so a small one stands between.
METER = """
import os, sys
child = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ)
_, status, usage = os.wait4(child, 0)
open(sys.argv[1], "w").write(f"{status} {usage.ru_maxrss}")
"""


@dataclass
class Row:
    tool: str
    nodes: int | None = None
    size: int | None = None
    seconds: float | None = None
    peak: int | None = None
    results: str = ""
    load: float | None = None
    latency: float | None = None


def run_once(words: list[str], folder: Path, limit: int) -> tuple[float, int] | str:
    """Seconds and peak bytes of a command that writes into `folder`, which is emptied first. Or why there are none."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    meter = folder.with_name("meter")
    os.sync()
    start = time.perf_counter()
    command = [sys.executable, "-ISc", METER, str(meter), "timeout", str(limit), *words]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd=folder, check=True)
    seconds = time.perf_counter() - start
    status, kibibytes = map(int, meter.read_text().split())
    if status != 0:
        return f"over {limit} s" if seconds >= limit else "fails"
    return seconds, kibibytes * 1024


def timed(tool: str, words: list[str], folder: Path, limit: int = TIME_LIMIT) -> Row:
    runs: list[tuple[float, int]] = []
    while not runs or (len(runs) < REPEATS and runs[0][0] < REPEAT_BELOW_SECONDS):
        run = run_once(words, folder, limit)
        if isinstance(run, str):
            return Row(tool, results=run)
        runs.append(run)
    return Row(tool, seconds=statistics.median(run[0] for run in runs), peak=max(run[1] for run in runs))


def count(row: Row, model: Path) -> None:
    """One counter for all: ours reads no weights, and counts subgraphs and functions."""
    done = subprocess.run([tools.OURS, "--inspect", model, "--json", "-"], capture_output=True, check=False)
    if done.returncode == 0:
        entry = json.loads(done.stdout)["models"][0]
        row.nodes, row.size = entry["nodes"], entry["bytes"]


def probe(row: Row, model: Path, scratch: Path) -> None:
    outputs = scratch / ("expected.npz" if row.tool == ORIGINAL else "actual.npz")
    words = [
        sys.executable,
        str(Path(__file__).with_name("probe.py")),
        str(model),
        str(scratch / "inputs.npz"),
        str(outputs),
    ]
    done = subprocess.run(words, capture_output=True, check=False)
    if done.returncode != 0:
        row.results = "does not run"
        return
    figures = json.loads(done.stdout.splitlines()[-1])
    row.load, row.latency = figures["load"], figures["latency"]
    if row.tool != ORIGINAL:
        row.results = "same" if agree(scratch / "expected.npz", outputs) else "differ"


def agree(expected_file: Path, actual_file: Path) -> bool:
    actual = np.load(actual_file)
    return all(
        name in actual
        and actual[name].shape == wanted.shape
        and np.allclose(actual[name], wanted, rtol=0, atol=TOLERANCE * float(np.abs(wanted).max(initial=0)))
        for name, wanted in np.load(expected_file).items()
    )


def copy_of(source: Path, folder: Path) -> Row:
    files = [str(path) for path in source.parent.glob(source.name + "*")]
    words = ["cp", "--reflink=never", "--sparse=never", *files, str(folder)]
    return timed(COPY, words, folder, SYNTHETIC_TIME_LIMIT)


def measure_model(model: zoo.Model, source: Path, scratch: Path) -> list[Row]:
    np.savez(scratch / "inputs.npz", **zoo.inputs_for(model, source))
    original = Row(ORIGINAL)
    count(original, source)
    probe(original, source, scratch)  # which also warms the page cache
    if original.latency is None or original.size is None:
        raise SystemExit(f"{model.name} itself does not run")
    target = scratch / "out" / "slim.onnx"
    rows = [original, copy_of(source, target.parent)]
    for tool, words in tools.commands(source, target, model.transformer, original.size >= 2**31).items():
        row = timed(tool, words, target.parent)
        if row.seconds is not None:
            count(row, target)
            probe(row, target, scratch)
        rows.append(row)
    shutil.rmtree(target.parent)
    return rows


def measure_synthetic(gigabytes: int, scratch: Path) -> list[Row]:
    source = zoo.write_synthetic(scratch, gigabytes)
    target = scratch / "out" / "slim.onnx"
    original = Row(ORIGINAL)
    count(original, source)
    copy = copy_of(source, target.parent)
    ours = timed(
        tools.PORTABLE, tools.commands(source, target, None, True)[tools.PORTABLE], target.parent, SYNTHETIC_TIME_LIMIT
    )
    count(ours, target)
    shutil.rmtree(target.parent)
    return [original, copy, ours]
