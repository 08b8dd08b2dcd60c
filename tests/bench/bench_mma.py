"""matmul against OpenBLAS sgemm with the same instruction set."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from timing import Mapping, Timer, normal, report

SIZE = 2048
TARGETS = [
    ("sm_90", "f16", 3.5),
    ("sm_90", "bf16", 3.5),
    ("sm_80", "f16", 6),
    ("sm_80", "bf16", 6),
    ("ieee", "f16", 3),
    ("ieee", "bf16", 3),
    ("gfx942", "f16", 12),
    ("gfx942", "bf16", 12),
]
OTHER_RULES = [
    ("sm_70", "f16", "f32", None),
    ("sm_89", "f8e4m3fn", "f32", None),
    ("sm_90", "f8e4m3fn", "f32", 8),
    ("sm_90", "f16", "f16", 12),
    ("gfx908", "f16", "f32", 12),
    ("gfx90a", "f16", "f32", 12),
    ("gfx942", "f8e4m3fnuz", "f32", 8),
    ("gfx1100", "f16", "f32", 20),
    ("gfx1201", "f16", "f32", 12),
    ("ieee", "f16", "f16", 12),
]


def matmul(target: str, dtype: str, m: int, n: int, k: int, **more_inputs: Mapping) -> Mapping:
    inputs = {"a": normal(dtype, [m, k], 1), "b": normal(dtype, [k, n], 2), **more_inputs}
    return {"target": target, "op": "matmul", "inputs": inputs}


def run(timer: Timer) -> None:
    seconds, kernel = timer.sgemm(SIZE, SIZE, SIZE)
    print(f"  sgemm {SIZE}^3 takes {seconds * 1e3:.1f} ms with OpenBLAS's {kernel} kernel")
    for target, dtype, limit in TARGETS:
        timing = timer.case(matmul(target, dtype, SIZE, SIZE, SIZE))
        report(f"{target} {dtype}", timing, "sgemm", timer.sgemm(SIZE, SIZE, SIZE)[0], limit)

    sparse: Mapping = {"dtype": "f16", "shape": [SIZE, SIZE], "random": {"dist": "integers", "high": 2}}
    report(
        "sm_90 f16, half of a zero", timer.case(matmul("sm_90", "f16", SIZE, SIZE, SIZE, a=sparse)), "sgemm", seconds
    )
    report(
        "sm_90 f16, M = 1", timer.case(matmul("sm_90", "f16", 1, 4096, 4096)), "sgemm", timer.sgemm(1, 4096, 4096)[0]
    )

    small = timer.case(matmul("sm_90", "f16", 1024, 1024, 1024), 20)
    large = timer.case(matmul("sm_90", "f16", 2208, 2208, 2208))
    report("sm_90 f16, 2208^3, per product", large, "at 1024^3", small.seconds * (2208 / 1024) ** 3)
    time_tiny_cases(timer)


def run_other_rules(timer: Timer) -> None:
    seconds = timer.sgemm(1024, 1024, 1024)[0]
    for target, dtype, accumulator, limit in OTHER_RULES:
        case = matmul(target, dtype, 1024, 1024, 1024, c={"dtype": accumulator, "data": 0})
        report(f"{target} {dtype} into {accumulator}, 1024^3", timer.case(case, 5), "sgemm", seconds, limit)


def time_tiny_cases(timer: Timer, count: int = 5000) -> None:
    """The whole command on one thread: reading, running and judging."""
    ones = {"dtype": "f16", "shape": [16, 16], "fill": 1}
    case = {"target": "sm_90", "op": "matmul", "inputs": {"a": ones, "b": ones}, "expect": {"d": {"fill": 16}}}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tiny.yaml")
        path.write_text(f"--- {json.dumps(case)}\n" * count)
        start = time.perf_counter()
        subprocess.check_output(
            [timer.tools.parents[1] / "conform", "run", "-j1", path], env={"CONFORM_ISA": timer.isa}
        )
        print(f"  a 16 x 16 x 16 case costs {(time.perf_counter() - start) / count * 1e3:.3f} ms from file to verdict")
