"""Misbehaviour that takes longer than a round. Each kind goes on beside the rounds, again and
again, on subscriptions of its own."""

import contextlib
import functools
import json
import math
import time

from harness import PATIENCE

from . import deadlines, payloads, progress
from .cluster import NODES, SURVIVOR
from .faults import Faults
from .history import ACKNOWLEDGED, REFUSED, TIER_OF
from .publishers import Flooder
from .routing import NEIGHBOURS

SECONDS_AN_EVENT = 0.02  # Of the receiver that is slow on batches.


class BackgroundFaults(Faults):
    def bad_event(self, step, dice):
        """The receiver refuses one event for ever, and every batch that holds it."""
        route, recorder = self.history.routes[step.target], self.routing.recorders[step.target]
        with self._recorded(step):
            recorder.condemn_one()
            self._press([route.home], lambda: not recorder.bad)
            while (bad := recorder.bad) and not self._collect_dead_letter(route, bad):
                if deadlines.is_overdue(self.history, bad, time.monotonic()):
                    return
                self.load.hurry(2, [route.home])
                time.sleep(1)

    def _collect_dead_letter(self, route, bad):
        """Drops the dead letters once the bad event is one. Any other then counts as lost."""
        run = functools.partial(self.cluster.nodes[route.home].run, expect=None, quick=True)
        letters = json.loads(run("dead-letters", "list", route.name, "--json").stdout or "[]")
        if not any(letter["id"] == bad.id for letter in letters):
            return False
        bad.buried = time.monotonic()
        run("dead-letters", "drop", route.name)
        return True

    def wrong_setup(self, step, dice):
        """The receiver refuses everything, with an answer that could blame an event."""
        self._misbehave(step, "refusing", dice.choice([400, 403, 500]))

    def slow_on_batches(self, step, dice):
        """One request brings more events than the receiver can take within its time-out."""
        route = self.history.routes[step.target]
        self.routing.recorders[step.target].slowness = SECONDS_AN_EVENT
        count = int(1.5 * route.timeout / SECONDS_AN_EVENT)
        with self._recorded(step) as fault:
            self._flooder(step, route.home).publish("burst", count, size=10)
            arrived = functools.partial(progress.arrived, self.history, route.label, fault.start)
            self._press([], lambda: len(arrived(math.inf)) < count)

    def _flooder(self, step, name):
        node = self.cluster.nodes[name]
        return Flooder(self.history, node, "normal", self.cluster.sensor, step.seed)

    def hung_neighbours(self, step, dice):
        recorder = self.routing.recorders["neighbours"]
        with contextlib.ExitStack() as faults:
            for label in NEIGHBOURS:
                faults.enter_context(self.history.fault("hung neighbour", label))
            recorder.holding = tuple(TIER_OF)
            self._press(NODES, lambda: recorder.held < len(NEIGHBOURS), requests=1)
            self._last_until_progress(step, step.target)
            recorder.holding = ()

    def full_topic(self, step, dice):
        """A forgotten subscription fills its topic at every node from its home to the publisher."""
        recorder = self.routing.recorders["forgotten"]
        flooder = self._flooder(step, step.target)
        with self.history.fault("forgotten subscription", "forgotten"):
            recorder.holding = tuple(TIER_OF)
            deadline, refusals = time.monotonic() + PATIENCE, 0
            while refusals < 5 and time.monotonic() < deadline:
                outcome = flooder.publish("bulk", 3, size=2000)
                refusals = refusals + 1 if outcome == REFUSED else 0
                time.sleep(0.2 if refusals else 0.05)
            if refusals < 5:
                self.history.surprises.append(f"{step.target} never refused the full topic")
            self._last_until_progress(step, step.target)
            recorder.holding = ()

    def bad_frames(self, step, dice):
        """A syslog sender gets some lengths wrong. Its node is never killed, so all must arrive."""
        with self._recorded(step):
            frames = []
            for error in [*dice.choices([0, 0, -6, -1, 12, 15], k=12), 0]:
                event = self.history.send(SURVIVOR, "logs", "normal", "text", 0, payloads.syslog)
                event.answered, event.outcome = event.time, ACKNOWLEDGED
                frames.append(b"%d %s" % (len(event.payload) + error, event.payload))
            self.cluster.syslog.sendall(b"".join(frames))
