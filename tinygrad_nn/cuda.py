"""Enough of `torch.cuda` for a script to find out that it runs on the CPU."""


def is_available() -> bool:
    """False: there is no GPU."""
    return False


def manual_seed(seed: int) -> None:
    """Does nothing, as in PyTorch when there is no GPU."""


manual_seed_all = manual_seed
