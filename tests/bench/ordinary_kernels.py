"""Triton kernels with no matrix instruction. `triton.jit` is applied by name, since mypy cannot see through it."""

import triton
import triton.language as tl


def _add(x: tl.tensor, y: tl.tensor, sums: tl.tensor, count: tl.tensor, tile: tl.constexpr) -> None:
    place = tl.program_id(0) * tile + tl.arange(0, tile)
    inside = place < count
    tl.store(sums + place, tl.load(x + place, mask=inside) + tl.load(y + place, mask=inside), mask=inside)


def _swiglu(gates: tl.tensor, values: tl.tensor, results: tl.tensor, count: tl.tensor, tile: tl.constexpr) -> None:
    place = tl.program_id(0) * tile + tl.arange(0, tile)
    inside = place < count
    gate = tl.load(gates + place, mask=inside).to(tl.float32)
    value = tl.load(values + place, mask=inside).to(tl.float32)
    tl.store(results + place, gate * tl.sigmoid(gate) * value, mask=inside)


def _rms_norm(rows: tl.tensor, weights: tl.tensor, results: tl.tensor, width: tl.constexpr) -> None:
    column = tl.arange(0, width)
    row = tl.load(rows + tl.program_id(0) * width + column).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / width + 1e-6)
    tl.store(results + tl.program_id(0) * width + column, row * scale * tl.load(weights + column).to(tl.float32))


def _add_rows(rows: tl.tensor, places: tl.tensor, sums: tl.tensor, width: tl.constexpr) -> None:
    column = tl.arange(0, width)
    place = tl.load(places + tl.program_id(0))
    tl.atomic_add(sums + place * width + column, tl.load(rows + tl.program_id(0) * width + column))


add, swiglu, rms_norm, add_rows = map(triton.jit, (_add, _swiglu, _rms_norm, _add_rows))
