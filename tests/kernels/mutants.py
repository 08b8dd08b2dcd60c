"""Removes one barrier, wait or fence at a time from real kernels, and counts how often the checks notice.

    conform emulate --target H100 --save launches -- COMMAND
    python tests/kernels/mutants.py launches

A line counts if it runs. It is shown to be needed if, without it and without the checks, some seed changes the result.
Only a barrier can be shown so, since the executor finishes asynchronous work at once. Its loss is caught if that gives
a fault, and noted if it does so only in a strict launch.
"""

import argparse
import json
import os
import random
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

Case = dict[str, Any]
SEEDS = range(4)
KINDS = {
    "barrier": r"(bar|barrier)(\.cta|\.warp)?\.sync[^;]*;",
    "wait": r"(cp\.async(\.bulk)?\.wait_|wgmma\.wait_group|mbarrier\.try_wait)[^;]*;",
    "fence": r"(fence\.(sc|acq_rel|proxy\.async)|membar)[^;]*;",
}


def sites(ptx: str, entry: str) -> Iterator[tuple[str, re.Match[str]]]:
    start = ptx.index(f".entry {entry}")
    end = ptx.find(".entry ", start + 1)
    for kind, pattern in KINDS.items():
        for match in re.compile(rf"(?<![\w.]){pattern}").finditer(ptx, start, end if end > 0 else len(ptx)):
            yield kind, match


def without(match: re.Match[str]) -> str:
    """A wait for an mbarrier succeeds at once. Anything else becomes a statement that can take the same guard."""
    result = re.match(r"mbarrier\S+\s+([^,]+),", match[0])
    return f"setp.eq.u32 {result[1]}, 0, 0;" if result else "pmevent 0;"


def run(path: Path, case: Case, ptx: str, variants: list[Case]) -> list[Case]:
    """The result of the case with each set of attributes. The copies lie beside it, for the sake of its files."""
    with tempfile.TemporaryDirectory(dir=path.parent) as name:
        folder = Path(name)
        (folder / "mutant.ptx").write_text(ptx)
        for stored in re.findall(r"[\w.-]+\.safetensors", path.read_text()):
            if not (folder / stored).exists():
                (folder / stored).symlink_to(path.parent.resolve() / stored)
        for number, changes in enumerate(variants):
            attributes = {**case["attrs"], "ptx": {"file": "mutant.ptx"}, "budget": 3_000_000, **changes}
            (folder / f"{number}.yaml").write_text(json.dumps({**case, "attrs": attributes}))
        program = os.environ.get("CONFORM_PROGRAM", "conform")
        subprocess.run([program, "run", folder, "--runner", "none", "--out", folder / "out"], capture_output=True)
        return list(json.loads((folder / "out/results.json").read_text())["results"])


def fault_of(result: Case) -> str:
    text = json.dumps(result)
    return text if re.search(r"(thread|warp|block) [(\d].*, in \S+ at line", text) else ""


def try_kernel(path: Path, case: Case, kinds: list[str], most: int) -> Iterator[tuple[str, str, str]]:
    """For each line that runs: what came of its loss, its kind, and its place."""
    ptx = (path.parent / case["attrs"]["ptx"]["file"]).read_text()
    found = [(kind, match) for kind, match in sites(ptx, case["attrs"]["entry"]) if kind in kinds]
    if not found:
        return
    strict: Case = {"strict": True}
    unchecked = [{"seed": seed, "check_hazards": False} for seed in SEEDS]
    if any(result["status"] != "pass" for result in run(path, case, ptx, unchecked)):
        return
    has_notes = bool(fault_of(run(path, case, ptx, [strict])[0]))
    random.Random(0).shuffle(found)
    for kind, match in found[: 3 * most]:
        before, after = ptx[: match.start()], ptx[match.end() :]
        if not most or "trapped" not in fault_of(run(path, case, before + "trap;" + after, [{}])[0]):
            continue
        most -= 1
        variants = [{}, strict, *unchecked * (kind == "barrier")]
        checked, strictly, *others = run(path, case, before + without(match) + after, variants)
        outcome = "caught" if fault_of(checked) else "noted" if fault_of(strictly) and not has_notes else "passed"
        label = f"{kind}, shown to be needed" if any(result["status"] != "pass" for result in others) else kind
        yield outcome, label, f"{path} line {before.count(chr(10)) + 1}: {match[0]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--lines", type=int, default=4, help="at most this many of each kernel")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    arguments = parser.parse_args()
    # Of a kernel's launches, the one with the most blocks.
    chosen: dict[tuple[str, str], tuple[Path, Case]] = {}
    cases = [(path, yaml.load(path.read_text(), yaml.CBaseLoader)) for path in sorted(arguments.folder.rglob("*.yaml"))]
    for path, case in sorted(cases, key=lambda pair: int(pair[1]["attrs"]["grid"][0])):
        chosen[case["attrs"]["ptx"]["file"], case["attrs"]["entry"]] = path, case
    counts: Counter[tuple[str, str]] = Counter()
    kernels = 0
    for path, case in chosen.values():
        lines = list(try_kernel(path, case, arguments.kinds, arguments.lines))
        kernels += bool(lines)
        for outcome, label, place in lines:
            counts[label, outcome] += 1
            print(outcome, label, place, sep="\t", flush=True)
    print(f"{kernels} kernels")
    for (label, outcome), count in sorted(counts.items()):
        print(f"{label}: {count} {outcome}")


if __name__ == "__main__":
    main()
