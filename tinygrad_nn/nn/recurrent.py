"""Cells that carry a state from one call to the next, and layers that run them over a sequence."""

from typing import Any

from ..autograd.tensor import Tensor
from ..ops.creation import zeros
from ..ops.naming import named_constructor
from ..ops.shapes import chunk, stack
from . import functional as F
from .layers import uniform_parameter
from .module import Module


class _Recurrent(Module):
    """The base of the cells, which holds their weights under PyTorch's names.

    Inside, a state is a list: [h], or for an LSTM [h, c].
    """

    gates, states = 1, 1

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        *,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        self._add_weights("", input_size, device, dtype)

    def _add_weights(self, suffix: str, inputs: int, device: Any, dtype: Any) -> None:
        rows = self.gates * self.hidden_size
        shapes = {"weight_ih": (rows, inputs), "weight_hh": (rows, self.hidden_size)}
        for name, shape in (shapes | {"bias_ih": (rows,), "bias_hh": (rows,)}).items():
            wanted = self.bias or name in shapes
            setattr(
                self,
                name + suffix,
                uniform_parameter(shape, self.hidden_size, device, dtype) if wanted else None,
            )

    def _states(self, given: Any, batch: tuple[int, ...]) -> list[Tensor]:
        shape = (*batch, self.hidden_size)
        if given is None:
            return [zeros(shape, dtype=next(self.parameters()).dtype)] * self.states
        states = list(given) if self.states > 1 else [given]
        if (shapes := [x.shape for x in states]) != [shape] * self.states:
            raise ValueError(
                f"this input needs {self.states} state(s) of shape {shape}, not {shapes}"
            )
        return states

    def _step(self, x: Tensor, states: list[Tensor], suffix: str = "") -> list[Tensor]:
        from_input, from_state = (
            F.linear(
                source, vars(self)[f"weight_{kind}{suffix}"], vars(self)[f"bias_{kind}{suffix}"]
            )
            for source, kind in ((x, "ih"), (states[0], "hh"))
        )
        return self._next(from_input, from_state, *states)

    def _next(self, from_input: Tensor, from_state: Tensor, *states: Tensor) -> list[Tensor]:
        raise NotImplementedError

    def forward(self, x: Tensor, hx: Any = None) -> Any:
        states = self._step(x, self._states(hx, x.shape[:-1]))
        return tuple(states) if self.states > 1 else states[0]


def _checked_nonlinearity(name: str) -> str:
    if name not in ("tanh", "relu"):
        raise ValueError(f"nonlinearity must be 'tanh' or 'relu', not {name!r}")
    return name


class RNNCell(_Recurrent):
    """h′ = tanh(x Wᵢᵀ + bᵢ + h Wₕᵀ + bₕ) (Elman, 1990), or the same with ReLU."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        *,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, device=device, dtype=dtype)
        self.nonlinearity = _checked_nonlinearity(nonlinearity)

    def _next(self, from_input: Tensor, from_state: Tensor, *states: Tensor) -> list[Tensor]:
        z = from_input + from_state
        return [z.tanh() if self.nonlinearity == "tanh" else z.relu()]


@named_constructor
class LSTMCell(_Recurrent):
    """Long short-term memory (Hochreiter and Schmidhuber, 1997). The state is (h, c):

    c′ = σ(f) ⊙ c + σ(i) ⊙ tanh(g),   h′ = σ(o) ⊙ tanh(c′)
    """

    gates, states = 4, 2

    def _next(self, from_input: Tensor, from_state: Tensor, *states: Tensor) -> list[Tensor]:
        i, f, g, o = chunk(from_input + from_state, 4, -1)
        c = f.sigmoid() * states[1] + i.sigmoid() * g.tanh()
        return [o.sigmoid() * c.tanh(), c]


@named_constructor
class GRUCell(_Recurrent):
    """The gated recurrent unit (Cho et al., 2014).

    h′ = σ(z) ⊙ h + (1 − σ(z)) ⊙ tanh(nᵢ + σ(r) ⊙ nₕ)
    """

    gates = 3

    def _next(self, from_input: Tensor, from_state: Tensor, *states: Tensor) -> list[Tensor]:
        (r_i, z_i, n_i), (r_h, z_h, n_h) = chunk(from_input, 3, -1), chunk(from_state, 3, -1)
        candidate = (n_i + (r_i + r_h).sigmoid() * n_h).tanh()
        return [candidate + (z_i + z_h).sigmoid() * (states[0] - candidate)]


class _Unrolled(_Recurrent):
    """Runs `num_layers` cells over (time, batch, features); returns (outputs, last states)."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        *,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.num_layers, self.batch_first, self.dropout = num_layers, batch_first, dropout
        super().__init__(input_size, hidden_size, bias, device=device, dtype=dtype)

    def _add_weights(self, suffix: str, inputs: int, device: Any, dtype: Any) -> None:
        for layer in range(self.num_layers):
            super()._add_weights(f"_l{layer}", self.hidden_size if layer else inputs, device, dtype)

    def forward(self, x: Tensor, hx: Any = None) -> Any:
        time = int(self.batch_first and x.ndim == 3)
        steps, last = [x[(slice(None),) * time + (t,)] for t in range(x.shape[time])], []
        first = self._states(hx, (self.num_layers, *steps[0].shape[:-1]))
        for layer in range(self.num_layers):
            states = [state[layer] for state in first]
            for t, step in enumerate(steps):
                step = F.dropout(step, self.dropout, self.training) if layer else step
                states = self._step(step, states, f"_l{layer}")
                steps[t] = states[0]
            last.append(states)
        final = tuple(stack(part) for part in zip(*last))
        return stack(steps, time), final if self.states > 1 else final[0]


class RNN(_Unrolled, RNNCell):
    """RNNCell over a sequence."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        *,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(
            input_size,
            hidden_size,
            num_layers,
            bias=bias,
            batch_first=batch_first,
            dropout=dropout,
            device=device,
            dtype=dtype,
        )
        self.nonlinearity = _checked_nonlinearity(nonlinearity)


@named_constructor
class LSTM(_Unrolled, LSTMCell):
    """LSTMCell over a sequence."""


@named_constructor
class GRU(_Unrolled, GRUCell):
    """GRUCell over a sequence."""
