"""Models that people really train, written as courses write them.

Each function takes `lib`, which is tinygrad_nn or torch, and returns a step and an endless cycle
of synthetic batches. `step(*batch)` trains on one batch and returns the loss.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from workloads import step_of

Training = tuple[Callable[..., Any], Iterator[tuple[Any, ...]]]


def batches(lib: Any, draw: Callable[[Any], tuple[Any, ...]], count: int = 32) -> Any:
    """A cycle of ready batches, the same in either library. `draw(rng)` gives one, in NumPy."""
    rng = np.random.default_rng(0)
    return itertools.cycle([tuple(map(lib.tensor, draw(rng))) for _ in range(count)])


def labelled(lib: Any, *shape: int) -> Any:
    """Batches of inputs of this shape, each with one of ten labels."""
    return batches(
        lib, lambda rng: (rng.random(shape, np.float32), rng.integers(10, size=shape[0]))
    )


def text(lib: Any, words: int, batch: int, length: int) -> Any:
    """Batches of tokens, with the tokens that follow them as targets."""

    def draw(rng: Any) -> tuple[Any, Any]:
        tokens = rng.integers(words, size=(batch, length + 1))
        return tokens[:, :-1].copy(), tokens[:, 1:].copy()

    return batches(lib, draw)


def adam(lib: Any, model: Any) -> Any:
    fused = {"fused": True} if lib.__name__ == "torch" else {}
    return lib.optim.Adam(model.parameters(), lr=1e-3, **fused)


def _language_step(lib: Any, model: Any, optimizer: Any, max_norm: float) -> Any:
    """A step of predicting the next token, with the gradients clipped."""

    def step(tokens: Any, targets: Any) -> Any:
        optimizer.zero_grad()
        logits = model(tokens)
        loss = lib.nn.functional.cross_entropy(logits.view(-1, logits.size(-1)), targets.view(-1))
        loss.backward()
        lib.nn.utils.clip_grad_norm_(model.parameters(), max_norm)
        optimizer.step()
        return loss

    return step


def mlp(lib: Any) -> Training:
    """784-128-10."""
    nn = lib.nn
    model = nn.Sequential(nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))
    return step_of(model, nn.CrossEntropyLoss(), adam(lib, model)), labelled(lib, 64, 1, 28, 28)


def cnn(lib: Any) -> Training:
    """The network of PyTorch's MNIST example."""
    nn, F = lib.nn, lib.nn.functional

    class Net(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.conv1, self.conv2 = nn.Conv2d(1, 32, 3), nn.Conv2d(32, 64, 3)
            self.dropout1, self.dropout2 = nn.Dropout(0.25), nn.Dropout(0.5)
            self.fc1, self.fc2 = nn.Linear(9216, 128), nn.Linear(128, 10)

        def forward(self, x: Any) -> Any:
            x = F.relu(self.conv2(F.relu(self.conv1(x))))
            x = self.dropout1(F.max_pool2d(x, 2))
            x = self.dropout2(F.relu(self.fc1(lib.flatten(x, 1))))
            return F.log_softmax(self.fc2(x), dim=1)

    model = Net()
    optimizer = lib.optim.Adadelta(model.parameters(), lr=1.0)
    return step_of(model, F.nll_loss, optimizer), labelled(lib, 64, 1, 28, 28)


def resnet(lib: Any) -> Training:
    """ResNet-20 on images of CIFAR's size."""
    nn, F = lib.nn, lib.nn.functional

    def normed_conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> Any:
        conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        return nn.Sequential(conv, nn.BatchNorm2d(outputs))

    class Block(nn.Module):
        def __init__(self, inputs: int, outputs: int) -> None:
            super().__init__()
            stride = outputs // inputs
            self.first = normed_conv(inputs, outputs, 3, stride)
            self.second = normed_conv(outputs, outputs, 3)
            self.shortcut = normed_conv(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

        def forward(self, x: Any) -> Any:
            return F.relu(self.second(F.relu(self.first(x))) + self.shortcut(x))

    widths = [16] * 4 + [32] * 3 + [64] * 3
    model = nn.Sequential(
        normed_conv(3, 16, 3),
        nn.ReLU(),
        *(Block(inputs, outputs) for inputs, outputs in itertools.pairwise(widths)),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(64, 10),
    )
    optimizer = lib.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    return step_of(model, nn.CrossEntropyLoss(), optimizer), labelled(lib, 32, 3, 32, 32)


def _sequence_step(lib: Any, embedding: Any, features: int) -> Any:
    """A step of an LSTM that classifies a sequence by its last output."""
    nn = lib.nn

    class Classifier(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.embedding = embedding
            self.lstm = nn.LSTM(features, 64, batch_first=True)
            self.fc = nn.Linear(64, 10)

        def forward(self, x: Any) -> Any:
            outputs, _ = self.lstm(self.embedding(x))
            return self.fc(outputs[:, -1])

    model = Classifier()
    return step_of(model, nn.CrossEntropyLoss(), adam(lib, model))


def lstm(lib: Any) -> Training:
    """An LSTM that reads an image row by row."""
    return _sequence_step(lib, lib.nn.Identity(), 28), labelled(lib, 64, 28, 28)


def varlen(lib: Any) -> Training:
    """An LSTM on sentences. Each batch has its own length, from 5 to 80."""

    def draw(rng: Any) -> tuple[Any, Any]:
        return rng.integers(1000, size=(16, rng.integers(5, 81))), rng.integers(10, size=16)

    return _sequence_step(lib, lib.nn.Embedding(1000, 32), 32), batches(lib, draw, count=300)


def wordlm(lib: Any) -> Training:
    """A language model of 5,000 words, with two LSTM layers."""
    nn = lib.nn

    class LanguageModel(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.encoder = nn.Embedding(5000, 200)
            self.lstm = nn.LSTM(200, 200, num_layers=2, batch_first=True)
            self.decoder = nn.Linear(200, 5000)

        def forward(self, tokens: Any) -> Any:
            outputs, _ = self.lstm(self.encoder(tokens))
            return self.decoder(outputs)

    model = LanguageModel()
    optimizer = lib.optim.SGD(model.parameters(), lr=1.0, momentum=0.9)
    return _language_step(lib, model, optimizer, max_norm=0.25), text(lib, 5000, 20, 35)


def transformer(lib: Any, context: int, width: int, blocks: int) -> Any:
    """A transformer on 65 characters, with attention written by hand."""
    nn, F = lib.nn, lib.nn.functional
    characters, heads = 65, 4

    class Attention(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.qkv, self.projection = nn.Linear(width, 3 * width), nn.Linear(width, width)
            self.register_buffer("mask", lib.tril(lib.ones(context, context)))

        def forward(self, x: Any) -> Any:
            B, T, C = x.shape
            q, k, v = (
                part.view(B, T, heads, C // heads).transpose(1, 2)
                for part in self.qkv(x).split(C, dim=2)
            )
            scores = q @ k.transpose(-2, -1) / math.sqrt(k.size(-1))
            scores = scores.masked_fill(self.mask[:T, :T] == 0, float("-inf"))
            y = F.softmax(scores, dim=-1) @ v
            return self.projection(y.transpose(1, 2).contiguous().view(B, T, C))

    class Block(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
            self.attention = Attention()
            self.mlp = nn.Sequential(
                nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
            )

        def forward(self, x: Any) -> Any:
            x = x + self.attention(self.norm1(x))
            return x + self.mlp(self.norm2(x))

    class GPT(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.tokens = nn.Embedding(characters, width)
            self.positions = nn.Embedding(context, width)
            self.blocks = nn.Sequential(*(Block() for _ in range(blocks)))
            self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, characters)

        def forward(self, tokens: Any) -> Any:
            x = self.tokens(tokens) + self.positions(lib.arange(tokens.size(1)))
            return self.head(self.norm(self.blocks(x)))

    return GPT()


def gpt(lib: Any) -> Training:
    """Four blocks of width 128, on 64 tokens."""
    model = transformer(lib, 64, 128, 4)
    step = _language_step(lib, model, adam(lib, model), max_norm=1.0)
    return step, text(lib, 65, 12, 64)


def vae(lib: Any) -> Training:
    """A variational autoencoder, 784-400-20-400-784."""
    nn, F = lib.nn, lib.nn.functional

    class VAE(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.encoder = nn.Sequential(nn.Linear(784, 400), nn.ReLU())
            self.mean, self.log_variance = nn.Linear(400, 20), nn.Linear(400, 20)
            self.decoder = nn.Sequential(
                nn.Linear(20, 400), nn.ReLU(), nn.Linear(400, 784), nn.Sigmoid()
            )

        def forward(self, x: Any) -> Any:
            hidden = self.encoder(x)
            mean, log_variance = self.mean(hidden), self.log_variance(hidden)
            std = lib.exp(0.5 * log_variance)
            return self.decoder(mean + std * lib.randn_like(std)), mean, log_variance

    model = VAE()
    optimizer = adam(lib, model)

    def step(x: Any) -> Any:
        optimizer.zero_grad()
        decoded, mean, log_variance = model(x)
        divergence = -0.5 * lib.sum(1 + log_variance - mean.pow(2) - log_variance.exp())
        loss = F.binary_cross_entropy(decoded, x, reduction="sum") + divergence
        loss.backward()
        optimizer.step()
        return loss

    return step, batches(lib, lambda rng: (rng.random((128, 784), np.float32),))


def pinn(lib: Any) -> Training:
    """A physics-informed network that solves u'' = −π² sin(πx), with u(−1) = u(1) = 0."""
    nn, layers = lib.nn, []
    for inputs in (1, 20, 20, 20, 20):
        layers += [nn.Linear(inputs, 20), nn.Tanh()]
    model = nn.Sequential(*layers, nn.Linear(20, 1))
    optimizer, boundary = adam(lib, model), lib.tensor([[-1.0], [1.0]])

    def step(points: Any) -> Any:
        optimizer.zero_grad()
        x = points.clone().requires_grad_()
        u = model(x)
        (u_x,) = lib.autograd.grad(u, x, lib.ones_like(u), create_graph=True)
        (u_xx,) = lib.autograd.grad(u_x, x, lib.ones_like(u_x), create_graph=True)
        residual = u_xx + math.pi**2 * lib.sin(math.pi * x)
        loss = lib.mean(residual**2) + lib.mean(model(boundary) ** 2)
        loss.backward()
        optimizer.step()
        return loss

    return step, batches(lib, lambda rng: (2 * rng.random((256, 1), np.float32) - 1,))


MODELS = {make.__name__: make for make in (mlp, cnn, resnet, lstm, varlen, wordlm, gpt, vae, pinn)}
