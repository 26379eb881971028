"""Writes NumPy's elementwise operations, and loads and stores, as LLVM vector instructions."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ...arrays.dtypes import DType
from .builder import IRFunction, IRValue, i64, literal, vector

Address = Callable[[int], IRValue]  # writes the code for the address of a lane
# The instruction for floats, for signed integers, and for unsigned ones and booleans.
_INSTRUCTIONS = {
    "add": ("fadd", "add", "add"),
    "subtract": ("fsub", "sub", "sub"),
    "multiply": ("fmul", "mul", "mul"),
    "divide": ("fdiv", "", ""),
    "bitwise_and": ("", "and", "and"),
    "bitwise_or": ("", "or", "or"),
    "bitwise_xor": ("", "xor", "xor"),
    "left_shift": ("", "shl", "shl"),
    "right_shift": ("", "ashr", "lshr"),
    "equal": ("fcmp oeq", "icmp eq", "icmp eq"),
    "not_equal": ("fcmp une", "icmp ne", "icmp ne"),
    "less": ("fcmp olt", "icmp slt", "icmp ult"),
    "less_equal": ("fcmp ole", "icmp sle", "icmp ule"),
    "greater": ("fcmp ogt", "icmp sgt", "icmp ugt"),
    "greater_equal": ("fcmp oge", "icmp sge", "icmp uge"),
}
_INTRINSICS = {"sqrt": "sqrt", "absolute": "fabs", "floor": "floor", "ceil": "ceil"}
_INTRINSICS |= {"rint": "rint", "fma": "fmuladd"}


def stored_type(dtype: DType) -> str:
    """LLVM's type for an element in memory, where a boolean is a byte."""
    bits = 8 * dtype.itemsize
    return {32: "float", 64: "double"}[bits] if dtype.kind == "f" else f"i{bits}"


def _element(dtype: DType) -> str:
    """LLVM's type for an element in a register, where a boolean is a bit."""
    return "i1" if dtype.kind == "b" else stored_type(dtype)


class Vectors:
    """Appends instructions to a function, on vectors that all have `lanes` lanes."""

    def __init__(self, function: IRFunction, lanes: int) -> None:
        self.f, self.lanes = function, lanes

    def type(self, element: str) -> str:
        return f"<{self.lanes} x {element}>"

    def constant(self, value: Any, dtype: DType) -> IRValue:
        number = np.array(value).astype(dtype).item()
        return vector([literal(_element(dtype), number)] * self.lanes)

    def shuffle(self, x: IRValue, picks: Iterable[int], rest: str = "zeroinitializer") -> IRValue:
        """A vector of the lanes `picks` of x. A number past its last lane picks from `rest`."""
        mask = vector([literal("i32", i) for i in picks])
        kind = mask.type.split()[0] + x.type[x.type.index(" ") :]
        return self.f.let(kind, f"shufflevector {x}, {x.type} {rest}, {mask}")

    def blend(self, x: IRValue, rest: IRValue, count: int) -> IRValue:
        """A vector of the first `count` lanes of x, and the other lanes of `rest`.

        It is a shuffle, as LLVM 22 drops a constant `select` where x's other lanes are 0 / 0.
        """
        picks = [i + self.lanes * (i >= count) for i in range(self.lanes)]
        return self.shuffle(x, picks, rest.name)

    def transposed(self, rows: list[IRValue]) -> list[IRValue]:
        """The columns of a square of vectors. Each round swaps blocks across the diagonal."""
        n = size = self.lanes
        while size := size // 2:
            picks = [[j if j & size == i else j ^ size | n for j in range(n)] for i in (0, size)]
            partners = [rows[i ^ size].name for i in range(n)]
            rows = [self.shuffle(rows[i], picks[i & size > 0], partners[i]) for i in range(n)]
        return rows

    def lane(self, x: IRValue, i: int) -> IRValue:
        return self.f.let(x.type.split()[-1][:-1], f"extractelement {x}, {i64(i)}")

    def from_lanes(self, items: Sequence[IRValue]) -> IRValue:
        """A vector of these scalars, with 0 in any lanes that are left."""
        result = IRValue(self.type(items[0].type), "zeroinitializer")
        for i, item in enumerate(items):
            result = self.f.let(result.type, f"insertelement {result}, {item}, {i64(i)}")
        return result

    def load(self, dtype: DType, address: Address, stride: int | None, count: int) -> IRValue:
        """Load the first `count` lanes of a vector, each from `address(lane)`.

        `stride` is the distance between lanes, if it is known. With 0 or 1, one load is enough.
        """
        kind = stored_type(dtype)
        if stride == 0:
            value = self.shuffle(self.f.load(f"<1 x {kind}>", address(0)), [0] * self.lanes)
        elif stride == 1:
            value = self.f.load(f"<{count} x {kind}>", address(0))
            if count < self.lanes:
                value = self.shuffle(value, [min(i, count) for i in range(self.lanes)])
        else:
            value = self.from_lanes([self.f.load(kind, address(i)) for i in range(count)])
        return self.convert(value, np.dtype(np.uint8), dtype) if dtype.kind == "b" else value

    def store(self, x: IRValue, dtype: DType, address: Address, stride: Any, count: int) -> None:
        """Store the first `count` lanes of x. The other arguments are those of `load`."""
        x = self.convert(x, dtype, np.dtype(np.uint8)) if dtype.kind == "b" else x
        if stride == 1:
            self.f.store(x if count == self.lanes else self.shuffle(x, range(count)), address(0))
        else:
            for i in range(count):
                self.f.store(self.lane(x, i), address(i))

    def convert(self, x: IRValue, old: DType, new: DType) -> IRValue:
        """Convert x from one dtype to another, as `astype` does."""
        if new.kind == "b":
            zero = self.constant(0, old)
            return x if old.kind == "b" else self.apply("not_equal", [x, zero], old)
        kind = self.type(_element(new))
        if kind == x.type:
            return x
        wider = new.itemsize > old.itemsize or old.kind == "b"
        if old.kind == "f" and new.kind != "f":
            # Out of range, `freeze` makes the result arbitrary but definite.
            whole = self.f.let(self.type("i64"), f"fptosi {x} to {self.type('i64')}")
            return self.convert(self.f.let(whole.type, f"freeze {whole}"), np.dtype(np.int64), new)
        if new.kind == "f":
            how = {"f": "fpext" if wider else "fptrunc", "i": "sitofp"}.get(old.kind, "uitofp")
        else:
            how = "trunc" if not wider else "sext" if old.kind == "i" else "zext"
        return self.f.let(kind, f"{how} {x} to {kind}")

    def reinterpret(self, x: IRValue, dtype: DType) -> IRValue:
        """The same bits as another dtype, as `view` gives."""
        kind = self.type(_element(dtype))
        return self.f.let(kind, f"bitcast {x} to {kind}")

    def apply(self, op: str, args: Sequence[IRValue], dtype: DType) -> IRValue:
        """Apply an elementwise operation, named as in an `Apply`, to arguments of `dtype`."""
        f, first, floating = self.f, args[0], dtype.kind == "f"
        if op in _INSTRUCTIONS:
            instruction = _INSTRUCTIONS[op][{"f": 0, "i": 1}.get(dtype.kind, 2)]
            result = f.op(instruction, *args)
            return result._replace(type=self.type("i1")) if "cmp" in instruction else result
        if op in _INTRINSICS:
            name = f"llvm.{_INTRINSICS[op]}.v{self.lanes}f{8 * dtype.itemsize}"
            return f.call(first.type, name, *args)
        if op in ("maximum", "minimum"):  # a NaN on either side wins, as in NumPy
            loses = self.apply("less" if op == "maximum" else "greater", args, dtype)
            best = f.select(loses, args[1], first)
            unordered = self.apply("not_equal", [args[1], args[1]], dtype) if floating else None
            return f.select(unordered, args[1], best) if unordered else best
        if op == "where":
            return f.select(*args)
        if op == "negative":
            if floating:
                return f.let(first.type, f"fneg {first}")
            return f.op("sub", IRValue(first.type, "zeroinitializer"), first)
        _, name = op.split("libm.")
        lanes = ([self.lane(x, i) for x in args] for i in range(self.lanes))
        return self.from_lanes([f.call("double", name, *numbers) for numbers in lanes])

    def reduce_lanes(self, op: str, x: IRValue, dtype: DType) -> IRValue:
        """Combine all the lanes of x by `op`, into a vector of one lane."""
        lanes = self.lanes
        while (lanes := lanes // 2) >= 1:
            halves = [self.shuffle(x, range(start, start + lanes)) for start in (0, lanes)]
            x = Vectors(self.f, lanes).apply(op, halves, dtype)
        return x
