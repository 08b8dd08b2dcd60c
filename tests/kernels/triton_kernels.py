"""Triton kernels for the tests and the benchmark. `triton.jit` is applied by name, since mypy cannot see through it."""

import triton
import triton.language as tl


def _product(
    a: tl.tensor, b: tl.tensor, d: tl.tensor, m: tl.tensor, n: tl.tensor, depth: tl.tensor, tile: tl.constexpr
) -> None:
    """b is [n, depth], as fp8 instructions want it."""
    row = tl.program_id(0) * tile + tl.arange(0, tile)[:, None]
    column = tl.program_id(1) * tile + tl.arange(0, tile)[None, :]
    sums = tl.zeros([tile, tile], tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    for first in range(0, depth, 64):
        k = first + tl.arange(0, 64)
        left = tl.load(a + row * depth + k[None, :], mask=(row < m) & (k[None, :] < depth), other=0.0)
        right = tl.load(b + column * depth + k[:, None], mask=(column < n) & (k[:, None] < depth), other=0.0)
        sums = tl.dot(left, right, sums, out_dtype=sums.dtype)
    tl.store(d + row * n + column, sums, mask=(row < m) & (column < n))


def _described_product(
    a: tl.tensor_descriptor, b: tl.tensor_descriptor, d: tl.tensor_descriptor, depth: tl.tensor
) -> None:
    row, column = 64 * tl.program_id(0), 64 * tl.program_id(1)
    sums = tl.zeros([64, 64], tl.float32)
    for k in range(0, depth, 64):
        sums = tl.dot(a.load([row, k]), b.load([k, column]), sums)
    d.store([row, column], sums)


def _softmax(values: tl.tensor, results: tl.tensor, length: tl.tensor, width: tl.constexpr) -> None:
    column = tl.arange(0, width)
    place = tl.program_id(0) * length + column
    row = tl.load(values + place, mask=column < length, other=-float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(results + place, weights / tl.sum(weights), mask=column < length)


def _sort_and_scan(values: tl.tensor, results: tl.tensor, width: tl.constexpr) -> None:
    place = tl.arange(0, width)
    tl.store(results + place, tl.cumsum(tl.sort(tl.load(values + place)), 0))


def _unmasked_copy(values: tl.tensor, results: tl.tensor, width: tl.constexpr) -> None:
    place = tl.program_id(0) * width + tl.arange(0, width)
    tl.store(results + place, tl.load(values + place))


product, described_product, softmax = map(triton.jit, (_product, _described_product, _softmax))
sort_and_scan, unmasked_copy = map(triton.jit, (_sort_and_scan, _unmasked_copy))
