"""Exports the sample models beside this file. Their weights are seeded random numbers.

pip install torch==2.9.1 onnx && python models/export.py
"""

import math
from pathlib import Path

import torch
from torch import Tensor, nn

FOLDER = Path(__file__).parent
VOCABULARY, POSITIONS, WIDTH, HEADS, LAYERS = 256, 128, 64, 4, 3


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))

    def forward(self, x: Tensor, bias: Tensor, past: tuple[Tensor, ...] = ()) -> tuple[Tensor, Tensor, Tensor]:
        query, key, value = (
            project(x).view(x.size(0), x.size(1), HEADS, WIDTH // HEADS).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        if past:
            key, value = torch.cat([past[0], key], 2), torch.cat([past[1], value], 2)
        scores = query @ key.transpose(2, 3) / math.sqrt(WIDTH // HEADS) + bias
        context = (scores.softmax(-1) @ value).transpose(1, 2)
        return self.out(context.reshape(x.size(0), x.size(1), WIDTH)), key, value


class Layer(nn.Module):
    """The parts of a transformer layer. The encoder normalises after each, the decoder before."""

    def __init__(self, gelu: str) -> None:
        super().__init__()
        self.attention = Attention()
        self.feed_forward = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(gelu), nn.Linear(2 * WIDTH, WIDTH))
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)


class Transformer(nn.Module):
    def __init__(self, gelu: str) -> None:
        super().__init__()
        self.words, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(POSITIONS, WIDTH)
        self.layers = nn.ModuleList(Layer(gelu) for _ in range(LAYERS))
        self.norm = nn.LayerNorm(WIDTH)


def padding_bias(mask: Tensor) -> Tensor:
    return (1.0 - mask[:, None, None, :].float()) * torch.finfo(torch.float32).min


class Encoder(Transformer):
    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        x = self.norm(self.words(ids) + self.positions(torch.arange(ids.size(1))[None]))
        bias = padding_bias(mask)
        for layer in self.layers:
            x = layer.norm1(x + layer.attention(x, bias)[0])
            x = layer.norm2(x + layer.feed_forward(x))
        return x


class Decoder(Transformer):
    def forward(self, ids: Tensor, mask: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        start, end = past[0].size(2), past[0].size(2) + ids.size(1)
        positions = torch.arange(start, end)
        x = self.words(ids) + self.positions(positions[None])
        is_ahead = torch.arange(end)[None, :] > positions[:, None]
        bias = torch.where(is_ahead, torch.finfo(torch.float32).min, padding_bias(mask))
        present = []
        for index, layer in enumerate(self.layers):
            context, key, value = layer.attention(layer.norm1(x), bias, past[2 * index : 2 * index + 2])
            x = x + context
            x = x + layer.feed_forward(layer.norm2(x))
            present += [key, value]
        return self.norm(x) @ self.words.weight.T, *present


class MishCnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.ZeroPad2d(1), nn.Conv2d(before, after, 3, stride, bias=False), nn.BatchNorm2d(after))
            for before, after, stride in [(3, 16, 2), (16, 16, 1), (16, 32, 2), (32, 32, 1), (32, 64, 2)]
        )
        self.head = nn.Linear(64, 10)

    def forward(self, x: Tensor) -> Tensor:
        for block in self.blocks:
            x = block(x)
            x = x * torch.tanh(nn.functional.softplus(x))
        return self.head(nn.functional.adaptive_avg_pool2d(x, 1).view(x.size(0), -1))


Axes = dict[int, str]


def export(
    name: str, model: nn.Module, opset: int, inputs: dict[str, tuple[Tensor, Axes]], outputs: dict[str, Axes]
) -> None:
    for module in model.modules():  # as after training: no norm is a no-op, and no two are equal
        if isinstance(module, nn.LayerNorm | nn.BatchNorm2d):
            for tensor in module.state_dict().values():
                if tensor.is_floating_point():
                    tensor += 0.1 * torch.randn_like(tensor)
    torch.onnx.export(
        model.eval(),
        tuple(example for example, _ in inputs.values()),
        FOLDER / f"{name}.onnx",
        input_names=list(inputs),
        output_names=list(outputs),
        dynamic_axes={port: axes for port, (_, axes) in inputs.items()} | outputs,
        opset_version=opset,
        do_constant_folding=False,
        dynamo=False,
    )


def main() -> None:
    torch.manual_seed(0)
    tokens = {0: "batch", 1: "sequence"}
    ids = torch.zeros(2, 5, dtype=torch.int64)
    inputs = {"input_ids": (ids, tokens), "attention_mask": (torch.ones_like(ids), tokens)}
    export("encoder", Encoder("none"), 17, inputs, {"last_hidden_state": tokens})

    cache = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]
    inputs["attention_mask"] = (torch.ones(2, 8, dtype=torch.int64), {0: "batch", 1: "total"})
    for name in cache:
        inputs[f"past_key_values.{name}"] = (torch.zeros(2, HEADS, 3, WIDTH // HEADS), {0: "batch", 2: "past"})
    outputs = {"logits": tokens} | {f"present.{name}": {0: "batch", 2: "total"} for name in cache}
    export("decoder", Decoder("tanh"), 17, inputs, outputs)

    image = (torch.zeros(2, 3, 32, 32), {0: "batch"})
    export("mish_cnn", MishCnn(), 18, {"image": image}, {"logits": {0: "batch"}})


if __name__ == "__main__":
    main()
