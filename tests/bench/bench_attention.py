"""Attention at model sizes, against sgemm on as many products and PyTorch's f64 kernel."""

from typing import Any

from timing import Mapping, Timer, normal, report, time_torch

HEADS, LENGTH, SIZE = 8, 4096, 128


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
    report("flash2, one token x 32,768 keys", decode, "memcpy of K, V", timer.memcpy(4 * HEADS * 32768 * SIZE))
