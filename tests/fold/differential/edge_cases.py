"""Standard operators on the values at which implementations tend to differ."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto, defs, helper

OPSET = 23
FLOATS = ["float32", "float64", "float16"]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
TYPES = [*FLOATS, *INTEGERS, "bool"]
COMMON = ["float32", "float64", "float16", "int32", "int64", "uint8"]
RANDOM = np.random.default_rng(0)

Array = np.ndarray[Any, Any]


@dataclass
class Case:
    op: str
    label: str
    inputs: Sequence[Array | None]
    attributes: dict[str, Any]
    outputs: int = 1


def ints(*numbers: int) -> Array:
    return np.array(numbers, np.int64)


def floats(*numbers: float) -> Array:
    return np.array(numbers, np.float32)


def noise(*dims: int, dtype: str = "float32") -> Array:
    return (RANDOM.standard_normal(dims) * 3).astype(dtype)


def edges(dtype: str) -> dict[str, Array]:
    """The kinds of value are kept apart, so that declining one does not hide a fault in another."""
    kinds: dict[str, list[Any]]
    if dtype == "bool":
        kinds = {"plain": [True, False, False, True]}
    elif dtype in FLOATS:
        limits = np.finfo(dtype)
        kinds = {
            "plain": [0.5, 1.5, 2.5, -0.5, -2.5, 1, -1, 3, 3, 0.3],
            "zeros": [0.0, -0.0, 1, -1],
            "nan": [1, np.nan, -2, np.nan],
            "infinite": [np.inf, -np.inf, 1, -2],
            "limits": [limits.max, limits.min, limits.tiny, limits.smallest_subnormal, 100, -100],
        }
    else:
        low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        kinds = {
            "plain": [1, 2, 7, 7, 3, *([-7, -2] if low else [])],
            "zeros": [0, 1, 5, *([-1] if low else [])],
            "large": [high // 64 - 2, high // 128 + 2, 3, 7],
            "limits": [high, high - 1, low or 1, 2],
            "widths": [np.iinfo(dtype).bits, np.iinfo(dtype).bits + 1, 1],
        }
        if low:
            kinds["overflow"] = [low, -1]
    return {f"{dtype} {kind}": np.array(numbers, dtype) for kind, numbers in kinds.items()}


def samples(types: Sequence[str] = TYPES) -> Iterator[tuple[str, Array]]:
    for dtype in types:
        yield from edges(dtype).items()


def each(ops: str, label: str, inputs: Sequence[Array | None], outputs: int = 1, **choices: Any) -> Iterator[Case]:
    """One case for each operator and each combination of the attributes' values."""
    for op, *values in itertools.product(ops.split(), *choices.values()):
        yield Case(op, label, inputs, dict(zip(choices, values, strict=True)), outputs)


UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid
    HardSwish IsInf IsNaN LeakyRelu Log Mish Neg Not Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus
    Softsign Sqrt Tan Tanh ThresholdedRelu Softmax LogSoftmax Hardmax NonZero LpNormalization Clip"""
BINARY = """Add And BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul
    Or Pow PRelu Sub Sum Xor"""
REDUCE = " ".join(sorted({schema.name for schema in defs.get_all_schemas() if schema.name.startswith("Reduce")}))


def elementwise() -> Iterator[Case]:
    for label, x in samples():
        yield from each(UNARY, label, [x])
        pairs = [np.repeat(x, x.size), np.tile(x, x.size)]
        for form, inputs in [("pairs", pairs), ("by one", [x, x[1, ...]])]:
            yield from each(BINARY, f"{label} {form}", inputs)
            yield from each("Mod", f"{label} {form}", inputs, fmod=[0, 1])
            yield from each("BitShift", f"{label} {form}", inputs, direction=["LEFT", "RIGHT"])
        yield from each("Clip", label, [x, x[0, ...], x[1, ...]])
        yield from each("Where", label, [np.arange(x.size) % 2 == 0, x, x[::-1]])
        yield from each("Pow", label + " to a float", [x, floats(2)])
        yield from each("Pow", label + " to an integer", [x, ints(3)])


def casts() -> Iterator[Case]:
    narrow = [TensorProto.BFLOAT16, TensorProto.STRING, *range(TensorProto.FLOAT8E4M3FN, TensorProto.FLOAT4E2M1)]
    targets = [helper.np_dtype_to_tensor_dtype(np.dtype(dtype)) for dtype in TYPES] + narrow
    for label, x in samples():
        yield from each("Cast", label, [x], to=targets)
    for text in ["1.5", "-7", "1e3", "NaN", "-INF", "9007199254740993", "300"]:
        yield from each("Cast", f"text {text}", [np.array([text], object)], to=[1, 3, 7, 9, 11])
    for (label, x), zero in itertools.product(samples(["float32", "float16"]), ["int8", "uint8", "int16"]):
        yield from each("QuantizeLinear", f"{label} to {zero}", [x, np.array(1, x.dtype), np.array(1, zero)])
    for label, x in samples(["float32"]):
        yield from each("DynamicQuantizeLinear", label, [x], 3)


def along_axes() -> Iterator[Case]:
    empty = [(f"empty {dtype}", np.zeros((2, 0), dtype)) for dtype in ["float32", "int64", "bool"]]
    for label, x in [*((label, np.stack([x, x[::-1]])) for label, x in samples([*COMMON, "bool"])), *empty]:
        for axes in [ints(-1), ints(0), ints(1)] if x.size == 0 else [ints(-1), ints(0)]:
            yield from each(REDUCE, f"{label} {axes}", [x, axes], keepdims=[0])
        yield from each(REDUCE, label, [x], noop_with_empty_axes=[0, 1])
        yield from each("ArgMax ArgMin", label, [x], axis=[0, -1, -2], select_last_index=[0, 1])
        yield from each("TopK", label, [x, ints(2)], 2, largest=[0, 1])
        yield from each("CumSum", label, [x, np.array(-1)], exclusive=[0, 1], reverse=[1])
        yield from each("Unique", label, [x], 4, sorted=[0, 1])
        yield from each("Unique", label, [x], 4, axis=[-1])
        yield from each("MatMul", label, [x, x.T])
        yield from each("Gemm", label, [x, x], transB=[1], alpha=[0.5])
        yield from each("Einsum", label, [x, x], equation=["ij,kj", "...j,...j->..."])
        yield from each("Trilu", label, [x, np.array(-1)], upper=[0, 1])
        yield from each("LayerNormalization RMSNormalization", label, [x, np.ones(x.shape[1], x.dtype)])
        yield from each("MaxPool", label, [x[None]], 2, kernel_shape=[[2]])
        yield from each("MaxPool AveragePool LpPool", label, [x[None]], kernel_shape=[[2]])
        yield from each("GlobalMaxPool GlobalAveragePool", label, [x[None]])
        for op, indices in [("ScatterElements", ints(0, -2, 1)[:, None]), ("ScatterND", ints(0, -2, 1)[:, None])]:
            updates = x[[1, 0, 1], :1] if op == "ScatterElements" else x[[1, 0, 1]]
            yield from each(op, label, [x, indices, updates], reduction=["none", "add", "mul", "max", "min"])


def indexing() -> Iterator[Case]:
    far = 2**63 - 1
    for x in [noise(3, 4), noise(3, 4, dtype="int64"), np.arange(5), noise(0, 4)]:
        label = f"{x.dtype}{list(x.shape)}"
        for bounds in itertools.product([-far - 1, -9, -1, 1, far], [-far - 1, -9, 0, 2**31 - 1, far], [-2, 1, far]):
            yield from each(
                "Slice", f"{label} {bounds}", [x, ints(bounds[0]), ints(bounds[1]), ints(-1), ints(bounds[2])]
            )
        for pads in [(1, 2), (-1, 2), (2, -2), (6, 9)]:
            modes = ["constant", "reflect", "edge", "wrap"]
            yield from each("Pad", f"{label} {pads}", [x, ints(*pads), None, ints(-1)], mode=modes)
        yield from each("Gather", label, [x, ints(-1, 0, 0)], axis=[-1])
        yield from each("GatherND", label, [x, ints(-1, 0)[:, None]])
        yield from each("GatherElements", label, [x, np.full(x.shape, -1)], axis=[-1])
        yield from each("Compress", label, [x, np.array([False, True])], axis=[-1])
        yield from each("Split", label, [x], 3, axis=[-1], num_outputs=[3])
        yield from each("Shape", label, [x], start=[-9, -1, 1], end=[-9, -1, 9])
        yield from each("Flatten", label, [x], axis=[-1, 0, 1])
        yield from each("EyeLike", label, [x], k=[-1, 9])
        yield from each("CenterCropPad", label, [x, ints(7)], axes=[[-1]])
        yield from each("Tile Expand", label, [x, ints(*[1] * (x.ndim - 1), 0)])
    for dtype, (start, end, step) in itertools.product(["float32", "float64"], [(0, 1, 0.1), (1, 900, 0.3), (1, 0, 1)]):
        yield from each("Range", f"{dtype} {end}", [np.array(number, dtype) for number in (start, end, step)])
    for bounds in [(2**53 + 1, 2**53 + 4, 1), (0, 2**60 + 1, 2**59), (5, -5, -3), (far - 3, far, 2), (-far, far, far)]:
        yield from each("Range", str(bounds), [np.array(number) for number in bounds])
    for indices in [ints(-1, -4, 3, 0), floats(-0.5, 1.5, -1.5, 2)]:
        yield from each("OneHot", str(indices), [indices, np.array(3), floats(0, 1)], axis=[0, -1])
    yield from each("ReverseSequence", "", [noise(3, 2), ints(0, 3)])
    yield from each("DepthToSpace", "", [noise(1, 8, 1, 2)], blocksize=[2], mode=["DCR", "CRD"])


def resizing() -> Iterator[Case]:
    frames = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
    roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    x = noise(1, 1, 20, 26)
    targets = [[None, None, ints(1, 1, *size)] for size in [(6, 8), (40, 52), (1, 1), (20, 39), (14, 6)]]
    targets += [[None, floats(1, 1, *scales)] for scales in [(2, 2), (0.5, 0.5), (0.6, 1.7), (1.01, 1.01)]]
    for target in targets:
        label, inputs = str(target[-1]), [x, *target]
        yield from each("Resize", label, inputs, coordinate_transformation_mode=frames, nearest_mode=roundings)
        smooth = {"coordinate_transformation_mode": frames, "mode": ["linear", "cubic"]}
        yield from each("Resize", label, inputs, 1, antialias=[0, 1], exclude_outside=[0, 1], **smooth)
        for dtype in ["uint8", "int32"]:
            yield from each("Resize", f"{label} {dtype}", [np.abs(x * 9).astype(dtype), *target], mode=["linear"])
    policies = ["stretch", "not_larger", "not_smaller"]
    sized = [x, None, None, ints(5, 9)]
    yield from each("Resize", "", sized, mode=["linear"], axes=[[3, 2], [-2, -1]], keep_aspect_ratio_policy=policies)
    crop = [x, floats(0, 0, -0.2, 0.3, 1, 1, 0.9, 1.2), None, ints(1, 1, 5, 7)]
    modes = ["nearest", "linear", "cubic"]
    yield from each("Resize", "", crop, mode=modes, coordinate_transformation_mode=["tf_crop_and_resize"])
    grids = {"halves": np.arange(-16, 16) / 8, "noise": noise(32), "special": np.tile([np.nan, np.inf, 1e30, 0], 8)}
    for label, grid in grids.items():
        inputs = [noise(1, 1, 4, 5), grid.astype("float32").reshape(1, 4, 4, 2)]
        paddings = ["zeros", "border", "reflection"]
        yield from each("GridSample", label, inputs, mode=modes, padding_mode=paddings, align_corners=[0, 1])
    yield from each("AffineGrid", "", [noise(1, 2, 3), ints(1, 1, 1, 3)], align_corners=[0, 1])


def layers() -> Iterator[Case]:
    x, w = noise(1, 2, 5, 6), noise(2, 2, 2, 3)
    window = {"kernel_shape": [[2, 3]], "strides": [[1, 1], [3, 4]], "dilations": [[1, 1], [2, 1]]}
    for padding in [{"auto_pad": ["SAME_UPPER", "SAME_LOWER", "VALID"]}, {"pads": [[1, 0, 1, 2]]}]:
        yield from each("MaxPool LpPool", "", [x], 1, ceil_mode=[0, 1], **window, **padding)
        yield from each("AveragePool", "", [x], 1, ceil_mode=[0, 1], count_include_pad=[0, 1], **window, **padding)
        yield from each("Conv ConvTranspose", "", [x, w], 1, **window, **padding)
    yield from each("MaxPool", "", [x], 2, kernel_shape=[[2, 2]], storage_order=[0, 1])
    yield from each("LRN", "", [x], size=[1, 3])
    yield from each("MeanVarianceNormalization", "", [x])
    yield from each("InstanceNormalization", "", [x, noise(2), noise(2)])
    yield from each("GroupNormalization", "", [x, noise(2), noise(2)], num_groups=[1, 2])
    yield from each("LayerNormalization", "far from 0", [x + 1000, noise(6)])
    yield from each("Det", "", [noise(2, 3, 3)])
    yield from each("DFT", "", [noise(1, 6, 1), np.array(4), np.array(1)], onesided=[0, 1], inverse=[0, 1])
    for size in [1, 2, 7]:
        yield from each("HannWindow HammingWindow BlackmanWindow", str(size), [np.array(size)], periodic=[0, 1])
    for label, labels in [("", ints(0, 2, 1)), ("all ignored", ints(1, 1, 1))]:
        losses = "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss"
        yield from each(losses, label, [noise(3, 3), labels], ignore_index=[1], reduction=["mean", "none"])
    boxes = [floats(0, 0, 1, 1, 0, 0, 1, 2, 1, 1, 0, 0).reshape(1, 3, 4), floats(1, 1, 0.5).reshape(1, 1, 3)]
    yield from each("NonMaxSuppression", "", [*boxes, ints(3), floats(0.5), floats(0.5)], center_point_box=[0, 1])
    for op, gates in [("RNN", 1), ("GRU", 3), ("LSTM", 4)]:
        inputs = [noise(3, 2, 2), noise(1, 2 * gates, 2), noise(1, 2 * gates, 2)]
        yield from each(op, "", inputs, 2, hidden_size=[2], direction=["forward", "reverse"], clip=[0.5, 99.0])
    heads = [noise(1, 2, 2, 4), noise(1, 2, 5, 4), noise(1, 2, 5, 4)]
    for label, rest in [("", []), ("mask", [noise(2, 5)]), ("past", [None, noise(1, 2, 3, 4), noise(1, 2, 3, 4)])]:
        options = {"is_causal": [0, 1], "softcap": [0.0, 2.0]}
        yield from each("Attention", label, heads + rest, 3 if label == "past" else 1, **options)
        yield from each("Attention", label, heads + rest, 4, qk_matmul_output_mode=[0, 1, 2, 3], **options)
    full = [np.full((2, 8), 255, np.uint8), np.full((8, 2), -128, np.int8)]
    yield from each("MatMulInteger", "limits", full)


FAMILIES = [resizing, layers, indexing, along_axes, casts, elementwise]
