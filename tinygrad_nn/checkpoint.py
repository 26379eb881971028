"""Checkpoints: safetensors files, with the nesting, a format version and a checksum as metadata."""

import json
import os
import shutil
import uuid
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import Array
from .autograd.dtypes import checked
from .autograd.tensor import Tensor, wrap
from .ops.creation import device

FORMAT_VERSION = 1
_SEQUENCES = {"list": list, "tuple": tuple}


def save(state: Any, path: str | os.PathLike[str]) -> None:
    """Write tensors, numbers, strings and None, nested in dicts, lists and tuples.

    A flat dict of tensors is stored under its own keys, so PyTorch can read it. The file at `path`
    is replaced only once the new one is whole.
    """
    import safetensors.numpy

    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"save takes the state and then a path, not a {type(path).__name__}")
    arrays: dict[str, Array] = {}
    structure = json.dumps(_encode(state, (), arrays))
    metadata = {
        "format": "pt",
        "tinygrad_nn.version": str(FORMAT_VERSION),
        "tinygrad_nn.structure": structure,
        "tinygrad_nn.crc32": _checksum(structure, arrays),
    }
    _write_atomically(Path(path).resolve(), safetensors.numpy.save(arrays, metadata))


def load(
    path: str | os.PathLike[str], map_location: Any = None, *, weights_only: bool = True
) -> Any:
    """Read what `save` wrote, or any other safetensors file as a flat dict of Tensors.

    No file can run code, whatever `weights_only` says, and `map_location` can only be the CPU.
    """
    import safetensors

    device(map_location or "cpu")
    Path(path).open("rb").close()  # for the system's own message if the file cannot be read
    try:
        with safetensors.safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            _check_version(path, metadata.get("tinygrad_nn.version", "0"))
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"{path} is damaged, or is not a safetensors checkpoint ({error}). A file from "
            "torch.save is a pickle: write it with safetensors.torch.save_file instead."
        ) from None
    except (TypeError, AttributeError) as error:
        raise ValueError(
            f"{path} holds a dtype that NumPy lacks ({error}): save it as float32"
        ) from None
    tensors = {name: wrap(x.astype(checked(x.dtype), copy=False)) for name, x in arrays.items()}
    if not any(key.startswith("tinygrad_nn.") for key in metadata):
        return tensors
    structure = metadata.get("tinygrad_nn.structure", "")
    if metadata.get("tinygrad_nn.crc32") != _checksum(structure, arrays):
        raise ValueError(f"{path} is damaged: its contents do not match its checksum")
    return _decode(json.loads(structure), tensors)


def _check_version(path: object, version: str) -> None:
    if not version.isdecimal() or int(version) > FORMAT_VERSION:
        raise ValueError(
            f"{path} has checkpoint format {version}, but this version reads up to "
            f"{FORMAT_VERSION}: it needs a newer tinygrad_nn"
        )


def _encode(value: Any, where: tuple[Any, ...], arrays: dict[str, Array]) -> Any:
    """`value` as JSON. Its tensors go into `arrays`, named by where they are."""
    name = "/".join(map(str, where))
    if isinstance(value, Tensor | np.ndarray):
        while name in arrays or name == "__metadata__":
            name += "'"
        array = value.numpy() if isinstance(value, Tensor) else value
        arrays[name] = np.asarray(array, checked(array.dtype), order="C")  # safetensors assumes it
        return {"tensor": name}
    if isinstance(value, Mapping):
        keys = [_encode(key, where, arrays) for key in value]
        return {
            "dict": [
                [k, _encode(v, (*where, key), arrays)] for k, (key, v) in zip(keys, value.items())
            ]
        }
    if isinstance(value, list | tuple):
        items = [_encode(item, (*where, i), arrays) for i, item in enumerate(value)]
        return {"list" if isinstance(value, list) else "tuple": items}
    plain = value.item() if isinstance(value, np.generic) else value
    if plain is None or isinstance(plain, int | float | str):
        return plain
    raise TypeError(
        f"cannot save the {type(value).__name__} at {name or 'the top'}: a checkpoint holds "
        "tensors, numbers, strings and None. For a model or an optimiser, save its state_dict()."
    )


def _decode(value: Any, tensors: dict[str, Tensor]) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "tensor":
        return tensors[content]
    if kind == "dict":
        return {_decode(key, tensors): _decode(item, tensors) for key, item in content}
    return _SEQUENCES[kind](_decode(item, tensors) for item in content)


def _checksum(structure: str, arrays: dict[str, Array]) -> str:
    crc = zlib.crc32(structure.encode())
    for name, x in sorted(arrays.items()):
        crc = zlib.crc32(x, zlib.crc32(f"{name} {x.dtype} {list(x.shape)}".encode(), crc))
    return f"{crc:08x}"


def _write_atomically(path: Path, data: bytes) -> None:
    if path.is_dir():
        raise IsADirectoryError(f"cannot save {path}: it is a folder")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot save {path}: there is no folder {path.parent}")
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            if path.exists():
                shutil.copymode(path, temporary)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
