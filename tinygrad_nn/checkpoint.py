"""Checkpoints: safetensors files, with the nesting, a format version and a checksum as metadata."""

import json
import os
import shutil
import time
import uuid
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import Array
from .arrays.dtypes import checked
from .autograd.tensor import Tensor, wrap
from .utils.lfs import refuse_pointer

FORMAT_VERSION = 1
_SEQUENCES = {"list": list, "tuple": tuple}
_NUMPY_DTYPES = {
    "BOOL": "?", "F16": "f2", "F32": "f4", "F64": "f8", "I8": "i1", "I16": "i2", "I32": "i4",
    "I64": "i8", "U8": "u1", "U16": "u2", "U32": "u4", "U64": "u8",
}  # fmt: skip
_FLOAT8 = {  # bits of the fraction, the exponent's bias, and the codes that mean NaN
    "F8_E4M3": (3, 7, [0x7F, 0xFF]),
    "F8_E4M3FNUZ": (3, 8, [0x80]),
    "F8_E5M2FNUZ": (2, 16, [0x80]),
}
_PAUSES = 0.05, 0.1, 0.25, 0.5, 1  # seconds between attempts to replace a file that is in use


def to_bytes(state: Any) -> bytes:
    """The file for tensors, numbers, strings and None, nested in dicts, lists and tuples."""
    import safetensors.numpy

    arrays: dict[str, Array] = {}
    structure = json.dumps(_encode(state, (), arrays))
    metadata = {
        "format": "pt",
        "tinygrad_nn.version": str(FORMAT_VERSION),
        "tinygrad_nn.structure": structure,
        "tinygrad_nn.crc32": _checksum(structure, arrays),
    }
    return safetensors.numpy.save(arrays, metadata)


def from_bytes(data: bytes, path: object) -> Any:
    """What `to_bytes` was given, or any other safetensors file as a flat dict of Tensors."""
    import safetensors

    refuse_pointer(path, data)
    deserialize: Any = (
        safetensors.deserialize
    )  # it checks the header, and gives each tensor's bytes
    try:
        entries = dict(deserialize(data))
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"{path} is damaged, or is not a safetensors checkpoint or a file of torch.save "
            f"({error})"
        ) from None
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    metadata = header.get("__metadata__") or {}
    _check_version(path, metadata.get("tinygrad_nn.version", "0"))
    arrays = {name: _array(path, **entries[name]) for name in sorted(entries)}
    tensors = {name: wrap(x.astype(checked(x.dtype), copy=False)) for name, x in arrays.items()}
    if not any(key.startswith("tinygrad_nn.") for key in metadata):
        return tensors
    structure = metadata.get("tinygrad_nn.structure", "")
    if metadata.get("tinygrad_nn.crc32") != _checksum(structure, arrays):
        raise ValueError(f"{path} is damaged: its contents do not match its checksum")
    return _decode(json.loads(structure), tensors)


def _array(path: object, dtype: str, shape: list[int], data: bytes) -> Array:
    if dtype not in _NUMPY_DTYPES:
        return widened(path, dtype, shape, data)
    return np.frombuffer(data, f"<{_NUMPY_DTYPES[dtype]}").reshape(shape)


def widened(path: object, dtype: str, shape: list[int], data: bytes) -> Array:
    """Floats of a kind that NumPy lacks, as float32, which holds each of them exactly."""
    codes = np.arange(256, dtype=np.uint16)
    if dtype == "BF16":  # the upper half of a float32
        upper = np.frombuffer(data, "<u2").astype(np.uint32)
        return (upper << 16).view(np.float32).reshape(shape)
    if dtype == "F8_E5M2":  # the upper half of a float16
        values = (codes << 8).view(np.float16)
    elif dtype == "F8_E8M0":  # an exponent alone
        values = np.where(codes == 255, np.nan, 2.0 ** (codes - 127.0))
    elif dtype in _FLOAT8:
        bits, bias, nans = _FLOAT8[dtype]
        exponent, fraction = np.divmod(codes % 128 / 2**bits, 1)
        size = ((exponent > 0) + fraction) * 2 ** (np.maximum(exponent, 1) - bias)
        values = np.where(codes < 128, size, -size)
        values[nans] = np.nan
    else:
        raise ValueError(
            f"{path} holds the dtype {dtype}, which a Tensor lacks: save it as float32"
        )
    return values.astype(np.float32)[np.frombuffer(data, np.uint8)].reshape(shape)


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
        "tensors, numbers, strings and None. For a model or an optimiser, save its state_dict(), "
        "and later give what load() returns to load_state_dict()."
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


def write_atomically(path: Path, data: bytes) -> None:
    """Replace the file at `path` only once the new one is whole."""
    if path.is_dir():
        raise IsADirectoryError(f"cannot save {path}: it is a folder")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot save {path}: there is no folder {path.parent}")
    temporary = path.with_name(f"{path.name[:50]}.{uuid.uuid4().hex[:12]}.tmp")
    try:
        with temporary.open("xb") as file:
            if path.exists():
                shutil.copymode(path, temporary)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    try:
        _replace(temporary, path)
    except OSError as error:
        raise type(error)(
            f"cannot replace {path}, which another program may have open. "
            f"The new checkpoint is whole, and is kept as {temporary}"
        ) from error


def _replace(new: Path, old: Path) -> None:
    """Windows refuses while a program, such as a virus scanner, has either file open."""
    for pause in _PAUSES:
        try:
            new.replace(old)
            return
        except PermissionError:
            time.sleep(pause)
    new.replace(old)
