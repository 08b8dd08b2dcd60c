"""Compiles the tests' Triton kernels into tests/hardware/ptx/, for executor.yaml there. It prints their launches."""

import os
import re
import sys
from pathlib import Path

HARDWARE = Path(__file__).parents[1] / "hardware"
os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
sys.path.append(str(HARDWARE))


def main() -> None:
    import torch
    import triton_attention
    import triton_kernels
    from triton.tools.tensor_descriptor import TensorDescriptor

    import conform

    half, single = torch.zeros(256, 256).half(), torch.zeros(256, 256)
    maps = [TensorDescriptor.from_tensor(each, [64, 64]) for each in (half, half, single)]
    with conform.emulate("H100"):
        compiled = {
            "described_product": triton_kernels.described_product[1,](*maps, 208),
            "attention": triton_attention.kernel[1,](half, half, half, half, 200, 0.5, 64, 64, 64, True),
            "softmax": triton_kernels.softmax[1,](single, single, 1000, 1024),
        }
    for name, kernel in compiled.items():
        # Drivers refuse a later version than their own, and these kernels need nothing past CUDA 12.7.
        text = re.sub(r"\.version \S+", ".version 8.6", re.sub(r"\s*//.*", "", kernel.asm["ptx"]))
        (HARDWARE / "ptx" / f"{name}.ptx").write_text(text.lstrip())
        print(f"{name}: shared: {kernel.metadata.shared}")


if __name__ == "__main__":
    main()
