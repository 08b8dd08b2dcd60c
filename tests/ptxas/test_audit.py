"""No line may differ from ptxas's machine code, unless the executor names it as uncertain."""

import os
import subprocess
import sys
from pathlib import Path

import audit
import graphs
import pytest

HERE = Path(__file__).parent
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(len(audit.assemblers()) < 3 or not audit.disassembler(), reason="ptxas or Triton is absent"),
]
MODULES, KERNELS = 48, 60
# The faults that docs/ptx.md admits, as a seed and a graph: ptxas fuses an addition there after it has moved code.
MISSES = [(16, 30), (19, 42), (22, 45), (30, 0), (37, 29), (44, 49), (45, 24)]


@pytest.fixture(scope="module")
def random_graphs() -> audit.Tally:
    """Twelve modules in a row pair each of the four targets with each of the three versions."""
    tally = audit.Tally()
    for seed in range(MODULES):
        text = graphs.module(seed, audit.TARGETS[seed % 4], KERNELS)
        assert audit.audit(text, str(seed), audit.assemblers()[seed % 3], tally)
    print(tally)
    return tally


@pytest.mark.xfail(strict=True, reason="the model does not know when ptxas moves or repeats a product")
def test_random_graphs(random_graphs: audit.Tally) -> None:
    assert not random_graphs.unnamed


def test_random_graphs_have_no_new_miss(random_graphs: audit.Tally) -> None:
    places = [(words[0], words[2]) for words in map(str.split, random_graphs.unnamed)]
    assert places == [(str(seed), f"graph_{graph}") for seed, graph in MISSES]
    assert random_graphs.counts["kernels"] == MODULES * KERNELS
    # To name every line would pass too.
    assert random_graphs.counts["uncertain"] < random_graphs.counts["additions"] / 5


def compile_libraries(folder: Path) -> None:
    """From sm_100 on, nvcc has a newer LLVM."""
    for source, options in ("algorithms", []), ("libdevice", []), ("libdevice", ["--use_fast_math"]):
        for sm in 80, 100:
            path = folder / f"{source}{'-fast' * bool(options)}-{sm}.ptx"
            command = ["nvcc", "-ptx", "-w", "-std=c++17", *options, f"-arch=sm_{sm}", f"{HERE / source}.cu"]
            if not path.exists():
                subprocess.run([*command, "-o", path], check=True)


def test_other_peoples_code(compiled: Path) -> None:
    """$CONFORM_AUDITED may list further folders, such as Triton's cache after the tests of a library of kernels."""
    pytest.importorskip("torch")
    folder = compiled / "audited"
    folder.mkdir(exist_ok=True)
    compile_libraries(folder)
    if not (folder / "inductor/0.ptx").exists():
        subprocess.run([sys.executable, HERE / "inductor.py", folder / "inductor"], check=True)
    folders = [folder, *map(Path, filter(None, os.environ.get("CONFORM_AUDITED", "").split(os.pathsep)))]
    tally = audit.Tally()
    for file in audit.distinct(path for each in folders for path in each.rglob("*.ptx")):
        audit.audit_file(file, tally)
    print(tally)
    assert not tally.unnamed
    assert tally.counts["additions"] >= 50_000
    assert tally.counts["with an uncertain line"] < 0.02 * tally.counts["kernels"]
