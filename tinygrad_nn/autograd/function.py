"""PyTorch's way to write an operation, on top of `Primitive`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Array
from .graph import Node
from .modes import mode, no_grad
from .primitive import Primitive, select_gradient
from .tensor import Tensor, tensor_from, wrap


class Context:
    """Carries values from `forward` to `backward`, as attributes or as saved tensors."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors, which `backward` then finds in `saved_tensors`."""
        self.saved_tensors = tensors


class Function:
    """The base of an operation that you write on Tensors, with a derivative of your own.

    Define static `forward(ctx, *args)` and `backward(ctx, *grads)`, and call `apply`. Both take and
    return Tensors. `backward` returns one gradient, or None, for each argument.
    """

    @staticmethod
    def forward(ctx: Any, *args: Any) -> Any:
        """Compute the outputs, with grad mode off."""
        raise NotImplementedError("a Function needs a static forward(ctx, *args)")

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        """Turn the gradients of the outputs into those of the arguments."""
        raise NotImplementedError("a Function needs a static backward(ctx, *grads)")

    @classmethod
    def apply(cls, *args: Any) -> Any:
        """Run `forward`, and put the call in the graph as one operation."""
        ctx = Context(tuple(isinstance(x, Tensor) and x.requires_grad for x in args))
        result = no_grad(cls.forward)(ctx, *args)
        if not (mode.grad_enabled and any(ctx.needs_input_grad)):
            return result
        outputs = list(result) if isinstance(result, tuple) else [result]
        call = _Call(cls, ctx, args, outputs)
        inputs = [args[i] for i in call.tracked]
        packed = call.pack(outputs)._value
        op = Primitive(call.forward, select_gradient, cls.__name__)
        op.all_gradients, op.pure = call.gradients, False  # it calls the user's code
        node = Node(op, [x._node for x in inputs], (packed, *(x._value for x in inputs)), {})
        for i, part in zip(call.floats, call.unpack(wrap(packed, node))):
            outputs[i] = part
        return tuple(outputs) if isinstance(result, tuple) else outputs[0]


def _wrapped(x: Array) -> Tensor:
    return wrap(np.asarray(x) if isinstance(x, np.generic) else x)


class _Call:
    """One use of a Function. A node has one value, so several outputs are packed end to end."""

    def __init__(
        self, function: type[Function], ctx: Context, args: Sequence[Any], outputs: Sequence[Any]
    ) -> None:
        self.function, self.ctx, self.arity = function, ctx, len(args)
        self.args = [None if needed else x for x, needed in zip(args, ctx.needs_input_grad)]
        self.tracked = [i for i, needed in enumerate(ctx.needs_input_grad) if needed]
        self.floats = [i for i, out in enumerate(outputs) if tensor_from(out).dtype.kind == "f"]
        self.outputs = [(out.shape, out.dtype) for out in outputs]
        # A saved input or output is looked up again in backward, where it may carry a graph.
        places = {id(outputs[i]): k for k, i in enumerate(self.floats)}
        places |= {id(args[i]): len(self.floats) + k for k, i in enumerate(self.tracked)}
        self.saved = [
            places.get(id(x), x if x is None else wrap(x._value)) for x in ctx.saved_tensors
        ]
        ctx.saved_tensors = ()

    def pack(self, outputs: Sequence[Any]) -> Any:
        parts = [tensor_from(outputs[i]).detach() for i in self.floats]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=None)

    def forward(self, *arrays: Array) -> Array:
        """The packed outputs for other values of the tracked inputs."""
        args = list(self.args)
        for i, array in zip(self.tracked, arrays):
            args[i] = wrap(array)
        result = self.function.forward(Context(self.ctx.needs_input_grad), *args)
        outputs = result if isinstance(result, tuple) else [result]
        return self.pack(outputs)._array

    def unpack(self, packed: Tensor) -> list[Tensor]:
        if len(self.floats) == 1:
            return [packed]
        kinds = [self.outputs[i] for i in self.floats]
        parts: Any = packed.split([int(np.prod(shape)) for shape, _ in kinds])
        return [x.reshape(shape).astype(dtype).clone() for x, (shape, dtype) in zip(parts, kinds)]

    def backward(self, g: Tensor, out: Tensor, *inputs: Tensor) -> Sequence[Any]:
        known = [*self.unpack(out), *inputs]
        self.ctx.saved_tensors = tuple(known[x] if type(x) is int else x for x in self.saved)
        parts = dict(zip(self.floats, self.unpack(g.clone())))
        try:
            grads = self.function.backward(self.ctx, *map(parts.get, range(len(self.outputs))))
        finally:
            self.ctx.saved_tensors = ()
        grads = grads if isinstance(grads, tuple | list) else (grads,)
        if len(grads) < self.arity or any(extra is not None for extra in grads[self.arity :]):
            name = self.function.__name__
            raise ValueError(f"{name}.backward gave {len(grads)} gradients for {self.arity} inputs")
        return [grads[i] for i in self.tracked]

    def gradients(self, g: Array, *values: Array) -> list[Array]:
        """What `backward` gives, in the kind of array that the backward pass runs on."""
        tensors = [x if isinstance(x, Tensor) else _wrapped(x) for x in (g, *values)]
        found = zip(self.backward(*tensors), tensors[2:])
        grads = [tensor_from(np.zeros_like(x) if grad is None else grad) for grad, x in found]
        return grads if isinstance(g, Tensor) else [grad._array for grad in grads]
