"""Times onnxslim-cpp on graphs of 20,000 and of 200,000 nodes, to show how its cost grows."""

from __future__ import annotations

import statistics
from dataclasses import dataclass
from pathlib import Path

import measure
import onnx
import onnx.parser
import tools

SIZES = (20_000, 200_000)
ROUNDS = 7

HEADER = """
<ir_version: 8, opset_import: ["" : 17]>
g (float[batch, length, 16] v0) => (float[batch, length, 16] v{count})
<int64 zero = {{0}}, int64 one = {{1}}, int64[1] first = {{0}}, int64[2] heads = {{2, 8}}, int64[1] width = {{16}},
 float factor = {{1.0001}}, float[16] gain = {{1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2}}>
"""

# One link of each chain, a node a line, from v# to NEXT. Every # becomes the link's number.
LINKS = {
    "Nothing to remove": "NEXT = Sin(v#)",
    "Layouts and scales": """a# = Transpose<perm = [1, 0, 2]>(v#)
        b# = Mul(a#, factor)
        c# = Transpose<perm = [1, 0, 2]>(b#)
        NEXT = Sin(c#)""",
    "Attention layers": """shape# = Shape(v#)
        b# = Gather(shape#, zero)
        l# = Gather(shape#, one)
        bs# = Unsqueeze(b#, first)
        ls# = Unsqueeze(l#, first)
        split# = Concat<axis = 0>(bs#, ls#, heads)
        r# = Reshape(v#, split#)
        q# = Transpose<perm = [0, 2, 1, 3]>(r#)
        k# = Transpose<perm = [0, 2, 3, 1]>(r#)
        s# = MatMul(q#, k#)
        p# = Softmax(s#)
        c# = MatMul(p#, q#)
        t# = Transpose<perm = [0, 2, 1, 3]>(c#)
        merged# = Concat<axis = 0>(bs#, ls#, width)
        m# = Reshape(t#, merged#)
        NEXT = LayerNormalization(m#, gain)""",
}


@dataclass
class Growth:
    graph: str
    seconds: list[float]
    """For each of SIZES."""
    peak: int


def write_chain(link: str, nodes: int, path: Path) -> Path:
    count = nodes // len(link.splitlines())
    body = "\n".join(link.replace("#", str(i)).replace("NEXT", f"v{i + 1}") for i in range(count))
    onnx.save(onnx.parser.parse_model(HEADER.format(count=count) + "{" + body + "}"), path)
    return path


def run(source: Path) -> tuple[float, int]:
    result = measure.run_once([str(tools.OURS), str(source), tools.TARGET], source.with_name("out"))
    if isinstance(result, str):
        raise SystemExit(f"{source.name}: {result}")
    return result


def measure_growth(scratch: Path) -> list[Growth]:
    """The sizes take turns, so that a slow spell of the machine falls on both."""
    found = []
    for name, link in LINKS.items():
        sources = [write_chain(link, size, scratch / f"chain{size}.onnx") for size in SIZES]
        rounds = [[run(source) for source in sources] for _ in range(ROUNDS)]
        seconds = [statistics.median(time for time, _ in runs) for runs in zip(*rounds, strict=True)]
        found.append(Growth(name, seconds, max(runs[-1][1] for runs in rounds)))
    return found
