"""Turns a file of torch.save into safetensors on the standard output, for the program `conform`.

The file is read by torch's weights-only loader, which runs nothing that the file holds. Numbers and lists of numbers
become tensors, None is left out, and any other value becomes text in the header's metadata.
"""

import importlib
import json
import pickle
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ._arrays import FP4, Tensor, from_array, is_torch


def _is_numbers(value: object) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return all(isinstance(item, int | float | np.number | np.bool_) for item in items)


def _leaves(name: str, value: object) -> Iterator[tuple[str, object]]:
    """What is nested is named by its path, such as `inputs.q` or `0`."""
    if isinstance(value, Mapping):
        items = value.items()
    elif isinstance(value, list | tuple) and not _is_numbers(value):
        items = dict(enumerate(value)).items()
    else:
        if value is not None:
            yield name, value
        return
    for key, item in items:
        yield from _leaves(f"{name}.{key}" if name else str(key), item)


def _as_tensor(value: object) -> Tensor | None:
    try:
        if is_torch(value):
            return from_array(value)
        return from_array(np.array(value)) if _is_numbers(value) else None
    except (TypeError, RuntimeError):  # Complex, sparse or without data. It is an error only if it is used.
        return None


def _as_text(value: object) -> str:
    return f"a tensor of {getattr(value, 'dtype', '')}" if is_torch(value) else str(value).removeprefix("torch.")


def _stored_bytes(tensor: Tensor) -> memoryview:
    flat = tensor.bits.reshape(-1)
    return (flat[0::2] | flat[1::2] << 4 if tensor.dtype == FP4 else flat).view(np.uint8).data


def _load(path: Path) -> object:
    """A scale such as 1 / np.sqrt(64) is one of numpy's numbers. They are admitted, but no dtype that holds objects."""
    torch = importlib.import_module("torch")
    number_dtypes = [type(np.dtype(code)) for code in "?" + np.typecodes["AllInteger"] + "efd"]
    make_number = np.float64().__reduce__()[0]
    with torch.serialization.safe_globals([make_number, np.dtype, *number_dtypes]):
        return torch.load(path, map_location="cpu", weights_only=True)


def convert(path: Path, out: BinaryIO) -> None:
    content = _load(path)
    texts: dict[str, str] = {}
    tensors: dict[str, Tensor] = {}
    for name, value in _leaves(path.stem if is_torch(content) else "", content):
        if name in texts or name in tensors:
            raise ValueError(f"it has two values under the name {name!r}")
        if (tensor := _as_tensor(value)) is None:
            texts[name] = _as_text(value)
        else:
            tensors[name] = tensor
    header: dict[str, object] = {"__metadata__": texts}
    parts: list[memoryview] = []
    end = 0
    # Wider elements come first, so that every tensor is aligned.
    for name, tensor in sorted(tensors.items(), key=lambda item: -item[1].dtype.size):
        parts.append(_stored_bytes(tensor))
        start, end = end, end + len(parts[-1])
        header[name] = {
            "dtype": tensor.dtype.safetensors_name,
            "shape": tensor.bits.shape,
            "data_offsets": [start, end],
        }
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    out.writelines([len(text).to_bytes(8, "little"), text, *parts])


def main(path: str) -> None:
    try:
        convert(Path(path), sys.stdout.buffer)
    except pickle.UnpicklingError as error:
        # torch's own message advises to load the file unsafely.
        found = re.search(r"GLOBAL (\S+)", str(error))
        what = f"an object of {found[1]}" if found else "something else"
        sys.exit(f"torch's weights-only loader takes tensors, numbers, text and None, but the file holds {what}")
    except (RuntimeError, ValueError, OSError, EOFError) as error:
        sys.exit(str(error).partition("\n")[0] or "it is truncated")
