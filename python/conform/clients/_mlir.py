"""Builds the text of one MLIR function. Only numbers and names of its own making go into it, never a case's text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from conform import _arrays

DType = np.dtype[Any]


@dataclass(frozen=True)
class Value:
    name: str
    dtype: DType
    shape: tuple[int, ...] | None = None  # None for a scalar.

    @property
    def type(self) -> str:
        # Integers are signless; the operations say how to read them.
        name = _arrays.BY_ARRAY_NAME[self.dtype.name].name
        element = "i1" if name == "bool" else "f8" + name[2:].upper() if name[:2] == "f8" else name
        element = "i" + element[1:] if element[0] == "u" else element
        return element if self.shape is None else f"tensor<{''.join(f'{n}x' for n in self.shape)}{element}>"


def names(values: Sequence[Value]) -> str:
    return ", ".join(value.name for value in values)


def types(values: Sequence[Value]) -> str:
    return ", ".join(value.type for value in values)


def typed(values: Sequence[Value]) -> str:
    return f"{names(values)} : {types(values)}"


class Function:
    """Call it with `arrays`. `outputs` gives the name and shape in the case of each of its `results`."""

    def __init__(self) -> None:
        self.arrays: list[_arrays.Array] = []
        self.results: list[Value] = []
        self.outputs: dict[str, tuple[int, ...]] = {}
        self._arguments: list[Value] = []
        self._lines: list[str] = []
        self._count = 0

    def fresh(self, dtype: DType, shape: tuple[int, ...] | None = None) -> Value:
        self._count += 1
        return Value(f"%v{self._count}", dtype, shape)

    def argument(self, array: _arrays.Array) -> Value:
        self.arrays.append(array)
        self._arguments.append(self.fresh(array.dtype, array.shape))
        return self._arguments[-1]

    def line(self, text: str) -> None:
        self._lines.append(text)

    def scalar(self, dtype: DType, operation: str) -> Value:
        value = self.fresh(dtype)
        self.line(f"{value.name} = {operation}")
        return value

    def constant(self, number: float, dtype: DType) -> Value:
        bits = int(np.array(number, dtype).view(f"u{dtype.itemsize}"))
        return self.scalar(dtype, f"arith.constant {bits:#x} : {Value('', dtype).type}")

    def text(self) -> str:
        arguments = ", ".join(f"{value.name}: {value.type}" for value in self._arguments)
        header = f"func.func @main({arguments}) -> ({types(self.results)}) {{"
        return "\n  ".join([header, *self._lines, f"return {typed(self.results)}"]) + "\n}\n"
