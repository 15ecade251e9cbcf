"""Does each kind of fault, records it, and undoes it.

A fault during which progress is promised lasts until there has been some. If none comes, it is
undone all the same, and the checker says what was missing.
"""

import contextlib
import math
import random
import signal
import time

from harness import PATIENCE

from . import progress
from .cluster import PARENT_OF

# Seconds. Two jumps together stay within the day for which a key is remembered.
JUMPS = [45, 600, 3700, 36000]

THIN_LINE = 8000  # Bytes a second.

# In a packet's header: normal priority, the durable tier, and the topic's name.
NORMAL_AUTH = b"\x01\x01\x04auth"


class Faults:
    def __init__(self, history, cluster, routing, load):
        self.history, self.cluster, self.routing, self.load = history, cluster, routing, load

    def inflict(self, step):
        time.sleep(step.delay)
        getattr(self, step.kind.replace(" ", "_"))(step, random.Random(step.seed))

    def _recorded(self, step):
        return self.history.fault(step.kind, step.target)

    def _last(self, step):
        with self._recorded(step):
            time.sleep(step.seconds)

    def _last_until_progress(self, step, *nodes, requests=6):
        with self._recorded(step) as fault:
            self._press(nodes, lambda: progress.lacking(self.history, fault), requests)
            time.sleep(max(fault.start + step.seconds - time.monotonic(), 0))

    def _press(self, nodes, lacking, requests=6):
        """Has these nodes' publishers send a burst each second, until nothing is lacking."""
        deadline = time.monotonic() + PATIENCE
        while lacking() and time.monotonic() < deadline:
            self.load.hurry(requests, nodes)
            time.sleep(1)

    def _surge(self, dice):
        """So that the fault finds work under way."""
        self.load.hurry(2, self.cluster.nodes)
        time.sleep(dice.uniform(0.05, 0.2))

    # Processes.

    def kill(self, step, dice):
        self._surge(dice)
        self._take_down(step.target, "kill", step.seconds)

    def restart(self, step, dice):
        self._surge(dice)
        self._take_down(step.target, "restart", step.seconds)

    def _take_down(self, name, kind, seconds):
        node = self.cluster.nodes[name]
        with self.history.fault(kind, name):
            node.clock.kill() if kind == "kill" else node.stop()
            time.sleep(seconds)
            node.start()

    def freeze(self, step, dice):
        process = self.cluster.nodes[step.target].process
        self._surge(dice)
        process.send_signal(signal.SIGSTOP)
        self._last(step)
        process.send_signal(signal.SIGCONT)

    def postgres_restart(self, step, dice, crash=False):
        self._surge(dice)
        with self._recorded(step):
            self.cluster.postgres.stop(crash)
            time.sleep(step.seconds)
            self.cluster.postgres.start()

    def postgres_crash(self, step, dice):
        self.postgres_restart(step, dice, crash=True)

    def postgres_away(self, step, dice):
        self.cluster.postgres.stop()
        self._last_until_progress(step, "shop", "depot")
        self.cluster.postgres.start()

    # Links.

    @contextlib.contextmanager
    def _wire(self, step, reset):
        """With `reset`, the fault ends by breaking the connections, with whatever is in them."""
        wire = self.cluster.nodes[step.target].wire
        yield wire
        if reset:
            wire.cut()
        wire.rate = wire.line = None
        wire.restore()

    def cut(self, step, dice):
        with self._wire(step, reset=False) as wire:
            self._surge(dice)
            wire.cut()
            self._last(step)

    def black_hole(self, step, dice):
        with self._wire(step, reset=dice.random() < 0.5) as wire:
            self._surge(dice)
            wire.freeze()
            self._last(step)

    def slow_link(self, step, dice):
        with self._wire(step, reset=dice.random() < 0.5) as wire:
            wire.rate = dice.choice([2000, 10000])
            self._surge(dice)
            self._last(step)

    def lost_receipts(self, step, dice):
        with self._wire(step, reset=True) as wire:
            wire.deafen(b"/push")
            self._surge(dice)
            self._last(step)

    def stalled_stream(self, step, dice):
        with self._wire(step, reset=True) as wire:
            wire.deafen(NORMAL_AUTH)
            self._last_until_progress(step, step.target)

    def silent_connections(self, step, dice):
        self._surge(dice)
        self.cluster.nodes[step.target].wire.forget()
        self._last_until_progress(step, step.target, PARENT_OF[step.target], requests=1)

    def thin_line(self, step, dice):
        with self._wire(step, reset=False) as wire:
            wire.line = THIN_LINE
            self._surge(dice)
            self._last_until_progress(step, step.target, PARENT_OF[step.target], requests=1)

    def edits_while_away(self, step, dice):
        with self._wire(step, reset=False) as wire, self._recorded(step):
            wire.cut()
            self._surge(dice)
            self.routing.edit()

    def cut_off(self, step, dice):
        def serve():
            site, since = step.target, time.monotonic()
            self._press([site], lambda: progress.unserved(self.history, site, since, math.inf))

        with self._wire(step, reset=False) as wire:
            wire.cut()
            with self._recorded(step):
                serve()
                self._take_down(step.target, "kill", 0.5)
                serve()

    # Clocks. Each jumps the other way when it is put right.

    def clock_forward(self, step, dice, sign=1):
        clock = self.cluster.nodes[step.target].clock
        clock.set(sign * dice.choice(JUMPS))
        self._last(step)
        clock.set(0)

    def clock_back(self, step, dice):
        self.clock_forward(step, dice, sign=-1)

    # The routing table.

    def _change(self, step, dice, change):
        self._surge(dice)
        with self._recorded(step):
            change(dice)

    def move_subscription(self, step, dice):
        self._change(step, dice, self.routing.move)

    def replace_subscription(self, step, dice):
        self._change(step, dice, self.routing.replace)

    def retune(self, step, dice):
        self._change(step, dice, self.routing.retune)

    # Subscribers.

    def _misbehave(self, step, habit, value):
        recorder = self.routing.recorders[step.target]
        usual = getattr(recorder, habit)
        setattr(recorder, habit, value)
        self._last_until_progress(step, self.history.routes[step.target].home)
        setattr(recorder, habit, usual)

    def dead_subscriber(self, step, dice):
        recorder = self.routing.recorders[step.target]
        recorder.die()
        self._last_until_progress(step, self.history.routes[step.target].home)
        recorder.revive()

    def hung_subscriber(self, step, dice):
        self._misbehave(step, "holding", ("low", "normal", "high"))

    def slow_subscriber(self, step, dice):
        self._misbehave(step, "delay", 1)

    def refusing_subscriber(self, step, dice):
        self._misbehave(step, "refusing", 503)

    def mute_subscriber(self, step, dice):
        self._misbehave(step, "mute", True)

    def backlog(self, step, dice):
        self._misbehave(step, "holding", ("normal",))
