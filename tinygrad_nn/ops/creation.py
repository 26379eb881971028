"""Making tensors, and moving them between dtypes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Array
from ..autograd.dtypes import checked, float32, float64, int64
from ..autograd.executor import Value
from ..autograd.layout import simplest
from ..autograd.primitive import compute
from ..autograd.tensor import Size, Tensor, method, tensor_from, value_from, wrap
from .naming import methods, named
from .shapes import sizes
from .storages import Borrowed

__all__ = [
    "FloatTensor", "LongTensor", "allclose", "arange", "as_tensor", "bincount", "device", "empty",
    "empty_like", "equal", "eye", "from_numpy", "full", "full_like", "is_tensor", "isclose",
    "linspace", "nonzero", "numel", "ones", "ones_like", "tensor", "zeros", "zeros_like",
]  # fmt: skip


class device(str):
    """Where tensors live. The CPU is the one device."""

    def __new__(cls, name: str = "cpu") -> "device":
        if name not in ("cpu", "cpu:0"):
            raise ValueError(f"the device {name!r} is not available: the one device is 'cpu'")
        return super().__new__(cls, "cpu")

    @property
    def type(self) -> str:
        return "cpu"


CPU = device()


def created(
    value: Value, default: Any, dtype: Any = None, requires_grad: bool = False, device: Any = None
) -> Tensor:
    """Finish a new tensor with the options that every factory takes."""
    if device is not None:
        type(CPU)(device)
    return wrap(value).astype(dtype or default).requires_grad_(requires_grad)


def shape_from(given: tuple[Any, ...], options: dict[str, Any]) -> tuple[int, ...]:
    """The shape in `f(2, 3)`, `f((2, 3))` or `f(size=(2, 3))`."""
    return sizes(given or [options.pop("size", ())])


def like(factory: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The `_like` form of a factory, which takes its shape and dtype from a tensor."""

    def make(x: Tensor, *args: Any, dtype: Any = None, **options: Any) -> Tensor:
        return factory(x.shape, *args, dtype=dtype or x.dtype, **options)

    return named(make, f"{factory.__name__}_like")


@named
def tensor(data: Any, dtype: Any = None, **options: Any) -> Tensor:
    """A new leaf with a copy of `data`. Like every factory it takes `requires_grad`."""
    value = value_from(data, dtype)
    return created(value, value.dtype, **options)


def from_numpy(array: Array) -> Tensor:
    """A tensor that shares the array's memory. A read-only array is copied."""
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


def _typed(given: tuple[Any, ...], dtype: Any) -> Tensor:
    if len(given) == 1 and not isinstance(given[0], int | np.integer | Size):
        return tensor(given[0], dtype)
    return zeros(*given or [0], dtype=dtype)


def FloatTensor(*data: Any) -> Tensor:
    """A float32 tensor of a list of values; or, for integers or a shape, zeros of that size."""
    return _typed(data, float32)


def LongTensor(*data: Any) -> Tensor:
    """Like `FloatTensor`, in int64."""
    return _typed(data, int64)


@named
def full(size: Any, fill_value: Any, dtype: Any = None, **options: Any) -> Tensor:
    filled = compute(_filled, tensor_from(fill_value, dtype), shape=sizes([size]))
    return created(filled._value, filled.dtype, **options)


def _filled(value: Array, *, shape: tuple[int, ...]) -> Array:
    return np.broadcast_to(value, shape).copy()


@named
def zeros(*size: Any, dtype: Any = None, **options: Any) -> Tensor:
    dtype = dtype or float32
    return created(np.zeros(shape_from(size, options), dtype), dtype, **options)


@named
def ones(*size: Any, dtype: Any = None, **options: Any) -> Tensor:
    return full(shape_from(size, options), 1, dtype or float32, **options)


empty = named(zeros, "empty")
zeros_like, ones_like, full_like, empty_like = like(zeros), like(ones), like(full), like(empty)


@named
def eye(n: int, m: int | None = None, **options: Any) -> Tensor:
    return created(np.eye(n, m, dtype=bool), float32, **options)


@named
def arange(start: Any = 0, end: Any = None, step: Any = 1, **options: Any) -> Tensor:
    start, end = (0, start) if end is None else (start, end)
    values = np.arange(np.asarray(start).item(), np.asarray(end).item(), np.asarray(step).item())
    return created(values, float32 if values.dtype.kind == "f" else int64, **options)


@named
def linspace(start: float, end: float, steps: int, **options: Any) -> Tensor:
    return created(np.linspace(float(start), float(end), steps), float32, **options)


def _numbers(data: Any) -> Array:
    return tensor_from(data)._array


def bincount(x: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each integer occurs, or the sum of its weights."""
    if weights is not None and weights.requires_grad:
        raise RuntimeError("bincount has no gradient: detach() the weights")
    counts = np.bincount(_numbers(x), None if weights is None else _numbers(weights), minlength)
    return created(counts, int64 if weights is None else weights.dtype)


@method
def allclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    return bool(np.allclose(_numbers(a), _numbers(b), rtol, atol, equal_nan))


@method
def equal(a: Any, b: Any) -> bool:
    """Whether the shapes and all the elements are the same."""
    return bool(np.array_equal(_numbers(a), _numbers(b)))


@method
def numel(x: Tensor) -> int:
    return int(x._storage.contents.size)


@method
def nonzero(x: Tensor) -> Tensor:
    """One row for the position of each element that is not 0."""
    return wrap(np.argwhere(x._array))


@method
def isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Tensor:
    return wrap(np.asarray(np.isclose(_numbers(a), _numbers(b), rtol, atol)))


def is_tensor(value: object) -> bool:
    return isinstance(value, Tensor)


def _target_dtype(*targets: Any, dtype: Any = None, device: Any = None) -> Any:
    """The dtype, if any, that the arguments of `.to(...)` ask for."""
    for target in (*targets, device):
        if isinstance(target, str):
            type(CPU)(target)
        elif target is FloatTensor or target is LongTensor:
            dtype = target([]).dtype
        elif target is not None:
            dtype = target.dtype if isinstance(target, Tensor) else target
    return dtype


target_dtype = named(_target_dtype, "to")


@method
def to(x: Tensor, *targets: Any, **options: Any) -> Tensor:
    """x in the dtype given, or in that of another tensor. The device "cpu" changes nothing."""
    return x.astype(target_dtype(*targets, **options) or x.dtype)


@method
def size(x: Tensor, dim: int | None = None) -> Any:
    return Size(x.shape) if dim is None else x.shape[dim]


def _converter(dtype: Any) -> Callable[[Tensor], Tensor]:
    return lambda x: x.astype(dtype)


def _sibling(factory: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, *args, dtype=None, **options: factory(*args, dtype=dtype or x.dtype, **options)


for _name, _dtype in {
    "float": float32,
    "double": float64,
    "long": int64,
    "int": "i4",
    "bool": bool,
}.items():
    method(named(_converter(_dtype), _name))
for _factory in (zeros, ones, full, tensor):
    method(named(_sibling(_factory), f"new_{_factory.__name__}"))
methods(
    type=lambda x, dtype: to(x, dtype),
    type_as=lambda x, other: to(x, other),
    cpu=lambda x: x,
    dim=lambda x: x.ndim,
    nelement=numel,
    is_floating_point=lambda x: x.dtype.kind == "f",
)
Tensor.device = CPU  # type: ignore[attr-defined]
