"""The switches that scripts set in their first lines."""

import contextlib
from collections.abc import Callable
from typing import Any

from .. import tape
from ..arrays import dtypes
from ..autograd import modes
from ..ops import creation
from ..ops.random import default_generator, manual_seed
from .missing import HALF_PRECISION

__all__ = [
    "channels_last", "compile", "contiguous_format", "default_generator", "get_default_device",
    "get_default_dtype", "initial_seed", "preserve_format", "seed", "set_default_device",
    "set_default_dtype", "set_default_tensor_type", "set_float32_matmul_precision",
    "set_num_interop_threads", "use_deterministic_algorithms",
]  # fmt: skip

# A memory format changes no value, so each is accepted and none is used.
channels_last, contiguous_format = "channels_last", "contiguous_format"
preserve_format = "preserve_format"


def set_default_dtype(d: Any) -> None:
    """Choose float32 or float64 for Python's floats, the factories and new layers."""
    dtype = dtypes.checked(d)
    if dtype not in (dtypes.float32, dtypes.float64):
        reason = f": {HALF_PRECISION}" if dtype.kind == "f" else ""
        raise TypeError(f"the default dtype can be float32 or float64, not {dtype}{reason}")
    dtypes.default.float = dtype


def get_default_dtype() -> dtypes.DType:
    """The dtype of Python's floats, the factories and new layers."""
    return dtypes.checked(dtypes.default.float)


def set_default_tensor_type(t: Any) -> None:
    """`set_default_dtype`, for `FloatTensor`, `DoubleTensor` or the name of one."""
    set_default_dtype(creation.zeros(0).type(t).dtype)


def set_default_device(device: Any) -> None:
    """Accepts the CPU, which is the one device."""
    creation.require_cpu(device)


def get_default_device() -> creation.device:
    """The CPU."""
    return creation.CPU


def seed() -> int:
    """Seed the default generator from the system's randomness, and return that seed."""
    return manual_seed(default_generator.seed()).initial_seed()


def initial_seed() -> int:
    """The last seed of the default generator."""
    return default_generator.initial_seed()


def set_detect_anomaly(mode: bool) -> contextlib.ExitStack:
    """Turn `detect_anomaly` on or off at once; in a `with` block, only for that long."""
    undo = contextlib.ExitStack()
    undo.callback(setattr, modes.mode, "detects_anomalies", modes.mode.detects_anomalies)
    modes.mode.detects_anomalies = bool(mode)
    return undo


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Does nothing: the same seed always gives the same bits."""


def set_float32_matmul_precision(precision: str) -> None:
    """Does nothing: products always keep all of float32's precision."""


def set_num_interop_threads(count: int) -> None:
    """Does nothing: `set_num_threads` sets all the threads that there are."""


def compile(
    model: Callable[..., Any] | None = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: Any = None,
    mode: str | None = None,
    options: Any = None,
    disable: bool = False,
) -> Any:
    """Run a function of tensors, or a module, as native code from its first calls on.

    A whole training step can be inside. The body is skipped where that cannot change any result,
    and `.stats` tells how often and why it ran. Of PyTorch's keywords only `disable` has an effect.
    """
    decorate: Any = (lambda function: function) if disable else tape.compile
    return decorate if model is None else decorate(model)
