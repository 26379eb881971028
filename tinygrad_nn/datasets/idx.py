"""The IDX format: two zero bytes, a type code, the number of axes, their sizes, then the data."""

import math
import os

import numpy as np

from ..arrays import Array
from .files import LIMIT, FilePath, opened

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MOST_COMPRESSION = 1032  # the best ratio that gzip can reach


def read_idx(path: FilePath) -> Array:
    """The NumPy array in an IDX file, gzipped or not, of at most 8 GiB."""
    with opened(path) as file:
        magic = file.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _DTYPES or magic[3] > 32:
            raise ValueError(f"{path} is not an IDX file: it starts with {magic!r}")
        header = file.read(4 * magic[3])
        if len(header) < 4 * magic[3]:
            raise ValueError(f"{path} is cut short: it ends inside its header")
        dtype, shape = np.dtype(_DTYPES[magic[2]]), np.frombuffer(header, ">u4").tolist()
        size = math.prod(shape) * dtype.itemsize
        claim = f"{path} claims {size:,} bytes of shape {tuple(shape)}"
        if size > LIMIT:
            raise ValueError(f"{claim}, which is over the limit of 8 GiB")
        data = bytearray()  # it grows with what the file holds, not with what the header claims
        if size <= os.path.getsize(path) * _MOST_COMPRESSION:
            while len(data) <= size and (block := file.read(1 << 20)):
                data += block
        if len(data) != size:
            raise ValueError(f"{claim}, but {'is cut short' if len(data) < size else 'holds more'}")
    return np.frombuffer(data, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)
