"""Works out, with numpy alone, what the random cases of fragments and conversions expect.

    expectations.py    rewrites expected.safetensors in yaml-cases/fragments and yaml-cases/convert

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

import ml_dtypes
import numpy as np
import numpy.typing as npt
import yaml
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


def fragment_result(steps: list[dict[str, Any]], inputs: dict[str, Array]) -> Array:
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


def converted(steps: list[dict[str, Any]], inputs: dict[str, Array]) -> Array:
    attrs, value = steps[0]["attrs"], inputs["value"]
    if steps[0]["op"] == "bitcast":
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


def work_out(folder: str) -> bytes:
    """The file has each result's bits, as unsigned integers, under its case's name."""
    program = os.environ.get("CONFORM_PROGRAM", str(ROOT / "build" / "conform"))
    cases = list(yaml.safe_load_all((ROOT / "yaml-cases" / folder / "random.yaml").read_text()))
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
            result = (fragment_result if folder == "fragments" else converted)(case["steps"], inputs)
            results[path.parent.name] = np.ascontiguousarray(result).view(f"u{result.itemsize}")
    return bytes(save(results))


if __name__ == "__main__":
    for name in ("fragments", "convert"):
        (ROOT / "yaml-cases" / name / "expected.safetensors").write_bytes(work_out(name))
