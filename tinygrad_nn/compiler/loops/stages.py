"""The bookkeeping of lowering: the list of stages so far, and where each node is stored."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ...arrays import Axes, Shape
from ...trace import Traced
from .ir import Access, Constant, Expr, Machine, NumpyCall, Stage, accesses, depth_of, with_axes
from .layout import dense, vector_axis

_LONGEST_FLOAT32_SUM = 128  # terms; a longer sum is kept in float64, to limit its rounding error
_LARGE_SUM = 1 << 16  # terms in all; a larger reduction over the outermost axis is split there,
_SHORTEST_ROW = 128  # if each part has so many terms across the lanes,
_SHORTEST_COLUMN = 32  # or so many down them


class StageBuilder:
    """Collects the stages of a program, and gives buffers to the nodes that must be stored.

    It knows a node by its number. `exprs` has each node's expression, which becomes a plain access
    once the node is stored. `preferred` and `convolved` are hints for layout, from layout.py.
    """

    def __init__(self, machine: Machine, preferred: dict[int, int], convolved: set[int]) -> None:
        self.machine, self.preferred, self.convolved = machine, preferred, convolved
        self.stages: list[Stage | NumpyCall] = []
        self.exprs: dict[int, Any] = {}
        self.output_targets: dict[int, Access] = {}  # the caller's arrays that are still to write

    def target_for(self, node: Traced, inner: int | None) -> Access:
        """Where to store a node: in the caller's array if it is an output."""
        target = self.output_targets.pop(node.number, None)
        return self.scratch_for(node, inner) if target is None else target

    def scratch_for(self, node: Traced, inner: int | None) -> Access:
        """A new buffer for a node, with the axis `inner` innermost."""
        # A convolution's sum steps along axis 1, the channels, so that is the axis to stagger.
        return dense(node.shape, node.dtype, inner, 1 if node.number in self.convolved else None)

    def add_stage(self, shape: Shape, expr: Expr, target: Access, **options: Any) -> None:
        """Add the stage `target = expr`, on its best vector axis. The options are a Stage's."""
        if math.prod(shape):
            lanes = self.machine.lanes(target.dtype)
            reduced, colliding = options.get("reduced", ()), options.get("colliding", ())
            excluded = colliding if target.shift is not None else ()
            vector = vector_axis(shape, [expr, target], lanes, None, reduced, excluded)
            self.stages.append(Stage(shape, target, expr, vector, **options))

    def inner_axis(self, node: Traced, expr: Expr) -> int | None:
        """The axis to put innermost when `expr` is stored as the node's value."""
        preferred = self.preferred.get(node.number)
        return vector_axis(node.shape, [expr], self.machine.lanes(node.dtype), preferred, (), ())

    def stored(self, node: Traced, force: bool = False, inner: int | None = None) -> Access:
        """The node as a plain access to memory. It is stored now if it is not one, or if forced."""
        expr = self.exprs[node.number]
        if force or not isinstance(expr, Access) or expr.shift is not None:
            if inner is None:
                target = self.target_for(node, self.inner_axis(node, expr))
            else:
                target = self.scratch_for(node, inner)
            self.add_stage(node.shape, expr, target)
            self.exprs[node.number] = expr = target
        assert isinstance(expr, Access)
        return expr

    def in_c_order(self, node: Traced) -> Access:
        """The node as an access in C order. It is copied unless it is one."""
        expr, target = self.exprs[node.number], dense(node.shape, node.dtype)
        if isinstance(expr, Access) and expr.shift is None and expr.strides == target.strides:
            return expr
        self.add_stage(node.shape, expr, target)
        return target

    def left_to_numpy(self, node: Traced) -> Access:
        """Add a stage in which NumPy computes the node."""
        target = dense(node.shape, node.dtype)
        self.stages.append(NumpyCall(node, target, [self.in_c_order(x) for x in node.inputs]))
        return target

    def zeros(self, node: Traced, inner: int | None, accumulated: bool) -> Access:
        """A target for a node that is written in parts, and is 0 elsewhere.

        Scratch memory needs no clearing at each run, unless the parts are `accumulated` into it.
        """
        is_output, target = node.number in self.output_targets, self.target_for(node, inner)
        if accumulated or is_output:
            self.add_stage(node.shape, Constant(0, node.dtype), target)
        else:
            target.buffer.zeroed = True
        return target

    def broadcasted(self, x: Traced, shape: Shape) -> Any:
        """x's expression, broadcast to `shape`. It is stored rather than computed for each copy."""
        expr = self.exprs[x.number]
        if x.size < math.prod(shape) and expr.cost:
            expr = self.stored(x)
        extra = len(shape) - x.ndim
        return with_axes(expr, [None] * extra + list(range(x.ndim))) if extra else expr

    def reduction(
        self, node: Traced, shape: Shape, expr: Expr, axes: Axes, kept: list[int], how: str
    ) -> Access:
        """Add a stage that reduces `expr` over `axes`, and return where it stores the node.

        `kept` lists the axes of `shape` that the node has, and `how` is a Stage's `reduce`.
        """
        preferred = kept[self.preferred[node.number]] if node.number in self.preferred else None
        vector = vector_axis(shape, [expr], self.machine.lanes(node.dtype), preferred, axes, ())
        first = max(accesses(expr), key=lambda x: x.span(shape), default=dense(shape, node.dtype))
        stage = Stage(shape, first, expr, vector, how, axes)  # `first` holds the target's place
        outer = max(range(len(shape)), key=lambda axis: abs(first.strides[axis]))
        depth = depth_of(shape, axes)
        long = depth // shape[outer] >= (_SHORTEST_ROW if vector in axes else _SHORTEST_COLUMN)
        if outer in axes and outer != vector and long and math.prod(shape) >= _LARGE_SUM:
            return self.in_parts(node, stage, (outer,), kept)
        target = self.target_for(node, None if vector in axes else kept.index(vector or 0))
        self.store_reduction(stage, target, kept)
        return target

    def in_parts(self, node: Traced, stage: Stage, outer: Axes, kept: list[int]) -> Access:
        """Split a long reduction: store a partial result for each index of `outer`, then join them.

        Each part fits the cache, and threads can share them out.
        """
        rest = tuple(axis for axis in stage.reduced if axis not in outer)
        shape = tuple(1 if axis in rest else n for axis, n in enumerate(stage.shape))
        order = [*outer, *(axis for axis in range(len(shape)) if axis not in outer)]
        inner = None if stage.vector in rest else order.index(stage.vector or 0)
        parts = dense(tuple(shape[axis] for axis in order), node.dtype, inner)
        parts = with_axes(parts, [order.index(axis) for axis in range(len(shape))])
        self.store_reduction(replace(stage, reduced=rest), parts, list(range(len(shape))))
        return self.reduction(node, shape, parts, stage.reduced, kept, stage.reduce)

    def store_reduction(self, stage: Stage, target: Access, kept: list[int]) -> None:
        """Add a reduction's stage, with a target that has the axes `kept`."""
        expr, long = stage.expr, depth_of(stage.shape, stage.reduced) > _LONGEST_FLOAT32_SUM
        if stage.reduce == "add" and expr.dtype == np.float32 and long and not stage.tile:
            expr = expr.astype(np.float64)
        axes = [kept.index(i) if i in kept else None for i in range(len(stage.shape))]
        self.stages.append(replace(stage, target=with_axes(target, axes), expr=expr))
