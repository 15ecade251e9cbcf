"""The targets, and how each is judged from the medians of the cases."""

import dataclasses
import math

from events import SIZE
from forwarding import EVENT_SIZE

FLAT = 1.25  # Cost at ten times the size counts as flat up to this, which allows for noise.

TWINS = {
    "nginx": ["nginx-cores"],
    "nginx-calls": ["nginx-calls-cores"],
    "syslog-ng": ["syslog-ng-two"],
    "syslog-ng-parse-mask": ["syslog-ng-parse-mask-two"],
    "syslog-ng-disk": ["syslog-ng-disk-two"],
}


@dataclasses.dataclass(frozen=True)
class Target:
    title: str
    reach: object  # From median(case, figure) to the value that is reached.
    bound: float
    is_floor: bool = False
    unit: str = "×"

    def amount(self, value):
        return f"{value:,.{0 if value >= 20 else 2}f}{self.unit}"

    @property
    def wanted(self):
        return f"{'at least' if self.is_floor else 'at most'} {self.bound:g}{self.unit}"

    def score(self, value):
        """1 or more if it is met."""
        if self.is_floor:
            return value / self.bound
        return self.bound / value if value else math.inf


def rate(title, case, other, bound):
    """A peer that has several settings counts with the fastest."""

    def reach(median):
        further = [median(twin, "rate") for twin in TWINS.get(other, [])]
        return median(case, "rate") / max([median(other, "rate"), *further])

    return Target(title, reach, bound, True)


def memory(title, case, bound):
    return Target(f"memory, {title}", lambda median: median(case, "memory"), bound, unit=" MB")


def start(title, case):
    return Target(title, lambda median: median(case, "start"), 2, unit=" s")


def flat(title, case, tenth=None, unit="an event"):
    def reach(median):
        return median(case, "cpu") / median(tenth or f"{case}-tenth", "cpu")

    return Target(f"CPU {unit}, 10× the {title}", reach, FLAT)


def delay(median):
    allowed = median("fdatasync", "p50") + 3 * median("nginx-latency", "p50")
    return median("latency", "p50") / allowed


def windows_bytes(median):
    return median("windows", "rate") * EVENT_SIZE / (median("batch", "rate") * SIZE)


def tail(median):
    return median("latency", "p99") / median("latency", "p50")


def beside_grep(median):
    return median("search-text", "scan") / median("search-text", "grep")


def milliseconds(title, case, figure, bound):
    return Target(title, lambda median: median(case, figure), bound, unit=" ms")


TARGETS = [
    rate("SOAP, 100 a request, to RabbitMQ quorum", "batch", "rabbitmq-1000", 10),
    rate("SOAP, 100 a request, to syslog-ng on disk", "batch", "syslog-ng-disk", 3),
    rate("SOAP, 100 a request, to nginx", "batch", "nginx", 6.5),
    rate("SOAP, 1 a request, to RabbitMQ quorum", "single", "rabbitmq-64", 2),
    rate("SOAP, 1 a request, to nginx", "single", "nginx", 1),
    rate("service calls, to nginx", "calls", "nginx-calls", 0.9),
    rate("service calls across one link, to nginx", "calls-link", "nginx-calls", 0.4),
    rate("NDJSON, 100 a request, to JetStream", "ndjson", "nats", 2.5),
    rate("Splunk HEC, 100 a request, to NDJSON", "hec", "ndjson", 0.7),
    rate("_bulk, 100 a request, to NDJSON", "bulk", "ndjson", 0.7),
    rate("OTLP in protobuf, 100 a request, to NDJSON", "otlp", "ndjson", 0.7),
    rate("OTLP in JSON, 100 a request, to NDJSON", "otlp-json", "ndjson", 0.7),
    Target("bytes of Windows events, to SOAP, 100 a request", windows_bytes, 0.5, True),
    rate("to MinIO, to the local archive", "s3", "archive", 0.7),
    rate("transient syslog, to syslog-ng in memory", "syslog", "syslog-ng", 1),
    rate("parse and mask, to syslog-ng in memory", "parse-mask", "syslog-ng-parse-mask", 1),
    rate("to Kafka, to a bare librdkafka producer", "kafka", "librdkafka", 0.7),
    rate("persistent on PostgreSQL, to bare COPY", "postgresql", "copy", 0.5),
    Target("median delay, to a sync and 3 nginx round trips", delay, 1),
    Target("p99 delay, to the median", tail, 5),
    rate("100 busy topics, batched, to one", "batch-topics", "batch", 0.75),
    rate("100 busy topics, unbatched, to one", "single-topics", "single", 0.75),
    rate("deliveries to 10 subscribers, to one", "subscribers", "batch", 2),
    rate("10,000 topics and subscriptions, to one of each", "crowd", "batch", 0.9),
    start("start with 10,000 of each", "crowd"),
    memory("idle", "memory", 25),
    memory("with a backlog of {stored:,} MB", "backlog", 128),
    memory("with 10,000 connections", "connections", 200),
    memory("with {machines:,} Windows machines", "windows-machines", 200),
    start("restart after a crash, with that backlog", "backlog"),
    rate("across one link, to one node", "link", "batch", 0.4),
    Target("a text search in {searched:,} MB, to grep -F", beside_grep, 0.5, True),
    milliseconds("a search for a minute out of a day", "search-minute", "answer", 200),
    milliseconds("a search's first result, over {children} sites", "search-sites", "first", 1000),
    flat("backlog", "backlog"),
    flat("busy topics", "batch-topics"),
    flat("busy subscriptions", "subscribers", "batch", "a delivery"),
    flat("idle topics, subscriptions", "crowd"),
    flat("children", "children", unit="an event at the root"),
]


@dataclasses.dataclass
class Verdict:
    title: str
    target: Target
    value: float = None
    lacks: str = None  # The case for want of which there is no value.

    @property
    def is_met(self):
        return self.target.score(self.value) >= 1


def judge(results, options):
    """A Verdict on each target whose cases were all asked for."""
    verdicts = []
    for target in TARGETS:
        used = []
        target.reach(lambda case, figure: used.append(case) or 1)
        if set(used) <= results.runs.keys():
            lacks = next((case for case in used if case in results.absent), None)
            value = None if lacks else target.reach(results.median)
            verdicts.append(Verdict(target.title.format_map(vars(options)), target, value, lacks))
    return verdicts
