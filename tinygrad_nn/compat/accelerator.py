"""`torch.accelerator`, as it answers on a machine without one."""

from .cuda import device_count, is_available, synchronize

__all__ = ["current_accelerator", "device_count", "is_available", "synchronize"]


def current_accelerator(check_available: bool = False) -> None:
    """None: everything runs on the CPU."""
