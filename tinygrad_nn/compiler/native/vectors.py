"""NumPy's operations, loads and stores on LLVM vectors."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ...autograd.dtypes import DType
from .builder import Function, Value, i64, literal, vector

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
    return (
        {4: "float", 8: "double"}[dtype.itemsize] if dtype.kind == "f" else f"i{8 * dtype.itemsize}"
    )


def _element(dtype: DType) -> str:
    return "i1" if dtype.kind == "b" else stored_type(dtype)


class Vectors:
    """Emits code in which every value has `lanes` lanes."""

    def __init__(self, function: Function, lanes: int) -> None:
        self.f, self.lanes = function, lanes

    def type(self, element: str) -> str:
        return f"<{self.lanes} x {element}>"

    def constant(self, value: Any, dtype: DType) -> Value:
        number = np.array(value).astype(dtype).item()
        return vector([literal(_element(dtype), number)] * self.lanes)

    def shuffle(self, x: Value, picks: Iterable[int], rest: str = "zeroinitializer") -> Value:
        """Lanes of x. A number past its last lane picks from `rest`."""
        mask = vector([literal("i32", i) for i in picks])
        kind = mask.type.split()[0] + x.type[x.type.index(" ") :]
        return self.f.let(kind, f"shufflevector {x}, {x.type} {rest}, {mask}")

    def joined(self, x: Value, rest: Value, count: int) -> Value:
        """The first `count` lanes of x, and the others of `rest`.

        LLVM 22 drops a `select` with a constant mask where the other lanes of x are 0 / 0.
        """
        return self.shuffle(
            x, [i + self.lanes * (i >= count) for i in range(self.lanes)], rest.name
        )

    def lane(self, x: Value, i: int) -> Value:
        return self.f.let(x.type.split()[-1][:-1], f"extractelement {x}, {i64(i)}")

    def assembled(self, items: Sequence[Value]) -> Value:
        result = Value(self.type(items[0].type), "zeroinitializer")
        for i, item in enumerate(items):
            result = self.f.let(result.type, f"insertelement {result}, {item}, {i64(i)}")
        return result

    def load(
        self, dtype: DType, address: Callable[[int], Value], stride: int | None, count: int
    ) -> Value:
        """The first `count` lanes from `address(lane)`, `stride` apart if that is known."""
        kind = stored_type(dtype)
        if stride == 0:
            value = self.shuffle(self.f.load(f"<1 x {kind}>", address(0)), [0] * self.lanes)
        elif stride == 1:
            value = self.f.load(f"<{count} x {kind}>", address(0))
            if count < self.lanes:
                value = self.shuffle(value, [min(i, count) for i in range(self.lanes)])
        else:
            value = self.assembled([self.f.load(kind, address(i)) for i in range(count)])
        return self.convert(value, np.dtype(np.uint8), dtype) if dtype.kind == "b" else value

    def store(
        self,
        value: Value,
        dtype: DType,
        address: Callable[[int], Value],
        stride: int | None,
        count: int,
    ) -> None:
        value = self.convert(value, dtype, np.dtype(np.uint8)) if dtype.kind == "b" else value
        if stride == 1:
            self.f.store(
                value if count == self.lanes else self.shuffle(value, range(count)), address(0)
            )
        else:
            for i in range(count):
                self.f.store(self.lane(value, i), address(i))

    def convert(self, x: Value, old: DType, new: DType) -> Value:
        if new.kind == "b":
            return (
                x if old.kind == "b" else self.apply("not_equal", [x, self.constant(0, old)], old)
            )
        kind = self.type(_element(new))
        if kind == x.type:
            return x
        wider = new.itemsize > old.itemsize or old.kind == "b"
        if (
            old.kind == "f" and new.kind != "f"
        ):  # out of range, the result is arbitrary but definite
            whole = self.f.let(self.type("i64"), f"fptosi {x} to {self.type('i64')}")
            return self.convert(self.f.let(whole.type, f"freeze {whole}"), np.dtype(np.int64), new)
        if new.kind == "f":
            how = {"f": "fpext" if wider else "fptrunc", "i": "sitofp"}.get(old.kind, "uitofp")
        else:
            how = "trunc" if not wider else "sext" if old.kind == "i" else "zext"
        return self.f.let(kind, f"{how} {x} to {kind}")

    def reinterpret(self, x: Value, dtype: DType) -> Value:
        return self.f.let(
            self.type(_element(dtype)), f"bitcast {x} to {self.type(_element(dtype))}"
        )

    def apply(self, op: str, args: Sequence[Value], dtype: DType) -> Value:
        """The operation `op` on arguments of `dtype`."""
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
            return f.let(
                first.type,
                f"fneg {first}" if floating else f"sub {first.type} zeroinitializer, {first.name}",
            )
        _, name = op.split("libm.")
        return self.assembled(
            [f.call("double", name, *(self.lane(x, i) for x in args)) for i in range(self.lanes)]
        )

    def across(self, op: str, x: Value, dtype: DType) -> Value:
        """Combine all the lanes into one."""
        lanes = self.lanes
        while (lanes := lanes // 2) >= 1:
            halves = [self.shuffle(x, range(start, start + lanes)) for start in (0, lanes)]
            x = Vectors(self.f, lanes).apply(op, halves, dtype)
        return x
