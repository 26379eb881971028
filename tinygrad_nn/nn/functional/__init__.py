"""The layers and losses as functions. All are built from primitives: none has a derivative rule."""

from ...ops.elementwise import sigmoid as sigmoid
from ...ops.elementwise import tanh as tanh
from .activations import *
from .attention import *
from .convolution import *
from .dense import *
from .distances import *
from .dropping import *
from .images import *
from .losses import *
from .normalisation import *
from .pooling import *
from .resizing import *
