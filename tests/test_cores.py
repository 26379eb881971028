"""The default number of threads, on a host of 16 cores."""

import os

import pytest

import tinygrad_nn as tn
from tinygrad_nn import cores


@pytest.fixture(autouse=True)
def host(monkeypatch, tmp_path):
    monkeypatch.setattr(cores, "chosen", None)
    monkeypatch.setattr(cores, "_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores._default.cache_clear()
    yield
    cores._default.cache_clear()


def make_cgroups(root, memberships, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": memberships, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": str(quota), f"{folder}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("memberships", "files", "threads"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "125000 50000"}, 3),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {}, 16),
        ("0::/pod/job", {"pod/job/cpu.max": "3 1", "pod/cpu.max": "max 1"}, 3),
        ("0::/pod/job", {"pod/job/cpu.max": "8 1", "pod/cpu.max": "4 1"}, 4),
        ("0::/pod/job", {"pod/other/cpu.max": "1 1"}, 16),
        ("5:memory:/a\n4:cpu,cpuacct:/docker/1f\n0::/", version_1("cpu", 400000), 4),
        ("3:cpuset:/\n1:cpu:/job", version_1("cpu", -1) | version_1("cpu/job", 150000), 2),
        ("1:cpu:/", version_1("cpu", -1), 16),
    ],
)
def test_a_cpu_quota_is_respected(tmp_path, memberships, files, threads):
    make_cgroups(tmp_path, memberships, files)
    assert tn.get_num_threads() == threads


@pytest.mark.parametrize(
    ("value", "threads"),
    [("1", 1), (" 3 ", 3), ("4,2", 4), ("64", 16), ("", 16), ("0", 16), ("-2", 16), ("all", 16)],
)
def test_omp_num_threads_is_respected(monkeypatch, value, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert tn.get_num_threads() == threads


def test_the_lowest_limit_holds_until_a_number_is_set(monkeypatch, tmp_path):
    make_cgroups(tmp_path, "0::/", {"cpu.max": "2 1"})
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    assert tn.get_num_threads() == 2
    tn.set_num_threads(5)
    assert tn.get_num_threads() == 5
