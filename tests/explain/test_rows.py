"""Faults of our own that differ from row to row: what `explain` reads off the rows, and the rule that it finds."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import pytest

import conform

Array = Any
Dump = tuple[str, dict[str, Any]]
BF16, FP8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
NUMBERS = np.random.default_rng(11)


def normal(*shape: int, dtype: Any = BF16) -> Array:  # noqa: ANN401
    return NUMBERS.normal(size=shape).astype(dtype)


def softmax(scores: Array, sink: Array = -np.inf) -> Array:
    weights = np.exp(scores)
    return weights / np.maximum(weights.sum(-1, keepdims=True) + np.exp(sink), 1e-300)


# Two sequences of 8 heads on 4 key heads, with 48 queries and 160 keys.
Q, K, V = normal(2, 8, 48, 32), normal(2, 4, 160, 32), normal(2, 4, 160, 32)
HEAD, QUERY, KEY = np.arange(8), np.arange(48)[:, None], np.arange(160)
DIAGONAL, CAUSAL = QUERY + 112, {"causal": "bottom_right"}
SINKS, SLOPES = np.linspace(2, 6, 8, dtype="f"), (2.0 ** -np.arange(1, 9)).astype("f")
BIAS = normal(2, 8, 48, 160, dtype="f")


def scores_of(key_heads: Array = HEAD // 2) -> Array:
    return Q.astype(float) @ K.astype(float)[:, key_heads].mT / 32**0.5


def attention(weights: Array, key_heads: Array = HEAD // 2, **others: Any) -> Dump:  # noqa: ANN401
    out = weights @ V.astype(float)[:, key_heads]
    return "attention", {"q": Q, "k": K, "v": V, "out": out.astype(BF16), **others}


def seeing(visible: Array, **others: Any) -> Dump:  # noqa: ANN401
    return attention(softmax(np.where(visible, scores_of(), -np.inf)), **others)


def merged(weigh: Callable[[Array], Array], split_of_key: Array = KEY // 40) -> Dump:
    """The splits are weighed by a function of their lse."""
    scores = np.array([np.where(split_of_key == split, scores_of(), -np.inf) for split in np.unique(split_of_key)])
    shares = weigh(np.log(np.exp(scores).sum(-1, keepdims=True)))
    return attention((softmax(scores) * shares / shares.sum(0)).sum(0))


def merged_by_transposed_lse() -> Dump:
    (a, b), (lse_a, lse_b) = normal(2, 20, 8, 32), 2 * normal(2, 8, 20, dtype="f")
    share = 1 / (1 + np.exp(lse_b.reshape(20, 8) - lse_a.T))[..., None]
    out = (share * a.astype(float) + (1 - share) * b.astype(float)).astype(BF16)
    return "lse_merge", {"output_a": a, "output_b": b, "lse_a": lse_a, "lse_b": lse_b, "out": out}


LENGTHS, TABLE = np.array([150, 77, 201, 96], np.int32), NUMBERS.permutation(64).reshape(4, 16).astype(np.int32)
TOKENS, K_CACHE, V_CACHE = normal(4, 4, 32), normal(64, 16, 1, 32), normal(64, 16, 1, 32)


def decode(
    visible: Callable[[Array, Array], Array] = lambda key, length: key < length,
    table: Array = TABLE,
    values: Array = V_CACHE,
    **others: Any,  # noqa: ANN401
) -> Dump:
    rows = []
    for query, pages, length in zip(TOKENS.astype(float), table, LENGTHS, strict=True):
        key, value = (cache[pages[: -(-length // 16)]].reshape(-1, 32).astype(float) for cache in (K_CACHE, values))
        rows.append(softmax(np.where(visible(np.arange(len(key)), length), query @ key.T / 32**0.5, -np.inf)) @ value)
    tensors = {"q": TOKENS, "k": K_CACHE, "v": values, "block_table": TABLE, "kv_length": LENGTHS}
    return "attention", {**tensors, "out": np.array(rows).astype(BF16), **others}


def nan_past_the_end() -> Dump:
    values = V_CACHE.copy()
    values[TABLE[1, 4], 13:] = np.nan
    return decode(values=values)


def packed_from(starts: list[int]) -> Dump:
    offsets = np.array([0, 20, 56, 80, 120], np.int32)
    query, key, value = normal(3, 120, 2, 32)
    out = np.zeros(query.shape)
    for first, end, start in zip(offsets, offsets[1:], starts, strict=False):
        own, read = np.s_[first:end], np.s_[start : start + end - first]
        scores = np.einsum("qhd,khd->hqk", query[own].astype(float), key[read].astype(float)) / 32**0.5
        out[own] = np.einsum("hqk,khd->qhd", softmax(scores), value[read].astype(float))
    tensors = {"q": query, "k": key, "v": value, "cu_seqlens_q": offsets, "cu_seqlens_k": offsets}
    return "attention", {**tensors, "out": out.astype(BF16)}


def backward(in_dq: Array = True, in_dkv: Array = True, cap: float = 0) -> Dump:
    """Under a causal mask. Each gradient may lose some pairs, and a softcap loses its derivative."""
    query, key, value, gradient = (array.astype(float) for array in (Q, K.repeat(2, 1), V.repeat(2, 1), Q[::-1]))
    scores = np.where(KEY <= DIAGONAL, cap * np.tanh(scores_of() / cap) if cap else scores_of(), -np.inf)
    weights = softmax(scores)
    output = (weights @ value).astype(BF16)
    steps = weights * (gradient @ value.mT - (gradient * output.astype(float)).sum(-1, keepdims=True)) / 32**0.5
    dk, dv = ((a * in_dkv).mT @ b for a, b in ((steps, query), (weights, gradient)))
    results = {"dq": steps * in_dq @ key, "dk": dk[:, ::2] + dk[:, 1::2], "dv": dv[:, ::2] + dv[:, 1::2]}
    saved = {"output": output, "lse": np.log(np.exp(scores).sum(-1)).astype("f"), "dout": Q[::-1].copy()}
    options = CAUSAL | ({"softcap": cap} if cap else {})
    return "attention_backward", {"q": Q, "k": K, "v": V} | saved | options | {
        n: x.astype(BF16) for n, x in results.items()
    }


A, B = normal(48, 512, dtype=FP8), normal(512, 64, dtype=FP8)
A_SCALE, B_SCALE = (NUMBERS.uniform(0.5, 2, shape).astype("f") for shape in ((48, 4), (4, 64)))
ROW, BLOCK, COLUMN, C = np.arange(48)[:, None], np.arange(4), np.arange(64), 20 * normal(64, dtype="f")


def scaled(a_scale: Array = A_SCALE, b_scale: Array = B_SCALE, c: Array = C) -> Dump:
    d = A.astype(float) * a_scale.repeat(128, 1) @ (B.astype(float) * b_scale.repeat(128, 0)) + c
    return "matmul", {"a": A, "b": B, "c": C, "a_scale": A_SCALE, "b_scale": B_SCALE, "d": d.astype(BF16)}


def atomic_additions() -> Dump:
    slots, updates = NUMBERS.integers(0, 8, 400).astype(np.int32), normal(400, 32)
    result = np.zeros((8, 32), BF16)
    for i in NUMBERS.permutation(400):
        result[slots[i]] += updates[i]
    tensors = {"updates": updates, "indices": slots, "original": np.zeros_like(result), "out": result}
    return "scatter", {**tensors, "combiner": "add", "accumulator": "f32"}


def misplaced_updates() -> Dump:
    slots, updates = NUMBERS.integers(0, 24, 60).astype(np.int32), normal(60, 32, dtype="f")
    result = np.zeros((24, 32), "f")
    np.add.at(result, NUMBERS.permutation(slots), updates)
    return "scatter", {"updates": updates, "indices": slots, "original": 0 * result, "combiner": "add", "out": result}


def search(change: Callable[[Array], Array]) -> Dump:
    values = normal(60, 320, dtype="f")
    return "arg_compare", {"values": values, "index": change(values.argmax(-1))}


RULES: dict[str, Callable[[], Dump]] = {
    # The ends of a row's terms.
    "uses only the keys up to number query / 2": lambda: seeing(KEY <= QUERY // 2, causal="top_left"),
    "up to number query * 2": lambda: seeing(KEY <= QUERY * 2, causal="top_left"),
    "up to number (query modulo 16) + 112": lambda: seeing(KEY <= QUERY % 16 + 112, **CAUSAL),
    "before number the due end rounded up to a multiple of 16": lambda: seeing(KEY // 16 <= DIAGONAL // 16, **CAUSAL),
    "from number the due start rounded down to a multiple of 16 on": lambda: seeing(
        (KEY <= DIAGONAL) & (KEY >= (DIAGONAL - 40) // 16 * 16), window=[40, 0], **CAUSAL
    ),
    "in its last, partial page of 16": lambda: decode(lambda key, length: key < length // 16 * 16),
    "keys 64 to 76, which are the sequence's last page, are left out; only in sequence 1": lambda: decode(
        lambda key, length: key < (64 if length == 77 else length)
    ),
    "keys 32 to 47 of every 48 are left out": lambda: seeing(KEY % 48 < 32),
    # Whose operands it reads.
    "values come from the wrong key head: the kernel takes number the due one / 2": lambda: attention(
        softmax(scores_of(HEAD // 4)), HEAD // 4
    ),
    "the wrong key head: the kernel takes number head modulo 4": lambda: attention(
        softmax(scores_of(HEAD % 4)), HEAD % 4
    ),
    "the sink comes from the wrong head: the kernel takes number the due one / 2": lambda: attention(
        softmax(scores_of(), SINKS[HEAD // 2, None, None]), sinks=SINKS
    ),
    "slope comes from the wrong head: the kernel takes number the due one modulo 2": lambda: attention(
        softmax(scores_of() - SLOPES[HEAD % 2, None, None] * abs(KEY - DIAGONAL)), alibi_slopes=SLOPES
    ),
    "from the wrong sequence: the kernel takes number 0": lambda: attention(softmax(scores_of() + BIAS[0]), mask=BIAS),
    "page table: the kernel takes number sequence * 13": lambda: decode(
        table=TABLE.ravel()[13 * np.arange(4)[:, None] + np.arange(16)]
    ),
    "packed token: the kernel takes number sequence * 20": lambda: packed_from([0, 20, 40, 60]),
    "'a_scale' comes from the wrong row: the kernel takes number the due one modulo 16": lambda: scaled(
        A_SCALE[np.arange(48) % 16]
    ),
    "element row * 2 + block, where row * 4 + block is due": lambda: scaled(A_SCALE.ravel()[2 * ROW + BLOCK]),
    "'b_scale' comes from the wrong column: the kernel takes number the due one / 2": lambda: scaled(
        b_scale=B_SCALE[:, COLUMN // 2]
    ),
    "'c' comes from the wrong column: the kernel takes number the due one modulo 32": lambda: scaled(c=C[COLUMN % 32]),
    "the index is miscounted: the kernel gives the due one modulo 256": lambda: search(lambda index: index % 256),
    "where j is due, the key and the value are read at j modulo 64": lambda: attention(
        softmax(scores_of()[..., KEY % 64]) @ np.eye(160)[KEY % 64]
    ),
    # How it merges its splits.
    "each is weighed by exp2(lse), though lse is in base e": lambda: merged(np.exp2),
    "2 splits at number 48, and their results are averaged": lambda: merged(np.ones_like, KEY >= 48),
    "2 splits that take 1 in turn, and each is weighed by exp(lse)": lambda: merged(
        lambda lse: np.exp(lse / np.log(2)), KEY % 2
    ),
    "lse_b comes from the wrong element: the kernel takes number token * 8 + head": merged_by_transposed_lse,
    "keys 0 to 127 are left out": lambda: attention(
        softmax(scores_of()), lse=np.log(np.exp(scores_of()[..., 128:]).sum(-1)).astype("f")
    ),
    # The backward pass, unknown orders and leaks.
    "the last 2 keys of each query are left out": lambda: backward(in_dq=KEY <= DIAGONAL - 2),
    "queries 32 to 47 are left out": lambda: backward(in_dkv=QUERY < 32),
    "lacks the softcap's derivative": lambda: backward(cap=2),
    "rounded to bf16 after every update, in an unknown order": atomic_additions,
    "NaN leaks from hidden keys: keys 77-79 hold NaN or Inf in their values": nan_past_the_end,
}

LIMITS, HEADS = NUMBERS.integers(8, 100, (48, 1)), np.array([3, 0, 1, 0, 0, 3, 1, 2])
EVIDENCE: dict[str, Callable[[], Dump]] = {
    "use other keys than they should": lambda: seeing(KEY < LIMITS, **CAUSAL),
    "the keys and the values come from the wrong key head": lambda: attention(softmax(scores_of(HEADS)), HEADS),
    "other weights of whole splits of its keys": lambda: merged(lambda lse: np.exp(np.roll(lse, 1, 3))),
    "lack some updates, or have others too": misplaced_updates,
    "other values of 'a_scale'": lambda: scaled(NUMBERS.uniform(0.5, 2, (48, 4))),
}


def explained(dump: Dump) -> Any:  # noqa: ANN401
    return conform.explain(dump[0], **dump[1]).data["explanation"]


@pytest.mark.parametrize("rule", RULES)
def test_the_rule_is_found(rule: str) -> None:
    found = explained(RULES[rule]())
    assert rule in found["summary"], found


@pytest.mark.parametrize("summary", EVIDENCE)
def test_rows_without_a_rule_are_shown(summary: str) -> None:
    found = explained(EVIDENCE[summary]())
    assert found["finding"] == "unknown" and summary in found["summary"], found
    assert len(found["rows"]) >= 3 and found["rows"][0]["text"] in found["details"]


def test_each_row_that_is_shown_is_true() -> None:
    for row in explained(seeing(KEY < LIMITS, **CAUSAL))["rows"]:
        query = int(row["text"].split()[1])
        assert row["text"].endswith(f"used keys 0 to {LIMITS[query, 0] - 1}, and should use 0 to {query + 112}")


def test_many_scattered_errors_suggest_no_race() -> None:
    found = explained(search(lambda index: np.where(NUMBERS.random(60) < 0.2, NUMBERS.integers(0, 320, 60), index)))
    assert found["finding"] == "unknown" and "race" not in str(found)
