"""Runs a function once on traced arrays, and works out what it did to the tensors."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array
from ...autograd.graph import Node
from ...autograd.primitive import Primitive
from ...autograd.tensor import Tensor
from ...autograd.views import ARRAY_SLOT, NODE_SLOT, View, heir_of, is_alias, source_of, update_twin
from ...trace import Formulas, Number, Trace, Traced, TraceError
from ...tree import leaves, refill
from ..graph import Graph
from . import trust
from .snapshot import Snapshot
from .stand_ins import StandIns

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
    attributes: int  # how many a user has given it


class Output(NamedTuple):
    node: Traced
    holder: Any  # the tensor that is to hold its numbers, or the traced array itself
    replaces: Traced | None = None


class Recording:
    """Call `record`, then `finish` with the outputs of its graph; or `roll_back` on an error."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.trace = snapshot, Trace()
        self.formulas = Formulas(self.trace)
        self.impure = snapshot.opaque  # why the call cannot be replayed
        self.lifted: dict[int, Lifted] = {}
        self.stand_ins = StandIns(snapshot, self.formulas)
        self.error: Exception | None = None  # the body's own
        self.stopped = False  # whether the body ended early, just where eager code would

    def spoil(self, reason: str) -> None:
        self.impure = self.impure or reason

    def record(
        self, function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]
    ) -> Graph:
        try:
            self._stand_in()
            self.result = function(*args, **kwargs)
        except BaseException as error:
            self.stopped = not isinstance(error, TraceError)
            if not (self.stopped and isinstance(error, Exception)) or self.trace.failed:
                raise
            if isinstance(error, TypeError) and self.formulas.made:
                error.add_note(
                    "tn.compile stands in for numbers that change: try int(n) or float(n)"
                )
            self.result, self.error = None, error  # as in eager code, what it did so far stands
            self.trace.spoiled = "it raises an error"
        finally:
            self.spoil(self.stand_ins.take_out())
        self.spoil(self.trace.spoiled)
        found = {id(output.holder): output for output in self._results()}
        found = {id(output.holder): output for output in self._changes()} | found
        self.outputs = sorted(found.values(), key=lambda output: output.node.number)
        return Graph([(output.node, output.replaces) for output in self.outputs], self.trace.checks)

    # Before the body

    def _stand_in(self) -> None:
        snapshot = self.snapshot
        for tensor, place in sorted(snapshot.tensors.values(), key=lambda x: type(x[0]) is View):
            self._lift(tensor, place.source)
        for item in list(self.lifted.values()):
            if item.grad is not None and not isinstance(item.grad, View):
                self._lift(item.grad, f"{item.source}._grad")
        if not self.impure:
            self.spoil(self.stand_ins.put_in())

    def _lift(self, tensor: Tensor, source: str) -> None:
        if id(tensor) in self.lifted:
            return self.spoil("it holds a .grad under another name too")
        root = self.lifted.get(id(source_of(tensor)))
        if root is not None:  # a view of a lifted tensor: it is an input of its own until a write
            ARRAY_SLOT.__set__(root.tensor, root.array)
        array = tensor._array
        node, state = self.trace.input(array), (tensor._node, tensor._grad, heir_of(tensor))
        self.lifted[id(tensor)] = Lifted(tensor, source, node, array, *state, len(vars(tensor)))
        ARRAY_SLOT.__set__(tensor, node)
        if root is not None:
            ARRAY_SLOT.__set__(root.tensor, root.input)
            tensor._link.seen = root.input

    # After the body

    def _results(self) -> list[Output]:
        outputs = []
        if isinstance(self.result, list | dict) and self.snapshot.checks.knows(self.result):
            self.spoil("it returns a container that it did not make")
        for leaf in leaves(self.result):
            if type(leaf) is Traced:
                outputs.append(Output(leaf, leaf))
            elif not isinstance(leaf, Tensor):
                if not isinstance(leaf, trust.CONSTANTS):
                    self.spoil(f"it returns a {type(leaf).__name__}")
            elif id(leaf) not in self.lifted:
                array = leaf._array
                if isinstance(leaf, View) and id(source_of(leaf)) in self.lifted:
                    self.spoil("it returns a view of a tensor that it was given")
                    continue
                if isinstance(leaf, View):
                    leaf._sever()
                if type(leaf) is not Tensor or leaf._grad is not None or vars(leaf):
                    self.spoil("it returns a tensor with a .grad or a class of its own")
                outputs.append(Output(self.trace.lift(array), leaf))
        return outputs

    def _changes(self) -> list[Output]:
        """The lifted tensors that were written, and any other that holds a traced array."""
        outputs = []
        for item in self.lifted.values():
            now = ARRAY_SLOT.__get__(item.tensor)
            if isinstance(item.tensor, View):
                root = self.lifted.get(id(source_of(item.tensor)))
                if now is not item.input or (root and root.tensor._array is not root.input):
                    self.spoil("it writes to a view that it is given")
            elif now is not item.input:
                fits = (now.shape, now.dtype) == (item.input.shape, item.input.dtype)
                self.spoil("" if fits else "it changes the shape or dtype of a tensor")
                outputs.append(
                    Output(self.trace.lift(now), item.tensor, item.input if fits else None)
                )
        return outputs + [Output(tensor._array, tensor) for tensor in self._holders()]

    def _holders(self) -> list[Tensor]:
        """The other live tensors that hold traced arrays. Views are noted, to cut again."""
        alive = {id(x): x for holder, _ in self.trace.holders if (x := holder()) is not None}
        traced = [
            x for key, x in alive.items() if key not in self.lifted and type(x._array) is Traced
        ]
        for view in traced:
            if isinstance(view, View) and not is_alias(view):
                view._sever()
        self.snapshot.views += [x for x in traced if isinstance(x, View)]
        return [x for x in traced if not isinstance(x, View)]

    def finish(self, arrays: Sequence[Array]) -> Any:
        """Give every tensor its numbers, and return the function's result."""
        for item in self.lifted.values():
            ARRAY_SLOT.__set__(item.tensor, item.array)
        plain = {}
        for output, array in zip(self.outputs, arrays):
            if output.holder is output.node:
                plain[id(output.node)] = array[()] if not array.ndim else array
            else:
                _settle(output.holder, array)
        self._refresh_views()
        results = leaves(self.result)
        if not any(type(x) in (Number, Traced) for x in results):
            return self.result
        return refill(
            self.result, [x.value if type(x) is Number else plain.get(id(x), x) for x in results]
        )

    def check_effects(self, args: list[Any], kwargs: dict[str, Any]) -> None:
        """After `finish`: decide whether the call did more than a replay would do."""
        if self.impure:
            return
        checks, computed = self.snapshot.checks, {id(output.holder) for output in self.outputs}
        if self.stand_ins.writes:  # an argument must not show what is written under another name
            known = checks.name({id(value) for value in checks.scope.values()})
            for place in self.snapshot.containers:
                checks.add(place.label, f"id({place.source}) not in {known}")
        self.stand_ins.write(undo=True)
        changed = checks.first_change(args, kwargs)
        self.stand_ins.write()
        if changed:
            return self.spoil(f"it changes {changed}")
        for tensor, place in self.snapshot.tensors.values():
            before, now = self.lifted[id(tensor)].grad, tensor._grad
            if place.get() is not tensor or len(vars(tensor)) != self.lifted[id(tensor)].attributes:
                self.spoil(f"it changes {place.label}")
            if (
                now is not None
                and now is not before
                and (id(now) not in computed or id(now) in self.lifted)
            ):
                self.spoil(f"it sets {place.label}.grad to a tensor that it does not compute")
            computed.discard(id(now) if now is not before else None)
            had = f"{place.source}._grad is None"
            if before is not None:
                tracked = self.lifted[id(before)].node is not None
                had = f"{place.source}._grad._node is {'not ' * tracked}None"
            checks.add(f"whether {place.label} has a .grad", had)

    def roll_back(self) -> None:
        """Leave every tensor as it was. One made in the call gets its numbers from NumPy."""
        if not self.stopped:
            self.stand_ins.write(undo=True)
        made = self._holders()
        for holder, before in reversed(self.trace.holders):
            if (tensor := holder()) is not None and before is not None:
                ARRAY_SLOT.__set__(tensor, before)
        for item in self.lifted.values():
            ARRAY_SLOT.__set__(item.tensor, item.array)
            NODE_SLOT.__set__(item.tensor, item.node)
            item.tensor._grad = item.grad
        made = [tensor for tensor in made if type(tensor._array) is Traced]
        with contextlib.suppress(Exception):  # the error that led here may come up again
            for tensor, array in zip(made, self.trace.compute([x._array for x in made])):
                _settle(tensor, np.array(array))
            self._refresh_views()

    def _refresh_views(self) -> None:
        """Cut the views again now, while what they were cut from is sure to be alive."""
        for view in self.snapshot.views:
            if isinstance(view, View):
                view._refresh()
        for item in self.lifted.values():
            update_twin(item.tensor)

    def close(self) -> None:
        """Let go of the call, and leave no stand-in for a number behind."""
        self.result = self.error = None
        self.trace.close()
        self.stand_ins.replace_numbers()


def _settle(tensor: Tensor, array: Array) -> None:
    """Give a tensor its numbers. Its history, if that was traced, is of no further use."""
    tensor._array, node = array, tensor.grad_fn
    if node and any(type(value) in (Traced, tuple) for value in node.values):
        tensor._node = COMPILED
    update_twin(tensor)
