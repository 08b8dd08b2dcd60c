"""libconform, with the prototypes of conform.h."""

import ctypes
import enum
import functools
import os
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

PREFIX = Path(__file__).parent / "_prefix"  # Where a wheel has the programs, the library and the suite.


class Status(enum.IntEnum):
    OK = 0
    FAILED = 1
    ERROR = 2
    UNCHECKED = 3


class Kind(enum.IntEnum):
    OPERAND = 0
    RESULT = 1
    ATTRIBUTE = 2
    REQUIRED_OPERAND = 3


class Argument(ctypes.Structure):
    _fields_ = [("data", c_char_p), ("bytes", c_size_t)]


class Memory(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("bytes", c_size_t),
        ("name", c_char_p),
        ("read_only", c_int),
        ("address", c_uint64),
    ]


class LaunchFields(ctypes.Structure):
    _fields_ = [
        ("entry", c_char_p),
        ("target", c_char_p),
        ("grid", c_uint32 * 3),
        ("block", c_uint32 * 3),
        ("shared", c_size_t),
        ("arguments", POINTER(Argument)),
        ("argument_count", c_size_t),
        ("memory", POINTER(Memory)),
        ("memory_count", c_size_t),
        ("seed", c_uint64),
        ("budget", c_uint64),
        ("ignores_hazards", c_int),
    ]


MAX_VIEW_RANK = 8


class ViewFields(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("address", c_uint64),
        ("element_bytes", c_uint32),
        ("rank", c_uint32),
        ("shape", c_uint64 * MAX_VIEW_RANK),
        ("strides", c_uint64 * MAX_VIEW_RANK),
    ]


class OptionFields(ctypes.Structure):
    _fields_ = [
        ("cluster", c_uint32 * 3),
        ("cooperative", c_int),
        ("dependent", c_int),
        ("strict", c_int),
        ("ignored", POINTER(c_char_p)),
        ("ignored_count", c_size_t),
        ("views", POINTER(ViewFields)),
        ("view_count", c_size_t),
        ("interrupt", POINTER(c_int)),
    ]


class TensorMapFields(ctypes.Structure):
    _fields_ = [
        ("type", c_uint32),
        ("rank", c_uint32),
        ("address", c_uint64),
        ("sizes", c_uint64 * 5),
        ("strides", c_uint64 * 4),
        ("box", c_uint32 * 5),
        ("element_strides", c_uint32 * 5),
        ("swizzle", c_uint32),
        ("fills_nan", c_int),
    ]


_SHAPE = POINTER(c_size_t)
_PROTOTYPES: dict[str, tuple[Any, list[Any]]] = {
    "conform_open": (c_void_p, [c_char_p, c_char_p]),
    "conform_close": (None, [c_void_p]),
    "conform_name": (c_char_p, [c_void_p, c_int, c_size_t]),
    "conform_set_attribute": (c_int, [c_void_p, c_char_p, c_char_p]),
    "conform_set_tensor": (c_int, [c_void_p, c_char_p, c_char_p, c_size_t, _SHAPE, c_void_p]),
    "conform_describe": (c_int, [c_void_p, c_char_p, POINTER(c_char_p), POINTER(c_size_t), POINTER(_SHAPE)]),
    "conform_set_buffer": (c_int, [c_void_p, c_char_p, c_void_p, c_size_t]),
    "conform_run": (c_int, [c_void_p]),
    "conform_check": (c_int, [c_void_p, c_char_p]),
    "conform_explain": (c_int, [c_void_p, c_char_p]),
    "conform_save": (c_int, [c_void_p, c_char_p, c_char_p]),
    "conform_message": (c_char_p, [c_void_p]),
    "conform_json": (c_char_p, [c_void_p]),
    "conform_want_html": (None, [c_void_p]),
    "conform_html": (c_char_p, [c_void_p]),
    "conform_ptx_open_on": (c_void_p, [c_void_p, c_char_p, c_char_p, c_uint]),
    "conform_ptx_close": (None, [c_void_p]),
    "conform_ptx_launch_with": (c_int, [c_void_p, POINTER(LaunchFields), POINTER(OptionFields)]),
    "conform_ptx_describe_target": (c_int, [c_void_p, c_char_p]),
    "conform_ptx_describe": (c_int, [c_void_p, c_char_p]),
    "conform_ptx_encode_map": (c_int, [c_void_p, POINTER(TensorMapFields), c_void_p]),
    "conform_ptx_message": (c_char_p, [c_void_p]),
    "conform_ptx_json": (c_char_p, [c_void_p]),
    "conform_device_open": (c_void_p, []),
    "conform_device_map": (c_int, [c_void_p, POINTER(Memory), c_int]),
    "conform_device_unmap": (c_int, [c_void_p, c_uint64]),
    "conform_device_note_write": (None, [c_void_p, c_uint64, c_size_t]),
}


@functools.cache
def library() -> ctypes.CDLL:
    own = PREFIX / "lib" / "libconform.so"
    path = os.environ.get("CONFORM_LIBRARY") or (str(own) if own.exists() else "libconform.so.0")
    try:
        loaded = ctypes.CDLL(path)
    except OSError as error:
        raise ImportError(f"cannot load {path} ({error}); install conform, or set CONFORM_LIBRARY") from error
    for name, (result, arguments) in _PROTOTYPES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded
