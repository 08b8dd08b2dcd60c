"""launch, which runs a PTX kernel on the CPU."""

import ctypes
import json
import operator
import struct
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array
from ._call import Error, Target, _encode
from ._library import Argument, LaunchFields, Memory, Status, TensorMapFields, library
from ._memory import AddressSpace, is_memory, view_of

Extents = int | Sequence[int]
Parameter = dict[str, Any]  # As conform_ptx_describe gives it.

NO_FMAD = 1
MAP_BYTES, MAX_MAP_RANK = 128, 5
# In the order of CUDA's enumerations.
MAP_TYPES = "uint8 uint16 uint32 int32 uint64 int64 float16 float32 float64 bfloat16 float32_ftz tf32 tf32_ftz".split()
SWIZZLES = (0, 32, 64, 128)


class KernelFault(RuntimeError):
    """The kernel did something wrong, which a GPU may have hidden. `kind` is a word such as "race"."""

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind


class UncertainBits(RuntimeWarning):
    """A line of the kernel ran whose bits on a GPU are not certain."""


class UncertainLine(NamedTuple):
    line: int  # Of the PTX.
    source: str  # Such as "kernels.py:12", or empty.
    reason: str


@dataclass(frozen=True, repr=False)
class Launch:
    """What a launch rested on. `text` says it for people."""

    text: str
    entry: str
    target: str
    sm: int  # The target's compute capability, times ten.
    evidence: str
    uncertain: tuple[UncertainLine, ...]
    instructions: int
    ptx: str

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True)
class TensorMap:
    """An argument that the kernel takes as a CUtensorMap. Axes are in the array's order, and strides in elements."""

    array: Array
    box: Sequence[int]
    swizzle: int = 0  # In bytes.
    fill_nan: bool = False
    # Each of these is the array's by default.
    shape: Sequence[int] | None = None
    strides: Sequence[int] | None = None
    dtype: str | None = None


def _whole(value: int, what: str, low: int, bits: int) -> int:
    """ctypes would wrap a number that is out of range."""
    number = operator.index(value)
    if not low <= number < 1 << bits:
        raise Error(f"{what} must be from {low} to 2^{bits} - 1, not {number}")
    return number


def _extents(value: Extents, what: str) -> tuple[int, ...]:
    extents = list(value) if isinstance(value, Iterable) else [value]
    if not 1 <= len(extents) <= 3:
        raise Error(f"{what} takes one to three numbers, not {len(extents)}")
    return tuple(_whole(extent, what, 1, 32) for extent in extents)


def _python_number(value: float, parameter: Parameter, what: str) -> bytes:
    """Compilers declare a signed integer as .u32 or .b32, and some a float as .b32 too."""
    size, kind = parameter["bytes"], parameter["type"][0]
    if parameter["array"] or (isinstance(value, float) and (kind in "us" or size == 1)):
        raise Error(f"{what} is {value}, which does not fit its .{parameter['type']} parameter; pass a numpy scalar")
    try:
        if isinstance(value, float) or kind == "f":
            return struct.pack({2: "e", 4: "f", 8: "d"}[size], value)
        return value.to_bytes(size, "little", signed=value < 0)
    except OverflowError:
        raise Error(f"{what} is {value}, which is too large for its .{parameter['type']} parameter") from None


class Module:
    """Parsed PTX. Its global variables keep their values from launch to launch."""

    def __init__(self, ptx: str | bytes, name: str = "ptx", fmad: bool = True) -> None:
        if not isinstance(ptx, str | bytes):
            raise TypeError(f"ptx must be the text itself, not a {type(ptx).__name__}")
        self.text = (ptx if isinstance(ptx, str) else ptx.decode(errors="replace")).removeprefix("\ufeff").rstrip("\0")
        self._library, self._lock = library(), threading.RLock()
        self._handle = self._library.conform_ptx_open(_encode(self.text), _encode(name), 0 if fmad else NO_FMAD)
        weakref.finalize(self, self._library.conform_ptx_close, self._handle).atexit = False

    def _call(self, function: Callable[..., int], *arguments: object) -> tuple[str, Any]:
        """Gives the message and the JSON."""
        with self._lock:
            status = function(self._handle, *arguments)
            message = self._library.conform_ptx_message(self._handle).decode(errors="replace").rstrip("\n")
            data = json.loads(self._library.conform_ptx_json(self._handle) or "null")
        if status == Status.ERROR:
            raise Error(message.removeprefix("conform: error: "))
        return message, data

    def describe(self, entry: str | None) -> dict[str, Any]:
        return dict(self._call(self._library.conform_ptx_describe, _encode(entry))[1])

    def _encode_map(self, given: TensorMap, space: AddressSpace, what: str) -> bytes:
        view = view_of(given.array, what)
        dtype = given.dtype or (view.dtype if view.dtype in MAP_TYPES else f"uint{8 * view.element_size}")
        shape = view.shape if given.shape is None else given.shape
        strides = view.strides if given.strides is None else [each * view.element_size for each in given.strides]
        if not 1 <= len(shape) <= MAX_MAP_RANK or not len(shape) == len(strides) == len(given.box):
            raise Error(f"{what} needs one to {MAX_MAP_RANK} axes, the same in its shape, strides and box")
        if strides[-1] != view.element_size and shape[-1] > 1:
            raise Error(f"the last axis of {what} must be contiguous")
        if dtype not in MAP_TYPES or given.swizzle not in SWIZZLES:
            raise Error(f"{what} needs a swizzle among {SWIZZLES}, and a dtype among {', '.join(MAP_TYPES)}")
        fields = TensorMapFields(
            type=MAP_TYPES.index(dtype),
            rank=len(shape),
            address=space.add(given.array, what),
            sizes=tuple(_whole(each, f"the shape of {what}", 0, 64) for each in reversed(shape)),
            strides=tuple(_whole(each, f"the strides of {what}", 0, 64) for each in reversed(strides[:-1])),
            box=tuple(_whole(each, f"the box of {what}", 1, 32) for each in reversed(given.box)),
            swizzle=SWIZZLES.index(given.swizzle),
            fills_nan=given.fill_nan,
        )
        encoded = ctypes.create_string_buffer(MAP_BYTES)
        self._call(self._library.conform_ptx_encode_map, fields, encoded)
        return encoded.raw

    def _pack(self, value: object, parameter: Parameter, space: AddressSpace, what: str) -> bytes:
        if value is None or is_memory(value):
            return struct.pack("Q", 0 if value is None else space.add(value, what))
        if isinstance(value, np.generic):
            return value.tobytes()
        if isinstance(value, bytes | bytearray | ctypes.Structure):
            return bytes(value)
        if isinstance(value, TensorMap):
            return self._encode_map(value, space, what)
        if isinstance(value, int | float):
            return _python_number(value, parameter, what)
        raise TypeError(f"{what} must be an array, a number, bytes, a TensorMap or None, not {type(value).__name__}")

    def launch(
        self,
        entry: str | None,
        grid: Extents,
        block: Extents | None,
        arguments: Sequence[tuple[str, object]],
        memory: Iterable[Array],
        options: LaunchFields,
    ) -> Launch:
        """Each argument has a name for messages. `options` has the other fields, and is filled in."""
        kernel = self.describe(entry)
        if len(arguments) != len(kernel["parameters"]):
            raise Error(f"{kernel['entry']} has {len(kernel['parameters'])} parameters, but got {len(arguments)}")
        if block is None and not kernel["block"]:
            raise Error(f"{kernel['entry']} does not declare its threads with .reqntid, so give the block")
        space = AddressSpace(memory)
        packed = [
            self._pack(value, parameter, space, name)
            for (name, value), parameter in zip(arguments, kernel["parameters"], strict=True)
        ]
        options.entry = _encode(entry)
        options.grid = _extents(grid, "grid")
        options.block = _extents(kernel["block"] if block is None else block, "block")
        options.arguments = (Argument * len(packed))(*(Argument(data, len(data)) for data in packed))
        options.memory = (Memory * len(space.regions))(*space.regions)
        options.argument_count, options.memory_count = len(packed), len(space.regions)
        text, report = self._call(self._library.conform_ptx_launch, options)
        sys.stdout.write(report["output"])
        if report["fault"]:
            raise KernelFault(text.removeprefix("conform: error: "), report["fault"])
        uncertain = tuple(UncertainLine(**line) for line in report["uncertain"])
        if uncertain:
            warnings.warn(text, UncertainBits, stacklevel=3)
        facts = {name: report[name] for name in ("entry", "target", "sm", "evidence", "instructions")}
        return Launch(text=text, uncertain=uncertain, ptx=self.text, **facts)


def launch_options(target: Target, shared: int, seed: int, budget: int | None, check_hazards: bool) -> LaunchFields:
    return LaunchFields(
        target=_encode(target),
        shared=_whole(shared, "shared", 0, 32),
        seed=_whole(seed, "seed", 0, 64),
        budget=0 if budget is None else _whole(budget, "budget", 1, 64),
        ignores_hazards=not check_hazards,
    )


def launch(
    ptx: str | bytes,
    entry: str | None = None,
    grid: Extents = 1,
    block: Extents | None = None,
    args: Iterable[object] = (),
    shared: int = 0,
    target: Target = None,
    *,
    memory: Iterable[Array] = (),
    fmad: bool = True,
    seed: int = 0,
    budget: int | None = None,
    check_hazards: bool = True,
) -> Launch:
    """Runs a kernel of the PTX text on the CPU, with the target's bits.

    An array or tensor is passed as a pointer and written in place, a numpy scalar or bytes by value, and None as a null
    pointer. `memory` lists arrays whose host addresses the kernel finds in a structure or a table. A fault of the
    kernel raises KernelFault, and PTX that cannot be run raises Error.
    """
    if is_memory(args) or is_memory(memory):
        raise TypeError("args and memory are lists; put a single array in one")
    arguments = [(f"args[{index}]", value) for index, value in enumerate(args)]
    options = launch_options(target, shared, seed, budget, check_hazards)
    return Module(ptx, fmad=fmad).launch(entry, grid, block, arguments, memory, options)
