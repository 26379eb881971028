"""Errors that say which of PyTorch's names we lack, and which are left out on purpose."""

import difflib
import re
from types import ModuleType
from typing import NoReturn

HALF_PRECISION = "half-precision arithmetic is left out of tinygrad_nn on purpose"
_LEFT_OUT = {  # a pattern of names -> what is left out, and what to do
    r"[sS]parse|spmm": "sparse tensors are left out of tinygrad_nn on purpose: use dense ones",
    r"[cC]omplex|\.(cfloat|cdouble|fft|i?stft|polar|real|imag|conj|angle)\b": (
        "complex numbers are left out of tinygrad_nn on purpose: use NumPy for them"
    ),
    r"onnx": "ONNX is left out of tinygrad_nn on purpose: PyTorch can export a saved state_dict()",
    r"tensorboard": "TensorBoard is left out of tinygrad_nn on purpose: print or plot the numbers",
    r"[hH]alf|[bB][fF]loat16|float8": f"{HALF_PRECISION}: use float32",
    r"\.jit\.": "there is no TorchScript: call the model itself, and save its state_dict()",
    r"share_memory|\.(distributed|multiprocessing)\.|DistributedDataParallel": (
        "training in several processes is left out of tinygrad_nn on purpose: train in one"
    ),
    r"\.serialization\b": "load() builds no objects: save and load a model's state_dict()",
    r"\.(hub|models)\b": "there are no ready-made models: define one, and load its state dict",
}


def explanation(name: str) -> str:
    """What to tell somebody who has used this dotted name."""
    reasons = (reason for pattern, reason in _LEFT_OUT.items() if re.search(pattern, name))
    general = "tinygrad_nn has only a part of PyTorch, which docs/api.md lists"
    return f"{name} is not available: {next(reasons, general)}"


def explain_missing_names(module: ModuleType, name: str) -> None:
    """Have a module explain the attributes that it lacks. Type checkers still see them as typos."""

    def __getattr__(attribute: str) -> NoReturn:
        public = [known for known in vars(module) if not known.startswith("_")]
        close = (
            difflib.get_close_matches(attribute, public, 1, 0.85) if attribute[:1] != "_" else []
        )
        hint = f". Did you mean {close[0]}?" if close else ""
        raise AttributeError(explanation(f"{name}.{attribute}") + hint, name=attribute)

    vars(module).setdefault("__getattr__", __getattr__)
