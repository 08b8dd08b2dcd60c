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
    size: int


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
BY_NAME = {dtype.name: dtype for dtype in DTYPES}
BY_ARRAY_NAME = {dtype.array_name: dtype for dtype in DTYPES}
BY_SAFETENSORS_NAME = {dtype.safetensors_name: dtype for dtype in DTYPES}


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


def from_array(array: Array, what: str = "the array") -> Tensor:
    """Shares the array's memory where its layout allows. `what` names it in an error."""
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
    """A writable copy of row-major data, as a safetensors file has it. `tensor.bits.tobytes()` is the inverse."""
    return Tensor(dtype, np.frombuffer(data, f"<i{dtype.size}").reshape(shape).copy())


def empty(dtype: Dtype, shape: Sequence[int]) -> Tensor:
    return Tensor(dtype, np.empty(shape, f"i{dtype.size}"))


def to_numpy(tensor: Tensor) -> NDArray[Any]:
    """Shares the tensor's memory."""
    name = tensor.dtype.array_name
    if not name.startswith(("bfloat", "float8")):
        return tensor.bits.view(name)
    try:
        ml_dtypes = importlib.import_module("ml_dtypes")
    except ImportError as error:
        raise ImportError(f"numpy has no {name}: install ml_dtypes, or use torch tensors") from error
    return tensor.bits.view(np.dtype(getattr(ml_dtypes, name)))


def to_torch(tensor: Tensor) -> Array:
    """On the CPU, sharing the tensor's memory."""
    torch = importlib.import_module("torch")
    return torch.from_numpy(tensor.bits).view(getattr(torch, tensor.dtype.array_name))
