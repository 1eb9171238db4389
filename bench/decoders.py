"""Compares fused and quantized forms of a language model. bench/decoders installs what this needs and starts it."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from pathlib import Path

import decoding
import figures
import llama_cpp
import matplotlib.pyplot as plt
import measure
import page
import tools
import zoo

MODEL = next(model for model in zoo.MODELS if model.name == "SmolLM2-135M")
RESULT = "model.onnx"
TIME_LIMIT = 900
HEADER = ["", "MB", "KL", "Prompt ms", "Token ms", "Seconds", "Peak MiB"]

RUNTIME_INT8 = """
import sys, onnxruntime.quantization as q
q.quantize_dynamic(sys.argv[1], sys.argv[2], per_channel=True, reduce_range=True)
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


def compare(models: list[tuple[measure.Row, Path]], chunks: decoding.Array) -> tuple[list[decoding.Result], float]:
    """Each model's figures beside the first, and that one's perplexity."""
    config = json.loads(models[0][1].with_name("config.json").read_text())
    cache_shape = config["num_key_value_heads"], config["hidden_size"] // config["num_attention_heads"]
    decoders = [decoding.Decoder(path, cache_shape) for _, path in models]
    expected = decoders[0].predict(chunks)
    # The models take turns and each keeps its best, so that a slow spell of the machine favors none.
    turns = [[each.time(chunks[0][: decoding.PROMPT_LENGTH]) for each in decoders] for _ in range(decoding.TURNS)]
    results = []
    for (row, path), decoder, times in zip(models, decoders, zip(*turns, strict=True), strict=True):
        measure.count(row, path)
        loss = abs(decoding.divergence(expected, decoder.predict(chunks)))
        results.append(decoding.Result(row, loss, *(min(seconds) for seconds in zip(*times, strict=True))))
    return results, decoding.perplexity(expected, chunks)


def line_of(result: decoding.Result) -> list[str]:
    size, seconds, peak = (page.cell(result.row, column) for column in ("MB", "Seconds", "Peak MiB"))
    times = [f"{time * 1e3:.1f}" if time else "" for time in (result.prompt_seconds, result.token_seconds)]
    return [result.row.tool, size, f"{result.loss:.4f}", *times, seconds, peak]


def plot(results: list[decoding.Result]) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8.7, 4.2), layout="constrained")
    makers = {"`": page.OUR_COLOR, "llama.cpp": "#d1730b", "": "#57606a"}  # by how their rows' names start
    markers = {maker: iter("osD^v") for maker in makers}
    for result in results:
        maker = next(maker for maker in makers if result.row.tool.startswith(maker))
        label = ("onnxslim-cpp " if maker == "`" else "") + result.row.tool.replace("`", "")
        axes.plot((result.row.size or 0) / 1e6, result.loss, next(markers[maker]), color=makers[maker], label=label)
    axes.set(xlabel="MB", ylabel="KL, lower is better", yscale="log", title=MODEL.name)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(figures.DOCS / "loss-by-size.svg", metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/decoders", description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help=argparse.SUPPRESS)
    work = parser.parse_args().work.resolve()
    source = zoo.fetch(MODEL, work)
    models = [(measure.Row("The export"), source)]
    with tempfile.TemporaryDirectory(dir=work) as folder:
        scratch = Path(folder)
        for index, (tool, words) in enumerate(commands(source, work).items()):
            row = measure.timed(tool, words, scratch / str(index), TIME_LIMIT)
            print(f"{tool}: {row.results or 'done'}", file=sys.stderr)
            if row.seconds is not None:
                models.append((row, scratch / str(index) / RESULT))
        results, perplexity = compare(models, decoding.judged_chunks(source.with_name("tokenizer.json")))
        llama_cpp.convert(MODEL.source, source.parent, scratch / "original.gguf")
        results += llama_cpp.Llama(work / "llama.cpp/bin", scratch / "original.gguf").measure_formats(perplexity)
    figures.put("decoders", page.setting(("onnxruntime",)) + page.table(HEADER, list(map(line_of, results))))
    plot(results[1:])


if __name__ == "__main__":
    main()
