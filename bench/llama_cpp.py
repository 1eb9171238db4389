"""Quantizes a Llama model with llama.cpp, and measures the loss with its own programs.

Nothing is timed, since conda-forge's build has no vector instructions beyond SSE3.
"""

from __future__ import annotations

import json
import math
import re
import subprocess
from pathlib import Path

import decoding
import gguf
import numpy as np
import safetensors.numpy
from huggingface_hub import hf_hub_download
from measure import Row

# Each format, and whether it gets an importance matrix.
FORMATS = (("Q4_0", False), ("IQ4_NL", False), ("IQ4_NL", True), ("Q4_K_M", True), ("Q8_0", False))


def write_vocabulary(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    ids, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)


def convert(repository: str, export: Path, target: Path) -> None:
    """Writes the model in fp32. llama.cpp's own converter is not in its package."""
    config = json.loads((export / "config.json").read_text())
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    write_vocabulary(writer, export)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, stored in safetensors.numpy.load_file(hf_hub_download(repository, "model.safetensors")).items():
        weight = stored.astype(np.float32)
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbors, and not the two halves of a head
            weight = weight.reshape(-1, 2, half, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Llama:
    """llama.cpp's programs in `programs`, which work on the file `original`."""

    def __init__(self, programs: Path, original: Path) -> None:
        self.programs, self.original = programs, original
        self.text, self.logits = original.with_name("judged.txt"), original.with_name("logits")
        self.text.write_text(decoding.judged_text())

    def printed(self, program: str, *words: str | int | Path) -> str:
        done = subprocess.run([self.programs / program, *map(str, words)], capture_output=True, text=True, check=True)
        return done.stdout + done.stderr

    def judge(self, model: Path, figure: str, *flags: str) -> float:
        sizes = "-c", decoding.CHUNK_LENGTH, "--chunks", decoding.CHUNKS
        files = "-m", model, "-f", self.text, "--kl-divergence-base", self.logits
        return float(re.findall(figure + r"\s*([\d.]+)", self.printed("llama-perplexity", *files, *sizes, *flags))[0])

    def measure_formats(self, perplexity: float) -> list[decoding.Result]:
        """`perplexity` is the export's. It shows that both sides have the same model and tokens."""
        own = self.judge(self.original, "Final estimate: PPL =")
        if not math.isclose(own, perplexity, rel_tol=0.002):
            raise SystemExit(f"llama.cpp has a perplexity of {own}, and the export {perplexity}")
        seen, matrix, model = map(self.original.with_name, ("seen.txt", "importance.gguf", "result.gguf"))
        seen.write_text(decoding.calibration_text())
        self.printed("llama-imatrix", "-m", self.original, "-f", seen, "--chunks", 8, "-o", matrix)
        results = []
        for name, has_matrix in FORMATS:
            flags = ["--imatrix", str(matrix)] if has_matrix else []
            self.printed("llama-quantize", *flags, self.original, model, name)
            row = Row(f"llama.cpp {name}" + ", imatrix" * has_matrix, size=model.stat().st_size)
            results.append(decoding.Result(row, self.judge(model, r"Mean\s+KLD:", "--kl-divergence")))
        return results
