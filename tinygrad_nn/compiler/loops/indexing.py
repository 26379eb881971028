"""Turns a NumPy index into an access: slices become strides, and index arrays a shift."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...arrays import Index, Shape
from ...trace import Traced
from .ir import Access, with_axes
from .layout import dense
from .stages import StageBuilder


def indexed(builder: StageBuilder, source: Access, shape: Shape, index: Index) -> Access:
    """The access to `source[index]`, where `source` has this shape."""
    picking = [i for i, part in enumerate(index) if type(part) in (Traced, int)]
    skipped = len(shape) - sum(part is not None and part is not ... for part in index)
    axes = iter(zip(shape, source.strides))
    strides: list[int] = []
    picks, offset, block_at = [], source.offset, 0
    for i, part in enumerate(index):
        # NumPy puts the axes of adjacent index arrays in their place, and those of others first.
        if picking and i == picking[0] == picking[-1] - len(picking) + 1:
            block_at = len(strides)
        if part is None:
            strides.append(0)
        elif part is ...:
            strides += [next(axes)[1] for _ in range(skipped)]
        elif type(part) is slice:
            n, stride = next(axes)
            taken = range(n)[part]
            offset += taken.start * stride
            strides.append(taken.step * stride * (len(taken) > 1))
        elif type(part) is int:
            n, stride = next(axes)
            offset += part % n * stride
        else:
            picks.append((part, *next(axes)))
    strides += [stride for _, stride in axes]
    if not picks:
        return replace(source, strides=tuple(strides), offset=offset)

    block = np.broadcast_shapes(*(part.shape for part, _, _ in picks))
    shift: Any = 0
    for part, n, stride in picks:
        position = builder.broadcasted(part, block)
        position = np.where(position < 0, position + n, position)
        # A check has already refused a bad position. Clamping makes the access safe regardless.
        shift = shift + np.minimum(np.maximum(position, 0), n - 1) * stride
    stored = dense(block, shift.dtype)  # once, and not for each vector of a row
    builder.add_stage(block, shift, stored)
    new_axes = [None] * block_at + list(range(len(block))) + [None] * (len(strides) - block_at)
    strides[block_at:block_at] = [0] * len(block)
    return replace(source, strides=tuple(strides), offset=offset, shift=with_axes(stored, new_axes))
