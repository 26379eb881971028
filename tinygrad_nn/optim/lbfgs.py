"""Limited-memory BFGS. It works on all the parameters as one vector, and reads every loss."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..arrays import Array
from ..autograd.modes import enable_grad, no_grad
from ..autograd.tensor import Tensor
from .line_search import Trial, strong_wolfe
from .optimizer import Optimizer

_LEAST_CURVATURE = 1e-10  # a move that shows less says nothing about the Hessian


class LBFGS(Optimizer):
    """Nocedal and Wright, "Numerical Optimization" (2006), algorithms 7.4 and 7.5.

        p ← p − tHg

    H estimates the inverse Hessian from the last `history_size` moves, and the changes that they
    made to g. The length t is `lr`, or what `line_search_fn="strong_wolfe"` finds from there.
    One `step(closure)` makes up to `max_iter` moves.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        if line_search_fn not in (None, "strong_wolfe"):
            raise ValueError(f"line_search_fn is None or 'strong_wolfe', not {line_search_fn!r}")
        settings = {
            "lr": lr,
            "max_iter": max_iter,
            "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad,
            "tolerance_change": tolerance_change,
            "history_size": history_size,
            "line_search_fn": line_search_fn,
        }
        super().__init__(params, settings)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if self.param_groups:
            raise ValueError("LBFGS takes one group of parameters")
        super().add_param_group(param_group)

    def step(self, closure: Callable[[], Tensor] | None = None) -> Tensor:
        """`closure` clears the gradients, and returns a loss after its `backward()`.

        The result is the loss before the first move.
        """
        if closure is None:
            raise TypeError("LBFGS computes the loss many times: call step(closure)")
        group, closure = self.param_groups[0], enable_grad()(closure)
        state, first_loss = self.state[group["params"][0]], closure()
        state.setdefault("n_iter", 0)
        state["func_evals"] = state.get("func_evals", 0) + 1
        self._descend(closure, _number(first_loss), state, group)
        return first_loss

    def _descend(self, closure: Any, loss: float, state: dict[str, Any], group: Any) -> None:
        g, least_change = self._gradient(), group["tolerance_change"]
        last_evaluation = state["func_evals"] - 1 + group["max_eval"]
        for moves in range(1, group["max_iter"] + 1):
            if np.abs(g).max() <= group["tolerance_grad"]:
                return
            state["n_iter"] += 1
            direction, length = _direction(g, state, group["history_size"]), group["lr"]
            if state["n_iter"] == 1:
                length *= min(1.0, 1 / float(np.abs(g).sum()))
            state.update(d=direction, t=length, prev_flat_grad=g, prev_loss=loss)
            here, start = Trial(0.0, loss, g, float(g @ direction)), self._position()
            if here.slope > -least_change:
                return

            def attempt(length: float, start: Array = start, direction: Array = direction) -> Trial:
                self._move_to(start + length * direction)
                state["func_evals"] += 1
                loss, g = _number(closure()), self._gradient()
                return Trial(length, loss, g, float(g @ direction))

            reach = float(np.abs(direction).max())
            if group["line_search_fn"]:
                found = strong_wolfe(
                    attempt, here, length, reach, last_evaluation - state["func_evals"]
                )
                self._move_to(start + found.length * direction)
            elif moves < group["max_iter"]:
                found = attempt(length)
            else:  # the next step will compute this loss
                return self._move_to(start + length * direction)
            state["t"], loss, g = found.length, found.loss, found.gradient
            stalled = found.length * reach <= least_change or abs(loss - here.loss) < least_change
            if stalled or state["func_evals"] >= last_evaluation:
                return

    def _position(self) -> Array:
        return np.concatenate([p._array.ravel() for p in self.param_groups[0]["params"]])

    def _gradient(self) -> Array:
        params = self.param_groups[0]["params"]
        grads = [p.new_zeros(p.shape) if p.grad is None else p.grad for p in params]
        return np.concatenate([g._array.ravel() for g in grads])

    def _move_to(self, position: Array) -> None:
        with no_grad():
            for p in self.param_groups[0]["params"]:
                p.copy_(position[: p.numel()].reshape(p.shape))
                position = position[p.numel() :]


def _number(loss: Any) -> float:
    return float(loss.detach() if isinstance(loss, Tensor) else loss)


def _direction(g: Array, state: dict[str, Any], history_size: int) -> Array:
    """−Hg, by the two-loop recursion, after adding the last move s and its change y in g."""
    if "d" not in state:
        state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1.0)
        return -g
    y, s = g - np.asarray(state["prev_flat_grad"]), np.asarray(state["d"]) * float(state["t"])
    if (curvature := float(y @ s)) > _LEAST_CURVATURE:
        for name, new in (("old_dirs", y), ("old_stps", s), ("ro", 1 / curvature)):
            state[name] = [*state[name], new][-history_size:]
        state["H_diag"] = curvature / float(y @ y)
    ys, ss = (map(np.asarray, state[name]) for name in ("old_dirs", "old_stps"))
    history, alphas, q = list(zip(ys, ss, map(float, state["ro"]))), [], -g
    for y, s, rho in reversed(history):
        alphas.append(rho * float(s @ q))
        q -= alphas[-1] * y
    q *= float(state["H_diag"])
    for y, s, rho in history:
        q += (alphas.pop() - rho * float(y @ q)) * s
    return q
