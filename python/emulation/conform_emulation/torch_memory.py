"""Tensors of the emulated GPU, as the CPU sees them."""

import ctypes

import torch

from . import driver

CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)

_bytes, _note_write = driver.library().conform_driver_bytes, driver.library().conform_driver_note_write
_storage_at = torch._C._construct_storage_from_data_pointer


def _locate(address: int, size: int) -> int:
    start: int | None = _bytes(address, size)
    if start is None:
        driver.raise_failure()
        raise RuntimeError(f"conform: a cuda tensor has {size} bytes at {address:#x}, which the GPU has not allocated")
    return start


def _span(tensor: torch.Tensor) -> int:
    if tensor.is_contiguous():
        return int(tensor.nbytes)
    last = sum((extent - 1) * stride for extent, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return int((last + 1) * tensor.element_size())


def is_dense(tensor: torch.Tensor) -> bool:
    return tensor.layout is torch.strided and not tensor.is_nested


def _copy_to(device: torch.device, tensor: torch.Tensor) -> torch.Tensor:
    """A nested tensor changes device only if it is contiguous."""
    return (tensor.contiguous() if tensor.is_nested else tensor).to(device)


def on_host(tensor: torch.Tensor) -> torch.Tensor:
    """A CPU tensor that shares the memory. One without elements has its own, and so can be resized. A sparse
    or nested one is a copy."""
    if not is_dense(tensor):
        return _copy_to(CPU, tensor.detach())
    if not tensor.numel():
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=CPU)
    storage = tensor.untyped_storage()
    size = storage.nbytes()
    shared = _storage_at(_locate(storage.data_ptr(), size), CPU, size)
    alias = torch.empty(0, dtype=tensor.dtype, device=CPU)
    alias.set_(shared, tensor.storage_offset(), tensor.shape, tensor.stride())
    if tensor.is_conj():
        torch._C._set_conj(alias, True)
    if tensor.is_neg():
        torch._C._set_neg(alias, True)
    return alias


def note_written(tensor: torch.Tensor) -> None:
    """All of its span counts, since the operator does not say which elements it wrote."""
    _note_write(tensor.data_ptr(), _span(tensor))


def on_device(tensor: torch.Tensor) -> torch.Tensor:
    """A copy, with the same strides."""
    if not is_dense(tensor) or tensor.is_quantized or tensor.is_conj() or tensor.is_neg():
        return _copy_to(CUDA, tensor)
    result = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=CUDA)
    size = _span(tensor)
    if size:
        address = result.data_ptr()
        ctypes.memmove(_locate(address, size), tensor.data_ptr(), size)
        _note_write(address, size)
    return result
