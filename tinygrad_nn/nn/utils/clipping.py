"""Limiting the size of gradients."""

from collections.abc import Iterable, Iterator

from ...autograd.modes import no_grad
from ...autograd.storage import write_all
from ...autograd.tensor import Tensor, tensor_from
from ...caller import warn
from ...ops.composite import composite
from ...ops.creation import zeros
from ...ops.shapes import stack


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    listed = [parameters] if isinstance(parameters, Tensor) else list(parameters)
    if not listed and isinstance(parameters, Iterator):
        warn(
            "nothing is clipped: this iterator of parameters is empty, or something has used it "
            "up. Call model.parameters() again, or keep a list of them."
        )
    return [p.grad for p in listed if p.grad is not None]


@no_grad
def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Keep each element of the gradients within ±clip_value."""
    grads = _gradients(parameters)
    write_all([(g._storage, g.clamp(-clip_value, clip_value)._value) for g in grads])


@no_grad
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor], max_norm: float, norm_type: float = 2.0
) -> Tensor:
    """Scale the gradients down so that their joint norm is at most `max_norm`; return the old."""
    grads = _gradients(parameters)
    if not grads:
        return zeros(())
    norm, *clipped = _clipped(tensor_from(max_norm, grads[0].dtype), float(norm_type), *grads)
    write_all([(g._storage, new._value) for g, new in zip(grads, clipped)])
    return norm


@composite
def _clipped(max_norm: Tensor, norm_type: float, *grads: Tensor) -> list[Tensor]:
    """The joint norm, and then each gradient after clipping."""
    norm = stack([g.norm(norm_type) for g in grads]).norm(norm_type)
    scale = (max_norm / (norm + 1e-6)).clamp(max=1.0)
    return [norm, *((g * scale).astype(g.dtype) for g in grads)]
