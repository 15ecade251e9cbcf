"""Delays at a steady rate, in milliseconds: a node's, a proxy's and the disk's.

Requests go out when they are due, whether or not the earlier ones have been answered.
"""

import os
import time

import ends
import servers
from events import SIZE
from meter import percentile

RATE = 1000  # A second.
BLOCK = 4096


def samples(options):
    return max(round(options.seconds * RATE), 1)


def summary(microseconds):
    return {f"p{percent}": percentile(microseconds, percent) / 1000 for percent in (50, 99)}


def run(options, setup):
    """For each event: when it was sent, when that was answered, and when it reached the sink."""
    count = samples(options)
    with ends.rigged(options, timed=count) as rig, setup(rig) as server:
        os.sync()
        with rig.publish(server, rate=RATE, events=count) as report:
            rig.sink.collect(count)
            return [(*times, came) for times, came in zip(report.times, rig.sink.get("arrivals"))]


def to_delivery(options, setup):
    return summary([came - sent for sent, _, came in run(options, setup)])


def round_trip(options, setup):
    return summary([answered - sent for sent, answered, _ in run(options, setup)])


def of_fdatasync(options):
    """After writing an event over blocks that exist, which is the cheapest sync that there is."""
    count, times = samples(options), []
    with servers.scratch(options) as folder, open(folder / "synced", "wb", buffering=0) as file:
        for _ in range(count):
            file.write(bytes(BLOCK))
        os.sync()
        start = time.monotonic()
        for number in range(count):
            time.sleep(max(start + number / RATE - time.monotonic(), 0))
            os.pwrite(file.fileno(), os.urandom(SIZE), number * BLOCK)
            before = time.monotonic()
            os.fdatasync(file.fileno())
            times.append((time.monotonic() - before) * 1e6)
    return summary(times)
