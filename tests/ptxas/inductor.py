"""Writes the PTX of the Triton kernels that torch.compile makes of some models and their gradients.

    inductor.py FOLDER

Without a GPU, Inductor still writes Triton for CPU tensors. Its kernels are compiled for CUDA here, and never run.
"""

import re
import runpy
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import torch._inductor.async_compile
import torch._inductor.config
import torch.nn.functional as F
import torch.utils._triton
import triton
from torch import nn
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

TARGETS = (80, 90, 100, 120)
Example = tuple[Callable[..., Any], list[tuple[int, ...]]]


def rotate(x: torch.Tensor, angle: torch.Tensor) -> torch.Tensor:
    low, high = x.chunk(2, -1)
    return x * angle.cos() + torch.cat([-high, low], -1) * angle.sin()


def adam(weight: torch.Tensor, gradient: torch.Tensor, mean: torch.Tensor, square: torch.Tensor) -> object:
    mean, square = mean.lerp(gradient, 0.1), square * 0.999 + 0.001 * gradient * gradient
    return weight * 0.9999 - 1e-3 * (mean / 0.271) / ((square / 0.003).sqrt() + 1e-8), mean, square


def examples() -> Iterator[Example]:
    rows, image = (24, 1000), (4, 8, 14, 14)
    yield nn.TransformerEncoderLayer(96, 4, 200, 0.0, "gelu"), [(10, 3, 96)]
    yield nn.Sequential(nn.BatchNorm2d(8), nn.SiLU(), nn.AvgPool2d(3, 2, 1), nn.GroupNorm(2, 8), nn.Mish()), [image]
    yield nn.Sequential(nn.RMSNorm(1000), nn.GELU("tanh"), nn.LayerNorm(1000), nn.LogSoftmax(-1)), [rows]
    yield (lambda x: F.interpolate(x, scale_factor=1.7, mode="bicubic")), [image]
    yield (lambda x: F.interpolate(x, scale_factor=2.3, mode="bilinear")), [image]
    yield (lambda x, y: F.silu(x) * y + x / 3), [rows] * 2
    yield (lambda x, y: F.cosine_similarity(x, y) + F.smooth_l1_loss(x, y) + x.var(-1)), [rows] * 2
    yield (lambda x, y: F.binary_cross_entropy_with_logits(x, y) + F.kl_div(x, y, reduction="sum")), [rows] * 2
    yield (lambda x, y: (x * y).cumsum(-1) + F.softplus(x) + F.elu(y) + F.hardswish(x)), [rows] * 2
    yield rotate, [(6, 40, 64), (40, 64)]
    yield adam, [rows] * 4


def sources() -> list[tuple[str, str]]:
    found = []

    class Idle:
        def run(self, *arguments: object, **options: object) -> None: ...

    def keep(self: object, name: str, source: str, **options: object) -> Idle:
        found.append((name, source))
        return Idle()

    torch._inductor.async_compile.AsyncCompile.triton = keep
    torch.utils._triton.triton_hash_with_backend = lambda: "none"
    torch._inductor.config.cpu_backend = "triton"
    torch._inductor.config.force_disable_caches = True
    for number, (function, shapes) in enumerate(examples()):
        dtype = [torch.float32, torch.bfloat16][number % 2]
        inputs = [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]
        result = torch.compile(function.to(dtype) if isinstance(function, nn.Module) else function)(*inputs)
        (result[0] if isinstance(result, tuple) else result).sum().backward()
    return found


def compile_source(name: str, source: str, sm: int, folder: Path) -> str:
    """Inductor's decorator would choose the blocks by timing. Its signature and its sizes serve here."""
    settings: dict[str, Any] = {}

    def note(**given: object) -> Callable[[Any], Any]:
        settings.update(given)
        return lambda kernel: kernel

    path = folder / f"{name}-{sm}.py"
    path.write_text(
        re.sub(r"@triton_heuristics\.\w+", "@note", source).replace("triton_helpers.set_driver_to_cpu()", "")
    )
    kernel, meta = runpy.run_path(str(path), {"note": note})[name], settings["triton_meta"]
    blocks = {"XBLOCK": 512 if len(settings["size_hints"]) == 1 else 8, "YBLOCK": 32, "R0_BLOCK": 256, "R1_BLOCK": 8}
    constants = meta["constants"] | {block: size for block, size in blocks.items() if block in meta["signature"]}
    specialised = ASTSource(kernel, meta["signature"], constants, meta["configs"][0])
    options = {"enable_fp_fusion": meta["enable_fp_fusion"]}
    return str(triton.compile(specialised, GPUTarget("cuda", sm, 32), options).asm["ptx"])


if __name__ == "__main__":
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    for number, (name, source) in enumerate(sources()):
        (out / f"{number}.ptx").write_text(compile_source(name, source, TARGETS[number % len(TARGETS)], out))
