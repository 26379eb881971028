"""Makes `import torch` and `import torchvision` give this package."""

import importlib
import re
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

from ..arrays import dtypes
from ..arrays.size import Size
from ..autograd.tensor import Tensor
from ..ops import creation, printing
from .install import accept_pytorch_keywords
from .missing import explain_missing_names, explanation

_PACKAGE = __name__.partition(".")[0]
PYTORCH_VERSION = "2.13.0"  # the release whose meanings the tests compare with
TORCHVISION_VERSION = "0.28.0"  # the one that goes with it

# PyTorch spreads over submodules the names that one module of ours holds.
_SUBMODULES = {
    "torch": "random",
    "torch.autograd": "function variable grad_mode",
    "torch.distributions": "bernoulli categorical distribution kl normal uniform",
    "torch.nn": "modules parallel parameter",
    "torch.nn.modules": """activation batchnorm container conv dropout flatten instancenorm linear
        loss module normalization padding pixelshuffle pooling rnn sparse transformer upsampling""",
    "torch.nn.utils": "clip_grad",
    "torch.optim": "adadelta adagrad adam adamw lbfgs rmsprop sgd",
    "torch.utils.data": "dataloader dataset distributed sampler",
    "torchvision.datasets": "cifar folder mnist vision",
    "torchvision.transforms": "transforms",
}
# Scripts often import these without using them, so only their use raises.
_LEFT_OUT = "torch.fft torch.hub torch.onnx torch.sparse torchvision.models"


class _Version(str):
    """A version that compares by its numbers, with a string or a tuple, as PyTorch's does."""

    def _minus(self, other: Any) -> int:
        """The difference between the first numbers that differ."""
        ours, theirs = (
            [*re.findall(r"\d+", str(x).partition("+")[0]), 0, 0] for x in (self, other)
        )
        return next((int(a) - int(b) for a, b in zip(ours[:3], theirs) if int(a) != int(b)), 0)

    def __lt__(self, other: Any) -> bool:
        return self._minus(other) < 0

    def __le__(self, other: Any) -> bool:
        return self._minus(other) <= 0

    def __gt__(self, other: Any) -> bool:
        return self._minus(other) > 0

    def __ge__(self, other: Any) -> bool:
        return self._minus(other) >= 0


class _RefuseTheRest:
    """An import hook that explains what we lack.

    Without it, Python would also run our files a second time under PyTorch's name.
    """

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if name.partition(".")[0] in ("torch", "torchvision"):
            raise ModuleNotFoundError(explanation(name), name=name)
        # `from torch.nn import X` drops the module's own error, and then looks for a file X.
        if name.startswith(f"{_PACKAGE}.") and not PathFinder.find_spec(name, path):
            raise ImportError(explanation(name), name=name)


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
    vision = package.vision
    _add_modules(package, vision)
    sys.meta_path.insert(0, _RefuseTheRest)
    ours = f"+{_PACKAGE}.{package.__version__}"
    vars(package)["__version__"] = _Version(PYTORCH_VERSION + ours)
    vars(vision)["__version__"] = _Version(TORCHVISION_VERSION + ours)
    vars(package)["range"] = _range
    accept_pytorch_keywords(package.nn.functional, _PACKAGE)
    _use_pytorchs_constructor()
    printing.options.dtype_prefix = "torch."
    Size.__repr__ = lambda self: f"torch.Size({list(self)})"  # type: ignore[method-assign, call-overload]


def _add_modules(package: ModuleType, vision: ModuleType) -> None:
    """Enter every module that a script may import, so that Python looks for none on the disk."""
    for name, module in _with_submodules("torchvision", vision):
        sys.modules[name] = module
        explain_missing_names(module, name)
    sys.modules.update(_with_submodules("torch", package))
    for parent, children in _SUBMODULES.items():
        for child in children.split():
            _add_module(f"{parent}.{child}", vars(sys.modules[parent]))
    for name in _LEFT_OUT.split():
        _add_module(name, {})
    _add_module("torch.multiprocessing", vars(importlib.import_module("multiprocessing")))
    _add_module("torch.utils.tensorboard", {"SummaryWriter": _summary_writer})
    _add_module("torch.version", {"cuda": None, "hip": None})


def _with_submodules(name: str, module: ModuleType) -> Iterator[tuple[str, ModuleType]]:
    """A module and the modules that it offers, under their new names."""
    yield name, module
    for attribute, value in list(vars(module).items()):
        ours = isinstance(value, ModuleType) and value.__name__.startswith(f"{_PACKAGE}.")
        if ours and attribute not in name.split("."):
            yield from _with_submodules(f"{name}.{attribute}", value)


def _add_module(name: str, members: dict[str, Any]) -> None:
    """Make a submodule that offers these members, unless we have one of that name."""
    parent, _, child = name.rpartition(".")
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(f"{sys.modules[parent].__name__}.{child}")
        vars(module).update({key: x for key, x in members.items() if not key.startswith("__")})
        module.__path__ = []  # so that `from module import X` asks the import hook
        sys.modules.setdefault(module.__name__, module)
        explain_missing_names(module, name)
        setattr(sys.modules[parent], child, module)


def _range(start: float, end: float, step: float = 1, *, dtype: Any = None) -> Tensor:
    """PyTorch's deprecated form of `arange`, which includes its end and gives floats."""
    return creation.arange(start, end + step * 1e-6, step, dtype=dtype or dtypes.default.float)


def _summary_writer(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(explanation("torch.utils.tensorboard.SummaryWriter"))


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
