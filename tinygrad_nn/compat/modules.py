"""The members of Module that only PyTorch's scripts ask for, and `DataParallel`."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

from ..autograd import Function
from ..autograd.modes import mode
from ..autograd.tensor import Tensor
from ..nn.module import Module
from ..ops.gradients import Handle
from .tensors import TensorExtras, left_out


class DataParallel(Module):
    """Calls `module`, as PyTorch's does when there is no GPU."""

    def __init__(
        self, module: Module, device_ids: Any = None, output_device: Any = None, dim: int = 0
    ) -> None:
        self.module = module

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)


def _tapped(values: tuple[Any, ...], tap: Callable[[tuple[Any, ...]], Any]) -> tuple[Any, ...]:
    """The same values, whose gradients pass together through `tap`, which may replace them."""
    places = [i for i, x in enumerate(values) if isinstance(x, Tensor) and x.requires_grad]

    def spread(tensors: Any, others: Any) -> tuple[Any, ...]:
        found = dict(zip(places, tensors))
        return tuple(found.get(i, other) for i, other in enumerate(others))

    class Tap(Function):
        @staticmethod
        def forward(ctx: Any, *tensors: Any) -> Any:
            return tuple(x.clone() for x in tensors)

        @staticmethod
        def backward(ctx: Any, *gradients: Any) -> Any:
            changed = tap(spread(gradients, [None] * len(values)))
            return gradients if changed is None else tuple(changed[i] for i in places)

    if not places or not mode.grad_enabled:
        return values
    return spread(Tap.apply(*(values[i] for i in places)), values)


class ModuleExtras:
    """These are copied onto Module."""

    cuda = TensorExtras.cuda
    bfloat16 = left_out("Module.bfloat16")
    half = left_out("Module.half")
    share_memory = left_out("Module.share_memory")

    @property
    def _modules(self: Any) -> Mapping[str, Module]:
        return MappingProxyType({name: x for name, x in self._members() if isinstance(x, Module)})

    @property
    def _parameters(self: Any) -> Mapping[str, Tensor]:
        return MappingProxyType(dict(self._own_parameters()))

    def register_full_backward_hook(self: Any, hook: Callable[..., Any]) -> Handle:
        """Call `hook(module, grad_input, grad_output)` in each backward pass.

        What it returns replaces `grad_input`, the gradients of the positional arguments.
        """
        calls: list[Callable[[tuple[Any, ...]], None]] = []  # those whose forward has not ended

        def before(module: Module, args: tuple[Any, ...]) -> tuple[Any, ...]:
            grad_output: list[Any] = []
            inputs = _tapped(args, lambda grad_input: hook(module, grad_input, tuple(grad_output)))

            def at_output(gradients: tuple[Any, ...]) -> None:
                grad_output[:] = gradients
                if inputs is args:  # no gradient will reach them
                    hook(module, (None,) * len(args), gradients)

            calls.append(at_output)
            return inputs

        def after(module: Module, args: tuple[Any, ...], output: Any) -> Any:
            if isinstance(output, tuple):
                return getattr(output, "_make", tuple)(_tapped(output, calls.pop()))
            return _tapped((output,), calls.pop())[0]

        handles = self.register_forward_pre_hook(before), self.register_forward_hook(after)
        return Handle(lambda: [handle.remove() for handle in handles])

    register_backward_hook = register_full_backward_hook
