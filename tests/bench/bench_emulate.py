"""What `conform emulate` costs: to start, for an operator of PyTorch's and for a launch. As a script it measures."""

import ctypes
import importlib
import importlib.util
import json
import subprocess
import sys
import time
import timeit
from collections.abc import Callable

from timing import Timer

MOST_SECONDS_TO_START, MOST_TIMES_SLOWER, LIVE_ALLOCATIONS = 0.5, 40, 20_000
MOST_GROWTH = 1.25  # More than the noise of a timing.
EMPTY = b".version 7.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }"


def best(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=1000, repeat=9)) / 1000


def measure() -> dict[str, float]:
    """The launch goes through ctypes, so a call from C takes a little less."""
    torch, cuda = importlib.import_module("torch"), ctypes.CDLL("libcuda.so.1")
    on_cpu, on_gpu = torch.ones(64), torch.ones(64, device="cuda")
    module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    cuda.cuModuleLoadData(ctypes.byref(module), EMPTY)
    cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"k")

    def launch() -> None:
        assert cuda.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, None, None, None) == 0

    times = {"cpu": best(lambda: on_cpu + on_cpu), "operator": best(lambda: on_gpu + on_gpu), "launch": best(launch)}
    live = [torch.empty(64, device="cuda") for _ in range(LIVE_ALLOCATIONS)]
    times |= {"crowded operator": best(lambda: on_gpu + on_gpu), "crowded launch": best(launch)}
    del live
    return times


def seconds_of(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def report(label: str, figure: str, is_within: bool, limit: str) -> None:
    print(f"  {label:<46}{figure:<38}{'within' if is_within else 'MISSES'} {limit}", flush=True)


def run(timer: Timer) -> None:
    if not importlib.util.find_spec("torch"):
        print("  not timed: set PYTHON to an interpreter that has torch")
        return
    emulate = [str(timer.tools / "../../conform"), "emulate", "--target", "H100", "--", sys.executable]
    plain = min(seconds_of([sys.executable, "-c", "import torch"]) for _ in range(5))
    more = min(seconds_of([*emulate, "-c", "import torch; torch.ones(1, device='cuda')"]) for _ in range(5)) - plain
    report(
        "starting, up to the first cuda tensor",
        f"{more:9.2f} s beyond importing torch",
        more <= MOST_SECONDS_TO_START,
        f"{MOST_SECONDS_TO_START} s",
    )
    times = json.loads(subprocess.run([*emulate, __file__], check=True, capture_output=True).stdout)
    for name, label in ("operator", "adding two cuda tensors of 64"), ("launch", "an empty launch"):
        ratio, growth = times[name] / times["cpu"], times[f"crowded {name}"] / times[name]
        report(
            label,
            f"{times[name] * 1e6:9.2f} us {ratio:6.2f}x adding on the CPU",
            ratio <= MOST_TIMES_SLOWER,
            f"{MOST_TIMES_SLOWER}x",
        )
        report(
            f"the same, with {LIVE_ALLOCATIONS:,} live allocations",
            f"{growth:19.2f}x without them",
            growth <= MOST_GROWTH,
            f"{MOST_GROWTH}x",
        )


if __name__ == "__main__":
    print(json.dumps(measure()))
