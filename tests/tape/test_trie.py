"""What is compiled depends only on the seed, and what is kept stays bounded."""

import gc
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

import tinygrad_nn as tn
from tests.helpers import leaf
from tests.tape.loops import Loop
from tinygrad_nn.autograd.modes import mode
from tinygrad_nn.tape import trie


def bits():
    tn.manual_seed(3)
    mode.executor.trie.patience = 0.05  # so that this run goes native about half-way
    loop = Loop()
    losses = [loop.learn(loop.loss()).item() for _ in range(100)]
    return f"{hash(tuple(losses))} {loop.model[0].weight.numpy().tobytes().hex()}"


def test_the_same_seed_gives_the_same_bits_in_any_process(native):
    first = bits()
    assert 0 < native.runs < 90
    assert bits() == first
    other = subprocess.run(
        [sys.executable, "-c", "from tests.tape.test_trie import bits; print(bits())"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TINYGRAD_NN_EXECUTION": "auto", "PYTHONHASHSEED": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert other.stdout.strip() == first


def test_a_sequence_that_does_not_repeat_is_never_compiled(impatient):
    loop = Loop()
    for size in range(1, 200):
        loop.learn(loop.loss(size)).item()
    assert impatient.programs == 1  # the optimiser's update, which does repeat


def test_numpy_execution_compiles_nothing(impatient):
    tn.set_execution("numpy")
    loop = Loop()
    step = tn.compile(lambda: loop.learn(loop.loss()))
    for _ in range(5):
        step(), loop.learn(loop.loss())
    assert impatient.programs == 0


def test_an_unknown_execution_is_refused():
    with pytest.raises(ValueError, match="'fast'"):
        tn.set_execution("fast")


def steps_in(step):
    found = [step]
    for step in found:
        found += step.next.values()
    return found


def test_shapes_that_never_come_again_do_not_fill_the_trie(native, monkeypatch):
    monkeypatch.setattr(trie, "_MOST_OPERANDS", 500)
    monkeypatch.setattr(trie, "_REST", 200)
    loop = Loop()
    for size in range(1, 301):
        loop.learn(loop.loss(size))
        assert len(steps_in(mode.executor.trie.root)) < 500
    assert native.programs == 0


def test_the_plans_are_bounded(impatient, monkeypatch):
    monkeypatch.setattr("tinygrad_nn.tape.tape.MOST_PLANS", 4)
    for size in range(1, 15):
        w = leaf([1.0] * size)
        assert [(w * 2).sum().item() for _ in range(3)] == [2 * size] * 3
        assert sum(len(step.plans) for step in steps_in(mode.executor.trie.root)) <= 4
    assert impatient.programs > 4


def test_memory_is_flat_with_300_shapes_in_turn(native):
    loop, blocks = Loop(), []
    for _ in range(4):
        gc.collect()
        blocks.append(sys.getallocatedblocks())
        for size in range(1, 301):
            loop.learn(loop.loss(size)).item()
    assert blocks[1] - blocks[0] < 200_000 and blocks[3] - blocks[2] < 1000
    assert native.programs == 1  # the optimiser's update


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("tracked", [False, True])
def test_a_loop_that_never_reads_does_not_keep_its_inputs(native, tracked, bias):
    model, total = tn.nn.Linear(1000, 1, bias), 0
    tracemalloc.start()
    try:
        for _ in range(200):
            with tn.set_grad_enabled(tracked):
                total += model(tn.ones(250, 1000)).detach().sum()
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
    assert total.item() == pytest.approx(50_000 * model(tn.ones(1000)).item(), 1e-3)
