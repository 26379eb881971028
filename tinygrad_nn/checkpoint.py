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
from .ops.creation import device
from .utils.lfs import refuse_pointer

FORMAT_VERSION = 1
_SEQUENCES = {"list": list, "tuple": tuple}
_NUMPY_DTYPES = {"BOOL", "F16", "F32", "F64", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64"}
_FLOAT8 = {  # bits of the fraction, the exponent's bias, and the codes that mean NaN
    "F8_E4M3": (3, 7, [0x7F, 0xFF]),
    "F8_E4M3FNUZ": (3, 8, [0x80]),
    "F8_E5M2FNUZ": (2, 16, [0x80]),
}
_PAUSES = 0.05, 0.1, 0.25, 0.5, 1  # seconds between attempts to replace a file that is in use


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

    bfloat16 and 8-bit floats, which NumPy lacks, become float32. No file can run code, whatever
    `weights_only` says, and `map_location` can only be the CPU.
    """
    import safetensors

    device(map_location or "cpu")
    with open(path, "rb") as stream:  # gives the system's own message if it cannot be read
        refuse_pointer(path, stream.peek())
    try:
        with safetensors.safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            _check_version(path, metadata.get("tinygrad_nn.version", "0"))
            names = file.keys()
            native = [name for name in names if file.get_slice(name).get_dtype() in _NUMPY_DTYPES]
            arrays = {name: file.get_tensor(name) for name in native}
        if len(native) < len(names):
            deserialize: Any = safetensors.deserialize  # it gives each tensor's bytes, unread
            raw = dict(deserialize(Path(path).read_bytes()))
            arrays = {x: arrays[x] if x in arrays else _widened(path, **raw.pop(x)) for x in names}
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"{path} is damaged, or is not a safetensors checkpoint ({error}). A file from "
            "torch.save is a pickle: write it with safetensors.torch.save_file instead."
        ) from None
    tensors = {name: wrap(x.astype(checked(x.dtype), copy=False)) for name, x in arrays.items()}
    if not any(key.startswith("tinygrad_nn.") for key in metadata):
        return tensors
    structure = metadata.get("tinygrad_nn.structure", "")
    if metadata.get("tinygrad_nn.crc32") != _checksum(structure, arrays):
        raise ValueError(f"{path} is damaged: its contents do not match its checksum")
    return _decode(json.loads(structure), tensors)


def _widened(path: object, dtype: str, shape: list[int], data: bytes) -> Array:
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
