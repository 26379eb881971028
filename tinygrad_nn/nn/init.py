"""Ways to fill weights. Each changes a tensor in place, outside the graph, and returns it."""

import math
from statistics import NormalDist

import numpy as np

from ..autograd.tensor import Tensor
from ..ops.naming import alias
from ..ops.random import rand, randn

_GAINS = {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}
_GAINS |= dict.fromkeys(["linear", "conv1d", "conv2d", "sigmoid"], 1.0)
_GAINS |= dict.fromkeys(["conv_transpose1d", "conv_transpose2d"], 1.0)


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with one value."""
    tensor.data.fill_(val)
    return tensor


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with 0."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Fill with 1."""
    return constant_(tensor, 1)


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0) -> Tensor:
    """Fill with numbers that are uniform on [a, b)."""
    tensor.data.uniform_(a, b)
    return tensor


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0) -> Tensor:
    """Fill with numbers from a normal distribution."""
    tensor.data.normal_(mean, std)
    return tensor


def trunc_normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0
) -> Tensor:
    """Fill with numbers from the part of a normal distribution that lies in [a, b]."""
    if not a < b:
        raise ValueError(f"the lower bound {a} must be below the upper bound {b}")
    whole = NormalDist(mean, std)
    low, high = whole.cdf(a), whole.cdf(b)
    quantiles = low + (high - low) * rand(tensor.shape, dtype=np.float64).numpy()
    inside = np.clip(quantiles, math.nextafter(0, 1), math.nextafter(1, 0))
    tensor.data.copy_(np.clip(np.vectorize(whole.inv_cdf, [float])(inside), a, b))
    return tensor


def eye_(tensor: Tensor) -> Tensor:
    """Fill a matrix with the identity."""
    if tensor.ndim != 2:
        raise ValueError(f"eye_ fills a matrix, not shape {tensor.shape}")
    tensor.data.copy_(np.eye(len(tensor), tensor.shape[1]))
    return tensor


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Fill the filters of a convolution so that it passes as many channels as it can unchanged."""
    if tensor.ndim < 3 or len(tensor) % groups:
        raise ValueError(f"shape {tensor.shape} is not that of filters in {groups} group(s)")
    filters, centre = np.zeros(tensor.shape), [n // 2 for n in tensor.shape[2:]]
    identity = np.eye(len(tensor) // groups, tensor.shape[1])
    filters[:, :, *centre] = np.tile(identity, (groups, 1))
    tensor.data.copy_(filters)
    return tensor


def sparse_(tensor: Tensor, sparsity: float, std: float = 0.01) -> Tensor:
    """Fill a matrix normally, but for a fraction of each column that is zero (Martens, 2010)."""
    if tensor.ndim != 2:
        raise ValueError(f"sparse_ fills a matrix, not shape {tensor.shape}")
    zeroed = rand(tensor.shape).argsort(0) < math.ceil(sparsity * len(tensor))
    normal_(tensor, 0, std).data.masked_fill_(zeroed, 0)
    return tensor


def orthogonal_(tensor: Tensor, gain: float = 1.0) -> Tensor:
    """Random orthonormal rows, or columns if those are fewer (Saxe et al., 2014)."""
    rows, columns = len(tensor), _fans(tensor)["fan_in"]
    q, r = np.linalg.qr(randn(max(rows, columns), min(rows, columns)).double().numpy())
    q = q * np.sign(np.diag(r)) * gain
    tensor.data.copy_((q if rows >= columns else q.T).reshape(tensor.shape))
    return tensor


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor by which weights must grow to make up for a non-linearity."""
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS:
        raise ValueError(f"no gain is known for {nonlinearity!r}: use one of {list(_GAINS)}")
    return _GAINS[nonlinearity]


def _fans(weight: Tensor) -> dict[str, int]:
    if weight.ndim < 2:
        raise ValueError(f"fan-in and fan-out need two or more axes, not shape {weight.shape}")
    taps = math.prod(weight.shape[2:])
    return {"fan_in": weight.shape[1] * taps, "fan_out": weight.shape[0] * taps}


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, ...]:
    """Private in PyTorch too, but layers that are copied from its source call it."""
    return tuple(_fans(tensor).values())


def _xavier_std(weight: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / sum(_fans(weight).values()))


def _kaiming_std(weight: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    if mode not in ("fan_in", "fan_out"):
        raise ValueError(f"mode must be 'fan_in' or 'fan_out', not {mode!r}")
    return calculate_gain(nonlinearity, a) / math.sqrt(_fans(weight)[mode])


def _uniform_with_std(tensor: Tensor, std: float) -> Tensor:
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std)


def xavier_uniform_(tensor: Tensor, gain: float = 1.0) -> Tensor:
    """Fill uniformly, with variance 2 gain² / (fan-in + fan-out) (Glorot and Bengio, 2010)."""
    return _uniform_with_std(tensor, _xavier_std(tensor, gain))


def xavier_normal_(tensor: Tensor, gain: float = 1.0) -> Tensor:
    """Fill normally, with variance 2 gain² / (fan-in + fan-out) (Glorot and Bengio, 2010)."""
    return normal_(tensor, 0, _xavier_std(tensor, gain))


def kaiming_uniform_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Tensor:
    """Fill uniformly, with variance gain² / fan (He et al., 2015)."""
    return _uniform_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity))


def kaiming_normal_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Tensor:
    """Fill normally, with variance gain² / fan (He et al., 2015)."""
    return normal_(tensor, 0, _kaiming_std(tensor, a, mode, nonlinearity))


# The spellings from before PyTorch 0.4.
constant = alias(constant_, "constant")
uniform = alias(uniform_, "uniform")
normal = alias(normal_, "normal")
orthogonal = alias(orthogonal_, "orthogonal")
xavier_uniform = alias(xavier_uniform_, "xavier_uniform")
xavier_normal = alias(xavier_normal_, "xavier_normal")
kaiming_uniform = alias(kaiming_uniform_, "kaiming_uniform")
kaiming_normal = alias(kaiming_normal_, "kaiming_normal")
