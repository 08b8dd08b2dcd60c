"""Regression snapshots: digests of what the interpreter gives for each case of the suite.

They show that bits changed, never that bits are right. Each folder of yaml-cases/ has a file here.

    snapshot.py check [FOLDER]...    prints the lines that differ, and fails if there are any
    snapshot.py update [FOLDER]...   rewrites the files; a commit that changes a line says why

The program is $CONFORM, or else build/conform.
"""

import difflib
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
# For the cases that name no target of their own.
TARGETS = ["ieee", "sm_80", "sm_90", "gfx942"]
HEADER = f"# Regression snapshots, which are no evidence of correctness. Columns: case {' '.join(TARGETS)}\n"


def digest_of(exchange: Path) -> str:
    """Covers the case's own digest, and so its inputs' bits, and the reference outputs."""
    case_digest = json.loads((exchange / "case.json").read_text())["digest"]
    return hashlib.sha256(case_digest.encode() + (exchange / "expected.safetensors").read_bytes()).hexdigest()[:12]


def digests_on(folder: Path, target: str) -> dict[str, str]:
    """Leaves out the cases that the target refuses."""
    program = os.environ.get("CONFORM", str(ROOT / "build" / "conform"))
    with tempfile.TemporaryDirectory() as out:
        subprocess.run([program, "eval", folder, "--target", target, "--out", out], capture_output=True, check=False)
        return {case.parent.name: digest_of(case.parent) for case in Path(out).glob("*/case.json")}


def snapshot_of(folder: Path) -> str:
    columns = [digests_on(folder, target) for target in TARGETS]
    names = sorted({name for column in columns for name in column})
    return HEADER + "".join(f"{name} {' '.join(column.get(name, '-') for column in columns)}\n" for name in names)


def main(action: str, *chosen: str) -> int:
    suite = ROOT / "yaml-cases"
    differences: list[str] = []
    for name in chosen or sorted({path.stem for path in [*suite.glob("*/"), *HERE.glob("*.txt")]}):
        stored, now = HERE / f"{name}.txt", snapshot_of(suite / name)
        if action == "update":
            stored.write_text(now)
        before = stored.read_text() if stored.exists() else ""
        differences += difflib.unified_diff(before.splitlines(True), now.splitlines(True), str(stored), "now", n=0)
    sys.stdout.writelines(differences)
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:2] in (["check"], ["update"]) else __doc__)
