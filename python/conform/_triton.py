"""A Triton driver that hands each launch to the PTX executor. Triton keeps these interfaces for itself, and changes
them; docs/kernels.md names the versions that were tested."""

import contextlib
import functools
import math
import os
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler.compiler import CompiledKernel
from triton.runtime.autotuner import Autotuner

from ._autotune import NOT_RESTORED, Tuning, ptxas_flags
from ._call import Error
from ._device import shared_device
from ._emulate import Emulation
from ._launch import MAP_TYPES, SWIZZLES, Module, TensorMap, launch_fields, option_fields

Named = tuple[str, object]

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
    base, fills_nan = _pointer(value.base), value.padding == "nan"
    rounds_to_tf32 = getattr(value, "round_f32_to_tf32", False)
    if not layout:
        yield name, base
        yield from ((name, np.int64(number)) for number in (*value.shape, *value.strides))
        yield name, np.bool_(fills_nan)
        if hasattr(value, "round_f32_to_tf32"):
            yield name, np.bool_(rounds_to_tf32)
    elif layout.get("is_im2col"):
        raise Error(f"{name} is an im2col descriptor, which needs the command `conform emulate`")
    else:
        dtype = "tf32" if rounds_to_tf32 else DEVICE_MAP_TYPES.get(layout["elem_type"], MAP_TYPES[layout["elem_type"]])
        swizzle = SWIZZLES[layout["swizzle"]]
        shape = [*value.shape[:-1], value.shape[-1] * (2 if layout.get("fp4_padded") else 1)]  # Two in a byte.
        yield name, TensorMap(base, layout["block_size"], swizzle, fills_nan, shape, value.strides, dtype)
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

    def _arguments(self, values: Sequence[object], blocks: int) -> list[Named]:
        layouts = iter(getattr(self.metadata, "tensordesc_meta", None) or ())
        arguments: list[Named] = []
        for (name, kind), value in zip(self.signature.items(), values, strict=True):
            arguments += _flatten(str(name), kind, value, layouts)
        # Triton appends pointers to scratch memory: its own, where a kernel makes tensor maps, then the profiler's.
        for name in ("global_scratch", "profile_scratch"):
            size = getattr(self.metadata, f"{name}_size") * blocks
            arguments.append((name, np.zeros(size, np.uint8) if size else None))
        return arguments

    def __call__(self, x: int, y: int, z: int, stream: int, module: Module, *rest: Any) -> None:  # noqa: ANN401
        driver, metadata = triton.runtime.driver.active, self.metadata
        if not isinstance(driver, Driver) or driver.sm != metadata.target.arch:
            raise Error(f"{metadata.name} was compiled under conform.emulate for sm_{metadata.target.arch}")
        _packed_metadata, hook_data, enter_hook, exit_hook, *values = rest
        driver.has_launched = True
        if x * y * z == 0:
            return
        run, grid = driver.emulation, (x * metadata.num_ctas, y, z)
        arguments = self._arguments(values, math.prod(grid))
        fields = launch_fields(run.target, metadata.shared, run.seed, run.budget, run.check_hazards)
        options = option_fields(run.strict, run.ignore)
        options.cooperative, options.dependent = metadata.launch_cooperative_grid, metadata.launch_pdl
        if metadata.num_ctas > 1:
            options.cluster = (metadata.num_ctas, 1, 1)
        if enter_hook:
            enter_hook(hook_data)
        with shared_device().space(run.memory) as space:
            launch = module.launch(metadata.name, grid, 32 * metadata.num_warps, arguments, space, fields, options)
        run.launches.append(launch)
        if exit_hook:
            exit_hook(hook_data)


class Driver:
    launcher_cls = Launcher

    def __init__(self, emulation: Emulation, limits: dict[str, Any]) -> None:
        self.emulation, self.limits, self.sm, self.utils = emulation, limits, int(limits["sm"]), self
        self.has_launched = False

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
        own = {"max_shared_mem": self.limits["shared_bytes"], "multiprocessor_count": self.limits["multiprocessors"]}
        return own | {"max_num_regs": 65536, "warpSize": 32}

    def get_benchmarker(self) -> Callable[..., None]:
        raise Error("nothing can be timed under conform.emulate")

    def load_binary(self, *binary: object) -> tuple[object, ...]:
        """A module, a function that `_load` replaces, the registers, the spills and the most threads."""
        return object(), None, 32, 0, 1024

    def unload_module(self, module: object) -> None:
        pass


class EmulationTuning(Tuning):
    def __init__(self, emulation: Emulation) -> None:
        super().__init__()
        self.emulation = emulation

    def settings(self) -> tuple[int | str, list[str]]:
        run = self.emulation
        return run.autotune_choice, run.ignore if run.check_hazards else [NOT_RESTORED]

    def took(self, config: triton.Config) -> None:
        self.emulation.configs.append(config)

    @contextlib.contextmanager
    def rehearsal(self) -> Iterator[None]:
        count = len(self.emulation.launches)
        yield
        del self.emulation.launches[count:]


_load_binary = CompiledKernel._init_handles


def _load(kernel: CompiledKernel) -> None:
    """The driver is given only the cubin, so the PTX is taken from the kernel."""
    if kernel.module is not None:
        return
    _load_binary(kernel)
    kernel.function = Module(kernel.asm["ptx"], f"{kernel.name}.ptx", ptxas_flags(kernel.metadata), shared_device())
    kernel._module_pid = None  # Or Triton would later ask a real driver to unload it.


def _marking(allocate: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    @functools.wraps(allocate)
    def allocate_and_mark(*arguments: object, **keywords: object) -> torch.Tensor:
        tensor = allocate(*arguments, **keywords)
        if "out" not in keywords and type(tensor) is torch.Tensor and not torch.compiler.is_compiling():
            shared_device().mark_unwritten(tensor)
        return tensor

    return allocate_and_mark


@contextlib.contextmanager
def emulating(emulation: Emulation, limits: dict[str, Any]) -> Iterator[Driver]:
    if os.environ.get("TRITON_INTERPRET", "0").lower() in ("1", "true", "on", "yes", "y"):
        raise Error("with TRITON_INTERPRET set, Triton compiles nothing that conform.emulate could run")
    # Reading Triton's active driver would look for a GPU. Before 3.6 it was a plain attribute.
    drivers, driver = triton.runtime.driver, Driver(emulation, limits)
    replaced: list[tuple[object, str, object]] = [
        (drivers, "_active" if "_active" in vars(drivers) else "active", driver),
        (CompiledKernel, "_init_handles", _load),
        (Autotuner, "run", EmulationTuning(emulation).as_method()),
    ]
    for owner, name in (torch, "empty"), (torch, "empty_like"), (torch, "empty_strided"), (torch.Tensor, "new_empty"):
        replaced.append((owner, name, _marking(getattr(owner, name))))
    with contextlib.ExitStack() as stack:
        stack.callback(shared_device().forget_memory)
        for replacement in replaced:
            stack.enter_context(mock.patch.object(*replacement))
        yield driver
