"""Times onnxslim-cpp on each kind of model at one size and at ten times that size, to show how its cost grows."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import measure
import numpy as np
import onnx
import onnx.numpy_helper
import onnx.parser
import tools

FACTORS = (1, 10)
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
    size: str
    seconds: list[float]
    """For each of FACTORS."""
    peak: int


@dataclass
class Family:
    """Models of one kind, which `build` makes with any count of `unit`."""

    name: str
    build: Callable[[int], onnx.ModelProto]
    count: int
    unit: str
    flags: tuple[str, ...] = ()


def parse(ports: str, nodes: list[str]) -> onnx.ModelProto:
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> g {ports} {{ {" ".join(nodes)} }}')


def listed(item: str, count: int) -> str:
    return ", ".join(item.replace("#", str(i)) for i in range(count))


def chain(link: str, nodes: int) -> onnx.ModelProto:
    count = nodes // len(link.splitlines())
    body = "\n".join(link.replace("#", str(i)).replace("NEXT", f"v{i + 1}") for i in range(count))
    return onnx.parser.parse_model(HEADER.format(count=count) + "{" + body + "}")


def sparse_weights(count: int) -> onnx.ModelProto:
    """No sample tells them apart."""
    nodes = [f"v{i + 1} = MatMul(v{i}, w{i})" for i in range(count)]
    model = parse(f"(float[n, 256] v0) => (float[n, 256] v{count})", nodes)
    for i in range(count):
        weight = np.zeros((256, 256), np.float32)
        weight[250, 100] = i + 1
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, f"w{i}"))
    return model


def unrelated_batches(count: int) -> onnx.ModelProto:
    nodes = [f"v{i + 1} = Add(v{i}, x{i})" for i in range(count)]
    return parse(f"(float[n, 8] v0, {listed('float[n#, 8] x#', count)}) => (float[?, 8] v{count})", nodes)


def unbind(count: int) -> onnx.ModelProto:
    nodes = ["items = SplitToSequence<axis = 1, keepdims = 0>(x)"]
    nodes += [f"i{i} = Constant<value_int = {i}>() g{i} = SequenceAt(items, i{i})" for i in range(count)]
    return parse(f"(float[n, {count}, 8] x) => (float[n, 8] y)", [*nodes, f"y = Sum({listed('g#', count)})"])


def fills(count: int) -> onnx.ModelProto:
    nodes = ["s = Shape(x)", *(f"f{i} = ConstantOfShape<value = float[1] {{{i}}}>(s)" for i in range(count))]
    return parse("(float[n, 8] x) => (float[?, 8] y)", [*nodes, f"y = Concat<axis = 0>({listed('f#', count)})"])


def string_table(count: int) -> onnx.ModelProto:
    model = parse("(int64[n] x) => (string[n] y)", ["y = Gather(words, x)"])
    words = model.graph.initializer.add(name="words", data_type=onnx.TensorProto.STRING, dims=[count])
    words.string_data.extend(b"word-%020d" % i for i in range(count))
    return model


FAMILIES = [
    *(Family(name, partial(chain, link), 20_000, "nodes") for name, link in LINKS.items()),
    Family("A chain to fp16", partial(chain, "NEXT = Tanh(v#)"), 1_000, "nodes", ("--dtype", "fp16")),
    Family("Sparse weights of one shape", sparse_weights, 100, "weights"),
    Family("A sum of unrelated batches", unrelated_batches, 1_000, "inputs"),
    Family("An unbind through a sequence", unbind, 100, "items"),
    Family("Fills of one shape", fills, 5_000, "nodes"),
    Family("A table of strings", string_table, 1_000_000, "strings"),
]


def run(source: Path, flags: tuple[str, ...]) -> tuple[float, int]:
    result = measure.run_once([str(tools.OURS), str(source), tools.TARGET, *flags], source.with_name("out"))
    if isinstance(result, str):
        raise SystemExit(f"{source.name}: {result}")
    return result


def measure_growth(scratch: Path) -> list[Growth]:
    """The sizes take turns, so that a slow spell of the machine falls on both."""
    found = []
    sources = [scratch / f"times{factor}.onnx" for factor in FACTORS]
    for family in FAMILIES:
        for factor, source in zip(FACTORS, sources, strict=True):
            onnx.save(family.build(family.count * factor), source)
        rounds = [[run(source, family.flags) for source in sources] for _ in range(ROUNDS)]
        seconds = [statistics.median(time for time, _ in runs) for runs in zip(*rounds, strict=True)]
        size = f"{family.count:,} {family.unit}"
        found.append(Growth(family.name, size, seconds, max(runs[-1][1] for runs in rounds)))
    return found
