"""pip asks for llvmlite exactly where it has a wheel, since a build from source would fail."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
REQUIREMENTS = [Requirement(text) for text in PROJECT["dependencies"]]
RELEASES = ["0.43.0", "0.44.0", "0.45.1", "0.46.0", "0.50.0"]
PYTHONS = ["3.11", "3.12", "3.13", "3.14", "3.15", "3.16"]
# From llvmlite's published files: the last release with a wheel, and its Pythons.
WHEELS = {
    ("linux", "x86_64"): ("0.50.0", ["3.11", "3.12", "3.13", "3.14", "3.15"]),
    ("linux", "aarch64"): ("0.50.0", ["3.11", "3.12", "3.13", "3.14", "3.15"]),
    ("darwin", "arm64"): ("0.50.0", ["3.11", "3.12", "3.13", "3.14", "3.15"]),
    ("darwin", "x86_64"): ("0.45.1", ["3.11", "3.12", "3.13"]),
    ("win32", "AMD64"): ("0.50.0", ["3.11", "3.12", "3.13", "3.14", "3.15"]),
    ("win32", "ARM64"): ("0.50.0", ["3.12", "3.13", "3.14"]),
}
WITHOUT_WHEELS = [
    ("win32", "x86"),
    ("linux", "i686"),
    ("linux", "armv7l"),
    ("linux", "ppc64le"),
    ("linux", "s390x"),
    ("linux", "riscv64"),
    ("freebsd14", "amd64"),
    ("android", "aarch64"),
    ("ios", "arm64"),
    ("emscripten", "wasm32"),
]


def allowed_llvmlites(system, machine, python):
    """The releases that pip may install there, the oldest first."""
    environment = {"sys_platform": system, "platform_machine": machine, "python_version": python}
    asked = [r for r in REQUIREMENTS if r.name == "llvmlite" and r.marker.evaluate(environment)]
    return [release for release in RELEASES if asked and all(release in r.specifier for r in asked)]


@pytest.mark.parametrize(("system", "machine"), [*WHEELS, *WITHOUT_WHEELS])
def test_pip_picks_the_last_wheel_or_nothing(system, machine):
    last, pythons = WHEELS.get((system, machine), (None, []))
    picked = {python: allowed_llvmlites(system, machine, python)[-1:] for python in PYTHONS}
    assert picked == {python: [last] if python in pythons else [] for python in PYTHONS}


def test_colab_keeps_the_llvmlite_that_its_numba_needs():
    assert allowed_llvmlites("linux", "x86_64", "3.13")[0] == "0.44.0"


def test_safetensors_that_writes_unreadable_files_is_left_out():
    (safetensors,) = (r for r in REQUIREMENTS if r.name == "safetensors")
    assert list(safetensors.specifier.filter(["0.4.2", "0.4.3", "0.4.4"])) == ["0.4.4"]


def test_the_jit_extra_is_still_known_and_overrides_no_marker():
    assert PROJECT["optional-dependencies"]["jit"] == []


def test_the_readme_lists_what_each_install_adds():
    readme = (ROOT / "README.md").read_text("utf-8")
    extras = {f".[{name}]": texts for name, texts in PROJECT["optional-dependencies"].items()}
    for install, texts in {".": PROJECT["dependencies"], **extras}.items():
        for name in {Requirement(text).name for text in texts} - {PROJECT["name"]}:
            assert name in readme.partition(f"\n| `{install}` |")[2].partition("|")[0]
