"""The losses as modules. Their equations are in functional/losses.py and distances.py."""

from dataclasses import KW_ONLY, InitVar

from ..autograd.tensor import Tensor
from . import functional as F
from .functional.reduction import chosen_reduction
from .module import Module
from .stateless import settings


@settings
class _Loss(Module):
    _: KW_ONLY
    reduction: str = "mean"
    size_average: InitVar[bool | None] = None
    reduce: InitVar[bool | None] = None

    def __post_init__(self, size_average: bool | None, reduce: bool | None) -> None:
        self.reduction = chosen_reduction(self.reduction, size_average, reduce)


@settings
class _WeightedLoss(_Loss):
    weight: Tensor | None = None

    def __post_init__(self, size_average: bool | None, reduce: bool | None) -> None:
        super().__post_init__(size_average, reduce)
        for name in ("weight", "pos_weight"):
            if name in vars(self):
                self.register_buffer(name, vars(self)[name])


@settings
class MSELoss(_Loss):
    """The mean squared error, (input − target)²."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.mse_loss(input, target, reduction=self.reduction)


class QuadraticCost(Module):
    """C = 1/2n Σ ‖a − y‖², over n rows of examples."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.quadratic_cost(input, target)


@settings
class L1Loss(_Loss):
    """The mean absolute error, |input − target|."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.l1_loss(input, target, reduction=self.reduction)


@settings
class SmoothL1Loss(_Loss):
    """An error that is squared within `beta` of the target, and absolute beyond."""

    _: KW_ONLY
    beta: float = 1.0

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.smooth_l1_loss(input, target, beta=self.beta, reduction=self.reduction)


@settings
class HuberLoss(_Loss):
    """Half the squared error within `delta` of the target, and linear beyond."""

    _: KW_ONLY
    delta: float = 1.0

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.huber_loss(input, target, delta=self.delta, reduction=self.reduction)


@settings
class BCELoss(_WeightedLoss):
    """Two-class cross-entropy of probabilities."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy(input, target, self.weight, reduction=self.reduction)


@settings
class BCEWithLogitsLoss(_WeightedLoss):
    """Two-class cross-entropy of scores: a sigmoid and BCELoss in one."""

    _: KW_ONLY
    pos_weight: Tensor | None = None

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(
            input, target, self.weight, pos_weight=self.pos_weight, reduction=self.reduction
        )


@settings
class NLLLoss(_WeightedLoss):
    """Many-class cross-entropy of log-probabilities."""

    _: KW_ONLY
    ignore_index: int = -100

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.nll_loss(
            input, target, self.weight, ignore_index=self.ignore_index, reduction=self.reduction
        )


@settings
class CrossEntropyLoss(_WeightedLoss):
    """Many-class cross-entropy of scores: LogSoftmax and NLLLoss in one."""

    _: KW_ONLY
    ignore_index: int = -100
    label_smoothing: float = 0.0

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            label_smoothing=self.label_smoothing,
            reduction=self.reduction,
        )


@settings
class KLDivLoss(_Loss):
    """The Kullback-Leibler divergence of log-probabilities from a target distribution."""

    _: KW_ONLY
    log_target: bool = False

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.kl_div(input, target, log_target=self.log_target, reduction=self.reduction)


@settings
class SoftMarginLoss(_Loss):
    """The logistic loss of scores, for targets of 1 and −1."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.soft_margin_loss(input, target, reduction=self.reduction)


@settings
class MultiMarginLoss(_Loss):
    """The many-class hinge loss of a support vector machine."""

    p: int = 1
    margin: float = 1.0

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.multi_margin_loss(
            input, target, p=self.p, margin=self.margin, reduction=self.reduction
        )


@settings
class MarginRankingLoss(_Loss):
    """Asks that one input exceed the other by a margin."""

    margin: float = 0.0

    def forward(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return F.margin_ranking_loss(
            input1, input2, target, margin=self.margin, reduction=self.reduction
        )


@settings
class HingeEmbeddingLoss(_Loss):
    """Asks that distances be small, or for a target of −1 beyond a margin."""

    margin: float = 1.0

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.hinge_embedding_loss(input, target, margin=self.margin, reduction=self.reduction)


@settings
class CosineEmbeddingLoss(_Loss):
    """Asks that two vectors point the same way, or for a target of −1 apart."""

    margin: float = 0.0

    def forward(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return F.cosine_embedding_loss(
            input1, input2, target, margin=self.margin, reduction=self.reduction
        )


@settings
class TripletMarginLoss(_Loss):
    """Asks that an anchor be nearer to a positive than to a negative, by a margin."""

    margin: float = 1.0
    p: float = 2.0
    eps: float = 1e-6
    swap: bool = False

    def forward(self, anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return F.triplet_margin_loss(
            anchor,
            positive,
            negative,
            margin=self.margin,
            p=self.p,
            eps=self.eps,
            swap=self.swap,
            reduction=self.reduction,
        )
