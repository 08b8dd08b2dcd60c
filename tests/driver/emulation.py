"""What the tests of `conform emulate` share."""

import os
import re
import shutil
import subprocess
from functools import cache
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


@cache
def toolkit() -> Path:
    """The folder that nvcc says is its own. The nvcc on the path may be a script that starts it from elsewhere."""
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is absent")
    steps = subprocess.run(["nvcc", "--dryrun", "-E", "-x", "cu", os.devnull], capture_output=True, text=True).stderr
    (programs,) = set(re.findall(r"_HERE_=(.+)", steps))
    return Path(programs).resolve().parent
