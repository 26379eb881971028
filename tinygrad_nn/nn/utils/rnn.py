"""Batches of sequences."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array
from ...autograd.tensor import Tensor, tensor_from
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


class PackedSequence(NamedTuple):
    """Sequences of different lengths without padding: all first steps, then all second steps, ...

    Step t has `batch_sizes[t]` rows of `data`, the longest sequence first. `sorted_indices` gives
    the place in the batch that each came from, and `unsorted_indices` is its inverse.
    """

    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None = None
    unsorted_indices: Tensor | None = None

    def to(self, *args: Any, **options: Any) -> "PackedSequence":
        """The same sequences, with `data.to(...)`."""
        return self._replace(data=self.data.to(*args, **options))


def places_of(packed: PackedSequence) -> tuple[Array, Array]:
    """The time step of each row of the data, and its sequence's place in the batch."""
    sizes, order = np.asarray(packed.batch_sizes), packed.sorted_indices
    times, ranks = np.nonzero(np.arange(sizes[0]) < sizes[:, None])
    return times, ranks if order is None else np.asarray(order)[ranks]


def pack_padded_sequence(
    input: Tensor, lengths: Any, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Drop the padding of (time, batch, ...), so that a recurrent layer stops at each length."""
    padded = tensor_from(input).transpose(0, 1) if batch_first else tensor_from(input)
    lengths = np.asarray(lengths).astype(np.int64)
    steps, batch = padded.shape[:2]
    if lengths.shape != (batch,) or not batch or lengths.min() < 1 or lengths.max() > steps:
        raise ValueError(f"this input needs {batch} lengths from 1 to {steps}, not {lengths}")
    if enforce_sorted and (np.diff(lengths) > 0).any():
        raise ValueError(f"the lengths {lengths} must not rise: or pass enforce_sorted=False")
    order = np.argsort(-lengths, kind="stable")
    orders = [] if enforce_sorted else [order, np.argsort(order)]
    sizes = (np.arange(lengths.max())[:, None] < lengths).sum(1)
    packed = PackedSequence(padded, *map(tensor_from, [sizes, *orders]))
    return packed._replace(data=padded[places_of(packed)])


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack a list of sequences."""
    lengths = list(map(len, sequences))
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The inverse of `pack_padded_sequence`: the padded batch, and the lengths."""
    data, longest = sequence.data, len(sequence.batch_sizes)
    if total_length is not None and total_length < longest:
        raise ValueError(f"total_length {total_length} is below the longest length, {longest}")
    times, places = places_of(sequence)
    lengths = np.bincount(places)
    rows = np.full((total_length or longest, len(lengths)), len(data))  # the row of padding
    rows[times, places] = np.arange(len(data))
    data = pad(data, [(0, 1)] + [(0, 0)] * (data.ndim - 1), padding_value)
    return data[rows.T if batch_first else rows], tensor_from(lengths)
