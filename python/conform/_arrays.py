"""numpy, ml_dtypes and torch arrays as plain bits, and back. torch and ml_dtypes are imported only when needed."""

import importlib
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = Any  # A torch tensor, a numpy array, or anything else that has __array__.


class Dtype(NamedTuple):
    name: str  # conform's.
    array_name: str  # numpy's or ml_dtypes', which is also torch's.
    safetensors_name: str
    size: int  # Bytes in memory.
    packed_bits: int = 0  # Of an element that is narrower than its byte.


DTYPES = (
    Dtype("f64", "float64", "F64", 8),
    Dtype("f32", "float32", "F32", 4),
    Dtype("f16", "float16", "F16", 2),
    Dtype("bf16", "bfloat16", "BF16", 2),
    Dtype("f8e4m3fn", "float8_e4m3fn", "F8_E4M3", 1),
    Dtype("f8e5m2", "float8_e5m2", "F8_E5M2", 1),
    Dtype("f8e4m3fnuz", "float8_e4m3fnuz", "F8_E4M3FNUZ", 1),
    Dtype("f8e5m2fnuz", "float8_e5m2fnuz", "F8_E5M2FNUZ", 1),
    Dtype("i8", "int8", "I8", 1),
    Dtype("i16", "int16", "I16", 2),
    Dtype("i32", "int32", "I32", 4),
    Dtype("i64", "int64", "I64", 8),
    Dtype("u8", "uint8", "U8", 1),
    Dtype("u16", "uint16", "U16", 2),
    Dtype("u32", "uint32", "U32", 4),
    Dtype("u64", "uint64", "U64", 8),
    Dtype("bool", "bool", "BOOL", 1),
)
# Only products and conversions take these.
MICROSCALING_DTYPES = (
    Dtype("f4e2m1fn", "float4_e2m1fn", "F4", 1, packed_bits=4),
    Dtype("f6e2m3fn", "float6_e2m3fn", "F6_E2M3", 1, packed_bits=6),
    Dtype("f6e3m2fn", "float6_e3m2fn", "F6_E3M2", 1, packed_bits=6),
    Dtype("f8e8m0fnu", "float8_e8m0fnu", "F8_E8M0", 1),
)
BY_NAME = {dtype.name: dtype for dtype in DTYPES + MICROSCALING_DTYPES}
BY_ARRAY_NAME = {dtype.array_name: dtype for dtype in BY_NAME.values()}
BY_SAFETENSORS_NAME = {dtype.safetensors_name: dtype for dtype in BY_NAME.values()}
FP4, TORCH_FP4_PAIRS = BY_NAME["f4e2m1fn"], "float4_e2m1fn_x2"


class Tensor(NamedTuple):
    dtype: Dtype
    bits: NDArray[Any]  # Signed integers of the dtype's width: aligned, row-major and in the machine's byte order.


def is_torch(value: object) -> bool:
    torch = sys.modules.get("torch")  # Nobody holds a tensor without having imported it.
    return torch is not None and isinstance(value, torch.Tensor)


def is_array(value: object) -> bool:
    return hasattr(value, "__array__") and not isinstance(value, type)


def _dtype_named(array_name: str, what: str) -> Dtype:
    if array_name not in BY_ARRAY_NAME:
        raise TypeError(f"{what} has the dtype {array_name}, but conform takes only {', '.join(BY_ARRAY_NAME)}")
    return BY_ARRAY_NAME[array_name]


def _from_fp4_pairs(array: Array) -> Tensor:
    """The pairs lie along the axis that is contiguous in memory, so `weights.t()` keeps them along k."""
    pairs = np.atleast_1d(array.detach().view(sys.modules["torch"].int8).cpu().numpy())
    transposed = array.ndim > 1 and array.stride(-2) == 1 and array.stride(-1) != 1
    axis = pairs.ndim - (2 if transposed else 1)
    shape = [extent * (2 if i == axis else 1) for i, extent in enumerate(pairs.shape)]
    return Tensor(FP4, np.ascontiguousarray(np.stack([pairs & 15, pairs >> 4 & 15], axis + 1).reshape(shape)))


def from_array(array: Array, what: str = "the array") -> Tensor:
    """Shares the array's memory where its layout allows, but unpacks torch's fp4. `what` names it in an error."""
    if is_torch(array) and str(array.dtype) == f"torch.{TORCH_FP4_PAIRS}":
        return _from_fp4_pairs(array)
    if is_torch(array):
        dtype = _dtype_named(str(array.dtype).removeprefix("torch."), what)
        integers = getattr(sys.modules["torch"], f"int{8 * dtype.size}")
        array = array.detach().resolve_neg().view(integers).cpu().contiguous().numpy()
    elif is_array(array):
        array = np.asarray(array)
        dtype = _dtype_named(array.dtype.name, what)
    else:
        raise TypeError(f"{what} must be a numpy or torch array, not {type(array).__name__}")
    stored = np.dtype(f"{array.dtype.byteorder}i{dtype.size}")
    return Tensor(dtype, np.require(array.view(stored), f"=i{dtype.size}", ["C", "A"]))


def from_bytes(dtype: Dtype, shape: Sequence[int], data: bytes | bytearray | memoryview) -> Tensor:
    """A writable copy of row-major data, as a safetensors file has it: fp4 and fp6 are packed, low bits first."""
    if dtype.packed_bits:
        bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little").reshape(-1, dtype.packed_bits)
        return Tensor(dtype, np.packbits(bits, axis=1, bitorder="little").view(np.int8).reshape(shape))
    return Tensor(dtype, np.frombuffer(data, f"<i{dtype.size}").reshape(shape).copy())


def empty(dtype: Dtype, shape: Sequence[int]) -> Tensor:
    return Tensor(dtype, np.empty(shape, f"i{dtype.size}"))


def to_numpy(tensor: Tensor) -> NDArray[Any]:
    """Shares the tensor's memory."""
    name = tensor.dtype.array_name
    if not name.startswith(("bfloat", "float8", "float6_", "float4")):
        return tensor.bits.view(name)
    try:
        ml_dtypes = importlib.import_module("ml_dtypes")
    except ImportError as error:
        raise ImportError(f"numpy has no {name}: install ml_dtypes, or use torch tensors") from error
    return tensor.bits.view(np.dtype(getattr(ml_dtypes, name)))


def to_torch(tensor: Tensor) -> Array:
    """On the CPU, sharing the tensor's memory; but fp4 is packed along the last axis."""
    torch = importlib.import_module("torch")
    if tensor.dtype == FP4 and tensor.bits.ndim and tensor.bits.shape[-1] % 2 == 0:
        pairs = tensor.bits[..., 0::2] | tensor.bits[..., 1::2] << 4
        return torch.from_numpy(pairs).view(getattr(torch, TORCH_FP4_PAIRS))
    if tensor.dtype.packed_bits:
        raise TypeError(
            f"torch cannot hold {tensor.dtype.name} {list(tensor.bits.shape)}: it has no fp6, and fp4 only in pairs; "
            "use numpy arrays with ml_dtypes"
        )
    return torch.from_numpy(tensor.bits).view(getattr(torch, tensor.dtype.array_name))
