"""The page of `check --html`, and a notebook's view of a report."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import conform

NUMBERS = np.random.default_rng(3)
A, B = NUMBERS.normal(size=(2, 3, 96, 96)).astype(np.float16)
RIGHT = A.astype("f") @ B.astype("f")
WRONG = RIGHT.copy()
WRONG[1, 32:64, :32] -= A[1, 32:64, 16:48].astype("f") @ B[1, 16:48, :32].astype("f")
MARKUP = "<script><b id=planted>"


def data_of(page: str) -> Any:  # noqa: ANN401
    return json.loads(page.split('id="data">')[1].split("</script>")[0])


def failing_cells(page: str) -> Any:  # noqa: ANN401
    data = data_of(page)
    output, levels = data["outputs"][0], data["levels"]
    cells = np.frombuffer(output["cells"].encode(), np.uint8) - levels["first"]
    failing = (cells > levels["allowance"]) & (cells != levels["doubted"])
    return failing.reshape([-(-axis["extent"] // axis["step"]) for axis in output["axes"]])


def command(folder: Path, *words: str) -> subprocess.CompletedProcess[str]:
    np.savez(folder / "dump.npz", a=A, b=B, d=WRONG, **{MARKUP: np.zeros(3)})  # type: ignore[arg-type]
    return subprocess.run([os.environ["CONFORM_PROGRAM"], *words], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("options", [(), ("--compare", "bits"), ("--json",)])
def test_the_page_marks_the_wrong_tile_alone(tmp_path: Path, options: tuple[str, ...]) -> None:
    assert command(tmp_path, "check", "matmul", "dump.npz", "--html", "page.html", *options).returncode == 1
    page = (tmp_path / "page.html").read_text()
    failing = failing_cells(page)
    assert failing[1, 32:64, :32].sum() == failing.sum() > 1000
    assert MARKUP in data_of(page)["text"] and MARKUP not in page


def test_the_page_does_not_replace_the_dump(tmp_path: Path) -> None:
    done = command(tmp_path, "check", "matmul", "dump.npz", "--html", "./dump.npz")
    assert done.returncode == 2 and "would write over" in done.stderr
    assert np.array_equal(np.load(tmp_path / "dump.npz")["d"], WRONG)


@pytest.mark.parametrize(
    "shape",
    [(2_100_000, 1), *(pytest.param(shape, marks=pytest.mark.slow) for shape in ((3000, 1000), (40, 40, 40, 40, 2)))],
)
def test_a_large_output_gives_a_small_page_that_keeps_one_wrong_element(shape: tuple[int, ...]) -> None:
    values = np.ones((*shape, 1), np.float32)
    out = values[..., 0].copy()
    out.flat[-1] = 2
    report = conform.explain("reduce", values, combiner="add", out=out)
    assert len(str(report._repr_html_()).encode()) < 2_000_000
    assert np.flatnonzero(failing_cells(report.html)).tolist() == [failing_cells(report.html).size - 1]


def test_a_notebook_shows_the_same_page() -> None:
    for report in (conform.assert_conforms("matmul", A, B, out=RIGHT), conform.explain("matmul", A, B, out=WRONG)):
        assert html.unescape(str(report._repr_html_()).split('srcdoc="')[1].split('"')[0]) == report.html
        assert failing_cells(report.html).any() != report.passed
    assert data_of(report.html)["rows"][0]["changes"] == [
        {"first": 16, "end": 48, "period": 0, "change": -1, "hidden": False}
    ]


def test_a_report_shows_no_page_for_arrays_that_have_changed() -> None:
    out = RIGHT.copy()
    report = conform.assert_conforms("matmul", A, B, out=out)
    out[0] = 0
    assert report._repr_html_() is None


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is absent")
def test_a_browser_draws_the_page(tmp_path: Path) -> None:
    command(tmp_path, "explain", "matmul", "dump.npz", "--html", "page.html")
    options = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={tmp_path}/profile"]
    page = subprocess.check_output(["chromium", *options, "--dump-dom", (tmp_path / "page.html").as_uri()], text=True)
    shown = page.split("</pre>")[0]
    assert "matmul: fail" in shown and "Every wrong row, by its products" in shown and "<b id" not in shown
    worst = re.findall(r'<button title="batch \d: (?:up to|over|no error) ?([\d/]*)', shown)
    assert [share.isdigit() and int(share) > 1 for share in worst] == [False, True, False]
