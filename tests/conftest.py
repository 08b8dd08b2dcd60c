"""CTest names the build under test. Without it, that is build/."""

import os
from pathlib import Path

BUILD = Path(__file__).parents[1] / "build"
os.environ.setdefault("CONFORM_LIBRARY", str(BUILD / "libconform.so"))
os.environ.setdefault("CONFORM_PROGRAM", str(BUILD / "conform"))
