"""Gives PyTorch a working `cuda` device. Its wheel has no PTX, so each of its own CUDA kernels is replaced, in the
dispatcher, by one that runs on the CPU. Unlike a mode or a patched function, that also holds in autograd's threads,
under torch.compile and in C++ extensions."""

import atexit
import contextlib
import ctypes
import functools
import os
import sys
import warnings
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import torch

from . import driver, torch_errors
from .torch_operators import Operator, copy, refuse

# These launch nothing.
KEPT = set(
    """_efficientzerotensor _fused_sdp_choice _nested_view_from_buffer _reshape_alias _use_cudnn_ctc_loss
    _use_miopen_ctc_loss as_strided empty empty_strided is_set_to record_stream resize_ set_ unfold view view_as_complex
    view_as_real""".split()
)

# Most operators on these kinds of tensor only call dense ones. Those named here have machine code of their own.
SPARSE_WITH_KERNELS = """_coalesce _sparse_csr_prod _sparse_csr_sum _sparse_log_softmax
    _sparse_log_softmax_backward_data _sparse_mask_projection _sparse_softmax _sparse_softmax_backward_data
    _sparse_sparse_matmul _sparse_sum_backward _spsolve _to_dense _to_sparse _to_sparse_bsc _to_sparse_bsr
    _to_sparse_csc _to_sparse_csr add add_ addmm addmm_ addmv baddbmm bmm hspmm index_select mm mul mul_ mv sparse_mask
    sparse_sampled_addmm sspaddmm sub sub_ triangular_solve""".split()
NESTED_WITH_KERNELS = """_native_multi_head_attention _nested_tensor_softmax_with_shape
    _scaled_dot_product_cudnn_attention _scaled_dot_product_efficient_attention _scaled_dot_product_flash_attention
    _transform_bias_rescale_qkv _transformer_encoder_layer_fwd add add_ bmm matmul mul mul_
    native_layer_norm native_layer_norm_backward to_padded_tensor""".split()

_libraries = []  # Registrations last as long as their library does.


def _registered(namespace: str, key: str) -> list[str]:
    registered = (name.partition("::") for name in torch._C._dispatch_get_registrations_for_dispatch_key(key))
    return [name for owner, _, name in registered if owner == namespace]


def _operators(namespace: str) -> dict[str, Callable[..., object]]:
    names = [name for name in _registered(namespace, "CUDA") if name.partition(".")[0] not in KEPT]
    return {name: Operator(namespace, name) for name in names}


def _replace_kernels(namespace: str, kernels: Mapping[str, Callable[..., object]], key: str = "CUDA") -> None:
    _libraries.append(torch.library.Library(namespace, "IMPL"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch warns that a kernel is replaced.
        for name, kernel in kernels.items():
            _libraries[-1].m.impl(name, key, kernel, False)


def _replace_dense_kernels() -> None:
    # These have one kernel for all devices, which would choose machine code without the dispatcher.
    shared = set(_registered("aten", "CompositeExplicitAutograd")) & {
        "convolution",
        "ldexp.Tensor",
        "ldexp.out",
        "ldexp_",
    }
    _replace_kernels("aten", _operators("aten") | {name: Operator("aten", name) for name in shared} | {"copy_": copy})
    _replace_kernels("quantized", _operators("quantized"))  # These take dense tensors of packed bytes.


def _replace_other_kernels() -> None:
    kinds = {"Sparse": SPARSE_WITH_KERNELS, "SparseCsr": SPARSE_WITH_KERNELS, "NestedTensor": NESTED_WITH_KERNELS}
    for kind, with_kernels in kinds.items():
        names = [name for name in _registered("aten", f"{kind}CUDA") if name.partition(".")[0] in with_kernels]
        _replace_kernels("aten", {name: Operator("aten", name, f"{kind}CPU") for name in names}, f"{kind}CUDA")
    refusal = functools.partial(refuse, "PyTorch's quantized tensors")
    _replace_kernels("aten", dict.fromkeys(_registered("aten", "QuantizedCUDA"), refusal), "QuantizedCUDA")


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


def _wait_for_autograd() -> None:
    """Its device thread frees a pass's Python objects after `backward` has returned, and aborts the process if Python
    is ending by then. A last pass, which holds no such object, waits its turn behind that."""
    if not torch.cuda.is_initialized():
        return
    # After a fork there is no such thread, and autograd raises.
    with (
        contextlib.suppress(RuntimeError),
        torch.inference_mode(False),
        torch.autograd.set_multithreading_enabled(True),
    ):
        leaf = torch.empty(0, device="cuda", requires_grad=True)
        torch.autograd.Variable._execution_engine.run_backward((leaf,), (leaf.detach(),), False, False, (), True, True)


def install(module: ModuleType) -> None:
    if not torch.version.cuda:
        print("conform: this PyTorch is built without CUDA, so it cannot use the emulated GPU", file=sys.stderr)
        return
    _replace_dense_kernels()
    _replace_other_kernels()
    torch_errors.install()
    atexit.register(_wait_for_autograd)
    torch._C._cuda_sleep = lambda cycles: None  # Nothing runs beside the host, so there is nothing to delay.
    _count_memory()
    _allow_forks()
    _profile_only_the_host()
    torch._C._set_cudnn_enabled(False)
    torch._C._set_cudnn_enabled = lambda enabled: None
