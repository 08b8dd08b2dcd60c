"""Answers triton-attention.yaml with a flash attention kernel of the usual form, and keeps its PTX in KEEP_KERNELS."""

import math
import os
from pathlib import Path

import torch
import triton
import triton.language as tl
from on_gpu import serve

from conform.serving import Step

BLOCK_ROWS = 64


def attention(
    query: tl.tensor,
    key: tl.tensor,
    value: tl.tensor,
    result: tl.tensor,
    length: tl.tensor,
    exponent_scale: tl.tensor,
    head_size: tl.constexpr,
    block_rows: tl.constexpr,
    kv_tile: tl.constexpr,
    causal: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * block_rows + tl.arange(0, block_rows)
    places = tl.program_id(1) * length * head_size + tl.arange(0, head_size)[None, :]
    q = tl.load(query + places + rows[:, None] * head_size, mask=rows[:, None] < length, other=0)
    row_max = tl.full([block_rows], -float("inf"), tl.float32)
    row_sum = tl.zeros([block_rows], tl.float32)
    total = tl.zeros([block_rows, head_size], tl.float32)
    for first in range(0, length, kv_tile):
        keys = first + tl.arange(0, kv_tile)
        k = tl.load(key + places + keys[:, None] * head_size, mask=keys[:, None] < length, other=0)
        v = tl.load(value + places + keys[:, None] * head_size, mask=keys[:, None] < length, other=0)
        visible = keys[None, :] < length
        if causal:
            visible = visible & (keys[None, :] <= rows[:, None])
        scores = tl.where(visible, tl.dot(q, tl.trans(k)) * exponent_scale, -float("inf"))
        new_max = tl.maximum(row_max, tl.max(scores, 1))
        weights = tl.exp2(scores - new_max[:, None])
        factor = tl.exp2(row_max - new_max)
        row_sum = row_sum * factor + tl.sum(weights, 1)
        total = tl.dot(weights.to(v.dtype), v, total * factor[:, None])
        row_max = new_max
    tl.store(result + places + rows[:, None] * head_size, total / row_sum[:, None], mask=rows[:, None] < length)


kernel = triton.jit(attention)


def exponent_scale(scale: float) -> float:
    """In f32, as Triton's tutorial computes it."""
    return float(torch.tensor(scale) * torch.tensor(math.log2(math.e)))


def attend(step: Step) -> torch.Tensor:
    query, key, value = (step.inputs[name] for name in ("query", "key", "value"))
    batch, heads, length, head_size = query.shape
    result = torch.empty_like(query)
    constants = (head_size, BLOCK_ROWS, step.attrs["kv_tile"], step.attrs["causal"] == "top_left")
    compiled = kernel[triton.cdiv(length, BLOCK_ROWS), batch * heads](
        query, key, value, result, length, exponent_scale(step.attrs["scale"]), *constants, num_stages=2
    )
    if folder := os.environ.get("KEEP_KERNELS"):
        name = "-".join(map(str, ["attention", query.dtype, length, *constants]))
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, f"{name}.ptx").write_text(compiled.asm["ptx"])
    return result


if __name__ == "__main__":
    serve(attend, f"Triton {triton.__version__}")
