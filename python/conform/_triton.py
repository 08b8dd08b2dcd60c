"""A Triton driver that hands each launch to the PTX executor. Triton keeps these interfaces for itself, and changes
them; docs/kernels.md names the versions that were tested."""

import contextlib
import os
import struct
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler.compiler import CompiledKernel
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources, PTXASError

from ._call import Error
from ._emulate import Emulation
from ._launch import MAP_TYPES, SWIZZLES, Module, TensorMap, launch_options

Named = tuple[str, object]

# The most shared memory that a block may ask for, in KiB, and the multiprocessors of a common GPU of that kind.
DEVICES = {70: (96, 80), 72: (96, 8), 75: (64, 40), 80: (163, 108), 86: (99, 84), 87: (163, 16), 89: (99, 142)}
DEVICES |= {90: (227, 132), 100: (227, 148), 120: (99, 170), 121: (99, 48)}
SCALARS = {"i1": "b", "u1": "B", "i8": "b", "u8": "B", "i16": "h", "u16": "H", "i32": "i", "u32": "I", "i64": "q"}
SCALARS |= {"u64": "Q", "fp16": "e", "fp64": "d"}
# Triton records the element types as tensormap.replace numbers them, which differs from the host for these.
DEVICE_MAP_TYPES = {8: "float32_ftz", 9: "float64", 10: "bfloat16"}


def _scalar(kind: str, value: Any) -> object:  # noqa: ANN401
    if kind in SCALARS:
        return struct.pack(SCALARS[kind], value)
    with np.errstate(over="ignore"):
        single = np.float32(value)
    return single.tobytes()[2:] if kind == "bf16" else single  # Triton's launcher truncates to bf16.


def _pointer(value: Any) -> object:  # noqa: ANN401
    """triton.reinterpret wraps a tensor."""
    return value.base if isinstance(value, triton.TensorWrapper) else value


def _descriptor(name: str, value: Any, layout: dict[str, Any] | None) -> Iterator[Named]:  # noqa: ANN401
    """With TMA a descriptor is a tensor map, and without it a pointer and its facts. Its extents follow either."""
    base, fills_nan = _pointer(value.base), getattr(value, "padding", "zero") == "nan"
    rounds_to_tf32 = getattr(value, "round_f32_to_tf32", False)
    if not layout:
        yield name, base
        yield from ((name, np.int64(number)) for number in (*value.shape, *value.strides))
        if hasattr(value, "padding"):
            yield name, np.bool_(fills_nan)
        if hasattr(value, "round_f32_to_tf32"):
            yield name, np.bool_(rounds_to_tf32)
    elif layout.get("is_im2col") or layout.get("fp4_padded"):
        raise Error(f"{name} is an im2col or padded fp4 descriptor, which the executor lacks")
    else:
        dtype = "tf32" if rounds_to_tf32 else DEVICE_MAP_TYPES.get(layout["elem_type"], MAP_TYPES[layout["elem_type"]])
        swizzle = SWIZZLES[layout["swizzle"]]
        yield name, TensorMap(base, layout["block_size"], swizzle, fills_nan, value.shape, value.strides, dtype)
    yield from ((name, np.int32(extent)) for extent in value.shape)
    yield from ((name, np.int64(stride)) for stride in value.strides)


def _flatten(name: str, kind: Any, value: Any, layouts: Iterator[dict[str, Any]]) -> Iterator[Named]:  # noqa: ANN401
    """The kernel's parameters for one Python argument."""
    if isinstance(kind, tuple):
        for index, (inner_kind, inner) in enumerate(zip(kind, value, strict=True)):
            yield from _flatten(f"{name}[{index}]", inner_kind, inner, layouts)
    elif kind.startswith("tensordesc"):
        yield from _descriptor(name, value, next(layouts, None))
    elif kind.startswith("*"):
        yield name, _pointer(value)
    elif kind != "constexpr":
        yield name, _scalar(kind, value)


class Launcher:
    """Triton keeps one with each compiled kernel, also from one emulation to the next."""

    def __init__(self, source: Any, metadata: Any) -> None:  # noqa: ANN401
        self.signature, self.metadata = source.signature, metadata

    def __call__(self, x: int, y: int, z: int, stream: int, module: Module, *rest: Any) -> None:  # noqa: ANN401
        driver, metadata = triton.runtime.driver.active, self.metadata
        if not isinstance(driver, Driver) or driver.sm != metadata.target.arch:
            raise Error(f"{metadata.name} was compiled under conform.emulate for sm_{metadata.target.arch}")
        if metadata.num_ctas != 1:
            raise Error(f"{metadata.name} has num_ctas={metadata.num_ctas}, but the executor has no clusters")
        _packed_metadata, hook_data, enter_hook, exit_hook, *values = rest
        if x * y * z == 0:
            return
        layouts = iter(getattr(metadata, "tensordesc_meta", None) or ())
        arguments: list[Named] = []
        for (name, kind), value in zip(self.signature.items(), values, strict=True):
            arguments += _flatten(str(name), kind, value, layouts)
        # Triton appends pointers to scratch memory: its own, where a kernel makes tensor maps, then the profiler's.
        scratch_size = metadata.global_scratch_size * x * y * z
        scratches = [("scratch", np.zeros(scratch_size, np.uint8) if scratch_size else None), ("profile", None)]
        arguments += scratches[: len(module.describe(metadata.name)["parameters"]) - len(arguments)]
        run = driver.emulation
        options = launch_options(run.target, metadata.shared, run.seed, run.budget, run.check_hazards)
        if enter_hook:
            enter_hook(hook_data)
        threads = 32 * metadata.num_warps
        run.launches.append(module.launch(metadata.name, (x, y, z), threads, arguments, run.memory, options))
        if exit_hook:
            exit_hook(hook_data)


class Driver:
    launcher_cls = Launcher

    def __init__(self, emulation: Emulation, sm: int) -> None:
        self.emulation, self.sm, self.utils = emulation, sm, self

    def get_current_device(self) -> int:
        """Triton keeps compiled kernels by device, so each target gets a number that no real GPU has."""
        return self.sm

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", self.sm, 32)

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cpu")

    def get_device_properties(self, device: int | None) -> dict[str, int]:
        kibibytes, count = DEVICES[self.sm]
        return {"max_shared_mem": kibibytes << 10, "multiprocessor_count": count, "max_num_regs": 65536, "warpSize": 32}

    def get_benchmarker(self) -> Callable[..., None]:
        raise Error("nothing can be timed under conform.emulate")

    def load_binary(self, *binary: object) -> tuple[object, ...]:
        """A module, a function that `_load` replaces, the registers and spills, and since Triton 3.4 the threads."""
        loaded = (object(), None, 32, 0, 1024)
        return loaded[:4] if triton.__version__.startswith("3.3.") else loaded

    def unload_module(self, module: object) -> None:
        pass


_load_binary = CompiledKernel._init_handles
_tune = Autotuner.run


def _load(kernel: CompiledKernel) -> None:
    """The driver is given only the cubin, so the PTX is taken from the kernel."""
    if kernel.module is not None:
        return
    _load_binary(kernel)
    kernel.function = Module(kernel.asm["ptx"], f"{kernel.name}.ptx", kernel.metadata.enable_fp_fusion)
    kernel._module_pid = None  # Or Triton would later ask a real driver to unload it.


def _take_one_config(tuner: Autotuner, *arguments: object, **keywords: object) -> object:
    """With a single configuration Triton times nothing, and leaves nothing in the caches that a real GPU reads."""
    emulation, configs = triton.runtime.driver.active.emulation, tuner.configs
    tuner.nargs = dict(zip(tuner.arg_names, arguments, strict=False))
    candidates = list(tuner.prune_configs(keywords) if len(configs) > 1 else configs)
    candidates = [config for config in candidates if config.num_ctas == 1] or candidates
    first = emulation.autotune_choice % len(candidates)
    candidates = candidates[first:] + candidates[:first]
    try:
        while True:
            tuner.configs = [candidates.pop(0)]
            try:
                result = _tune(tuner, *arguments, **keywords)
            except (OutOfResources, CompileTimeAssertionFailure, PTXASError):
                if not candidates:
                    raise
            else:
                emulation.configs += tuner.configs
                return result
    finally:
        tuner.configs = configs


@contextlib.contextmanager
def emulating(emulation: Emulation, sm: int) -> Iterator[None]:
    if os.environ.get("TRITON_INTERPRET", "0").lower() in ("1", "true", "on", "yes", "y"):
        raise Error("with TRITON_INTERPRET set, Triton compiles nothing that conform.emulate could run")
    # Reading Triton's active driver would look for a GPU. Before 3.6 it was a plain attribute.
    drivers = triton.runtime.driver
    with (
        mock.patch.object(drivers, "_active" if "_active" in vars(drivers) else "active", Driver(emulation, sm)),
        mock.patch.object(CompiledKernel, "_init_handles", _load),
        mock.patch.object(Autotuner, "run", _take_one_config),
    ):
        yield
