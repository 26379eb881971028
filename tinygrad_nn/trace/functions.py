"""What NumPy's functions do on traced arrays: find the shape and dtype, and record a call.

Those named here are recorded in a few standard forms. Any other is tried out in NumPy.
"""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .. import arrays
from ..arrays import Array, Index, Shape, Window
from ..arrays.contraction import letters
from ..ops.scan import Scan, scan_flat
from ..tree import leaves
from .traced import Trace, Traced, refuse_read, refuse_write, substituted

FIXED_POWERS = (1, 2, 3, 4, 0.5, -0.5, -1, -2)  # exponents that stay in the graph as they are
_ARRAY_LIKE: Any = list, np.ndarray, Traced, bool, np.bool
_HELPERS = [arrays.first_max, arrays.stabilised, arrays.softplus]
_HELPERS += [arrays.convolve, arrays.convolve_back, arrays.correlate]
_broadcast = functools.lru_cache(1024)(np.broadcast_shapes)


def _hollow(x: Array) -> Array:
    """An array of x's shape and dtype that takes no memory, on which to try a view."""
    return np.broadcast_to(np.zeros((), x.dtype), x.shape)


def _weak_type(x: Any) -> Any:
    """The dtype, or for a Python number its type, which gives way to any dtype."""
    if hasattr(x, "dtype"):
        return float if getattr(x, "weak", False) else x.dtype
    return type(x) if type(x) in (int, float) else np.asarray(x).dtype


def _ufunc(trace: Trace, ufunc: np.ufunc, *args: Any) -> Traced:
    types = tuple(map(_weak_type, args))
    *dtypes, result = ufunc.resolve_dtypes((*types, None))
    fixed = ufunc is np.power and type(args[1]) in (int, float) and args[1] in FIXED_POWERS
    if fixed and result.kind == "f":
        return trace.record(ufunc, (args[0].astype(result), args[1]), {}, args[0].shape, result)
    operands = tuple(map(trace.lift, args, dtypes))
    node = trace.record(ufunc, operands, {}, _broadcast(*[x.shape for x in operands]), result)
    node.weak = result.kind == "f" and all(kind is int or kind is float for kind in types)
    return node


def _scalars(trace: Trace, x: Traced) -> list[Traced]:
    numbers = [x[i] for i in range(len(x))]
    for number in numbers:
        number.weak = True
    return numbers


def _where(trace: Trace, condition: Any, x: Any, y: Any) -> Traced:
    dtype = np.result_type(*[t(0) if isinstance(t, type) else t for t in map(_weak_type, (x, y))])
    operands = trace.lift(condition, bool), trace.lift(x, dtype), trace.lift(y, dtype)
    return trace.record(np.where, operands, {}, _broadcast(*[x.shape for x in operands]), dtype)


def _same_shape(function: Any) -> Callable[..., Traced]:
    return lambda trace, x: trace.record(function, (x,), {}, x.shape, x.dtype)


def _reduction(function: Any, dtype_of: Callable[[Any], Any]) -> Callable[..., Traced]:
    def reduce(trace: Trace, a: Traced, axis: Any = None, *, keepdims: bool = False) -> Traced:
        axes = tuple(sorted(normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)))
        shape = [1 if i in axes else n for i, n in enumerate(a.shape) if keepdims or i not in axes]
        a = a.astype(dtype_of(a.dtype))
        return trace.record(function, (a,), {"axis": axes, "keepdims": keepdims}, shape, a.dtype)

    return reduce


_sum = _reduction(arrays.total, lambda dtype: np.zeros(1, dtype).sum().dtype)


def _position(extreme: Callable[..., Array]) -> Callable[..., Array]:
    def position(trace: Trace, a: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
        shape = a.shape if axis is None else (a.shape[axis], *[1] * (a.ndim - axis % a.ndim - 1))
        places = np.arange(np.prod(shape, dtype=int)).reshape(shape)
        found = (a == extreme(a, axis, keepdims=True)) | (a != a)
        return np.min(np.where(found, places, places.size), axis, keepdims=keepdims)

    return position


def _helper(function: Any) -> Callable[..., Array]:
    """A function that a reader wants whole, and the compiler in parts."""
    return lambda trace, *args, **options: (
        _tried(trace, function, args, options)
        if trace.for_reading
        else inspect.unwrap(function)(*args, **options)
    )


def _reshape(trace: Trace, a: Traced, shape: Any) -> Traced:
    shape = _hollow(a).reshape(shape).shape
    return a if shape == a.shape else trace.record(np.reshape, (a, shape), {}, shape, a.dtype)


def _reshaping(function: Any) -> Callable[..., Traced]:
    return lambda trace, a, *args, **kw: _reshape(trace, a, function(_hollow(a), *args, **kw).shape)


def _transposing(function: Any) -> Callable[..., Traced]:
    def transpose(trace: Trace, a: Traced, *args: Any, **options: Any) -> Traced:
        axes = function(np.broadcast_to(0, range(a.ndim)), *args, **options).shape
        if axes == tuple(range(a.ndim)):
            return a
        return trace.record(np.transpose, (a, axes), {}, tuple(a.shape[i] for i in axes), a.dtype)

    return transpose


def _broadcast_to(trace: Trace, array: Traced, shape: Any) -> Traced:
    shape = np.broadcast_to(_hollow(array), shape).shape
    if shape == array.shape:
        return array
    return trace.record(np.broadcast_to, (array, shape), {}, shape, array.dtype)


def _filled(value: int) -> Callable[..., Traced]:
    return lambda trace, a, dtype=None, *, shape=None: _broadcast_to(
        trace, trace.lift(value, dtype or a.dtype), a.shape if shape is None else shape
    )


def _flip(trace: Trace, m: Traced, axis: Any = None) -> Array:
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    return m[tuple(slice(None, None, -1 if i in axes else 1) for i in range(m.ndim))]


def _concatenate(trace: Trace, pieces: Sequence[Any], axis: int = 0) -> Traced:
    pieces = [trace.lift(x) for x in pieces]
    dtype = np.result_type(*{x.dtype for x in pieces})
    pieces = tuple(x.astype(dtype) for x in pieces)
    axis = normalize_axis_index(axis, pieces[0].ndim)
    (before, after), *others = {(x.shape[:axis], x.shape[axis + 1 :]) for x in pieces}
    if others:
        raise ValueError(f"the shapes may differ only along axis {axis}")
    shape = (*before, sum(x.shape[axis] for x in pieces), *after)
    return trace.record(np.concatenate, (pieces, axis), {}, shape, dtype)


def _contract(trace: Trace, a: Any, b: Any, *, spec: str) -> Traced:
    dtype = np.result_type(a.dtype, b.dtype)
    left, right, out = letters(spec)
    size = dict(zip(left + right, a.shape + b.shape))
    operands = trace.lift(a, dtype), trace.lift(b, dtype)
    return trace.record(arrays.contract, operands, {"spec": spec}, [size[c] for c in out], dtype)


def _standard_index(trace: Trace, index: Index, shape: Shape) -> Index:
    """The index with each array as traced int64 positions, which are checked to be in range."""
    parts: list[Any] = []
    for part in index:
        if isinstance(part, _ARRAY_LIKE):
            part = part if type(part) is Traced else np.asarray(part)
            if part.dtype == bool and (type(part) is Traced or not part.ndim):
                refuse_read()
            positions = part.nonzero() if part.dtype == bool else [part]
            parts += [trace.lift(x, np.int64) for x in positions]
        else:
            parts.append(int(part) if isinstance(part, np.integer) else part)
    sized = [part for part in parts if part is not None]
    dots = next((i for i, part in enumerate(sized) if part is ...), len(sized))
    for i, part in enumerate(sized[: len(shape) + 1]):
        if type(part) is Traced and i - (i > dots) < len(shape):
            axis = i if i < dots else len(shape) - len(sized) + i
            n = shape[axis]
            message = f"index {{}} is out of bounds for axis {axis} with size {n}"
            arrays.require((part >= -n) & (part < n), part, error=IndexError, message=message)
    return tuple(parts)


def _picked_shape(x: Array, index: Index) -> Shape:
    return arrays.picked_shape(x.shape, substituted(index, _hollow))


def _gather(trace: Trace, x: Any, *, index: Index) -> Traced:
    x, index = trace.lift(x), _standard_index(trace, index, x.shape)
    return trace.record(arrays.gather, (x,), {"index": index}, _picked_shape(x, index), x.dtype)


def _scatter_add(trace: Trace, *pieces: Any, indices: tuple[Index, ...], shape: Shape) -> Traced:
    options = {"indices": tuple(_standard_index(trace, i, shape) for i in indices), "shape": shape}
    return trace.record(arrays.scatter_add, trace.lifted(pieces), options, shape, pieces[0].dtype)


def _assign(trace: Trace, x: Any, values: Any, *, index: Index) -> Traced:
    x, values = trace.lift(x), trace.lift(values, x.dtype)
    if any(map(arrays.is_mask, index)):  # NumPy will count the places
        index = trace.lifted(index)
    else:
        index = _standard_index(trace, index, x.shape)
        values = _broadcast_to(trace, values, _picked_shape(x, index))
    return trace.record(arrays.assign, (x, values), {"index": index}, x.shape, x.dtype)


def _unfold(trace: Trace, x: Traced, *, window: Window) -> Traced:
    return trace.record(arrays.unfold, (x,), {"window": window}, window.unfolded(x.shape), x.dtype)


def _fold(trace: Trace, x: Traced, *, window: Window, shape: Shape) -> Traced:
    return trace.record(arrays.fold, (x,), {"window": window, "shape": shape}, shape, x.dtype)


def _scan(trace: Trace, *given: Any, scan: Scan) -> Traced:
    size = sum(map(math.prod, scan.shapes(given)))
    return trace.record(scan_flat, trace.lifted(given), {"scan": scan}, [size], given[0].dtype)


def _require(trace: Trace, valid: Any, values: Any, **options: Any) -> None:
    operands = trace.lift(valid), trace.lift(values)
    trace.checks.append(trace.record(arrays.require, operands, options, (), bool))


_STANDARD: dict[object, Callable[..., Any]] = {
    np.where: _where,
    np.astype: lambda trace, x, dtype, copy=True: x.astype(dtype),
    np.round: lambda trace, a: np.rint(a) if a.dtype.kind == "f" else a,
    np.sum: _sum,
    np.max: _reduction(np.max, np.dtype),
    np.min: _reduction(np.min, np.dtype),
    np.argmax: _position(np.max),
    np.argmin: _position(np.min),
    np.reshape: _reshape,
    **{function: _reshaping(function) for function in (np.squeeze, np.expand_dims)},
    **{function: _transposing(function) for function in (np.transpose, np.swapaxes, np.moveaxis)},
    np.ravel: lambda trace, a: a.reshape(-1),
    np.broadcast_to: _broadcast_to,
    np.zeros_like: _filled(0),
    np.ones_like: _filled(1),
    np.flip: _flip,
    np.concatenate: _concatenate,
    np.stack: lambda trace, xs, axis=0: np.concatenate([np.expand_dims(x, axis) for x in xs], axis),
    np.matmul: lambda trace, a, b: arrays.matmul(trace.lift(a), trace.lift(b)),
    np.shape: lambda trace, a: a.shape,
    np.ndim: lambda trace, a: a.ndim,
    np.size: lambda trace, a, axis=None: np.size(_hollow(a), axis),
    arrays.total: _sum,
    arrays.scalars: _scalars,
    **{function: _helper(function) for function in _HELPERS},
    arrays.logistic: _same_shape(arrays.logistic),
    arrays.erf: _same_shape(arrays.erf),
    arrays.contract: _contract,
    arrays.gather: _gather,
    arrays.scatter_add: _scatter_add,
    arrays.assign: _assign,
    arrays.unfold: _unfold,
    arrays.fold: _fold,
    arrays.require: _require,
    scan_flat: _scan,
}


_SHAPED_BY_NUMBERS: set[object] = {
    np.argwhere, np.bincount, np.flatnonzero, np.nonzero, np.unique, np.where,
}  # fmt: skip


class Other(NamedTuple):
    """A call that is not in a standard form: its result, or one of several."""

    function: Callable[..., Any]
    position: int | None = None

    def __call__(self, *args: Any, **options: Any) -> Array:
        result = self.function(*args, **options)
        return result if self.position is None else result[self.position]


def _tried(trace: Trace, function: Any, args: Sequence[Any], options: dict[str, Any]) -> Any:
    """Record any call, learning its shape and dtype from a trial in NumPy."""

    def numbers(x: Array) -> Array:
        return trace.compute([x])[0] if type(x) is Traced else x

    if "out" in options:
        refuse_write()
    with np.errstate(all="ignore"):
        trial = function(*substituted(args, numbers), **substituted(options, numbers))
    if function in _SHAPED_BY_NUMBERS or not all(hasattr(x, "shape") for x in leaves(trial)):
        refuse_read()

    def recorded(x: Array, position: int | None = None) -> Traced:
        return trace.record(Other(function, position), args, options, x.shape, x.dtype)

    args, options = trace.lifted((args, options))
    if hasattr(trial, "shape"):
        return recorded(trial)
    return getattr(trial, "_make", type(trial))([recorded(x, i) for i, x in enumerate(trial)])


@functools.lru_cache(1024)
def _accepts(handler: Callable[..., Any], count: int, names: tuple[str, ...]) -> bool:
    try:
        return bool(inspect.signature(handler).bind(*range(count + 1), **dict.fromkeys(names)))
    except TypeError:
        return False


def _dispatch(trace: Trace, function: Any, args: Sequence[Any], options: dict[str, Any]) -> Any:
    if function in _STANDARD and _accepts(_STANDARD[function], len(args), tuple(options)):
        return _STANDARD[function](trace, *args, **options)
    if type(function) is np.ufunc and function.nout == 1 and not (options or function.signature):
        return _ufunc(trace, function, *args)
    return _tried(trace, function, args, options)


Traced.dispatch = _dispatch
