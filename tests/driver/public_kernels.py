"""Launches public kernels on small tensors, so that `conform emulate --save` makes the launches of the GPU bundle."""

import importlib
from collections.abc import Callable

import torch
from torch import Tensor

# They share Triton's specialisations, so each kernel is compiled once for each dtype.
SHAPES = (3, 100), (7, 120), (18, 72), (33, 90), (5, 127)


def liger(module: str, name: str) -> Callable[..., Tensor]:
    return getattr(importlib.import_module(f"liger_kernel.ops.{module}"), name).apply  # type: ignore[no-any-return]


def operand(*shape: int, dtype: torch.dtype) -> Tensor:
    return torch.randn(shape, dtype=dtype, device="cuda", requires_grad=True)


def differentiate(result: Tensor | tuple[Tensor, ...]) -> None:
    first = result[0] if isinstance(result, tuple) else result
    first.backward(torch.randn_like(first))


def row_kernels(rows: int, width: int, dtype: torch.dtype) -> None:
    x, y, weight, bias = (operand(*shape, dtype=dtype) for shape in ((rows, width), (rows, width), (width,), (width,)))
    labels = torch.randint(width, [rows], device="cuda")
    differentiate(liger("rms_norm", "LigerRMSNormFunction")(x, weight, 1e-6))
    differentiate(liger("layer_norm", "LigerLayerNormFunction")(x, weight, bias, 1e-6))
    differentiate(liger("softmax", "LigerSoftmaxFunction")(x))
    differentiate(liger("sparsemax", "LigerSparsemaxFunction")(x, -1))
    differentiate(liger("swiglu", "LigerSiLUMulFunction")(x.clone(), y.clone()))
    differentiate(liger("geglu", "LigerGELUMulFunction")(x.clone(), y.clone()))
    differentiate(liger("kl_div", "LigerKLDivLossFunction")(x.log_softmax(1), y.detach().softmax(1)))
    differentiate(liger("cross_entropy", "LigerCrossEntropyFunction")(x.clone(), labels, None))


def linear_attention(length: int) -> None:
    query, key, value = (operand(1, length, 2, 32, dtype=torch.bfloat16) for _ in range(3))
    decay = torch.nn.functional.logsigmoid(operand(1, length, 2, dtype=torch.float32))
    ops = importlib.import_module("fla.ops.simple_gla")
    differentiate(ops.chunk_simple_gla(query, key, value, decay))


def main() -> None:
    torch.manual_seed(0)
    block = torch.compile(lambda x: (torch.nn.functional.gelu(x) * x.sin()).log_softmax(-1), dynamic=True)
    for rows, width in SHAPES:
        for dtype in torch.float32, torch.float16, torch.bfloat16:
            row_kernels(rows, width, dtype)
        differentiate(block(operand(rows, width, dtype=torch.float32)))
        linear_attention(width)


if __name__ == "__main__":
    main()
