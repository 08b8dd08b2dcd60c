"""Times cases and their peers, each in a process of its own."""

import importlib
import importlib.util
import json
import os
import subprocess
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MIB = 1 << 20
OPENBLAS_KERNELS = {"avx512": "SkylakeX", "avx2": "Haswell"}

Mapping = dict[str, object]


def normal(dtype: str, shape: list[int], seed: int, std: float = 1) -> Mapping:
    return {"dtype": dtype, "shape": shape, "random": {"dist": "normal", "seed": seed, "std": std}}


@dataclass(frozen=True)
class Timing:
    seconds: float
    extra_mib: float  # Peak memory beyond the tensors.


@dataclass(frozen=True)
class Timer:
    tools: Path
    isa: str

    def _run(self, tool: str, *arguments: object, text: str = "") -> list[str]:
        environment = {**os.environ, "CONFORM_ISA": self.isa, "OPENBLAS_CORETYPE": OPENBLAS_KERNELS[self.isa]}
        command = [str(self.tools / tool), *map(str, arguments)]
        return subprocess.check_output(command, input=text, env=environment, text=True).split()

    def available(self) -> bool:
        environment = {**os.environ, "CONFORM_ISA": self.isa}
        return (
            subprocess.run([self.tools / "time_case"], input=b"", env=environment, capture_output=True).returncode != 3
        )

    def case(self, case: Mapping, repeats: int = 5) -> Timing:
        seconds, tensors, peak = map(float, self._run("time_case", repeats, text=json.dumps(case)))
        return Timing(seconds, (peak - tensors) / MIB)

    def sgemm(self, m: int, n: int, k: int) -> tuple[float, str]:
        """The time, and the kernel that OpenBLAS used."""
        seconds, kernel = self._run("time_peer", 10, "sgemm", m, n, k)
        return float(seconds), kernel

    def memcpy(self, size: int) -> float:
        return float(self._run("time_peer", 15, "memcpy", size)[0])


def time_torch(dtype: str, shape: list[int], prepare: Callable[[Any, Any], Callable[[], object]]) -> float | None:
    """Times what `prepare` makes of the torch module and a random tensor. None without PyTorch."""
    if not importlib.util.find_spec("torch"):
        return None
    torch = importlib.import_module("torch")
    dtypes = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64}
    return min(timeit.repeat(prepare(torch, torch.randn(shape).to(dtypes[dtype])), number=1, repeat=3))


def report(label: str, timing: Timing, peer: str, peer_seconds: float | None, limit: float | None = None) -> None:
    if peer_seconds is None:
        print(f"  {label:<46}not compared with {peer}: set PYTHON to an interpreter that has torch")
        return
    ratio = timing.seconds / peer_seconds
    verdict = "" if limit is None else f"{'within' if ratio <= limit else 'MISSES'} {limit:g}x"
    figures = f"{timing.seconds * 1e3:9.2f} ms {ratio:6.2f}x {peer:<14}{verdict:<12}"
    print(f"  {label:<46}{figures}+{timing.extra_mib:.0f} MiB", flush=True)
