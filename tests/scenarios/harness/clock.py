"""A wall clock of its own for a node, by libfaketime. The machine's, and steady time, stay true."""

import contextlib
import email.utils
import http.client
import time
from pathlib import Path

import pytest

from .node import is_sanitized
from .waiting import wait_for

LIBRARY = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)


def skip_unless_possible():
    if not LIBRARY:
        pytest.skip("libfaketime is not installed")
    if is_sanitized():
        pytest.skip("a sanitizer and libfaketime must each be loaded first")


class Clock:
    """For a node that has not started yet."""

    def __init__(self, node):
        self.node, self._file = node, node.folder / "clock"
        self._write(0)
        # A killed process that had the same id may have left its shared memory in the way.
        clear = 'rm -f /dev/shm/faketime_shm_$$ /dev/shm/sem.faketime_sem_$$ && exec "$@"'
        node.wrapper = [
            *("sh", "-c", clear, "sh"),
            "env",
            f"LD_PRELOAD={LIBRARY}",
            f"FAKETIME_TIMESTAMP_FILE={self._file}",
            "FAKETIME_CACHE_DURATION=1",
            "FAKETIME_DONT_FAKE_MONOTONIC=1",
            "FAKETIME_FORCE_MONOTONIC_FIX=0",
            "NO_FAKE_STAT=1",
        ]

    def set(self, seconds):
        """Puts it so far ahead of the machine's, and waits until the node's answers show that."""

        def shows():
            with contextlib.suppress(OSError, http.client.HTTPException):
                date = self.node.request("GET", "/healthz").headers["Date"]
                ahead = email.utils.parsedate_to_datetime(date).timestamp() - time.time()
                return abs(ahead - seconds) < 10

        self._write(seconds)
        wait_for(shows, f"a clock to be {seconds} s ahead")

    def kill(self):
        """Kills the node, and removes the shared memory that libfaketime then leaves behind."""
        pid = self.node.process.pid
        self.node.kill()
        for name in f"faketime_shm_{pid}", f"sem.faketime_sem_{pid}":
            Path("/dev/shm", name).unlink(missing_ok=True)

    def _write(self, seconds):
        temporary = self._file.with_suffix(".new")
        temporary.write_text(f"{seconds:+d}\n")
        temporary.replace(self._file)
