"""Batches of sequences."""

from collections.abc import Sequence

from ...autograd.tensor import Tensor
from ...ops.indexing import pad
from ...ops.shapes import stack


def pad_sequence(
    sequences: Sequence[Tensor], batch_first: bool = False, padding_value: float = 0.0
) -> Tensor:
    """Pad sequences at their ends to one length, and stack them."""
    longest = max(map(len, sequences))
    widths = ([(0, longest - len(x))] + [(0, 0)] * (x.ndim - 1) for x in sequences)
    return stack(
        [pad(x, w, padding_value) for x, w in zip(sequences, widths)], int(not batch_first)
    )
