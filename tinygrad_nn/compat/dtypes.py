"""PyTorch's names for dtypes, and its tensor classes of one dtype."""

import numbers
from typing import Any, NoReturn

import numpy as np

from ..arrays.dtypes import DType, float32, float64, int64
from ..arrays.size import Size
from ..autograd.tensor import Tensor
from ..ops.creation import tensor, zeros
from ..ops.naming import alias
from .missing import explanation

__all__ = [
    "BoolTensor", "ByteTensor", "CharTensor", "DoubleTensor", "FloatTensor", "IntTensor",
    "LongTensor", "ShortTensor", "bfloat16", "bool", "double", "dtype", "finfo", "float", "float16",
    "half", "iinfo", "int", "int8", "int16", "int32", "long", "short", "uint8",
]  # fmt: skip


class TensorType(type):
    """A class such as `FloatTensor`: it makes Tensors of its dtype, and they count as instances."""

    dtype: DType

    def __instancecheck__(cls, value: Any) -> Any:
        return isinstance(value, Tensor) and value.dtype == cls.dtype


TENSOR_TYPES: dict[DType, TensorType] = {}


def _tensor_type(name: str, dtype: DType) -> TensorType:
    def make(cls: TensorType, *data: Any, device: Any = None) -> Tensor:
        if len(data) == 1 and not isinstance(data[0], numbers.Integral | Size):
            return tensor(data[0], dtype, device=device)
        return zeros(*data or [0], dtype=dtype, device=device)

    doc = f"Makes a {dtype} tensor of a list of values; or, for integers or a shape, of zeros."
    members = {"__new__": alias(make, name), "__doc__": doc, "dtype": dtype}
    TENSOR_TYPES[dtype] = TensorType(name, (), members)
    return TENSOR_TYPES[dtype]


class _LeftOut:
    """A dtype that a script may name, as in a table of choices, but not use."""

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def dtype(self) -> NoReturn:  # NumPy asks for this when it is given an object as a dtype
        raise TypeError(explanation(self.name))

    def __repr__(self) -> str:  # NumPy 2.1 drops that error, and raises its own with this text
        return f"<{explanation(self.name)}>"


dtype, finfo, iinfo = np.dtype, np.finfo, np.iinfo
bool, uint8, int8 = np.dtype("bool"), np.dtype("uint8"), np.dtype("int8")
int16, int32, float16 = np.dtype("int16"), np.dtype("int32"), np.dtype("float16")
short, int, long = int16, int32, int64
half, float, double = float16, float32, float64
bfloat16 = _LeftOut("bfloat16")

BoolTensor = _tensor_type("BoolTensor", bool)
ByteTensor = _tensor_type("ByteTensor", uint8)
CharTensor = _tensor_type("CharTensor", int8)
ShortTensor = _tensor_type("ShortTensor", int16)
IntTensor = _tensor_type("IntTensor", int32)
LongTensor = _tensor_type("LongTensor", int64)
FloatTensor = _tensor_type("FloatTensor", float32)
DoubleTensor = _tensor_type("DoubleTensor", float64)
