"""`torch.cuda`, `torch.mps` and `torch.xpu`, as they answer on a machine without a GPU."""

from typing import Any, NoReturn


def is_available() -> bool:
    """False: there is no GPU."""
    return False


def device_count() -> int:
    """0: there is no GPU."""
    return 0


def manual_seed(seed: int) -> None:
    """Does nothing, as in PyTorch when there is no GPU."""


def synchronize(device: Any = None) -> None:
    """Does nothing: there is no GPU to wait for."""


def empty_cache() -> None:
    """Does nothing: there is no GPU memory to free."""


def memory_allocated(device: Any = None) -> int:
    """0 bytes: there is no GPU."""
    return 0


def current_device(*device: Any) -> NoReturn:
    """Raises, as does all that needs a GPU."""
    raise RuntimeError(
        "there is no GPU: tinygrad_nn runs on the CPU. Ask cuda.is_available() first."
    )


manual_seed_all = manual_seed
is_bf16_supported = is_initialized = is_built = is_available
max_memory_allocated = memory_reserved = memory_allocated
reset_peak_memory_stats = synchronize
get_device_name = get_device_properties = set_device = current_device
