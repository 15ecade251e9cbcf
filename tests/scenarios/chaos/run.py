"""One run: starts the cluster, loads it, inflicts the faults, lets it drain, and counts."""

import collections
import contextlib
import dataclasses
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness import PATIENCE, wait_for

from . import deadlines, flatness, schedule
from .background import BackgroundFaults
from .cluster import ON_POSTGRES, TOPICS, Cluster
from .faults import Faults
from .history import ACKNOWLEDGED, TIER_OF, History
from .publishers import Load
from .routing import Routing
from .sampler import Sampler, ask

LAST_STEP = 15  # Seconds that a step of the background usually takes.


class Run:
    def __init__(self, seed, seconds):
        self.seed, self.seconds = seed, seconds
        self.history = History(ON_POSTGRES)
        self.samples = []
        self.rounds = []  # Those begun so far: (time, Steps).

    def perform(self, make_node):
        with contextlib.ExitStack() as stack:
            cluster = stack.enter_context(Cluster(make_node))
            cluster.start()
            routing = stack.enter_context(Routing(self.history, cluster.root))
            routing.start()
            wait_until_known(cluster)
            with Sampler(self.history, cluster) as sampler:
                self.samples = sampler.samples
                with Load(self.history, cluster, self.seed) as load:
                    parts = self.history, cluster, routing, load
                    with self._background(BackgroundFaults(*parts)):
                        self._inflict(cluster, Faults(*parts))
            self._drain(cluster)

    @contextlib.contextmanager
    def _background(self, faults):
        """Each series has one step at least. None begins another when the time is nearly up."""
        deadline, stopping = time.monotonic() + self.seconds - LAST_STEP, threading.Event()

        def follow(steps):
            faults.inflict(next(steps))
            for step in steps:
                if time.monotonic() + step.delay > deadline or stopping.wait(step.delay):
                    return
                faults.inflict(dataclasses.replace(step, delay=0))

        series = [schedule.series(self.seed, *row) for row in schedule.BACKGROUND]
        with ThreadPoolExecutor(len(series)) as pool:
            outcomes = pool.map(follow, series)
            try:
                yield
            finally:
                stopping.set()
            list(outcomes)

    def _inflict(self, cluster, faults):
        """Until the time is up, and each kind has occurred."""
        deadline, missing = time.monotonic() + self.seconds, set(schedule.KINDS)
        rounds = schedule.rounds(self.seed)
        with ThreadPoolExecutor(schedule.FAULTS_A_ROUND) as pool:
            while missing or time.monotonic() < deadline:
                steps = next(rounds)
                self.rounds.append((time.monotonic(), steps))
                list(pool.map(faults.inflict, steps))
                missing -= {step.kind for step in steps}
                cluster.assert_alive()

    def _drain(self, cluster):
        """An event can slip past one sweep of the nodes, but then the next has other counts."""
        sweeps = collections.deque([[], []], maxlen=2)

        def counts(sweep):
            queues = (q for r in sweep for q in r.status["subscriptions"] + r.status["links"])
            return [(queue["offered"], queue["queued"]) for queue in queues]

        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            cluster.assert_alive()
            sweeps.append([wait_for(lambda: ask(n, final=True)) for n in cluster.nodes.values()])
            before, now = map(counts, sweeps)
            if before == now and not any(queued for _, queued in now):
                break
            time.sleep(0.2)
        self.history.reports += sweeps[-1]

    def schedule(self):
        for began, steps in self.rounds:
            yield f"round at {began:.1f}: " + "; ".join(map(str, steps))
        for fault in self.history.faults:
            if fault.kind not in schedule.KINDS:
                yield f"from {fault.start:.1f} to {fault.end:.1f}: {fault.kind} {fault.target}"

    def counts(self):
        history = self.history
        outcomes = collections.Counter((e.priority, e.outcome) for e in history.sent)
        for priority, tier in TIER_OF.items():
            others = sum(n for (p, o), n in outcomes.items() if p == priority and o != ACKNOWLEDGED)
            yield f"{tier}: {outcomes[priority, ACKNOWLEDGED]} events acknowledged, {others} not"
        duplicates = len(history.deliveries) - len({(d.route, d.id) for d in history.deliveries})
        yield f"deliveries: {len(history.deliveries)}, of which {duplicates} duplicates"
        yield f"readings of a node's counters: {len(history.reports)}"
        kinds = collections.Counter(fault.kind for fault in history.faults)
        kinds = {kind: kinds[kind] for kind in schedule.ALL_KINDS}
        yield f"faults: {sum(kinds.values())}; " + ", ".join(f"{k} {n}" for k, n in kinds.items())
        waits = deadlines.waits(history, history.arrivals(), over=deadlines.DELIVERY / 10)
        if longest := max(waits, key=lambda wait: wait[0], default=None):
            yield f"longest wait with nothing in the way: {longest[0]:.1f} s, at {longest[1].route}"
        yield "medians of each third of the run, with memory less its receipts:"
        yield from sorted(flatness.table(self.samples))


def wait_until_known(cluster):
    """A node that is cut off can take only what it holds already."""
    needed = {"principal sensor", *(f"topic {topic}" for topic in TOPICS)}
    for node in cluster.nodes.values():
        wait_for(lambda: needed <= node.table().keys(), lambda: f"the pins: {node.table()}")
    cluster.tree.settle()
