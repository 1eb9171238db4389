#!/usr/bin/env python3
"""Compares a Flan-T5 model's greedy text in fp32 and after `--dtype fp16`, with fp16 emulated on the CPU.

    pip install 'optimum-onnx[onnxruntime]' sentencepiece
    bench/fp16_text.py google/flan-t5-small WORK_FOLDER

The emulation here shares no code with the product's own check.
"""

from __future__ import annotations

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer

PARTS = ("encoder_model.onnx", "decoder_model.onnx")
PAD, END = 0, 1
MOST_TOKENS = 24
PROMPTS = (
    "Translate to German: The train leaves at seven tomorrow morning.",
    "Translate to French: My sister keeps three goats behind her house.",
    "Translate to Spanish: Where can I buy a ticket for the museum?",
    "Translate to English: Das Wetter ist heute viel besser als gestern.",
    "What is the capital of Portugal?",
    "Which planet is closest to the sun?",
    "Who wrote Pride and Prejudice?",
    "At what temperature does water freeze?",
    "Is this review positive or negative? The soup was cold and the waiter ignored us.",
    "Does 'The dog is asleep' follow from 'The dog is chasing a ball'?",
    "Summarize: The council voted on Monday to close the old bridge, after engineers found cracks in two of its piers.",
    "Summarize: Heavy snow shut schools across the north, and forecasters expect more of it before the weekend.",
    "Fix the grammar: She don't has no time for to read books.",
    "Write a sentence with the words lamp, river and winter.",
    "Write a title for a story about a lighthouse keeper who is afraid of the dark.",
    "Answer step by step: Tom has 5 apples and eats 2. How many are left?",
    "Why do leaves change colour in autumn?",
    "Explain what a compiler does.",
    "Give the opposite of generous.",
    "Continue the story: When the door finally opened,",
)


def export(name: str, folder: Path) -> None:
    if not all((folder / part).exists() for part in PARTS):
        command = [sys.executable, "-m", "optimum.commands.optimum_cli", "export", "onnx", "--model", name]
        subprocess.run([*command, "--task", "text2text-generation", "--no-post-process", str(folder)], check=True)


def bytes_of(folder: Path) -> int:
    return sum(path.stat().st_size for part in PARTS for path in folder.glob(part + "*"))


def emulate(source: Path, target: Path) -> None:
    """Writes an fp32 model that rounds each value which is fp16 in `source`. The file must state the types."""
    model = onnx.load(source)
    graph = model.graph
    described = [*graph.input, *graph.value_info, *graph.output]
    halves = {value.name for value in described if value.type.tensor_type.elem_type == TensorProto.FLOAT16}
    untyped = {name for node in graph.node for name in node.output if name} - {value.name for value in described}
    if untyped or not halves:
        raise SystemExit(f"{source} has values of no stated type, or none in fp16")
    for value in described:
        if value.name in halves:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == TensorProto.FLOAT16:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
            attribute.i = TensorProto.FLOAT
    nodes = []
    for node in graph.node:
        nodes.append(node)
        for index, name in enumerate(node.output):
            if name in halves:
                node.output[index] = name + " exact"
                nodes.append(helper.make_node("Cast", [name + " exact"], [name + " half"], to=TensorProto.FLOAT16))
                nodes.append(helper.make_node("Cast", [name + " half"], [name], to=TensorProto.FLOAT))
    del graph.node[:]
    graph.node.extend(nodes)
    onnx.save(model, target, save_as_external_data=True, location=target.name + ".data")


def load(path: Path) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL  # so that the rounding stays
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def generate(folder: Path, ids: NDArray[np.int64]) -> list[list[int]]:
    mask = (ids != PAD).astype(np.int64)
    states = load(folder / PARTS[0]).run(None, {"input_ids": ids, "attention_mask": mask})[0]
    decoder = load(folder / PARTS[1])
    texts = [[PAD] for _ in ids]
    for _ in range(MOST_TOKENS):
        rows = [row for row, text in enumerate(texts) if text[-1] != END]
        if not rows:
            break
        feed = {"encoder_hidden_states": states[rows], "encoder_attention_mask": mask[rows]}
        logits = decoder.run(["logits"], {"input_ids": np.array([texts[row] for row in rows]), **feed})[0]
        for row, token in zip(rows, logits[:, -1].argmax(axis=-1), strict=True):
            texts[row].append(int(token))
    return texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="its name on the Hugging Face hub")
    parser.add_argument("folder", type=Path, help="keeps the export from one run to the next")
    parser.add_argument("--program", type=Path, default=Path(__file__).resolve().parent.parent / "build/onnxslim-cpp")
    parser.add_argument("--flags", default="--target onnxruntime --dtype fp16")
    arguments = parser.parse_args()
    export(arguments.model, arguments.folder)
    tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json"))
    tokenizer.enable_padding(pad_id=PAD)
    ids = np.array([encoding.ids for encoding in tokenizer.encode_batch(list(PROMPTS))], dtype=np.int64)

    with tempfile.TemporaryDirectory() as converted, tempfile.TemporaryDirectory() as emulated:
        for part in PARTS:
            paths = [arguments.folder / part, Path(converted, part)]
            subprocess.run([arguments.program, *paths, *shlex.split(arguments.flags)], check=True)
            emulate(Path(converted, part), Path(emulated, part))
        size = bytes_of(Path(converted)) / bytes_of(arguments.folder)
        halves = generate(Path(emulated), ids)
    same = 0
    for single, half in zip(generate(arguments.folder, ids), halves, strict=True):
        same += single == half
        print(
            f"same: {tokenizer.decode(half)!r}"
            if single == half
            else f"DIFFERS: {tokenizer.decode_batch([single, half])}"
        )
    print(f"{arguments.model}: the same text on {same} of {len(PROMPTS)} prompts, at {size:.3f} of the bytes")


if __name__ == "__main__":
    main()
