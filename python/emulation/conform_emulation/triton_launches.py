"""Triton keeps its own launcher. These hooks tell the driver what that leaves out, and raise its faults."""

import ctypes
import functools
import importlib
import inspect
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from triton.backends.nvidia.driver import CudaLauncher
from triton.compiler.compiler import CompiledKernel
from triton.runtime.autotuner import Autotuner

from conform._autotune import Tuning, ptxas_flags, span_of, tensors_in
from conform._library import ViewFields
from conform._memory import view_fields

from . import driver

LEADING_ARGUMENTS = 9  # The grid, the stream, the function, two kinds of metadata and two hooks.

_load = CompiledKernel._init_handles
_make_launcher = CudaLauncher.__init__
_launch = CudaLauncher.__call__


def load(kernel: CompiledKernel) -> None:
    """The cubin has its PTX without the source's lines, or not at all."""
    __tracebackhide__ = True
    if kernel.module is not None or "ptx" not in kernel.asm:
        _load(kernel)
        return
    ptx, name = kernel.asm["ptx"].encode(), kernel.name.encode()
    driver.library().conform_driver_offer_ptx(ptx, name, ptxas_flags(kernel.metadata))
    try:
        _load(kernel)
    finally:
        driver.library().conform_driver_offer_ptx(None, None, 0)
        driver.raise_failure()


def make_launcher(launcher: CudaLauncher, source: Any, metadata: Any) -> None:  # noqa: ANN401
    _make_launcher(launcher, source, metadata)
    # Inductor passes whole buffers in the shape of one of their uses.
    function = getattr(source, "fn", None)
    is_inductors = str(getattr(function, "__name__", "")).startswith("triton_") and "_inductor" in function.__module__
    launcher.conform_pointers = {} if is_inductors else source.signature


def _views(name: str, kind: Any, value: Any) -> Iterator[tuple[ViewFields, bytes]]:  # noqa: ANN401
    if isinstance(kind, tuple):
        for index, (inner_kind, inner) in enumerate(zip(kind, value, strict=False)):
            yield from _views(f"{name}[{index}]", inner_kind, inner)
    elif kind.startswith("*"):
        for _, tensor in tensors_in(name, value):
            for view in view_fields(name, tensor.data_ptr(), tensor.element_size(), tensor.shape, tensor.stride()):
                yield view, str(tensor.dtype).removeprefix("torch.").encode()


def launch(launcher: CudaLauncher, *arguments: Any) -> None:  # noqa: ANN401
    __tracebackhide__ = True
    views: list[tuple[ViewFields, bytes]] = []
    for (name, kind), value in zip(launcher.conform_pointers.items(), arguments[LEADING_ARGUMENTS:], strict=False):
        views += _views(str(name), kind, value)
    offered = (ViewFields * len(views))(*(view for view, _ in views))
    dtypes = (ctypes.c_char_p * len(views))(*(dtype for _, dtype in views))
    driver.library().conform_driver_offer_views(offered, dtypes, len(views))
    try:
        _launch(launcher, *arguments)
    finally:
        driver.library().conform_driver_offer_views(None, None, 0)
    driver.raise_failure()


class CommandTuning(Tuning):
    def settings(self) -> tuple[int | str, list[str]]:
        return driver.SETTINGS["autotune"], driver.SETTINGS["ignore"]

    def locate(self, tensor: Any) -> int | None:  # noqa: ANN401
        return driver.library().conform_driver_bytes(tensor.data_ptr(), span_of(tensor))  # type: ignore[no-any-return]

    def found(self, message: str) -> None:
        driver.library().conform_driver_add_fault(message.encode())


def _once(benchmark: Callable[..., object], summarise: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(benchmark)
    def run_once(*arguments: object, **keywords: object) -> object:
        given = inspect.signature(benchmark).bind(*arguments, **keywords)
        given.apply_defaults()
        milliseconds = driver.time_once(given.arguments["fn"])
        return summarise([milliseconds], given.arguments["quantiles"], given.arguments["return_mode"])

    return run_once


def install(triton: ModuleType) -> None:
    CompiledKernel._init_handles = load
    CudaLauncher.__init__, CudaLauncher.__call__ = make_launcher, launch
    Autotuner.run = CommandTuning().as_method()
    testing = importlib.import_module("triton.testing")
    for name, benchmark in list(vars(testing).items()):
        if name.startswith("do_bench"):
            setattr(testing, name, _once(benchmark, testing._summarize_statistics))
