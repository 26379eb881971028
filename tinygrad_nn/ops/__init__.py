"""The operations on Tensors, by family. Importing them attaches Tensor's methods."""

from . import inplace, numpy_protocol, operators
