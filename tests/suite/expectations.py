"""Works out, with numpy alone, what the random cases of fragments, conversions and GPUs' products expect.

    expectations.py    rewrites expected.safetensors in each of those folders of yaml-cases

Only the seeded inputs come from conform, which is $CONFORM_PROGRAM or else build/conform. The layouts are the formulas
of NVIDIA's PTX ISA and AMD's CDNA3 guide, and IREE's own order of slots.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matrix_model
import ml_dtypes
import numpy as np
import numpy.typing as npt
import yaml
from matrix_model import Rule
from safetensors.numpy import save

Array = npt.NDArray[Any]
Place = Callable[[Array, Array], tuple[Array, Array]]
ROOT = Path(__file__).parents[2]
DTYPES: dict[str, Any] = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f6e2m3fn": ml_dtypes.float6_e2m3fn,
    "f6e3m2fn": ml_dtypes.float6_e3m2fn,
    "f4e2m1fn": ml_dtypes.float4_e2m1fn,
    "f8e8m0fnu": ml_dtypes.float8_e8m0fnu,
    "i8": np.int8,
    "i32": np.int32,
    "u8": np.uint8,
    "u32": np.uint32,
}
# For each operand: its lanes, its slots, and the row and column that slot i of a lane holds.
M16N8K16: dict[str, tuple[int, int, Place]] = {
    "a": (32, 8, lambda lane, i: (lane // 4 + 8 * (i // 2 % 2), lane % 4 * 2 + i % 2 + 8 * (i // 4))),
    "b": (32, 4, lambda lane, i: (lane % 4 * 2 + i % 2 + 8 * (i // 2), lane // 4)),
    "c": (32, 4, lambda lane, i: (lane // 4 + 8 * (i // 2), lane % 4 * 2 + i % 2)),
}
IREE_M16N8K16: dict[str, tuple[int, int, Place]] = M16N8K16 | {
    "a": (32, 8, lambda lane, i: (lane // 4 + 8 * (i // 4), lane % 4 * 2 + i % 2 + 8 * (i // 2 % 2)))
}
MFMA_32X32X8: dict[str, tuple[int, int, Place]] = {
    "a": (64, 4, lambda lane, i: (lane % 32 + 0 * i, lane // 32 * 4 + i)),
    "b": (64, 4, lambda lane, i: (lane // 32 * 4 + i, lane % 32 + 0 * i)),
}


def places(layout: tuple[int, int, Place]) -> tuple[Array, Array]:
    lanes, slots, place = layout
    return place(*np.meshgrid(np.arange(lanes), np.arange(slots), indexing="ij"))


def product(a: Array, b: Array, c: Array) -> Array:
    exact: Array = a.astype(np.float64) @ b.astype(np.float64) + c
    return exact.astype(np.float32)


def in_registers(layouts: dict[str, tuple[int, int, Place]], inputs: dict[str, Array]) -> Array:
    matrices = []
    for name in "abc":
        rows, columns = places(layouts[name])
        matrix = np.zeros((*inputs[name].shape[:-2], rows.max() + 1, columns.max() + 1))
        matrix[..., rows, columns] = inputs[name]
        matrices.append(matrix)
    rows, columns = places(layouts["c"])
    return product(*matrices)[..., rows, columns]


def addresses(layout: tuple[int, int, Place], attrs: dict[str, Any]) -> Array:
    line, within = places(layout)[:: 1 if attrs["layout"] == "row" else -1]
    flat: Array = attrs["offset"] + line * attrs["stride"] + within
    return flat


def fragment_result(case: dict[str, Any], inputs: dict[str, Array]) -> Array:
    steps = case["steps"]
    if len(steps) > 1:
        return product(inputs["a"], inputs["b"], inputs["c"])
    op, attrs = steps[0]["op"], steps[0]["attrs"]
    layouts = {"mma": M16N8K16, "NV_": IREE_M16N8K16, "MFM": MFMA_32X32X8}[attrs["intrinsic"][:3]]
    if op == "mma":
        return in_registers(layouts, inputs)
    where = addresses(layouts[attrs["operand"]], attrs)
    if op == "fragment_load":
        return inputs["matrix"][where]
    memory = inputs["init_matrix"].copy()
    memory[where] = inputs["fragment"]
    return memory


def converted(case: dict[str, Any], inputs: dict[str, Array]) -> Array:
    attrs, value = case["steps"][0]["attrs"], inputs["value"]
    if case["steps"][0]["op"] == "bitcast":
        return value.view(DTYPES[attrs["to"]])
    nearest: Array = value.astype(np.float32).astype(DTYPES[attrs["to"]])
    if attrs["rounding"] == "nearest_even":
        return nearest
    # The other modes choose between the two neighbours. The one further from zero has the next pattern.
    exact = value.astype(np.float64)
    inner = nearest.view(np.uint16) - (abs(nearest.astype(np.float64)) > abs(exact))
    low, high = (abs(bits.view(nearest.dtype).astype(np.float64)) for bits in (inner, inner + 1))
    high = np.where(np.isinf(high), 2.0 ** ml_dtypes.finfo(nearest.dtype).maxexp, high)
    outward = {
        "toward_zero": np.zeros(exact.shape, bool),
        "up": exact > low,
        "down": exact < -low,
        "nearest_away": abs(exact) >= (low + high) / 2,
    }[attrs["rounding"]]
    chosen: Array = (inner + outward).view(nearest.dtype)
    return chosen


def rule_of(target: str, intrinsic: str, inputs: dict[str, Array]) -> Rule:
    """The rows of docs/targets.md for sm_90 and later."""
    size = inputs["a"].itemsize
    if size > 1:
        return Rule(32 // size, 25)
    if target == "sm_90":
        return Rule(32, 13, kept=14) if intrinsic.startswith("wgmma") else Rule(32, 25, on_f16_unit=True)
    return Rule(64, 35, groups=True) if "kind::mxf4" in intrinsic else Rule(32, 25)


def from_128x4(memory: Array, lines: int, blocks: int) -> Array:
    r, j = np.arange(lines)[:, None], np.arange(blocks)
    return memory[..., 512 * (r // 128 * -(-blocks // 4) + j // 4) + 16 * (r % 32) + 4 * (r // 32 % 4) + j % 4]


def multiplied(case: dict[str, Any], inputs: dict[str, Array]) -> Array:
    attrs = case["steps"][0]["attrs"]
    if attrs["transpose_b"]:
        inputs = inputs | {name: inputs[name].T for name in ("b", "b_scale")}
    if attrs.get("a_scale_layout") == "128x4":
        inputs = inputs | {"a_scale": from_128x4(inputs["a_scale"], inputs["a"].shape[-2], len(inputs["b_scale"]))}
    return matrix_model.matmul(rule_of(case["target"], attrs["intrinsic"], inputs), inputs)


# For each folder, its file of cases and what works out a result.
FOLDERS = {
    "fragments": ("random.yaml", fragment_result),
    "convert": ("random.yaml", converted),
    "mma": ("modelled.yaml", multiplied),
}


def work_out(folder: str) -> bytes:
    """The file has each result's bits, as unsigned integers, under its case's name."""
    program = os.environ.get("CONFORM_PROGRAM", str(ROOT / "build" / "conform"))
    file, result_of = FOLDERS[folder]
    cases = list(yaml.safe_load_all((ROOT / "yaml-cases" / folder / file).read_text()))
    results = {}
    with tempfile.TemporaryDirectory() as scratch, np.errstate(all="ignore"):
        bare = Path(scratch, "bare.yaml")
        bare.write_text(yaml.safe_dump_all(({**case, "expect": None} for case in cases), sort_keys=False))
        subprocess.run([program, "eval", bare, "--out", scratch, "--format", "raw"], check=True, capture_output=True)
        for path in Path(scratch).glob("*/case.json"):
            case = json.loads(path.read_text())
            inputs = {
                name: np.fromfile(path.parent / "inputs" / f"{name}.bin", DTYPES[row["dtype"]]).reshape(row["shape"])
                for name, row in case["inputs"].items()
            }
            result = result_of(case, inputs)
            results[path.parent.name] = np.ascontiguousarray(result).view(f"u{result.itemsize}")
    return bytes(save(results))


if __name__ == "__main__":
    for name in FOLDERS:
        (ROOT / "yaml-cases" / name / "expected.safetensors").write_bytes(work_out(name))
