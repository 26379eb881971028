"""Imports point one way, from the outer parts of the package to the core."""

import ast
import importlib.util
from pathlib import Path

import pytest

import tinygrad_nn as tn

ROOT = Path(tn.__file__).parent

# A part may import those in earlier rows, and those beside it.
LEVELS = [
    {"cache", "caller", "cores", "tree"},
    {"arrays"},
    {"autograd"},
    {"ops"},
    {"checkpoint", "datasets", "distributions", "func", "linalg", "nn", "optim", "utils"},
    {"trace", "vision"},
    {"compiler"},
    {"tape"},
    {"explain", "training"},
    {"estimators"},
    {"compat"},
    {"__main__"},
]
LEVEL = {part: number for number, parts in enumerate(LEVELS) for part in parts}


def imported_names(node, package):
    """The full name of everything that the code imports when it runs."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        yield from (f"{source}.{alias.name}" for alias in node.names)
    for_tools = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in node.orelse if for_tools else ast.iter_child_nodes(node):
        yield from imported_names(child, package)


def imported_parts(source, package):
    paths = [name.split(".") for name in imported_names(ast.parse(source), package)]
    return {path[1] for path in paths if path[0] == tn.__name__ and len(path) > 1}


def files_of(part):
    return sorted((ROOT / part).rglob("*.py")) or [ROOT / f"{part}.py"]


def test_every_part_has_a_level():
    parts = {path.relative_to(ROOT).parts[0].removesuffix(".py") for path in ROOT.rglob("*.py")}
    assert parts - {"__init__"} == set(LEVEL)


@pytest.mark.parametrize("part", sorted(LEVEL))
def test_no_part_imports_one_above_it(part):
    upward = []
    for path in files_of(part):
        package = ".".join(path.parent.relative_to(ROOT.parent).parts)
        others = imported_parts(path.read_text(encoding="utf-8"), package) & set(LEVEL)
        upward += [(path.name, other) for other in others if LEVEL[other] > LEVEL[part]]
    assert upward == []


def test_every_kind_of_import_is_seen_unless_it_is_only_for_tools():
    source = """
import numpy, tinygrad_nn.tape.trie
from .. import compiler
from . import views
def late():
    from ..explain.terms import Sum
if TYPE_CHECKING:
    from ..nn import Module
else:
    from ..trace import Trace
"""
    expected = {"tape", "compiler", "ops", "explain", "trace"}
    assert imported_parts(source, "tinygrad_nn.ops") == expected
