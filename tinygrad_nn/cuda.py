"""Enough of `torch.cuda` for a script to find out that it runs on the CPU."""


def is_available() -> bool:
    return False
