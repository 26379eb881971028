"""Tensor: a Storage for its values, and the node that says how they were made.

Its other methods, from `exp` to `tolist`, and its operators are listed in ops/methods.py.
"""

import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array, cast
from ..arrays.dtypes import DType, checked, default, float64
from ..arrays.layout import Layout
from ..arrays.size import Size, values_or_zeros
from ..caller import warn
from .executor import Value
from .graph import Node
from .modes import mode
from .storage import Storage

if TYPE_CHECKING:  # tools see a base class; at run time its members are copied onto Tensor
    from ..ops.methods import Methods
else:
    Methods = object


class Tensor(Methods):
    """An n-dimensional array that can remember the operations that made it, for gradients.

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
        data = values_or_zeros(given)
        dtype = dtype or (None if _has_dtype(data) else default.float)
        self._storage = Storage(value_from(data, dtype))
        self._layout = self._history = self._grad = self._origin = None
        self.requires_grad = requires_grad

    @property
    def _value(self) -> Value:
        """The present value, which may be pending."""
        return self._storage.value

    @property
    def _array(self) -> Array:
        """The present numbers."""
        return mode.executor.read(self._value)

    @property
    def _node(self) -> Node | None:
        """This tensor's place in the graph; None unless a gradient is required."""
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
        """The length of each axis."""
        return Size(self._storage.contents.shape)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._storage.contents.shape)

    @property
    def dtype(self) -> DType:
        """The type of the elements, as a NumPy dtype."""
        dtype: DType = self._storage.contents.dtype
        return dtype

    def detach(self) -> "Tensor":
        """The same values, outside the graph. A write to either tensor shows in both."""
        detached = wrap(None)
        detached._storage, detached._layout = self._storage, self._layout
        return detached

    @property
    def requires_grad(self) -> bool:
        """Whether `backward()` finds gradients for this tensor, or passes them through it."""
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
            node.owner, node.hooks = weakref.ref(self), vars(self).pop("_hooks", ())
            self._origin = None

    @property
    def grad_fn(self) -> Node | None:
        """The node of the operation that made this tensor, if that is in the graph."""
        return self._node if self._node and self._node.op else None

    @property
    def is_leaf(self) -> bool:
        """Whether no operation in the graph made this tensor, as with a parameter."""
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

    def _node_for(self, action: str) -> Node:
        """The node, without which `action` is an error."""
        if self._node is None:
            raise RuntimeError(
                f"{action} needs a tensor that requires a gradient. Compute it outside no_grad, "
                "from a tensor made with requires_grad=True."
            )
        return self._node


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
        return array.astype(default.float)
    return cast(array, checked(array.dtype))


def _without_tensors(data: Any) -> Any:
    if isinstance(data, list | tuple) and not {*map(type, data)} <= {float, int}:
        return [_without_tensors(item) for item in data]
    if not isinstance(data, Tensor):
        return data
    data._warn_of_lost_gradient("a new tensor", "tn.stack")
    return data.numpy()


def _has_dtype(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return bool(data) and _has_dtype(data[0])
    return hasattr(data, "dtype")


def tensor_from(data: Any, dtype: Any = None) -> Tensor:
    """`data` itself if it is a Tensor of the right dtype, and otherwise a Tensor of it."""
    if isinstance(data, Tensor):
        return data if dtype is None else data.astype(dtype)
    return wrap(value_from(data, dtype))
