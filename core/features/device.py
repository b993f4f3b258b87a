"""Which device runs the models of this process, and of those that it starts."""

import os

from core.errors import InputError

DEVICES = ("auto", "cpu", "cuda", "coreml")
_VARIABLE = "LIKETHESE_DEVICE"


def choose_device(device: str) -> None:
    """Applies to the models that are loaded from now on."""
    os.environ[_VARIABLE] = device


def chosen_device() -> str:
    device = os.environ.get(_VARIABLE) or "auto"
    if device not in DEVICES:
        raise InputError(f"{_VARIABLE} is {device!r}; use one of {', '.join(DEVICES)}")
    return device
