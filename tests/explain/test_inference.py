"""Faults of our own that no row of the catalogue lists, and what `explain` must read off their outputs."""

import csv
import os
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import conform

Array = Any
Dump = tuple[str, dict[str, Any]]
NUMBERS = np.random.default_rng(7)


def normal(*shape: int, dtype: Any = np.float16) -> Array:  # noqa: ANN401
    return NUMBERS.normal(size=shape).astype(dtype)


def changed(array: Array, where: Any, value: Any) -> Array:  # noqa: ANN401
    copy = array.copy()
    copy[where] = value
    return copy


A, B, C = normal(64, 200), normal(200, 48), normal(48, dtype=np.float32)
A64, B64, K = A.astype(float), B.astype(float), np.arange(200)
D = A64 @ B64
Q, KEYS, V = normal(2, 4, 24, 48), normal(2, 2, 200, 48), normal(2, 2, 200, 48)
SCORES = Q.astype(float) @ KEYS.astype(float).repeat(2, 1).swapaxes(-1, -2) / 48**0.5
AHEAD = K - np.arange(176, 200)[:, None]  # How far a key lies past the bottom-right diagonal.
BIAS, X = normal(24, 200, dtype=np.float32), normal(40, 200, dtype=np.float32)
SLOTS, UPDATES = NUMBERS.integers(0, 12, 200).astype(np.int32), normal(200, 8, dtype=np.float32)


def product(d: Array, dtype: Any = np.float16, **others: Any) -> Dump:  # noqa: ANN401
    return "matmul", {"a": A, "b": B, "d": d.astype(dtype), **others}


def weighed(weights: Array) -> Array:
    return A64 * weights @ B64


def attend(scores: Array = SCORES, values: Array = V, extra: float = 0) -> Array:
    weights = np.exp(scores)
    return weights @ values.astype(float).repeat(2, 1) / (weights.sum(-1, keepdims=True) + extra)


def attention(out: Array, **others: Any) -> Dump:  # noqa: ANN401
    return "attention", {"q": Q, "k": KEYS, "v": V, "out": out.astype(np.float16), **others}


def hiding(hidden: Array) -> Array:
    return attend(np.where(hidden, -np.inf, SCORES))


def scatter(weights: Array, slots: Array = SLOTS) -> Dump:
    result = np.zeros((13, 8), np.float32)
    np.add.at(result, slots, UPDATES * weights.astype(np.float32)[:, None])
    return "scatter", {"updates": UPDATES, "indices": SLOTS, "original": 0 * result, "combiner": "add", "out": result}


def scatter_with_original() -> Dump:
    original = normal(13, 8, dtype=np.float32)
    changes = {"original": original, "out": scatter(K >= 0)[1]["out"] + original, "dim": 0, "include_self": False}
    return "scatter", {"updates": UPDATES, "indices": SLOTS, "reduce": "sum", **changes}


def reduce(out: Array, combiner: str, value: Array = X) -> Dump:
    return "reduce", {"value": value, "out": out.astype(np.float32), "combiner": combiner}


def softmax(out: Array, value: Array = X) -> Dump:
    return "softmax", {"value": value, "out": out.astype(np.float32)}


def unguarded_softmax() -> Dump:
    value = X + np.linspace(0, 160, 40, dtype=np.float32)[:, None]
    with np.errstate(all="ignore"):
        return softmax(np.exp(value) / np.exp(value).sum(-1, keepdims=True), value)


def nan_in_padding() -> Dump:
    keys, values = (changed(array, np.s_[:, :, 150:], np.nan) for array in (KEYS, V))
    return attention(np.full(Q.shape, np.nan), k=keys, v=values, kv_length=150)


def misaligned_in_one_head() -> Dump:
    return attention(changed(hiding(AHEAD > 0), np.s_[1, 2], hiding(AHEAD > -176)[1, 2]), causal="bottom_right")


def halves(combine: Callable[[Array, Array], Array]) -> Array:
    return combine(hiding(K >= 100), hiding(K < 100))


def narrow_accumulator() -> Dump:
    total = np.zeros(D.shape, np.float16)
    for step in range(13):
        total = (total + weighed(K // 16 == step)).astype(np.float16)
    return product(total)


def int8_product() -> Dump:
    a, b = (NUMBERS.integers(-128, 128, shape).astype(np.int8) for shape in ((16, 32), (32, 16)))
    return "matmul", {"a": a, "b": b, "d": a.view(np.uint8).astype(np.int32) @ b.astype(np.int32)}


def scaled_product() -> Dump:
    a_scale, b_scale = (NUMBERS.uniform(0.5, 2, shape).astype(np.float32) for shape in ((64, 1), (1, 48)))
    return product(weighed(K // 32 != 2) * a_scale * b_scale, a_scale=a_scale, b_scale=b_scale)


FAULTS: dict[str, Callable[[], Dump]] = {
    # Which terms are wrong.
    "k = 64 to 95 are left out": scaled_product,
    "k = 37 to 90 are left out": lambda: product(weighed((K < 37) | (K > 90))),
    "k = 100 to 199 have half their weight": lambda: product(weighed(np.where(K < 100, 1, 0.5))),
    "k = 8 to 15 of every 16 are left out": lambda: product(weighed(K % 16 < 8)),
    "k = 32 to 63 are counted twice": lambda: product(weighed(1 + (K // 32 == 1) - 1 * (K // 16 == 8))),
    "a dropped tail of K": lambda: product(weighed(K < 192)),
    "'c' is added twice": lambda: product(D + 2 * C, c=C),
    "keys 64 to 127 have half their weight": lambda: attention(attend(SCORES - np.log(2) * (K // 64 == 1))),
    "56 zero keys of padding": lambda: attention(attend(extra=56)),
    "the last 3 keys of each query": lambda: attention(hiding(AHEAD > -3), causal="bottom_right"),
    "the 2 hidden keys just after": lambda: attention(hiding(AHEAD > 2), causal="bottom_right"),
    "all with the score -2 in place of -Inf": lambda: attention(
        attend(np.where(AHEAD > 0, -2, SCORES)), causal="bottom_right"
    ),
    "number 64 to 95 are counted twice": lambda: scatter(1 + (K // 32 == 2)),
    "the term at position 0, the first, is counted twice": lambda: reduce(X.sum(-1) + X[:, 0], "add"),
    "terms at position 128 to 199 are left out": lambda: softmax(np.exp(X) / np.exp(X[:, :128]).sum(-1, keepdims=True)),
    "terms at position 0 to 63 are left out": lambda: reduce(X[:, 64:].max(-1), "max"),
    "NaN leaks from hidden keys: keys 150-199": nan_in_padding,
    "include_self=false is ignored": scatter_with_original,
    # Which factor or parameter.
    "'d' is multiplied by 0.5": lambda: product(D / 2),
    "'d' is clamped: no value is below 0": lambda: product(np.maximum(D, 0)),
    "no magnitude is above 16": lambda: product(np.clip(D, -16, 16)),
    "rounded to f16 after every 16 products": narrow_accumulator,
    "'a' is read as u8": int8_product,
    "a head that is padded to a power of two": lambda: attention(attend(SCORES * (48 / 64) ** 0.5)),
    "wrong softcap: it acts as 3": lambda: attention(attend(3 * np.tanh(SCORES / 3)), softcap=6),
    "as by softcap=5": lambda: attention(attend(5 * np.tanh(SCORES / 5))),
    "it is added before the scale": lambda: attention(attend(SCORES + BIAS / 48**0.5), mask=BIAS),
    "2 splits, and their results are averaged": lambda: attention(halves(lambda a, b: (a + b) / 2)),
    "exp2 is used where exp is due": lambda: softmax(np.exp2(X) / np.exp2(X).sum(-1, keepdims=True)),
    "the value -1 takes part": lambda: reduce(np.maximum((X - 3.7).max(-1), -1), "max", X - 3.7),
    "negative values rank in reverse": lambda: reduce((X - 9).view(np.int32).max(-1).view(np.float32), "max", X - 9),
    "compared by magnitude": lambda: ("arg_compare", {"values": X, "index": abs(X).argmax(-1)}),
    # Where values went.
    "number i holds what is due at i + 8": lambda: product(np.roll(D, -8, 0)),
    "bit 0 taken from bit 1, bit 1 taken from bit 0": lambda: product(
        D.reshape(64, 12, 2, 2).swapaxes(2, 3).reshape(D.shape)
    ),
    "i modulo 32": lambda: product(D[np.arange(64) % 32]),
    "stored at an offset": lambda: product(np.roll(D.ravel(), 5).reshape(D.shape)),
    "its rows lie 56 elements apart, not 48": lambda: product(
        np.pad(D, ((0, 0), (0, 8))).ravel()[: D.size].reshape(D.shape)
    ),
    "each 8 x 8 tile of 'd' is transposed": lambda: product(
        D.reshape(8, 8, 6, 8).transpose(0, 3, 2, 1).reshape(D.shape)
    ),
    "'a' at k is paired with 'b' at k xor 4": lambda: product(A64 @ B64[K ^ 4]),
    "'a' is read with a wrong stride": lambda: product(A64.ravel()[np.arange(64)[:, None] * 48 + K] @ B64),
    "the values come from the wrong key head: the kernel takes number 0": lambda: attention(
        attend(values=V[:, [0, 0]])
    ),
    "key j gets the value of key j xor 1": lambda: attention(attend(values=V[:, :, K ^ 1])),
    "where k = 96 to 127 is due, 'b' is read at 32 to 63": lambda: product(A64 @ changed(B64, np.s_[96:128], B[32:64])),
    "where key 192 to 199 is due, the key and the value are read at 128 to 135": lambda: attention(
        attend(SCORES[..., K - 64 * (K >= 192)], V[:, :, K - 64 * (K >= 192)])
    ),
    "index i gets update i xor 1": lambda: scatter(K >= 0, SLOTS[K ^ 1]),
    "never written, or it was cleared; only in rows 48-63": lambda: product(changed(D, np.s_[48:], 0)),
    # Where it happens.
    "only in elements 2000 to 3071 of the 3072 in memory": lambda: product(
        np.where(np.arange(D.size) < 2000, D.ravel(), 0).reshape(D.shape)
    ),
    "keys 0 to 15 are left out; only in batch 1 and head 3": lambda: attention(
        changed(attend(), np.s_[1, 3], hiding(K < 16)[1, 3])
    ),
    "k = 0 to 15 is transposed; only in rows 16-31": lambda: product(
        changed(A64, np.s_[16:32, :16], A64[16:32, :16].T) @ B64
    ),
    "only the keys up to number query; only in batch 1 and head 2": misaligned_in_one_head,
}

# These have no cause that can be confirmed.
CLUES: dict[str, Callable[[], Dump]] = {
    "the row's largest value is": unguarded_softmax,
    "as if the one of the products at k = 5 were left out": lambda: product(
        changed(D, (3, 4), weighed(K != 5)[3, 4]), np.float32
    ),
    "1 of the 3072 elements": lambda: product(changed(D, (3, 4), 99)),
    "they keep to no part of any axis": lambda: product(D + normal(64, 48) * (normal(64, 48) > 0)),
}


def explained(dump: Dump) -> Any:  # noqa: ANN401
    return conform.explain(dump[0], **dump[1]).data["explanation"]


@pytest.mark.parametrize("cause", FAULTS)
def test_the_cause_is_inferred(cause: str) -> None:
    found = explained(FAULTS[cause]())
    assert found["finding"] == "fault" and cause in found["summary"], found


@pytest.mark.parametrize("clue", CLUES)
def test_what_cannot_be_confirmed_is_only_described(clue: str) -> None:
    found = explained(CLUES[clue]())
    assert found["finding"] == "unknown" and clue in "\n".join(found["details"]), found
    assert "not contiguous" not in str(found)


# What must be said of each dump that stands for a public report.
REPORTS = {
    "merge-two-empty": "-Inf is subtracted from -Inf",
    "scatter-padding-lanes-add": "11 times 0.25",
    "mma-register-twice": "slot 2 of 'a' is given in place of slot 1",
    "rdna4-tiles-transposed": "each 16 x 16 tile of 'd' is transposed",
    "reduce-inactive-read-as-zero": "the value 0 takes part",
    "argmax-race": "may come from a race",
    "rdna3-f16-accumulator-slots": "the odd rows are zero",
    "atomic-max-negative-zero": "-0 loses",
    "sink-counted-twice": "key 96, the last, is counted twice",
    "window-one-key-short": "one early key too few",
    "fp8-kv-scales-ignored": "k_scale and v_scale",
    "empty-row-finite-lse": "in place of -Inf",
    "softcap-after-mask": "the softcap is applied after the mask",
    "softcap-dropped": "softcap is ignored",
    "varlen-boundaries-ignored": "the mask is ignored",
    "silent-tf32": "cut to tf32",
    "f16-accumulator-overflow": "and it overflows",
    "attention-f16-despite-f32": "a 16-bit accumulator",
    "fp8-short-accumulator": "a short accumulator",
    "argmax-starts-at-tiny-positive": "the smallest normal f32",
    "nothing-written": "never written",
    "five-percent-high": "multiplied by 1.05",
    "split-overwrites": "each of 4 splits overwrote",
    "one-tile-misses-a-block": "k = 64 to 95 are left out; only in rows 0-31 and columns 32-63",
    "rounded-before-bias": "rounded to f16 before 'c' is added",
    "middle-page-skipped": "keys 128 to 191 are left out",
    "page-tails-skipped": "keys 128 to 191 of every 192 are left out",
    "causal-row-divided-by-group": "only the keys up to number query / 4",
    "window-last-partition-lost": "272 to 278, which are the sequence's last page, are left out; only in sequence 1",
    "nan-values-outside-window": "NaN leaks from hidden keys",
    "scale-column-stride-ignored": "takes element row + block, where row + block * 16 is due",
    "index-add-rounds-every-step": "rounded to bf16 after every update, in an unknown order",
    "paged-prefill-out.safetensors:last_page": "the last page is dropped",
    "paged-decode-out.safetensors:first_key": "key 0, the first, is left out",
    "softmax-out.safetensors:half": "half of the divisor's terms",
}
ACCEPTANCE = Path(__file__).parents[3] / "shared" / "acceptance"


@pytest.mark.skipif(not ACCEPTANCE.is_dir(), reason="the outside data in ../shared is absent")
@pytest.mark.parametrize("name", REPORTS)
def test_faults_from_outside_are_named(name: str) -> None:
    tables = ACCEPTANCE.glob("attention-forms/commands.tsv" if ":" in name else "causes*/causes.tsv")
    table = next(table for table in tables if name in table.read_text())
    rows = csv.reader(table.read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
    words = next(shlex.split(field)[1:] for row in rows for field in row if name in field)
    command = [os.environ["CONFORM_PROGRAM"], "explain", *words]
    assert REPORTS[name] in subprocess.run(command, cwd=table.parent, capture_output=True, text=True).stdout
