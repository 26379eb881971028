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
from ...autograd.views import View, release_views, root_of
from ...trace import Traced
from ..graph import Graph
from ..native.memory import aligned
from ..native.program import FIRST_INPUT, Program
from .recording import COMPILED, Lifted, Recording

MISS = object()
Replay = Callable[[Any, Any, int], Any]


def _references_when_unshared() -> int:
    """What `getrefcount(local)` gives for an array that one tensor holds. It varies with Python."""
    tensor = wrap(np.zeros(1))
    array = tensor._array
    return sys.getrefcount(array)


_UNSHARED = _references_when_unshared()


def replay_of(recording: Recording, graph: Graph, program: Program) -> Replay:
    """`replay(args, kwargs, repeats)` gives the result, or MISS if a guard fails."""
    return _Writer(recording, graph, program).function()


class _Writer:
    def __init__(self, recording: Recording, graph: Graph, program: Program) -> None:
        self.recording, self.graph, self.program = recording, graph, program
        self.snapshot, self.name = recording.snapshot, recording.snapshot.name
        self.table, self.run = program.bound()
        self.before: list[str] = []  # lines that may still miss, or that fill the table
        self.after: list[str] = []  # lines that follow a successful run
        slots = [slot for _, slot in sorted(zip(recording.order, program.output_slots))]
        self.output_slots = iter(slots)

    def function(self) -> Replay:
        recording, formulas = self.recording, self.recording.formulas
        self.guard_aliases()
        self.before += [f"release_views({x.source})" for x in recording.lifted.values() if x.heir]
        inputs = self.bind_inputs()
        results = [self.result(leaf, node) for leaf, node in recording.results]
        for _ in recording.written:
            next(self.output_slots)
        self.bind_gradients()
        lines = [
            "def replay(args, kwargs, repeats):",
            "    try:",
            f"        if not ({' and '.join(self.snapshot.checks)}): return MISS",
            *(f"        {name} = {expression}" for expression, name in formulas.names.items()),
            *(f"        if not ({condition}): return MISS" for condition in formulas.conditions),
            "    except Exception: return MISS",
            *(f"    {line}" for line in self.before),
            f"    if run(repeats): fail([{', '.join(inputs)}])",
            *(f"    {line}" for line in self.after),
            f"    return {self.nesting(recording.template, results)}",
        ]
        bound: dict[int, Callable[[], Any]] = dict.fromkeys(range(len(self.table)), lambda: None)
        scope: dict[str, Any] = self.snapshot.scope | {
            "MISS": MISS, "table": self.table, "run": self.run, "fail": self.program.fail,
            "bound": bound, "references": sys.getrefcount, "wrap": wrap, "root_of": root_of,
            "asarray": np.asarray, "empty": np.empty, "rebind": _rebinder(self.table, bound),
            "aligned": aligned, "COMPILED": COMPILED, "release_views": release_views,
        }  # fmt: skip
        exec("\n".join(lines), scope)
        replay: Replay = scope.pop("replay")
        return replay

    def guard_aliases(self) -> None:
        """The graph treats its inputs as separate, so what it changes must not be passed in too."""
        recording, checks = self.recording, self.snapshot.checks
        places = self.snapshot.tensors.values()
        passed = [place.source for _, place in places if place.passed]
        changed = {id(item.tensor) for item, _ in recording.written}
        changed |= {
            key for key, item in recording.lifted.items() if item.tensor._grad is not item.grad
        }
        if any(place.passed and id(tensor) in changed for tensor, place in places):
            captured = frozenset(id(tensor) for tensor, place in places if not place.passed)
            roots = ", ".join(f"id(root_of({source}))" for source in passed)
            checks[f"len({{{roots}}} - {self.name(captured)}) == {len(passed)}"] = (
                "which arguments are the same"
            )
            for tensor, place in places:
                if place.passed and id(tensor) in changed:
                    checks[f"type({place.source}) is not {self.name(View)}"] = place.label
        elif changed:
            for source in passed:
                checks[f"id(root_of({source})) not in {self.name(changed)}"] = (
                    "which arguments are the same"
                )

    def bind_inputs(self) -> list[str]:
        recording = self.recording
        tensors = {item.input.number: item for item in recording.lifted.values()}
        arrays = {
            new.number: place.source for place, _, new in recording.swapped if type(new) is Traced
        }
        overwritten, names = set(self.graph.overwritten), []
        scalars: dict[Any, Any] = {}
        for i, node in enumerate(self.graph.inputs):
            slot, local, item = FIRST_INPUT + i, f"a{i}", tensors.get(node.number)
            if item and (i in overwritten or not _is_argument(item)):
                self.bind_state(item.source, node, slot, local, i in overwritten)
            elif item or node.number in arrays:
                source = f"{item.source}._array" if item else arrays[node.number]
                self.before += [
                    f"{local} = asarray({source}, None, 'C')",
                    f"table[{slot}] = id({local})",
                ]
            else:  # a constant, or a number that is worked out at each call
                value, formula = (
                    recording.trace.values[node.number],
                    recording.formulas.inputs.get(node.number),
                )
                if formula and (formula, value.dtype) not in scalars:
                    self.before.append(f"{self.name(value)}[()] = {formula}")
                value = scalars.setdefault((formula, value.dtype), value) if formula else value
                self.table[slot], local = id(value), self.name(value)
            names.append(local)
        return names

    def kind(self, node: Traced) -> str:
        return f"{node.shape}, {self.name(node.dtype)}"

    def bind_state(self, tensor: str, node: Traced, slot: int, local: str, written: bool) -> None:
        shared = f" or references({local}) != {_UNSHARED}" if written else ""
        self.before += [
            f"{local} = {tensor}._array",
            f"if {local} is not bound[{slot}](){shared}:",
            f"    del {local}",
            f"    {local} = rebind({tensor}, {slot}, {self.kind(node)}, {written})",
            f"    if {local} is None: return MISS",
        ]

    def result(self, leaf: Any, node: Traced | None) -> str:
        if node is None:
            item = self.recording.lifted.get(id(leaf))
            return item.source if item else self.name(leaf)
        slot = next(self.output_slots)
        self.before += [
            f"r{slot} = empty({self.kind(node)})",
            f"table[{slot}] = id(r{slot})",
        ]
        return (
            f"r{slot}"
            if leaf is None
            else f"wrap(r{slot}, {'COMPILED' if leaf.requires_grad else None})"
        )

    def bind_gradients(self) -> None:
        """A new `.grad` takes over the old one's memory if nobody has kept that."""
        owners = {}
        for item in self.recording.lifted.values():
            grad = item.tensor._grad
            if grad is None and item.grad is not None:
                self.after.append(f"{item.source}._grad = None")
            elif grad is not item.grad:
                owners[id(grad)] = item
        for key, (grad, node) in self.recording.created.items():
            slot, kind = next(self.output_slots), self.kind(node)
            if key not in owners:  # garbage that has not been collected yet
                self.table[slot] = id(spare := np.empty(node.shape, node.dtype))
                self.name(spare)
                continue
            g, item = f"g{slot}", owners[key]
            self.before += [
                f"{g} = {item.source}._grad",
                f"if {g} is None or {g}._array is not bound[{slot}]()"
                f" or references({g}) != {_UNSHARED} or references({g}._array) != 2:",
                f"    {g} = wrap(aligned({kind}))",
                f"    rebind({g}, {slot}, {kind}, False)",
            ]
            self.after += [
                f"{item.source}._grad = {g}",
                f"{g}._node = {'COMPILED' if grad.requires_grad else None}",
            ]

    def nesting(self, template: Any, results: list[str]) -> str:
        if type(template) is int:
            return results[template]
        if isinstance(template, dict):
            items = ", ".join(
                f"{self.name(k)}: {self.nesting(v, results)}" for k, v in template.items()
            )
            return f"{self.name(type(template))}({{{items}}})"
        items = "".join(f"{self.nesting(item, results)}, " for item in template)
        return f"{self.name(getattr(template, '_make', type(template)))}(({items}))"


def _is_argument(item: Lifted) -> bool:
    return item.source.startswith(("args", "kwargs")) and not item.source.endswith("._grad")


def _rebinder(table: Any, bound: dict[int, Callable[[], Any]]) -> Callable[..., Any]:
    def rebind(tensor: Tensor, slot: int, shape: Any, dtype: Any, written: bool) -> Any:
        """Put the tensor's array in the table, copying it first if it cannot be used as it is."""
        if (tensor.shape, tensor.dtype) != (shape, dtype) or isinstance(tensor, View):
            return None
        if not tensor._array.flags.c_contiguous or (written and not _fit_to_write(tensor)):
            array = aligned(shape, dtype)
            array[...] = tensor._array
            tensor._array = array
        bound[slot], table[slot] = weakref.ref(tensor._array), id(tensor._array)
        return tensor._array

    return rebind


def _fit_to_write(tensor: Tensor) -> bool:
    return tensor._owns_array() and (
        tensor._array.size < 1024 or tensor._array.ctypes.data % 64 == 0
    )
