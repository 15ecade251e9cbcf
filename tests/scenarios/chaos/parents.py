"""A second run, in which relays burn, sites turn to their fallbacks, and sites are moved.

    root - north - shop - till      The fallbacks are south for the shop, and the root for the depot.
         - south - depot

The relays have no publishers and deliver nothing, so a burnt one excuses no loss.

A round has one stage, or two if its relay is away for long: the second is the relay's return. The load
stops after each stage, until every link has had all its events confirmed. So the events that a change
may repeat are those from the start of its stage until the change is over.
"""

import contextlib
import dataclasses
import json
import math
import random
import re
import shutil
import threading
import time

from harness import wait_for

from . import checker
from .cluster import Cluster
from .history import History, Route
from .publishers import Load
from .routing import BOTH, Routing
from .sampler import ask

PARENT_OF = {"north": "root", "south": "root", "shop": "north", "depot": "south", "till": "shop"}
FALLBACK_OF = {"shop": "south", "depot": "root"}
SUBTREE_OF = {"shop": {"shop", "till"}, "depot": {"depot"}}
RELAYS, ENDS = ["north", "south"], ["root", "shop", "depot", "till"]
KINDS = ["burn", "burn for long", "cut for long", "move", "move from the dead"]
FIRST_KINDS = ["burn", "move from the dead"]  # Every run has these, however slow the machine.
TURN = re.compile("using the fallback|changing to the parent")  # In a site's log.


@dataclasses.dataclass
class Change:
    """A site's parent has lost its disk, or the site has changed its parent."""

    site: str
    since: float  # All that was sent before this had been confirmed.
    end: float  # The disk was gone, or each node on the old and the new way had heard of the turn.
    until: float = math.inf  # No node had anything left to send from before this.


class Relays(Cluster):
    def start(self):
        self.tree = self.enter_context(self.new_tree())
        self.root = self.nodes["root"] = self.tree.root
        self.sensor = self.root.create_principal("sensor")
        for topic in "auth", "door":
            self.root.create_topic(topic, publishers="sensor", retention="0")
        for name, parent in PARENT_OF.items():
            self.nodes[name] = self.tree.add(name, self.nodes[parent], "--pin", "auth,door")
        for name, fallback in FALLBACK_OF.items():
            self.root.run("node", "set", name, "--fallback", fallback, "--failback-after", "1s")


class Ends:
    """What a Load needs of a cluster, for the nodes that have publishers."""

    def __init__(self, cluster):
        self.nodes, self.sensor = {name: cluster.nodes[name] for name in ENDS}, cluster.sensor


class Run:
    def __init__(self, seed, seconds):
        self.seed, self.seconds = seed, seconds
        self.history, self.dice = History(), random.Random(seed)
        self.stages, self.changes = [], []  # When each stage began; and each Change.

    def perform(self, make_node):
        with contextlib.ExitStack() as stack:
            self.cluster = stack.enter_context(Relays(make_node))
            self.cluster.start()
            self.nodes = self.cluster.nodes
            self.routing = stack.enter_context(Routing(self.history, self.cluster.root))
            for home in ENDS:
                wants = lambda event: True
                self.routing.add(Route(home, home, home, wants), (BOTH, {}, wants))
            self.cluster.tree.settle()

            for kind in FIRST_KINDS:
                self._round(kind)
            deadline, deck = time.monotonic() + self.seconds, []
            while time.monotonic() < deadline:
                deck = deck or self.dice.sample(KINDS, len(KINDS))
                self._round(deck.pop())
            self.history.reports += [ask(node, final=True) for node in self.nodes.values()]

    def _round(self, kind):
        first = len(self.changes)
        with contextlib.ExitStack() as self.absence:  # Its end brings a relay back.
            with self._stage():
                getattr(self, "_" + kind.replace(" ", "_"))(kind)
            if len(self._running()) < len(self.nodes):
                with self._stage():
                    self.absence.close()
        for change in self.changes[first:]:
            change.until = time.monotonic()
        self.history.reports += [ask(node) for node in self.nodes.values()]
        self.cluster.assert_alive()

    @contextlib.contextmanager
    def _stage(self):
        since, turns = time.monotonic(), self._turns()
        self.stages.append(since)
        with Load(self.history, Ends(self.cluster), f"{self.seed} {len(self.stages)}") as load:
            load.hurry(1000, ENDS)
            time.sleep(self.dice.uniform(0.5, 1.5))
            yield
            wait_for(self._is_settled, lambda: (self._listed(), self._links()))
            end = time.monotonic()
            time.sleep(0.5)  # These events may not be repeated.
        wait_for(self._is_confirmed, lambda: [ask(node) for node in self._running()])
        turned = [site for site, count in self._turns().items() if count > turns[site]]
        self.changes += [Change(site, since, end) for site in turned]

    def _turns(self):
        return {site: len(TURN.findall(self.nodes[site].log)) for site in SUBTREE_OF}

    def _running(self):
        return [node for node in self.nodes.values() if node.process]

    def _listed(self):
        return {
            node["name"]: node for node in json.loads(self.routing.insist("node", "list", "--json"))
        }

    def _links(self):
        """{(node, link): whether it is connected}."""
        return {
            (node.name, link["name"]): link["connected"]
            for node in self._running()
            for link in wait_for(lambda: ask(node)).status["links"]
        }

    def _is_settled(self):
        """Each site is with its own parent if that runs, and no other node has a link to it."""
        listed, links = self._listed(), self._links()

        def is_settled(site):
            parent, fallback = listed[site]["parent"], listed[site]["fallback"]
            wanted = parent if self.nodes[parent].process else fallback
            return (
                (listed[site]["attached_to"].strip("()") or parent) == wanted
                and [at for at, to in links if to == site] == [wanted]
                and links[wanted, site]
                and links[site, "_uplink"]
            )

        return all(map(is_settled, SUBTREE_OF))

    def _is_confirmed(self):
        """An event can slip past one sweep of the nodes, but then the next has other counts."""

        def sweep():
            reports = [wait_for(lambda: ask(node)) for node in self._running()]
            queues = (q for r in reports for q in r.status["subscriptions"] + r.status["links"])
            return [(q["offered"], q["queued"] + q.get("unconfirmed", 0)) for q in queues]

        return (counts := sweep()) == sweep() and not any(waiting for _, waiting in counts)

    # The faults.

    def _children_of(self, relay):
        return [name for name, node in self._listed().items() if node["parent"] == relay]

    def _a_relay_in_use(self):
        return self.dice.choice([relay for relay in RELAYS if self._children_of(relay)])

    def _wait_until_left(self, relay, sites):
        def are_elsewhere():
            listed = self._listed()
            return all(
                (listed[s].get("attached_to") or listed[s]["parent"]) != relay for s in sites
            )

        wait_for(are_elsewhere, lambda: f"{sites} to leave {relay}")

    def _take_away(self, kind, name, stall):
        """Its line to the root stalls first, so that it holds events when it is killed."""
        relay = self.nodes[name]
        for fault in kind, "kill":
            self.absence.enter_context(self.history.fault(fault, name))
        stall(relay.wire)
        time.sleep(self.dice.uniform(0.2, 1))
        relay.clock.kill()
        relay.wire.rate = None
        relay.wire.cut()
        self.absence.callback(relay.start)
        self.absence.callback(relay.wire.restore)

    def _burn_down(self, kind, name):
        sites = self._children_of(name)
        self._take_away(kind, name, lambda wire: setattr(wire, "rate", 2000))
        self.changes += [Change(site, self.stages[-1], time.monotonic()) for site in sites]
        shutil.rmtree(self.nodes[name].data)

    def _burn(self, kind):
        self._burn_down(kind, self._a_relay_in_use())
        time.sleep(self.dice.uniform(0, 1))
        self.absence.close()

    def _burn_for_long(self, kind):
        relay = self._a_relay_in_use()
        self._burn_down(kind, relay)
        with self._killing_one():
            self._wait_until_left(relay, self._children_of(relay))

    def _cut_for_long(self, kind):
        """The relay keeps its disk and is away, and passes on its old events when it is back."""
        self._take_away(kind, self._a_relay_in_use(), lambda wire: wire.cut())

    def _set_parent(self, site, old):
        new = next(relay for relay in RELAYS if relay != old)
        fallback = old if site == "shop" else "root"
        self.routing.insist("node", "set", site, "--parent", new, "--fallback", fallback)
        self._wait_until_left(old, [site])

    def _move(self, kind):
        site = self.dice.choice(list(FALLBACK_OF))
        with self.history.fault(kind, site), self._killing_one():
            self._set_parent(site, self._listed()[site]["parent"])

    def _move_from_the_dead(self, kind):
        site = self.dice.choice(list(FALLBACK_OF))
        old = self._listed()[site]["parent"]
        self._burn_down(kind, old)
        self._set_parent(site, old)

    @contextlib.contextmanager
    def _killing_one(self):
        """Meanwhile, every other time, another node is killed and started again."""
        name, delay = self.dice.choice(["root", "shop", "depot"]), self.dice.uniform(0, 6)
        over = threading.Event()

        def kill():
            over.wait(delay)
            with self.history.fault("kill", name):
                self.nodes[name].clock.kill()
                self.nodes[name].start()

        thread = threading.Thread(target=kill if self.dice.random() < 0.5 else None)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()


def breaches(history, stages, changes):
    """{promise: [text]}, for the promises that were broken."""
    arrivals = history.arrivals()
    upward = [(delivery, event) for delivery, event in arrivals if is_ordered(delivery, event)]
    found = {
        "nothing lost": lost(history, arrivals),
        "nothing invented": checker.invented(history),
        "one id": checker.ids(arrivals),
        "only unconfirmed events are repeated": repeated(history, arrivals, stages, changes),
        "counters": checker.counters(history),
        "order": checker.disorder(history, upward),
        "payloads": checker.altered(history, arrivals),
        "answers": history.surprises,
    }
    return {promise: texts for promise, check in found.items() if (texts := list(check))}


def is_ordered(delivery, event):
    """Only events on their way to a node that changes its parent may come late."""
    same_subtree = {delivery.route, event.origin} <= {"shop", "till"}
    return delivery.route in ("root", event.origin) or same_subtree


def lost(history, arrivals):
    got = {(delivery.route, event.serial) for delivery, event in arrivals}
    deaths = history.deaths()
    for event in history.sent:
        missing = [home for home in ENDS if (home, event.serial) not in got]
        is_excused = event.priority == "low" and any(
            death.overlaps(event.time, event.time + 10) for death in deaths
        )
        if missing and event.outcome == checker.ACKNOWLEDGED and not is_excused:
            yield f"{missing} never got {event}"


def repeated(history, arrivals, stages, changes):
    """Only a change or a crash explains a repeat."""
    firsts, deaths = {}, history.deaths()
    for delivery, event in arrivals:
        first = firsts.setdefault((delivery.route, event.serial), delivery)
        if first is delivery or any(change_repeats(c, delivery, event) for c in changes):
            continue
        since = max(start for start in stages if start <= delivery.time)
        if not any(since <= d.start and crash_repeats(d, first, delivery, event) for d in deaths):
            yield f"{delivery.route} got again, with no fault to explain it, {event}"


def change_repeats(change, delivery, event):
    """The event was queued or unconfirmed during the change, on its way into or out of the site."""
    return (
        event.origin != delivery.route
        and not SUBTREE_OF[change.site].isdisjoint({event.origin, delivery.route})
        and change.since <= event.time <= change.end
        and delivery.time <= change.until
    )


def crash_repeats(death, first, again, event):
    """A home goes back to its stored cursor. Any node forgets its marks for transient events."""
    if event.priority == "low" and event.origin != again.route:
        return death.overlaps(event.time, again.time)
    return death.target == again.route and death.overlaps(first.time, again.time)
