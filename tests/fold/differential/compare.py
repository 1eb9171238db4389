"""Folds standard operators on their edge values, and compares with the installed ONNX Runtime and onnx.reference.

Install the newest of both. A fold is wrong if one of them disputes it and neither confirms it; the exit code is then 1.
Folds that the runtime confirms are compared with the reference only under --all.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from edge_cases import FAMILIES, OPSET, Array, Case
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

Trial = tuple[Case, onnx.GraphProto]
Findings = dict[str, list[str]]


def as_model(graph: onnx.GraphProto) -> onnx.ModelProto:
    return helper.make_model(graph, ir_version=11, opset_imports=[helper.make_opsetid("", OPSET)])


def as_graph(case: Case, prefix: str) -> onnx.GraphProto | None:
    """None if the operator does not take these types."""
    names = [f"{prefix}in{i}" if x is not None else "" for i, x in enumerate(case.inputs)]
    weights = {name: numpy_helper.from_array(x, name) for name, x in zip(names, case.inputs, strict=True) if name}
    node = helper.make_node(case.op, names, [f"{prefix}out{i}" for i in range(case.outputs)], **case.attributes)
    types = {name: helper.make_tensor_type_proto(w.data_type, w.dims) for name, w in weights.items()}
    try:
        results = onnx.shape_inference.infer_node_outputs(onnx.defs.get_schema(case.op, OPSET), node, types)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return None
    first = next(iter(weights.values())).data_type
    kinds = {name: results[name].tensor_type.elem_type if name in results else first for name in node.output}
    nodes = [node]
    if kinds[node.output[0]] >= onnx.TensorProto.BFLOAT16:  # the runtime cannot hand these types to Python
        nodes.append(helper.make_node("Cast", node.output, [f"{prefix}wide"], to=onnx.TensorProto.FLOAT))
        kinds = {f"{prefix}wide": onnx.TensorProto.FLOAT}
    outputs = [helper.make_tensor_value_info(name, kind, None) for name, kind in kinds.items()]
    return helper.make_graph(nodes, "case", [], outputs, list(weights.values()))


def fold(program: str, graphs: list[onnx.GraphProto]) -> dict[str, Array]:
    """The outputs that have become constants. One model holds all the graphs."""
    whole = onnx.GraphProto()
    for graph in graphs:
        whole.MergeFrom(graph)
    with tempfile.TemporaryDirectory() as folder:
        raw, slim = Path(folder, "raw.onnx"), Path(folder, "slim.onnx")
        onnx.save(as_model(whole), raw)
        # Removing the subtraction of a zero may change the sign of a zero, but is no fold.
        flags = ["--size-threshold", "1000000", "--skip-fusion-patterns", "remove-no-op"]
        subprocess.run([program, raw, slim, *flags], check=True, stdout=subprocess.DEVNULL)
        result = onnx.load(slim).graph
    constants = {weight.name: numpy_helper.to_array(weight) for weight in result.initializer}
    for node in result.node:
        if node.op_type == "Identity" and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]]
    return constants


def in_runtime(model: onnx.ModelProto) -> list[Array]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {})
    return list(results)


def in_reference(model: onnx.ModelProto) -> list[Array]:
    return [np.asarray(result) for result in ReferenceEvaluator(model).run(None, {})]


def is_same(ours: Array, theirs: Array) -> bool:
    if ours.shape != theirs.shape:
        return False
    if ours.dtype.kind in "iubOU":
        return bool(np.all(ours == theirs))
    zeros = (ours == 0) & (theirs == 0)
    if np.any(np.signbit(ours[zeros]) != np.signbit(theirs[zeros])):
        return False
    tolerance = 1e-4 if ours.itemsize > 2 else 4e-3
    return bool(np.allclose(ours.astype(float), theirs.astype(float), tolerance, tolerance, equal_nan=True))


def agrees(judge: Callable[[onnx.ModelProto], list[Array]], graph: onnx.GraphProto, ours: list[Array]) -> bool | None:
    """None if the judge cannot run the node."""
    try:
        theirs = judge(as_model(graph))
    except Exception:  # each judge has many kinds of error
        return None
    return all(map(is_same, ours, theirs))


def describe(case: Case) -> str:
    return " ".join([case.label, *map(str, case.attributes.values())])


def fold_surviving(program: str, trials: list[Trial], findings: Findings) -> dict[str, Array]:
    """If the program fails, tries each operator by itself, and then each half of that operator's cases."""
    try:
        return fold(program, [graph for _, graph in trials])
    except subprocess.CalledProcessError:
        if len(trials) == 1:
            findings[f"WRONG: {trials[0][0].op} ends the program"].append(describe(trials[0][0]))
            return {}
    parts = [[trial for trial in trials if trial[0].op == op] for op in sorted({case.op for case, _ in trials})]
    if len(parts) == 1:
        parts = [trials[: len(trials) // 2], trials[len(trials) // 2 :]]
    return {name: x for part in parts for name, x in fold_surviving(program, part, findings).items()}


def examine(program: str, cases: Iterable[Case], lists_all: bool) -> int:
    """Prints what it finds, and returns the number of wrong folds."""
    trials = [(case, graph) for i, case in enumerate(cases) if (graph := as_graph(case, f"c{i}")) is not None]
    findings: Findings = defaultdict(list)
    constants = fold_surviving(program, trials, findings)
    folded = [(case, graph) for case, graph in trials if all(output.name in constants for output in graph.output)]
    for case, graph in folded:
        ours = [constants[output.name] for output in graph.output]
        runtime = agrees(in_runtime, graph, ours)
        if runtime and not lists_all:
            continue
        reference = agrees(in_reference, graph, ours)
        if runtime is False or reference is False:
            disputes = [name for name, verdict in [("runtime", runtime), ("reference", reference)] if verdict is False]
            grade = "note" if runtime or reference else "WRONG"
            findings[f"{grade}: {case.op} differs from the {' and the '.join(disputes)}"].append(describe(case))
    for title, labels in sorted(findings.items()):
        print(f"{title} ({len(labels)}): {'; '.join(labels)}")
    wrong = sum(len(labels) for title, labels in findings.items() if title.startswith("WRONG"))
    print(f"{len(trials)} cases, {len(folded)} folded, {wrong} wrong", flush=True)
    return wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("only", nargs="*", help="operators or families of cases")
    parser.add_argument("--all", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    only = set(arguments.only)
    wrong = 0
    for family in FAMILIES:
        if cases := [case for case in family() if not only or only & {case.op, family.__name__}]:
            print(family.__name__)
            wrong += examine(arguments.program, cases, arguments.all)
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
