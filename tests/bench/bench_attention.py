"""Attention at model sizes, against sgemm on as many products and PyTorch's f64 kernel."""

import math
from typing import Any

from timing import Mapping, Timer, Timing, normal, report, time_torch

HEADS, LENGTH, SIZE = 8, 4096, 128
BACKWARD_INPUTS = ("query", "key", "value", "output", "grad_output")


def attention(target: str, heads: int, queries: int, keys: int, **attrs: object) -> Mapping:
    lengths = {"query": queries, "key": keys, "value": keys}
    inputs = {name: normal("bf16", [1, heads, n, SIZE], seed) for seed, (name, n) in enumerate(lengths.items())}
    return {"target": target, "op": "attention", "attrs": attrs, "inputs": inputs}


def run(timer: Timer) -> None:
    def sgemm(heads: int, queries: int, keys: int) -> float:
        return timer.sgemm(2048, 2048, 2048)[0] * 2 * heads * queries * keys * SIZE / 2048**3

    def sdpa(torch: Any, values: Any) -> Any:  # noqa: ANN401
        key, value = torch.randn_like(values), torch.randn_like(values)
        return lambda: torch.nn.functional.scaled_dot_product_attention(values, key, value)

    shape = (HEADS, LENGTH, LENGTH)
    full = timer.case(attention("sm_90", *shape, recipe="flash2"), 2)
    report("flash2, sm_90, bf16", full, "sgemm", sgemm(*shape), 6)
    report("flash2, sm_90, bf16", full, "f64 sdpa", time_torch("f64", [1, HEADS, LENGTH, SIZE], sdpa), 1.3)
    causal = timer.case(attention("sm_90", *shape, recipe="flash2", causal="top_left"), 2)
    report("flash2, causal", causal, "not causal", full.seconds, 0.6)
    report("iree, ieee, bf16", timer.case(attention("ieee", *shape), 2), "sgemm", sgemm(*shape), 6)
    for recipe, target in (("flash2", "sm_90"), ("iree", "ieee")):
        long = timer.case(attention(target, 1, 1024, 40960, recipe=recipe), 1)
        report(f"{recipe}, 1024 queries x 40,960 keys", long, "sgemm", sgemm(1, 1024, 40960))
    decode = timer.case(attention("sm_90", HEADS, 1, 32768, recipe="flash2"), 3)
    report("flash2, one token x 32,768 keys", decode, "memcpy of K, V", timer.memcpy(4 * HEADS * 32768 * SIZE), 5)


def integers(data: object) -> Mapping:
    return {"dtype": "i32", "data": data}


def backward(heads: int, length: int) -> Mapping:
    inputs = {name: normal("bf16", [1, heads, length, SIZE], seed) for seed, name in enumerate(BACKWARD_INPUTS)}
    inputs["lse"] = {"dtype": "f32", "shape": [1, heads, length], "fill": math.log(length) + 0.5}
    return {"target": "sm_90", "op": "attention_backward", "attrs": {"causal": "top_left"}, "inputs": inputs}


def run_forms(timer: Timer) -> None:
    """Four causal sequences of 2,048 tokens, in each form."""
    count, length, heads, page = 4, 2048, 4, 16

    def form(query: list[int], cache: list[int], attrs: Mapping, **more: Mapping) -> Timing:
        shapes = {"query": query, "key": cache, "value": cache}
        inputs = {
            name: normal("bf16", [*shape, heads, SIZE], seed) for seed, (name, shape) in enumerate(shapes.items())
        }
        attrs = {"recipe": "flash2", "causal": "bottom_right", **attrs}
        return timer.case({"target": "sm_90", "op": "attention", "attrs": attrs, "inputs": inputs | more}, 3)

    dense = form([count, length], [count, length], {"layout": "bshd"}).seconds
    tokens, offsets = count * length, integers([i * length for i in range(count + 1)])
    table: Mapping = {"dtype": "i32", "shape": [count, length // page], "random": {"dist": "permutation"}}
    report("packed", form([tokens], [tokens], {}, cu_seqlens_q=offsets), "dense", dense, 1.2)
    paged = form([tokens], [tokens // page, page], {}, cu_seqlens_q=offsets, block_table=table)
    report("packed and paged", paged, "dense", dense, 1.2)
    for shape in ((HEADS, LENGTH), (1, 32768)):
        forward = timer.case(attention("sm_90", shape[0], shape[1], shape[1], recipe="flash2", causal="top_left"), 1)
        report(
            f"backward, causal, {shape[0]} x {shape[1]}",
            timer.case(backward(*shape), 1),
            "forward",
            forward.seconds,
            3.5,
        )
