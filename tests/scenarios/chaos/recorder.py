"""A subscriber that writes what it takes into the history, and misbehaves when it is told to."""

import math
import threading
import time

from harness import HANG_UP, Answer, Subscriber

from .history import TIER_OF, BadEvent, serial_in

LONG_OUTAGE = 18  # Seconds. Seven back-offs take longer, whatever their jitter.


class Recorder(Subscriber):
    """The last segment of the URL that is posted to is the label of a Route.

    refusing  it answers with this status, and takes nothing
    mute      it takes the events, and hangs up without a word
    holding   it takes the events of these priorities, and keeps its answer back
    delay     seconds before each answer
    slowness  seconds for each event. It takes nothing of a batch that outlasts the route's time-out
    bad       the latest BadEvent. Each draws the status that ends the route's label
    """

    def __init__(self, history):
        self.history = history
        self.refusing = self.slowness = 0
        self.mute = False
        self.holding = ()
        self.bad = None
        self._bad_serials = set()
        self._condemn_from = math.inf
        self._passed_at = dict.fromkeys(TIER_OF, time.monotonic())
        self._lock = threading.Lock()
        super().__init__()

    def condemn_one(self):
        """The first stored event to arrive, of those that are sent from now on, will be bad."""
        self.bad, self._condemn_from = None, len(self.history.sent)

    def take(self, post):
        label = post.path.rpartition("/")[2]
        if status := self.refusing or self._status_drawn(label, post.events):
            self._note_failure(label, post, is_outage=status == 503)
            return Answer(status)
        work = self.slowness * len(post.events)
        if work and work > (timeout := self.history.routes[label].timeout):
            time.sleep(timeout + 1)
            return HANG_UP
        self.history.deliver([describe(label, event) for event in post.events])
        if self.mute:
            self._note_failure(label, post, is_outage=True)
            return HANG_UP
        time.sleep(self.delay + work)
        self._hold(priority_of(post))
        self._passed_at[priority_of(post)] = time.monotonic()
        return Answer(200)

    def _note_failure(self, label, post, is_outage):
        """An event that fails alone may be deferred, but in an outage only once that is long."""
        is_long = time.monotonic() - self._passed_at[priority_of(post)] > LONG_OUTAGE
        if len(post.events) == 1 and (is_long or not is_outage):
            self.history.deferrable.add((label, serial_in(post.events[0].payload)))

    def _status_drawn(self, label, events):
        """0 if none of them is bad."""
        serials = [serial_in(event.payload) or 0 for event in events]
        with self._lock:
            for serial, event in zip(serials, events):
                if serial >= self._condemn_from and event.attributes["priority"] != "low":
                    self._condemn_from = math.inf
                    self._bad_serials.add(serial)
                    self.bad = BadEvent(label, serial, event.id, time.monotonic())
                    self.history.bad_events.append(self.bad)
            return 0 if self._bad_serials.isdisjoint(serials) else int(label.rpartition("-")[2])

    def _hold(self, priority):
        with self._lock:
            self.held += 1
        while priority in self.holding:
            time.sleep(0.05)
        with self._lock:
            self.held -= 1


def priority_of(post):
    return post.events[0].attributes["priority"]


def describe(label, event):
    origin = event.attributes["source"].removeprefix("urn:signalbox:node:")
    return label, event.id, origin, event.subject, event.attributes["priority"], event.payload
