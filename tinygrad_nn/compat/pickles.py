"""Reads what `torch.save` writes: a pickle, and the bytes of the storages that it refers to.

A pickle may name any function and have it called. Here it gets only stand-ins, which describe
tensors. The tensors are made afterwards, once each description has been checked against the file.
"""

import collections
import io
import math
import operator
import pickle
import zipfile
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..arrays.size import Size
from ..autograd.tensor import Tensor, wrap
from ..checkpoint import widened
from ..datasets.pickles import next_pickle
from ..nn.module import Parameter
from .missing import explanation

_LEGACY_START = pickle.dumps(0x1950A86A20F9469CFC6C, 2)  # the format before PyTorch 1.6
_MOST_REPEATED = 1 << 24  # elements of an expanded tensor, which has more of them than its storage
_ELEMENTS = {
    "BoolStorage": "u1", "ByteStorage": "u1", "CharStorage": "i1", "ShortStorage": "<i2",
    "IntStorage": "<i4", "LongStorage": "<i8", "HalfStorage": "<f2", "BFloat16Storage": "<u2",
    "FloatStorage": "<f4", "DoubleStorage": "<f8",
}  # fmt: skip


class _Refused(Exception):
    """The file may be sound, but holds something that is not read."""


class _Storage(NamedTuple):
    kind: str
    key: str
    length: int


class _View(NamedTuple):
    """A tensor, as the pickle describes it."""

    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    requires_grad: bool = False
    hooks: Any = None
    flags: Any = None
    is_parameter: bool = False


def _parameter(view: _View, requires_grad: bool, hooks: Any) -> _View:
    return view._replace(requires_grad=requires_grad, is_parameter=True)


_ADMITTED: dict[str, Callable[..., Any]] = {
    "torch._utils._rebuild_tensor": _View,
    "torch._utils._rebuild_tensor_v2": _View,
    "torch._utils._rebuild_parameter": _parameter,
    "torch.Size": lambda sizes: Size(map(operator.index, sizes)),
    "torch.device": lambda *where: "cpu",
    "collections.OrderedDict": collections.OrderedDict,
    "collections.Counter": collections.Counter,
    "builtins.set": set,
    "__builtin__.set": set,
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, storages: dict[str, _Storage]) -> None:
        super().__init__(io.BytesIO(data), encoding="utf-8")
        self.storages = storages

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name in _ELEMENTS:
            return name
        if function := _ADMITTED.get(f"{module}.{name}"):
            return lambda *args: function(*args)  # a new one, since a pickle can set attributes
        if "sparse" in name or "Complex" in name:
            raise _Refused(explanation(f"{module}.{name}"))
        raise _Refused(
            f"it holds a {module}.{name}, and only tensors and plain containers are read, so that "
            "no file can run code. In PyTorch, write torch.save(model.state_dict(), path)"
        )

    def persistent_load(self, pid: Any) -> _Storage:
        _, kind, key, _device, length, *part_of = pid
        storage = _Storage(kind, key, length)
        _require(kind in _ELEMENTS and _are_counts([length]), "a storage is described wrongly")
        _require(not any(part_of), "a storage is part of another")
        _require(self.storages.setdefault(key, storage) == storage, "a storage has two sizes")
        return storage


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _are_counts(numbers: Any) -> bool:
    return all(type(n) is int and n >= 0 for n in numbers)


def _unpickle(stream: io.BytesIO, storages: dict[str, _Storage]) -> Any:
    return _Unpickler(next_pickle(stream), storages).load()


def _array(storage: _Storage, data: bytes) -> Array:
    dtype = np.dtype(_ELEMENTS[storage.kind])
    fault = f"a storage of {storage.length} elements has {len(data)} bytes"
    _require(len(data) == storage.length * dtype.itemsize, fault)
    if storage.kind == "BFloat16Storage":
        return widened("the file", "BF16", [storage.length], data)
    array = np.frombuffer(data, dtype).astype(dtype.newbyteorder("="), copy=False)
    return array != 0 if storage.kind == "BoolStorage" else array


def _read_zip(data: bytes) -> tuple[Any, dict[str, Array]]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = {entry.filename.partition("/")[2]: entry for entry in archive.infolist()}
        if "constants.pkl" in entries:
            raise _Refused("it is TorchScript. In PyTorch, save the model's state_dict() instead")
        stored = all(entry.compress_type == zipfile.ZIP_STORED for entry in entries.values())
        _require(stored and "data.pkl" in entries, "torch.save did not write this zip archive")
        claimed = sum(max(entry.file_size, entry.compress_size) for entry in entries.values())
        _require(claimed <= len(data), "its parts are larger than the whole")
        if "byteorder" in entries and archive.read(entries["byteorder"]) != b"little":
            raise _Refused("it is from a big-endian machine")
        storages: dict[str, _Storage] = {}
        state = _unpickle(io.BytesIO(archive.read(entries["data.pkl"])), storages)
        _require(
            all(type(key) is str and f"data/{key}" in entries for key in storages),
            "a storage is missing",
        )
        return state, {
            k: _array(x, archive.read(entries[f"data/{k}"])) for k, x in storages.items()
        }


def _read_legacy(data: bytes) -> tuple[Any, dict[str, Array]]:
    stream, arrays = io.BytesIO(data), {}
    storages: dict[str, _Storage] = {}
    _magic, _version, _machine, state, keys = (_unpickle(stream, storages) for _ in range(5))
    _require(sorted(keys) == sorted(storages), "a storage is missing")
    for key in keys:
        size = (
            int.from_bytes(stream.read(8), "little")
            * np.dtype(_ELEMENTS[storages[key].kind]).itemsize
        )
        arrays[key] = _array(storages[key], stream.read(size))
    return state, arrays


def _tensor(view: _View, arrays: dict[str, Array]) -> Tensor:
    flat, shape, strides = arrays[view.storage.key], view.shape, view.strides
    sound = len(shape) == len(strides) <= 64 and _are_counts([view.offset, *shape, *strides])
    _require(sound and not view.flags, "a tensor is described wrongly")
    size, last = math.prod(shape), view.offset + sum((n - 1) * s for n, s in zip(shape, strides))
    fault = f"a tensor of shape {shape} does not lie within its storage of {flat.size} elements"
    _require(not size or (last < flat.size and size <= max(flat.size, _MOST_REPEATED)), fault)
    steps = [s * flat.itemsize if n > 1 and size else 0 for n, s in zip(shape, strides)]
    tensor = wrap(
        np.lib.stride_tricks.as_strided(flat[view.offset :], shape, steps, writeable=False)
    )
    return (Parameter(tensor, False) if view.is_parameter else tensor).requires_grad_(
        view.requires_grad
    )


def _rebuilt(value: Any, arrays: dict[str, Array], done: dict[int, Any]) -> Any:
    """`value` with tensors in place of their descriptions. What was one object stays one."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str, bytes):
        return value
    if id(value) not in done:
        if kind is _View:
            done[id(value)] = _tensor(value, arrays)
        elif kind in (list, tuple, set, Size):
            done[id(value)] = kind(_rebuilt(item, arrays, done) for item in value)
        elif kind in (dict, collections.OrderedDict, collections.Counter):
            pairs = ([_rebuilt(x, arrays, done) for x in pair] for pair in kind.items(value))
            done[id(value)] = kind(dict(pairs))
        else:
            raise _Refused("it holds something other than tensors and plain containers")
    return done[id(value)]


def is_pytorchs(data: bytes) -> bool:
    """Whether a file starts as those of `torch.save` do. In safetensors, the ninth byte is `{`."""
    return data.startswith((b"PK\x03\x04", _LEGACY_START)) and data[8:9] != b"{"


def from_bytes(data: bytes, name: object) -> Any:
    """The tensors and plain containers in a file of PyTorch's, which errors call `name`."""
    try:
        state, arrays = _read_legacy(data) if data.startswith(_LEGACY_START) else _read_zip(data)
        return _rebuilt(state, arrays, {})
    except _Refused as reason:
        raise ValueError(f"cannot load {name}: {reason}") from None
    except MemoryError:
        raise
    except Exception as error:  # `pickle` documents that bad data may raise anything
        raise ValueError(f"{name} is damaged: {error}") from error
