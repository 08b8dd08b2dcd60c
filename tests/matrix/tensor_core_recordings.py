"""Turns the recordings of a MATLAB-tensor-core checkout into cases.

    tensor_core_recordings.py CHECKOUT FOLDER

In model_validation/GPU/FORMAT/, each line of the files a and b is one dot product's factors, as f32 patterns in hex.
Each line of c and d is one f32 pattern in binary. A recording that cannot be read is an error, and is never left out.
"""

import json
import struct
import sys
from pathlib import Path

TARGETS = {"V100": "sm_70", "A100": "sm_80", "A30": "sm_80", "A2": "sm_86", "A40": "sm_86", "Ada": "sm_89"}
TARGETS |= {"L40S": "sm_89", "H100": "sm_90", "H200": "sm_90", "B200": "sm_100"}
# Our dtype, PTX's name, and the K of the instruction that recorded it.
FORMATS = {
    "fp16": ("f16", "f16", 16),
    "bf16": ("bf16", "bf16", 16),
    "tf32": ("f32", "tf32", 8),
    "E4M3": ("f8e4m3fn", "e4m3", 32),
    "E5M2": ("f8e5m2", "e5m2", 32),
}
RESULTS = {"fp32": "f32", "fp16": "f16"}


def intrinsic(target: str, ptx_type: str, k: int, result: str) -> str:
    """The authors used wmma where there is one. On Hopper, only wgmma reaches the fp8 unit."""
    if target == "sm_90" and k == 32 and result == "f32":
        return f"wgmma.mma_async.sync.aligned.m64n8k32.f32.{ptx_type}.{ptx_type}"
    if k == 32:
        return f"mma.sync.aligned.m16n8k32.row.col.{result}.{ptx_type}.{ptx_type}.{result}"
    types = f"{result}.{result}" if ptx_type == "f16" else f"f32.{ptx_type}.{ptx_type}.f32"
    return f"wmma.mma.sync.aligned.row.col.m16n16k{k}.{types}"


def read_words(path: Path, base: int) -> list[int]:
    try:
        return [int(word, base) for word in path.read_text().split()]
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def write_case(recording: Path, folder: Path) -> int:
    """Returns how many dot products the recording has."""
    gpu, form, result_name = recording.parents[1].name, recording.parent.name, recording.stem.rpartition("_")[2]
    if gpu not in TARGETS or form not in FORMATS or result_name not in RESULTS:
        raise ValueError(f"{recording}: this script does not know that GPU or format")
    (dtype, ptx_type, k), result, name = FORMATS[form], RESULTS[result_name], f"{gpu}-{form}-{result_name}"
    instruction = intrinsic(TARGETS[gpu], ptx_type, k, result)
    words = {side: read_words(recording.with_name(f"{side}_{gpu}_{form}.txt"), 16) for side in "ab"}
    words["d"] = read_words(recording, 2)
    count = len(words["d"])
    # Their wgmma kernel starts from zero, although the folder has a file of c.
    is_wgmma = instruction.startswith("wgmma")
    words["c"] = [0] * count if is_wgmma else read_words(recording.with_name(f"c_{gpu}_fp32.txt"), 2)
    if not count or len(words["a"]) % count or len(words["b"]) != len(words["a"]) or len(words["c"]) != count:
        raise ValueError(f"{recording}: its files do not have the same number of dot products")
    depth = len(words["a"]) // count
    shapes = {"a": [count, 1, depth], "b": [count, depth, 1], "c": [count, 1, 1], "d": [count, 1, 1]}
    for side, patterns in words.items():
        (folder / f"{name}-{side}.bin").write_bytes(struct.pack(f"<{len(patterns)}I", *patterns))
    tensors = {side: {"file": f"{name}-{side}.bin", "dtype": "f32", "shape": shapes[side]} for side in words}
    narrowing = [
        {"op": "convert", "attrs": {"to": to}, "in": {"value": f"wide_{side}"}, "out": {"result": side}}
        for side, to in zip("abc", (dtype, dtype, result), strict=True)
    ]
    case = {
        "name": name,
        "target": TARGETS[gpu],
        "inputs": {f"wide_{side}": tensors[side] for side in "abc"},
        "steps": [*narrowing, {"op": "matmul", "attrs": {"intrinsic": instruction, "out_dtype": "f32"}}],
        "expect": {"d": tensors["d"]},
    }
    (folder / f"{name}.yaml").write_text(json.dumps(case))
    return count


def main(checkout: str, folder: str) -> int:
    recordings = sorted(Path(checkout).glob("model_validation/*/*/d_*.txt"))
    try:
        if not recordings:
            raise ValueError(f"{checkout} has no model_validation/GPU/FORMAT/d_*.txt")
        total = sum(write_case(recording, Path(folder)) for recording in recordings)
    except (OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"{len(recordings)} recordings, {total} dot products")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 3 else __doc__)
