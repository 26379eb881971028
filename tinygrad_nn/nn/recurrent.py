"""Cells that carry a state from one call to the next."""

from typing import Any

from ..autograd.tensor import Tensor
from ..ops.creation import zeros
from ..ops.shapes import chunk
from . import functional as F
from .layers import uniform_parameter
from .module import Module


class _Cell(Module):
    gates = 1

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, **factory: Any
    ) -> None:
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        rows = self.gates * hidden_size
        self.weight_ih = uniform_parameter((rows, input_size), hidden_size, **factory)
        self.weight_hh = uniform_parameter((rows, hidden_size), hidden_size, **factory)
        self.bias_ih = uniform_parameter((rows,), hidden_size, **factory) if bias else None
        self.bias_hh = uniform_parameter((rows,), hidden_size, **factory) if bias else None

    def _state(self, x: Tensor, given: Tensor | None) -> Tensor:
        shape = (*x.shape[:-1], self.hidden_size)
        if given is not None and given.shape != shape:
            raise ValueError(f"input {x.shape} needs a state of shape {shape}, not {given.shape}")
        return zeros(shape, dtype=self.weight_hh.dtype) if given is None else given

    def _weighted(self, x: Tensor, h: Tensor | None) -> Tensor:
        from_state = F.linear(self._state(x, h), self.weight_hh, self.bias_hh)
        return F.linear(x, self.weight_ih, self.bias_ih) + from_state


class RNNCell(_Cell):
    """h′ = tanh(x Wᵢᵀ + bᵢ + h Wₕᵀ + bₕ) (Elman, 1990), or the same with ReLU."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        **factory: Any,
    ) -> None:
        if nonlinearity not in ("tanh", "relu"):
            raise ValueError(f"nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}")
        super().__init__(input_size, hidden_size, bias, **factory)
        self.nonlinearity = nonlinearity

    def forward(self, x: Tensor, hx: Tensor | None = None) -> Tensor:
        z = self._weighted(x, hx)
        return z.tanh() if self.nonlinearity == "tanh" else z.relu()


class LSTMCell(_Cell):
    """Long short-term memory (Hochreiter and Schmidhuber, 1997). The state is (h, c):

    c′ = σ(f) ⊙ c + σ(i) ⊙ tanh(g),   h′ = σ(o) ⊙ tanh(c′)
    """

    gates = 4

    def forward(self, x: Tensor, hx: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, Tensor]:
        h, c = (None, None) if hx is None else hx
        i, f, g, o = chunk(self._weighted(x, h), 4, -1)
        c = f.sigmoid() * self._state(x, c) + i.sigmoid() * g.tanh()
        return o.sigmoid() * c.tanh(), c
