"""Writes the Python function that repeats a recorded call without running its body.

It checks the guards, points the program's table at the arrays, runs it, and builds the result.
A parameter is updated where it lies only if nothing else can see its array.
"""

import sys
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from ...autograd.tensor import Tensor, wrap
from ...autograd.views import View, release_views, source_of, update_twin
from ...trace import Number, Traced
from ...tree import leaves, map_leaves, refill
from ..graph import Graph
from ..native import memory
from ..native.program import FIRST_INPUT, Program
from .recording import COMPILED, Output, Recording


def _references_when_unshared() -> int:
    """What `getrefcount(local)` gives for an array that one tensor holds. It varies with Python."""
    tensor = wrap(np.zeros(1))
    array = tensor._array
    return sys.getrefcount(array)


_UNSHARED = _references_when_unshared()


def replay_of(recording: Recording, graph: Graph, program: Program) -> Callable[..., Any]:
    """`replay(args, kwargs, repeats)` gives the result, or MISS if a guard or a check fails."""
    return _Writer(recording, graph, program).function()


class _Writer:
    def __init__(self, recording: Recording, graph: Graph, program: Program) -> None:
        self.recording, self.graph, self.program = recording, graph, program
        self.checks, self.name = recording.snapshot.checks, recording.snapshot.name
        self.table, self.run = program.bound()
        self.before: list[str] = []  # lines that may still miss, or that fill the table
        self.after: list[str] = []  # lines that follow a successful run
        self.made: dict[int, str] = {}  # the variable for each output, by the id of its holder

    def function(self) -> Callable[..., Any]:
        recording = self.recording
        self.guard_aliases()
        self.before += [f"release_views({x.source})" for x in recording.lifted.values() if x.heir]
        self.bind_inputs()
        self.bind_outputs()
        for place, _, new in recording.stand_ins.writes:
            self.after.append(
                f"{self.name(place.put)}({new.name if type(new) is Number else self.name(new)})"
            )
        result = self.result()
        body = [*self.before, "if run(repeats): return MISS", *self.after, f"return {result}"]
        bound: dict[int, Callable[[], Any]] = dict.fromkeys(range(len(self.table)), lambda: None)
        helpers: Any = np.asarray, np.empty, refill, release_views, source_of, wrap
        scope = {helper.__name__: helper for helper in helpers}
        scope |= {"COMPILED": COMPILED, "aligned": memory.aligned, "references": sys.getrefcount}
        scope |= {"table": self.table, "run": self.run, "bound": bound}
        scope["rebind"] = _rebinder(self.table, bound)
        return self.checks.function("repeats", recording.formulas, body, **scope)

    def kind(self, node: Traced) -> str:
        return f"{node.shape}, {self.name(node.dtype)}"

    def guard_aliases(self) -> None:
        """The graph treats its inputs as separate, so what it changes must not come in twice."""
        lifted, places = self.recording.lifted, self.recording.snapshot.tensors
        changed = {id(x.holder) for x in self.recording.outputs if x.replaces is not None}
        grads = [f"id({lifted[key].source})" for key in changed - places.keys()]
        changed |= {key for key, item in lifted.items() if item.tensor._grad is not item.grad}
        passed = {key: place.source for key, (_, place) in places.items() if place.passed}
        roots = [f"id(source_of({source}))" for source in passed.values()]
        conditions = [
            f"type({passed[key]}) is not {self.name(View)}" for key in changed & {*passed}
        ]
        if conditions or grads:
            captured, distinct = self.name(places.keys() - passed.keys()), roots + grads
            conditions.append(f"len({{{', '.join(distinct)}}} - {captured}) == {len(distinct)}")
        elif changed:
            conditions = [f"{root} not in {self.name(changed)}" for root in roots]
        self.checks.add("which tensors are the same", *conditions)

    def bind_inputs(self) -> None:
        recording, places = self.recording, self.recording.snapshot.tensors
        tensors = {item.input.number: item for item in recording.lifted.values()}
        arrays = {
            x.number: place.source
            for place, _, x in recording.stand_ins.swapped
            if type(x) is Traced
        }
        overwritten = set(self.graph.overwritten)
        for i, node in enumerate(self.graph.inputs):
            slot, item = FIRST_INPUT + i, tensors.get(node.number)
            passed = item and id(item.tensor) in places and places[id(item.tensor)][1].passed
            if item and (i in overwritten or not passed):
                self.bind_state(item.source, node, slot, i in overwritten)
            elif item or node.number in arrays:
                source = f"{item.source}._array" if item else arrays[node.number]
                self.before.append(f"table[{slot}] = id(a{slot} := asarray({source}, None, 'C'))")
            else:
                self.keep(slot, recording.formulas.array_for(node))

    def keep(self, slot: int, array: Any) -> None:
        self.table[slot] = id(self.checks.kept(array))

    def bind_state(self, tensor: str, node: Traced, slot: int, written: bool) -> None:
        a = f"a{slot}"
        shared = f" or references({a}) != {_UNSHARED}" if written else ""
        self.before += [
            f"{a} = {tensor}._array",
            f"if {a} is not bound[{slot}](){shared}:",
            f"    del {a}",
            f"    {a} = rebind({tensor}, {slot}, {self.kind(node)}, {written})",
            f"    if {a} is None: return MISS",
        ]

    def bind_outputs(self) -> None:
        recording, owners = self.recording, {}
        for item in recording.lifted.values():
            if item.tensor._grad is None and item.grad is not None:
                self.after.append(f"{item.source}._grad = None")
            elif item.tensor._grad is not item.grad:
                owners[id(item.tensor._grad)] = item.source
        returned = set(map(id, leaves(recording.result)))
        for output, slot in zip(recording.outputs, self.program.output_slots):
            key = id(output.holder)
            if key in owners:
                self.bind_gradient(output, slot, owners[key])
            elif key in returned and output.replaces is None:
                self.bind_result(output, slot)
            elif output.replaces is None:  # garbage that has not been collected yet
                self.keep(slot, np.empty(output.node.shape, output.node.dtype))

    def bind_result(self, output: Output, slot: int) -> None:
        r = self.made[id(output.holder)] = f"r{slot}"
        self.before.append(f"table[{slot}] = id({r} := empty({self.kind(output.node)}))")
        if output.holder is output.node:
            self.after += [f"{r} = {r}[()]"] * (not output.node.ndim)
        elif output.holder.grad_fn:
            self.after.append(f"{r} = wrap({r}, COMPILED)")
        else:
            self.after.append(
                f"{r} = wrap({r})" + ".requires_grad_()" * output.holder.requires_grad
            )

    def bind_gradient(self, output: Output, slot: int, owner: str) -> None:
        """A new `.grad` takes over the old one's memory if nobody has kept that."""
        g = self.made[id(output.holder)] = f"g{slot}"
        self.before += [
            f"{g} = {owner}._grad",
            f"if {g} is None or {g}._array is not bound[{slot}]()"
            f" or references({g}) != {_UNSHARED} or references({g}._array) != 2:",
            f"    {g} = wrap(aligned({self.kind(output.node)}))",
            f"    rebind({g}, {slot}, {self.kind(output.node)}, False)",
        ]
        history = "COMPILED" if output.holder.requires_grad else None
        self.after.append(f"{owner}._grad, {g}._node = {g}, {history}")

    def result(self) -> str:
        result, lifted = self.recording.result, self.recording.lifted

        def source(leaf: Any) -> str:
            if id(leaf) in lifted:  # taken now, in case it is a .grad that is about to be replaced
                self.before.insert(0, f"k{id(leaf):x} = {lifted[id(leaf)].source}")
                return f"k{id(leaf):x}"
            return leaf.name if type(leaf) is Number else self.made.get(id(leaf)) or self.name(leaf)

        sources = "".join(f"{source(leaf)}, " for leaf in leaves(result))
        if not isinstance(result, tuple | list | dict):
            return sources[:-2]
        return f"refill({self.name(map_leaves(lambda _: None, result))}, ({sources}))"


def _rebinder(table: Any, bound: dict[int, Callable[[], Any]]) -> Callable[..., Any]:
    def rebind(tensor: Tensor, slot: int, shape: Any, dtype: Any, written: bool) -> Any:
        """Put the tensor's array in the table, copying it first if it cannot be used as it is."""
        if (tensor.shape, tensor.dtype) != (shape, dtype) or isinstance(tensor, View):
            return None
        usable = not written or (tensor._owns_array() and memory.is_aligned(tensor._array))
        if not (usable and tensor._array.flags.c_contiguous):
            array = memory.aligned(shape, dtype)
            array[...] = tensor._array
            tensor._array = array
            update_twin(tensor)
        bound[slot], table[slot] = weakref.ref(tensor._array), id(tensor._array)
        return tensor._array

    return rebind
