"""Tests of an installed Signalbox, run away from the checkout. `./dev` sets one of these:

SIGNALBOX_PACKAGE names a Debian package, which is unpacked, not installed.
SIGNALBOX_PREFIX names a folder that `make install` has filled.
"""

import os
import subprocess
from pathlib import Path

import pytest

pytest_plugins = ["harness.skips"]


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    """Its files, with its control files in DEBIAN."""
    if "SIGNALBOX_PACKAGE" not in os.environ:
        pytest.skip("this is not the package")
    folder = tmp_path_factory.mktemp("package") / "root"
    subprocess.run(["dpkg-deb", "-R", os.environ["SIGNALBOX_PACKAGE"], folder], check=True)
    return folder


@pytest.fixture(scope="session")
def prefix(request):
    if "SIGNALBOX_PACKAGE" in os.environ:
        return request.getfixturevalue("package") / "usr"
    return Path(os.environ["SIGNALBOX_PREFIX"])


@pytest.fixture
def environment(prefix, tmp_path):
    """A newcomer's, in which nothing leads to the checkout."""
    return {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(tmp_path), "LANG": "C.UTF-8"}


@pytest.fixture
def shell(environment, tmp_path):
    """Runs a line, which must succeed, and returns all that it printed."""

    def run(line):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", line],
            env=environment,
            cwd=tmp_path,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=120,
        )
        assert done.returncode == 0, f"{line}: {done.stdout}"
        return done.stdout

    return run
