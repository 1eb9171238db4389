"""The command line of each tool, at its best settings."""

from __future__ import annotations

import sys
from pathlib import Path

OURS = Path(__file__).resolve().parent.parent / "build/onnxslim-cpp"
TARGET = "slim.onnx"
PORTABLE = "onnxslim-cpp"
FUSED = "onnxslim-cpp --target onnxruntime"
EXTERNAL = "onnxslim-cpp --save-as-external-data"
RUNTIME_OPTIMIZER = "ONNX Runtime optimizer"
PACKAGES = ("onnxslim", "onnxsim", "onnxscript", "onnxruntime")

ONNXSCRIPT = """
import sys, onnx_ir, onnxscript.optimizer
model = onnx_ir.load(sys.argv[1])
onnxscript.optimizer.optimize(model)
onnx_ir.save(model, sys.argv[2], external_data=sys.argv[3] or None)
"""


def commands(source: Path, transformer: tuple[str, int, int] | None, large: bool) -> dict[str, list[str]]:
    """Each writes TARGET in the working folder. `large` models need external data."""
    paths = [str(source), TARGET]
    scripts = Path(sys.executable).parent
    external = ["--save-as-external-data"] if large else []
    tools = {
        PORTABLE: [str(OURS), *paths],
        FUSED: [str(OURS), *paths, "--target", "onnxruntime"],
        EXTERNAL: [str(OURS), *paths, "--save-as-external-data"],
        "onnxslim": [str(scripts / "onnxslim"), *paths, *external],
        "onnxsim": [str(scripts / "onnxsim"), *paths, *external],
        "onnxscript": [sys.executable, "-c", ONNXSCRIPT, *paths, TARGET + ".data" if large else ""],
    }
    if transformer:  # ONNX Runtime's optimizer is for nothing else
        kind, heads, width = transformer
        with_torch = str(Path(sys.prefix).with_name("exporters") / "bin/python")  # which this one imports
        tools[RUNTIME_OPTIMIZER] = [
            *(with_torch, "-m", "onnxruntime.transformers.optimizer", "--input", paths[0], "--output", paths[1]),
            *("--model_type", kind, "--num_heads", str(heads), "--hidden_size", str(width)),
            *(["--use_external_data_format"] if large else []),
        ]
    return tools
