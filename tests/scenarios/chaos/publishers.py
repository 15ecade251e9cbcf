"""A publisher for each node and priority, at a bounded rate. Each records what it was answered."""

import contextlib
import functools
import http.client
import random
import threading
import time

from . import payloads
from .history import ACKNOWLEDGED, REFUSED, TIER_OF, UNKNOWN

TICK = 0.05  # Seconds. A publisher in a hurry sends a request each tick,
REQUESTS_A_SECOND = 0.7  # and any other about this many.
PATHS = ["auth/in", "auth/out", "auth/in/deep", "auth", "door/in", "door/out"]


class Publisher:
    """Most requests have a key, and are repeated until they are taken. The rest get one try."""

    def __init__(self, history, node, priority, token, seed):
        self.history, self.node, self.priority, self.token = history, node, priority, token
        self.dice = random.Random(f"{seed} {node.name} {priority}")
        self.hurried = 0  # How many requests are to go without a pause.

    def run(self, stopping):
        with contextlib.closing(self.node.connect()) as link:
            while not stopping.wait(TICK):
                if self.hurried or self.dice.random() < TICK * REQUESTS_A_SECOND:
                    self.hurried = max(self.hurried - 1, 0)
                    self._publish(link, stopping)

    def _publish(self, link, stopping):
        events = self._make_events()
        key = f"request-{events[0].serial}" if self.dice.random() < 0.7 else None
        outcome = self._try(link, events, key)
        while key and outcome != ACKNOWLEDGED:
            outcome = UNKNOWN if stopping.wait(0.2) else self._try(link, events, key)
            if stopping.is_set() and outcome != ACKNOWLEDGED:
                return
        self.history.keys[self.node.name, self.priority] += bool(key)
        for event in events:
            event.answered, event.outcome = time.monotonic(), outcome

    def _make_events(self):
        path, kind = self.dice.choice(PATHS), self.dice.choice(payloads.KINDS)
        count = 1 if kind == "xml" else self.dice.choice([1, 2, 3, 5, 12])
        events = []
        for level in self.dice.choices(range(10), k=count):
            write = functools.partial(payloads.write, self.dice, kind, level)
            events.append(
                self.history.send(self.node.name, path, self.priority, kind, level, write)
            )
        return events

    def _try(self, link, events, key):
        path, content_type, body = payloads.request(events)
        options = {"headers": {"Idempotency-Key": key}, "token": self.token, "over": link}
        try:
            reply = self.node.post(path, body, content_type, self.priority, expect=None, **options)
        except (OSError, http.client.HTTPException):
            link.close()  # The next request opens it again.
            return UNKNOWN
        receipt = reply.status, reply.headers["Signalbox-Accepted"], reply.headers["Signalbox-Tier"]
        if receipt == (202, str(len(events)), TIER_OF[self.priority]):
            return ACKNOWLEDGED
        if reply.status not in (429, 503):
            self.history.surprises.append(f"{self.node.name}: {receipt}: {reply.body[:300]}")
        return UNKNOWN if b"storage-failed" in reply.body else REFUSED


class Flooder(Publisher):
    """Sends requests of a given size, when it is told to."""

    def publish(self, topic, count, size):
        """Tries one request, and returns its outcome."""
        write = functools.partial(payloads.noise, self.dice, size)
        events = [
            self.history.send(self.node.name, topic, self.priority, "text", 0, write)
            for _ in range(count)
        ]
        with contextlib.closing(self.node.connect()) as link:
            outcome = self._try(link, events, None)
        for event in events:
            event.answered, event.outcome = time.monotonic(), outcome
        return outcome


class Load:
    """All the publishers. They run inside a `with`."""

    def __init__(self, history, cluster, seed):
        self._publishers = [
            Publisher(history, node, priority, cluster.sensor, seed)
            for node in cluster.nodes.values()
            for priority in TIER_OF
        ]
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=publisher.run, args=(self._stopping,), daemon=True)
            for publisher in self._publishers
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def hurry(self, requests, nodes):
        """Has the publishers at these nodes send a burst."""
        for publisher in self._publishers:
            if publisher.node.name in nodes:
                publisher.hurried = max(publisher.hurried, requests)
