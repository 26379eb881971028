"""`torch.amp`, for scripts that leave mixed precision off when they find no GPU."""

import contextlib
import functools
import types
from collections.abc import Iterator
from typing import Any

from ..arrays.dtypes import float32
from ..autograd.tensor import Tensor
from ..optim import Optimizer
from .missing import HALF_PRECISION


@contextlib.contextmanager
def autocast(
    device_type: str = "cuda", dtype: Any = None, enabled: bool = True, cache_enabled: Any = None
) -> Iterator[None]:
    """A block that changes nothing. It raises where PyTorch would compute in half precision."""
    if enabled and device_type == "cpu" and dtype is not float32:
        raise NotImplementedError(f"{HALF_PRECISION}: pass enabled=False to autocast")
    yield


class GradScaler:
    """Leaves the loss as it is: only half precision needs its gradients scaled."""

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 65536.0,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and device == "cpu":
            raise NotImplementedError(f"{HALF_PRECISION}: pass enabled=False to GradScaler")

    def scale(self, outputs: Tensor) -> Tensor:
        return outputs

    def step(self, optimizer: Optimizer) -> Any:
        return optimizer.step()

    def unscale_(self, optimizer: Optimizer) -> None:
        """Does nothing, since nothing was scaled."""

    def update(self, new_scale: float | None = None) -> None:
        """Does nothing: the scale stays 1."""

    def get_scale(self) -> float:
        return 1.0

    def is_enabled(self) -> bool:
        return False

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Does nothing, as in PyTorch when the scaler is off."""


for_cuda = types.ModuleType(f"{__name__}.for_cuda", "`torch.cuda.amp`, which is off without a GPU.")
vars(for_cuda).update(
    autocast=lambda enabled=True, dtype=None, cache_enabled=True: autocast("cuda"),
    GradScaler=functools.partial(GradScaler, "cuda"),
)
