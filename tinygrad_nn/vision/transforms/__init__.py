"""Transforms of PIL images and of tensors, with torchvision's names."""

from . import functional, v2
from .fixed import *
from .geometry import InterpolationMode
from .random import *
