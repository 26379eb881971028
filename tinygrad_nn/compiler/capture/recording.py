"""Runs a function once on traced arrays, and works out what it did to the tensors."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array
from ...autograd.graph import Node
from ...autograd.primitive import Primitive
from ...autograd.tensor import Tensor, wrap
from ...autograd.views import ARRAY_SLOT, NODE_SLOT, View, heir_of, root_of
from ...trace import Formulas, Number, Trace, Traced
from ...tree import map_leaves
from ..graph import Graph
from . import trust
from .guards import Place, Snapshot

_NO_WAY_BACK = (
    "backward() cannot go through the result of a compiled function. Put the loss and its "
    "backward() inside the function, or detach() the result."
)


def _refuse(gradient: Tensor) -> None:
    raise RuntimeError(_NO_WAY_BACK)


# The history of every compiled result that would have had one. A gradient that reaches it raises.
COMPILED = Node(Primitive(np.copy, (), "compiled"))
COMPILED.hooks, COMPILED.spent = (_refuse,), _NO_WAY_BACK


class Lifted(NamedTuple):
    """A tensor as it was before the call, and the input that stands in for its array."""

    tensor: Tensor
    source: str
    input: Traced
    array: Array
    node: Node | None
    grad: Tensor | None
    heir: list[Tensor]  # filled if the call gives the tensor other `.data`


class Recording:
    """Use it as `record`, then `finish` with the outputs of `graph`; or `roll_back` on an error."""

    def __init__(self, snapshot: Snapshot, substitute: bool) -> None:
        self.snapshot, self.substitute, self.trace = snapshot, substitute, Trace()
        self.formulas = Formulas(self.trace)
        self.impure = snapshot.opaque  # why the call cannot be replayed
        self.lifted: dict[int, Lifted] = {}
        self.swapped: list[tuple[Place, Any, Any]] = []  # (where, what was there, its stand-in)

    def _stand_in(self) -> None:
        snapshot = self.snapshot
        for tensor, place in sorted(
            snapshot.tensors.values(), key=lambda x: isinstance(x[0], View)
        ):
            self._lift(tensor, place.source)
        for item in list(self.lifted.values()):
            if item.grad is not None and not isinstance(item.grad, View):
                self._lift(item.grad, f"{item.source}._grad")
        if self.substitute and not self.impure:
            for place in snapshot.arrays:
                self._swap(place, self.trace.input(place.get()))
            for place in snapshot.floats:
                if place.put and place.identity in snapshot.varying:
                    self._swap(place, self.formulas.number(place.source, place.get()))

    def _lift(self, tensor: Tensor, source: str) -> None:
        if id(tensor) in self.lifted:  # a gradient that is also reached in another way
            self.impure = self.impure or "it holds a .grad under another name too"
            return
        root = self.lifted.get(id(root_of(tensor)))
        if root is not None:  # a view of a lifted tensor: it is an input of its own until a write
            ARRAY_SLOT.__set__(root.tensor, root.array)
        array = tensor._array
        node = self.trace.input(array)
        self.lifted[id(tensor)] = Lifted(
            tensor, source, node, array, tensor._node, tensor._grad, heir_of(tensor)
        )
        ARRAY_SLOT.__set__(tensor, node)
        if root is not None:
            ARRAY_SLOT.__set__(root.tensor, root.input)
            tensor._link.seen = root.input

    def _swap(self, place: Place, stand_in: Any) -> None:
        assert place.put
        self.swapped.append((place, place.get(), stand_in))
        place.put(stand_in)

    def _unswap(self) -> None:
        for place, value, stand_in in self.swapped:
            try:
                untouched = place.get() is stand_in
            except (LookupError, AttributeError, TypeError, ValueError):
                untouched = False
            if untouched and place.put:
                place.put(value)
            else:
                self.impure = self.impure or f"it changes {place.label}"

    def record(self, function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> None:
        try:
            self._stand_in()
            result = function(*args, **kwargs)
        finally:
            self._unswap()
        # Each tensor of the result is made anew, unless it was there before the call.
        self.results: list[tuple[Any, Traced | None]] = []
        self.template = map_leaves(self._result, result)

    def _result(self, leaf: Any) -> int:
        node = None
        if type(leaf) is Traced:
            leaf, node = None, leaf
        elif type(leaf) is Number:
            leaf = leaf.pinned()
        elif isinstance(leaf, Tensor) and id(leaf) not in self.lifted:
            leaf, node = Made(leaf.requires_grad), self.trace.lift(leaf._array)
        elif not isinstance(leaf, (Tensor, *trust.CONSTANTS)):
            self.impure = self.impure or f"it returns a {type(leaf).__name__}"
        self.results.append((leaf, node))
        return len(self.results) - 1

    def collect(self) -> Graph:
        """Find the outputs: the results, lifted tensors that changed, and new ones still alive."""
        self.written: list[tuple[Lifted, Traced]] = []
        self.created: dict[int, tuple[Tensor, Traced]] = {}
        for item in self.lifted.values():
            now = ARRAY_SLOT.__get__(item.tensor)
            if isinstance(item.tensor, View):
                root = self.lifted.get(id(root_of(item.tensor)))
                if now is not item.input or (root and root.tensor._array is not root.input):
                    self.impure = self.impure or "it writes to a view that it is given"
            elif now is not item.input:
                self.written.append((item, self.trace.lift(now)))
        for holder, _ in self.trace.holders:
            tensor = holder()
            if tensor is None or id(tensor) in self.lifted or type(tensor._array) is not Traced:
                continue
            if isinstance(tensor, View):
                self.snapshot.views.append(tensor)
            else:
                self.created[id(tensor)] = tensor, tensor._array
        outputs: list[tuple[Traced, Traced | None]] = [
            (node, None) for _, node in self.results if node is not None
        ]
        for item, node in self.written:
            fits = (node.shape, node.dtype) == (item.input.shape, item.input.dtype)
            self.impure = self.impure or (
                "" if fits else "it changes the shape or dtype of a tensor"
            )
            outputs.append((node, item.input if fits else None))
        outputs += [(node, None) for _, node in self.created.values()]
        self.order = sorted(range(len(outputs)), key=lambda i: outputs[i][0].number)
        return Graph([outputs[i] for i in self.order], self.trace.checks)

    def check_effects(self, args: list[Any], kwargs: dict[str, Any]) -> None:
        """After `finish`: decide whether the call did more than a replay would do."""
        if self.impure:
            return
        changed = self.snapshot.first_change(args, kwargs)
        for tensor, place in self.snapshot.tensors.values():
            changed = changed or ("" if place.get() is tensor else place.label)
        grads = [
            item.tensor._grad for item in self.lifted.values() if item.tensor._grad is not item.grad
        ]
        new_grads = [id(grad) for grad in grads if grad is not None]
        if len(self.created.keys() & new_grads) < len(new_grads):
            changed = changed or "a .grad to a tensor that it does not compute"
        self.impure = changed and f"it changes {changed}"
        for tensor, place in self.snapshot.tensors.values():
            had = self.lifted[id(tensor)].grad is not None
            check = f"{place.source}._grad is {'not None' if had else 'None'}"
            self.snapshot.checks[check] = f"whether {place.label} has a .grad"

    def finish(self, outputs: Sequence[Array]) -> Any:
        """Give every tensor its numbers, and return the function's result."""
        arrays = iter([array for _, array in sorted(zip(self.order, outputs), key=lambda x: x[0])])
        results = [
            leaf if node is None else made(leaf, next(arrays)) for leaf, node in self.results
        ]
        self._restore_arrays()
        for tensor in [item.tensor for item, _ in self.written] + [
            t for t, _ in self.created.values()
        ]:
            tensor._array = next(arrays)
            if tensor.grad_fn:
                tensor._node = COMPILED
        self._refresh_views()
        return map_leaves(results.__getitem__, self.template)

    def _refresh_views(self) -> None:
        """Cut the views again now, while what they were cut from is sure to be alive."""
        for view in self.snapshot.views:
            if isinstance(view, View):
                view._refresh()

    def _restore_arrays(self) -> None:
        for item in self.lifted.values():
            ARRAY_SLOT.__set__(item.tensor, item.array)

    def roll_back(self) -> None:
        """Leave every tensor as it was before the call."""
        for holder, before in reversed(self.trace.holders):
            if (tensor := holder()) is not None and before is not None:
                ARRAY_SLOT.__set__(tensor, before)
        self._restore_arrays()
        for item in self.lifted.values():
            NODE_SLOT.__set__(item.tensor, item.node)
            item.tensor._grad = item.grad
        self._refresh_views()


class Made(NamedTuple):
    """A result that is a new Tensor."""

    requires_grad: bool


def made(leaf: Made | None, array: Array) -> Any:
    return array if leaf is None else wrap(array, COMPILED if leaf.requires_grad else None)
