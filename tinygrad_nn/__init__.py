"""An autograd micro-framework on NumPy that shows its equations and compiles to native code."""

import sys as _sys
from math import e, inf, nan, pi
from typing import TYPE_CHECKING as _TYPE_CHECKING

from . import autograd, datasets, distributions, func, linalg, nn, ops, optim, utils
from .arrays.dtypes import float32, float64, int64
from .arrays.size import Size
from .autograd.modes import enable_grad, inference_mode, is_grad_enabled, no_grad, set_grad_enabled
from .autograd.tensor import Tensor
from .compat import accelerator, amp, backends, cuda, distributed, jit
from .compat import cuda as mps
from .compat import cuda as xpu
from .compat.amp import GradScaler, autocast
from .compat.dtypes import *
from .compat.files import load, save
from .compat.install import install as _install
from .compat.runner import replace_torch
from .compat.settings import *
from .cores import get_num_threads, set_num_threads
from .explain import draw, explain
from .ops.arranging import *
from .ops.creation import *
from .ops.elementwise import *
from .ops.formulas import *
from .ops.indexing import *
from .ops.matrices import *
from .ops.printing import set_printoptions
from .ops.products import *
from .ops.random import *
from .ops.reductions import *
from .ops.shapes import *
from .ops.statistics import *
from .tape import set_execution
from .training import EarlyStopping, fit

if _TYPE_CHECKING:  # at run time they are imported on first use
    from . import estimators, vision

__version__ = "0.1.0"

_install(_sys.modules[__name__])
