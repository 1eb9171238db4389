"""Measures what a decoder with a cache predicts, and how fast."""

from __future__ import annotations

import difflib
import inspect
import statistics
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any, TypeAlias

import numpy as np
import onnxruntime
from measure import Row
from numpy.typing import NDArray
from tokenizers import Tokenizer

Array: TypeAlias = NDArray[Any]
CHUNKS, CHUNK_LENGTH = 4, 512
# The positions of a chunk that llama-perplexity judges.
JUDGED = slice(CHUNK_LENGTH // 2, -1)
PROMPT_LENGTH, STEPS, TURNS = 128, 16, 3


@dataclass
class Result:
    row: Row
    loss: float
    prompt_seconds: float | None = None
    token_seconds: float | None = None


class Decoder:
    """One sequence at a time, on one thread, at ONNX Runtime's default level."""

    def __init__(self, path: Path, cache_shape: tuple[int, int]) -> None:
        onnxruntime.disable_telemetry_events()
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        settings.log_severity_level = 3
        self.session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
        self.inputs = [port.name for port in self.session.get_inputs()]
        heads, size = cache_shape
        self.caches = [name for name in self.inputs if name.startswith("past_key_values")]
        self.empty = [np.zeros((1, heads, 0, size), np.float32)] * len(self.caches)

    def run(self, ids: Array, past: list[Array]) -> tuple[Array, list[Array]]:
        """The logits of the tokens, and the cache after them."""
        start = past[0].shape[2]
        end = start + len(ids)
        known = {
            "input_ids": ids[None],
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(start, end)[None],
            **dict(zip(self.caches, past, strict=True)),
        }
        outputs = ["logits", *(name.replace("past_key_values", "present") for name in self.caches)]
        logits, *present = self.session.run(outputs, {name: known[name] for name in self.inputs})
        return logits[0], present

    def predict(self, chunks: Array) -> Array:
        """The logarithm of each token's probability, at each judged position."""
        logits = np.concatenate([self.run(ids, self.empty)[0][JUDGED] for ids in chunks])
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    def time(self, prompt: Array) -> tuple[float, float]:
        """The seconds for the prompt, and the median for a token after it."""
        seconds = []
        past = self.empty
        for ids in [prompt, *prompt[:STEPS, None]]:
            start = time.perf_counter()
            _, past = self.run(ids, past)
            seconds.append(time.perf_counter() - start)
        return seconds[0], statistics.median(seconds[1:])


def judged_text() -> str:
    """Prose and code that every Python has, in about equal parts."""
    return " ".join(topics["objects"].split())[:4500] + "\n" + inspect.getsource(textwrap.TextWrapper)[2500:]


def calibration_text() -> str:
    """Other prose and code, for the tools that ask for some."""
    return " ".join(topics["specialnames"].split())[:9000] + "\n" + inspect.getsource(difflib)


def judged_chunks(tokenizer: Path) -> Array:
    ids = Tokenizer.from_file(str(tokenizer)).compile().encode(judged_text()).ids
    return np.array(ids[: CHUNKS * CHUNK_LENGTH], np.int64).reshape(CHUNKS, CHUNK_LENGTH)


def perplexity(predicted: Array, chunks: Array) -> float:
    following = chunks[:, JUDGED.start + 1 :].ravel()
    return float(np.exp(-predicted[np.arange(len(following)), following].mean()))


def divergence(expected: Array, actual: Array) -> float:
    return float(np.mean(np.sum(np.exp(expected) * (expected - actual), axis=1)))
