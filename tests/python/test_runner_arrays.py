"""Every dtype reaches a decorated function, and comes back, as a numpy array and as a torch tensor."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from conform._arrays import DTYPES

CASES = f"""
sweep: {{T: [{", ".join(dtype.name for dtype in DTYPES)}]}}
op: map_scatter
attrs: {{mapping: [i1, i0]}}
inputs:
  input: {{dtype: $T, shape: [5, 3], random: {{dist: bits}}}}
  output: {{dtype: $T, shape: [3, 5], fill: 0}}
"""
KERNEL = """
from conform.serving import runner

@runner(torch_device={device!r})
def transpose(step):
    assert type(step.inputs["input"]).__module__ == {library!r}
    return step.inputs["input"].T

transpose.main()
"""


@pytest.mark.parametrize(("library", "device"), [("numpy", None), ("torch", "cpu")])
def test_every_dtype_keeps_its_bits(library: str, device: str | None, tmp_path: Path) -> None:
    pytest.importorskip("torch" if device else "ml_dtypes")
    (tmp_path / "cases.yaml").write_text(CASES)
    (tmp_path / "kernel.py").write_text(KERNEL.format(library=library, device=device))
    runner = "cmd:" + shlex.join([sys.executable, str(tmp_path / "kernel.py")])
    command = [os.environ["CONFORM_PROGRAM"], "run", str(tmp_path / "cases.yaml"), "-j1", "--runner", runner]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    assert printed.count("command on software") == len(DTYPES), printed
    assert printed.endswith(f"{len(DTYPES)} passed, 0 failed, 0 skipped\n"), printed
