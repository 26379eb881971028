"""Lowers a traced graph to stages.

Elementwise operations and views only build expressions. An expression is stored when it is
reduced, is an output, or would otherwise be computed many times.
"""

import collections
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ... import arrays
from ...arrays import Axes, Index, Shape, Window, is_basic
from ...arrays.contraction import letters
from ...arrays.dtypes import DType, bool_
from ...ops.scan import scan_flat
from ...trace import Traced, constant
from ..computation import Computation
from . import maths
from .indexing import indexed
from .ir import Access, Buffer, Constant, Expr, Machine, Stage, accesses, viewed, with_axes
from .layout import convolved_images, dense, preferred_axes
from .products import best_plan, packed, split_axes, split_sum
from .stages import StageBuilder

FAILED = 0  # the slot of the byte that a failed check sets
_REDUCTIONS: dict[object, str] = {arrays.total: "add", np.max: "maximum", np.min: "minimum"}
_CHEAP_CHAIN = 4  # operations; so few cost less to repeat for each user than to store and load
_LONGEST_CHAIN = 60  # operations; a longer one is stored, since expressions are walked recursively


class Lowering(StageBuilder):
    """Turns the nodes of a graph into `stages`, which compute the buffers `outputs` from `inputs`.

    Inputs and outputs are in C order. Each traced function has a handler, listed in `_HANDLERS`.
    It takes the node and the call's arguments, and returns the node's expression, or NotImplemented
    to leave the call to NumPy.
    """

    def __init__(self, computation: Computation, machine: Machine) -> None:
        nodes, outputs = computation.nodes, computation.outputs
        scanned = [x for node in nodes if node.function is scan_flat for x in node.inputs]
        preferred = preferred_axes(nodes, outputs + scanned, machine)
        super().__init__(machine, preferred, convolved_images(nodes))
        self.users = collections.defaultdict(list)
        for node in nodes:
            for x in {x.number: x for x in node.inputs}.values():
                self.users[x.number].append(node)
        self.inputs: list[Buffer] = []
        targets = [dense(node.shape, node.dtype) for node in outputs]
        self.outputs = [target.buffer for target in targets]
        self.output_targets = {node.number: target for node, target in zip(outputs, targets)}
        for x in scanned:
            self.output_targets.setdefault(x.number, dense(x.shape, x.dtype))  # to spare a copy
        for node in nodes:
            self.exprs[node.number] = self.lower(node)
            if node.number in computation.invariant:
                self.inputs[-1].invariant = True
            if node.function is not None and self.worth_storing(node):
                self.stored(node, force=node.number in self.output_targets)
        for node, target in zip(outputs, targets):
            if self.exprs[node.number] is not target:
                self.add_stage(node.shape, self.exprs[node.number], target)

    def lower(self, node: Traced) -> Expr | None:
        """The node's expression. Any stages that it needs are added."""
        if node.function is None:
            access = dense(node.shape, node.dtype)
            self.inputs.append(access.buffer)
            return access
        handler: Any = _HANDLERS.get(node.function, Lowering.elementwise)
        empty = not node.size or not all(x.size for x in node.inputs)
        expr = NotImplemented if empty else handler(self, node, *node.args, **node.options)
        return self.left_to_numpy(node) if expr is NotImplemented else expr

    def worth_storing(self, node: Traced) -> bool:
        """Whether to store the node now, rather than compute it inside each of its users."""
        expr, users = self.exprs[node.number], self.users[node.number]
        if expr is None or isinstance(expr, Access | _PendingProduct):
            return False
        if node.number in self.output_targets or expr.cost > _LONGEST_CHAIN:
            return True
        full_reads = sum(x.span(node.shape) == node.size for x in accesses(expr))
        costly = expr.cost > _CHEAP_CHAIN or full_reads > 1
        # A product's kernel stores what follows from it, such as a bias added, in its own place.
        alone = [x for x in node.inputs if x.size == node.size and len(self.users[x.number]) == 1]
        return len(users) > 1 and (costly or any(x.function is arrays.contract for x in alone))

    # Elementwise operations and views

    def elementwise(self, node: Traced, *args: Any, **options: Any) -> Any:
        function = node.function
        dtypes = {x.dtype for x in (node.inputs[1:] if function is np.where else node.inputs)}
        if function is np.power and type(args[1]) is not Traced:
            return maths.fixed_power(self.exprs[args[0].number], args[1])
        name = getattr(function, "__name__", "")
        known = function in (getattr(np, name, None), getattr(arrays, name, None))
        if not known or len(dtypes) != 1:
            return NotImplemented
        build = maths.ELEMENTWISE[dtypes.pop().kind].get(name)
        if build is None or name in maths.LIBRARY.keys() - self.machine.library:
            return NotImplemented
        return build(*(self.broadcasted(x, node.shape) for x in args))

    def astype(self, node: Traced, x: Traced, dtype: DType) -> Any:
        return self.exprs[x.number].astype(dtype)

    def broadcast(self, node: Traced, x: Traced, shape: Shape) -> Any:
        return self.broadcasted(x, shape)

    def transpose(self, node: Traced, x: Traced, axes: Axes) -> Any:
        return with_axes(self.exprs[x.number], list(axes))

    def reshape(self, node: Traced, x: Traced, shape: Shape) -> Any:
        view = operator.methodcaller("reshape", shape, copy=False)
        try:
            return viewed(self.exprs[x.number], x.shape, view)
        except ValueError:  # the axes to merge are not in order in memory
            return viewed(self.in_c_order(x), x.shape, view)

    def unfold(self, node: Traced, x: Traced, *, window: Window) -> Any:
        """Windows are a strided view of the stored images, so they are never copied out."""
        inner, expr = self.preferred.get(x.number), self.exprs[x.number]
        laid_out = inner is None or (isinstance(expr, Access) and expr.strides[inner] == 1)
        return _windows(self.stored(x, force=not laid_out, inner=inner), node.shape, window)

    # Reading and writing by index

    def gather(self, node: Traced, x: Traced, *, index: Index) -> Any:
        if not is_basic(index):
            return indexed(self, self.stored(x), x.shape, index)
        dots = () if ... in index else (...,)  # so that NumPy gives a view, not a scalar
        return viewed(self.exprs[x.number], x.shape, lambda array: array[index + dots])

    def inner_of_piece(self, node: Traced, piece: Traced) -> int | None:
        """The innermost axis for a node that is put together from pieces."""
        if piece.ndim != node.ndim:
            return self.preferred.get(node.number)
        return self.preferred.get(node.number, self.inner_axis(piece, self.exprs[piece.number]))

    def scatter_add(self, node: Traced, *pieces: Traced, indices: Any, shape: Shape) -> Any:
        count = _places_written(shape, indices) if all(map(is_basic, indices)) else 0
        accumulated = count < sum(x.size for x in pieces)
        inner = self.inner_of_piece(node, pieces[0])
        if count == node.size and not accumulated:
            target = self.target_for(node, inner)
            target.buffer.pieced = True
        else:
            target = self.zeros(node, inner, accumulated)
        for piece, index in zip(pieces, indices):
            part, expr = indexed(self, target, shape, index), self.exprs[piece.number]
            colliding = tuple(axis for axis, stride in enumerate(part.strides) if not stride)
            self.add_stage(piece.shape, expr, part, colliding=colliding, adds=accumulated)
        return target

    def assign(self, node: Traced, x: Traced, values: Traced, *, index: Index) -> Any:
        if not is_basic(index):
            return NotImplemented
        target = self.target_for(node, self.inner_of_piece(node, x))
        self.add_stage(x.shape, self.exprs[x.number], target)
        part = indexed(self, target, x.shape, index)
        self.add_stage(values.shape, self.exprs[values.number], part)
        return target

    def concatenate(self, node: Traced, pieces: Sequence[Traced], axis: int) -> Any:
        target, start = self.target_for(node, self.inner_of_piece(node, pieces[0])), 0
        for piece in pieces:
            index = (*[slice(None)] * axis, slice(start, start := start + piece.shape[axis]))
            part = indexed(self, target, node.shape, index)
            self.add_stage(piece.shape, self.exprs[piece.number], part)
        return target

    def fold(self, node: Traced, x: Traced, *, window: Window, shape: Shape) -> Any:
        """Add windows back into images. A product that makes the windows writes there directly."""
        expr = self.exprs[x.number]
        overlapping = any(d * (k - 1) >= s for k, s, d in zip(*window))
        product = expr if isinstance(expr, _PendingProduct) else None
        vector = product.stage.vector if product else self.inner_axis(x, expr)
        # The windows' axes are (batch, channels), as in the images, and then four of position.
        target = self.zeros(node, vector if vector in (0, 1) else 3, overlapping)
        windows, colliding = _windows(target, x.shape, window), (2, 3, 4, 5) * overlapping
        if product:
            product.store(self, windows, colliding=colliding, adds=overlapping)
        else:
            self.add_stage(x.shape, expr, windows, colliding=colliding, adds=overlapping)
        return target

    # Reductions

    def reduce(self, node: Traced, x: Traced, *, axis: Axes, keepdims: bool) -> Any:
        expr, kept = self.exprs[x.number], [i for i in range(x.ndim) if keepdims or i not in axis]
        if x.size == node.size:
            return with_axes(expr, list(kept))
        return self.reduction(node, x.shape, expr, axis, kept, _REDUCTIONS[node.function])

    def require(self, node: Traced, valid: Traced, values: Traced, **options: Any) -> None:
        """A check: a stage that sets the failure byte if any element is not valid."""
        failed = Access(Buffer(1, bool_, FAILED), (0,) * valid.ndim)
        axes = tuple(range(valid.ndim))
        invalid = self.exprs[valid.number] == 0
        self.add_stage(valid.shape, invalid, failed, reduce="maximum", reduced=axes, check=True)

    def contract(self, node: Traced, a: Traced, b: Traced, *, spec: str) -> Any:
        """A product. Its loop nest has the result's axes, and then the summed ones."""
        if node.dtype.kind != "f":
            return NotImplemented
        left, right, out = letters(spec)
        size = dict(zip(left + right, a.shape + b.shape))
        names = out + "".join(c for c in left if c not in out)
        shape, reduced = tuple(size[c] for c in names), tuple(range(len(out), len(names)))
        operands = [
            with_axes(self.stored(x), [term.index(c) if c in term else None for c in names])
            for x, term in ((a, left), (b, right))
        ]
        if math.prod(shape) == node.size:  # nothing is summed
            return with_axes(operands[0] * operands[1], list(range(len(out))))
        shape, operands, parts = split_sum(shape, reduced, operands)
        reduced = tuple(range(node.ndim + len(parts), len(shape)))
        sketch = Stage(shape, operands[0], operands[0] * operands[1], reduced=reduced)
        plan = best_plan(sketch, self.preferred.get(node.number), self.machine)
        for i, axis in plan.packs.items():
            if operands[i].strides[axis]:
                operands[i], copy = packed(operands[i], shape, reduced, axis, plan.tile[axis])
                self.stages.append(copy)
        if plan.vector not in reduced and shape[plan.vector] % self.machine.lanes(node.dtype):
            for x in operands:  # reading a part of a vector would take a register from the tile
                x.buffer.padded |= x.strides[plan.vector] == 1
        # The first operand only holds the place of the target, which `store` gives later.
        first, terms = operands[0], operands[0] * operands[1]
        stage = Stage(shape, first, terms, plan.vector, "add", parts + reduced, tile=plan.tile)
        product, users = _PendingProduct(stage), self.users[node.number]
        if outer := parts + split_axes(shape, reduced, plan.vector):
            return self.in_parts(node, stage, outer, list(range(node.ndim)))
        if [x.function for x in users] == [arrays.fold] and node.number not in self.output_targets:
            return product
        target = self.target_for(node, None if plan.vector in reduced else plan.vector)
        product.store(self, target)
        return target


class _PendingProduct(Expr):
    """A product that is planned but has no target yet, so that `fold` can give it one."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self.dtype = stage, stage.expr.dtype

    def store(self, lowering: Lowering, target: Access, **options: Any) -> None:
        new_axes = [*range(len(target.strides)), *[None] * len(self.stage.reduced)]
        lowering.stages.append(replace(self.stage, target=with_axes(target, new_axes), **options))


def _places_written(shape: Shape, indices: Sequence[Index]) -> int:
    written = np.zeros(shape, bool)
    for index in indices:
        written[index] = True
    return int(np.count_nonzero(written))


def _windows(images: Access, shape: Shape, window: Window) -> Access:
    """The access to the sliding windows of stored images. `shape` is that of the windows."""
    strides = window.strides(images.strides)
    return replace(images, strides=tuple(stride * (n > 1) for n, stride in zip(shape, strides)))


_HANDLERS: dict[object, Callable[..., Any]] = {
    constant: lambda lowering, node, number, dtype: Constant(number, dtype),
    np.astype: Lowering.astype,
    np.broadcast_to: Lowering.broadcast,
    np.transpose: Lowering.transpose,
    np.reshape: Lowering.reshape,
    np.concatenate: Lowering.concatenate,
    **dict.fromkeys(_REDUCTIONS, Lowering.reduce),
    arrays.contract: Lowering.contract,
    arrays.gather: Lowering.gather,
    arrays.scatter_add: Lowering.scatter_add,
    arrays.assign: Lowering.assign,
    arrays.unfold: Lowering.unfold,
    arrays.fold: Lowering.fold,
    arrays.require: Lowering.require,
}
