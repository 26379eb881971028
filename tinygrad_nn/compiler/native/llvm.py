"""All our use of llvmlite: asking what the processor can do, and compiling IR to machine code."""

import functools
import weakref
from collections.abc import Mapping
from typing import Any

import llvmlite.binding as llvm

from ... import cache
from ..loops.ir import Machine
from ..loops.maths import LIBRARY
from .builder import IRFunction

llvm.check_jit_execution()  # raises where a policy such as SELinux forbids it
llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
TRIPLE = llvm.get_process_triple()
X86 = TRIPLE.startswith("x86")

# We write opaque pointers (`ptr`). llvmlite 0.44 has LLVM 15, which reads them only in a context
# made for them. Its public switch is for the whole process, and would change numba's context too.
_CONTEXT = None
if llvm.llvm_version_info < (16,):
    _CONTEXT = llvm.context.GlobalContextRef(llvm.ffi.lib.LLVMPY_ContextCreate(True))  # never freed

# Engines that are out of use wait here for the next build. A finaliser can run at any moment, and
# Ctrl-C inside an engine's would leave llvmlite's lock held against other threads.
_retired: list[Any] = []


def _engine(text: str, cpu: str = "", features: str = "") -> Any:
    """A JIT engine that holds the module with this IR text."""
    module = llvm.parse_assembly(text, _CONTEXT)
    module.triple = TRIPLE
    module.verify()
    target = llvm.Target.from_triple(TRIPLE).create_target_machine(cpu, features, opt=2, jit=True)
    return llvm.create_mcjit_compiler(module, target)


@functools.cache
def is_linked(symbol: str) -> bool:
    """Whether code may call a C function. LLVM would build a call to a missing one, and crash."""
    _engine("")  # the first engine loads the symbols of the process
    return bool(llvm.address_of_symbol(symbol))


@functools.cache
def host() -> Machine:
    """A description of the processor that we are running on."""
    features = llvm.get_host_cpu_features()
    wide = features.get("avx512f") and features.get("avx512vl")
    vector_bytes = 64 if wide else 32 if features.get("avx") else 16
    registers = 16 if X86 and not wide else 32
    library = frozenset(name for name, symbol in LIBRARY.items() if is_linked(symbol))
    return Machine(llvm.get_host_cpu_name(), features.flatten(), vector_bytes, registers, library)


class Code:
    """The machine code of some functions, which are given by name. It lives as long as this."""

    def __init__(self, functions: Mapping[str, IRFunction], machine: Machine) -> None:
        declarations = sorted(set().union(*(f.declarations for f in functions.values())))
        bits = 8 * machine.vector_bytes
        attributes = f'attributes #0 = {{ nounwind "min-legal-vector-width"="{bits}" }}'
        definitions = [f.text(name) for name, f in functions.items()]
        text = "\n".join([*definitions, *declarations, attributes])
        entry = cache.Entry(f"{llvm.llvm_version_info} {TRIPLE} {machine[:2]} {text}")
        _retired.clear()
        self.engine = _engine("" if (stored := entry.read()) else text, *machine[:2])
        weakref.finalize(self, _retired.append, self.engine)
        self.engine.set_object_cache(lambda _, code: entry.write(code), lambda _: stored)
        self.engine.finalize_object()

    def address(self, name: str) -> int:
        return int(self.engine.get_function_address(name))
