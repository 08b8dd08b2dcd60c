"""The real FlashAttention-2, as the executor runs it, against the recipe that stands for it."""

from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import pytest

import conform

Array = np.ndarray[Any, Any]
DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16}
# By head size, the keys in a tile and the bytes of shared memory.
TILES = {64: (128, 49152), 128: (64, 65536)}
ROWS, HEADS = 128, 2


def run_flash2(ptx: str, query: Array, key: Array, value: Array, causal: bool, target: str) -> tuple[Array, Array]:
    (_, queries, head), keys = query.shape, key.shape[1]
    tensors = [query, key, value, np.zeros_like(query), np.zeros((HEADS, queries), np.float32)]
    parameter, size = np.zeros(1024, np.uint8), np.zeros(1, np.int32)
    facts = [HEADS, queries, keys, np.float32(head**-0.5), int(causal)]
    conform.launch(ptx, "describe", 1, 1, [parameter, size, *tensors, *facts], memory=tensors)
    is_whole = queries % ROWS == 0 and keys % TILES[head][0] == 0
    entry = "plain" if not causal else "causal_in_whole_tiles" if is_whole else "causal"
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
    flash2: Path, dtype: str, head: int, causal: bool, queries: int, keys: int, spread: int, target: str
) -> None:
    random = np.random.default_rng(keys)
    query, key, value = (
        (factor * random.standard_normal((HEADS, length, head))).astype(DTYPES[dtype])
        for length, factor in ((queries, spread), (keys, spread), (keys, 1))
    )
    result, lse = run_flash2((flash2 / f"{dtype}-{head}.ptx").read_text(), query, key, value, causal, target)
    settings: dict[str, Any] = {"recipe": "flash2", "kv_tile": TILES[head][0], "target": target}
    settings["causal"] = "bottom_right" if causal else "none"
    conform.assert_conforms("attention", query, key, value, out=result, lse=lse, compare="bits", **settings)
