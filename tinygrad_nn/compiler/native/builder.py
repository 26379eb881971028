"""Writes one LLVM function as text, behind a few helpers for loops, branches and memory."""

import contextlib
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple


class Value(NamedTuple):
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def i64(value: int | Value) -> Value:
    return Value("i64", str(value)) if isinstance(value, int) else value


def literal(kind: str, value: Any) -> Value:
    """A scalar constant. LLVM spells both widths of float as the bits of a double."""
    if kind in ("float", "double"):
        return Value(kind, "0x" + struct.pack(">d", value).hex())
    return Value(kind, str(int(value)))


def vector(items: Sequence[Value]) -> Value:
    return Value(f"<{len(items)} x {items[0].type}>", f"<{', '.join(map(str, items))}>")


class Function:
    def __init__(self, result: str, *parameters: str) -> None:
        self.result = result
        self.parameters = [Value(kind, f"%p{i}") for i, kind in enumerate(parameters)]
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        self.names = 0
        self.enter("start")

    def text(self, name: str) -> str:
        head = f"define {self.result} @{name}({', '.join(map(str, self.parameters))}) #0 {{"
        return "\n".join([head, *self.lines, "}"])

    def fresh(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def do(self, instruction: str) -> None:
        self.lines.append(instruction)

    def let(self, kind: str, instruction: str) -> Value:
        value = Value(kind, self.fresh("%v"))
        self.do(f"{value.name} = {instruction}")
        return value

    def enter(self, block: str) -> None:
        self.block = block
        self.do(f"{block}:")

    def op(self, name: str, a: Value, b: int | Value) -> Value:
        return self.let(a.type, f"{name} {a}, {b if isinstance(b, int) else b.name}")

    def compare(self, how: str, a: Value, b: int | Value) -> Value:
        return self.op(f"icmp {how}", a, b)._replace(type="i1")

    def select(self, condition: Value, a: Value, b: Value) -> Value:
        return self.let(a.type, f"select {condition}, {a}, {b}")

    def call(self, result: str, callee: str | Value, *args: Value) -> Value:
        if isinstance(callee, str):
            self.declarations.add(f"declare {result} @{callee}({', '.join(x.type for x in args)})")
        name = f"@{callee}" if isinstance(callee, str) else callee.name
        text = f"call {result} {name}({', '.join(map(str, args))})"
        if result != "void":
            return self.let(result, text)
        self.do(text)
        return Value(result, "")

    def at(self, pointer: Value, kind: str, index: int | Value) -> Value:
        """The address of `pointer[index]`."""
        return (
            pointer
            if index == 0
            else self.let("ptr", f"getelementptr {kind}, {pointer}, {i64(index)}")
        )

    def load(self, kind: str, pointer: Value) -> Value:
        return self.let(kind, f"load {kind}, {pointer}, align 1")

    def store(self, value: Value, pointer: Value) -> None:
        self.do(f"store {value}, {pointer}, align 1")

    def word(self, pointer: Value, index: int | Value, kind: str = "i64") -> Value:
        """`pointer[index]` in an array of 64-bit words."""
        return self.load(kind, self.at(pointer, "i64", index))

    def loop(
        self,
        start: int | Value,
        stop: int | Value,
        body: Callable[[Value, list[Value]], list[Value] | None],
        carried: Sequence[Value] = (),
    ) -> list[Value]:
        """`for i in range(start, stop): carried = body(i, carried)`. It runs at least once."""
        before, top, done = self.block, self.fresh("loop"), self.fresh("done")
        self.do(f"br label %{top}")
        self.enter(top)
        firsts = [i64(start), *carried]
        index, *current = phis = [Value(x.type, self.fresh("%v")) for x in firsts]
        place = len(self.lines)
        self.do("")
        results = body(index, current) or []
        following = self.op("add", index, 1)
        self.lines[place] = "\n".join(
            f"{phi.name} = phi {phi.type} [{first.name}, %{before}], [{later.name}, %{self.block}]"
            for phi, first, later in zip(phis, firsts, [following, *results])
        )
        self.do(f"br {self.compare('slt', following, stop)}, label %{top}, label %{done}")
        self.enter(done)
        return results

    @contextlib.contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        then, done = self.fresh("then"), self.fresh("done")
        self.do(f"br {condition}, label %{then}, label %{done}")
        self.enter(then)
        yield
        self.do(f"br label %{done}")
        self.enter(done)

    def leave(self, value: Value | None = None) -> None:
        """Return. Whatever is written next is never reached."""
        self.do(f"ret {value or 'void'}")
        self.enter(self.fresh("unreached"))
