"""Views and in-place writes, for tensors whose arrays never change.

A View remembers how it was cut from its base. It is cut again when the base has been written,
and a write to it is passed back to the base.
"""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from ..arrays import Array
from .dtypes import RANK
from .graph import Node, Patch
from .modes import mode, recording
from .primitive import Primitive
from .tensor import Tensor, array_from, method, wrap

# The slots that lie under View's properties.
ARRAY_SLOT, NODE_SLOT = vars(Tensor)["_array"], vars(Tensor)["_node"]


@dataclass(slots=True)
class Link:
    """`view = op(base, **options)`, or with no op the base's values outside the graph."""

    base: Tensor
    op: Primitive | None
    options: dict[str, Any]
    recorded: bool
    root: Callable[[], Tensor | None]  # the tensor at the start of a chain of views
    seen: Array  # the root's array when the view was last cut
    heir: list[Tensor]  # takes the root's place if that is given other data


class View(Tensor):
    """A tensor that shows the values of another, as slices, reshapes and `detach()` do."""

    __slots__ = ()
    _link: Link

    @property
    def _array(self) -> Array:
        self._refresh()
        return ARRAY_SLOT.__get__(self)

    @_array.setter
    def _array(self, array: Array) -> None:
        self._pass_back(wrap(array), recorded=False)

    @property
    def _node(self) -> Node | None:
        self._refresh()
        node: Node | None = NODE_SLOT.__get__(self)
        return node

    @_node.setter
    def _node(self, node: Node | None) -> None:
        NODE_SLOT.__set__(self, node)
        if node is not None and node.op is None:  # a new leaf is a tensor of its own
            self._sever()

    def _owns_array(self) -> bool:
        return False

    def _sever(self) -> None:
        self.__class__ = Tensor  # type: ignore[assignment]
        del self._link

    def _refresh(self) -> None:
        link = self._link
        while link.heir:
            (heir,) = link.heir
            link.base = heir if link.base is link.root() else link.base
            link.root, link.heir = lambda heir=heir: heir, heir_of(heir)  # type: ignore[misc]
        root = link.root()
        if root is not None and root._array is link.seen:
            return
        if root is None or not is_alias(self):
            return self._sever()
        with recording(link.recorded):
            cut = link.op(link.base, **link.options) if link.op else wrap(link.base._array)
        ARRAY_SLOT.__set__(self, cut._array)
        if link.recorded:
            NODE_SLOT.__set__(self, cut._node)
        link.seen = root._array

    def _pass_back(self, new: Tensor, recorded: bool) -> None:
        link = self._link
        self._refresh()
        if type(self) is View and not is_alias(self):
            self._sever()
        if type(self) is not View:
            with recording(recorded):
                overwrite(self, new)
            return
        if recorded and not link.recorded and link.op and link.base.requires_grad:
            raise RuntimeError("this view was made under no_grad, so write to it under no_grad")
        with recording(recorded and link.recorded):
            # A view only moves numbers, so its derivative rule is also the way back.
            rule = link.op and link.op.rule(0)
            back = rule(new, None, link.base, **link.options) if rule else new
            if isinstance(back, Patch):
                link.seen = None
                ARRAY_SLOT.__set__(self, None)  # let go of the base's array, to spare a copy
                link.base[back.where] = back.values
            elif back.shape == link.base.shape:
                overwrite(link.base, back)
            else:
                raise RuntimeError("cannot write to an expanded tensor: clone() it first")
        self._refresh()
        if recorded and not link.recorded:
            NODE_SLOT.__set__(self, new._node)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return object.__new__, (Tensor,), self.__getstate__()


def _as_in_pytorch(view: Tensor) -> tuple[Array, Array]:
    """Empty arrays that lie in memory as PyTorch would lay out a view's base, and the view."""
    cuts = []
    while isinstance(view, View) and view._link.root() is not None:
        cuts.append(view._link)
        view = view._link.base
    before = after = np.empty(view.shape, bool)
    for link in reversed(cuts):
        before, after = after, link.op.forward(after, **link.options) if link.op else after
    return before, np.asarray(after)


def is_alias(view: Tensor) -> bool:
    """Whether PyTorch would share memory here: reshaping scattered values makes a copy."""
    link = view._link
    if not (link.op and link.op.name == "reshape" and isinstance(link.base, View)):
        return True
    before, after = _as_in_pytorch(view)
    return after.size < 2 or np.may_share_memory(before, after)


@method
def is_contiguous(x: Tensor) -> bool:
    return not isinstance(x, View) or bool(_as_in_pytorch(x)[1].flags.c_contiguous)


def heir_of(root: Tensor) -> list[Tensor]:
    if not hasattr(root, "_heir"):
        root._heir = []
    return root._heir


def release_views(x: Tensor) -> None:
    """Hand the views of x to an heir that holds its present values, so that they keep those."""
    if hasattr(x, "_heir"):
        heir = wrap(x._array, x._node)
        x._heir.append(heir)
        del x._heir
        if hasattr(x, "_twin"):
            _pair(heir, x._twin)
            del x._twin


def set_data(x: Tensor, value: Any) -> None:
    """`x.data = value`. As in PyTorch, this ends all sharing with views."""
    array = array_from(value, None if isinstance(value, Tensor) or x.dtype.kind != "f" else x.dtype)
    if isinstance(value, View) and value._link.base is x and not value._link.op:
        return  # the end of `x.data += y`
    if x.requires_grad and array.dtype.kind != "f":
        raise TypeError(f"a tensor that requires a gradient cannot hold {array.dtype} data")
    if isinstance(x, View):
        x._sever()
    release_views(x)
    x._assign(array)


Tensor.data = property(  # type: ignore[assignment]
    lambda x: view_of(x, None), set_data, doc="The values, to read or write outside the graph."
)


def root_of(x: Tensor) -> Tensor:
    """The tensor at the start of a chain of views, as far as the chain keeps it alive."""
    if type(x) is View and type(x._link.base) not in weakref.ProxyTypes:
        return cast(Tensor, x._link.root())
    return x


def source_of(x: Tensor) -> Tensor:
    """Like `root_of`, but on through a `detach()`, to a computed tensor that is still alive."""
    while type(x) is View and (root := x._link.root()) is not None:
        x = root
    return x


def view_of(base: Tensor, op: Primitive | None, **options: Any) -> Tensor:
    """`op(base, **options)`, as a view."""
    view = op.apply((base,), options) if op else wrap(base._array)
    root = root_of(base)
    recorded = op is not None and mode.recording
    view._link = Link(base, op, options, recorded, weakref.ref(root), root._array, heir_of(root))
    view.__class__ = View
    return view


@method
def detach(x: Tensor) -> Tensor:
    """The same values, outside the graph."""
    if not x.grad_fn:
        return view_of(x, None)
    cuts = []
    while isinstance(x, View) and x._link.op and is_alias(x):
        cuts.append(x._link)
        x = x._link.base
    if x.grad_fn and not hasattr(x, "_twin"):
        _pair(x, view_of(x, None))
    view = view_of(getattr(x, "_twin", x), None)
    for link in reversed(cuts):
        view = view_of(view, link.op, **link.options)
    return view


def _pair(x: Tensor, twin: Tensor) -> None:
    """Let `twin` follow x, but weakly, so that the graph of x is freed while the values live on."""
    x._twin, link = twin, twin._link
    link.base, link.root, link.seen, link.heir = weakref.proxy(x), weakref.ref(x), None, []
    heir_of(x)
    update_twin(x)


def update_twin(x: Tensor) -> None:
    """Call this after giving x another array, since x may be gone when its twin is next read."""
    if isinstance(twin := getattr(x, "_twin", None), View):
        twin._refresh()


def check_writable(x: Tensor) -> None:
    if mode.recording and x.requires_grad and x.is_leaf:
        raise RuntimeError(
            "a leaf that requires a gradient cannot be changed in place while operations are "
            "recorded: do it inside `with tn.no_grad():`"
        )


def overwrite(x: Tensor, new: Tensor) -> Tensor:
    """Make `x` stand for `new`: how every in-place operation ends."""
    check_writable(x)
    if new.shape != x.shape or RANK[new.dtype.kind] > RANK[x.dtype.kind]:
        raise ValueError(
            f"a {new.dtype} result of shape {new.shape} does not fit in place in {x.dtype} of "
            f"shape {x.shape}: write `x = x + y` for `x += y`"
        )
    new = new if new.dtype == x.dtype else new.astype(x.dtype)
    if isinstance(x, View):
        x._pass_back(new, mode.recording)
    else:
        if mode.recording:
            if x._node and new._node and x._node is not new._node:  # retain_grad follows the tensor
                new._node.keeper, x._node.keeper = x._node.keeper, None
            x._node = new._node
        x._assign(new._array)
    update_twin(x)
    return x
