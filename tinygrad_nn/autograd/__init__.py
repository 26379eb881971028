"""Reverse-mode automatic differentiation. Read tensor.py, primitive.py, then backward.py."""

from .backward import backward, grad
from .function import Function
from .gradcheck import GradcheckError, gradcheck, gradgradcheck
from .modes import detect_anomaly, enable_grad, no_grad, set_grad_enabled
from .primitive import primitive

__all__ = [
    "Function", "GradcheckError", "backward", "detect_anomaly", "enable_grad", "grad", "gradcheck",
    "gradgradcheck", "no_grad", "primitive", "set_grad_enabled",
]  # fmt: skip
