"""Kernels for these tests. `triton.jit` is applied by name, since mypy cannot see through it."""

import triton
import triton.language as tl


def _add_up(values: tl.tensor, total: tl.tensor, count: tl.tensor, TILE: tl.constexpr) -> None:
    """With tiles of more than 64 it reads past the end."""
    places = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.atomic_add(total, tl.sum(tl.load(values + places, (places < count) | (TILE > 64), 0)))


def _rectify(values: tl.tensor, TILE: tl.constexpr) -> None:
    places = tl.arange(0, 32)
    tl.store(values + places, tl.maximum(tl.load(values + places), 0))


def _quotient_plus(values: tl.tensor, out: tl.tensor) -> None:
    tl.store(out, tl.load(values) / tl.load(values + 1) + tl.load(values + 2))


def _square(values: tl.tensor, out: tl.tensor, plus: tl.tensor) -> None:
    places = tl.arange(0, 32)
    x = tl.load(values + places)
    tl.store(out + places, x * x + plus)


def _double(x: tl.tensor, out: tl.tensor, count: tl.tensor) -> None:
    i = tl.arange(0, 128)
    tl.store(out + i, 2 * tl.load(x + i, i < count), i < count)


add_up = triton.jit(_add_up)
rectify = triton.jit(_rectify)
quotient_plus = triton.jit(_quotient_plus)
square = triton.jit(_square)
double = triton.jit(_double)
