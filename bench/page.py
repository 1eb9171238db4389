"""Writes the benchmark's page and its chart."""

from __future__ import annotations

import math
import os
import statistics
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import scaling
import tools
from measure import COPY, ORIGINAL, TIME_LIMIT, Row

Results = dict[str, list[Row]]

OUR_TOOLS = (tools.PORTABLE, tools.FUSED, tools.EXTERNAL)

# Each column, how it is printed, and by what share a peer must be better for that to be more than noise.
COLUMNS: dict[str, tuple[Callable[[Row], float | None], Callable[[float], str], float]] = {
    "Nodes": (lambda row: row.nodes, lambda number: f"{number:.0f}", 0),
    "MB": (lambda row: row.size, lambda number: f"{number / 1e6:.1f}", 0.005),
    "Seconds": (lambda row: row.seconds, lambda number: f"{number:.2f}", 0.1),
    "Peak MiB": (lambda row: row.peak, lambda number: f"{number / 2**20:.0f}", 0.1),
    "Load s": (lambda row: row.load, lambda number: f"{number:.2f}", 0.2),
    "Latency ms": (lambda row: row.latency, lambda number: f"{number * 1e3:.1f}", 0.1),
}

CAUSES = """\
The usual causes:

- On BERT, ONNX Runtime's optimizer passes the mask as integers, and fuses the embedding. Ours keeps
  the mask general and the `Gather` nodes, which accept negative ids: see [targets](targets.md).
- A weight that is also used transposed is stored once, and ONNX Runtime transposes it while it loads.
  `--skip-fusion-patterns tie-transposed-weights` buys that time back with the bytes.
- Latencies near 10 ms vary by over 10% between turns on a shared machine.
"""

METHOD = f"""\
## Method

- Models come from Hugging Face by name, as published or through optimum's exporter. YOLOv8n is built from
  ultralytics' configuration, with random weights. `bench/zoo.py` names each, with its input sizes.
- `bench/tools.py` has each command line. ONNX Runtime's optimizer is told the model type, heads and hidden size.
  It imports PyTorch, which counts in its time and memory.
- Seconds and peak memory are those of the whole process, Python's start included, with a warm page cache and no fsync.
  Runs under 2 s are the median of three, longer ones are run once, and the limit is {TIME_LIMIT} s.
- Nodes include subgraphs, functions and `Constant` nodes. MB includes data files.
- Results are "same" if every output is within 0.1% of its largest magnitude, on one seeded batch of 1, with ONNX
  Runtime's optimisations off.
- Under `--target onnxruntime` a dynamically quantised model differs, because a change in the last bit can move a value
  by a whole quantization step.
- Load time and latency are at ONNX Runtime's default settings. The outputs take three to five turns, each one load and
  the median of half a second of runs, and each keeps its best.
- The synthetic model is a stack of `MatMul` nodes, and needs twice its size on the disk. It is larger than the
  machine's memory, so it is read from the disk, and neither run nor given to the peers.
- `bench/scaling.py` builds the long graphs. Their times are medians of {scaling.ROUNDS} runs.
"""


def table(header: list[str], lines: list[list[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "".join("| " + " | ".join(cells) + " |\n" for cells in [header, rule, *lines])


def cell(row: Row, column: str) -> str:
    read, show, _ = COLUMNS[column]
    number = read(row)
    return "" if number is None else show(number)


def row_of(rows: list[Row], tool: str) -> Row:
    return next((row for row in rows if row.tool == tool), Row(tool))


def model_table(rows: list[Row]) -> str:
    copy = row_of(rows, COPY).seconds
    lines = [
        [
            row.tool,
            *(cell(row, column) for column in COLUMNS),
            f"{row.seconds / copy:.1f}" if row.seconds and copy else "",
            row.results,
        ]
        for row in rows
    ]
    return table(["", *COLUMNS, "x cp", "Results"], lines)


def growth_table(growth: list[scaling.Growth]) -> str:
    lines = [
        [
            entry.graph,
            entry.size,
            *(f"{seconds:.2f}" for seconds in entry.seconds),
            f"{entry.seconds[-1] / entry.seconds[0]:.1f}",
            f"{entry.peak / 2**20:.0f}",
        ]
        for entry in growth
    ]
    return table(["", "Size", "Seconds", f"At {scaling.FACTORS[-1]} times the size", "Ratio", "Peak MiB"], lines)


def ratios(results: Results, tool: str, column: str, base: str) -> list[float]:
    read = COLUMNS[column][0]
    pairs = [
        (read(row_of(rows, tool)), read(row_of(rows, base)))
        for rows in results.values()
        if row_of(rows, tool).results == "same"
    ]
    return [own / other for own, other in pairs if own and other]


def tools_in(results: Results) -> list[str]:
    return list(
        dict.fromkeys(row.tool for rows in results.values() for row in rows if row.tool not in (ORIGINAL, COPY))
    )


def summary(results: Results) -> str:
    lines = []
    for tool in tools_in(results):
        rows = [row for rows in results.values() for row in rows if row.tool == tool and row.results]
        bases = {"Nodes": ORIGINAL, "MB": ORIGINAL, "Seconds": COPY, "Load s": ORIGINAL, "Latency ms": ORIGINAL}
        means = [ratios(results, tool, column, base) for column, base in bases.items()]
        lines.append(
            [
                tool,
                f"{sum(row.results == 'same' for row in rows)} of {len(rows)}",
                *(f"{statistics.geometric_mean(mean):.2f}" if mean else "" for mean in means),
                f"{max((row.peak or 0 for row in rows), default=0) / 2**20:.0f}",
            ]
        )
    return table(["", "Same results", "Nodes", "Bytes", "Time, x cp", "Load", "Latency", "Highest peak, MiB"], lines)


def rival_of(peer: Row) -> str:
    """The settings of ours that may use the same operators, and that store the weights alike."""
    if peer.tool == tools.RUNTIME_OPTIMIZER:
        return tools.FUSED
    return tools.EXTERNAL if peer.has_data_file else tools.PORTABLE


def losses(results: Results) -> list[str]:
    found = []
    for name, rows in results.items():
        for column, (read, show, margin) in COLUMNS.items():
            beaten = [
                f"{peer.tool} {show(theirs)} against {show(ours)}"
                for peer in rows
                if peer.tool not in OUR_TOOLS and peer.results == "same"
                if (theirs := read(peer)) is not None
                if (ours := read(row_of(rows, rival_of(peer))))
                if theirs < ours * (1 - margin)
            ]
            found += [f"- {name}, {column}: {'; '.join(beaten)}.\n"] if beaten else []
    return found


def chart(results: Results) -> str:
    """Bars for the nodes, the time and the memory of each tool. Its own background keeps it legible on any page."""
    names = [tool for tool in tools_in(results) if tool != tools.EXTERNAL]
    peaks = {tool: max((row_of(rows, tool).peak or 0) for rows in results.values()) / 2**20 for tool in names}

    def mean(tool: str, column: str, base: str) -> float:
        return statistics.geometric_mean(ratios(results, tool, column, base) or [math.nan])

    panels = {
        "Nodes left, %": {tool: 100 * mean(tool, "Nodes", ORIGINAL) for tool in names},
        "Time, x cp": {tool: mean(tool, "Seconds", COPY) for tool in names},
        "Highest peak memory, MiB": peaks,
    }
    left, width, step = 240, 210, 26
    parts = [
        f'<text x="{left - 10}" y="{53 + i * step}" text-anchor="end">{tool}</text>' for i, tool in enumerate(names)
    ]
    for index, (title, bars) in enumerate(panels.items()):
        x = left + index * width
        known = {tool: number for tool, number in bars.items() if not math.isnan(number)}
        parts.append(f'<text x="{x}" y="24" font-weight="bold">{title}</text>')
        for tool, number in known.items():
            y, length = 39 + names.index(tool) * step, max(1.5, (width - 65) * number / max(known.values()))
            colour = "#1a6fd4" if tool in OUR_TOOLS else "#9aa3ad"
            parts.append(f'<rect x="{x}" y="{y}" width="{length:.1f}" height="18" fill="{colour}"/>')
            parts.append(f'<text x="{x + length + 5:.1f}" y="{y + 14}">{number:.{1 if number < 10 else 0}f}</text>')
    size = f'width="{left + 3 * width}" height="{48 + len(names) * step}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#1f2328">\n'
        f'<rect {size} fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def write(results: Results, synthetic: list[Row], growth: list[scaling.Growth], folder: Path) -> None:
    versions = ", ".join(f"{package} {version(package)}" for package in tools.PACKAGES)
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    sections = [
        "# Benchmarks\n",
        "`bench/run` fetches the models and the newest peers, measures everything in one run, and writes this page.\n"
        f"This run had {os.cpu_count()} cores and {memory:.0f} GiB, and {versions}.\n",
        "![Nodes, time and memory of each tool](benchmarks.svg)\n",
        "Geometric means over the models on which a tool's results are the same, as a share of the original's:\n",
        summary(results),
        "## Where a peer wins\n",
        "ONNX Runtime's optimizer is set against `--target onnxruntime`, the others against the default target.\n"
        "A result with a data file, which onnxsim writes from 100 MB on, loads faster and is set against "
        "`--save-as-external-data`.\n"
        "Listed is a lead of any node, of 0.5% in bytes, of 20% in load time, or of 10% in the other columns.\n",
        "".join(losses(results)) or "Nowhere.\n",
        CAUSES,
        "## Heavy and long graphs\n",
        "Memory does not grow with the weights, as a synthetic model shows:\n",
        model_table(synthetic),
        "Time and memory grow in step with the model:\n",
        growth_table(growth),
        "## Each model\n",
        *(f"### {name}\n\n{model_table(rows)}" for name, rows in results.items()),
        METHOD,
    ]
    (folder / "benchmarks.md").write_text("\n".join(sections))
    (folder / "benchmarks.svg").write_text(chart(results))
