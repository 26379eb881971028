"""`save` and `load`, with PyTorch's arguments. `load` reads its files as well as ours."""

import os
from pathlib import Path
from typing import IO, Any

from .. import checkpoint
from ..ops.creation import require_cpu
from . import pickles

File = str | os.PathLike[str] | IO[bytes]


def save(
    obj: Any,
    f: File,
    pickle_module: Any = None,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write tensors, numbers, strings and None, nested in dicts, lists and tuples, as safetensors.

    A flat dict of tensors is stored under its own keys, so PyTorch can read it. A file at the path
    `f` is replaced only once the new one is whole. The arguments about pickles change nothing.
    """
    if isinstance(f, str | os.PathLike):
        checkpoint.write_atomically(Path(f).resolve(), checkpoint.to_bytes(obj))
    elif hasattr(f, "write"):
        f.write(checkpoint.to_bytes(obj))
        f.flush()
    else:
        raise TypeError(f"save takes the state and then a path or file, not a {type(f).__name__}")


def load(
    f: File, map_location: Any = None, *, weights_only: bool | None = True, mmap: bool | None = None
) -> Any:
    """Read what `save` wrote, any other safetensors file, or tensors that PyTorch has saved.

    bfloat16 and 8-bit floats, which NumPy lacks, become float32. No file can run code, whatever
    `weights_only` says, and `map_location` can only be the CPU.
    """
    if isinstance(map_location, str):
        require_cpu(map_location)
    if isinstance(f, str | os.PathLike):
        name, data = os.fspath(f), Path(f).read_bytes()
    elif hasattr(f, "read"):
        name, data = getattr(f, "name", "the file"), f.read()
    else:
        raise TypeError(f"load takes a path or a binary file, not a {type(f).__name__}")
    reader = pickles.from_bytes if pickles.is_pytorchs(data) else checkpoint.from_bytes
    return reader(data, name)
