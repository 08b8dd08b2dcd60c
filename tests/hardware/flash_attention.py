"""Answers flash-attention.yaml with PyTorch's flash attention backend."""

import torch
from on_gpu import serve
from torch.nn.attention import SDPBackend, sdpa_kernel

from conform.serving import Step


def attend(step: Step) -> torch.Tensor:
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        return torch.nn.functional.scaled_dot_product_attention(
            step.inputs["query"], step.inputs["key"], step.inputs["value"], is_causal=step.attrs["causal"] == "top_left"
        )


if __name__ == "__main__":
    serve(attend, "flash attention")
