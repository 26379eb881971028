"""Shows a Tensor as text, laid out as PyTorch does."""

import math
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Array, dtypes
from ..autograd.tensor import Tensor

_DEFAULTS = {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80, "sci_mode": None}
_PROFILES: dict[str, dict[str, Any]] = {
    "default": {},
    "short": {"precision": 2, "edgeitems": 2},
    "full": {"threshold": math.inf},
}
options = types.SimpleNamespace(**_DEFAULTS, dtype_prefix="")


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Set the digits of floats, and above how many elements only those at the edges are shown."""
    if profile is not None:
        if profile not in _PROFILES:
            raise ValueError(f"the profiles are {', '.join(_PROFILES)}, not {profile!r}")
        vars(options).update(_DEFAULTS | _PROFILES[profile])
    given = zip(_DEFAULTS, (precision, threshold, edgeitems, linewidth))
    vars(options).update({name: x for name, x in given if x is not None}, sci_mode=sci_mode)


def _formatter(shown: Array) -> Callable[[Any], str]:
    """Writes each element in one notation and one width."""
    if shown.dtype.kind != "f":
        width = max(len(str(x)) for x in shown.flat)
        return lambda x: str(x).rjust(width)
    numbers = shown[np.isfinite(shown) & (shown != 0)].astype(float)
    sizes = np.abs(numbers)
    wide = sizes.size and (
        sizes.max() / 1000 > sizes.min() or sizes.max() > 1e8 or sizes.min() < 1e-4
    )
    if wide if options.sci_mode is None else options.sci_mode:
        spec = f".{options.precision}e"
    else:
        spec = "#.0f" if np.all(numbers == np.ceil(numbers)) else f".{options.precision}f"
    width = max((len(format(x, spec)) for x in numbers), default=1)
    return lambda x: format(float(x), spec).rjust(width)


def to_text(x: Tensor) -> str:
    array = shown = x.numpy()
    if array.size > options.threshold:
        edge = options.edgeitems
        kept = [np.r_[:edge, n - edge : n] if n > 2 * edge else np.arange(n) for n in array.shape]
        shown = array[np.ix_(*kept)]
    text = "[]" if array.ndim == 1 else f"[], size={array.shape}"
    if array.size:
        text = np.array2string(
            array,
            max_line_width=options.linewidth + array.ndim - 1,
            separator=", ",
            prefix="tensor(",
            formatter={"all": _formatter(shown)},
            threshold=options.threshold,
            edgeitems=options.edgeitems,
        ).replace(", ...", ",  ...")
    parts = [text]
    if x.dtype not in (dtypes.default.float, dtypes.int64, dtypes.bool_):
        parts.append(f"dtype={options.dtype_prefix}{x.dtype}")
    if x.requires_grad:
        parts.append(f"grad_fn={x.grad_fn}" if x.grad_fn else "requires_grad=True")
    return f"tensor({', '.join(parts)})"
