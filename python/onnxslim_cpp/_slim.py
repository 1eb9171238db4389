"""`slim`, and the temporary files through which a ModelProto passes."""

from __future__ import annotations

import json
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from ._data import as_paths
from ._options import Options, StrPath, to_flags
from ._program import SlimError, run

if TYPE_CHECKING:
    from onnx import ModelProto
    from typing_extensions import Unpack

PROTOBUF_LIMIT = 2**31 - 1


@overload
def slim(model: StrPath | ModelProto, output_model: None = None, **options: Unpack[Options]) -> ModelProto: ...
@overload
def slim(model: StrPath | ModelProto, output_model: StrPath, **options: Unpack[Options]) -> None: ...
@overload
def slim(model: list[StrPath | ModelProto], output_model: None = None, **options: Unpack[Options]) -> None: ...


def slim(
    model: StrPath | ModelProto | list[StrPath | ModelProto],
    output_model: StrPath | None = None,
    **options: Unpack[Options],
) -> ModelProto | None:
    """Slims a model, given as a path or as an `onnx.ModelProto`, which is left as it is.

    With `output_model`, writes the result there and prints the report; both may be folders. Without it, returns the
    result, which needs the onnx package. A list of models, or `inspect=True`, only prints a description.
    Raises `SlimError` with the program's message if it fails, or if the check or a gate does.
    """
    if isinstance(model, list):
        options["inspect"] = True
    models = model if isinstance(model, list) else [model]
    inspects = bool(options.get("inspect"))
    if inspects and output_model:
        raise ValueError("inspecting writes no model, so it takes no output_model")
    if output_model and _was_loaded_from(models[0], Path(output_model)):
        models = [output_model]  # so it is a run in place, which may replace that file

    with tempfile.TemporaryDirectory(prefix="onnxslim-") as name:
        scratch = Path(name)
        paths = [_as_file(each, scratch / f"model{index or ''}.onnx") for index, each in enumerate(models)]
        labels = {path: "<ModelProto>" for path in paths if path.parent == scratch}
        if (data := options.get("data")) is not None:
            options["data"] = as_paths(data, scratch / "data")
            labels[scratch / "data"] = "<data>"
        arguments = [*to_flags(options), "--", *map(str, paths)]
        if inspects or output_model:
            run(arguments + ([os.fspath(output_model)] if output_model else []), show_report=True, labels=labels)
            return None
        if paths[0].is_dir():
            raise ValueError(f"{paths[0]} is a folder, so output_model must name one too")

        import onnx  # before the work, in case it is missing

        result = scratch / "result.onnx"
        run([*arguments, str(result)], show_report=_asks_for_report(options), labels={**labels, result: "<result>"})
        return onnx.load(str(result))


def slim_with_report(model: StrPath | ModelProto, output_model: StrPath, **options: Unpack[Options]) -> dict[str, Any]:
    """As `slim`, and returns the JSON report. A `SlimError` has it in `report`."""
    with tempfile.TemporaryDirectory(prefix="onnxslim-") as scratch:
        if options.get("json") == "-":
            raise ValueError("the report is returned, so json must name a file or be left out")
        path = Path(options.get("json") or Path(scratch, "report.json"))
        options["json"] = path
        before = path.stat().st_mtime_ns if path.exists() else None
        try:
            slim(model, output_model, **options)
        except SlimError as error:
            if path.exists() and path.stat().st_mtime_ns != before:
                error.report = json.loads(path.read_bytes())
            raise
        report: dict[str, Any] = json.loads(path.read_bytes())
        return report


def _asks_for_report(options: Options) -> bool:
    to_stdout = "-" in (options.get("json"), options.get("markdown"))
    return to_stdout or any(options.get(name) for name in ("verbose", "explain", "analyze", "local_memory"))


def _was_loaded_from(model: StrPath | ModelProto, path: Path) -> bool:
    if isinstance(model, str | os.PathLike) or not hasattr(model, "graph") or not path.is_file():
        return False

    import onnx

    try:
        saved = onnx.load(str(path), load_external_data=False)
        if saved.graph.node != model.graph.node:
            return False
        return bool(saved == model or onnx.load(str(path)) == model)
    except Exception:  # each format has errors of its own, and the program says what the file is
        return False


def _as_file(model: StrPath | ModelProto, spare: Path) -> Path:
    if isinstance(model, str | os.PathLike):
        return Path(model)
    if not hasattr(model, "SerializeToString"):
        raise TypeError(f"a model is a path or an onnx.ModelProto, not {type(model).__name__}")
    if not _write_whole(model, spare):
        _write_with_data_file(model, spare)
    return spare


def _write_whole(model: ModelProto, path: Path) -> bool:
    from google.protobuf.message import EncodeError

    try:
        encoded = model.SerializeToString()
    except (EncodeError, ValueError):  # past 2 GB, protobuf's back ends raise one of these, or nothing
        return False
    if len(encoded) > PROTOBUF_LIMIT:
        return False
    path.write_bytes(encoded)
    return True


def _write_with_data_file(model: ModelProto, path: Path) -> None:
    import onnx

    copy = onnx.ModelProto()  # saving takes the weights out of the model
    copy.CopyFrom(model)
    location = f"{path.parent.name}-{path.name}.data"  # onnx refuses a name that exists in the current folder
    onnx.save(copy, str(path), save_as_external_data=True, location=location, convert_attribute=True)
