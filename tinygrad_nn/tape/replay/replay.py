"""Works out what a recorded call did to tensors, and writes the function that does it again."""

import sys
import weakref
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array
from ...autograd.executor import NUMPY
from ...autograd.graph import Node
from ...autograd.primitive import Primitive
from ...autograd.storage import Storage
from ...autograd.tensor import Tensor, wrap
from ...compiler import memory
from ...tree import leaves, map_leaves, refill
from ..plan import Plan
from ..recording import Recording
from ..trie import MOST_AT_ONCE
from . import allowlist
from .guards import Refused
from .walk import Walk

_GUARDS_PER_OPERAND = 40  # a guard costs about this much less than to put an operand on the tape
_FREE_GUARDS = 200  # these take about as long as the shortest body does

# The history of a replayed result whose graph the call has used up.
REPLAYED = Node(Primitive(np.copy, (), "compiled"))
REPLAYED.release()


class _Held(NamedTuple):
    """A Storage as it was before the call."""

    storage: Storage
    source: str
    array: Array


class Replay:
    """Made before a recorded call. After it, `follow` and `compile` give `call`.

    `call(args, kwargs, repeats)` gives how many calls it has done, and the last result; or None.
    """

    call: Callable[..., Any]

    def __init__(self, walk: Walk) -> None:
        self.walk, self.guards, self.name = walk, walk.guards, walk.name
        found = walk.tensors.values()
        captured = [x.tensor._storage for x in found if not x.passed]
        roots = {id(x.root): x.root for x in (*captured, *walk.settings)}
        for root in roots.values():  # views must be cut on the tape, from their roots
            root.expire_views()
            root.contents = NUMPY.read(root.contents)
        _set_apart([*(x.tensor for x in found), *(x.tensor._grad for x in found)])
        self.viewed = {id(x.root) for x in captured if x.root is not x}
        self.captured = [_held(root, self.name(root)) for root in roots.values()]
        self.passed = [_held(x.tensor._storage, f"{x.source}._storage") for x in found if x.passed]
        self.before = [(x, x.tensor._grad, x.tensor._history) for x in found]
        self.identities = [  # conditions that the body has put nothing in an argument's place
            (f"id({source}) == {id(value)}", x.label)
            for x in found
            for source, value in [(x.source, x.tensor), (f"{x.source}._storage", x.tensor._storage)]
        ]
        grads = [(x, grad) for x, grad, _ in self.before if grad is not None]
        self.grads = [_held(grad._storage, self.name(grad._storage)) for _, grad in grads]
        self.made: dict[int, tuple[Tensor, str]] = {}  # new tensors, and their variables
        self.recycled: dict[str, str] = {}  # variables that may take over an old .grad

    def follow(self, recording: Recording, result: Any, args: Any, kwargs: Any) -> None:
        """Raise Refused unless native code can do all that the call did."""
        if recording.obstacle:
            raise Refused(recording.obstacle)
        if changed := self.guards.first_change(args, kwargs, self.identities):
            raise Refused(f"it changes {changed}")
        operands = sum(len(entry.arguments) for entry in recording.entries)
        if operands + len(recording.results) > MOST_AT_ONCE:
            raise Refused("it is too long to compile before it has proved worth it")
        if len(self.guards.labels) > _FREE_GUARDS + _GUARDS_PER_OPERAND * operands:
            raise Refused("its guards would cost more than to run it")
        self.effects = [line for x in self.before for line in self._gradient(recording, *x)]
        self.result = self._result(result)
        self.written = [x for x in self.captured if _has_changed(x)]
        shared = any(type(x.storage) is not Storage for x in self.written)
        if shared or any(map(_has_changed, self.passed)):
            raise Refused("it writes to an argument, a state dict or a NumPy array")
        self.outputs = [x.storage for x in self.written]
        self.outputs += [x._storage for x, _ in self.made.values()]
        self._guard_aliases()
        self.wanted = [recording.slot_of(NUMPY.read(x.contents)) for x in self.outputs]
        self.overwrites: list[Any] = [-1 - recording.slot_of(x.array) for x in self.written]
        self.overwrites += [None] * len(self.made)

    def _gradient(self, recording: Recording, found: Any, old: Any, history: Any) -> Iterable[str]:
        """Guard a tensor's old `.grad` as far as the call used it, and set its new one."""
        x, source, label = found.tensor, f"{found.source}._grad", f"{found.label}.grad"
        if x._history is not history:
            raise Refused(f"it changes the graph of {found.label}")
        self.guards.add(label, f"{source} is {'None' if old is None else 'not None'}")
        held: Any = None
        if old is not None:
            held = next((g for g in self.grads if g.storage is old._storage), None)
            if held is None or old._history or vars(old) or type(old._storage) is not Storage:
                raise Refused(f"{label} is not a plain tensor")
            used = id(held.array) in recording.slots or _has_changed(held)
            if used or x._grad is old or id(old) in self.walk.tensors:
                self.guards.add(label, f"{source} is {self.name(old)}")
                self.guards.add(label, f"{source}._storage is {held.source}")
                self.captured += [held] * all(c.storage is not held.storage for c in self.captured)
        if x._grad is not old:
            variable = None if x._grad is None else self._new(x._grad)
            if variable and old is not None and id(held.array) not in recording.slots:
                self.recycled[variable] = source
            yield f"{source} = {variable}"

    def _new(self, x: Tensor) -> str:
        """The variable for a tensor that the call made."""
        if id(x) not in self.made:
            node = x._node
            if node and node.op and not node.freed:
                raise Refused("it returns a graph, for a backward pass outside")
            if type(x) is not Tensor or x._grad is not None or vars(x) or (node and node.hooks):
                raise Refused("it makes a tensor with a .grad, a hook or a class of its own")
            known = [held.storage for held in (*self.captured, *self.passed, *self.grads)]
            known += [other._storage for other, _ in self.made.values()]
            root = x._storage.root
            if type(root) is not Storage or any(other.root is root for other in known):
                raise Refused("it makes a tensor that shares its values with another")
            self.made[id(x)] = x, f"new{len(self.made)}"
        return self.made[id(x)][1]

    def _result(self, result: Any) -> str:
        def source(leaf: Any) -> str:
            if isinstance(leaf, Tensor):
                found = self.walk.tensors.get(id(leaf))
                return found.source if found else self._new(leaf)
            if not allowlist.is_value(leaf):
                raise Refused(f"it returns a {type(leaf).__name__}")
            return self.name(leaf)

        if not isinstance(result, tuple | list | dict):
            return source(result)
        if any((id(x), "items") in self.walk.seen for x in _mutable_parts(result)):
            raise Refused("it returns a container that it did not make")
        keys = [key for x in _mutable_parts(result) if isinstance(x, dict) for key in x]
        if not all(allowlist.is_value(key) or id(key) in self.walk.seen for key in keys):
            raise Refused("it returns a dict with a key that is new at each call")
        sources = "".join(f"{source(leaf)}, " for leaf in leaves(result))
        return f"{self.name(refill)}({self.name(map_leaves(lambda _: None, result))}, ({sources}))"

    def _guard_aliases(self) -> None:
        """The arguments are other tensors than the captured ones, and share nothing written."""
        passed = [x for x in self.walk.tensors.values() if x.passed]
        barred = self.viewed | {id(x.storage) for x in self.written}
        if any(id(x.storage.root) in barred for x in self.passed):
            raise Refused("an argument shares its values with a tensor that it captures")
        others = self.name(self.walk.tensors.keys() - {id(x.tensor) for x in passed})
        roots = self.name({id(x.storage) for x in self.written})
        for i, x in enumerate(passed):
            alike = [g for g in self.walk.tensors.values() if g.tensor.shape == x.tensor.shape]
            sources = [earlier.source for earlier in passed[:i]]
            sources += [f"{g.source}._grad" for g in alike if g.tensor._node]
            distinct = [f"{x.source} is not {source}" for source in sources]
            distinct.append(f"id({x.source}) not in {others}")
            distinct.append(f"id({x.source}._storage.root) not in {roots}")
            self.guards.add("which tensors are the same", *distinct)

    def compile(self, recording: Recording) -> None:
        """Build the native code, and put its results in the place of NumPy's."""
        inputs, held = recording.inputs, (*self.captured, *self.passed)
        plan = Plan(recording.entries, inputs, self.wanted, self.overwrites)
        if plan.program is None:
            raise Refused("there is no native code for it")
        self.program, sources = plan.program, dict[int, str]()
        for x in (*self.written, *held):  # two that held one array must still do so
            first = sources.setdefault(id(x.array), f"{x.source}.contents")
            if first != f"{x.source}.contents" and id(x.array) in recording.slots:
                self.guards.add("which tensors are equal", f"{first} is {x.source}.contents")
        pool = [*inputs, *plan.constants]
        arrays = [sources.get(id(pool[i])) or self.name(pool[i]) for i in plan.sources]
        self.call = self.guards.function(self._body(plan, arrays))
        arrays, results = plan.bind(inputs)
        if plan.program.run(arrays, 1, []):
            for storage, array in zip(self.outputs, results):
                if type(storage) is Storage:
                    storage.write(array)
        for name in vars(self).keys() - {"call", "guards", "program"}:
            delattr(self, name)  # they hold the arrays of the recorded call

    def _body(self, plan: Plan, arrays: list[str]) -> Iterable[str]:
        """An array is overwritten if it is the one that the last call left, and has one holder."""
        name = self.name
        left = [weakref.ref(REPLAYED.op)] * len(self.outputs)
        self.guards.scope |= {"left": left, "holders": sys.getrefcount, "own": _own}

        def is_shared(storage: str, i: int) -> str:
            return f"{storage}.contents is not left[{i}]() or holders({storage}.contents) != 2"

        for i, held in enumerate(self.written):
            yield f"if {held.source}.views or {is_shared(held.source, i)}:"
            yield f"    left[{i}] = own({held.source})"
        new = [variable for _, variable in self.made.values()]
        for i, (variable, (shape, dtype)) in enumerate(zip(new, plan.fresh), len(self.written)):
            make = f"{variable} = {name(wrap)}({name(np.empty)}({shape}, {name(dtype)}))"
            if old := self.recycled.get(variable):  # a .grad that nobody else has kept
                shared = f"holders({old}) != 2 or holders({old}._storage) != 2"
                yield f"if {shared} or {is_shared(f'{old}._storage', i)}:"
                yield f"    {make}; left[{i}] = own({variable}._storage)"
                make = f"else: {variable} = {old}"
            yield make
        owned = {f"{held.source}.contents" for held in self.written}
        arrays = [x if x in owned else f"{name(np.ascontiguousarray)}({x})" for x in arrays]
        arrays += [f"{variable}._storage.contents" for variable in new]
        yield f"done = {name(plan.program.run)}([{', '.join(arrays)}], repeats, [])"
        yield "if not done: return None"  # a check has failed: the body will raise its error
        for x, variable in self.made.values():
            yield f"{variable}._history = {name(REPLAYED if x.grad_fn else None)}"
            yield f"{variable}._layout = {name(x._layout)}"
            if x.requires_grad and x.is_leaf:
                yield f"{variable}.requires_grad = True"
        yield from self.effects
        yield f"return done, {self.result}"


def _own(storage: Storage) -> Any:
    """Make a Storage's array fit to be overwritten, and refer to it without holding it."""
    storage.expire_views()
    if not memory.may_overwrite(storage.contents):
        storage.contents = memory.copy(storage.contents)
    return weakref.ref(storage.contents)


def _set_apart(tensors: Iterable[Tensor | None]) -> None:
    """Give each Storage an array object of its own, since arrays are told apart by their ids."""
    holders: dict[int, Storage] = {}
    for root in [x._storage.root for x in tensors if x is not None]:
        array = NUMPY.read(root.contents)
        if holders.setdefault(id(array), root) is not root:
            root.expire_views()
            root.contents = array.view()


def _held(storage: Storage, source: str) -> _Held:
    return _Held(storage, source, NUMPY.read(storage.contents))


def _has_changed(held: _Held) -> bool:
    return NUMPY.read(held.storage.contents) is not held.array


def _mutable_parts(tree: Any) -> Iterable[Any]:
    """The lists and dicts of a result."""
    if isinstance(tree, list | dict):
        yield tree
    if isinstance(tree, list | dict | tuple):
        for item in tree.values() if isinstance(tree, dict) else tree:
            yield from _mutable_parts(item)
