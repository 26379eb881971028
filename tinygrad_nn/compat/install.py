"""Adds PyTorch's spellings to the package's modules and classes, which know nothing of them."""

import importlib
import sys
from types import ModuleType
from typing import Any

from .. import autograd, nn, optim
from ..autograd.graph import Node
from ..autograd.tensor import Tensor
from . import amp, cuda, functional
from .keywords import with_pytorch_keywords
from .missing import explain_missing_names
from .modules import DataParallel, ModuleExtras
from .settings import set_detect_anomaly
from .tensors import NodeExtras, TensorExtras, Variable

_PUBLIC = """
    accelerator amp autograd autograd.functional backends backends.cuda backends.cudnn backends.mps
    cuda distributed distributions func jit linalg mps nn nn.functional nn.init nn.utils
    nn.utils.rnn optim optim.lr_scheduler utils utils.data xpu
"""


def install(package: ModuleType) -> None:
    """The last step of importing the package."""
    for extras, owner in (TensorExtras, Tensor), (NodeExtras, Node), (ModuleExtras, nn.Module):
        for name, member in vars(extras).items():
            if not name.startswith("__"):
                setattr(owner, name, member)
    vars(autograd).update(
        Variable=Variable, functional=functional, set_detect_anomaly=set_detect_anomaly
    )
    vars(autograd)["grad"] = with_pytorch_keywords(autograd.grad, autograd.__name__)
    vars(nn)["DataParallel"] = DataParallel
    vars(optim.lr_scheduler)["_LRScheduler"] = optim.lr_scheduler.LRScheduler
    vars(cuda)["amp"] = amp.for_cuda
    accept_pytorch_keywords(package, f"{package.__name__}.ops.")
    explain_missing_names(package, package.__name__)
    _import_extras_on_first_use(package)
    for path in _PUBLIC.split():
        parent, _, child = f"{package.__name__}.{path}".rpartition(".")
        module = sys.modules[f"{parent}.{child}"] = getattr(sys.modules[parent], child)
        explain_missing_names(module, f"{parent}.{child}")


def _import_extras_on_first_use(package: ModuleType) -> None:
    """`vision` needs pillow and `estimators` scikit-learn, which the rest does without."""
    missing = package.__getattr__

    def __getattr__(name: str) -> Any:
        wanted = name in ("estimators", "vision")
        return importlib.import_module(f".{name}", package.__name__) if wanted else missing(name)

    vars(package)["__getattr__"] = __getattr__


def accept_pytorch_keywords(module: ModuleType, source: str) -> None:
    """Wrap the functions that a module offers from the modules whose names start with `source`."""
    offered: dict[str, Any] = vars(module)
    homes = [home for name, home in list(sys.modules.items()) if name.startswith(source)]
    for home in homes:
        for name in getattr(home, "__all__", ()):
            function = getattr(home, name)
            if (
                offered.get(name) is function
                and callable(function)
                and not isinstance(function, type)
            ):
                offered[name] = with_pytorch_keywords(function, module.__name__)
