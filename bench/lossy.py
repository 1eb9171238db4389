"""Compares int8 forms of an image model and an encoder. bench/lossy installs what this needs and starts it."""

from __future__ import annotations

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any, TypeAlias

import figures
import measure
import numpy as np
import onnxruntime
import page
import skimage
import tools
import zoo
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

Array: TypeAlias = NDArray[Any]
Samples: TypeAlias = dict[str, Array]

COUNT, PAIRS, TOKENS, SIDE, TIME_LIMIT = 96, 15, 32, 224, 600
RESULT = "model.onnx"
HEADER = ["", "MB", "Loss", "Latency", "Seconds", "Peak MiB"]

FEEDS = """
import sys, numpy
arrays = dict(numpy.load(sys.argv[3]))
feeds = [dict(zip(arrays, (row[None] for row in rows))) for rows in zip(*arrays.values())]
"""
RUNTIME_STATIC = """
import types, onnxruntime.quantization as q
rest = iter(feeds)
reader = types.SimpleNamespace(get_next=lambda: next(rest, None))
q.quantize_static(sys.argv[1], sys.argv[2], reader, per_channel=True, reduce_range=True,
                  activation_type=q.QuantType.QUInt8)
"""
RUNTIME_DYNAMIC = """
import onnxruntime.quantization as q
q.quantize_dynamic(sys.argv[1], sys.argv[2], per_channel=True, reduce_range=True)
"""
NNCF = """
import nncf, onnx
kind = nncf.ModelType.TRANSFORMER if "input_ids" in arrays else None
onnx.save(nncf.quantize(onnx.load(sys.argv[1]), nncf.Dataset(feeds), model_type=kind), sys.argv[2])
"""


def crops_of(names: tuple[str, ...]) -> Samples:
    """Seeded squares of scikit-image's photographs, prepared as for ImageNet."""
    random = np.random.default_rng(0)
    photographs = [getattr(skimage.data, name)() for name in names]
    crops = []
    for index in range(COUNT):
        photograph = photographs[index % len(names)]
        side = int(min(photograph.shape[:2]) * random.uniform(0.5, 1))
        top, left = (random.integers(length - side + 1) for length in photograph.shape[:2])
        crop = skimage.transform.resize(photograph[top : top + side, left : left + side], (SIDE, SIDE))
        crops.append(crop if crop.ndim == 3 else skimage.color.gray2rgb(crop))
    pixels = (np.array(crops) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return {"pixel_values": np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)}


def passages_of(topic: str) -> Samples:
    """Runs of tokens from a topic of Python's own help."""
    tokenizer = Tokenizer.from_file(hf_hub_download(zoo.MINILM, "tokenizer.json")).compile()
    words = topics[topic].split()
    starts = np.linspace(0, len(words) - TOKENS, COUNT).astype(int)
    ids = np.array([tokenizer.encode(" ".join(words[start : start + TOKENS])).ids[:TOKENS] for start in starts])
    ids[:, -1] = tokenizer.encode("").ids[1]  # the token that ends a text
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def runner(model: Path, samples: Samples) -> Callable[[int], Array]:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, settings)
    return lambda index: session.run(None, {name: rows[index : index + 1] for name, rows in samples.items()})[0][0]


def loss_of(expected: Array, actual: Array) -> str:
    if expected.ndim == 2:
        wanted, got = (scores - np.logaddexp.reduce(scores, 1, keepdims=True) for scores in (expected, actual))
        return f"KL {np.mean(np.sum(np.exp(wanted) * (wanted - got), 1)):.3f}"
    wanted, got = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (expected.mean(1), actual.mean(1)))
    return f"cosine {np.mean(np.sum(wanted * got, 1)):.4f}"


def seconds_of(run: Callable[[int], Array]) -> float:
    start = time.process_time()
    run(0)
    return time.process_time() - start


def compare(name: str, calibration: Samples, evaluation: Samples, work: Path, scratch: Path) -> list[list[str]]:
    model = next(model for model in zoo.MODELS if model.name == name)
    source, data = zoo.fetch(model, work), scratch / "samples.npz"
    np.savez(data, allow_pickle=False, **calibration)
    ours = [str(tools.OURS), str(source), RESULT, "--data", str(data), "--quantize"]
    peers = {"ONNX Runtime's quantizer": RUNTIME_DYNAMIC if model.transformer else RUNTIME_STATIC, "NNCF": NNCF}
    forms = ["int8", "int8 --target onnxruntime", "q4 --target onnxruntime"] if model.transformer else ["int8"]
    commands = {f"`{form}`": [*ours, *form.split()] for form in forms}
    commands |= {
        tool: [sys.executable, "-c", FEEDS + code, str(source), RESULT, str(data)] for tool, code in peers.items()
    }
    original = runner(source, evaluation)
    expected = np.array([original(index) for index in range(COUNT)])
    lines = [[f"**{name}**", f"{source.stat().st_size / 1e6:.1f}", "", "1.00", "", ""]]
    for tool, words in commands.items():
        row = measure.timed(tool, words, scratch / "result", TIME_LIMIT)
        if row.seconds is None:
            lines.append([tool, "", row.results, "", "", ""])
            continue
        measure.count(row, scratch / "result" / RESULT)
        result = runner(scratch / "result" / RESULT, evaluation)
        loss = loss_of(expected, np.array([result(index) for index in range(COUNT)]))
        latency = statistics.median(seconds_of(result) / seconds_of(original) for _ in range(PAIRS))
        size, seconds, peak = (page.cell(row, column) for column in ("MB", "Seconds", "Peak MiB"))
        lines.append([tool, size, loss, f"{latency:.2f}", seconds, peak])
    return lines


def main() -> None:
    work = Path(sys.argv[1]).resolve()
    seen, unseen = ("astronaut", "coffee", "camera", "brick", "retina"), ("chelsea", "rocket", "coins", "grass")
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        lines = compare("ResNet-50", crops_of(seen), crops_of(unseen), work, Path(scratch))
        lines += compare("MiniLM", passages_of("naming"), passages_of("objects"), work, Path(scratch))
    figures.put("lossy", page.setting(("onnxruntime", "nncf")) + page.table(HEADER, lines))


if __name__ == "__main__":
    main()
