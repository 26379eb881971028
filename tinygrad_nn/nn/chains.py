"""Calls a Sequential's modules in turn. Dense layers and their activations go as one function.

On small batches Python takes longer over each operation than the arithmetic does, and an executor
can treat such a chain as a single operation.
"""

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

from ..autograd.modes import mode
from ..autograd.tensor import Tensor
from . import functional as F
from .layers import Linear
from .module import Module
from .stateless import ELU, GELU, LeakyReLU, ReLU, Sigmoid, SiLU, Softplus, Tanh

_MOST_ROWS = 512  # a larger batch gains nothing, and would keep a whole chain's activations alive
_CALL = Module.__call__
_PLAIN = {type(None), bool, int, float, str}
_FUNCTIONS: dict[Any, Any] = {
    ELU: F.elu, GELU: F.gelu, LeakyReLU: F.leaky_relu, ReLU: F.relu, Sigmoid: F.sigmoid,
    SiLU: F.silu, Softplus: F.softplus, Tanh: F.tanh,
}  # fmt: skip
# For each `forward` method, the function that it calls and the attributes that it reads.
_LINKS = {kind.forward: (f, getattr(kind, "__match_args__", ())) for kind, f in _FUNCTIONS.items()}
_LINKS[Linear.forward] = F.linear, ("weight", "bias")


def call_in_turn(modules: Iterable[Any], x: Any) -> Any:
    """Pass x through those of the items that are modules."""
    chain: list[Any] = []
    weights: list[Tensor] = []
    for module in modules:
        if not isinstance(module, Module):
            continue
        if (chain or _starts_chain(module, x)) and (link := _link(module, weights)):
            chain.append(link)
            continue
        if chain:
            x, chain = mode.executor.call(_chained, [x, *weights], {"chain": (*chain,)}), []
        x, weights = module(x), []
    return mode.executor.call(_chained, [x, *weights], {"chain": (*chain,)}) if chain else x


def _starts_chain(module: Module, x: Any) -> bool:
    """A dense layer does, since its result is a new tensor, which nobody else can see."""
    if not (isinstance(module, Linear) and isinstance(x, Tensor)):
        return False
    value = x._storage.contents
    return bool(value.shape and value.size <= _MOST_ROWS * value.shape[-1])


def _link(module: Module, weights: list[Tensor]) -> tuple[Any, ...] | None:
    """The module's `forward` and what it reads; or None if to call it runs any code but ours.

    Its tensors go into `weights`, and the class Tensor marks their places.
    """
    kind = type(module)
    if module._hooks or module._pre_hooks or "forward" in module.__dict__:
        return None
    if (forward := kind.forward) not in _LINKS or kind.__call__ is not _CALL:
        return None
    function, names = _LINKS[forward]
    if getattr(F, function.__name__) is not function:
        return None
    link: tuple[Any, ...] = (forward,)
    for name in names:
        value = getattr(module, name)
        if isinstance(value, Tensor) and function is F.linear:
            weights.append(value)
            value = Tensor
        elif type(value) not in _PLAIN:
            return None
        link += (value,)
    return link


def _chained(x: Tensor, *weights: Tensor, chain: Iterable[Any]) -> Tensor:
    given = iter(weights)
    for forward, *values in chain:
        attributes = zip(_LINKS[forward][1], [next(given) if v is Tensor else v for v in values])
        x = forward(SimpleNamespace(**dict(attributes)), x)
    return x
