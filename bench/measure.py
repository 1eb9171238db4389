"""Measures every tool on one model."""

from __future__ import annotations

import json
import math
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tools
import zoo

ORIGINAL, COPY = "original", "cp"
BROKEN = "does not run"
TIME_LIMIT, SYNTHETIC_TIME_LIMIT = 150, 600
LEAST_TURNS, MOST_TURNS, TURNS_SECONDS = 3, 5, 25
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
    has_data_file: bool = False


def failure_of(code: int, seconds: float, limit: int) -> str:
    if seconds >= limit:
        return f"over {limit} s"
    return "out of memory" if code in (-signal.SIGKILL, 128 + signal.SIGKILL) else "fails"


def run_once(words: list[str], folder: Path, limit: int = TIME_LIMIT) -> tuple[float, int] | str:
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
        return failure_of(os.waitstatus_to_exitcode(status), seconds, limit)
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


def probe(*paths: Path) -> bytes | None:
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("probe.py"), *paths], capture_output=True, check=False
    )
    return done.stdout if done.returncode == 0 else None


def compare(model: Path, scratch: Path) -> str:
    if probe(model, scratch / "inputs.npz", scratch / "actual.npz") is None:
        return BROKEN
    return "same" if agree(scratch / "expected.npz", scratch / "actual.npz") else "differ"


def time_in_runtime(models: list[tuple[Row, Path]], scratch: Path) -> None:
    """The models take turns and each keeps its best, so that a slow spell of the machine favours none."""
    start = time.perf_counter()
    for done in range(MOST_TURNS):
        if done >= LEAST_TURNS and time.perf_counter() - start > TURNS_SECONDS:
            return
        for row, model in models:
            printed = probe(model, scratch / "inputs.npz")
            if printed is None:
                row.results = BROKEN
                continue
            figures = json.loads(printed.splitlines()[-1])
            row.load = min(figures["load"], row.load or math.inf)
            row.latency = min(figures["latency"], row.latency or math.inf)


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
    if probe(source, scratch / "inputs.npz", scratch / "expected.npz") is None:  # which also warms the page cache
        raise SystemExit(f"{model.name} itself does not run")
    with tempfile.TemporaryDirectory(dir=scratch) as outputs:
        rows = [original, copy_of(source, Path(outputs) / "copy")]
        runnable = [(original, source)]
        for tool, words in tools.commands(source, model.transformer, (original.size or 0) >= 2**31).items():
            target = Path(outputs) / str(len(rows)) / tools.TARGET
            row = timed(tool, words, target.parent)
            rows.append(row)
            if row.seconds is not None:
                count(row, target)
                row.has_data_file = len(list(target.parent.iterdir())) > 1
                row.results = compare(target, scratch)
                runnable += [(row, target)] if row.results != BROKEN else []
        os.sync()
        time_in_runtime(runnable, scratch)
    return rows


def measure_synthetic(gigabytes: int, scratch: Path) -> list[Row]:
    source = zoo.write_synthetic(scratch, gigabytes)
    target = scratch / "out" / tools.TARGET
    original = Row(ORIGINAL)
    count(original, source)
    copy = copy_of(source, target.parent)
    ours = timed(
        tools.PORTABLE, tools.commands(source, None, True)[tools.PORTABLE], target.parent, SYNTHETIC_TIME_LIMIT
    )
    count(ours, target)
    shutil.rmtree(target.parent)
    return [original, copy, ours]
