"""FlashInfer's Hopper kernel, which is a port of FlashAttention-3, against the recipe flash3."""

import ctypes
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import pytest

import conform

HERE = Path(__file__).parent
VERSION, HEADS = "0.7.8", 2
DTYPES = {"half_t": np.float16, "bfloat16_t": ml_dtypes.bfloat16}
Launcher = ctypes.CFUNCTYPE(None, *[ctypes.c_uint] * 3, ctypes.POINTER(ctypes.c_void_p), ctypes.c_size_t)


def build(compiled: Path, element: str, head: int) -> tuple[str, ctypes.CDLL]:
    data, folder = compiled / "flashinfer/data", compiled / f"hopper-{element}-{head}"
    if not data.exists():
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", f"flashinfer-python=={VERSION}"]
        subprocess.run(pip, cwd=compiled, check=True)
        with zipfile.ZipFile(next(compiled.glob(f"flashinfer_python-{VERSION}-*.whl"))) as wheel:
            wheel.extractall(compiled, [name for name in wheel.namelist() if "/include/" in name or "/cccl/" in name])
    if not (folder / "hopper.so").exists():
        folder.mkdir(exist_ok=True)
        includes = [data / "include", data / "cutlass/include", data / "cutlass/tools/util/include"]
        includes += [data / "cccl" / part for part in ("libcudacxx/include", "cub", "thrust")]
        command = (
            "nvcc -shared -Xcompiler -fPIC --keep -gencode arch=compute_90a,code=compute_90a -O3 -std=c++17".split()
        )
        command += ["--expt-relaxed-constexpr", "--use_fast_math", "-DNDEBUG", f"-DELEMENT={element}", f"-DHEAD={head}"]
        command += [f"-I{path}" for path in (*includes, HERE.parents[1] / "include")]
        subprocess.run([*command, HERE / "hopper.cu", "-o", "hopper.so"], cwd=folder, check=True)
    ctypes.CDLL(os.environ["CONFORM_LIBRARY"], ctypes.RTLD_GLOBAL)
    return (folder / "hopper.ptx").read_text(), ctypes.CDLL(str(folder / "hopper.so"), os.RTLD_LAZY)


@pytest.mark.slow
@pytest.mark.parametrize(("queries", "keys", "spread"), [(400, 1024, 1), (131, 777, 4)])
@pytest.mark.parametrize(("element", "head"), [("half_t", 64), ("bfloat16_t", 128)])
def test_the_recipe_has_the_bits_of_the_kernel(
    compiled: Path, element: str, head: int, queries: int, keys: int, spread: int
) -> None:
    ptx, host = build(compiled, element, head)
    random = np.random.default_rng(keys)
    tensors = [
        (factor * random.standard_normal((length, HEADS, head))).astype(DTYPES[element])
        for length, factor in ((queries, spread), (keys, spread), (keys, 1), (queries, 0))
    ]
    entry, declarations = re.findall(r"\.entry (\w*Prefill\w*)\(([^)]*)", ptx)[0]
    sizes = [int(size) for size in re.findall(r"\[(\d+)\]", declarations)]
    launches: list[dict[str, Any]] = []

    def note(grid_x: int, grid_y: int, block: int, arguments: list[int], shared: int) -> None:
        values = [ctypes.string_at(arguments[i], size) for i, size in enumerate(sizes)]
        launches.append({"grid": (grid_x, grid_y), "block": block, "args": values, "shared": shared})

    pointers = [ctypes.c_void_p(tensor.ctypes.data) for tensor in tensors]
    host.attend(Launcher(note), *pointers, HEADS, queries, keys, ctypes.c_float(head**-0.5))
    conform.launch(ptx, entry, target="sm_90", memory=tensors, **launches[0])
    settings: dict[str, Any] = {"recipe": "flash3", "causal": "bottom_right", "layout": "shd", "target": "sm_90"}
    conform.assert_conforms("attention", *tensors[:3], out=tensors[3], compare="bits", **settings)
