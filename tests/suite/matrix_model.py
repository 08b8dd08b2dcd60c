"""A second model of NVIDIA's products, written from docs/targets.md and docs/scaled-products.md. It shares no code with
the interpreter.

It is for finite values whose sums neither overflow nor come near the floors. Every term, and every sum on a grid, is
exact in f64.
"""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
NO_EXPONENT = -1000  # Of a zero, which takes no part in a maximum.
FP4_GROUP = 16


@dataclass(frozen=True)
class Rule:
    block: int  # L, the products of one aligned sum.
    alignment: int  # F.
    kept: int = 24  # The significant bits of an f32 result.
    groups: bool = False  # Packed fp4, whose terms are the exact sums of groups.
    on_f16_unit: bool = False  # fp8 `mma.sync` on sm_90 and sm_100.


@dataclass(frozen=True)
class Terms:
    """The last axis is k."""

    values: Array
    exponents: Array

    def __getitem__(self, ks: slice | Array) -> "Terms":
        return Terms(self.values[..., ks], self.exponents[..., ks])


def exponents(x: Array, dtype: npt.DTypeLike) -> Array:
    wide = x.astype(np.float64)
    return np.where(wide == 0, NO_EXPONENT, np.maximum(np.frexp(wide)[1] - 1, ml_dtypes.finfo(dtype).minexp))


def products(a: Array, b: Array, dtype: npt.DTypeLike | None = None) -> Terms:
    """The exponents are those that the factors have in `dtype`, or else in their own."""
    values = a.astype(np.float64) * b.astype(np.float64)
    return Terms(values, exponents(a, dtype or a.dtype) + exponents(b, dtype or b.dtype))


def truncated(x: Array, grid: Array) -> Array:
    result: Array = np.ldexp(np.trunc(np.ldexp(x, -grid)), grid)
    return result


def aligned_sum(rule: Rule, terms: Terms, c: Array) -> Array:
    grid = np.maximum(terms.exponents.max(-1, initial=NO_EXPONENT), exponents(c, c.dtype)) - rule.alignment
    total = truncated(terms.values, grid[..., None]).sum(-1) + truncated(c.astype(np.float64), grid)
    if c.dtype == np.float32:
        total = truncated(total, np.frexp(total)[1] - rule.kept)
    result: Array = (total + 0.0).astype(c.dtype)
    return result


def scaled(rule: Rule, terms: Terms, scales: Terms) -> Terms:
    if not rule.groups:
        return Terms(terms.values * scales.values, terms.exponents + scales.exponents)
    groups, scales = terms.values.reshape(*terms.values.shape[:-1], -1, FP4_GROUP), scales[::FP4_GROUP]
    return Terms(groups.sum(-1) * scales.values, np.where(groups.any(-1), scales.exponents, NO_EXPONENT))


def chain(rule: Rule, terms: Terms, c: Array) -> Array:
    length = rule.block // FP4_GROUP if rule.groups else rule.block
    for first in range(0, terms.values.shape[-1], length):
        block = terms[first : first + length]
        if rule.on_f16_unit:
            is_early = np.arange(block.values.shape[-1]) % 4 < 2
            c = c + aligned_sum(rule, block[~is_early], aligned_sum(rule, block[is_early], np.zeros_like(c)))
        else:
            c = aligned_sum(rule, block, c)
    return c


def rows_met(metadata: Array, stored: int) -> Array:
    """The row of b for each stored value. A group keeps one tf32 of two, two values of four, or two such pairs."""
    kept, indices = stored // metadata.shape[-1], np.stack([metadata & 3, metadata >> 2], -1).astype(int)
    within = {
        1: indices[..., :1] // 2,
        2: indices,
        4: 2 * indices.repeat(2, -1) + [0, 1, 0, 1],
    }[kept]
    rows: Array = 2 * kept * np.arange(metadata.shape[-1])[:, None] + within
    return rows.reshape(*metadata.shape[:-1], stored)


def matmul(rule: Rule, operands: dict[str, Array]) -> Array:
    """b has no batches, and the scales are in the plain layout."""
    a, b, stored = operands["a"], operands["b"], operands["a"].shape[-1]
    if a.dtype == np.float32:
        a, b = ((x.view(np.uint32) >> 13 << 13).view(np.float32) for x in (a, b))
    rows = rows_met(operands["metadata"], stored) if "metadata" in operands else np.arange(stored)[None]
    a, b = a[..., None, :], b[rows].swapaxes(-1, -2)  # Both are now [row, column, k].
    if a.dtype.kind in "iu":
        return np.asarray((a.astype(np.int64) * b).sum(-1) + operands["c"], np.int32)
    terms = products(a, b, np.float16 if rule.on_f16_unit else None)
    if "a_scale" in operands:
        block = stored // operands["a_scale"].shape[-1]
        a_scale, b_scale = operands["a_scale"].repeat(block, -1), operands["b_scale"].T.repeat(block, -1)
        terms = scaled(rule, terms, products(a_scale[..., None, :], b_scale))
    return chain(rule, terms, operands.get("c", np.zeros(terms.values.shape[:-1], np.float32)))
