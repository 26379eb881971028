"""Models of other layers, at sizes drawn from a seed, so that nothing can be tuned to them.

Each function takes `lib` and a `random.Random`, and returns what those of models.py do.
"""

import itertools
from random import Random
from typing import Any

import numpy as np
from models import Training, adam, batches, labelled, text, transformer
from workloads import step_of


def _size(draw: Random, low: int, high: int, step: int = 1) -> int:
    """A multiple of `step`. Each doubling between the bounds is as likely as another."""
    return step * round(low * (high / low) ** draw.random() / step)


def unet(lib: Any, draw: Random) -> Training:
    """A U-Net of three levels, which gives each pixel one of four classes."""
    nn, F = lib.nn, lib.nn.functional
    batch, side, width = _size(draw, 4, 16), _size(draw, 24, 64, 4), _size(draw, 8, 24)

    def block(inputs: int, outputs: int) -> Any:
        layers = []
        for channels in (inputs, outputs):
            layers += [nn.Conv2d(channels, outputs, 3, padding=1), nn.BatchNorm2d(outputs)]
            layers += [nn.ReLU()]
        return nn.Sequential(*layers)

    class UNet(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            widths = [3, width, 2 * width, 4 * width]
            self.down = nn.ModuleList(itertools.starmap(block, itertools.pairwise(widths)))
            self.grow = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, 2) for n in widths[2:0:-1])
            self.up = nn.ModuleList(block(2 * n, n) for n in widths[2:0:-1])
            self.head = nn.Conv2d(width, 4, 1)

        def forward(self, x: Any) -> Any:
            skipped = [self.down[0](x)]
            for down in self.down[1:]:
                skipped.append(down(F.max_pool2d(skipped[-1], 2)))
            x = skipped.pop()
            for grow, up in zip(self.grow, self.up):
                x = up(lib.cat([skipped.pop(), grow(x)], dim=1))
            return self.head(x)

    def images(rng: Any) -> tuple[Any, Any]:
        pixels = rng.random((batch, 3, side, side), np.float32)
        return pixels, rng.integers(4, size=(batch, side, side))

    model = UNet()
    return step_of(model, nn.CrossEntropyLoss(), adam(lib, model)), batches(lib, images)


def encoder(lib: Any, draw: Random) -> Training:
    """A classifier of sentences, made of nn.TransformerEncoderLayer, with its dropout."""
    nn = lib.nn
    batch, length, heads = _size(draw, 8, 32), _size(draw, 16, 80), draw.choice([2, 4])
    width, layers = _size(draw, 32, 160, 4 * heads), draw.randint(1, 3)

    class Classifier(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.embedding = nn.Embedding(1000, width)
            layer = nn.TransformerEncoderLayer(width, heads, 4 * width, batch_first=True)
            self.encoder, self.head = nn.TransformerEncoder(layer, layers), nn.Linear(width, 10)

        def forward(self, tokens: Any) -> Any:
            return self.head(self.encoder(self.embedding(tokens)).mean(dim=1))

    def sentences(rng: Any) -> tuple[Any, Any]:
        return rng.integers(1000, size=(batch, length)), rng.integers(10, size=batch)

    model = Classifier()
    return step_of(model, nn.CrossEntropyLoss(), adam(lib, model)), batches(lib, sentences)


def signals(lib: Any, draw: Random) -> Training:
    """Three 1-d convolutions, each with batch norm and pooling."""
    nn, layers = lib.nn, []
    batch, length, kernel = _size(draw, 16, 64), _size(draw, 128, 1024), draw.choice([3, 5, 7])
    widths = [draw.randint(1, 9), *sorted(_size(draw, 16, 96) for _ in range(3))]
    for inputs, outputs in itertools.pairwise(widths):
        layers += [nn.Conv1d(inputs, outputs, kernel, padding=kernel // 2)]
        layers += [nn.BatchNorm1d(outputs), nn.ReLU(), nn.MaxPool1d(2)]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(widths[-1], 10))
    step = step_of(model, nn.CrossEntropyLoss(), adam(lib, model))
    return step, labelled(lib, batch, widths[0], length)


def mobile(lib: Any, draw: Random) -> Training:
    """Depthwise and pointwise convolutions in turn, as in MobileNet."""
    nn = lib.nn
    batch, side, width = _size(draw, 16, 64), _size(draw, 24, 48), _size(draw, 12, 32)

    def conv(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> Any:
        layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
        return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())

    layers = [conv(3, width, 3)]
    for inputs, outputs in itertools.pairwise(width * n for n in (1, 2, 2, 4, 4)):
        layers += [conv(inputs, inputs, 3, outputs // inputs, inputs), conv(inputs, outputs, 1)]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4 * width, 10))
    optimizer = lib.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    return step_of(model, nn.CrossEntropyLoss(), optimizer), labelled(lib, batch, 3, side, side)


def tagger(lib: Any, draw: Random) -> Training:
    """A bidirectional LSTM or GRU that gives each word one of 17 tags."""
    nn = lib.nn
    batch, length, kind = _size(draw, 8, 64), _size(draw, 10, 60), draw.choice([nn.LSTM, nn.GRU])
    features, width = _size(draw, 32, 128), _size(draw, 32, 160)

    class Tagger(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.embedding, self.head = nn.Embedding(2000, features), nn.Linear(2 * width, 17)
            self.rnn = kind(features, width, batch_first=True, bidirectional=True)

        def forward(self, words: Any) -> Any:
            return self.head(self.rnn(self.embedding(words))[0]).transpose(1, 2)

    def sentences(rng: Any) -> tuple[Any, Any]:
        return rng.integers(2000, size=(batch, length)), rng.integers(17, size=(batch, length))

    model = Tagger()
    return step_of(model, nn.CrossEntropyLoss(), adam(lib, model)), batches(lib, sentences)


def sampler(lib: Any, draw: Random) -> Training:
    """An LSTM that samples 50 characters, one at a time. A step gives the last of them."""
    nn, F = lib.nn, lib.nn.functional
    features, width, layers = _size(draw, 16, 64), _size(draw, 64, 256), draw.randint(1, 2)
    embedding, head = nn.Embedding(65, features), nn.Linear(width, 65)
    lstm = nn.LSTM(features, width, layers, batch_first=True)

    @lib.no_grad()
    def sample(token: Any, _: Any) -> Any:
        state, written = None, []
        for _ in range(50):
            output, state = lstm(embedding(token), state)
            token = lib.multinomial(F.softmax(head(output[:, -1]) / 0.8, dim=-1), 1)
            written.append(token.item())
        return token

    return sample, text(lib, 65, 1, 1)


def writer(lib: Any, draw: Random) -> Training:
    """A transformer that samples 100 characters. It reads its context, which grows, for each."""
    context = _size(draw, 16, 64)
    model = transformer(lib, context, _size(draw, 32, 128, 16), draw.randint(2, 4)).eval()

    @lib.no_grad()
    def sample(tokens: Any, _: Any) -> Any:
        for _ in range(100):
            logits = model(tokens[:, -context:])[:, -1]
            token = lib.multinomial(lib.nn.functional.softmax(logits, dim=-1), 1)
            tokens = lib.cat([tokens, token], dim=1)
        return token

    return sample, text(lib, 65, 1, 1)


SEEDED = {x.__name__: x for x in (unet, encoder, signals, mobile, tagger, sampler, writer)}
