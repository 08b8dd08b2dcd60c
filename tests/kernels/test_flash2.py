"""The real FlashAttention-2, as the executor runs it, against the recipes and the op that stand for it."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import pytest

import conform

Array = np.ndarray[Any, Any]
Compiler = Callable[[str], str]
DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16}
# By head size, the keys in a tile and the bytes of shared memory.
TILES = {64: (128, 49152), 128: (64, 65536)}
ROWS, HEADS = 128, 2


def run_flash2(
    ptx: str, query: Array, key: Array, value: Array, causal: bool, target: str, softcap: float = 0
) -> tuple[Array, Array]:
    (_, queries, head), keys = query.shape, key.shape[1]
    tensors = [query, key, value, np.zeros_like(query), np.zeros((HEADS, queries), np.float32)]
    parameter, size = np.zeros(1024, np.uint8), np.zeros(1, np.int32)
    facts = [HEADS, queries, keys, np.float32(head**-0.5), int(causal), np.float32(softcap)]
    conform.launch(ptx, "describe", 1, 1, [parameter, size, *tensors, *facts], memory=tensors)
    is_whole = queries % ROWS == 0 and keys % TILES[head][0] == 0
    entry = "plain" if not causal else "causal_in_whole_tiles" if is_whole else "causal"
    entry = "capped" if softcap else entry
    grid, arguments = (-(-queries // ROWS), 1, HEADS), [parameter[: size[0]].tobytes()]
    conform.launch(ptx, entry, grid, 128, arguments, TILES[head][1], target, memory=tensors)
    return tensors[3], tensors[4]


@pytest.mark.slow
@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
@pytest.mark.parametrize(("queries", "keys", "spread"), [(256, 1024, 1), (131, 777, 4), (1, 333, 1), (300, 70, 12)])
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("head", TILES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_recipe_has_the_bits_of_the_kernel(
    flash2: Compiler, dtype: str, head: int, causal: bool, queries: int, keys: int, spread: int, target: str
) -> None:
    random = np.random.default_rng(keys)
    query, key, value = (
        (factor * random.standard_normal((HEADS, length, head))).astype(DTYPES[dtype])
        for length, factor in ((queries, spread), (keys, spread), (keys, 1))
    )
    result, lse = run_flash2(flash2(f"flash2-{dtype}-{head}"), query, key, value, causal, target)
    settings: dict[str, Any] = {"recipe": "flash2", "kv_tile": TILES[head][0], "target": target}
    settings["causal"] = "bottom_right" if causal else "none"
    conform.assert_conforms("attention", query, key, value, out=result, lse=lse, compare="bits", **settings)


@pytest.mark.slow
@pytest.mark.parametrize("softcap", [1.7, 30])
def test_the_recipe_has_the_bits_of_the_kernel_with_a_softcap(flash2: Compiler, softcap: float) -> None:
    random = np.random.default_rng(0)
    query, key, value = (normal(random, "f16", 3, HEADS, length, 64) for length in (128, 300, 300))
    result, lse = run_flash2(flash2("flash2-f16-64"), query, key, value, False, "sm_80", softcap)
    settings: dict[str, Any] = {"recipe": "flash2", "kv_tile": 128, "target": "sm_80", "softcap": softcap}
    conform.assert_conforms("attention", query, key, value, out=result, lse=lse, compare="bits", **settings)


def parameter_of(ptx: str, tensors: list[Array], facts: list[Any]) -> bytes:
    parameter, size = np.zeros(1024, np.uint8), np.zeros(1, np.int32)
    conform.launch(ptx, "describe", 1, 1, [parameter, size, *tensors, *facts], memory=tensors)
    return parameter[: size[0]].tobytes()


def normal(random: np.random.Generator, dtype: str, spread: float, *shape: int) -> Array:
    array: Array = (spread * random.standard_normal(shape)).astype(DTYPES[dtype])
    return array


@pytest.mark.slow
@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
@pytest.mark.parametrize(("queries", "pages", "splits", "spread"), [(1, 4, 2, 1), (5, 9, 7, 3), (3, 40, 40, 1)])
@pytest.mark.parametrize(("dtype", "head"), [("f16", 64), ("bf16", 128)])
def test_the_decoding_recipe_has_the_bits_of_the_split_kernels(
    flash2: Compiler, dtype: str, head: int, queries: int, pages: int, splits: int, spread: int, target: str
) -> None:
    # The combining kernel writes lse for whole groups of 8 rows, so any other count is a write out of bounds.
    ptx, random, batch = flash2(f"flash2_decode-{dtype}-{head}"), np.random.default_rng(pages), 4
    query = normal(random, dtype, spread, batch, queries, HEADS, head)
    key, value = (normal(random, dtype, factor, batch * pages, 256, HEADS, head) for factor in (spread, 1))
    table = random.permutation(batch * pages).reshape(batch, pages).astype(np.int32)
    lengths = np.array([pages * 256 - 3, pages * 150, 70, 256], np.int32)
    result, lse = np.zeros_like(query), np.zeros((batch, HEADS, queries), np.float32)
    partial = [np.zeros((splits, *lse.shape, width), np.float32) for width in (head, 1)]
    tensors = [query, key, value, result, lse, *partial, table, lengths]
    arguments = [parameter_of(ptx, tensors, [batch, queries, HEADS, pages, splits, np.float32(head**-0.5)])]
    conform.launch(ptx, "split", (1, splits, batch * HEADS), 128, arguments, 81920, target, memory=tensors)
    blocks = -(-lse.size * head // 512)
    conform.launch(ptx, f"combine{(splits - 1).bit_length()}", blocks, 128, arguments, 0, target, memory=tensors)
    settings: dict[str, Any] = {"recipe": "flash2_decode", "kv_splits": splits, "causal": True, "target": target}
    settings |= {"block_table": table, "cache_seqlens": lengths, "compare": "bits"}
    conform.assert_conforms("attention", query, key, value, out=result, lse=lse, **settings)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::conform.UncertainBits")  # Each split's atomics come from one block, in its order.
@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
@pytest.mark.parametrize(
    ("queries", "keys", "splits", "spread"), [(384, 384, 1, 1), (203, 700, 2, 3), (300, 170, 4, 1)]
)
@pytest.mark.parametrize(("dtype", "head"), [("f16", 64), ("bf16", 128)])
def test_the_backward_op_has_the_bits_of_the_deterministic_kernels(
    flash2: Compiler, dtype: str, head: int, queries: int, keys: int, splits: int, spread: int, target: str
) -> None:
    ptx, random = flash2(f"flash2_backward-{dtype}-{head}"), np.random.default_rng(keys)
    query, grad_output = (normal(random, dtype, factor, 1, queries, HEADS, head) for factor in (spread, 1))
    key, value = (normal(random, dtype, factor, 1, keys, 1, head) for factor in (spread, 1))
    settings: dict[str, Any] = {"layout": "bshd", "causal": "bottom_right", "target": target}
    output, lse = conform.reference("attention", query, key, value, recipe="flash2", **settings)
    dq, (dk, dv) = np.zeros_like(query), np.zeros((2, 1, keys, HEADS, head), query.dtype)
    padded = -(-queries // 128) * 128
    sums = [np.zeros((splits, padded, HEADS, head), np.float32), np.zeros((HEADS, padded), np.float32)]
    tensors = [query, key, value, output, lse, grad_output, dq, dk, dv, *sums, np.zeros(2, np.uint64)]
    parameter = parameter_of(ptx, tensors, [HEADS, queries, keys, np.float32(head**-0.5)])
    by_rows = (-(-queries * head // 8192), 1, HEADS)
    conform.launch(ptx, "row_sums", by_rows, 256, [parameter], 0, target, memory=tensors)
    conform.launch(ptx, "gradients", (splits, 1, HEADS), 256, [parameter], 147456, target, memory=tensors)
    conform.launch(ptx, "finish", by_rows, 256, [parameter, splits], 16384, target, memory=tensors)
    dk, dv = (part.astype(np.float32).sum(2, keepdims=True).astype(query.dtype) for part in (dk, dv))
    operands = [query, key, value, output, lse, grad_output]
    conform.assert_conforms(
        "attention_backward", *operands, dq=dq, dk=dk, dv=dv, kv_splits=splits, compare="bits", **settings
    )
