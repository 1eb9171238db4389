"""The benchmark's models: where each comes from, and what it is fed."""

from __future__ import annotations

import os
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray


@dataclass(frozen=True)
class Model:
    name: str
    source: str
    """A repository on Hugging Face, or the name of an ultralytics configuration."""
    file: str
    export: tuple[str, ...] = ()
    """Arguments for optimum's exporter; none if the repository holds the file."""
    sizes: dict[str, int] = field(default_factory=dict)
    """For dynamic dims, by name. Others are 1."""
    transformer: tuple[str, int, int] | None = None
    """Model type, heads and hidden size, for ONNX Runtime's optimizer. It finds sizes of 0 by itself."""


TEXT = {"sequence_length": 64, "encoder_sequence_length": 64, "decoder_sequence_length": 16}
STEP = {"past_sequence_length": 64, "past_decoder_sequence_length": 32, "encoder_sequence_length": 64}
MINILM = "Xenova/all-MiniLM-L6-v2"
CAUSAL = ("--task", "text-generation-with-past")
T5 = ("--task", "text2text-generation-with-past")
SPEECH = ("--task", "automatic-speech-recognition-with-past")
MERGED = "decoder_model_merged.onnx"
IMAGE = {"num_channels": 3, "height": 224, "width": 224}

MODELS = (
    Model("MiniLM", MINILM, "onnx/model.onnx", (), TEXT, ("bert", 12, 384)),
    Model("MiniLM int8", MINILM, "onnx/model_quantized.onnx", (), TEXT, ("bert", 12, 384)),
    Model("GPT-2", "openai-community/gpt2", "model.onnx", CAUSAL, STEP, ("gpt2", 12, 768)),
    Model("SmolLM2-135M", "HuggingFaceTB/SmolLM2-135M-Instruct", "model.onnx", CAUSAL, STEP, ("gpt2", 9, 576)),
    Model("Flan-T5-Small encoder", "google/flan-t5-small", "encoder_model.onnx", T5, TEXT, ("t5", 0, 0)),
    Model("Flan-T5-Small decoder", "google/flan-t5-small", MERGED, T5, STEP, ("t5", 0, 0)),
    Model("Whisper-Tiny encoder", "openai/whisper-tiny", "encoder_model.onnx", SPEECH, {}, ("bart", 6, 384)),
    Model(
        "Whisper-Tiny decoder",
        "openai/whisper-tiny",
        MERGED,
        SPEECH,
        STEP | {"encoder_sequence_length": 1500},
        ("bart", 6, 384),
    ),
    Model("ResNet-50", "microsoft/resnet-50", "model.onnx", ("--task", "image-classification"), IMAGE),
    Model("YOLOv8n", "yolov8n.yaml", "yolov8n.onnx", (), {"height": 320, "width": 320}),
    Model(
        "Flan-T5-Large",
        "google/flan-t5-large",
        "model.onnx",
        ("--task", "text2text-generation", "--monolith", "--no-post-process"),
        {"encoder_sequence_length": 16, "decoder_sequence_length": 4},
        ("t5", 16, 1024),
    ),
)


def fetch(model: Model, work: Path) -> Path:
    """Downloads or exports the model, unless an earlier run did."""
    folder = work / "models" / model.source.replace("/", "--")
    if (folder / model.file).exists():
        return folder / model.file
    if not model.export and not model.source.endswith(".yaml"):
        return Path(hf_hub_download(model.source, model.file, local_dir=folder))
    partial = folder.with_name(folder.name + ".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    if model.export:
        words = ["-m", "optimum.commands.optimum_cli", "export", "onnx", "-m", model.source, *model.export, "."]
    else:
        export = f"YOLO({model.source!r}).export(format='onnx', dynamic=True, simplify=False)"
        words = ["-c", f"from ultralytics import YOLO; {export}"]
    offline = os.environ | {"YOLO_AUTOINSTALL": "false", "YOLO_OFFLINE": "true"}
    subprocess.run([work / "exporters/bin/python", *words], cwd=partial, env=offline, check=True)
    return partial.rename(folder) / model.file


def inputs_for(model: Model, path: Path) -> dict[str, NDArray[np.generic]]:
    """One seeded batch of 1. Decoders get one new token and a filled cache."""
    random = np.random.default_rng(0)
    feeds: dict[str, NDArray[np.generic]] = {}
    for port in onnx.load(path, load_external_data=False).graph.input:
        tensor = port.type.tensor_type
        shape = [
            dim.dim_value or sum(model.sizes.get(part.strip(), 1) for part in dim.dim_param.split("+"))
            for dim in tensor.shape.dim
        ]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        if np.issubdtype(dtype, np.floating):
            feeds[port.name] = random.normal(0, 0.5, shape).astype(dtype)
        else:
            is_token = port.name.endswith("input_ids")
            feeds[port.name] = (random.integers(5, 9000, shape) if is_token else np.ones(shape)).astype(dtype)
    return feeds


def write_synthetic(folder: Path, gigabytes: int) -> Path:
    """A stack of MatMuls over different 256 MiB weights. The file has no holes, which cp would not read."""
    side = 8192
    length = side * side * 4
    nodes, weights = [], []
    with (folder / "synthetic.onnx.data").open("wb") as data:
        for layer in range(gigabytes * 10**9 // length + 1):
            weight = onnx.TensorProto(name=f"w{layer}", data_type=onnx.TensorProto.FLOAT, dims=[side, side])
            weight.data_location = onnx.TensorProto.EXTERNAL
            for key, value in ("location", "synthetic.onnx.data"), ("offset", layer * length), ("length", length):
                weight.external_data.add(key=key, value=str(value))
            rows = np.random.default_rng(layer).random(side * 32, np.float32).tobytes()
            data.writelines([rows] * (length // len(rows)))
            weights.append(weight)
            nodes.append(onnx.helper.make_node("MatMul", [f"h{layer}", weight.name], [f"p{layer}"]))
            nodes.append(onnx.helper.make_node("Identity", [f"p{layer}"], [f"h{layer + 1}"]))
    first, last = (
        onnx.helper.make_tensor_value_info(f"h{i}", onnx.TensorProto.FLOAT, ["n", side]) for i in (0, len(weights))
    )
    graph = onnx.helper.make_graph(nodes, "synthetic", [first], [last], weights)
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8)
    (folder / "synthetic.onnx").write_bytes(model.SerializeToString())
    return folder / "synthetic.onnx"
