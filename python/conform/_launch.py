"""launch, which runs a PTX kernel on the CPU."""

import _thread
import contextlib
import ctypes
import json
import logging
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
from ._device import Device
from ._library import Argument, LaunchFields, Memory, OptionFields, Status, TensorMapFields, ViewFields, library
from ._memory import AddressSpace, is_memory, view_of

Extents = int | Sequence[int]
Parameter = dict[str, Any]  # As conform_ptx_describe gives it.

NO_FMAD, NO_OPTIMISATION = 1, 2
MAP_BYTES, MAX_MAP_RANK = 128, 5
# In the order of CUDA's enumerations.
MAP_TYPES = "uint8 uint16 uint32 int32 uint64 int64 float16 float32 float64 bfloat16 float32_ftz tf32 tf32_ftz".split()
MAP_TYPES += ["uint4", "uint4_padded", "uint6_padded"]
SWIZZLES = (0, 32, 64, 128)

# pytest shows what was logged under a test that fails. Elsewhere notes are quiet, unless logging has been set up.
LOG = logging.getLogger("conform")
LOG.addHandler(logging.NullHandler())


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


class Note(NamedTuple):
    """Something that stops no launch, but may explain a wrong result."""

    kind: str
    text: str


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
    notes: tuple[Note, ...] = ()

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


def _interruptibly(call: Callable[[], int], interrupt: ctypes.c_int) -> int:
    """Python acts on Ctrl-C only between its own instructions, so the main thread waits while another calls."""
    if threading.current_thread() is not threading.main_thread():
        return call()
    statuses: list[int] = []
    ended = threading.Event()

    def work() -> None:
        try:
            statuses.append(call())
        finally:
            ended.set()

    _thread.start_new_thread(work, ())
    try:
        ended.wait()
    finally:
        interrupt.value = True
        while not ended.is_set():  # The kernel must not outlive its arrays, even after a second Ctrl-C.
            with contextlib.suppress(KeyboardInterrupt):
                ended.wait()
    return statuses[0]


class Module:
    """Parsed PTX. Its global variables keep their values from launch to launch."""

    def __init__(self, ptx: str | bytes, name: str = "ptx", flags: int = 0, device: Device | None = None) -> None:
        if not isinstance(ptx, str | bytes):
            raise TypeError(f"ptx must be the text itself, not a {type(ptx).__name__}")
        self.text = (ptx if isinstance(ptx, str) else ptx.decode(errors="replace")).removeprefix("\ufeff").rstrip("\0")
        self._library, self._lock = library(), device.lock if device else threading.RLock()
        with self._lock:
            self._handle = self._library.conform_ptx_open_on(
                device and device.handle, _encode(self.text), _encode(name), flags
            )
        close = device.close_later if device else self._library.conform_ptx_close
        weakref.finalize(self, close, self._handle).atexit = False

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

    def describe_target(self, target: Target) -> dict[str, Any]:
        return dict(self._call(self._library.conform_ptx_describe_target, _encode(target))[1])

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
            return struct.pack("Q", 0 if value is None else space.add_argument(value, what))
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
        space: AddressSpace,
        fields: LaunchFields,
        options: OptionFields,
    ) -> Launch:
        """Each argument has a name for messages. `fields` and `options` have the settings, and are filled in."""
        kernel = self.describe(entry)
        if len(arguments) != len(kernel["parameters"]):
            raise Error(f"{kernel['entry']} has {len(kernel['parameters'])} parameters, but got {len(arguments)}")
        if block is None and not kernel["block"]:
            raise Error(f"{kernel['entry']} does not declare its threads with .reqntid, so give the block")
        packed = [
            self._pack(value, parameter, space, name)
            for (name, value), parameter in zip(arguments, kernel["parameters"], strict=True)
        ]
        fields.entry = _encode(entry)
        fields.grid = _extents(grid, "grid")
        fields.block = _extents(kernel["block"] if block is None else block, "block")
        fields.arguments = (Argument * len(packed))(*(Argument(data, len(data)) for data in packed))
        fields.memory = (Memory * len(space.regions))(*space.regions)
        fields.argument_count, fields.memory_count = len(packed), len(space.regions)
        options.views, options.view_count = (ViewFields * len(space.views))(*space.views), len(space.views)
        interrupt = ctypes.c_int()
        options.interrupt = ctypes.pointer(interrupt)

        def run(handle: int) -> int:
            return _interruptibly(lambda: self._library.conform_ptx_launch_with(handle, fields, options), interrupt)

        text, report = self._call(run)
        notes = tuple(Note(**note) for note in report["notes"])
        for note in notes:
            LOG.warning("note: %s in %s: %s", note.kind, report["entry"], note.text)
        sys.stdout.write(report["output"])
        if report["fault"]:
            raise KernelFault(text.removeprefix("conform: error: "), report["fault"])
        uncertain = tuple(UncertainLine(**line) for line in report["uncertain"])
        if uncertain:
            warnings.warn(text, UncertainBits, stacklevel=3)
        facts = {name: report[name] for name in ("entry", "target", "sm", "evidence", "instructions")}
        return Launch(text=text, uncertain=uncertain, ptx=self.text, notes=notes, **facts)


def launch_fields(target: Target, shared: int, seed: int, budget: int | None, check_hazards: bool) -> LaunchFields:
    return LaunchFields(
        target=_encode(target),
        shared=_whole(shared, "shared", 0, 32),
        seed=_whole(seed, "seed", 0, 64),
        budget=0 if budget is None else _whole(budget, "budget", 1, 64),
        ignores_hazards=not check_hazards,
    )


def ignore_rules(ignore: str | Iterable[str]) -> list[str]:
    return [ignore] if isinstance(ignore, str) else list(ignore)


def option_fields(strict: bool, ignore: str | Iterable[str]) -> OptionFields:
    rules = [_encode(rule) for rule in ignore_rules(ignore)]
    return OptionFields(strict=strict, ignored=(ctypes.c_char_p * len(rules))(*rules), ignored_count=len(rules))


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
    strict: bool = False,
    ignore: str | Iterable[str] = (),
    cluster: Extents | None = None,
    cooperative: bool = False,
) -> Launch:
    """Runs a kernel of the PTX text on the CPU, with the target's bits.

    An array or tensor is passed as a pointer and written in place, a numpy scalar or bytes by value, and None as a null
    pointer. `memory` lists arrays whose host addresses the kernel finds in a structure or a table. A fault of the
    kernel raises KernelFault, and PTX that cannot be run raises Error.
    """
    if is_memory(args) or is_memory(memory):
        raise TypeError("args and memory are lists; put a single array in one")
    arguments = [(f"args[{index}]", value) for index, value in enumerate(args)]
    fields, options = launch_fields(target, shared, seed, budget, check_hazards), option_fields(strict, ignore)
    options.cooperative = cooperative
    if cluster is not None:
        options.cluster = _extents(cluster, "cluster")
    return Module(ptx, flags=0 if fmad else NO_FMAD).launch(
        entry, grid, block, arguments, AddressSpace(memory), fields, options
    )
