"""What `conform run` and `conform list ops` show on a terminal, and what they give a pipe."""

import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import termios
from contextlib import suppress
from pathlib import Path

import pytest

SUMS = """
name: sum
sweep: {N: [TERMS]}
op: reduce
inputs: {value: {dtype: f32, data: [1, $N]}}
expect: {result: {data: 1}}
"""
WIDEN = "name: widen\nop: convert\nattrs: {to: f32}\ninputs: {value: {dtype: f16, data: [1]}}\n"


def piped(*arguments: str | Path) -> str:
    return subprocess.run([os.environ["CONFORM_PROGRAM"], *arguments], capture_output=True, text=True).stdout


def on_terminal(*arguments: str | Path, columns: int = 80) -> str:
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
    command = [os.environ["CONFORM_PROGRAM"], *arguments]
    output = b""
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=environment), open(screen, "rb", 0) as reader:
        os.close(terminal)
        with suppress(OSError):  # That is how a terminal says that the program has ended.
            while chunk := reader.read(4096):
                output += chunk
    return output.decode().replace("\r\n", "\n")


def left_on_screen(output: str) -> list[str]:
    return [line.rpartition("\r")[2] for line in output.split("\n")]


@pytest.fixture
def suite(tmp_path: Path) -> Path:
    """24 sums pass, since 1 absorbs their other term. One fails, and the conversion is compared with nothing."""
    terms = [f"{n}e-12" for n in range(24)] + ["1"]
    (tmp_path / "cases.yaml").write_text(SUMS.replace("TERMS", ", ".join(terms)) + "---\n" + WIDEN)
    return tmp_path


def test_a_long_run_shows_its_failures_and_a_table(suite: Path) -> None:
    lines = left_on_screen(on_terminal("run", suite, "--runner", "none"))
    assert [line.split()[1] for line in lines if line.startswith(("pass", "fail", "unchecked"))] == ["sum-N=1"]
    assert any(line.startswith("  replay: ") for line in lines)
    assert "reduce    24 passed, 1 failed" in lines
    assert "convert   1 skipped" in lines
    assert lines[-2] == "24 passed, 1 failed, 1 skipped"


def test_a_pipe_and_a_short_run_get_every_row(suite: Path) -> None:
    assert len(re.findall("^pass ", piped("run", suite, "--runner", "none"), re.MULTILINE)) == 24
    few = ("run", suite, "--runner", "none", "--filter", "sum-N=2*")
    assert "\n".join(left_on_screen(on_terminal(*few))) == piped(*few)


def test_each_runner_has_a_column_and_the_table_fits(suite: Path) -> None:
    runners = [f"--runner=cmd:exit 77 # number {n}" for n in range(3)]
    output = on_terminal("run", suite, *runners, "--filter", "*e-12", columns=60)
    lines = [line for line in left_on_screen(output) if line.startswith(("op ", "reduce "))]
    assert [line.count("cmd:") for line in lines[::2]] == [1, 2]
    assert [line.count("24 skipped") for line in lines[1::2]] == [1, 2]
    assert max(map(len, lines)) <= 60


def test_a_slow_run_shows_its_progress(suite: Path) -> None:
    output = on_terminal("run", suite, "-j1", "--runner", "cmd:sleep 0.04; exit 77 #")
    assert re.search(r"\r[1-9]\d* of 26 cases done", output)
    assert not any("cases done" in line for line in left_on_screen(output))


@pytest.mark.parametrize("columns", [50, 80, 120])
def test_the_list_of_ops_fits_and_loses_no_word(columns: int) -> None:
    output = on_terminal("list", "ops", columns=columns)
    assert columns - 20 < max(map(len, output.splitlines())) <= columns
    for op, paragraph in zip(json.loads(piped("list", "ops", "--json")), output.split("\n\n"), strict=True):
        assert {op["name"], *op["summary"].split(), *op["operands"], *op["attributes"]} <= set(paragraph.split())


@pytest.mark.parametrize("subject", ["recipes", "devices", "intrinsics"])
def test_a_table_that_is_too_wide_becomes_paragraphs(subject: str) -> None:
    rows = json.loads(piped("list", subject, "--json"))
    assert on_terminal("list", subject, columns=400) == piped("list", subject)
    for row, paragraph in zip(rows, on_terminal("list", subject, columns=60).split("\n\n"), strict=True):
        name, *lines = paragraph.splitlines()
        assert name == row["name"] and max(map(len, lines)) <= 60
        words = [*row.get("summary", "").split(), *row.get("device", "").split(), *row.get("targets", [])]
        assert {*words, *(f"{key}={row[key]}" for key in ("k", "a", "kind") if row.get(key))} <= set(paragraph.split())
