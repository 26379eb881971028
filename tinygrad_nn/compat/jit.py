"""`torch.jit`. Code runs as the Python that it is, and loops go native by themselves."""

from typing import Any, TypeVar

from ..nn import Module

T = TypeVar("T")
ScriptModule = Module


def script(obj: T) -> T:
    """The function or module itself."""
    return obj


def annotate(the_type: Any, the_value: T) -> T:
    """The value itself."""
    return the_value


def is_scripting() -> bool:
    """False: nothing is turned into TorchScript."""
    return False


export = ignore = unused = script_method = script
is_tracing = is_scripting
