"""Keywords, and the flags that they become."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

StrPath = str | os.PathLike[str]
Names = str | Iterable[str]
Shape = str | Sequence[int | str | None]
Size = int | str
Sample = Mapping[str, Any]


class Options(TypedDict, total=False):
    """Each is the flag of the same name. None, False and an empty list leave it out."""

    # onnxslim's
    input_shapes: Names | Mapping[str, Shape] | None
    inputs: Names | Mapping[str, str | None] | None
    outputs: Names | Mapping[str, str | None] | None
    dtype: Literal["fp16", "fp32", "float16", "float32"] | None
    no_shape_infer: bool
    skip_optimizations: Names | None
    skip_fusion_patterns: Names | None
    size_threshold: Size | None
    save_as_external_data: bool
    model_check: bool
    model_check_inputs: Names | StrPath | Mapping[str, Shape | StrPath] | None
    inspect: bool
    dump_to_disk: bool
    verbose: bool
    # Slimming and editing
    target: (
        Literal[
            "onnx",
            "onnxruntime",
            "onnxruntime-genai",
            "tract",
            "mnn",
            "ncnn",
            "opencv",
            "openvino",
            "tensorrt",
            "transformers.js",
        ]
        | None
    )
    opset: int | None
    force: bool
    mutable_initializer: bool
    jobs: int | None
    dim: Names | Mapping[str, int] | None
    fix_input: Names | Mapping[str, float | StrPath] | None
    rename: Names | Mapping[str, str] | None
    drop_unused_inputs: bool
    inline_functions: bool
    keep_metadata: bool
    strip_metadata: bool
    keep_io_types: bool
    keep_fp32: Names | None
    quantize: Literal["int8", "q8", "q4"] | None
    block_size: int | None
    keep_float: Names | None
    calibrate: bool
    fit_size: Size | None
    variants: Names | None
    no_run: bool
    image_mean: str | Sequence[float] | None
    image_std: str | Sequence[float] | None
    image_bgr: bool
    image_input: bool
    data: StrPath | Sample | Iterable[StrPath | Sample] | None
    max_kl: float | None
    min_top1: float | None
    check_rtol: float | None
    check_atol: float | None
    min_cosine: float | None
    check_timeout: float | None
    # Reports
    json: StrPath | None
    markdown: StrPath | None
    report: StrPath | Iterable[StrPath] | None
    analyze: bool
    local_memory: Size | None
    explain: bool
    trace: bool
    stop_after: int | None
    quiet: bool
    # Gates
    max_size: Size | None
    max_nodes: int | None
    max_macs: int | str | None
    forbid_op: Names | None
    baseline: StrPath | None
    max_growth: str | None


SWITCHES = {name for name, kind in Options.__annotations__.items() if kind is bool}
DTYPES = {"float16": "fp16", "float32": "fp32"}


def to_flags(options: Mapping[str, object]) -> list[str]:
    flags = []
    for name, value in options.items():
        if name not in Options.__annotations__:
            raise TypeError(_unknown_keyword(name))
        flag = "--" + name.replace("_", "-")
        if name in SWITCHES:
            flags += [flag] if value else []
        elif value is not None and value is not False:
            # With the equals sign, no value is taken for a flag or a path.
            flags += [f"{flag}={word}" for word in _words(name, value)]
    return flags


def _words(name: str, value: object) -> list[str]:
    if name in ("image_mean", "image_std"):
        return [_text(value)]
    if isinstance(value, Mapping):
        if name == "model_check_inputs" and any(hasattr(item, "ndim") for item in value.values()):
            # An array of integers would pass for a shape.
            raise TypeError("model_check_inputs takes shapes and .npy files; save each array with numpy.save")
        if name == "fix_input" and any(getattr(item, "ndim", 0) for item in value.values()):
            raise TypeError("fix_input takes numbers and .npy files; save each array with numpy.save")
        separator = "=" if name in ("dim", "fix_input", "rename") else ":"
        return [key if item is None else f"{key}{separator}{_text(item)}" for key, item in value.items()]
    words = [_text(item) for item in value] if isinstance(value, Iterable) and not _is_text(value) else [_text(value)]
    return [DTYPES.get(word, word) for word in words] if name == "dtype" else words


def _is_text(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def _text(value: object) -> str:
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Iterable):
        return ",".join("-1" if axis is None else str(axis) for axis in value)
    if isinstance(value, float) and value.is_integer():  # as in size_threshold=1e6
        return str(int(value))
    return str(value)


def _unknown_keyword(name: str) -> str:
    from difflib import get_close_matches  # not at the top, where it would slow the command's start

    nearest = get_close_matches(name, Options.__annotations__, n=1)
    return f"slim() has no keyword {name!r}" + (f"; did you mean {nearest[0]!r}?" if nearest else "")
