"""Writes the benchmark's page and its chart."""

from __future__ import annotations

import math
import os
import re
import statistics
import subprocess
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

INTRODUCTION = """\
`bench/run` downloads the models and the newest releases of four other tools, measures them all, and writes this page.
The [method](#method) at the end explains each column.
"""

SUMMARY = """\
The table gives geometric means over the models on which a tool's results are the same as the original's. Nodes, bytes,
load time and latency are relative to the original model, so lower is better.
"""

COMPARISON = """\
Each tool is compared with the closest settings of onnxslim-cpp. For ONNX Runtime's optimizer, that is
`--target onnxruntime`. For a result with a data file, which loads faster, it is `--save-as-external-data`. (onnxsim
writes a data file for models of 100 MB or more.) Everything else is compared with the default settings.

The list shows every case in which another tool leaves fewer nodes, or is better by 0.5% in bytes, by 20% in load time,
or by 10% in another column. The other tool's figure comes first.
"""

CAUSES = """\
These are the usual causes:

- On BERT models such as MiniLM, ONNX Runtime's optimizer also fuses the embedding lookups. onnxslim-cpp keeps their
  `Gather` nodes, because [the fused operator rejects negative ids](targets.md#norms).
- If a model uses a weight both as it is and transposed, onnxslim-cpp stores it once, and ONNX Runtime has to transpose
  it while loading. `--skip-fusion-patterns tie-transposed-weights` gives a larger file that loads faster.
- After slimming, ONNX Runtime can fuse the norms of MiniLM int8 into `SkipLayerNormalization` as it loads the model.
  That runs about a tenth slower on the CPU. Passing `disabled_optimizers=["SkipLayerNormFusion"]` to it avoids this.
- On a shared machine, latencies near 10 ms vary by more than 10% from one measurement to the next.
"""

GROWTH = f"""\
The next table shows how the time grows with the size of a model. A ratio near {scaling.FACTORS[-1]} means that it grows
linearly. The peak memory is that of the larger model.
"""

METHOD = f"""\
## Method

- The models come from Hugging Face, either as published or through optimum's exporter. YOLOv8n is built from
  ultralytics' configuration, with random weights. `bench/zoo.py` lists the models and their input sizes.
- `bench/tools.py` has the command line of each tool. ONNX Runtime's optimizer is given the model type, the number of
  heads and the hidden size. It imports PyTorch, which is included in its time and memory.
- "Seconds" and "Peak MiB" are for the whole process, including Python's startup, with a warm page cache and no fsync.
  A run that takes less than 2 s is the median of three, and a longer one is run once. The limit is {TIME_LIMIT} s.
- "x cp" is a tool's time divided by the time that `cp` takes to copy the model.
- "Nodes" includes subgraphs, functions and `Constant` nodes. "MB" includes data files.
- Results are the "same" if no output differs from the original's by more than 0.1% of its largest magnitude. They are
  compared on one seeded input with a batch size of 1, with ONNX Runtime's optimizations turned off.
- With `--target onnxruntime`, the results of a dynamically quantized model differ, because a change in the last bit
  can move a value by a whole quantization step.
- "Load s" and "Latency ms" are measured in ONNX Runtime with its default settings. The tools' models take turns, for
  three to five rounds. In each round a model is loaded once and run for half a second, which gives a median latency.
  The tables show each model's best round.
- The synthetic model is a stack of `MatMul` nodes, and measuring it needs twice its size in disk space. It is larger
  than the machine's memory, so it is read from the disk. It is not run, and is not given to the other tools.
- `bench/scaling.py` builds the models that show how the time grows. Each time is the median of {scaling.ROUNDS} runs.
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
    larger = f"Seconds at {scaling.FACTORS[-1]} times the size"
    return table(["", "Size", "Seconds", larger, "Ratio", "Peak MiB"], lines)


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
    """The settings of onnxslim-cpp that allow the same operators, and store the weights in the same way."""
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
        "Time, in multiples of cp": {tool: mean(tool, "Seconds", COPY) for tool in names},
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
            color = "#1a6fd4" if tool in OUR_TOOLS else "#9aa3ad"
            parts.append(f'<rect x="{x}" y="{y}" width="{length:.1f}" height="18" fill="{color}"/>')
            parts.append(f'<text x="{x + length + 5:.1f}" y="{y + 14}">{number:.{1 if number < 10 else 0}f}</text>')
    size = f'width="{left + 3 * width}" height="{48 + len(names) * step}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#1f2328">\n'
        f'<rect {size} fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def our_version() -> str:
    """The program's version, and the commit that it was built from."""

    def printed(*command: str) -> str:
        return subprocess.check_output(command, cwd=Path(__file__).parent, text=True).strip()

    return f"{printed(str(tools.OURS), '--version')} at commit {printed('git', 'describe', '--always', '--dirty')}"


def write(results: Results, synthetic: list[Row], growth: list[scaling.Growth], folder: Path) -> None:
    versions = ", ".join(f"{package} {version(package)}" for package in tools.PACKAGES)
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    sections = [
        "# Benchmarks\n",
        INTRODUCTION,
        f"The figures are for {our_version()}, on a machine with {os.cpu_count()} cores and {memory:.0f} GiB.\n"
        f"The other tools were {versions}.\n",
        "![Nodes, time and memory of each tool](benchmarks.svg)\n",
        SUMMARY,
        summary(results),
        "## Where another tool does better\n",
        COMPARISON,
        "".join(losses(results)) or "There is no such case.\n",
        CAUSES,
        *re.findall(r"(?ms)^## Converters\n.*?\n(?=\n## )", (folder / "benchmarks.md").read_text()),  # by converters.py
        "## Large models\n",
        "Memory use does not grow with the size of the weights, as this synthetic model shows:\n",
        model_table(synthetic),
        GROWTH,
        growth_table(growth),
        "## Each model\n",
        *(f"### {name}\n\n{model_table(rows)}" for name, rows in results.items()),
        METHOD,
    ]
    (folder / "benchmarks.md").write_text("\n".join(sections))
    (folder / "benchmarks.svg").write_text(chart(results))
