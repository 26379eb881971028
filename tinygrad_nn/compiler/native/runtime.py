"""The native loop that runs a program's kernels in order, and the threads that help with each.

The caller offers a kernel's chunks, takes them from the front while helpers take them from the
back, and then waits only for those that were taken. A helper that gets no core delays nobody.
"""

import ctypes
import functools
import os
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import cores
from ..loops.lower import FAILED
from .builder import Index, IRFunction, IRValue, i64
from .llvm import X86, Code, host, is_linked

JOB_WORDS, _PLACE_WORDS = 4, 4
KERNEL, ARGUMENTS, TASKS, CHUNKS = range(JOB_WORDS)
_JOBS, _JOB_COUNT, _PLACES, _PLACE_COUNT, _ADDRESSES, _BOARD, REPEATS = range(7)  # an order's words
_FIRST_ITEM = tuple.__basicsize__ // 8  # the word at which a tuple's items begin
_DATA = object.__basicsize__ // 8  # the word of an ndarray's data pointer, by NumPy's stable ABI
# The words of the board that the threads share, spaced to give each counter a cache line.
_OFFERED, _JOB, _BACK, _DONE, _RUNNING = 0, 1, 2, 16, 32
_SPINS = 2000  # idle turns before a thread starts to yield its core
# Turns before a helper sleeps, about 15 ms. It outlasts the Python of a step, since a helper that
# is woken often starts on the caller's core.
_PATIENCE, _FOREVER = 30_000, 1 << 62


def _atomic(f: IRFunction, operation: str, board: IRValue, word: int, value: Index) -> IRValue:
    return f.let("i64", f"atomicrmw {operation} {f.at(board, 'i64', word)}, {i64(value)} acq_rel")


def _peek(f: IRFunction, board: IRValue, word: int) -> IRValue:
    return f.let("i64", f"load atomic i64, {f.at(board, 'i64', word)} acquire, align 8")


def _post(f: IRFunction, board: IRValue, word: int, value: Index) -> None:
    f.do(f"store atomic {i64(value)}, {f.at(board, 'i64', word)} release, align 8")


def _claim(f: IRFunction, board: IRValue) -> IRValue:
    """Whether this thread got one of the chunks on offer."""
    return f.compare("sgt", _atomic(f, "sub", board, _OFFERED, 1), 0)


def _run_chunk(f: IRFunction, job: IRValue, chunk: IRValue) -> None:
    tasks, chunks = f.word(job, TASKS), f.word(job, CHUNKS)
    ends = [f.op("udiv", f.op("mul", f.op("add", chunk, i), tasks), chunks) for i in (0, 1)]
    f.call("void", f.word(job, KERNEL, "ptr"), f.word(job, ARGUMENTS, "ptr"), *ends)


def _data(f: IRFunction, table: IRValue, slot: IRValue, kind: str) -> IRValue:
    """The address of the numbers of `table[slot]`, where the table is a tuple of ndarrays."""
    return f.word(f.word(table, f.op("add", slot, _FIRST_ITEM), "ptr"), _DATA, kind)


def _idle(f: IRFunction, turn: IRValue) -> None:
    if X86:
        f.call("void", "llvm.x86.sse2.pause")
    for name in filter(is_linked, ("sched_yield", "SwitchToThread")):
        with f.when(f.compare("sgt", turn, _SPINS)):
            f.call("i32", name)


def _share() -> IRFunction:
    """share(job, board): run one job with whatever help there is."""
    f = IRFunction("void", "ptr", "ptr")
    job, board = f.parameters
    chunks = f.word(job, CHUNKS)
    with f.when(f.compare("eq", chunks, 1)):
        _run_chunk(f, job, i64(0))
        f.leave()
    f.store(job, f.at(board, "i64", _JOB))
    _post(f, board, _BACK, chunks)
    _post(f, board, _DONE, 0)
    _post(f, board, _OFFERED, f.op("sub", chunks, 1))  # the first is the caller's

    def work(chunk: IRValue, _: object) -> None:
        _run_chunk(f, job, chunk)
        with f.when(f.op("xor", _claim(f, board), 1)):
            helped = f.op("sub", f.op("sub", chunks, chunk), 1)

            def wait(turn: IRValue, _: object) -> None:
                with f.when(f.compare("eq", _peek(f, board, _DONE), helped)):
                    f.leave()
                _idle(f, turn)

            f.loop(0, _FOREVER, wait)

    f.loop(0, _FOREVER, work)
    return f


def _run() -> IRFunction:
    """run(order, table): how many passes over the jobs were made before a check failed."""
    f = IRFunction("i64", "ptr", "ptr")
    order, table = f.parameters
    jobs, places, addresses, board = (
        f.word(order, i, "ptr") for i in (_JOBS, _PLACES, _ADDRESSES, _BOARD)
    )
    failed = _data(f, table, i64(FAILED), "ptr")
    f.store(IRValue("i8", "0"), failed)

    def stop(passes: IRValue) -> None:
        _post(f, board, _RUNNING, 0)
        f.leave(passes)

    def one_pass(passes: IRValue, _: object) -> None:
        def run_job(number: IRValue, _: object) -> None:
            job = f.at(jobs, "i64", f.op("mul", number, JOB_WORDS))
            f.call("void", IRValue("ptr", "@share"), job, board)
            with f.when(f.compare("ne", f.load("i8", failed), 0)):
                stop(passes)

        def locate(number: IRValue, _: object) -> None:
            place = f.at(places, "i64", f.op("mul", number, _PLACE_WORDS))
            index, slot, start, step = (f.word(place, i) for i in range(_PLACE_WORDS))
            offset = f.op("add", start, f.op("mul", step, passes))
            address = f.op("add", _data(f, table, slot, "i64"), offset)
            # An address that stays the same stays in the helpers' caches, unless it is written.
            with f.when(f.compare("ne", f.word(addresses, index), address)):
                f.store(address, f.at(addresses, "i64", index))

        for word, body in (_PLACE_COUNT, locate), (_JOB_COUNT, run_job):
            with f.when(f.compare("sgt", count := f.word(order, word), 0)):
                f.loop(0, count, body)

    _post(f, board, _RUNNING, 1)
    f.loop(0, f.word(order, REPEATS), one_pass)
    stop(f.word(order, REPEATS))
    return f


def _each() -> IRFunction:
    """A kernel whose task i is to run the (order, table) that is its argument i."""
    f = IRFunction("void", "ptr", "i64", "i64")
    arguments, first, last = f.parameters

    def task(i: IRValue, _: object) -> None:
        pair = f.at(arguments, "i128", i)
        f.call("i64", IRValue("ptr", "@run"), f.word(pair, 0, "ptr"), f.word(pair, 1, "ptr"))

    f.loop(first, last, task)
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
            _run_chunk(f, f.word(board, _JOB, "ptr"), chunk)
            _atomic(f, "add", board, _DONE, 1)
        bored = f.compare("sgt", idle, _PATIENCE)
        with f.when(bored), f.when(f.compare("eq", _peek(f, board, _RUNNING), 0)):
            f.leave()
        _idle(f, idle)
        return [f.select(offered, i64(0), f.op("add", idle, 1))]

    f.loop(0, _FOREVER, turn, i64(0))
    return f


class Order:
    """What the native loop is handed to run some jobs, which take the `addresses` in turn.

    A call is a job with the number of its arguments. A place, (index, slot, start, step), sets
    `addresses[index]` before each pass, to `start + step * pass` bytes into an array of the table.
    """

    def __init__(self, calls: Sequence[Any], addresses: list[int], places: Sequence[Any] = ()):
        self.addresses, self.places = np.array(addresses, np.int64), np.array(places, np.int64)
        self.jobs = jobs = np.array(calls, np.int64).reshape(-1, JOB_WORDS)
        start, sizes = self.addresses.ctypes.data, self.addresses.itemsize * jobs[:, ARGUMENTS]
        jobs[:, ARGUMENTS] = start + sizes.cumsum() - sizes
        lists = jobs.ctypes.data, len(jobs), self.places.ctypes.data, len(places)
        words = np.array([*lists, start, runtime().board.ctypes.data, 1], np.int64)
        self.words, self.address = words.data, words.ctypes.data


class Runtime:
    """One for the process. `run(address of an order, table)` is the native entry."""

    def __init__(self) -> None:
        functions = {"share": _share(), "run": _run(), "each": _each(), "help": _help()}
        self.code = Code(functions, host())
        entry = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.py_object)
        self.run = entry(self.code.address("run"))
        self.help = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self.code.address("help"))
        self.board = np.zeros(64, np.int64)
        # Never freed: helpers may still be in this code, reading the board, as Python exits.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        self.forget_helpers()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.forget_helpers)

    def side_by_side(self, orders: Sequence[Order]) -> Order:
        """An order to share other orders out. The ids of their tables go into its addresses."""
        call = self.code.address("each"), *[len(orders)] * 3
        return Order([call], [word for order in orders for word in (order.address, 0)])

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
