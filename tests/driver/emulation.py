"""What the tests of `conform emulate` share."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
Outcome = subprocess.CompletedProcess[str]


def conform(*arguments: str | Path, folder: Path | None = None) -> Outcome:
    command = [os.environ["CONFORM_PROGRAM"], *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)


def emulate(*command: str | Path, options: str = "", folder: Path | None = None) -> Outcome:
    return conform("emulate", "--target", "H100", *options.split(), "--", *command, folder=folder)


def toolkit() -> Path:
    nvcc = shutil.which("nvcc")
    if not nvcc:
        pytest.skip("nvcc is absent")
    return Path(nvcc).resolve().parents[1]
