"""Opening data files."""

import contextlib
import gzip
import os
import zlib
from collections.abc import Iterator
from typing import Any, TypeAlias

from ..utils.lfs import refuse_pointer

FilePath: TypeAlias = str | os.PathLike[str]
LIMIT = 8 << 30  # bytes in one unpacked file


@contextlib.contextmanager
def opened(path: FilePath) -> Iterator[Any]:
    """The bytes of a file, unpacked if they are gzip, whatever the name: browsers unpack too."""
    with open(path, "rb") as file:
        refuse_pointer(path, file.peek())
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} is damaged or cut short: {error}") from None
