"""`torch.distributed`, as it answers where PyTorch was built without it."""


def is_available() -> bool:
    """False: training runs in one process."""
    return False


is_initialized = is_available
