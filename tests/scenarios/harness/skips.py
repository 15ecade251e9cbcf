"""With SIGNALBOX_NO_SKIPS set, as in CI, a test that lacks a tool or a right fails, and not skips.

A test may still skip under a sanitizer, because `./dev test` runs it on the optimised build too.
It may also skip for lack of the corpus, which is not part of the project.
"""

import os
import re

import pytest


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and "SIGNALBOX_NO_SKIPS" in os.environ:
        if not re.search("sanitizer|SIGNALBOX_CORPUS does not name", str(report.longrepr)):
            report.outcome = "failed"
            report.longrepr = f"SIGNALBOX_NO_SKIPS is set: {report.longrepr}"
