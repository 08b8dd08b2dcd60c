"""Calls that PyTorch's CUDA kernels reject and its CPU kernels would take, with PyTorch's own words."""

import functools
import importlib.resources
import re
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

INTEGERS = {torch.uint8: "Byte", torch.int8: "Char", torch.int16: "Short", torch.int32: "Int", torch.int64: "Long"}
NARROW = {torch.float16: "Half", torch.bfloat16: "BFloat16"}

# For each operator, the dtypes that it lacks on a GPU, and the name that the error gives its kernel.
LACKED_DTYPES = {
    "_upsample_bicubic2d_aa": (INTEGERS, "upsample_bilinear2d_out_frame"),
    "_upsample_bilinear2d_aa": (INTEGERS, "upsample_bilinear2d_out_frame"),
    "addbmm": (INTEGERS, "addmm_cuda"),
    "addmm": (INTEGERS, "addmm_cuda"),
    "addmv": (INTEGERS, "addmv_impl_cuda"),
    "avg_pool2d": (INTEGERS, "avg_pool2d_out_cuda_frame"),
    "avg_pool3d": (INTEGERS, "avg_pool3d_out_cuda"),
    "baddbmm": (INTEGERS, "baddbmm_cuda"),
    "bmm": (INTEGERS, "baddbmm_cuda"),
    "convolution": (INTEGERS, "convolution"),  # A GPU's words depend on cuDNN.
    "dot": (INTEGERS, "dot"),
    "histc": (NARROW, "histc"),
    "igamma": (NARROW, "igamma_cuda"),
    "igammac": (NARROW, "igammac_cuda"),
    "max_pool2d_with_indices": (INTEGERS, "max_pool2d_with_indices_out_cuda_frame"),
    "max_pool3d_with_indices": (INTEGERS, "max_pool3d_with_indices_out_frame"),
    "mm": (INTEGERS, "addmm_cuda"),
    "upsample_bicubic2d": (INTEGERS, "upsample_bicubic2d_out_frame"),
    "upsample_bilinear2d": (INTEGERS, "upsample_bilinear2d_out_frame"),
    "vdot": (INTEGERS, "dot"),
}
# These take CPU tensors of any shape beside cuda ones.
TAKE_CPU_TENSORS = "_ctc_loss", "_foreach_copy", "_fused_ada", "_fused_sgd", "_nested", "_scaled_dot", "fill"

TWO_DEVICES = "Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu!"


@functools.cache
def _operators_with_one_device() -> set[str]:
    """PyTorch generates a check for each CUDA kernel whose entry in its list of operators does not decline it."""
    listing = importlib.resources.files("torchgen").joinpath("packaged/ATen/native/native_functions.yaml").read_text()
    entries = re.sub("#.*", "", listing).split("\n- func: ")[1:]
    return {
        entry.partition("(")[0]
        for entry in entries
        if re.search(r"\bCUDA\b|structured_delegate", entry) and "device_check: NoCheck" not in entry
    }


def _tensors(value: object) -> list[Tensor]:
    return [each for each in (value if type(value) is list else [value]) if isinstance(each, Tensor)]


def _check_one_device(tensors: list[tuple[str, Tensor]]) -> None:
    for name, tensor in tensors:
        if tensor.device != tensors[0][1].device:
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but got {name} is on {tensor.device}, "
                f"different from other tensors on {tensors[0][1].device}"
            )


def _check_only_scalars_on_cpu(tensors: Iterable[Tensor]) -> None:
    if any(tensor.is_cpu and tensor.dim() and tensor.shape != (0,) for tensor in tensors):
        raise RuntimeError(TWO_DEVICES)


def _check_indexing(indexed: Tensor, indices: list[Tensor], values: Tensor | None) -> None:
    if indexed.is_cpu and values is None and any(index.is_cuda for index in indices):
        raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor (cpu)")
    if values is not None and values.dim() and values.device != indexed.device:
        raise RuntimeError(TWO_DEVICES)


def _check_devices(name: str, given: dict[str, Any], written: list[str]) -> None:
    base = name.partition(".")[0].removesuffix("_")
    tensors = [(key, tensor) for key, value in given.items() for tensor in _tensors(value)]
    if base.startswith(TAKE_CPU_TENSORS):
        return
    if base in ("index", "_index_put_impl"):
        _check_indexing(given["self"], _tensors(given["indices"]), given.get("values"))
    elif base.startswith("_foreach"):  # Each place in the lists is a call of its own.
        for operands in zip(*filter(None, (_tensors(x) for x in given.values() if type(x) is list)), strict=False):
            if any(tensor.is_cuda for tensor in operands):
                _check_only_scalars_on_cpu(operands)
    elif base == "masked_fill" and given["mask"].device != given["self"].device:
        raise RuntimeError(
            "expected self and mask to be on the same device, "
            f"but got mask on {given['mask'].device} and self on {given['self'].device}"
        )
    elif name in _operators_with_one_device():
        _check_one_device(tensors)
    elif any(tensor.is_cpu and key in written for key, tensor in tensors):
        raise RuntimeError(TWO_DEVICES)
    else:
        _check_only_scalars_on_cpu(tensor for _, tensor in tensors)


def _check_dtypes(base: str, tensors: list[Tensor]) -> None:
    lacked, kernel = LACKED_DTYPES[base]
    # Without elements, a call returns before it chooses a kernel. Mixed dtypes are promoted, or another error.
    if all(tensor.numel() and tensor.dtype in lacked for tensor in tensors):
        raise NotImplementedError(f"\"{kernel}\" not implemented for '{lacked[tensors[0].dtype]}'")


def check_call(name: str, given: dict[str, Any], written: list[str]) -> None:
    """Raises what a GPU would. `given` has the arguments by name, and `written` names those that the call writes."""
    tensors = [tensor for value in given.values() for tensor in _tensors(value)]
    if any(tensor.is_cpu for tensor in tensors):
        _check_devices(name, given, written)
    base = name.partition(".")[0].removesuffix("_")
    if base in LACKED_DTYPES:
        _check_dtypes(base, [tensor for key in given if key != "out" for tensor in _tensors(given[key])])
