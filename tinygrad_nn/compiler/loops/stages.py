"""Collects stages, and decides where each node is stored."""

import math
from typing import Any

import numpy as np

from ...arrays import Axes, Shape
from ...trace import Traced
from .ir import Access, Call, Constant, Expr, Machine, Stage, spread
from .layout import dense, vector_axis

_EXACT_SUM = 128  # float32 sums of more numbers than this are kept in float64


class Stages:
    """Its dicts are by node number."""

    def __init__(self, machine: Machine, wanted: dict[int, int], convolved: set[int]) -> None:
        self.machine, self.wanted, self.convolved = machine, wanted, convolved
        self.stages: list[Stage | Call] = []
        self.exprs: dict[int, Any] = {}
        self.homes: dict[int, Access] = {}  # the caller's arrays, for outputs not yet stored

    def target_for(self, node: Traced, inner: int | None) -> Access:
        """Where to store a node: in the caller's array if it is an output."""
        home = self.homes.pop(node.number, None)
        return self.scratch_for(node, inner) if home is None else home

    def scratch_for(self, node: Traced, inner: int | None) -> Access:
        return dense(node.shape, node.dtype, inner, 1 if node.number in self.convolved else None)

    def stage(self, shape: Shape, expr: Expr, target: Access, **more: Any) -> None:
        if math.prod(shape):
            lanes = self.machine.lanes(target.dtype)
            reduced, colliding = more.get("reduced", ()), more.get("colliding", ())
            barred = colliding if target.shift is not None else ()
            vector = vector_axis(shape, [expr, target], lanes, None, reduced, barred)
            self.stages.append(Stage(shape, target, expr, vector, **more))

    def inner_axis(self, node: Traced, expr: Expr) -> int | None:
        wanted = self.wanted.get(node.number)
        return vector_axis(node.shape, [expr], self.machine.lanes(node.dtype), wanted, (), ())

    def stored(self, node: Traced, again: bool = False, inner: int | None = None) -> Access:
        """The node as a plain access to memory, storing it if it is not one, or if `again`."""
        expr = self.exprs[node.number]
        if again or not isinstance(expr, Access) or expr.shift is not None:
            if inner is None:
                target = self.target_for(node, self.inner_axis(node, expr))
            else:
                target = self.scratch_for(node, inner)
            self.stage(node.shape, expr, target)
            self.exprs[node.number] = expr = target
        assert isinstance(expr, Access)
        return expr

    def copied(self, node: Traced) -> Access:
        """A copy of the node in C order."""
        target = dense(node.shape, node.dtype)
        self.stage(node.shape, self.exprs[node.number], target)
        return target

    def zeros(self, node: Traced, inner: int | None, accumulated: bool) -> Access:
        """A target that holds 0 wherever the node's stages will not write."""
        at_home, target = node.number in self.homes, self.target_for(node, inner)
        if accumulated or at_home:
            self.stage(node.shape, Constant(0, node.dtype), target)
        else:
            target.buffer.zeroed = True
        return target

    def stretched(self, x: Traced, shape: Shape) -> Any:
        """x broadcast to `shape`. It is stored first, rather than computed for every copy."""
        expr = self.exprs[x.number]
        if x.size < math.prod(shape) and expr.cost:
            expr = self.stored(x)
        extra = len(shape) - x.ndim
        return spread(expr, [None] * extra + list(range(x.ndim))) if extra else expr

    def reduction(
        self, node: Traced, shape: Shape, expr: Expr, axes: Axes, kept: list[int], how: str
    ) -> Access:
        wanted = kept[self.wanted[node.number]] if node.number in self.wanted else None
        vector = vector_axis(shape, [expr], self.machine.lanes(node.dtype), wanted, axes, ())
        target = self.target_for(node, None if vector in axes else kept.index(vector or 0))
        if how == "add" and expr.dtype == np.float32 and math.prod(shape) > _EXACT_SUM * node.size:
            expr = expr.astype(np.float64)
        places = [kept.index(i) if i in kept else None for i in range(len(shape))]
        self.stages.append(Stage(shape, spread(target, places), expr, vector, how, axes))
        return target
