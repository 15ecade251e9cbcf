"""Runs the cases in turns, so that a noisy spell touches them all, and keeps their figures."""

import statistics
import sys
import time
import traceback

from cases import CASES
from peers import Missing


class Results:
    def __init__(self, names):
        self.runs = {name: [] for name in CASES if name in names}  # The figures of each run.
        self.absent = {}  # Why a case has none.
        self.failed = False  # A case broke or lost events. A missing peer is no failure.

    def values(self, name, figure):
        return [run[figure] for run in self.runs[name] if figure in run]

    def median(self, name, figure):
        return statistics.median(self.values(name, figure))

    def take(self, name, options):
        """Returns a line that says how it went."""
        try:
            self.runs[name].append(CASES[name].measure(options))
            return ", ".join(f"{key} {value:,.2f}" for key, value in self.runs[name][-1].items())
        except Missing as missing:
            self.absent[name] = str(missing)
        except Exception as error:  # The other cases are still worth their minutes.
            traceback.print_exc()
            self.absent[name] = "it failed: " + (str(error) or repr(error)).splitlines()[0].rstrip(
                ":"
            )
            self.failed = True
        self.runs[name].clear()
        return self.absent[name]


def gather(names, options):
    results = Results(names)
    turns = [(run, name) for run in range(options.runs) for name in results.runs]
    for run, name in sorted(turns, key=lambda turn: CASES[turn[1]].last):
        if name not in results.absent and not (run and CASES[name].once):
            start = time.monotonic()
            line = results.take(name, options)
            print(
                f"run {run + 1}, {name}, {time.monotonic() - start:.0f} s: {line}", file=sys.stderr
            )
    return results
