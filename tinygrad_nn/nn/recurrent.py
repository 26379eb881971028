"""Cells that carry a state from one call to the next, and layers that run them over a sequence."""

from typing import Any

import numpy as np

from ..autograd.tensor import Tensor, tensor_from
from ..ops.composite import composite
from ..ops.creation import zeros
from ..ops.labels import blocks, layer, named
from ..ops.naming import named_constructor
from ..ops.shapes import cat, shape_of, stack
from . import functional as F
from .functional.dropping import Drop, check_probability, with_dropout
from .layers import draw_uniform
from .module import Module, Parameter
from .recurrence import Cell, over_time
from .utils.rnn import PackedSequence, pad_packed_sequence, places_of

_WEIGHTS = "weight_ih", "weight_hh", "bias_ih", "bias_hh"

# A cell gives the next states from x Wᵢᵀ + bᵢ, h Wₕᵀ + bₕ and the states: h, or an LSTM's h and c.


def _tanh_cell(from_input: Tensor, from_state: Tensor, h: Tensor) -> list[Tensor]:
    return [named((from_input + from_state).tanh(), "h")]


def _relu_cell(from_input: Tensor, from_state: Tensor, h: Tensor) -> list[Tensor]:
    return [named((from_input + from_state).relu(), "h")]


def _lstm_cell(from_input: Tensor, from_state: Tensor, h: Tensor, c: Tensor) -> list[Tensor]:
    z = blocks(from_input + from_state, "ifgo", -1)
    i, f, g, o = map(named, [z[0].sigmoid(), z[1].sigmoid(), z[2].tanh(), z[3].sigmoid()], "ifgo")
    c = named(f * c + i * g, "c")
    return [named(o * c.tanh(), "h"), c]


def _gru_cell(from_input: Tensor, from_state: Tensor, h: Tensor) -> list[Tensor]:
    z, s = blocks(from_input, "rug", -1), blocks(named(from_state, "s"), "rug", -1)
    reset, update = (named((z[k] + s[k]).sigmoid(), name) for k, name in enumerate("ru"))
    candidate = named((z[2] + reset * s[2]).tanh(), "g")
    return [named(candidate + update * (h - candidate), "h")]


def _title(cell: Cell) -> str:
    return {_lstm_cell: "LSTM", _gru_cell: "GRU"}.get(cell, "RNN")


@composite
def _one_step(cell: Cell, x: Tensor, *rest: Any) -> list[Tensor]:
    weight_ih, weight_hh, bias_ih, bias_hh, *states = rest

    @layer(f"{_title(cell)} cell")
    def step() -> list[Tensor]:
        from_input = F.linear(x, weight_ih, bias_ih)
        return cell(from_input, F.linear(states[0], weight_hh, bias_hh), *states)

    return step()


@with_dropout
def _layers(drop: Drop, settings: Any, x: Tensor, running: Any, *rest: Any) -> list[Tensor]:
    """The last layer's outputs, and the last states of every layer and direction.

    `settings` are the cell, its numbers of states and directions, and whether the batch is first.
    `rest` has the first states, which may be None, and then the weights of each cell.
    """
    cell, count, directions, batch_first = settings
    first, weights, last = rest[:count], rest[count:], list[list[Tensor]]()

    @layer(_title(cell))
    def stacked(x: Tensor) -> list[Tensor]:
        x = x.transpose(0, 1) if batch_first else x
        while len(last) * len(_WEIGHTS) < len(weights):
            x, outputs = drop(x) if last else x, []
            x = x.flatten().reshape(x.shape)  # so that native code lays it out in order of time
            for direction in (1, -1)[:directions]:
                own = weights[len(last) * len(_WEIGHTS) :][: len(_WEIGHTS)]
                shape, dtype = (*x.shape[1:-1], own[1].shape[1]), own[1].dtype
                states = [zeros(shape, dtype=dtype) if s is None else s[len(last)] for s in first]
                y, *states = over_time(cell, x, own, running, states, direction)
                outputs.append(y)
                last.append(states)
            x = cat(outputs, -1) if directions > 1 else outputs[0]
        return [x.transpose(0, 1).contiguous() if batch_first else x, *map(stack, zip(*last))]

    return stacked(x)


class _Recurrent(Module):
    """The base of the cells and the layers, which holds their weights under PyTorch's names."""

    gates, states = 1, 1
    input_size: int
    hidden_size: int
    bias: bool

    def _add_weights(self, suffix: str, inputs: int, device: Any, dtype: Any) -> None:
        rows = self.gates * self.hidden_size
        for name, shape in zip(_WEIGHTS, [(rows, inputs), (rows, self.hidden_size), rows, rows]):
            wanted = self.bias or name.startswith("weight")
            weight = Parameter(zeros(shape, device=device, dtype=dtype)) if wanted else None
            setattr(self, name + suffix, weight)

    def reset_parameters(self) -> None:
        """Draw the weights and biases anew."""
        draw_uniform(self, self.hidden_size)

    def _cell(self) -> Cell:
        raise NotImplementedError

    def _weights(self, suffix: str) -> list[Any]:
        return [getattr(self, name + suffix) for name in _WEIGHTS]

    def _dtype(self) -> Any:
        return next(x for x in vars(self).values() if isinstance(x, Tensor)).dtype

    def _states(self, given: Any, batch: tuple[int, ...]) -> list[Tensor]:
        shape = (*batch, self.hidden_size)
        if given is None:
            return [zeros(shape, dtype=self._dtype()) for _ in range(self.states)]
        states = list(given) if self.states > 1 else [given]
        if (shapes := [x.shape for x in states]) != [shape] * self.states:
            raise ValueError(
                f"this input needs {self.states} state(s) of shape {shape}, not {shapes}"
            )
        return states


class _Elman(_Recurrent):
    nonlinearity: str

    def _set_nonlinearity(self, name: str) -> None:
        if name not in ("tanh", "relu"):
            raise ValueError(f"nonlinearity must be 'tanh' or 'relu', not {name!r}")
        self.nonlinearity = name

    def _cell(self) -> Cell:
        return _tanh_cell if self.nonlinearity == "tanh" else _relu_cell


class _LongShortTerm(_Recurrent):
    gates, states = 4, 2

    def _cell(self) -> Cell:
        return _lstm_cell


class _Gated(_Recurrent):
    gates = 3

    def _cell(self) -> Cell:
        return _gru_cell


class RNNCellBase(_Recurrent):
    """Takes one step: from an input and a state, by default zeros, to the next state."""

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
        self.reset_parameters()

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        states = self._states(hx, input.shape[:-1])
        states = _one_step(self._cell(), input, *self._weights(""), *states)
        return tuple(states) if self.states > 1 else states[0]


class RNNCell(_Elman, RNNCellBase):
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
        self._set_nonlinearity(nonlinearity)


@named_constructor
class LSTMCell(_LongShortTerm, RNNCellBase):
    """Long short-term memory (Hochreiter and Schmidhuber, 1997). The state is (h, c):

    c′ = σ(f) ⊙ c + σ(i) ⊙ tanh(g),   h′ = σ(o) ⊙ tanh(c′)
    """


@named_constructor
class GRUCell(_Gated, RNNCellBase):
    """The gated recurrent unit (Cho et al., 2014).

    h′ = σ(u) ⊙ h + (1 − σ(u)) ⊙ tanh(gᵢ + σ(r) ⊙ gₕ)
    """


class RNNBase(_Recurrent):
    """Runs `num_layers` cells over (time, batch, features), or over a PackedSequence.

    It returns the last layer's outputs, and the last states of every layer and direction.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        *,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        check_probability(dropout)
        if num_layers < 1:
            raise ValueError(f"num_layers must be 1 or more, not {num_layers}")
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.bias, self.batch_first = bias, batch_first
        self.dropout, self.bidirectional = dropout, bidirectional
        for depth in range(num_layers):
            inputs = hidden_size * len(self._suffixes(depth)) if depth else input_size
            for suffix in self._suffixes(depth):
                self._add_weights(suffix, inputs, device, dtype)
        self.reset_parameters()

    def _suffixes(self, depth: int) -> list[str]:
        """How the names of a layer's weights end, for each direction."""
        return [f"_l{depth}", f"_l{depth}_reverse"] if self.bidirectional else [f"_l{depth}"]

    def flatten_parameters(self) -> None:
        """Do nothing: in PyTorch this arranges the weights for a GPU."""

    def forward(self, input: Any, hx: Any = None) -> Any:
        if isinstance(input, PackedSequence):
            padded, lengths = pad_packed_sequence(input)
            running = (lengths > np.arange(len(padded))[:, None])[..., None]
            y, last = self._run(padded, hx, running, False)
            return input._replace(data=y[places_of(input)]), last
        shape = shape_of(input)
        swap = bool(self.batch_first) and len(shape) == 3
        if len(shape) not in (2, 3) or not shape[swap]:
            axes = "batch, time" if self.batch_first else "time, batch"
            raise ValueError(f"{type(self).__name__} takes ({axes}, features), not {input.shape}")
        input = input if isinstance(input, Tensor) else tensor_from(input, self._dtype())
        return self._run(input, hx, None, swap)

    def _run(self, x: Tensor, hx: Any, running: Tensor | None, swap: bool) -> tuple[Tensor, Any]:
        suffixes = [suffix for depth in range(self.num_layers) for suffix in self._suffixes(depth)]
        batch = shape_of(x)[:1] if swap else shape_of(x)[1:-1]
        first = [None] * self.states if hx is None else self._states(hx, (len(suffixes), *batch))
        weights = [w for suffix in suffixes for w in self._weights(suffix)]
        settings = self._cell(), self.states, len(suffixes) // self.num_layers, swap
        p = self.dropout if self.training and self.num_layers > 1 else 0
        y, *last = _layers(p, settings, x, running, *first, *weights)
        return y, tuple(last) if self.states > 1 else last[0]


class RNN(_Elman, RNNBase):
    """RNNCell over a sequence."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        *,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        settings = num_layers, bias, batch_first, dropout, bidirectional
        super().__init__(input_size, hidden_size, *settings, device=device, dtype=dtype)
        self._set_nonlinearity(nonlinearity)


@named_constructor
class LSTM(_LongShortTerm, RNNBase):
    """LSTMCell over a sequence."""


@named_constructor
class GRU(_Gated, RNNBase):
    """GRUCell over a sequence."""
