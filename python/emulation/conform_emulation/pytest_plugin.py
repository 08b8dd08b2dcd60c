"""Fails the test in which a kernel had a fault, even if the test never looked, and shows notes under a failure."""

import signal
from collections.abc import Generator
from typing import Any

import pytest

from . import driver


def pytest_configure(config: pytest.Config) -> None:
    if config.pluginmanager.hasplugin("timeout"):
        driver.library().conform_driver_stop_on(signal.SIGALRM)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    failure, notes = driver.take_failure(), driver.library().conform_driver_take_notes()
    if notes:
        item.add_report_section(report.when, "conform notes", notes.decode(errors="replace"))
        report.sections.append((f"Captured conform notes {report.when}", notes.decode(errors="replace")))
    if failure is None:
        return
    _kind, text = failure
    if report.failed:
        report.sections.append(("conform", text))
    elif not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"conform: {text}"
