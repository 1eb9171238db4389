"""Writes the figures of the benchmarks' page, its chart and its CSV."""

from __future__ import annotations

import csv
import math
import os
import re
import statistics
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import scaling
import tools
from figures import DOCS, our_version, put
from measure import COPY, ORIGINAL, Row

Results = dict[str, list[Row]]

OUR_TOOLS = (tools.PORTABLE, tools.FUSED, tools.EXTERNAL)
OUR_COLOR = "#1a6fd4"

# Each column, how it is printed, and by what share a peer must be better for that to be more than noise.
COLUMNS: dict[str, tuple[Callable[[Row], float | None], Callable[[float], str], float]] = {
    "Nodes": (lambda row: row.nodes, lambda number: f"{number:.0f}", 0),
    "MB": (lambda row: row.size, lambda number: f"{number / 1e6:.1f}", 0.005),
    "Seconds": (lambda row: row.seconds, lambda number: f"{number:.2f}", 0.1),
    "Peak MiB": (lambda row: row.peak, lambda number: f"{number / 2**20:.0f}", 0.1),
    "Load s": (lambda row: row.load, lambda number: f"{number:.2f}", 0.2),
    "Latency ms": (lambda row: row.latency, lambda number: f"{number * 1e3:.1f}", 0.1),
}


def table(header: list[str], lines: list[list[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "".join("| " + " | ".join(cells) + " |\n" for cells in [header, rule, *lines])


def cell(row: Row, column: str) -> str:
    read, show, _ = COLUMNS[column]
    number = read(row)
    return "" if number is None else show(number)


def row_of(rows: list[Row], tool: str) -> Row:
    return next((row for row in rows if row.tool == tool), Row(tool))


def lines_of(rows: list[Row]) -> list[list[str]]:
    copy = row_of(rows, COPY).seconds
    return [
        [
            row.tool,
            *(cell(row, column) for column in COLUMNS),
            f"{row.seconds / copy:.1f}" if row.seconds and copy else "",
            row.results,
        ]
        for row in rows
    ]


def model_table(rows: list[Row]) -> str:
    return table(["", *COLUMNS, "x cp", "Results"], lines_of(rows))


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
            color = OUR_COLOR if tool in OUR_TOOLS else "#9aa3ad"
            parts.append(f'<rect x="{x}" y="{y}" width="{length:.1f}" height="18" fill="{color}"/>')
            parts.append(f'<text x="{x + length + 5:.1f}" y="{y + 14}">{number:.{1 if number < 10 else 0}f}</text>')
    size = f'width="{left + 3 * width}" height="{48 + len(names) * step}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#1f2328">\n'
        f'<rect {size} fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def setting(packages: tuple[str, ...]) -> str:
    """What was measured, on which processor, and beside which releases."""
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    return f"Measured with {our_version()}, on {os.cpu_count()} cores of an {processor}, beside {versions}.\n\n"


def write(results: Results, synthetic: list[Row], growth: list[scaling.Growth]) -> None:
    put("slimming", setting(tools.PACKAGES) + summary(results))
    put("losses", "".join(losses(results)) or "There is no such case.\n")
    put("growth", growth_table(growth))
    (DOCS / "benchmarks.svg").write_text(chart(results))
    with (DOCS / "benchmarks.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["Model", "Tool", *COLUMNS, "x cp", "Results"])
        for name, rows in {**results, "Synthetic": synthetic}.items():
            writer.writerows([name, *line] for line in lines_of(rows))
