"""Where the tests find the build, and the kernels that the slow ones compile."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
BUILD = TESTS.parent / "build"
# CTest names the build under test.
os.environ.setdefault("CONFORM_LIBRARY", str(BUILD / "libconform.so"))
os.environ.setdefault("CONFORM_PROGRAM", str(BUILD / "conform"))
# Runners that the tests start import the package too.
os.environ["PYTHONPATH"] = str(TESTS.parent / "python")


@pytest.fixture(scope="session")
def compiled() -> Path:
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is absent")
    folder = Path(os.environ.get("CONFORM_COMPILED", BUILD / "compiled"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def flash2(compiled: Path) -> Callable[[str], str]:
    """Gives the PTX for a name of compile-flash2."""
    pytest.importorskip("torch")

    def ptx_of(name: str) -> str:
        command: list[str | Path] = [TESTS / "kernels/compile-flash2", compiled, name]
        subprocess.run(command, env={**os.environ, "PYTHON": sys.executable}, check=True)
        return (compiled / f"{name}.ptx").read_text()

    return ptx_of
