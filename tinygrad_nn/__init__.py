"""An autograd micro-framework on NumPy that shows its equations and compiles to native code."""

from math import e, inf, nan, pi

import numpy as _np

from . import autograd, datasets, distributions, func, linalg, nn, ops, optim, utils
from .arrays.dtypes import float32, float64, int64
from .arrays.size import Size
from .autograd.modes import enable_grad, inference_mode, is_grad_enabled, no_grad, set_grad_enabled
from .autograd.tensor import Tensor
from .checkpoint import load, save
from .compat import accelerator, amp, backends, cuda, jit
from .compat.runner import replace_torch
from .compiler import get_num_threads, set_num_threads
from .explain import draw, explain
from .ops.creation import *
from .ops.elementwise import *
from .ops.indexing import *
from .ops.products import *
from .ops.random import *
from .ops.reductions import *
from .ops.shapes import *
from .tape import compile, set_execution
from .training import fit

__version__ = "0.1.0"

float, double, long = float32, float64, int64
bool, uint8, int32 = _np.dtype("bool"), _np.dtype("uint8"), _np.dtype("int32")
