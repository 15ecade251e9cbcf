"""Reads each node's counters and its use of the machine, every few seconds."""

import contextlib
import json
import os
import re
import threading
import time
from pathlib import Path

from .flatness import Sample
from .history import TIER_OF, Report

INTERVAL = 4  # Seconds.


class Sampler:
    """It runs inside a `with`. Reports go into the history, and Samples into `samples`."""

    def __init__(self, history, cluster):
        self.history, self.cluster, self.samples = history, cluster, []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()

    def _run(self):
        while not self._stopping.wait(INTERVAL):
            for name, node in self.cluster.nodes.items():
                self._measure(name, node)
                if report := ask(node):
                    self.history.reports.append(report)
            self._add("postgres", "disk", size_of(Path(self.cluster.postgres.folder, "data/base")))

    def _measure(self, name, node):
        self._add(name, "disk", size_of(node.data))
        if process := node.process:
            with contextlib.suppress(OSError):  # It may be killed at any moment.
                descriptors = len(os.listdir(f"/proc/{process.pid}/fd"))
                status = Path(f"/proc/{process.pid}/status").read_text()
                if resident := re.search(r"VmRSS:\s*(\d+) kB", status):
                    keys = tuple(self.history.keys[name, priority] for priority in TIER_OF)
                    self._add(name, "memory", int(resident[1]) * 1024, process.pid, keys)
                    self._add(name, "descriptors", descriptors, process.pid)

    def _add(self, name, resource, value, process=None, keys=()):
        self.samples.append(Sample(name, resource, process, time.monotonic(), value, keys))


def ask(node, final=False):
    """A Report, or None if the node is down."""
    result = node.run("status", "--json", expect=None, quick=True)
    if result.returncode != 0:
        return None
    status = json.loads(result.stdout)
    return Report(node.name, {key: status[key] for key in ("subscriptions", "links")}, final)


def size_of(folder):
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += os.stat(os.path.join(parent, name)).st_size
    return total
