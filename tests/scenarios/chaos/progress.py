"""What must go on while a fault lasts. Only the order of things counts, never their speed."""

import itertools

from .cluster import PARENT_OF
from .history import ACKNOWLEDGED, TIER_OF, between

OVERTAKERS = 10  # So many urgent events do not pass an earlier one by chance.


def lacking(history, fault):
    """The progress that was promised during the fault, and was not made. A list of texts."""
    if fault.kind == "cut off":
        return across_restart(history, fault)
    if fault.kind == "stalled stream":
        return not_overtaken(history, fault, fault.target, "central")
    if fault.kind == "backlog":
        return not_overtaken(history, fault, history.routes[fault.target].home, fault.target)
    if fault.kind.endswith(" subscriber") or fault.kind == "wrong setup":
        return unserved(history, history.routes[fault.target].home, fault.start, fault.end)
    if fault.kind == "postgres away":
        return not_crossing(history, fault)
    if fault.kind == "hung neighbours":
        return unserved(history, fault.target, fault.start, fault.end)
    if fault.kind == "full topic":
        return not_reaching(history, fault, fault.target, history.routes["forgotten"].home, TIER_OF)
    if fault.kind in ("silent connections", "thin line"):
        ends = fault.target, PARENT_OF[fault.target]
        ways = ends, reversed(ends)
        return [text for way in ways for text in not_reaching(history, fault, *way, ["high"])]
    return []


def arrived(history, label, start, end):
    return {d.serial for d in between(history.deliveries, start, end) if d.route == label}


def acknowledged(history, node, start, end):
    sent = between(history.sent, start, end)
    return [e for e in sent if e.origin == node and e.outcome == ACKNOWLEDGED and e.answered <= end]


def unserved(history, node, start, end):
    """In that time, the node must accept and deliver an event of each topic and priority."""
    delivered = arrived(history, "local", start, end)
    served = {e.stream for e in acknowledged(history, node, start, end) if e.serial in delivered}
    return [
        f"{node} accepted and delivered no {priority} event on {topic}"
        for topic, priority in itertools.product(["auth", "door"], TIER_OF)
        if (node, topic, priority) not in served
    ]


def not_crossing(history, fault):
    """The other tiers must still go up and down through the nodes that lack their database."""
    missing = []
    for node, label in ("shop", "witness"), ("depot", "flaky-shop"):
        delivered = arrived(history, label, fault.start, fault.end)
        events = acknowledged(history, node, fault.start, fault.end)
        crossed = {e.priority for e in events if e.serial in delivered}
        missing += [
            f"no {p} event went from {node} to {label}" for p in {"low", "normal"} - crossed
        ]
    return missing


def not_reaching(history, fault, origin, home, priorities):
    """An event of each of these priorities must go from one node to a receiver at the other."""
    deliveries = between(history.deliveries, fault.start, fault.end)
    delivered = {d.serial for d in deliveries if history.routes[d.route].home == home}
    events = acknowledged(history, origin, fault.start, fault.end)
    reached = {e.priority for e in events if e.serial in delivered}
    return [f"no {p} event went from {origin} to {home}" for p in priorities if p not in reached]


def across_restart(history, fault):
    for death in history.deaths():
        if death.target == fault.target and fault.start <= death.start <= fault.end:
            before = unserved(history, fault.target, fault.start, death.start)
            after = unserved(history, fault.target, death.end, fault.end)
            return before + [f"after its restart, {text}" for text in after]
    return [f"{fault.target} was not restarted"]


def not_overtaken(history, fault, node, label):
    """While a normal event waits, high ones that were sent after it must arrive."""
    delivered = arrived(history, label, fault.start, fault.end)
    events = acknowledged(history, node, fault.start, fault.end)
    events = [e for e in events if e.topic == "auth" and history.routes[label].wants(e)]
    waiting = [e.answered for e in events if e.priority == "normal" and e.serial not in delivered]
    if not waiting:
        return [f"no backlog formed between {node} and {label}"]
    urgent = [e for e in events if e.priority == "high" and e.time > waiting[0]]
    if sum(e.serial in delivered for e in urgent) < OVERTAKERS:
        return [f"high events from {node} did not pass the backlog for {label}"]
    return []
