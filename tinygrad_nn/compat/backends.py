"""`torch.backends`. None is available, so its switches may be set and change nothing."""

from types import ModuleType, SimpleNamespace
from typing import Any

from .cuda import is_available


def _absent(name: str, **switches: Any) -> Any:
    backend = ModuleType(f"{__name__}.{name}", f"The switches of {name}, which is not available.")
    vars(backend).update(switches, is_available=is_available, is_built=is_available)
    return backend


cuda = _absent("cuda", matmul=SimpleNamespace(allow_tf32=False))
cudnn = _absent(
    "cudnn",
    enabled=True,
    benchmark=False,
    deterministic=False,
    allow_tf32=True,
    version=lambda: None,
)
mkldnn = _absent("mkldnn", enabled=True)
mps = _absent("mps")
