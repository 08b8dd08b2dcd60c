"""Gives the errors of PyTorch's calls to CUDA the form that they have on a GPU."""

from typing import Any

import torch

from . import driver

OUT_OF_MEMORY = "CUDA out of memory. The emulated GPU has too little memory left for this tensor."

# Older versions of PyTorch lack the class, and their errors stay as they are.
AcceleratorError: Any = getattr(torch, "AcceleratorError", type("AcceleratorError", (RuntimeError,), {}))


class OutOfMemoryError(torch.OutOfMemoryError, AcceleratorError):  # type: ignore[misc]
    """PyTorch would wrap an error that is not of the class that it asked for."""


def _amend(error: Any, *arguments: object) -> None:  # noqa: ANN401
    text = str(arguments[0]) if arguments else ""
    if text.startswith("CUDA error: out of memory"):
        error.__class__, arguments = OutOfMemoryError, (OUT_OF_MEMORY,)
    elif text.startswith("CUDA error: no kernel image") and (failure := driver.take_failure()):
        arguments = (f"{text}\nconform: {failure[1]}",)  # Once taken, it cannot fail a later call.
    RuntimeError.__init__(error, *arguments)


def install() -> None:
    """Without its cache, the allocator raises what any failed call does. The error's constructor sees every such
    allocation, even one from C++ or compiled code, and costs the others nothing."""
    AcceleratorError.__init__ = _amend
