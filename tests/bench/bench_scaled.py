"""Scaled and sparse products against sgemm, the dense product and MMA-Sim."""

import importlib
import importlib.util
import tempfile
import timeit
from pathlib import Path
from random import Random

from timing import Mapping, Timer, normal, report

SIZE = 2048
FP8, FP4, E8M0 = "f8e4m3fn", "f4e2m1fn", "f8e8m0fnu"
# The label, target, attributes, dtypes of the values and the scales, k under one scale, and the limit.
SCALED: list[tuple[str, str, Mapping, str, str, int, float | None]] = [
    ("MXFP8", "sm_120", {}, FP8, E8M0, 32, 6),
    ("fp8 by rows", "sm_120", {}, FP8, "f32", SIZE, 6),
    ("fp8 by rows", "sm_90", {}, FP8, "f32", SIZE, 6),
    ("fp8 by rows, wgmma, promoted", "sm_90", {"intrinsic": "wgmma", "promote_every": 128}, FP8, "f32", SIZE, 6),
    ("fp8 by 128-blocks, wgmma", "sm_90", {"intrinsic": "wgmma"}, FP8, "f32", 128, 6),
    ("MXFP4", "sm_120", {}, FP4, E8M0, 32, 3),
    ("NVFP4", "sm_120", {}, FP4, FP8, 16, 3),
    ("MXFP4", "ieee", {}, FP4, E8M0, 32, 3),
]
SPARSE = [("sm_90", "f16"), ("sm_80", "bf16"), ("sm_120", FP8), ("ieee", "f16")]
SPARSE += [("gfx942", "f16"), ("gfx942", "f8e4m3fnuz")]


def scales(dtype: str, shape: list[int], seed: int) -> Mapping:
    return {"dtype": dtype, "shape": shape, "random": {"dist": "uniform", "low": 0.1, "high": 4, "seed": seed}}


def product(target: str, dtype: str, stored: int, attrs: Mapping, **more: Mapping) -> Mapping:
    inputs = {"a": normal(dtype, [SIZE, stored], 1, 2), "b": normal(dtype, [SIZE, SIZE], 2, 2), **more}
    return {"target": target, "op": "matmul", "attrs": attrs, "inputs": inputs}


def scaled(target: str, attrs: Mapping, dtype: str, scale: str, block: int) -> Mapping:
    a_scale, b_scale = scales(scale, [SIZE, SIZE // block], 3), scales(scale, [SIZE // block, SIZE], 4)
    return product(target, dtype, SIZE, attrs, a_scale=a_scale, b_scale=b_scale)


def time_sparse(timer: Timer) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "metadata.bin")
        path.write_bytes(bytes(Random(1).choices([4, 8, 9, 12, 13, 14], k=SIZE * SIZE // 4)))
        metadata: Mapping = {"file": str(path), "dtype": "u8", "shape": [SIZE, SIZE // 4]}
        for target, dtype in SPARSE:
            sparse = timer.case(product(target, dtype, SIZE // 2, {}, metadata=metadata), 3)
            report(
                f"{target} sparse {dtype}", sparse, "dense", timer.case(product(target, dtype, SIZE, {}), 3).seconds, 1
            )
            if target == "gfx942":
                report("  per stored product", sparse, "sgemm", timer.sgemm(SIZE, SIZE, SIZE)[0] / 2, 8)


def mmasim_seconds(form: str, dtype: str, depth: int, blocks: int, side: int = 256) -> float:
    """MMA-Sim's time for a product of SIZE^3, from one instruction's K at a size that suits its memory."""
    torch, ptx = importlib.import_module("torch"), importlib.import_module("mmasim.nv_ptx.sim")
    instruction = ptx.MMABlockScale("RTX Blackwell", form)
    a, b = (
        torch.randint(100, shape, dtype=torch.uint8).view(getattr(torch, dtype)) for shape in [(side, 32), (32, side)]
    )
    ones = [torch.ones(shape).to(instruction.s_type) for shape in [(side, blocks), (blocks, side)]]
    seconds = min(timeit.repeat(lambda: instruction(a, b, torch.zeros(side, side), *ones), number=1, repeat=3))
    return seconds * SIZE**3 / (side * side * depth)


def run(timer: Timer) -> None:
    timings = {}
    for label, target, attrs, dtype, scale, block, limit in SCALED:
        timings[label, target] = timing = timer.case(scaled(target, attrs, dtype, scale, block), 3)
        report(f"{target} {label}", timing, "sgemm", timer.sgemm(SIZE, SIZE, SIZE)[0], limit)
    time_sparse(timer)
    if not importlib.util.find_spec("mmasim"):
        print("  not compared with MMA-Sim: set PYTHON to an interpreter that has mmasim")
        return
    peers = {
        "MXFP8": mmasim_seconds("m16n8k32.kind::mxf8f6f4.block32.f32.e4m3.e4m3.f32.ue8m0", "float8_e4m3fn", 32, 1),
        "NVFP4": mmasim_seconds("m16n8k64.kind::mxf4nvf4.block16.f32.e2m1.e2m1.f32.ue4m3", "uint8", 64, 4),
    }
    for label, seconds in peers.items():
        ratio = seconds / timings[label, "sm_120"].seconds
        print(f"  sm_120 {label}: MMA-Sim would take {seconds:.0f} s, {ratio:.0f}x as long")
