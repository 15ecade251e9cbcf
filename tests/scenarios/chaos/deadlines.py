"""Every event that could be delivered is, within a stated time.

An event's clock starts when it is acknowledged, and stops while a fault blocks its own route: a node
or link between its origin and the subscription's home, their database, or its receiver. Nothing
else is an excuse: not a bad event before it, a hung neighbour, a full topic or an absent site.
"""

import math

from .cluster import PARENT_OF

# Seconds. DELIVERY allows for reconnecting, for finding a bad event and for a loaded machine.
DELIVERY, DEAD_LETTER = 30, 60
SILENCE = 15  # A link has so long to notice that its connections are dead.
LONGEST_BACK_OFF = 30

OF_NODES = {"kill", "restart", "freeze"}
OF_LINKS = {
    *("cut", "black hole", "slow link", "lost receipts", "stalled stream", "cut off"),
    *("silent connections", "thin line", "edits while away"),
}
NO_EXCUSE = {"bad event", "slow on batches"}  # The receiver would take the event.


def missed(history, arrivals):
    """Yields a text for each late event. One that never arrives is lost, which is judged apart."""
    for seconds, delivery, event in waits(history, arrivals, over=DELIVERY):
        yield f"{delivery.route} waited {seconds:.0f} s, with nothing in the way, for {event}"
    for bad in history.bad_events:
        if is_overdue(history, bad, bad.buried):
            yield f"{bad.route} made no dead letter in time of {history.sent[bad.serial]}"


def waits(history, arrivals, over):
    """(seconds, Delivery, Sent) for each first arrival that took longer than `over`."""
    seen = set()
    for delivery, event in arrivals:
        route = history.routes[delivery.route]
        if (route.name, event.serial) not in seen and delivery.time - event.answered > over:
            home = event.origin if route.home == "origin" else route.home
            spans = [*blocked(history, route, event.origin, home), (-math.inf, route.made)]
            if route.late:  # The subscription itself may still be on its way from the root.
                spans += blocked(history, route, "root", event.origin)
            if (seconds := time_outside(spans, event.answered, delivery.time)) > over:
                yield seconds, delivery, event
        seen.add((route.name, event.serial))


def is_overdue(history, bad, now):
    route = history.routes[bad.route]
    spans = blocked(history, route, route.home, route.home)
    return time_outside(spans, bad.time, now) > DEAD_LETTER


def blocked(history, route, origin, home):
    """Yields (start, end) for each fault in the way."""
    up, down = ancestry(origin), ancestry(home)
    links = set(up) ^ set(down)  # Each is named by its child.
    nodes = links | {next(node for node in up if node in down)}
    for fault in list(history.faults):
        if fault.kind == "silent connections":
            end = min(fault.end, fault.start + SILENCE)
        elif fault.target == route.label:
            end = fault.end + min(fault.end - fault.start, LONGEST_BACK_OFF)
        else:
            end = fault.end
        if (
            (fault.kind in OF_NODES and fault.target in nodes)
            or (fault.kind in OF_LINKS and fault.target in links)
            or (fault.target == "postgres" and nodes & history.on_postgres)
            or (fault.target == route.label and fault.kind not in NO_EXCUSE)
        ):
            yield fault.start, end


def ancestry(node):
    return [node, *ancestry(PARENT_OF[node])] if node in PARENT_OF else [node]


def time_outside(spans, start, end):
    """How much of the time from start to end lies in none of the spans."""
    if end == math.inf:
        return math.inf
    total = 0
    for first, last in sorted(spans):
        total += max(min(first, end) - start, 0)
        start = max(start, last)
    return total + max(end - start, 0)
