"""Making tensors, and moving them between dtypes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Array
from ..arrays.dtypes import checked, default, int64
from ..arrays.layout import simplest
from ..autograd.executor import Value
from ..autograd.primitive import compute
from ..autograd.tensor import Tensor, tensor_from, value_from, wrap
from .naming import alias
from .shapes import sizes
from .storages import Borrowed

__all__ = [
    "allclose", "arange", "as_tensor", "bincount", "device", "empty",
    "empty_like", "equal", "eye", "from_numpy", "full", "full_like", "is_tensor", "isclose",
    "linspace", "numel", "ones", "ones_like", "tensor", "zeros", "zeros_like",
]  # fmt: skip


class device(str):
    """A place for tensors. As in PyTorch any may be named, but only the CPU can be used."""

    def __new__(cls, type: str = "cpu", index: int | None = None) -> "device":
        return super().__new__(cls, type if index is None else f"{type}:{index}")

    @property
    def type(self) -> str:
        return self.partition(":")[0]

    @property
    def index(self) -> int | None:  # type: ignore[override]
        return int(self.partition(":")[2]) if ":" in self else None

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"


CPU = device()


def require_cpu(place: Any) -> None:
    if place not in (None, "cpu", "cpu:0"):
        raise ValueError(f"the device '{place}' is not available: the one device is 'cpu'")


def created(value: Value, dtype: Any, device: Any = None, requires_grad: bool = False) -> Tensor:
    """Finish a new tensor with the options that every factory takes."""
    require_cpu(device)
    return wrap(value).astype(dtype).requires_grad_(requires_grad)


def tensor(
    data: Any, dtype: Any = None, *, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """A new leaf with a copy of `data`: a number, nested lists, an array or a tensor."""
    value = value_from(data, dtype)
    return created(value, value.dtype, device, requires_grad)


def from_numpy(array: Array | Tensor) -> Tensor:
    """A tensor that shares the array's memory. A read-only array is copied."""
    if isinstance(array, Tensor):  # which NumPy's functions give for Tensors
        return array
    if not isinstance(array, np.ndarray):
        raise TypeError(f"from_numpy takes an ndarray, not a {type(array).__name__}: use tn.tensor")
    if not array.flags.writeable or array.dtype != checked(array.dtype):
        return Tensor(array)
    shared = wrap(None)
    shared._storage, shared._layout = Borrowed(np.asarray(array)), simplest(np.asarray(array))
    return shared


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """`data` as a tensor, which shares its memory if it is a Tensor or an array of that dtype."""
    target_dtype(device=device)
    return tensor_from(from_numpy(data) if isinstance(data, np.ndarray) else data, dtype)


def full(
    size: Any,
    fill_value: Any,
    dtype: Any = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor with one value everywhere."""
    filled = compute(_filled, tensor_from(fill_value, dtype), shape=sizes([size]))
    return created(filled._value, filled.dtype, device, requires_grad)


def _filled(value: Array, *, shape: tuple[int, ...]) -> Array:
    return np.broadcast_to(value, shape).copy()


def zeros(
    *shape: Any, size: Any = (), dtype: Any = None, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """A tensor of zeros: `zeros(2, 3)`, `zeros((2, 3))` or `zeros(size=(2, 3))`."""
    dtype = dtype or default.float
    return created(np.zeros(sizes(shape or [size]), dtype), dtype, device, requires_grad)


def ones(
    *shape: Any, size: Any = (), dtype: Any = None, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """A tensor of ones: `ones(2, 3)`, `ones((2, 3))` or `ones(size=(2, 3))`."""
    return full(
        sizes(shape or [size]),
        1,
        dtype or default.float,
        device=device,
        requires_grad=requires_grad,
    )


def full_like(
    x: Tensor,
    fill_value: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """One value everywhere, in the shape and dtype of x."""
    return full(x.shape, fill_value, dtype or x.dtype, device=device, requires_grad=requires_grad)


def zeros_like(
    x: Tensor, *, dtype: Any = None, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """Zeros in the shape and dtype of x."""
    return zeros(x.shape, dtype=dtype or x.dtype, device=device, requires_grad=requires_grad)


def ones_like(
    x: Tensor, *, dtype: Any = None, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """Ones in the shape and dtype of x."""
    return ones(x.shape, dtype=dtype or x.dtype, device=device, requires_grad=requires_grad)


empty = alias(zeros, "empty", "A tensor to be filled later. It starts as zeros.")
empty_like = alias(zeros_like, "empty_like", "`empty`, in the shape and dtype of x.")


def new_tensor(
    x: Tensor, data: Any, *, dtype: Any = None, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """A copy of `data` in this tensor's dtype."""
    return tensor(data, dtype or x.dtype, device=device, requires_grad=requires_grad)


def new_full(
    x: Tensor,
    size: Any,
    fill_value: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """One value everywhere, in this tensor's dtype."""
    return full(size, fill_value, dtype or x.dtype, device=device, requires_grad=requires_grad)


def new_zeros(
    x: Tensor,
    *shape: Any,
    size: Any = (),
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Zeros in this tensor's dtype."""
    return zeros(
        *shape, size=size, dtype=dtype or x.dtype, device=device, requires_grad=requires_grad
    )


def new_ones(
    x: Tensor,
    *shape: Any,
    size: Any = (),
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Ones in this tensor's dtype."""
    return ones(
        *shape, size=size, dtype=dtype or x.dtype, device=device, requires_grad=requires_grad
    )


def eye(
    n: int,
    m: int | None = None,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """A matrix of n rows and m columns (by default n), with ones on its diagonal."""
    return created(np.eye(n, m, dtype=bool), dtype or default.float, device, requires_grad)


def arange(
    start: Any = 0,
    end: Any = None,
    step: Any = 1,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """The numbers from `start` up to, but not including, `end`. `arange(n)` starts at 0."""
    start, end = (0, start) if end is None else (start, end)
    values = np.arange(np.asarray(start).item(), np.asarray(end).item(), np.asarray(step).item())
    inferred = default.float if values.dtype.kind == "f" else int64
    return created(values, dtype or inferred, device, requires_grad)


def linspace(
    start: float,
    end: float,
    steps: int,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """`steps` evenly spaced numbers, from `start` to `end` inclusive."""
    values = np.linspace(float(start), float(end), steps)
    return created(values, dtype or default.float, device, requires_grad)


def _numbers(data: Any) -> Array:
    return tensor_from(data)._array


def bincount(x: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each integer occurs, or the sum of its weights."""
    if weights is not None and weights.requires_grad:
        raise RuntimeError("bincount has no gradient: detach() the weights")
    counts = np.bincount(_numbers(x), None if weights is None else _numbers(weights), minlength)
    return created(counts, int64 if weights is None else weights.dtype)


def allclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether |a − b| ≤ atol + rtol · |b| everywhere."""
    return bool(np.allclose(_numbers(a), _numbers(b), rtol, atol, equal_nan))


def equal(a: Any, b: Any) -> bool:
    """Whether the shapes and all the elements are the same."""
    return bool(np.array_equal(_numbers(a), _numbers(b)))


def numel(x: Tensor) -> int:
    """The number of elements."""
    return int(x._storage.contents.size)


def isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Tensor:
    """Where |a − b| ≤ atol + rtol · |b|."""
    return wrap(np.asarray(np.isclose(_numbers(a), _numbers(b), rtol, atol)))


def is_tensor(value: object) -> bool:
    """Whether a value is a Tensor."""
    return isinstance(value, Tensor)


def target_dtype(*targets: Any, dtype: Any = None, device: Any = None) -> Any:
    """The dtype, if any, that the arguments of `.to(...)` ask for."""
    for target in (*targets, device):
        if isinstance(target, str) or type(target) is int:  # an integer is the number of a GPU
            require_cpu(target)
        elif not isinstance(target, bool | None):  # a bool is `non_blocking`
            dtype = target.dtype if isinstance(target, Tensor) else target
    return None if dtype is None else checked(dtype)


def to(
    x: Tensor,
    *targets: Any,
    dtype: Any = None,
    device: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: Any = None,
) -> Tensor:
    """x in the dtype given, or in that of another tensor. The device "cpu" changes nothing."""
    flags = [target for target in targets if type(target) is bool]  # non_blocking, then copy
    converted = x.astype(target_dtype(*targets, dtype=dtype, device=device) or x.dtype)
    return converted.clone() if copy or any(flags[1:]) else converted


def type_as(x: Tensor, other: Tensor) -> Tensor:
    """x in the dtype of another tensor."""
    return to(x, other)


def converter(name: str, dtype: Any) -> Callable[[Tensor], Tensor]:
    """A method such as `x.float()`."""

    def convert(x: Tensor) -> Tensor:
        return x.astype(dtype)

    return alias(convert, name, f"x as {np.dtype(dtype)}.")


def cpu(x: Tensor) -> Tensor:
    """x itself, since every tensor is on the CPU."""
    return x


def is_floating_point(x: Tensor) -> bool:
    """Whether x holds floats."""
    return x.dtype.kind == "f"
