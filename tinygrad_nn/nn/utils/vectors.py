"""All of a model's parameters as one vector."""

from collections.abc import Iterable

from ...autograd.tensor import Tensor
from ...ops.shapes import cat


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """The elements of the parameters, one after another."""
    return cat([p.reshape(-1) for p in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make the parameters views of the parts of a vector."""
    listed = list(parameters)
    counts = [p.numel() for p in listed]
    if vec.shape != (sum(counts),):
        raise ValueError(f"the parameters need a vector of {sum(counts)}, not shape {vec.shape}")
    for p, part in zip(listed, vec.detach().split(counts)):
        p.data = part.reshape(p.shape)
