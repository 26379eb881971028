"""A pytest plugin that keeps a share of the tests. xdist cannot start its workers under QEMU."""

import pytest


def pytest_addoption(parser):
    parser.addoption("--shard", metavar="I/N", help="run every Nth test, from number I")


@pytest.hookimpl(trylast=True)  # after -k has chosen
def pytest_collection_modifyitems(config, items):
    first, step = map(int, config.getoption("shard").split("/"))
    items[:] = items[first::step]
