"""Every layer and loss, as (constructor, arguments, options, shape of the input)."""

import numpy as np

IMAGES, SIGNALS = (3, 4, 7, 8), (3, 4, 7)
LAYERS = [
    ("Identity", (), {}, (3, 4)),
    ("Linear", (4, 5), {}, (2, 3, 4)),
    ("Linear", (4, 5, False), {}, (4,)),
    ("Conv2d", (4, 6, 3), {}, IMAGES),
    ("Conv2d", (4, 6, (2, 3), 2, (1, 2), (2, 1), 2, False), {}, IMAGES),
    ("Conv2d", (4, 4, 3), {"padding": "same", "groups": 4}, IMAGES[1:]),
    ("MaxPool2d", (2,), {}, IMAGES),
    ("MaxPool2d", (3, 2, 1), {"ceil_mode": True}, IMAGES),
    ("AvgPool2d", (2,), {}, IMAGES),
    ("AvgPool2d", (3, 2, 1, True, False), {}, IMAGES),
    ("AdaptiveAvgPool2d", (1,), {}, IMAGES),
    ("AdaptiveAvgPool2d", ((3, None),), {}, IMAGES),
    ("Flatten", (), {}, IMAGES),
    ("Unflatten", (1, (2, 2)), {}, IMAGES),
    ("Dropout", (0.0,), {}, IMAGES),
    ("BatchNorm1d", (4,), {}, (5, 4)),
    ("BatchNorm1d", (4,), {"momentum": None, "affine": False}, (5, 4, 3)),
    ("BatchNorm2d", (4, 1e-3, 0.3), {}, IMAGES),
    ("BatchNorm2d", (4,), {"track_running_stats": False}, IMAGES),
    ("LayerNorm", (8,), {}, IMAGES),
    ("LayerNorm", ([7, 8],), {"bias": False}, IMAGES),
    ("Embedding", (5, 3), {}, (4, 6)),
    ("Embedding", (5, 3, -1), {}, (20,)),
    ("RNNCell", (4, 5), {}, (3, 4)),
    ("RNNCell", (4, 5, False, "relu"), {}, (4,)),
    ("LSTMCell", (4, 5), {}, (3, 4)),
    ("GRUCell", (4, 5), {}, (3, 4)),
    ("RNN", (4, 5, 2), {"nonlinearity": "relu"}, (3, 2, 4)),
    ("LSTM", (4, 5, 2), {"batch_first": True}, (2, 3, 4)),
    ("GRU", (4, 5), {"bias": False}, (3, 4)),
    ("ELU", (0.5,), {}, (3, 4)),
    *((name, (), {}, (3, 4)) for name in ("Sigmoid", "Tanh", "ReLU", "GELU", "SiLU", "Softplus")),
    ("GELU", ("tanh",), {}, (3, 4)),
    ("LeakyReLU", (0.2,), {}, (3, 4)),
    ("Softplus", (3.0, 2.0), {}, (3, 4)),
    ("Softmax", (1,), {}, IMAGES),
    ("LogSoftmax", (-1,), {}, IMAGES),
    *((name, (), {}, (3, 4)) for name in ("ReLU6", "SELU", "Mish", "Hardtanh", "Hardswish")),
    *((name, (), {}, (3, 4)) for name in ("GLU", "Softsign", "LogSigmoid", "PReLU")),
    ("PReLU", (4,), {}, SIGNALS),
    ("Conv1d", (4, 6, 3, 2, 2, 2, 2), {}, SIGNALS),
    ("Conv1d", (4, 6, 3), {"padding": "same", "padding_mode": "circular"}, SIGNALS[1:]),
    ("Conv2d", (4, 6, 3, 1, (1, 2)), {"padding_mode": "reflect"}, IMAGES),
    ("ConvTranspose1d", (4, 6, 3, 2, 0, 1), {}, SIGNALS),
    ("ConvTranspose2d", (4, 3, 4, 2, 1), {}, IMAGES),
    ("ConvTranspose2d", (4, 6, (2, 3), (3, 1), (1, 2), (2, 1), 2, False, 2), {}, IMAGES[1:]),
    ("MaxPool1d", (3, 2, 1), {"ceil_mode": True}, SIGNALS),
    ("AvgPool1d", (3, 2, 1, True, False), {}, SIGNALS[1:]),
    ("AdaptiveAvgPool1d", (3,), {}, SIGNALS),
    ("AdaptiveMaxPool1d", (1,), {}, SIGNALS),
    ("AdaptiveMaxPool2d", ((2, 3),), {}, IMAGES),
    ("ZeroPad2d", ((1, 0, 2, -1),), {}, IMAGES),
    ("ConstantPad1d", (2, 0.5), {}, SIGNALS),
    ("ReflectionPad2d", (2,), {}, IMAGES),
    ("ReplicationPad1d", ((3, 1),), {}, SIGNALS),
    ("Upsample", (None, 2), {}, IMAGES),
    ("Upsample", ((5, 11),), {}, IMAGES),
    ("Upsample", (None, 1.7, "nearest-exact"), {}, SIGNALS),
    ("Upsample", (None, (1.05, 1.6), "bilinear"), {}, IMAGES),
    ("Upsample", (None, 1.7, "linear"), {}, SIGNALS),
    ("Upsample", (None, (0.6, 1.4), "bilinear", False, True), {}, IMAGES),
    ("Upsample", ((9, 5), None, "bicubic"), {}, IMAGES),
    ("Upsample", ((3, 4), None, "area"), {}, IMAGES),
    ("UpsamplingBilinear2d", ((1, 13),), {}, IMAGES),
    ("PixelShuffle", (2,), {}, IMAGES),
    ("PixelUnshuffle", (2,), {}, (3, 4, 6)),
    ("Unfold", ((2, 3), 2, 1, 2), {}, IMAGES),
    ("GroupNorm", (2, 4), {}, IMAGES),
    ("InstanceNorm1d", (4,), {}, SIGNALS[1:]),
    ("InstanceNorm2d", (4, 1e-3, 0.3, True, True), {}, IMAGES),
    ("RMSNorm", (8,), {}, IMAGES),
    *(("EmbeddingBag", (5, 3), {"mode": m, "padding_idx": 1}, (9, 2)) for m in ("mean", "max")),
    ("RNN", (4, 3, 1, "relu", False, True, 0.0, True), {}, (2, 3, 4)),
    ("GRU", (4, 3, 2), {"bidirectional": True}, (2, 2, 4)),
    ("TransformerEncoderLayer", (4, 2, 6, 0.0), {}, (3, 2, 4)),
]


def layer_input(name, shape, random):
    return random.integers(5, size=shape) if "Embedding" in name else random.normal(size=shape)


def applied(layer, x):
    """The layer's output. A recurrent cell runs twice, so that it has a state to use."""
    if type(layer).__name__ in ("RNN", "LSTM", "GRU"):
        return layer(x, layer(x)[1])[0]
    if not type(layer).__name__.endswith("Cell"):
        return layer(x)
    state = layer(x, layer(x))
    return state[0] * state[1] if isinstance(state, tuple) else state


_random = np.random.default_rng(0)
SCORES, FRACTIONS = _random.normal(size=(6, 4)), _random.uniform(0.05, 0.95, (2, 6, 4))
LABELS, WEIGHTS = np.array([0, 3, 1, 1, 2, 3]), np.array([0.5, 1, 2, 3])
LOSSES = [
    ("MSELoss", {}, SCORES, FRACTIONS[0]),
    ("SmoothL1Loss", {"beta": 0.5}, SCORES, FRACTIONS[0]),
    ("HuberLoss", {"delta": 0.5}, SCORES, FRACTIONS[0]),
    ("KLDivLoss", {"log_target": True}, SCORES, FRACTIONS[0]),
    ("SoftMarginLoss", {}, SCORES, np.sign(FRACTIONS[0] - 0.5)),
    ("HingeEmbeddingLoss", {"margin": 0.5}, SCORES, np.sign(FRACTIONS[0] - 0.5)),
    ("MultiMarginLoss", {"p": 2, "margin": 0.5}, SCORES, LABELS),
    ("L1Loss", {}, SCORES, FRACTIONS[0]),
    ("BCELoss", {"weight": WEIGHTS}, *FRACTIONS),
    ("BCEWithLogitsLoss", {}, SCORES * 20, FRACTIONS[0]),
    ("BCEWithLogitsLoss", {"weight": WEIGHTS, "pos_weight": WEIGHTS + 1}, SCORES, FRACTIONS[0]),
    ("NLLLoss", {"weight": WEIGHTS, "ignore_index": 1}, SCORES, LABELS),
    ("CrossEntropyLoss", {}, SCORES, LABELS),
    ("CrossEntropyLoss", {}, SCORES[0], np.array(2)),
    (
        "CrossEntropyLoss",
        {"weight": WEIGHTS, "ignore_index": 3, "label_smoothing": 0.2},
        SCORES,
        LABELS,
    ),
    ("CrossEntropyLoss", {"weight": WEIGHTS, "label_smoothing": 0.2}, SCORES, FRACTIONS[0]),
    ("CrossEntropyLoss", {"weight": WEIGHTS}, SCORES.reshape(2, 4, 3), LABELS.reshape(2, 3)),
]
