"""The executor against what other people recorded on GPUs, and against what ptxas was seen to emit."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ACCEPTANCE = Path(__file__).parents[3] / "shared" / "acceptance"
RECORDED = ACCEPTANCE / "executor-recorded"
pytestmark = pytest.mark.skipif(not RECORDED.exists(), reason="the outside data in ../shared is absent")


def python(*arguments: str | Path, first_on_path: Path | None = None) -> list[str]:
    path = os.pathsep.join([*[str(first_on_path)] * bool(first_on_path), os.environ["PYTHONPATH"]])
    command: list[str | Path] = [sys.executable, "-B", *arguments]
    done = subprocess.run(command, env={**os.environ, "PYTHONPATH": path}, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def run_tests(*selection: str | Path) -> None:
    python("-m", "pytest", "-q", "-p", "no:cacheprovider", "--rootdir", ACCEPTANCE, *selection)


def test_what_ptxas_emits() -> None:
    run_tests(ACCEPTANCE / "executor-bits", "--ignore-glob", ACCEPTANCE / "executor-bits/test_triton_*.py")


def test_what_ptxas_emits_for_triton() -> None:
    pytest.importorskip("torch")
    pytest.importorskip("triton")
    run_tests(*ACCEPTANCE.glob("executor-bits/test_triton_*.py"))


def test_narrow_products_and_matrices_of_bytes_on_sm_120() -> None:
    assert python(RECORDED / "sm120-mma/check.py")[-1] == "37 passed, 0 failed"


def test_divisions_scales_and_atomics() -> None:
    assert python(RECORDED / "gb300-probes/div.py") == ["same"]
    assert [line.split()[0] for line in python(RECORDED / "gb300-probes/small.py")] == ["same"] * 6


@pytest.mark.slow
def test_narrow_conversions_on_a_gb300() -> None:
    assert python(RECORDED / "gb300-probes/cvt.py") == ["51 passed, 0 failed"]


@pytest.mark.slow
def test_the_function_unit() -> None:
    assert python(RECORDED / "mufu/check.py") == [
        "sqrt model has the digest: True ; tanh model: True",
        "executor's rsqrt has the digest: True",
        "executor's sqrt.approx.ftz.f32 differs on 0.0%, by up to 0 ULP",
        "executor's tanh.approx.f32 differs on 0.0%, by up to 0 ULP",
    ]


@pytest.mark.slow
def test_the_kernels_of_vllm_on_a_gb10(compiled: Path) -> None:
    """The versions are those of the recording. Another Triton may add in another order."""
    pytest.importorskip("torch")
    folder = compiled / "vllm-gb10"
    if not (folder / "vllm").exists():
        python("-m", "pip", "install", "--no-deps", "--target", folder, "triton==3.6.0", "einops")
        python("-m", "pip", "download", "--no-deps", "--dest", folder, "vllm==0.25.0")
        with zipfile.ZipFile(next(folder.glob("vllm-*.whl"))) as wheel:
            wheel.extractall(folder, [name for name in wheel.namelist() if name.endswith(".py")])
    assert python(RECORDED / "vllm-gb10/check.py", folder, first_on_path=folder)[-1] == "16 passed, 0 failed"
