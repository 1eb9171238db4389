"""Compares fused and quantized forms of a language model. bench/decoders installs what this needs and starts it."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from pathlib import Path

import decoding
import figures
import measure
import page
import tools
import zoo

MODEL = next(model for model in zoo.MODELS if model.name == "SmolLM2-135M")
RESULT = "model.onnx"
TIME_LIMIT = 900
TURNS = 3
PROMPT_LENGTH = 128
HEADER = ["", "Nodes", "MB", "KL", "Prompt ms", "Token ms", "Seconds", "Peak MiB"]

RUNTIME_INT8 = """
import sys, onnxruntime.quantization as q
q.quantize_dynamic(sys.argv[1], sys.argv[2], weight_type=q.QuantType.QInt8, per_channel=True)
"""
RUNTIME_INT4 = """
import sys, onnx
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
quantizer = MatMulNBitsQuantizer(onnx.load(sys.argv[1]), block_size=32, is_symmetric=True, accuracy_level=4,
                                 op_types_to_quantize=("MatMul", "Gather"))
quantizer.process()
quantizer.model.save_model_to_file(sys.argv[2])
"""


def commands(source: Path, work: Path) -> dict[str, list[str]]:
    """Each writes RESULT in the working folder."""
    paths = [str(source), RESULT]
    builder = [str(work / "builder/bin/python"), "-m", "onnxruntime_genai.models.builder", "-m", MODEL.source]
    builder += ["-e", "cpu", "-o", ".", "-c", str(work / "hub"), "--extra_options", "hf_token=false", "-p"]
    genai = "--target onnxruntime-genai"
    ours = [f"{genai} --quantize {form}" for form in ("int8", "q4 --no-run", "q4", "q4 --calibrate")]
    return {
        **{f"`{flags.removeprefix(genai).strip()}`": [str(tools.OURS), *paths, *flags.split()] for flags in ours},
        "The builder, int4": [*builder, "int4"],
        "ONNX Runtime's `quantize_dynamic`": [sys.executable, "-c", RUNTIME_INT8, *paths],
        "ONNX Runtime's `MatMulNBitsQuantizer`": [sys.executable, "-c", RUNTIME_INT4, *paths],
    }


def compare(source: Path, results: list[tuple[measure.Row, Path]]) -> list[list[str]]:
    config = json.loads(source.with_name("config.json").read_text())
    cache_shape = config["num_key_value_heads"], config["hidden_size"] // config["num_attention_heads"]
    texts = decoding.sample_texts(source.with_name("tokenizer.json"))
    decoders = [decoding.Decoder(path, cache_shape) for _, path in results]
    expected = decoders[0].predict(texts)
    # The models take turns and each keeps its best, so that a slow spell of the machine favors none.
    turns = [[decoder.time(texts[0][:PROMPT_LENGTH]) for decoder in decoders] for _ in range(TURNS)]
    lines = []
    for (row, path), decoder, times in zip(results, decoders, zip(*turns, strict=True), strict=True):
        measure.count(row, path)
        loss = abs(decoding.divergence(expected, decoder.predict(texts)))
        prompt, token = (1000 * min(seconds) for seconds in zip(*times, strict=True))
        figures = [f"{loss:.4f}", f"{prompt:.0f}", f"{token:.1f}"]
        cells = {column: page.cell(row, column) for column in ("Nodes", "MB", "Seconds", "Peak MiB")}
        lines.append([row.tool, cells["Nodes"], cells["MB"], *figures, cells["Seconds"], cells["Peak MiB"]])
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/decoders", description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help=argparse.SUPPRESS)
    work = parser.parse_args().work.resolve()
    source = zoo.fetch(MODEL, work)
    results = [(measure.Row("The export"), source)]
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        for index, (tool, words) in enumerate(commands(source, work).items()):
            folder = Path(scratch) / str(index)
            row = measure.timed(tool, words, folder, TIME_LIMIT)
            print(f"{tool}: {row.results or 'done'}", file=sys.stderr)
            if row.seconds is not None:
                results.append((row, folder / RESULT))
        figures.put("decoders", page.setting(("onnxruntime",)) + page.table(HEADER, compare(source, results)))


if __name__ == "__main__":
    main()
