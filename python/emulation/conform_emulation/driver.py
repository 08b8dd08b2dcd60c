"""The emulated libcuda.so.1, with the prototypes of conformance/driver/extensions.h."""

import ctypes
import functools
import json
import os
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

SETTINGS: dict[str, Any] = json.loads(os.environ.get("CONFORM_EMULATION", "{}"))

_PROTOTYPES: dict[str, tuple[Any, list[Any]]] = {
    "conform_driver_stop_on": (None, [c_int]),
    "conform_driver_lacks": (c_int, [c_char_p]),
    "conform_driver_bytes": (c_void_p, [c_uint64, c_size_t]),
    "conform_driver_note_write": (None, [c_uint64, c_size_t]),
    "conform_driver_usage": (None, [POINTER(c_size_t), POINTER(c_size_t), c_int]),
    "conform_driver_offer_ptx": (None, [c_char_p, c_char_p, c_uint]),
    "conform_driver_offer_views": (None, [c_void_p, c_void_p, c_size_t]),
    "conform_driver_take_failure": (c_char_p, []),
    "conform_driver_take_notes": (c_char_p, []),
    "conform_driver_add_fault": (None, [c_char_p]),
    "cuMemcpyDtoD_v2": (c_int, [c_uint64, c_uint64, c_size_t]),
}


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL("libcuda.so.1")
    for name, (result, arguments) in _PROTOTYPES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


def take_failure() -> tuple[str, str] | None:
    """The kind and the text of a launch that has failed, if no one has taken it yet."""
    failure = library().conform_driver_take_failure()
    if failure is None:
        return None
    kind, _, text = failure.decode(errors="replace").partition(" ")
    return kind, text


def raise_failure() -> None:
    __tracebackhide__ = True
    failure = take_failure()
    if failure is None:
        return
    import conform  # It needs numpy, which a test of a C program may lack.

    kind, text = failure
    raise conform.Error(text) if kind in ("refused", "interrupted") else conform.KernelFault(text, kind)


def time_once(function: Callable[[], object]) -> float:
    """In milliseconds. It goes through the driver's events, so that the summary says that a time was read."""
    cuda, start, end, milliseconds = library(), c_void_p(), c_void_p(), ctypes.c_float()
    cuda.cuInit(0)
    for event in start, end:
        cuda.cuEventCreate(ctypes.byref(event), 0)
    cuda.cuEventRecord(start, None)
    function()
    cuda.cuEventRecord(end, None)
    cuda.cuEventElapsedTime(ctypes.byref(milliseconds), start, end)
    for event in start, end:
        cuda.cuEventDestroy(event)
    return milliseconds.value
