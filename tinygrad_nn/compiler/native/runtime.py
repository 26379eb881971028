"""The native loop that runs a program's kernels in order, and the threads that help with each.

The caller offers a kernel's chunks, takes them from the front while helpers take them from the
back, and then waits only for those that were taken. A helper that gets no core delays nobody.
"""

import ctypes
import functools
import os
import threading

import numpy as np

from .. import cores
from ..loops.lower import FAILED
from .builder import IRFunction, IRValue, i64
from .emit import DATA_OFFSET
from .llvm import X86, Code, host, is_linked

JOB_WORDS = 4
KERNEL, ARGUMENTS, TASKS, CHUNKS = range(JOB_WORDS)
_JOBS, _ARRAYS, _BOARD, _JOB_COUNT, REPEATS = range(5)  # the words of an order
# The words of the board that the threads share, spaced to give each counter a cache line.
_OFFERED, _JOB, _TABLE, _BACK, _DONE, _RUNNING = 0, 1, 2, 3, 16, 32
_SPINS = 2000  # idle turns before a thread starts to yield its core
# Turns before a helper sleeps, about 15 ms. It outlasts the Python of a step, since a helper that
# is woken often starts on the caller's core.
_PATIENCE, _FOREVER = 30_000, 1 << 62


def _atomic(
    f: IRFunction, operation: str, board: IRValue, word: int, value: int | IRValue
) -> IRValue:
    return f.let("i64", f"atomicrmw {operation} {f.at(board, 'i64', word)}, {i64(value)} acq_rel")


def _peek(f: IRFunction, board: IRValue, word: int) -> IRValue:
    return f.let("i64", f"load atomic i64, {f.at(board, 'i64', word)} acquire, align 8")


def _post(f: IRFunction, board: IRValue, word: int, value: int | IRValue) -> None:
    f.do(f"store atomic {i64(value)}, {f.at(board, 'i64', word)} release, align 8")


def _claim(f: IRFunction, board: IRValue) -> IRValue:
    """Whether this thread got one of the chunks on offer."""
    return f.compare("sgt", _atomic(f, "sub", board, _OFFERED, 1), 0)


def _run_chunk(f: IRFunction, job: IRValue, table: IRValue, chunk: IRValue) -> None:
    tasks, chunks = f.word(job, TASKS), f.word(job, CHUNKS)
    ends = [f.op("udiv", f.op("mul", f.op("add", chunk, i), tasks), chunks) for i in (0, 1)]
    f.call("void", f.word(job, KERNEL, "ptr"), table, f.word(job, ARGUMENTS, "ptr"), *ends)


def _idle(f: IRFunction, turn: IRValue) -> None:
    if X86:
        f.call("void", "llvm.x86.sse2.pause")
    for name in filter(is_linked, ("sched_yield", "SwitchToThread")):
        with f.when(f.compare("sgt", turn, _SPINS)):
            f.call("i32", name)


def _share() -> IRFunction:
    """share(job, table, board): run one job with whatever help there is."""
    f = IRFunction("void", "ptr", "ptr", "ptr")
    job, table, board = f.parameters
    chunks = f.word(job, CHUNKS)
    with f.when(f.compare("eq", chunks, 1)):
        f.call(
            "void",
            f.word(job, KERNEL, "ptr"),
            table,
            f.word(job, ARGUMENTS, "ptr"),
            i64(0),
            f.word(job, TASKS),
        )
        f.leave()
    f.store(job, f.at(board, "i64", _JOB))
    f.store(table, f.at(board, "i64", _TABLE))
    _post(f, board, _BACK, chunks)
    _post(f, board, _DONE, 0)
    _post(f, board, _OFFERED, f.op("sub", chunks, 1))  # the first is the caller's

    def work(chunk: IRValue, _: object) -> None:
        _run_chunk(f, job, table, chunk)
        with f.when(f.op("xor", _claim(f, board), 1)):
            helped = f.op("sub", f.op("sub", chunks, chunk), 1)

            def wait(turn: IRValue, _: object) -> None:
                with f.when(f.compare("eq", _peek(f, board, _DONE), helped)):
                    f.leave()
                _idle(f, turn)

            f.loop(0, _FOREVER, wait)

    f.loop(0, _FOREVER, work)
    f.do("ret void")
    return f


def _run() -> IRFunction:
    """run(order): how many passes over the jobs were made before a check failed."""
    f = IRFunction("i64", "ptr")
    (order,) = f.parameters
    jobs, table, board = (f.word(order, i, "ptr") for i in (_JOBS, _ARRAYS, _BOARD))
    failed = f.load("ptr", f.at(f.word(table, FAILED, "ptr"), "i8", DATA_OFFSET))
    f.store(IRValue("i8", "0"), failed)

    def stop(passes: IRValue) -> None:
        _post(f, board, _RUNNING, 0)
        f.leave(passes)

    def one_pass(passes: IRValue, _: object) -> None:
        def run_job(number: IRValue, _: object) -> None:
            job = f.at(jobs, "i64", f.op("mul", number, JOB_WORDS))
            f.call("void", IRValue("ptr", "@share"), job, table, board)
            with f.when(f.compare("ne", f.load("i8", failed), 0)):
                stop(passes)

        with f.when(f.compare("sgt", f.word(order, _JOB_COUNT), 0)):
            f.loop(0, f.word(order, _JOB_COUNT), run_job)

    _post(f, board, _RUNNING, 1)
    f.loop(0, f.word(order, REPEATS), one_pass)
    stop(f.word(order, REPEATS))
    f.do("unreachable")
    return f


def _help() -> IRFunction:
    """help(board): take chunks until there have been none for a while."""
    f = IRFunction("void", "ptr")
    (board,) = f.parameters

    def turn(_: IRValue, carried: list[IRValue]) -> list[IRValue]:
        (idle,) = carried
        offered = f.compare("sgt", _peek(f, board, _OFFERED), 0)
        with f.when(offered), f.when(_claim(f, board)):
            chunk = f.op("sub", _atomic(f, "sub", board, _BACK, 1), 1)
            _run_chunk(f, f.word(board, _JOB, "ptr"), f.word(board, _TABLE, "ptr"), chunk)
            _atomic(f, "add", board, _DONE, 1)
        bored = f.compare("sgt", idle, _PATIENCE)
        with f.when(bored), f.when(f.compare("eq", _peek(f, board, _RUNNING), 0)):
            f.do("br label %tired")
            f.enter(f.fresh("unreached"))
        _idle(f, idle)
        return [f.select(offered, i64(0), f.op("add", idle, 1))]

    f.loop(0, _FOREVER, turn, [i64(0)])
    f.do("br label %tired")
    f.enter("tired")
    f.do("ret void")
    return f


class Runtime:
    """One for the process. `run(address of an order)` is the native entry."""

    def __init__(self) -> None:
        self.code = Code({"share": _share(), "run": _run(), "help": _help()}, host())
        self.run = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(self.code.address("run"))
        self.help = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self.code.address("help"))
        self.board = np.zeros(64, np.int64)
        # Never freed: helpers may still be in this code, reading the board, as Python exits.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        self.forget_helpers()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.forget_helpers)

    def forget_helpers(self) -> None:
        self.board[:] = 0
        self.turn = threading.RLock()  # programs share the board and their scratch memory
        self.chosen = cores.chosen
        self.alarms: list[threading.Event] = []

    def wake_helpers(self) -> None:
        if self.alarms and self.alarms[0].is_set() and self.chosen == cores.chosen:
            return  # they are still awake from the last call
        self.chosen, wanted = cores.chosen, cores.get_num_threads() - 1
        while len(self.alarms) < wanted:
            self.alarms.append(threading.Event())
            threading.Thread(target=self._serve, args=self.alarms[-1:], daemon=True).start()
        for alarm in self.alarms[:wanted]:
            if not alarm.is_set():
                alarm.set()

    def _serve(self, alarm: threading.Event) -> None:
        board = self.board.ctypes.data
        while alarm.wait():
            self.help(board)
            alarm.clear()


runtime = functools.cache(Runtime)
