"""The first neural network, which learns without gradients."""

from typing import Any

import numpy as np

from ..autograd.modes import no_grad
from ..autograd.tensor import Tensor, tensor_from
from ..ops.creation import zeros
from . import functional as F
from .module import Module, Parameter
from .stateless import Step


class Perceptron(Module):
    """ŷ = step(x Wᵀ + b) (Rosenblatt, 1958). Outputs are 0 and 1, or if `signed` −1 and +1."""

    def __init__(self, in_features: int, out_features: int = 1, *, signed: bool = False) -> None:
        self.in_features, self.out_features = in_features, out_features
        self.weight = Parameter(zeros(out_features, in_features))
        self.bias = Parameter(zeros(out_features))
        self.activation = Step(signed=signed)

    def forward(self, input: Tensor) -> Tensor:
        return tensor_from(self.activation(F.linear(input, self.weight, self.bias)))

    def learn(self, inputs: Any, targets: Any, lr: float = 1.0) -> int:
        """Apply Rosenblatt's rule to each example in turn, and return the number of mistakes.

            W ← W + η(y − ŷ)xᵀ        b ← b + η(y − ŷ)

        If a plane separates the classes, repeated calls reach 0 mistakes.
        """
        xs, ys = (tensor_from(values, self.weight.dtype) for values in (inputs, targets))
        xs = xs[None] if xs.ndim == 1 else xs
        if xs.ndim != 2 or ys.numel() != len(xs) * self.out_features:
            raise ValueError(
                f"inputs {xs.shape} need {self.out_features} target(s) a row, not {ys.shape}"
            )
        outputs = (-1, 1) if self.activation.signed else (0, 1)
        if len(wrong := np.setdiff1d(ys.numpy(), outputs)):
            raise ValueError(f"this perceptron outputs {outputs}, so no target can be {wrong[0]}")
        mistakes = 0
        with no_grad():
            for x, y in zip(xs, ys.reshape(len(xs), self.out_features)):
                error = y - self(x)
                if error.any():
                    mistakes += 1
                    self.weight.add_(lr * error.outer(x))
                    self.bias.add_(lr * error)
        return mistakes
