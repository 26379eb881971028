"""The layers and losses as functions. All are built from primitives: none has a derivative rule."""

from ...ops.elementwise import sigmoid as sigmoid
from ...ops.elementwise import tanh as tanh
from ...ops.reductions import log_softmax as log_softmax
from ...ops.reductions import softmax as softmax
from .activations import *
from .dense import *
from .images import *
from .losses import *
from .normalisation import *
