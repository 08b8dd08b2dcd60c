"""Where the tests find the build, and the kernels that the slow ones compile."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
BUILD = TESTS.parent / "build"
# CTest names the build under test.
os.environ.setdefault("CONFORM_LIBRARY", str(BUILD / "libconform.so"))
os.environ.setdefault("CONFORM_PROGRAM", str(BUILD / "conform"))


@pytest.fixture(scope="session")
def compiled() -> Path:
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is absent")
    folder = Path(os.environ.get("CONFORM_COMPILED", BUILD / "compiled"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def flash2(compiled: Path) -> Path:
    pytest.importorskip("torch")
    subprocess.run(
        [TESTS / "kernels/compile-flash2", compiled], env={**os.environ, "PYTHON": sys.executable}, check=True
    )
    return compiled
