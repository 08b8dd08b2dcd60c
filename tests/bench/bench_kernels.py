"""Triton kernels on the PTX executor, with its checks on. Each is timed in a process of its own, as this script."""

import ctypes
import importlib
import importlib.util
import json
import os
import subprocess
import sys
import timeit
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from timing import Timer, Timing, normal, report, time_torch

ROOT = Path(__file__).parents[2]
ELEMENTS = 1 << 23
# Each kernel's label, and its limit against PyTorch's f32 add.
ORDINARY = {
    "add": ("f32 add", 10),
    "swiglu": ("SwiGLU in bf16", 25),
    "rms_norm": ("RMSNorm in bf16, width 4096", 15),
    "add_rows": ("rows added by atomic_add", 25),
}


def prepare_ordinary(kernel: str, count: int) -> Callable[[], object]:
    torch, kernels = importlib.import_module("torch"), importlib.import_module("ordinary_kernels")
    x, y, out = torch.randn(3, count).to(torch.bfloat16 if kernel in ("swiglu", "rms_norm") else torch.float32)
    x, y, out, places = x.clone(), y.clone(), out.clone(), torch.randint(256, (count // 1024,), dtype=torch.int32)
    if kernel == "rms_norm":
        return lambda: kernels.rms_norm[count // 4096,](x, y[:4096], out, 4096)
    if kernel == "add_rows":
        return lambda: kernels.add_rows[count // 1024,](x, places, out, 1024)
    return lambda: getattr(kernels, kernel)[count // 1024,](x, y, out, count, 1024)


def prepare(kernel: str, size: int) -> Callable[[], object]:
    torch, kernels = importlib.import_module("torch"), importlib.import_module("triton_kernels")
    if kernel in ("product", "product_in_clusters"):
        blocks = 1 if kernel == "product" else 2
        (a, b), d = torch.randn(2, size, size).half(), torch.zeros(size, size)
        return lambda: kernels.product[size // 128, size // 128](a, b, d, size, size, size, 128, num_ctas=blocks)
    if kernel in ORDINARY:
        return prepare_ordinary(kernel, size)
    if kernel == "softmax":
        values, results = torch.randn(2, size, 1000)
        return lambda: kernels.softmax[size,](values, results, 1000, 1024)
    tensors, flash = torch.randn(4, 2, size, 64).half(), importlib.import_module("triton_attention")
    return lambda: flash.kernel[size // 64, 2](*tensors, size, 0.18, 64, 64, 64, False)


def measure(kernel: str, size: int, target: str, checks: bool) -> None:
    warnings.simplefilter("ignore")
    sys.path += [str(ROOT / folder) for folder in ("python", "tests/kernels", "tests/hardware")]
    call = prepare(kernel, size)
    with importlib.import_module("conform").emulate(target, check_hazards=checks) if target else nullcontext():
        call()
        print(json.dumps([min(timeit.repeat(call, number=1, repeat=3)), peak_of(call)]))


def peak_of(call: Callable[[], object]) -> float:
    """In MiB, above what the process holds before the call."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = peak_kib()
    call()
    return (peak_kib() - before) / 1024


def peak_kib() -> int:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def time_kernel(
    timer: Timer, kernel: str, size: int, target: str = "", checks: bool = True, threads: int = 0
) -> Timing:
    """Without a target, it runs under Triton's interpreter."""
    settings = {"CONFORM_ISA": timer.isa, "CONFORM_LIBRARY": str(timer.tools / "../../libconform.so")}
    settings |= {"TRITON_INTERPRET": str(int(not target)), "TRITON_DEFAULT_FP_FUSION": "1"}
    settings |= {"OMP_NUM_THREADS": str(threads)} if threads else {}
    command = [sys.executable, __file__, kernel, str(size), target, "checked" if checks else ""]
    return Timing(*json.loads(subprocess.check_output(command, env=os.environ | settings)))


def run(timer: Timer) -> None:
    if not importlib.util.find_spec("triton"):
        print("  not timed: set PYTHON to an interpreter that has torch and triton")
        return
    interpreted = {kernel: time_kernel(timer, kernel, 1024).seconds for kernel in ("attention", "softmax")}
    for target in ("sm_80", "sm_90"):
        inputs = {"a": normal("f16", [1024, 1024], 1), "b": normal("f16", [1024, 1024], 2)}
        peer = timer.case({"op": "matmul", "target": target, "inputs": inputs}).seconds
        product = time_kernel(timer, "product", 1024, target)
        report(f"f16 product 1024^3, {target}", product, "matmul", peer, 3)
        report("  the same", product, "unchecked", time_kernel(timer, "product", 1024, target, checks=False).seconds, 2)
        attention = time_kernel(timer, "attention", 1024, target)
        report(f"attention 2 x 1024 x 1024 x 64, {target}", attention, "interpreter", interpreted["attention"], 1)
    softmax = time_kernel(timer, "softmax", 1024, "sm_90")
    report("softmax 1024 x 1000", softmax, "interpreter", interpreted["softmax"], 1)
    report("softmax 10240 x 1000", time_kernel(timer, "softmax", 10240, "sm_90"), "1024 rows", softmax.seconds, 12)


def run_clusters(timer: Timer) -> None:
    if not importlib.util.find_spec("triton"):
        print("  not timed: set PYTHON to an interpreter that has torch and triton")
        return
    inputs = {"a": normal("f16", [2048, 2048], 1), "b": normal("f16", [2048, 2048], 2)}
    for target, kernel, label in (("sm_100", "product", "tcgen05"), ("sm_90", "product_in_clusters", "clusters of 2")):
        peer = timer.case({"op": "matmul", "target": target, "inputs": inputs}).seconds
        report(f"f16 product 2048^3, {target}, {label}", time_kernel(timer, kernel, 2048, target), "matmul", peer, 4)


def run_ordinary(timer: Timer) -> None:
    peer = time_torch("f32", [2, ELEMENTS], lambda torch, pair: lambda: torch.add(*pair))
    if peer is None or not importlib.util.find_spec("triton"):
        print("  not timed: set PYTHON to an interpreter that has torch and triton")
        return
    for kernel, (label, limit) in ORDINARY.items():
        checked = time_kernel(timer, kernel, ELEMENTS, "sm_90")
        report(label, checked, "torch.add", peer, limit)
        report(
            "  the same", checked, "unchecked", time_kernel(timer, kernel, ELEMENTS, "sm_90", checks=False).seconds, 2
        )
        if kernel == "add":
            report(
                "  ten times the grid", time_kernel(timer, kernel, 10 * ELEMENTS, "sm_90"), "one", checked.seconds, 12
            )
        if kernel == "add_rows":
            report(
                "  the same", checked, "one thread", time_kernel(timer, kernel, ELEMENTS, "sm_90", threads=1).seconds, 1
            )


if __name__ == "__main__":
    measure(sys.argv[1], int(sys.argv[2]), sys.argv[3], bool(sys.argv[4]))
