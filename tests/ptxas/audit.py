"""Compares what the executor makes of each line of PTX with the machine code that ptxas makes of it.

    audit.py [--targets N] FOLDER...

A .loc before each line lets nvdisasm say which line an instruction came from. print_choices gives the executor's side.
"""

import argparse
import functools
import hashlib
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

TARGETS = (80, 90, 100, 120)
BUILD = Path(os.environ.get("CONFORM_PROGRAM", Path(__file__).parents[2] / "build/conform")).parent
CACHE = Path(os.environ.get("CONFORM_COMPILED", BUILD / "compiled"), "machine-code")
FLOAT = r"(\.ftz|\.sat)*\.b?f(16|32|64)(x2)?\s"
PLAIN_ADDITION = re.compile(r"\b(add|sub)" + FLOAT)
AUDITED = re.compile(rf"\b((add|sub|mul)(\.rn)?|(div|ex2|lg2|rcp|rsqrt|sqrt|sin|cos)\.(approx|full)){FLOAT}.*;")
# For each function and each line of the PTX, the float instructions that came of it.
MachineCode = dict[str, dict[str, list[str]]]


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    unnamed: list[str] = field(default_factory=list)  # The lines that differ, and that the executor is sure of.
    watched: list[str] = field(default_factory=list)  # The kernels that have a line which it is not sure of.

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {what}" for what, count in self.counts.items()) + f", {len(self.unnamed)} unnamed"


@functools.cache
def assemblers() -> list[str]:
    """The toolkit's ptxas, and then the older and the newer one that Triton brings."""
    triton = importlib.util.find_spec("triton")
    own = sorted(Path(triton.origin).parent.glob("backends/nvidia/bin/ptxas*")) if triton and triton.origin else []
    return [path for path in [shutil.which("ptxas"), *map(str, own)] if path]


def disassembler() -> str | None:
    return shutil.which("nvdisasm", path=os.pathsep.join([*os.get_exec_path(), *map(os.path.dirname, assemblers())]))


def tagged(text: str) -> str:
    """The same instructions, with the number of their line in place of the original's positions."""
    lines = []
    for number, line in enumerate(text.split(".section")[0].split("\n"), 1):
        if AUDITED.search(line):
            lines += [f".loc 1 {number} 0", line, ".loc 1 1 0"]
        elif not re.match(r"\s*\.(loc|file)\s", line):
            lines += [line, ".loc 1 1 0"] if line == "{" else [line]
    return "\n".join([*lines, '.file 1 "lines"\n'])


def parse_listing(listing: str) -> MachineCode:
    code: MachineCode = {}
    function: dict[str, list[str]] = {}
    line = ""
    for text in listing.split("\n"):
        if match := re.match(r"\.text\.(\S+):", text):
            function, line = code.setdefault(match[1], {}), ""
        elif match := re.search(r'"lines", line (\d+)', text):
            line = match[1]
        elif match := re.search(r"\b(?:[FDH](?:ADD|MUL|FMA)|UF(?:ADD|MUL|FMA)|MUFU)[^;]*", text):
            function.setdefault(line, []).append(match[0].removeprefix("U").replace(".reuse", "").strip())
    return code


def machine_code(text: str, ptxas: str) -> MachineCode | None:
    """None if ptxas refuses the text."""
    source, version = tagged(text), subprocess.check_output([ptxas, "--version"], text=True)
    cached = CACHE / hashlib.sha256((version + source).encode()).hexdigest()
    if not cached.exists():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "k.ptx").write_text(source)
            command = [ptxas, f"-arch={target_of(text)}", "-lineinfo", "k.ptx", "-o", "k.cubin"]
            code = None
            if subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode == 0:
                command = [str(disassembler()), "-c", "-g", "-ndf", "k.cubin"]
                code = parse_listing(subprocess.check_output(command, cwd=folder, text=True, stderr=subprocess.DEVNULL))
        CACHE.mkdir(parents=True, exist_ok=True)
        cached.write_text(json.dumps(code))
    found: MachineCode | None = json.loads(cached.read_text())
    return found


def kind_of(instruction: str) -> str:
    """An FMA also serves as an addition, with a factor of 1, and as a multiplication, with an addend of -0."""
    opcode = instruction.split()[0]
    if opcode.startswith("MUFU"):
        return "function"
    if re.search(r"\.[DM][248]\b", opcode):
        return "scaled"
    if opcode.startswith("FMUL") and re.search(r", -?(0\.25|16777216)$", instruction):
        return "step of a division"
    if re.search(r"-RZ(\.H0_H0)?, RZ\b", instruction):
        return "copy"
    if "FMA" in opcode and re.search(r", -?1, ", instruction):
        return "addition"
    if opcode.startswith("HFMA2") and re.search(r"-RZ(\.H0_H0)?$", instruction):
        return "multiplication"
    if opcode[1:4] == "ADD" and re.search(r"-U?RZ\b", instruction):
        return "copy"
    return {"ADD": "addition", "MUL": "multiplication", "FMA": "fused"}[opcode[1:4]]


def kinds_at(line: str, instructions: list[str]) -> set[str]:
    """ptxas packs the 16-bit operations of two lines into one instruction, which then says nothing sure of either."""
    kinds = set(map(kind_of, instructions))
    is_alone = len(kinds) == 1 and all(re.match(r"\S+ R\d+, \S+\.H[01]_H[01]\|?,", each) for each in instructions)
    return kinds if is_alone or not re.search(r"f16\s", line) else set()


def contradicts(choices: set[str], kinds: set[str]) -> bool:
    """A line has two choices if it was split. Code that is dead or the same as other code leaves no instruction."""
    if choices <= {"addition", "fused"}:
        return bool(kinds & {"addition", "fused"} - choices)
    if choices == {"folded"} and "function" in kinds:
        return True
    if choices <= {"absorbed", "joined", "scaled"} and "multiplication" in kinds:
        return True
    return "scaled" in kinds and not choices & {"joined", "scaled"}


def executors_choices(text: str) -> dict[str, dict[str, set[str]]]:
    """For each kernel that the executor accepts, and each line, the words of print_choices."""
    printed = subprocess.run([BUILD / "tests/print_choices"], input=text, stdout=subprocess.PIPE, text=True, check=True)
    kernels: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for kernel, line, *words in map(str.split, printed.stdout.splitlines()):
        kernels[kernel][line].update(words)
    return kernels


def audit(text: str, name: str, ptxas: str, tally: Tally) -> bool:
    code, lines = machine_code(text, ptxas), text.split("\n")
    for kernel, choices_at in executors_choices(text).items() if code else ():
        assert code
        place = f"{name} {target_of(text)} {kernel}"
        tally.counts["kernels"] += 1
        if any("uncertain" in choices for choices in choices_at.values()):
            tally.counts["with an uncertain line"] += 1
            tally.watched.append(place)
        for line, choices in choices_at.items():
            kinds = kinds_at(lines[int(line) - 1], code[kernel].get(line, []))
            if kinds & {"addition", "fused"} and PLAIN_ADDITION.search(lines[int(line) - 1]):
                tally.counts["additions"] += 1
                tally.counts["fused"] += "fused" in kinds
                tally.counts["uncertain"] += "uncertain" in choices
            if not contradicts(choices - {"uncertain", "watched"}, kinds):
                continue
            if choices & {"uncertain", "watched"}:
                tally.counts["named differences"] += 1
            else:
                tally.unnamed.append(f"{place} line {line}: {lines[int(line) - 1].strip()} is {choices}, not {kinds}")
    return code is not None


def target_of(text: str) -> str:
    return str(re.findall(r"^\.target\s+(\w+)", text, re.MULTILINE)[0])


def retargeted(text: str, sm: int) -> str:
    """Version 8.8 is the first that knows all four targets."""
    text = re.sub(r"^\.target\s+\w+", f".target sm_{sm}{'a' * (sm >= 90)}", text, flags=re.MULTILINE)
    return re.sub(r"^\.version\s+([0-7]\.\d+|8\.[0-7])", ".version 8.8", text, flags=re.MULTILINE)


def distinct(paths: Iterable[Path]) -> Iterator[Path]:
    """The files that have a plain addition, without those that repeat another's instructions."""
    seen = set()
    for path in sorted(paths):
        digest = digest_of(text := path.read_text())
        if digest not in seen and PLAIN_ADDITION.search(text):
            seen.add(digest)
            yield path


def digest_of(text: str) -> bytes:
    instructions = re.sub(r"^\s*(//|\.loc\s|\.file\s).*\n", "", text.split(".section")[0], flags=re.MULTILINE)
    return hashlib.sha256(instructions.encode()).digest()


def audit_file(path: Path, tally: Tally, wanted: int = 2) -> None:
    """Takes so many targets, with the ptxas that the file's compiler would call. A digest picks the first other one."""
    text = path.read_text()
    own = int(re.findall(r"\d+", target_of(text))[0])
    others = [sm for sm in TARGETS if sm != own]
    first = others.pop(digest_of(text)[0] % len(others))
    # With one target, the file's own has its share.
    for sm in [own] if wanted == 1 and digest_of(text)[1] % len(TARGETS) == 0 else [first, own, *others]:
        ptxas = assemblers()[0 if "NVVM Compiler" in text else 1 if sm < 90 else 2]
        is_assembled = audit(text if sm == own else retargeted(text, sm), str(path), ptxas, tally)
        if not is_assembled and sm == own:
            raise RuntimeError(f"{ptxas} refuses {path}")
        if (wanted := wanted - is_assembled) == 0:
            break


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Audit the PTX files under some folders, such as Triton's cache.")
    parser.add_argument("--targets", type=int, default=2, help="how many of the four to assemble each file for")
    parser.add_argument("folders", nargs="+", type=Path)
    arguments, total = parser.parse_args(), Tally()
    for file in distinct(path for folder in arguments.folders for path in folder.rglob("*.ptx")):
        audit_file(file, total, arguments.targets)
    print(*(f"uncertain: {place}" for place in total.watched), *total.unnamed, total, sep="\n")
    sys.exit(bool(total.unnamed))
