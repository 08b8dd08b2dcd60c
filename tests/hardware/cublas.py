"""Answers cublas.yaml with the products that PyTorch hands to cuBLAS."""

import torch
from on_gpu import serve

from conform.serving import Step


def multiply(step: Step) -> torch.Tensor:
    a, b = step.inputs["a"], step.inputs["b"]
    return torch.matmul(a, b.mT if step.attrs["transpose_b"] else b)


if __name__ == "__main__":
    # The cases allow any order of summation, but no partial sum that is rounded to 16 bits.
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    serve(multiply, f"cuBLAS of CUDA {torch.version.cuda}")
