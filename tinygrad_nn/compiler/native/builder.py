"""Writes LLVM's intermediate representation (IR) as text, behind a few small helpers."""

import contextlib
import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple


class IRValue(NamedTuple):
    """A register or a constant in the IR, such as `i64 %v3` or `i64 7`."""

    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


Index = int | IRValue
LoopBody = Callable[[IRValue, list[IRValue]], list[IRValue] | None]


def i64(value: Index) -> IRValue:
    """A Python int as a constant. What is already in the IR is left as it is."""
    return IRValue("i64", str(value)) if isinstance(value, int) else value


def literal(kind: str, value: Any) -> IRValue:
    """A scalar constant. LLVM spells both widths of float as the bits of a double."""
    if kind in ("float", "double"):
        return IRValue(kind, "0x" + struct.pack(">d", value).hex())
    return IRValue(kind, str(int(value)))


def vector(items: Sequence[IRValue]) -> IRValue:
    """A constant vector, from scalar constants."""
    return IRValue(f"<{len(items)} x {items[0].type}>", f"<{', '.join(map(str, items))}>")


class IRFunction:
    """An LLVM function that is being written, given the types of its result and parameters.

    Most methods append an instruction, and return the register that holds its result.
    """

    def __init__(self, result: str, *parameters: str) -> None:
        self.result = result
        self.parameters = [IRValue(kind, f"%p{i}") for i, kind in enumerate(parameters)]
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        self.numbers = itertools.count()
        self.enter("start")

    def text(self, name: str) -> str:
        """The function's definition, under this name. One that has a result must `leave`."""
        head = f"define {self.result} @{name}({', '.join(map(str, self.parameters))}) #0 {{"
        end = "ret void" if self.result == "void" else "unreachable"
        return "\n".join([head, *self.lines, end, "}"])

    def fresh(self, prefix: str) -> str:
        """An unused name for a register or a block."""
        return f"{prefix}{next(self.numbers)}"

    def do(self, instruction: str) -> None:
        """Append an instruction that has no result."""
        self.lines.append(instruction)

    def let(self, kind: str, instruction: str) -> IRValue:
        """Append an instruction whose result has the type `kind`."""
        value = IRValue(kind, self.fresh("%v"))
        self.do(f"{value.name} = {instruction}")
        return value

    def enter(self, block: str) -> None:
        """Start a basic block."""
        self.block = block
        self.do(f"{block}:")

    def op(self, name: str, a: IRValue, b: Index) -> IRValue:
        """A binary instruction, such as `add`, whose result has the type of `a`."""
        return self.let(a.type, f"{name} {a}, {b if isinstance(b, int) else b.name}")

    def compare(self, how: str, a: IRValue, b: Index) -> IRValue:
        """Compare two integers. `how` is LLVM's predicate, such as `eq` or `slt`."""
        return self.op(f"icmp {how}", a, b)._replace(type="i1")

    def select(self, condition: IRValue, a: IRValue, b: IRValue) -> IRValue:
        return self.let(a.type, f"select {condition}, {a}, {b}")

    def call(self, result: str, callee: str | IRValue, *args: IRValue) -> IRValue:
        """Call a function by its address, or an external one by its name."""
        if isinstance(callee, str):
            self.declarations.add(f"declare {result} @{callee}({', '.join(x.type for x in args)})")
        name = f"@{callee}" if isinstance(callee, str) else callee.name
        text = f"call {result} {name}({', '.join(map(str, args))})"
        if result != "void":
            return self.let(result, text)
        self.do(text)
        return IRValue(result, "")

    def at(self, pointer: IRValue, kind: str, index: Index) -> IRValue:
        """The address of `pointer[index]`."""
        if index == 0:
            return pointer
        return self.let("ptr", f"getelementptr {kind}, {pointer}, {i64(index)}")

    def load(self, kind: str, pointer: IRValue) -> IRValue:
        return self.let(kind, f"load {kind}, {pointer}, align 1")

    def store(self, value: IRValue, pointer: IRValue) -> None:
        self.do(f"store {value}, {pointer}, align 1")

    def word(self, pointer: IRValue, index: Index, kind: str = "i64") -> IRValue:
        """Load `pointer[index]` from an array of 64-bit words."""
        return self.load(kind, self.at(pointer, "i64", index))

    def loop(self, start: Index, stop: Index, body: LoopBody, *carried: IRValue) -> list[IRValue]:
        """Write `for i in range(start, stop): carried = body(i, carried)`, and return `carried`.

        The test is at the end, so the loop runs at least once.
        """
        if (start, stop) == (0, 1):
            return body(i64(0), list(carried)) or []
        before, top, done = self.block, self.fresh("loop"), self.fresh("done")
        self.do(f"br label %{top}")
        self.enter(top)
        firsts = [i64(start), *carried]
        index, *current = phis = [IRValue(x.type, self.fresh("%v")) for x in firsts]
        phi_line = len(self.lines)
        self.do("")  # the phis go here, once the body has given their later values
        results = body(index, current) or []
        next_index = self.op("add", index, 1)
        self.lines[phi_line] = "\n".join(
            f"{phi.name} = phi {phi.type} [{first.name}, %{before}], [{later.name}, %{self.block}]"
            for phi, first, later in zip(phis, firsts, [next_index, *results])
        )
        self.do(f"br {self.compare('slt', next_index, stop)}, label %{top}, label %{done}")
        self.enter(done)
        return results

    @contextlib.contextmanager
    def when(self, condition: IRValue) -> Iterator[None]:
        """What is written inside the `with` runs only if the condition holds."""
        then, done = self.fresh("then"), self.fresh("done")
        self.do(f"br {condition}, label %{then}, label %{done}")
        self.enter(then)
        yield
        self.do(f"br label %{done}")
        self.enter(done)

    def leave(self, value: IRValue | None = None) -> None:
        """Return. Whatever is written next is never reached."""
        self.do(f"ret {value or 'void'}")
        self.enter(self.fresh("unreached"))
