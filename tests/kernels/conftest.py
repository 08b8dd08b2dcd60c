"""The slow tests compile real kernels with nvcc, into CONFORM_COMPILED or else build/compiled/."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def compiled() -> Path:
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is absent")
    folder = Path(os.environ.get("CONFORM_COMPILED", HERE.parents[1] / "build/compiled"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def flash2(compiled: Path) -> Path:
    pytest.importorskip("torch")
    subprocess.run([HERE / "compile-flash2", compiled], env={**os.environ, "PYTHON": sys.executable}, check=True)
    return compiled
