"""Learning-rate schedules. Call `step()` after each epoch (for OneCycleLR, after each batch)."""

import bisect
import copy
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .optimizer import Optimizer

_SCHEDULED = ("lr", "initial_lr", "momentum", "betas")
_UNSAVED = ("optimizer", "lr_lambdas", "_schedulers")


class LRScheduler:
    """A subclass sets its attributes, calls this `__init__`, and defines `get_lr`."""

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self.optimizer, self.last_epoch = optimizer, last_epoch
        groups: list[Any] = optimizer.param_groups
        self.base_lrs: list[float] = [g.setdefault("initial_lr", g["lr"]) for g in groups]
        LRScheduler.step(self)

    def get_lr(self) -> list[float]:
        """Each group's rate for the epoch `last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} needs a get_lr method")

    def get_last_lr(self) -> list[float]:
        """Each group's rate now."""
        return [group["lr"] for group in self.optimizer.param_groups]

    def step(self) -> None:
        self.last_epoch += 1
        for group, lr in zip(self.optimizer.param_groups, self.get_lr()):
            group["lr"] = lr

    def _restart(self) -> None:
        """Go to epoch 0, from the first rates."""
        for group in self.optimizer.param_groups:
            group["lr"] = group["initial_lr"]
        self.last_epoch = -1
        self.step()

    def _scaled(self, factor: float) -> list[float]:
        """Scaling the present rates lets schedules be combined with each other and with edits."""
        return [lr * factor for lr in self.get_last_lr()]

    def state_dict(self) -> dict[str, Any]:
        """The position in the schedule, and the optimiser's settings at that position."""
        state = {k: v for k, v in vars(self).items() if k not in _UNSAVED}
        groups = [{k: g[k] for k in _SCHEDULED if k in g} for g in self.optimizer.param_groups]
        return copy.deepcopy({**state, "groups": groups})

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go back to a saved position. It does not matter whether the optimiser is loaded first."""
        state, own = copy.deepcopy(state_dict), self.state_dict()
        if odd := sorted(state.keys() ^ own.keys()):
            raise ValueError(f"this is not the state of a {type(self).__name__}: see {odd}")
        if len(state["groups"]) != len(own["groups"]):
            raise ValueError(
                f"the state has {len(state['groups'])} groups, not {len(own['groups'])}"
            )
        for group, saved in zip(self.optimizer.param_groups, state.pop("groups")):
            group.update(saved)
        vars(self).update(state)


def _per_group(value: Any, optimizer: Optimizer) -> list[Any]:
    count = len(optimizer.param_groups)
    values = list(value) if isinstance(value, list | tuple) else [value] * count
    if len(values) != count:
        raise ValueError(f"the optimiser has {count} groups, but {value} has {len(values)} values")
    return values


def _positive(value: int, name: str) -> int:
    if value < 1:
        raise ValueError(f"{name} must be at least 1, not {value}")
    return value


class StepLR(LRScheduler):
    """Multiply the rate by `gamma` every `step_size` epochs."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size, self.gamma = _positive(step_size, "step_size"), gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        due = self.last_epoch and self.last_epoch % self.step_size == 0
        return self._scaled(self.gamma if due else 1)


class ExponentialLR(StepLR):
    """Multiply the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        super().__init__(optimizer, 1, gamma, last_epoch)


class MultiStepLR(LRScheduler):
    """Multiply the rate by `gamma` at each of the epochs `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = list(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._scaled(self.gamma ** self.milestones.count(self.last_epoch))


class LambdaLR(LRScheduler):
    """The first rate times `lr_lambda(epoch)`."""

    def __init__(self, optimizer: Optimizer, lr_lambda: Any, last_epoch: int = -1) -> None:
        self.lr_lambdas: list[Callable[[int], float]] = _per_group(lr_lambda, optimizer)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [lr * float(f(self.last_epoch)) for lr, f in zip(self.base_lrs, self.lr_lambdas)]


class _FactorLR(LRScheduler):
    """A schedule that is the first rate times `_factor(epoch)`, and can be combined with others."""

    def _factor(self, epoch: int) -> float:
        raise NotImplementedError

    def get_lr(self) -> list[float]:
        before = self._factor(self.last_epoch - 1) if self.last_epoch else 1
        return self._scaled(self._factor(self.last_epoch) / before if before else 1)


class LinearLR(_FactorLR):
    """Scale the rate by a factor that goes from `start_factor` to `end_factor` in a line."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not (0 < start_factor <= 1 and 0 <= end_factor <= 1):
            raise ValueError(
                "start_factor must be in (0, 1] and end_factor in [0, 1], "
                f"not {start_factor} and {end_factor}"
            )
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        progress = min(epoch, self.total_iters) / (self.total_iters or 1)
        return self.start_factor * (1 - progress) + self.end_factor * progress


class ConstantLR(_FactorLR):
    """Scale the rate by `factor` for the first `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not 0 < factor <= 1:
            raise ValueError(f"factor must be in (0, 1], not {factor}")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1


class PolynomialLR(_FactorLR):
    """Scale the rate by (1 − epoch / total_iters) ** power, which ends at 0."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters, self.power = _positive(total_iters, "total_iters"), power
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return math.pow(max(1 - epoch / self.total_iters, 0), self.power)


class SequentialLR(LRScheduler):
    """Follow each schedule in turn. At each milestone the next one starts from its epoch 0."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                f"{len(schedulers)} schedules need a milestone between each two, not {milestones}"
            )
        if any(
            s.optimizer is not optimizer or isinstance(s, ReduceLROnPlateau) for s in schedulers
        ):
            raise ValueError("the schedules must belong to this optimiser, and need no metric")
        self.optimizer, self.last_epoch = optimizer, last_epoch + 1
        self._schedulers, self._milestones = list(schedulers), list(milestones)
        self.base_lrs = schedulers[0].base_lrs
        schedulers[self._milestones.count(0)]._restart()  # a warm-up may have no epochs

    def step(self) -> None:
        self.last_epoch += 1
        scheduler = self._schedulers[bisect.bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in (0, *self._milestones):
            scheduler._restart()
        else:
            scheduler.step()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"schedules": [s.state_dict() for s in self._schedulers]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        for scheduler, state in zip(self._schedulers, vars(self).pop("schedules"), strict=True):
            scheduler.load_state_dict(state)


def _cosine(progress: float) -> float:
    """Falls from 1 to 0 along half a cosine as `progress` goes from 0 to 1."""
    return (1 + math.cos(math.pi * progress)) / 2


class CosineAnnealingLR(LRScheduler):
    """Fall to `eta_min` along half a cosine in `T_max` epochs (Loshchilov and Hutter, 2017)."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = _positive(T_max, "T_max"), eta_min
        self.started = False
        super().__init__(optimizer, last_epoch)
        self.started = True

    def get_lr(self) -> list[float]:
        before, now = (_cosine((self.last_epoch - i) / self.T_max) for i in (1, 0))
        if not self.started or not self.last_epoch:
            return self.get_last_lr()
        if not before:  # at the bottom no factor leads up again
            rates = zip(self.get_last_lr(), self.base_lrs)
            return [lr + (base - self.eta_min) * now for lr, base in rates]
        return [self.eta_min + (lr - self.eta_min) * now / before for lr in self.get_last_lr()]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Fall to `eta_min` along half a cosine, again and again (Loshchilov and Hutter, 2017).

    The first fall takes `T_0` epochs, and each next one `T_mult` times as many.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        self.T_0, self.T_mult = _positive(T_0, "T_0"), _positive(T_mult, "T_mult")
        self.eta_min, self.epoch = eta_min, last_epoch + 1.0
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        elapsed, period = self.epoch if self.T_mult > 1 else self.epoch % self.T_0, self.T_0
        while elapsed >= period:
            elapsed, period = elapsed - period, period * self.T_mult
        return [
            self.eta_min + (lr - self.eta_min) * _cosine(elapsed / period) for lr in self.base_lrs
        ]

    def step(self, epoch: float | None = None) -> None:
        """Go to the next epoch, or to the one given, which may have a fraction."""
        if epoch is not None and epoch < 0:
            raise ValueError(f"epoch must be at least 0, not {epoch}")
        self.epoch = self.last_epoch + 1 + self.epoch % 1 if epoch is None else epoch
        self.last_epoch = math.floor(self.epoch) - 1
        super().step()


class OneCycleLR(LRScheduler):
    """Rise to `max_lr`, then fall far below the start, while the momentum does the opposite.

    From Smith and Topin, "Super-Convergence" (2019). Step it after every batch.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
    ) -> None:
        steps = total_steps or (epochs or 0) * (steps_per_epoch or 0)
        self.total_steps = _positive(steps, "total_steps, or epochs times steps_per_epoch,")
        if not 0 <= pct_start <= 1 or anneal_strategy not in ("cos", "linear"):
            raise ValueError("pct_start must be from 0 to 1, and anneal_strategy 'cos' or 'linear'")
        if cycle_momentum and not {"momentum", "betas"} & optimizer.defaults.keys():
            raise ValueError(
                f"{type(optimizer).__name__} has no momentum: pass cycle_momentum=False"
            )
        self.peak, self.anneal_strategy = pct_start * steps - 1, anneal_strategy
        # For each group, the values at the start, at the peak and at the end.
        self.rates = [
            (top / div_factor, top, top / div_factor / final_div_factor)
            for top in _per_group(max_lr, optimizer)
        ]
        lows, highs = _per_group(base_momentum, optimizer), _per_group(max_momentum, optimizer)
        self.momenta = list(zip(highs, lows, highs)) if cycle_momentum else []
        for group, (start, _, _) in zip(optimizer.param_groups, self.rates):
            group["initial_lr"] = start
        super().__init__(optimizer)
        self._set_momenta()

    def _value(self, start: float, peak: float, end: float) -> float:
        if self.last_epoch < self.peak:
            first, last, progress = start, peak, self.last_epoch / self.peak
        else:
            fall = self.total_steps - 1 - self.peak
            first, last, progress = peak, end, (self.last_epoch - self.peak) / (fall or 1)
        left = _cosine(progress) if self.anneal_strategy == "cos" else 1 - progress
        return last + (first - last) * left

    def get_lr(self) -> list[float]:
        return [self._value(*rates) for rates in self.rates]

    def _set_momenta(self) -> None:
        for group, momenta in zip(self.optimizer.param_groups, self.momenta):
            if "betas" in group:
                group["betas"] = self._value(*momenta), group["betas"][1]
            else:
                group["momentum"] = self._value(*momenta)

    def step(self) -> None:
        if self.last_epoch >= self.total_steps:
            raise ValueError(f"the cycle of {self.total_steps} steps is over: raise total_steps")
        super().step()
        self._set_momenta()


class ReduceLROnPlateau(LRScheduler):
    """Multiply the rate by `factor` when a metric has not improved for over `patience` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0.0,
        eps: float = 1e-8,
    ) -> None:
        if mode not in ("min", "max") or threshold_mode not in ("rel", "abs") or factor >= 1:
            raise ValueError(
                "mode is 'min' or 'max', threshold_mode 'rel' or 'abs', and factor < 1"
            )
        self.optimizer, self.mode, self.factor, self.patience = optimizer, mode, factor, patience
        self.threshold, self.threshold_mode, self.cooldown = threshold, threshold_mode, cooldown
        self.min_lrs, self.eps = _per_group(min_lr, optimizer), eps
        self.best = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0

    def _improves(self, metric: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return metric < bar if self.mode == "min" else metric > bar

    def step(self, metrics: Any) -> None:  # type: ignore[override]
        self.last_epoch += 1
        self.num_bad_epochs += 1
        if self._improves(float(metrics)):
            self.best, self.num_bad_epochs = float(metrics), 0
        if self.cooldown_counter:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            for group, least in zip(self.optimizer.param_groups, self.min_lrs, strict=True):
                lower = max(group["lr"] * self.factor, least)
                if group["lr"] - lower > self.eps:
                    group["lr"] = lower
