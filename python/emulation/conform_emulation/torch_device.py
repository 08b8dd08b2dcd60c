"""Gives PyTorch a working `cuda` device. Its wheel has no PTX, so each of its own CUDA kernels is replaced, in the
dispatcher, by one that runs on the CPU. Unlike a mode or a patched function, that also holds in autograd's threads,
under torch.compile and in C++ extensions."""

import ctypes
import os
import sys
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from . import driver
from .torch_operators import Operator, copy

# These launch nothing.
KEPT = set(
    """_efficientzerotensor _fused_sdp_choice _nested_view_from_buffer _reshape_alias _use_cudnn_ctc_loss
    _use_miopen_ctc_loss as_strided empty empty_strided is_set_to record_stream resize_ set_ unfold view view_as_complex
    view_as_real""".split()
)

_libraries = []  # Registrations last as long as their library does.


def _operators(namespace: str) -> dict[str, Callable[..., object]]:
    registered = (name.partition("::") for name in torch._C._dispatch_get_registrations_for_dispatch_key("CUDA"))
    names = [name for owner, _, name in registered if owner == namespace and name.partition(".")[0] not in KEPT]
    return {name: Operator(namespace, name) for name in names}


def _replace_kernels(namespace: str, kernels: dict[str, Callable[..., object]]) -> None:
    _libraries.append(torch.library.Library(namespace, "IMPL"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch warns that a kernel is replaced.
        for name, kernel in kernels.items():
            _libraries[-1].m.impl(name, "CUDA", kernel, False)


def install_vision(module: ModuleType) -> None:
    """Its wheel is built as PyTorch's is."""
    _replace_kernels("torchvision", _operators("torchvision"))


def _count_memory() -> None:
    """PyTorch counts only what its caching allocator holds."""
    statistics = torch._C._cuda_memoryStats

    def usage(resets_peak: bool) -> dict[str, int]:
        now, peak = ctypes.c_size_t(), ctypes.c_size_t()
        driver.library().conform_driver_usage(now, peak, resets_peak)
        return {"current": now.value, "peak": peak.value}

    def with_the_drivers_counts(device: int) -> Any:  # noqa: ANN401
        counts = statistics(device)
        for name in "allocated_bytes", "reserved_bytes", "active_bytes", "requested_bytes":
            counts[name]["all"] |= usage(False)
        return counts

    torch._C._cuda_memoryStats = with_the_drivers_counts
    torch._C._cuda_resetPeakMemoryStats = lambda device: usage(True)


def _allow_forks() -> None:
    """The emulated GPU survives a fork, which a real one does not. OpenMP's threads do not either."""
    torch.cuda._is_in_bad_fork = lambda: False
    # PyTorch's own would forbid a child to start CUDA.
    torch._C._cuda_getDeviceCount = lambda: int(driver.library().cuInit(0) == 0)
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def _profile_only_the_host() -> None:
    """CUPTI crashes on any driver but NVIDIA's."""

    def without_cuda(start: Callable[..., None]) -> Callable[..., None]:
        def start_on_the_host(config: object, activities: set[object], *rest: object, **keywords: object) -> None:
            kinds = torch.autograd.ProfilerActivity
            if kinds.CUDA in activities:
                driver.library().conform_driver_lacks(b"profiling, so PyTorch's profiler shows only the host")
            start(config, activities - {kinds.CUDA} | {kinds.CPU}, *rest, **keywords)

        return start_on_the_host

    for name in "_prepare_profiler", "_enable_profiler":
        setattr(torch.autograd.profiler, name, without_cuda(getattr(torch.autograd.profiler, name)))


def install(module: ModuleType) -> None:
    if not torch.version.cuda:
        print("conform: this PyTorch is built without CUDA, so it cannot use the emulated GPU", file=sys.stderr)
        return
    # `convolution` has one kernel for all devices, which would choose among cuDNN's and cuBLAS's.
    _replace_kernels("aten", _operators("aten") | {"convolution": Operator("aten", "convolution"), "copy_": copy})
    torch._C._cuda_sleep = lambda cycles: None  # Nothing runs beside the host, so there is nothing to delay.
    _count_memory()
    _allow_forks()
    _profile_only_the_host()
    torch._C._set_cudnn_enabled(False)
    torch._C._set_cudnn_enabled = lambda enabled: None
