"""Triton kernels on the PTX executor, with its checks on. Each is timed in a process of its own, as this script."""

import ctypes
import importlib
import importlib.util
import json
import os
import subprocess
import sys
import timeit
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from timing import Timer, Timing, normal, report

ROOT = Path(__file__).parents[2]


def prepare(kernel: str, size: int) -> Callable[[], object]:
    torch, kernels = importlib.import_module("torch"), importlib.import_module("triton_kernels")
    if kernel == "product":
        (a, b), d = torch.randn(2, size, size).half(), torch.zeros(size, size)
        return lambda: kernels.product[size // 128, size // 128](a, b, d, size, size, size, 128)
    if kernel == "softmax":
        values, results = torch.randn(2, size, 1000)
        return lambda: kernels.softmax[size,](values, results, 1000, 1024)
    tensors, flash = torch.randn(4, 2, size, 64).half(), importlib.import_module("triton_attention")
    return lambda: flash.kernel[size // 64, 2](*tensors, size, 0.18, 64, 64, 64, False)


def measure(kernel: str, size: int, target: str) -> None:
    sys.path += [str(ROOT / folder) for folder in ("python", "tests/kernels", "tests/hardware")]
    call = prepare(kernel, size)
    with importlib.import_module("conform").emulate(target) if target else nullcontext():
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


def time_kernel(timer: Timer, kernel: str, size: int, target: str = "") -> Timing:
    """Without a target, it runs under Triton's interpreter."""
    settings = {"CONFORM_ISA": timer.isa, "CONFORM_LIBRARY": str(timer.tools / "../../libconform.so")}
    settings |= {"TRITON_INTERPRET": str(int(not target)), "TRITON_DEFAULT_FP_FUSION": "1"}
    command = [sys.executable, __file__, kernel, str(size), target]
    return Timing(*json.loads(subprocess.check_output(command, env=os.environ | settings)))


def run(timer: Timer) -> None:
    if not importlib.util.find_spec("triton"):
        print("  not timed: set PYTHON to an interpreter that has torch and triton")
        return
    interpreted = {kernel: time_kernel(timer, kernel, 1024).seconds for kernel in ("attention", "softmax")}
    for target in ("sm_80", "sm_90"):
        inputs = {"a": normal("f16", [1024, 1024], 1), "b": normal("f16", [1024, 1024], 2)}
        peer = timer.case({"op": "matmul", "target": target, "inputs": inputs}).seconds
        report(f"f16 product 1024^3, {target}", time_kernel(timer, "product", 1024, target), "matmul", peer, 6)
        attention = time_kernel(timer, "attention", 1024, target)
        report(f"attention 2 x 1024 x 1024 x 64, {target}", attention, "interpreter", interpreted["attention"], 1)
    softmax = time_kernel(timer, "softmax", 1024, "sm_90")
    report("softmax 1024 x 1000", softmax, "interpreter", interpreted["softmax"], 1)
    report("softmax 10240 x 1000", time_kernel(timer, "softmax", 10240, "sm_90"), "1024 rows", softmax.seconds, 12)


if __name__ == "__main__":
    measure(sys.argv[1], int(sys.argv[2]), sys.argv[3])
