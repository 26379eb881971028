"""Tensor: a Storage for its values, and the node that says how they were made.

The mathematical methods are in `ops`, which attaches them with `@method`.
"""

import math
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from ..arrays import Array, cast
from .dtypes import DType, checked, float32, float64
from .executor import Value
from .graph import Node
from .layout import Layout
from .modes import mode, warn
from .storage import Storage

F = TypeVar("F", bound=Callable[..., Any])


class Handle(NamedTuple):
    """Returned when a hook is registered: `remove()` takes it off again."""

    remove: Callable[[], object]


class Size(tuple[int, ...]):
    """The shape of a Tensor: a tuple that a constructor will not mistake for values."""

    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        part = tuple.__getitem__(self, index)
        return Size(part) if type(index) is slice else part

    def __add__(self, other: Any) -> Any:
        return Size(tuple.__add__(self, other))

    def numel(self) -> int:
        return math.prod(self)


class Tensor:
    """An n-dimensional array that can record the operations done to it.

    `data` is copied. Python numbers become float32, as in PyTorch; arrays keep their dtype.
    Several integers, or another tensor's shape, are the sizes of a tensor of zeros.
    """

    __slots__ = ("__dict__", "__weakref__", "_grad", "_history", "_layout", "_origin", "_storage")
    __array_priority__ = 100
    _storage: Storage
    _layout: Layout
    _history: Node | None  # read it as `_node`, which is up to date in a view too
    _grad: "Tensor | None"
    _origin: Any  # for a view, the tensor that it was cut from: see ops/views.py

    def __init__(self, *given: Any, requires_grad: bool = False, dtype: Any = None) -> None:
        data = _values_or_zeros(given)
        self._storage = Storage(value_from(data, dtype or (None if _has_dtype(data) else float32)))
        self._layout = self._history = self._grad = self._origin = None
        self.requires_grad = requires_grad

    @property
    def _value(self) -> Value:
        return self._storage.value

    @property
    def _array(self) -> Array:
        """The present numbers."""
        return mode.executor.read(self._value)

    @property
    def _node(self) -> Node | None:
        """None unless a gradient is required."""
        if self._origin and self._origin.base._history is not self._origin.node:
            self._origin.follow(self)
        return self._history

    def _rebase(self, node: Node | None) -> None:
        """Take the node of a value that has been written. `retain_grad` follows the tensor."""
        if node and self._history and node is not self._history:
            node.owner, self._history.owner = self._history.owner, None
        self._history = node

    @property
    def shape(self) -> Size:
        return Size(self._storage.contents.shape)

    @property
    def ndim(self) -> int:
        return len(self._storage.contents.shape)

    @property
    def dtype(self) -> DType:
        dtype: DType = self._storage.contents.dtype
        return dtype

    def detach(self) -> "Tensor":
        """The same values, outside the graph. A write to either tensor shows in both."""
        detached = wrap(None)
        detached._storage, detached._layout = self._storage, self._layout
        return detached

    @property
    def data(self) -> "Tensor":
        """`detach()`. Assigning a tensor to it makes this one share that one's Storage."""
        return self.detach()

    @data.setter
    def data(self, new: Any) -> None:
        if not isinstance(new, Tensor):
            new = tensor_from(new, self.dtype if self.dtype.kind == "f" else None)
        if self.requires_grad and new.dtype.kind != "f":
            raise TypeError(f"a tensor that requires a gradient cannot hold {new.dtype} data")
        if new._storage is not self._storage:  # as it is at the end of `x.data += y`
            self._storage, self._layout, self._origin = new._storage, new._layout, None

    @property
    def requires_grad(self) -> bool:
        return self._node is not None

    @requires_grad.setter
    def requires_grad(self, required: bool) -> None:
        if bool(required) == (self._node is not None):
            return
        if not self.is_leaf:
            raise RuntimeError("only a leaf can stop requiring a gradient: use detach()")
        if required and self.dtype.kind != "f":
            raise TypeError(f"only floats can require a gradient, not {self.dtype}: use .float()")
        if self._node and self._node.hooks:  # kept for when it requires a gradient again
            vars(self)["_hooks"] = self._node.hooks
        node = self._history = Node() if required else None
        if node:
            node.owner, node.hooks, self._origin = (
                weakref.ref(self),
                vars(self).pop("_hooks", ()),
                None,
            )

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        self.requires_grad = requires_grad
        return self

    @property
    def grad_fn(self) -> Node | None:
        """The node of the operation that made this tensor, if that was recorded."""
        return self._node if self._node and self._node.op else None

    @property
    def is_leaf(self) -> bool:
        return self.grad_fn is None

    @property
    def grad(self) -> "Tensor | None":
        """The sum of the gradients that `backward()` has found for this tensor."""
        if self._grad is None and self._node and not self._node.owner:
            warn(
                "this tensor is not a leaf, so backward() does not fill its .grad. Call "
                "retain_grad() on it, or make it a leaf: (tn.ones(2) * 0.01).requires_grad_()."
            )
        return self._grad

    @grad.setter
    def grad(self, value: Any) -> None:
        if value is not None:
            value = value if isinstance(value, Tensor) else Tensor(value, dtype=self.dtype)
            if (value.shape, value.dtype) != (self.shape, self.dtype):
                raise ValueError(
                    f"the gradient of a {self.dtype} tensor of shape {self.shape} must match it, "
                    f"but is {value.dtype} of shape {value.shape}"
                )
        self._grad = value

    def _clear_grad(self, set_to_none: bool) -> None:
        if set_to_none:
            self._grad = None
        elif self._grad is not None:
            self._grad._history = self._grad._origin = None
            self._grad._storage.write(mode.executor.run(np.zeros_like, (self._grad._value,), {}))

    def _recorded(self, action: str) -> Node:
        if self._node is None:
            raise RuntimeError(
                f"{action} needs a tensor that requires a gradient. Compute it outside no_grad, "
                "from a tensor made with requires_grad=True."
            )
        return self._node

    def retain_grad(self) -> None:
        """Have `backward()` fill `.grad` even though this is not a leaf."""
        self._recorded("retain_grad()").owner = weakref.ref(self)

    def register_hook(self, hook: Callable[["Tensor"], "Tensor | None"]) -> Handle:
        """Call `hook(gradient)` in each backward pass. What it returns replaces the gradient."""
        node = self._recorded("register_hook()")
        node.hooks += (hook,)
        return Handle(lambda: setattr(node, "hooks", tuple(h for h in node.hooks if h is not hook)))

    def numpy(self) -> np.ndarray[Any, Any]:
        """A read-only snapshot of the values."""
        snapshot = np.asarray(self._array).view()
        snapshot.flags.writeable = False
        return snapshot

    def item(self) -> Any:
        """The one value, as a Python number."""
        if self._storage.contents.size != 1:
            raise ValueError(
                f"a tensor of shape {self.shape} is not one number: index it, reduce it "
                "(sum, mean, any, all) or use tolist()"
            )
        return np.asarray(self._array).item()

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def _warn_of_lost_gradient(self, made: str, fix: str) -> None:
        if mode.grad_enabled and self._node and not self._node.freed:
            warn(
                f"making {made} of a Tensor that requires a gradient drops the gradient. To keep "
                f"it, use {fix}; to mean that, use .item() or .detach()."
            )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        if self.requires_grad:
            raise TypeError(
                "making a NumPy array of a Tensor that requires a gradient would drop the "
                "gradient. Use .detach() or .numpy() to mean that, or tn.stack to join Tensors."
            )
        return np.array(self.numpy(), dtype, copy=copy)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __float__(self) -> float:
        self._warn_of_lost_gradient("a Python number", "tn functions in place of math's")
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        if self.dtype.kind == "f" or self._storage.contents.size != 1:
            raise TypeError(f"only one integer can be an index, not {self.dtype} {self.shape}")
        return int(self)

    def __len__(self) -> int:
        if not (shape := self._storage.contents.shape):
            raise TypeError("a 0-d tensor has no length: use item()")
        return int(shape[0])

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[i] for i in range(len(self)))

    __hash__ = object.__hash__  # by identity, although == compares elements

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec or not self.shape else repr(self)

    def __repr__(self) -> str:
        parts = [np.array2string(self.numpy(), precision=4, separator=", ", prefix="tensor(")]
        if self.dtype.name not in ("float32", "int64", "bool"):
            parts.append(f"dtype={self.dtype}")
        if self.requires_grad:
            parts.append(f"grad_fn={self.grad_fn}" if self.grad_fn else "requires_grad=True")
        return f"tensor({', '.join(parts)})"

    def __getstate__(self) -> tuple[Any, ...]:
        return np.asarray(self._array), self.requires_grad, self._grad, vars(self)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Tensor.__init__(self, state[0], requires_grad=state[1])
        self._grad = state[2]
        vars(self).update(state[3])

    if TYPE_CHECKING:  # what `ops` attaches
        _Binary = Callable[["Tensor", Any], "Tensor"]
        __add__: ClassVar[_Binary]
        __radd__: ClassVar[_Binary]
        __sub__: ClassVar[_Binary]
        __rsub__: ClassVar[_Binary]
        __mul__: ClassVar[_Binary]
        __rmul__: ClassVar[_Binary]
        __truediv__: ClassVar[_Binary]
        __rtruediv__: ClassVar[_Binary]
        __floordiv__: ClassVar[_Binary]
        __mod__: ClassVar[_Binary]
        __pow__: ClassVar[_Binary]
        __rpow__: ClassVar[_Binary]
        __matmul__: ClassVar[_Binary]
        __and__: ClassVar[_Binary]
        __or__: ClassVar[_Binary]
        __lt__: ClassVar[_Binary]
        __le__: ClassVar[_Binary]
        __gt__: ClassVar[_Binary]
        __ge__: ClassVar[_Binary]
        __eq__: ClassVar[_Binary]  # type: ignore[assignment]
        __ne__: ClassVar[_Binary]  # type: ignore[assignment]
        __getitem__: ClassVar[_Binary]
        __setitem__: ClassVar[Callable[["Tensor", Any, Any], None]]
        __neg__: ClassVar[Callable[["Tensor"], "Tensor"]]
        __invert__: ClassVar[Callable[["Tensor"], "Tensor"]]

        def __getattr__(self, name: str) -> Callable[..., "Tensor"]: ...


def wrap(value: Value, node: Node | None = None) -> Tensor:
    """A Tensor around a value that nobody will change, without copying it."""
    tensor = object.__new__(Tensor)
    tensor._storage, tensor._history = Storage(value), node
    tensor._layout = tensor._grad = tensor._origin = None
    return tensor


def value_from(data: Any, dtype: Any = None) -> Value:
    """A value of `data` that its owner cannot change."""
    if isinstance(data, Tensor):
        return (data if dtype is None else data.detach().astype(dtype))._value
    if getattr(data, "is_traced", False):  # a traced array
        return data if dtype is None else cast(data, checked(dtype))
    items = _without_tensors(data)
    array = np.array(items, dtype)
    if dtype is None and array.dtype == float64 and not _has_dtype(items):
        return array.astype(float32)
    return cast(array, checked(array.dtype))


def _without_tensors(data: Any) -> Any:
    if isinstance(data, list | tuple) and not {*map(type, data)} <= {float, int}:
        return [_without_tensors(item) for item in data]
    if not isinstance(data, Tensor):
        return data
    data._warn_of_lost_gradient("a new tensor", "tn.stack")
    return data.numpy()


def _values_or_zeros(given: tuple[Any, ...]) -> Any:
    """What the arguments of `Tensor` stand for."""
    if len(given) == 1 and isinstance(given[0], int | np.integer):
        n = given[0]
        raise TypeError(f"Tensor({n}) is ambiguous: write tn.zeros({n}) or tn.tensor({float(n)})")
    if len(given) == 1 and not isinstance(given[0], Size):
        return given[0]
    size = given[0] if len(given) == 1 else given or (0,)
    if not all(isinstance(n, int | np.integer) for n in size):
        raise TypeError(f"Tensor takes sizes or one list of values, not {len(given)} values")
    return np.zeros(size, float32)


def _has_dtype(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return bool(data) and _has_dtype(data[0])
    return hasattr(data, "dtype")


def tensor_from(data: Any, dtype: Any = None) -> Tensor:
    """`data` itself if it is a Tensor of the right dtype, and otherwise a Tensor of it."""
    if isinstance(data, Tensor):
        return data if dtype is None else data.astype(dtype)
    return wrap(value_from(data, dtype))


def method(function: F, *names: str) -> F:
    """Make a function of a tensor a method of Tensor too, under its own name or under `names`."""
    for name in names or [function.__name__]:
        setattr(Tensor, name, function)
    return function
