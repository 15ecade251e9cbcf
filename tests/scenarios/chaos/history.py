"""All that a run has seen, from outside the nodes. Times are the test's own time.monotonic()."""

import bisect
import collections
import contextlib
import dataclasses
import math
import re
import threading
import time

ACKNOWLEDGED, REFUSED, UNKNOWN = "acknowledged", "refused", "unknown"
TIER_OF = {"low": "transient", "normal": "durable", "high": "persistent"}
SERIAL = re.compile(rb"#(\d+)#")


@dataclasses.dataclass(slots=True)
class Sent:
    """An event. Its payload holds its serial, which rises in the order of sending."""

    serial: int
    origin: str
    path: str
    priority: str
    kind: str  # text, json, xml, or notify for XML that went in an envelope.
    level: int  # What the filters look at.
    payload: bytes
    time: float
    outcome: str = UNKNOWN
    answered: float = math.inf

    @property
    def topic(self):
        return self.path.partition("/")[0]

    @property
    def stream(self):
        """Events with the same one are promised to arrive in order."""
        return self.origin, self.topic, self.priority


@dataclasses.dataclass(slots=True)
class Delivery:
    route: str  # A Route's label.
    id: str
    origin: str
    path: str
    priority: str
    payload: bytes
    time: float

    @property
    def serial(self):
        return serial_in(self.payload)


@dataclasses.dataclass
class Route:
    """A subscription. Its successors have its name, and labels of their own."""

    label: str
    name: str
    home: str
    wants: object  # A function of a Sent: the test's own reading of the expression and filter.
    format: str = "ndjson"
    tier: str = "auto"
    late: bool = False  # It was made under load, so it starts at each site at a time unknown.
    made: float = -math.inf  # If it is late: when the root had made it.
    deleted: bool = False
    edited: bool = False  # Its successors share its URL, so their deliveries are interleaved.
    timeout: float = None  # Seconds, if so few that a busy machine may cause a time-out.


@dataclasses.dataclass
class Fault:
    kind: str
    target: str
    start: float
    end: float = math.inf

    def overlaps(self, start, end):
        return self.start <= end and start <= self.end


@dataclasses.dataclass
class BadEvent:
    """An event that one route's receiver refuses for ever."""

    route: str
    serial: int
    id: str
    time: float  # Of its first refusal.
    buried: float = math.inf  # When it was seen among the dead letters.


@dataclasses.dataclass
class Report:
    """A node's `status`."""

    node: str
    status: dict
    final: bool = False  # It was taken after the faults, once the queues had had time to drain.


class History:
    """Any thread may add to it. `sent` and `deliveries` are in the order of their times."""

    def __init__(self, on_postgres=()):
        self.on_postgres = set(on_postgres)
        self.routes = {}  # By label.
        self.sent = []  # By serial.
        self.deliveries, self.faults, self.reports = [], [], []
        self.keys = collections.Counter()  # Idempotency keys taken, by (node, priority).
        self.bad_events = []
        self.deferrable = set()  # (label, serial) of events that a node had reason to defer.
        self.surprises = []  # Answers that no publisher or administrator should get.
        self._lock = threading.Lock()
        self._shared = {}

    def send(self, origin, path, priority, kind, level, write):
        """`write` makes the payload from the serial."""
        with self._lock:
            serial, now = len(self.sent), time.monotonic()
            self.sent.append(Sent(serial, origin, path, priority, kind, level, write(serial), now))
            return self.sent[-1]

    def deliver(self, events):
        """Each is a Delivery's fields but the time. A long run has memory for one copy of each."""
        with self._lock:
            now = time.monotonic()
            for fields in events:
                shared = (self._shared.setdefault(field, field) for field in fields)
                self.deliveries.append(Delivery(*shared, now))

    @contextlib.contextmanager
    def fault(self, kind, target):
        fault = Fault(kind, target, time.monotonic())
        self.faults.append(fault)
        yield fault
        fault.end = time.monotonic()

    def event_of(self, delivery):
        """None if it was never sent."""
        serial = delivery.serial
        return self.sent[serial] if serial is not None and serial < len(self.sent) else None

    def arrivals(self):
        """(Delivery, Sent), for each delivery of an event that was sent."""
        return [(d, event) for d in self.deliveries if (event := self.event_of(d))]

    def deaths(self):
        """The faults that ended a node's process."""
        return [fault for fault in self.faults if fault.kind in ("kill", "restart")]


def serial_in(payload):
    found = SERIAL.search(payload)
    return found and int(found[1])


def between(records, start, end):
    first = bisect.bisect_left(records, start, key=lambda record: record.time)
    return records[first : bisect.bisect_right(records, end, key=lambda record: record.time)]
