"""The members of Tensor and its `grad_fn` that only PyTorch's scripts ask for, and `Variable`."""

from typing import Any, NoReturn

import numpy as np

from ..arrays import dtypes
from ..autograd.graph import Node, ancestry
from ..autograd.tensor import Tensor
from ..ops import creation
from ..ops.naming import alias
from . import cuda
from .dtypes import TENSOR_TYPES
from .missing import explanation


def Variable(data: Tensor, requires_grad: bool = False, volatile: bool = False) -> Tensor:
    """The same values as a new leaf. As in today's PyTorch, `volatile` has no effect."""
    return data.detach().requires_grad_(requires_grad)


def left_out(name: str) -> Any:
    """A function that raises, and says why it is missing."""

    def refuse(*args: Any) -> NoReturn:
        raise NotImplementedError(explanation(name))

    return alias(refuse, name, f"Raises: {explanation(name)}.")


def _type(x: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """x in another dtype, or in that of a class such as `FloatTensor`. Alone, that class's name."""
    names = {f"torch.{kind.__name__}": kind.dtype for kind in TENSOR_TYPES.values()}
    if dtype is None:
        return next((name for name in names if names[name] == x.dtype), str(x.dtype))
    if dtype is Tensor:
        return x.astype(dtypes.default.float)
    return x.to(names.get(dtype, dtype) if isinstance(dtype, str) else dtype)


def _cuda(x: Any, device: Any = None, non_blocking: bool = False) -> NoReturn:
    """Raises: there is no GPU."""
    cuda.current_device()


def _new(x: Tensor, *data: Any) -> Tensor:
    """A tensor of this one's dtype: of a list of values or, for integers or a shape, of zeros."""
    made: Tensor = TENSOR_TYPES[x.dtype](*data)
    return made


class TensorExtras:
    """These are copied onto Tensor, as the members of `Methods` are."""

    is_cpu = True
    is_cuda = is_mps = is_xpu = is_sparse = False
    byte = creation.converter("byte", np.uint8)
    char = creation.converter("char", np.int8)
    short = creation.converter("short", np.int16)
    cuda = alias(_cuda, "cuda")
    new = alias(_new, "new")
    new_empty = alias(creation.new_zeros, "new_empty")
    pin_memory = alias(creation.cpu, "pin_memory")
    type = alias(_type, "type")
    bfloat16 = left_out("Tensor.bfloat16")
    half = left_out("Tensor.half")
    share_memory_ = left_out("Tensor.share_memory_")
    to_sparse = left_out("Tensor.to_sparse")

    def element_size(self: Any) -> int:
        """The number of bytes in one element."""
        return int(self.dtype.itemsize)

    def get_device(self) -> int:
        """-1, which stands for the CPU."""
        return -1

    def is_complex(self) -> bool:
        """False: there are no complex numbers."""
        return False

    def ndimension(self: Any) -> int:
        """The number of axes."""
        return int(self.ndim)


class NodeExtras:
    """These are copied onto Node, the class of a `grad_fn`."""

    @property
    def next_functions(self: Any) -> tuple[tuple[Node | None, int], ...]:
        """Each parent, with the number of its output. A node has only one."""
        if hasattr(self.op, "inline"):
            ancestry([self])
        return tuple((parent, 0) for parent in self.parents)
