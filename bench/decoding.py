"""Measures what a decoder with a cache predicts, and how fast."""

from __future__ import annotations

import difflib
import inspect
import statistics
import textwrap
import time
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

Array: TypeAlias = NDArray[Any]
TEXT_LENGTH = 512
STEPS = 16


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

    def predict(self, texts: list[Array]) -> Array:
        """The logarithm of each token's probability, after each token of the texts."""
        logits = np.concatenate([self.run(ids, self.empty)[0] for ids in texts])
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


def sample_texts(tokenizer: Path) -> list[Array]:
    """Prose and code that every Python has."""
    encoder = Tokenizer.from_file(str(tokenizer)).compile()
    prose = " ".join((inspect.getdoc(difflib.SequenceMatcher) or "").split())
    code = inspect.getsource(textwrap.TextWrapper._wrap_chunks)
    return [np.array(encoder.encode(text).ids[:TEXT_LENGTH], np.int64) for text in (prose, code)]


def divergence(expected: Array, actual: Array) -> float:
    return float(np.mean(np.sum(np.exp(expected) * (expected - actual), axis=1)))
