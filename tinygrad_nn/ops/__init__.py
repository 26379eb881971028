"""The operations on Tensors, by family. methods.py makes them methods of Tensor."""

from . import methods
