"""Links add no duplicates: each repeat must be the doing of the node that delivered it.

A home reads each channel as a log, and after a fault of its own it may go back, and read on from
there. So what a receiver gets must be one sequence without repeats, read with such rewinds. An
event that a link stored twice shows as a step back that no fault explains, or as a step forward.
"""

import collections
import math

from .history import TIER_OF, Fault


def unexplained(history, arrivals):
    """`arrivals` are (Delivery, Sent), in order. Yields a text for each repeat without a cause."""
    channels, takers = collections.defaultdict(list), {}
    for delivery, event in arrivals:
        route = history.routes[delivery.route]
        home = event.origin if route.home == "origin" else route.home
        in_sequence = not route.edited and (route.label, event.serial) not in history.deferrable
        key = route.label, home, event.topic, event.priority, in_sequence
        channels[key].append((delivery, event))
        taker = takers.setdefault((route.name, event.serial), route.label)
        if taker != route.label:
            yield f"both {taker} and {route.label} got {event}"

    for (label, home, _, priority, in_sequence), channel in channels.items():
        causes = causes_of_rewinds(history, history.routes[label], home, priority)
        if priority == "low":
            yield from in_any_order(channel, causes + history.deaths())
        elif in_sequence:
            yield from in_storage(channel, causes)
        else:
            yield from in_any_order(channel, causes)


def causes_of_rewinds(history, route, home, priority):
    tier = TIER_OF[priority] if route.tier == "auto" else route.tier
    causes = [Fault("short time-out", route.label, -math.inf)] if route.timeout else []
    for fault in history.faults:
        if fault.target == "postgres" and tier == "persistent" and home in history.on_postgres:
            causes.append(fault)
        elif fault.target == route.label and fault.kind != "bad event":
            causes.append(fault)

    # These come last, since each explains only one rewind.
    return causes + [death for death in history.deaths() if death.target == home]


def in_storage(channel, causes):
    places, cursor, last = {}, 0, 0
    for delivery, event in channel:
        place = places.setdefault(event.serial, len(places))
        if place > cursor:
            yield f"{delivery.route} got only some earlier events again, before {event}"
        elif place < cursor:
            cause = next((c for c in causes if c.overlaps(last, delivery.time)), None)
            if not cause:
                yield f"{delivery.route} got again, with no fault of its own, {event}"
            elif cause.kind in ("kill", "restart"):
                causes.remove(cause)  # A process starts only once.
        cursor, last = place + 1, delivery.time


def in_any_order(channel, causes):
    """For what is not one sequence. Any node on the way forgets its marks and keys for transient
    events when it ends, predecessors deliver side by side, and deferred events wait apart."""
    seen = set()
    for delivery, event in channel:
        if event.serial in seen and not any(c.overlaps(event.time, delivery.time) for c in causes):
            yield f"{delivery.route} got again, with no fault to explain it, {event}"
        seen.add(event.serial)
