"""Finds how far to move along a direction of descent.

From Nocedal and Wright, "Numerical Optimization" (2006), algorithms 3.5 and 3.6. The constants and
the safeguards are PyTorch's, so that both take the same steps.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from ..arrays import Array

_DECREASE = 1e-4  # the loss must fall by this share of what the first slope promises
_FLATNESS = 0.9  # and the slope must shrink to this share of the first
_NARROWEST = 1e-9  # a bracket that moves no parameter by more ends the search
_MARGIN = 0.1  # the share of a bracket, at each end, in which trials make little progress


class Trial(NamedTuple):
    """What was found at one distance along the line."""

    length: float
    loss: float
    gradient: Array
    slope: float


def _cubic_minimum(a: Trial, b: Trial, low: float, high: float) -> float:
    """Where the cubic that fits two trials is least, within bounds; failing that, their middle."""
    a, b = (a, b) if a.length <= b.length else (b, a)
    width = b.length - a.length
    try:
        bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width
        root = math.sqrt(bend * bend - a.slope * b.slope)
        length = b.length - width * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
    except (ValueError, ZeroDivisionError):
        length = math.nan
    return (low + high) / 2 if math.isnan(length) else min(max(length, low), high)


def strong_wolfe(
    attempt: Callable[[float], Trial], start: Trial, length: float, reach: float, retries: int
) -> Trial:
    """A trial that meets the strong Wolfe conditions, or the best after so many `retries`.

    `length` is tried first. `reach` is the largest element of the direction.
    """

    def too_high(trial: Trial) -> bool:  # as is a NaN
        return not trial.loss <= start.loss + _DECREASE * trial.length * start.slope

    def is_flat(trial: Trial) -> bool:
        return abs(trial.slope) <= -_FLATNESS * start.slope

    # Go further until a minimum lies between two trials.
    before, trial, used = start, attempt(length), 0
    while used < retries:
        if too_high(trial) or (used > 1 and trial.loss >= before.loss):
            break
        if is_flat(trial):
            return trial
        if trial.slope >= 0:
            break
        nearest = trial.length + 0.01 * (trial.length - before.length)
        length = _cubic_minimum(before, trial, nearest, 10 * trial.length)
        before, trial, used = trial, attempt(length), used + 1
    else:
        before = start

    # Narrow that bracket.
    best, other = (trial, before) if trial.loss < before.loss else (before, trial)
    was_near_an_end = False
    for _ in range(used, retries):
        low, high = sorted([best.length, other.length])
        if (high - low) * reach < _NARROWEST:
            break
        length, margin = _cubic_minimum(best, other, low, high), _MARGIN * (high - low)
        near_an_end = min(high - length, length - low) < margin
        if near_an_end and (was_near_an_end or not low < length < high):
            length, near_an_end = min(max(length, low + margin), high - margin), False
        trial, was_near_an_end = attempt(length), near_an_end
        if too_high(trial) or trial.loss >= best.loss:
            best, other = (trial, best) if trial.loss < best.loss else (best, trial)
        elif is_flat(trial):
            return trial
        else:
            overshot = trial.slope * (other.length - best.length) >= 0
            best, other = trial, best if overshot else other
    return best
