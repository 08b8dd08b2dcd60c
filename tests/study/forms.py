"""Serving's forms of attention, the backward pass and their companions: seeded calls, with right and wrong answers."""

import importlib
import importlib.util
import random
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import problems
from problems import DTYPES, Array

import conform

Tensors = dict[str, Any]


@dataclass
class Call:
    op: str
    arguments: Tensors
    answer: Callable[[str], Tensors]  # Takes a fault, or "" for none.

    def __str__(self) -> str:
        return f"{self.op} {[(name, getattr(value, 'shape', value)) for name, value in self.arguments.items()]}"

    def check(self, answer: Tensors) -> str:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                report = conform.assert_conforms(self.op, inconclusive="warn", **self.arguments, **answer)
        except AssertionError:
            return "fail"
        return "pass" if report else "inconclusive"


def rounded(array: Array, dtype: str) -> Array:
    return array.astype(DTYPES[dtype]).astype(np.float32)


def scores_of(query: Array, key: Array, options: Tensors) -> tuple[Array, Any]:
    """For [heads, length, size] in f32. Gives the scores, and their derivatives by the products."""
    scale, cap = np.float32(query.shape[-1] ** -0.5), options.get("softcap")
    scores = query @ key.mT * scale
    slopes = scale * (1 - np.tanh(scores / cap) ** 2) if cap else scale
    scores = cap * np.tanh(scores / cap) if cap else scores
    ahead = np.arange(key.shape[1]) - np.arange(query.shape[1])[:, None] - (key.shape[1] - query.shape[1])
    if "alibi_slopes" in options:
        scores = scores - options["alibi_slopes"][:, None, None] * abs(ahead).astype(np.float32)
    hidden = (ahead > 0) & ("causal" in options) | (ahead < -options.get("window", [10**9])[0])
    return np.where(hidden, -np.inf, scores), slopes


def attend(query: Array, key: Array, value: Array, dtype: str, options: Tensors) -> tuple[Array, Array]:
    scores = scores_of(query, key, options)[0]
    sinks = options.get("sinks", np.full(len(query), -np.inf, np.float32))[:, None, None]
    top = np.nan_to_num(np.maximum(scores.max(-1, keepdims=True, initial=-np.inf), sinks), neginf=0)
    weights = np.exp(scores - top)
    sums = weights.sum(-1, keepdims=True) + np.exp(sinks - top)
    return rounded(weights, dtype) @ value / np.where(sums > 0, sums, 1), (top + np.log(sums))[..., 0]


def draw_options(choose: random.Random, heads: int) -> Tensors:
    slopes = (2.0 ** (-8 * np.arange(1, heads + 1) / heads)).astype(np.float32)
    options = {"causal": "bottom_right", "softcap": 20.0, "alibi_slopes": slopes, "window": [choose.randrange(99), -1]}
    kept = {name: value for name, value in options.items() if choose.random() < (0.6 if name == "causal" else 0.2)}
    return kept | ({"diagonal": "bottom_right"} if "window" in kept else {})


def draw_operands(choose: random.Random, dtype: str, family: str, lengths: tuple[int, int], group: int) -> list[Array]:
    """Query, key and value as [heads, length, size], with two key heads."""
    numbers, size = np.random.default_rng(choose.getrandbits(32)), choose.choice((32, 64, 80))
    query = problems.draw(numbers, family, (2 * group, lengths[0], size)) * (8 if family == "peaked" else 1)
    key, value = problems.draw(numbers, family, (2, 2, lengths[1], size))
    if family == "repeated":
        key, value = key[:, np.arange(lengths[1]) % 3], value[:, np.arange(lengths[1]) % 3]
    if family == "sink":
        query[..., 0], key[:, 0, 0] = 8, 10
    value = value * {"tiny": 2.0**-14, "huge": 16}.get(family, 1)
    return [rounded(array, dtype) for array in (query, key, value)]


def serving(choose: random.Random, dtype: str, family: str) -> Call:
    group, page = choose.choice((1, 4)), choose.choice((1, 16, 64))
    queries = np.cumsum([0, choose.choice((1, 40)), 0, choose.choice((1, 9))])
    lengths = [max(int(2 ** choose.uniform(3, 11)), 40) for _ in range(3)]
    keys = np.cumsum([0, *lengths])
    query, key, value = draw_operands(choose, dtype, family, (queries[-1], keys[-1]), group)
    options = draw_options(choose, 2 * group)
    if choose.random() < 0.5:
        options["sinks"] = np.linspace(-1, 6, 2 * group, dtype=np.float32)
    is_fp8 = dtype != "f32" and family != "tiny" and choose.random() < 0.5
    scales = {"k_scale": 0.37, "v_scale": 1.9} if is_fp8 else {}
    cache = [array.astype(DTYPES["f8e4m3fn" if is_fp8 else dtype]) for array in (key, value)]
    arguments = options | scales | {"query": query.swapaxes(0, 1).astype(DTYPES[dtype]), "cu_seqlens_q": queries}
    if choose.random() < 0.5:
        arguments |= {"key": cache[0].swapaxes(0, 1), "value": cache[1].swapaxes(0, 1), "cu_seqlens_k": keys}
    else:
        table = np.random.default_rng(page).permutation(3 * -(-max(lengths) // page)).reshape(3, -1)
        slots = np.concatenate([(table[i, :, None] * page + np.arange(page)).ravel()[: lengths[i]] for i in range(3)])
        for name, array in zip(("key", "value"), cache, strict=True):
            pages = np.full((table.size * page, *array.shape[::2]), np.nan, array.dtype)
            pages[slots] = array.swapaxes(0, 1)
            arguments[name] = pages.reshape(table.size, page, *pages.shape[1:])
        arguments |= {"block_table": table, "kv_length": np.array(lengths)}
    rounds_cache = dtype if choose.random() < 0.5 else "f32"

    def answer(fault: str) -> Tensors:
        own = {name: value for name, value in options.items() if f"{name} ignored" != fault}
        factors = [
            np.float32(1 if f"{name} ignored" == fault else scales.get(name, 1)) for name in ("k_scale", "v_scale")
        ]
        both = [
            rounded(array.astype(np.float32) * factor, rounds_cache).repeat(group, 0)
            for array, factor in zip(cache, factors, strict=True)
        ]
        parts = []
        for i in range(3):
            seen = slice(0 if fault == "boundaries ignored" else keys[i], keys[i + 1])
            parts.append(attend(query[:, queries[i] : queries[i + 1]], both[0][:, seen], both[1][:, seen], dtype, own))
        output, lse = (np.concatenate(arrays, 1) for arrays in zip(*parts, strict=True))
        return {"out": output.swapaxes(0, 1).astype(DTYPES[dtype])} | ({} if fault else {"lse": lse.astype(np.float32)})

    return Call("attention", arguments, answer)


def torch_gradients(operands: list[Array], gradient: Array, dtype: str, is_flash: bool, causal: bool) -> Tensors:
    torch, backends = importlib.import_module("torch"), importlib.import_module("torch.nn.attention")
    kind = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}[dtype]
    leaves = [torch.tensor(array[None]).to(kind).requires_grad_() for array in operands]
    with backends.sdpa_kernel(backends.SDPBackend.FLASH_ATTENTION if is_flash else backends.SDPBackend.MATH):
        output = torch.nn.functional.scaled_dot_product_attention(*leaves, is_causal=causal, enable_gqa=True)
    output.backward(torch.tensor(gradient[None]).to(kind))
    tensors = dict(zip(("output", "dq", "dk", "dv"), (output.detach(), *(leaf.grad for leaf in leaves)), strict=True))
    return {name: tensor[0].float().numpy().astype(DTYPES[dtype]) for name, tensor in tensors.items()}


def backward(choose: random.Random, dtype: str, family: str) -> Call:
    group, queries = choose.choice((1, 3)), int(2 ** choose.uniform(3, 9.5))
    by_torch = choose.random() < 0.4 and importlib.util.find_spec("torch")
    keys = queries if by_torch or choose.random() < 0.5 else int(2 ** choose.uniform(3, 10))
    operands = draw_operands(choose, dtype, family, (queries, keys), group)
    query, key, value = operands[0], operands[1].repeat(group, 0), operands[2].repeat(group, 0)
    options = {
        name: value for name, value in draw_options(choose, 2 * group).items() if name == "causal" or not by_torch
    }
    gradient = rounded(problems.draw(np.random.default_rng(keys), family, query.shape), dtype)
    output, lse = attend(query, key, value, dtype, options)
    theirs = torch_gradients(operands, gradient, dtype, choose.random() < 0.6, bool(options)) if by_torch else {}
    output = theirs.pop("output").astype(np.float32) if theirs else rounded(output, dtype)
    names = ("query", "key", "value", "output", "dout")
    arguments = {
        name: array.astype(DTYPES[dtype]) for name, array in zip(names, (*operands, output, gradient), strict=True)
    }

    def answer(fault: str) -> Tensors:
        if theirs and not fault:
            return theirs
        scores, slopes = scores_of(query, key, options)
        weights = np.exp(scores - np.nan_to_num(lse, neginf=0)[..., None])
        sums = (gradient * output).sum(-1, keepdims=True)
        steps = weights * (gradient @ value.mT - (np.roll(sums, 1, 1) if fault == "stale row sums" else sums))
        steps = rounded(steps * slopes, dtype)
        parts = [
            rounded(left.mT @ right, dtype) for left, right in ((steps, query), (rounded(weights, dtype), gradient))
        ]
        dk, dv = (
            part[::group] if fault == "group not summed" else part.reshape(2, group, keys, -1).sum(1) for part in parts
        )
        dq = steps[..., :-1] @ key[:, :-1] if fault == "last key dropped" else steps @ key
        return {name: array.astype(DTYPES[dtype]) for name, array in {"dq": dq, "dk": dk, "dv": dv}.items()}

    return Call("attention_backward", arguments | options | {"lse": lse.astype(np.float32)}, answer)


def companion(choose: random.Random, dtype: str, family: str) -> Call:
    numbers, op = np.random.default_rng(choose.getrandbits(32)), choose.choice(("softmax", "reduce", "lse_merge"))
    length = 64 if op == "lse_merge" else int(2 ** choose.uniform(2, 15))
    first, second = rounded(problems.terms(numbers, family, (2, 24, length)), dtype)
    lses = numbers.normal(5, 3, (2, 24, 1)).astype(np.float32)
    arguments: Tensors = {"value": first.astype(DTYPES[dtype])} | ({"accumulator": "f32"} if op == "reduce" else {})
    if op == "lse_merge":
        arguments = {
            "output_a": arguments["value"],
            "output_b": second.astype(DTYPES[dtype]),
            "lse_a": lses[0],
            "lse_b": lses[1],
        }

    def answer(fault: str) -> Tensors:
        kept = slice(length * 7 // 8 if fault == "tail dropped" else None)
        if op == "reduce":
            return {"out": first[:, kept].sum(-1).astype(DTYPES[dtype])}
        if op == "softmax":
            weights = np.exp(first - first.max(-1, keepdims=True))
            return {"out": (weights * (1 / weights[:, kept].sum(-1, keepdims=True))).astype(DTYPES[dtype])}
        share = 1 / (1 + (np.exp2 if fault == "base 2" else np.exp)(lses[1] - lses[0]))
        return {"out": (share * first + (1 - share) * second).astype(DTYPES[dtype]), "lse": np.logaddexp(*lses)}

    return Call(op, arguments, answer)


Maker = Callable[[random.Random, str, str], Call]
FAULTS: dict[Maker, tuple[str, ...]] = {
    serving: ("sinks ignored", "alibi_slopes ignored", "k_scale ignored", "v_scale ignored", "boundaries ignored"),
    backward: ("stale row sums", "group not summed", "last key dropped"),
    companion: ("tail dropped", "base 2"),
}
