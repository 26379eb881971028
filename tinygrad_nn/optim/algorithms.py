"""The update rules. In the equations p is a parameter, g its gradient and η the learning rate.

Unless said otherwise, a weight decay λ first replaces g by g + λp. Before that, `maximize`
replaces g by −g.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..arrays import Array, cast
from .optimizer import Optimizer
from .stepping import Group, State, elementwise


def _common(maximize: bool, switches: dict[str, bool | None]) -> Group:
    """The settings that all share. PyTorch's switches between its kernels change nothing here."""
    if unknown := sorted(switches.keys() - {"foreach", "fused", "capturable", "differentiable"}):
        raise TypeError(f"this optimiser has no setting {', '.join(unknown)}")
    if switches.get("differentiable"):
        raise NotImplementedError("differentiable=True is not supported: a step has no gradient")
    return {"maximize": maximize}


def _downhill(g: Array, group: Group) -> Array:
    return -g if group.get("maximize") else g


def _decayed(p: Array, g: Array, group: Group) -> Array:
    g = _downhill(g, group)
    return g + group["weight_decay"] * p if group["weight_decay"] else g


def _average(old: Array, new: Array, memory: float) -> Array:
    """An exponential moving average."""
    return memory * old + (1 - memory) * new


def _steps(state: State) -> Array:
    return state["step"].astype(np.float64)[()]


class SGD(Optimizer):
    """Gradient descent, with momentum μ (Polyak, 1964) and dampening τ if asked.

        b ← μb + (1 − τ)g        (b ← g at the first step)
        p ← p − ηb               (Nesterov, as in Sutskever et al., 2013: p ← p − η(g + μb))

    It is full-batch, mini-batch or stochastic according to the batches that it is given.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        **switches: bool | None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening):
            raise ValueError("Nesterov's method needs momentum above 0 and no dampening")
        settings = {"lr": lr, "momentum": momentum, "dampening": dampening, "nesterov": nesterov}
        super().__init__(
            params, {**settings, "weight_decay": weight_decay} | _common(maximize, switches)
        )

    def initial_state(self, group: Group) -> dict[str, float]:
        return {"momentum_buffer": 0} if group["momentum"] else {}

    @elementwise
    def update(self, p: Array, g: Array, state: State, group: Group) -> Array:
        g = _decayed(p, g, group)
        if momentum := group["momentum"]:
            push = g
            if group["dampening"]:
                push = np.where(state["step"] == 1, g, (1 - group["dampening"]) * g)
            b = state["momentum_buffer"] = momentum * state["momentum_buffer"] + push
            g = g + momentum * b if group["nesterov"] else b
        return p - group["lr"] * g


class Adagrad(Optimizer):
    """Duchi, Hazan and Singer, "Adaptive Subgradient Methods" (2011). At step t:

    s ← s + g²
    p ← p − η / (1 + (t − 1) lr_decay) · g / (√s + ε)
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        lr_decay: float = 0.0,
        weight_decay: float = 0.0,
        initial_accumulator_value: float = 0.0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
        **switches: bool | None,
    ) -> None:
        settings = {"lr": lr, "lr_decay": lr_decay, "weight_decay": weight_decay, "eps": eps}
        super().__init__(
            params,
            {**settings, "initial_accumulator_value": initial_accumulator_value}
            | _common(maximize, switches),
        )

    def initial_state(self, group: Group) -> dict[str, float]:
        return {"sum": group["initial_accumulator_value"]}

    @elementwise
    def update(self, p: Array, g: Array, state: State, group: Group) -> Array:
        g = _decayed(p, g, group)
        s = state["sum"] = state["sum"] + g * g
        rate = group["lr"] / (1 + (_steps(state) - 1) * group["lr_decay"])
        return p - g / (np.sqrt(s) + group["eps"]) * cast(rate, g.dtype)


class RMSprop(Optimizer):
    """Tieleman and Hinton, "Neural Networks for Machine Learning", lecture 6.5 (2012).

    v ← αv + (1 − α)g²        (if centred, the square of the same average of g is taken off)
    b ← μb + g / (√v + ε)
    p ← p − ηb
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        centered: bool = False,
        *,
        maximize: bool = False,
        **switches: bool | None,
    ) -> None:
        settings = {"lr": lr, "alpha": alpha, "eps": eps, "weight_decay": weight_decay}
        super().__init__(
            params,
            {**settings, "momentum": momentum, "centered": centered} | _common(maximize, switches),
        )

    def initial_state(self, group: Group) -> dict[str, float]:
        used = {
            "square_avg": True,
            "grad_avg": group["centered"],
            "momentum_buffer": group["momentum"],
        }
        return {name: 0 for name in used if used[name]}

    @elementwise
    def update(self, p: Array, g: Array, state: State, group: Group) -> Array:
        g = _decayed(p, g, group)
        v = state["square_avg"] = _average(state["square_avg"], g * g, group["alpha"])
        if group["centered"]:
            mean = state["grad_avg"] = _average(state["grad_avg"], g, group["alpha"])
            v = np.maximum(v - mean * mean, 0)  # rounding can take it below 0
        b = g / (np.sqrt(v) + group["eps"])
        if group["momentum"]:
            b = state["momentum_buffer"] = group["momentum"] * state["momentum_buffer"] + b
        return p - group["lr"] * b


class Adadelta(Optimizer):
    """Zeiler, "ADADELTA: An Adaptive Learning Rate Method" (2012).

    v ← ρv + (1 − ρ)g²
    Δ = g √(u + ε) / √(v + ε)
    u ← ρu + (1 − ρ)Δ²
    p ← p − ηΔ
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0.0,
        *,
        maximize: bool = False,
        **switches: bool | None,
    ) -> None:
        settings = {"lr": lr, "rho": rho, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, settings | _common(maximize, switches))

    def initial_state(self, group: Group) -> dict[str, float]:
        return {"square_avg": 0, "acc_delta": 0}

    @elementwise
    def update(self, p: Array, g: Array, state: State, group: Group) -> Array:
        g, rho, eps = _decayed(p, g, group), group["rho"], group["eps"]
        v = state["square_avg"] = _average(state["square_avg"], g * g, rho)
        delta = np.sqrt(state["acc_delta"] + eps) / np.sqrt(v + eps) * g
        state["acc_delta"] = _average(state["acc_delta"], delta * delta, rho)
        return p - group["lr"] * delta


class Adam(Optimizer):
    """Kingma and Ba, "Adam: A Method for Stochastic Optimization" (2015). At step t:

    m ← β₁m + (1 − β₁)g
    v ← β₂v + (1 − β₂)g²
    p ← p − η m̂ / (√v̂ + ε),   where m̂ = m / (1 − β₁ᵗ) and v̂ = v / (1 − β₂ᵗ)

    With `amsgrad` (Reddi, Kale and Kumar, 2018), v̂ comes from the largest v so far.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        **switches: bool | None,
    ) -> None:
        settings = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, {**settings, "amsgrad": amsgrad} | _common(maximize, switches))

    def initial_state(self, group: Group) -> dict[str, float]:
        names = "exp_avg", "exp_avg_sq", *["max_exp_avg_sq"] * bool(group["amsgrad"])
        return dict.fromkeys(names, 0)

    @elementwise
    def update(self, p: Array, g: Array, state: State, group: Group) -> Array:
        return p - _adam_move(_decayed(p, g, group), state, group)


def _adam_move(g: Array, state: State, group: Group) -> Array:
    (beta1, beta2), t = group["betas"], _steps(state)
    m = state["exp_avg"] = _average(state["exp_avg"], g, beta1)
    v = state["exp_avg_sq"] = _average(state["exp_avg_sq"], g * g, beta2)
    if group["amsgrad"]:
        v = state["max_exp_avg_sq"] = np.maximum(state["max_exp_avg_sq"], v)
    root = np.sqrt(1 - beta2**t)  # the corrections go into the scalars, not the arrays
    rate, eps = group["lr"] * root / (1 - beta1**t), group["eps"] * root
    return m / (np.sqrt(v) + cast(eps, g.dtype)) * cast(rate, g.dtype)


class AdamW(Adam):
    """Loshchilov and Hutter, "Decoupled Weight Decay Regularization" (2019).

    p ← (1 − ηλ)p, and then Adam's step with the plain gradient.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        **switches: bool | None,
    ) -> None:
        super().__init__(
            params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize, **switches
        )

    @elementwise
    def update(self, p: Array, g: Array, state: State, group: Group) -> Array:
        move = _adam_move(_downhill(g, group), state, group)
        return p * (1 - group["lr"] * group["weight_decay"]) - move
