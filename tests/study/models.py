"""Kernels written in numpy, which share nothing with the interpreter. Each can be given a fault."""

import random
from typing import Any

import numpy as np
from problems import DTYPES, Array, Problem

# With the id by which `conform explain` should name each; None where it knows no such fault.
ATTENTION_FAULTS = {
    "padding unmasked": "unmasked_tail",
    "last key dropped": "dropped_tail",
    "last tile dropped": "dropped_tail",
    "causal off by one": "causal_off_by_one",
    "other causal alignment": "causal_alignment",
    "scale missing": "wrong_scale",
    "scale off by 1%": "wrong_scale",
    "no rescale": "missing_rescale",
    "result truncated": "truncation",
    "16-bit accumulator": "16_bit_accumulator",
    "one element off by 10%": None,
    "two rows swapped": "moved",
}
MATMUL_FAULTS = {
    "last k dropped": "dropped_tail",
    "fragments transposed": "transposed_fragment",
    "one fragment transposed": "transposed_fragment",
    "result truncated": "truncation",
    "16-bit accumulator": "16_bit_accumulator",
}
SCATTER_FAULTS = {
    "one update lost": "lost_updates dropped_tail",  # It is the last one.
    "half the updates lost": "lost_updates",
    "an update added twice": "wrong_weights",
}
TILE = 64


def finish(exact: Array, dtype: str, fault: str = "") -> Array:
    result: Array = exact.astype(DTYPES[dtype])
    if fault == "result truncated" and dtype != "f32":
        result = (result.view(np.uint16) - (abs(result.astype(np.float64)) > abs(exact))).view(result.dtype)
    return result


def scores(problem: Problem, working: Any, fault: str = "") -> Array:  # noqa: ANN401
    query, key = (problem.inputs[name].astype(working) for name in ("query", "key"))
    attrs, mask = problem.attrs, problem.inputs.get("mask")
    scale = attrs.get("scale", query.shape[-1] ** -0.5)
    s: Array = query @ key.swapaxes(-1, -2) * {"scale missing": 1, "scale off by 1%": scale * 1.01}.get(fault, scale)
    if "softcap" in attrs:
        s = attrs["softcap"] * np.tanh(s / attrs["softcap"])
    if mask is not None:
        s = np.where(mask, s, -np.inf) if mask.dtype == bool else s + mask
    queries, keys = s.shape[-2:]
    bottom_right = (attrs.get("causal") == "bottom_right") != (fault == "other causal alignment")
    ahead = np.arange(keys) - np.arange(queries)[:, None] - (keys - queries) * bottom_right
    before, after = attrs.get("window", (np.inf, (fault == "causal off by one") if "causal" in attrs else np.inf))
    return np.where((-before <= ahead) & (ahead <= after), s, -np.inf).astype(working)


def plain_attention(problem: Problem, working: Any, rounds_weights: bool = False) -> Array:  # noqa: ANN401
    """The softmax is normalised before the second product."""
    s = scores(problem, working)
    weights = np.exp(s - s.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    if rounds_weights:
        weights = weights.astype(DTYPES[problem.dtype]).astype(working)
    return finish(weights @ problem.inputs["value"].astype(working), problem.out_dtype)


def tiled_attention(problem: Problem, fault: str = "") -> Array:
    s, value = scores(problem, np.float32, fault), problem.inputs["value"].astype(np.float32)
    keys, narrow = s.shape[-1], DTYPES[problem.dtype]
    if fault == "padding unmasked":
        s = np.pad(s, [(0, 0)] * 3 + [(0, -keys % TILE)])
        value = np.pad(value, [(0, 0), (0, 0), (0, -keys % TILE), (0, 0)])
    end = {"last key dropped": keys - 1, "last tile dropped": (keys - 1) // TILE * TILE}.get(fault) or s.shape[-1]
    top: Array = np.full((*s.shape[:-1], 1), -1e30, np.float32)
    total, output = np.zeros_like(top), np.zeros((*s.shape[:-1], value.shape[-1]), np.float32)
    for first in range(0, end, TILE):
        tile = s[..., first : min(first + TILE, end)]
        old_top, top = top, np.maximum(top, tile.max(-1, keepdims=True))
        rescale, weights = 1 if fault == "no rescale" else np.exp(old_top - top), np.exp(tile - top)
        total, output = total * rescale + weights.sum(-1, keepdims=True), output * rescale
        for k in range(0, tile.shape[-1], 16):
            part = weights[..., k : k + 16].astype(narrow).astype(np.float32)
            output += part @ value[:, :, first + k : first + k + part.shape[-1]]
            if fault == "16-bit accumulator":
                output = output.astype(narrow).astype(np.float32)
    output /= total
    if fault == "one element off by 10%":
        output[0, 0, -1, 3] += 0.1 * np.sqrt(np.mean(output[0, 0, -1] ** 2))
    if fault == "two rows swapped":
        output[0, 0, [0, -1]] = output[0, 0, [-1, 0]]
    return finish(output, problem.out_dtype, fault)


def exact_matmul(problem: Problem) -> Array:
    a, b = (problem.inputs[name].astype(np.float64) for name in "ab")
    return finish(a @ b + problem.inputs.get("c", 0), problem.out_dtype)


def tiled_matmul(problem: Problem, fault: str = "", shuffle: random.Random | None = None) -> Array:
    a, b = (problem.inputs[name].astype(np.float32) for name in "ab")
    if "transposed" in fault:
        corners = [(i, k) for i in range(0, a.shape[0] - 15, 16) for k in range(0, a.shape[1] - 15, 16)]
        for i, k in corners[: 1 if fault.startswith("one") else None]:
            a[i : i + 16, k : k + 16] = a[i : i + 16, k : k + 16].T.copy()
    order = list(range(a.shape[1] - (fault == "last k dropped")))
    if shuffle:
        shuffle.shuffle(order)
    d = np.zeros((a.shape[0], b.shape[1]), np.float32) + problem.inputs.get("c", 0)
    for first in range(0, len(order), 16):
        d += a[:, order[first : first + 16]] @ b[order[first : first + 16]]
        if fault == "16-bit accumulator":
            d = d.astype(DTYPES[problem.dtype]).astype(np.float32)
    return finish(d, problem.out_dtype, fault)


def split_matmul(problem: Problem, splits: int) -> Array:
    """Each part of K is summed in f32, and stored in the inputs' dtype."""
    a, b = (problem.inputs[name].astype(np.float32) for name in "ab")
    runs = np.array_split(np.arange(len(b)), splits)
    parts = [(a[:, run] @ b[run]).astype(DTYPES[problem.dtype]).astype(np.float32) for run in runs]
    return finish(np.add.reduce(np.array(parts)) + problem.inputs.get("c", 0), problem.out_dtype)


def split_attention(problem: Problem, splits: int) -> Array:
    """Each run of keys gives a normalised output in the inputs' dtype, and those are merged in f32."""
    s, value = scores(problem, np.float32), problem.inputs["value"].astype(np.float32)
    top = s.max(-1, keepdims=True)
    output, total = np.zeros((*s.shape[:-1], value.shape[-1]), np.float32), np.zeros_like(top)
    for run in np.array_split(np.arange(s.shape[-1]), splits):
        weights = np.exp(s[..., run] - top)
        share = weights.sum(-1, keepdims=True)
        part = np.where(share > 0, weights @ value[:, :, run] / share, 0).astype(DTYPES[problem.dtype])
        output, total = output + share * part.astype(np.float32), total + share
    return finish(output / total, problem.out_dtype)


def scatter(problem: Problem, order: Array, working: Any) -> Array:  # noqa: ANN401
    """Adds these updates one by one, rounding to `working` after each."""
    result = problem.inputs["original"].astype(working)
    np.add.at(result, problem.inputs["indices"][order], problem.inputs["updates"][order].astype(working))
    return finish(result, problem.out_dtype)


def faulty_scatter(problem: Problem, fault: str) -> Array:
    order = np.arange(len(problem.inputs["indices"]))[::-1]
    changed = {"one update lost": order[1:], "half the updates lost": order[::2]}
    if fault == "an update added twice":
        order = np.append(order, order[0])
    return scatter(problem, changed.get(fault, order), DTYPES[problem.dtype])


def reduction(problem: Problem, numbers: np.random.Generator, working: Any) -> Array:  # noqa: ANN401
    """A random tree, which is balanced or adds one lane at a time."""
    value = problem.inputs["value"]
    totals, balanced = list(value.T[numbers.permutation(value.shape[1])].astype(working)), numbers.random() < 0.5
    while len(totals) > 1:
        first, second = totals.pop(0), totals.pop(0)
        totals.insert(len(totals) if balanced else 0, first + second)
    return finish(np.broadcast_to(totals[0][:, None], value.shape), problem.out_dtype)
