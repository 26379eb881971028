"""Makes `import torch` and `import torchvision` give this package."""

import importlib.util
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

from ..arrays import dtypes
from ..arrays.size import Size
from ..autograd.tensor import Tensor
from .missing import explain_missing_names, explanation

_PACKAGE = __name__.partition(".")[0]
PYTORCH_VERSION = "2.13.0"  # the release whose meanings the tests compare with

# PyTorch spreads over submodules the names that one module of ours holds.
_SUBMODULES = {
    "torch.autograd": "function variable grad_mode",
    "torch.distributions": "bernoulli categorical distribution kl normal uniform",
    "torch.nn": "modules parallel parameter",
    "torch.nn.modules": """activation batchnorm container conv dropout flatten linear loss module
        normalization pooling rnn sparse transformer upsampling""",
    "torch.nn.utils": "clip_grad",
    "torch.optim": "adadelta adagrad adam adamw lbfgs rmsprop sgd",
    "torch.utils.data": "dataloader dataset distributed sampler",
    "torchvision.datasets": "cifar folder mnist",
    "torchvision.transforms": "transforms",
}


class _Version(str):
    """A version that compares by its numbers, with a string or a tuple, as PyTorch's does."""

    def _minus(self, other: Any) -> int:
        parts = other if isinstance(other, tuple) else str(other).partition("+")[0].split(".")
        pairs = zip(PYTORCH_VERSION.split("."), [*parts, 0, 0])
        return next((int(a) - int(b) for a, b in pairs if int(a) != int(b)), 0)

    def __lt__(self, other: Any) -> bool:
        return self._minus(other) < 0

    def __le__(self, other: Any) -> bool:
        return self._minus(other) <= 0

    def __gt__(self, other: Any) -> bool:
        return self._minus(other) > 0

    def __ge__(self, other: Any) -> bool:
        return self._minus(other) >= 0


class _RefuseTheRest:
    """An import hook. Without it, Python would run our files a second time under PyTorch's name."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if name.partition(".")[0] in ("torch", "torchvision"):
            raise ModuleNotFoundError(explanation(name), name=name)


def replace_torch() -> None:
    """From now on, `torch`, `torchvision` and their submodules mean this package, in this process.

    `Tensor(16)` becomes a size and `Tensor(array)` a tensor of floats, as in PyTorch.
    """
    package = sys.modules[_PACKAGE]
    if sys.modules.get("torch") is package:
        return
    if sys.modules.get("torch") or sys.modules.get("torchvision"):
        raise RuntimeError(
            "PyTorch is already imported: restart Python, and call replace_torch() before "
            "anything imports torch"
        )
    sys.modules.update(list(_with_submodules("torch", package)))
    if importlib.util.find_spec(f"{_PACKAGE}.vision"):
        vision = importlib.import_module(f"{_PACKAGE}.vision")
        sys.modules.update(list(_with_submodules("torchvision", vision)))
    for parent, children in _SUBMODULES.items():
        for child in children.split() if parent in sys.modules else ():
            _add_submodule(parent, child)
    sys.meta_path.insert(0, _RefuseTheRest)
    vars(package)["__version__"] = _Version(f"{PYTORCH_VERSION}+{_PACKAGE}.{package.__version__}")
    _use_pytorchs_constructor()


def _with_submodules(name: str, module: ModuleType) -> Iterator[tuple[str, ModuleType]]:
    """A module and the modules that it offers, under their new names."""
    yield name, module
    for attribute, value in list(vars(module).items()):
        ours = isinstance(value, ModuleType) and value.__name__.startswith(f"{_PACKAGE}.")
        if ours and attribute not in name.split("."):
            yield from _with_submodules(f"{name}.{attribute}", value)


def _add_submodule(parent: str, child: str) -> None:
    """Offer the names of a module once more, in a submodule."""
    name, source = f"{parent}.{child}", sys.modules[parent]
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(f"{source.__name__}.{child}")
        vars(module).update({k: v for k, v in vars(source).items() if not k.startswith("__")})
        explain_missing_names(module, name)
        setattr(source, child, module)


def _use_pytorchs_constructor() -> None:
    """Change `Tensor` itself and not a subclass, since scripts test `type(x) is torch.Tensor`."""
    ours = Tensor.__init__

    def __init__(self: Tensor, *given: Any, requires_grad: bool = False, dtype: Any = None) -> None:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if len(given) == 1 and caller.partition(".")[0] != _PACKAGE:
            given = (Size(given),) if isinstance(given[0], int | np.integer) else given
            dtype = dtype or (None if isinstance(given[0], Tensor) else dtypes.default.float)
        ours(self, *given, requires_grad=requires_grad, dtype=dtype)

    Tensor.__init__ = __init__  # type: ignore[method-assign]
