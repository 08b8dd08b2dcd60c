"""PyTorch and Triton under the command."""

import importlib.util
import re
import sys
from pathlib import Path

import pytest

from emulation import HERE, conform, emulate, toolkit

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="could not import 'triton'")

# What the report of each says.
FAULTY = {
    "overrun": r"out_of_bounds in _double: .*tuned_kernels\.py:\d+",
    "unwritten_input": "unwritten_global in _double",
    "strided_input": r"out_of_bounds in _double: .*\bx\b",
    "launch_that_no_one_checks": "trap in k",
    "result_with_a_note": r"conform notes call -+\nnon_finite in _double",
    "autotuning": "not_restored in _double: .* changes x, out again",
}


@pytest.mark.parametrize("workers", ["", pytest.param("-n 2", marks=pytest.mark.slow)])
def test_each_fault_fails_its_own_test(tmp_path: Path, workers: str) -> None:
    tests = [f"{HERE}/written_for_a_gpu.py", "-q", "--tb=short", "-p", "no:cacheprovider", *workers.split()]
    # The script's own PYTHONPATH must not lose the hooks.
    ran = emulate("env", "PYTHONPATH=.", sys.executable, "-m", "pytest", *tests, options=f"--save {tmp_path}")
    reports = dict(re.findall(r"^_+ test_(\S+) _+$(.*?)(?=^_+ test_|^=+ )", ran.stdout, re.M | re.S))
    assert set(reports) == {f"faulty_{name}" for name in FAULTY} and "29 passed" in ran.stdout, ran.stdout + ran.stderr
    for name, pattern in FAULTY.items():
        assert re.search(pattern, reports[f"faulty_{name}"])
    assert ran.returncode == 1 and "5 faults" in ran.stderr and "not a GPU's" in ran.stderr
    for tag, failures in ("saved", 0), ("fault", 4):
        replayed = conform("run", tmp_path, "--tag", tag, "--runner", "none")
        assert replayed.returncode == bool(failures) and f" {failures} failed" in replayed.stdout, replayed.stdout


def test_a_program_may_end_right_after_a_backward_pass() -> None:
    """On one core, and with the GIL held long, autograd's thread is usually still freeing the pass when Python ends."""
    code = """import os, sys
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import torch
sys.setswitchinterval(1)
x = torch.randn(3, 3, device="cuda", requires_grad=True)
y = x * x
y.backward(torch.ones_like(y))"""
    ran = emulate(sys.executable, "-c", code)
    assert ran.returncode == 0 and "Traceback" not in ran.stderr, ran.stderr


@pytest.mark.slow
def test_an_extension(tmp_path: Path) -> None:
    toolkit()
    code = f"""import torch, torch.utils.cpp_extension as extensions
extensions.load("extension", ["{HERE}/extension.cu"], build_directory="{tmp_path}", is_python_module=False)
x = torch.arange(8.0, device="cuda")[::2]
print(torch.ops.extension.thrice(x, 4).tolist())
torch.ops.extension.thrice(x, 5)"""
    ran = emulate(sys.executable, "-c", code)
    assert ran.stdout == "[1.0, 7.0, 13.0, 19.0]\n" and re.search(
        r"KernelFault: out_of_bounds .*extension.cu:8", ran.stderr
    ), ran.stderr
