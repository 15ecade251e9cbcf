"""Judges whether memory, descriptors and disk stay flat.

A series is one resource of one node: its disk through the run, or its memory or descriptors through
the life of one process. The first third of it is for warming up. The median of the last third may
exceed that of the middle one by the resource's slack. Memory is judged without the node's
idempotency receipts, which take hours of this load to reach their limit.
"""

import collections
import dataclasses
import statistics

MIB = 1024 * 1024
SLACK = {"memory": 2 * MIB, "descriptors": 10, "disk": 3 * MIB}
SHORTEST = 600  # Seconds. In less, queues and caches are still filling.

# Bytes of one receipt, and how many a tier keeps at the nodes' disk limit of 64 MiB.
RECEIPT, RECEIPTS_A_TIER = 260, 8192

# A process that is killed often has no series so long. It must stay near the one that lives on.
TIMES_THE_LONGEST_LIVED = 3


@dataclasses.dataclass(slots=True)
class Sample:
    node: str
    resource: str
    process: object  # None for the disk.
    time: float
    value: int
    keys: tuple = ()  # For memory: how many keys each tier has taken so far.

    @property
    def unexplained(self):
        return self.value - RECEIPT * sum(min(count, RECEIPTS_A_TIER) for count in self.keys)


def series_of(samples):
    series = collections.defaultdict(list)
    for sample in samples:
        series[sample.node, sample.resource, sample.process].append(sample)
    return series.values()


def thirds(series):
    """The median of each."""
    cuts = [len(series) * part // 3 for part in range(4)]
    return [statistics.median(s.unexplained for s in series[a:b]) for a, b in zip(cuts, cuts[1:])]


def growth(samples):
    """Yields a text for each series that grows."""
    for series in series_of(samples):
        first = series[0]
        if series[-1].time - first.time < SHORTEST:
            continue
        _, middle, last = thirds(series)
        if last > middle + SLACK[first.resource]:
            yield f"{first.resource} of {first.node} grew from {middle} to {last}"
        if first.process:
            usual = max(sample.value for sample in series)
            peak = max((s for s in samples if s.resource == first.resource), key=lambda s: s.value)
            if peak.value > TIMES_THE_LONGEST_LIVED * usual:
                yield f"{peak.resource} of {peak.node} reached {peak.value}; {first.node}'s {usual}"


def table(samples):
    """Lines with the median of each third of the run, and the peak."""
    for series in series_of(dataclasses.replace(sample, process=None) for sample in samples):
        first = series[0]
        unit, name = (1, "") if first.resource == "descriptors" else (MIB, ", MiB")
        if len(series) >= 3:
            medians = " ".join(f"{median / unit:6.1f}" for median in thirds(series))
            peak = max(sample.value for sample in series) / unit
            yield f"{first.node:9}{first.resource + name:12}{medians}   peak {peak:.1f}"
