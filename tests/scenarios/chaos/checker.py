"""Judges a History by the promises of docs/getting-started/concepts.md. It shares no code with the node.

Each check yields a text for each breach.
"""

import collections
import json
import math

from lxml import etree

from . import deadlines, progress, repeats
from .history import ACKNOWLEDGED, REFUSED

ENDS = ("delivered", "filtered", "queued", "dead_lettered", "dropped")
OF_OTHERS = (" subscriber", "postgres away", "wrong setup", "hung neighbours", "full topic")


def breaches(history):
    """{promise: [text]}, for the promises that were broken."""
    arrivals = history.arrivals()
    found = {
        "nothing lost": lost(history, arrivals),
        "nothing invented": invented(history),
        "one id": ids(arrivals),
        "no duplicates": repeats.unexplained(history, arrivals),
        "counters": counters(history),
        "order": disorder(history, arrivals),
        "payloads": altered(history, arrivals),
        "cut off": stalled(history, lambda kind: kind == "cut off"),
        "isolation": stalled(history, lambda kind: kind.endswith(OF_OTHERS)),
        "priority": stalled(history, lambda kind: kind in ("backlog", "stalled stream")),
        "bad lines": stalled(history, lambda kind: kind in ("silent connections", "thin line")),
        "deadlines": deadlines.missed(history, arrivals),
        "answers": history.surprises,
    }
    return {promise: texts for promise, check in found.items() if (texts := list(check))}


def lost(history, arrivals):
    got = collections.defaultdict(dict)  # When each name first got each serial.
    for delivery, event in arrivals:
        got[history.routes[delivery.route].name].setdefault(event.serial, delivery.time)
    streams = collections.defaultdict(list)
    for event in history.sent:
        if event.outcome == ACKNOWLEDGED:
            streams[event.stream].append(event)

    deaths = history.deaths()
    bad = {(each.route, each.serial) for each in history.bad_events}
    for name, route in {route.name: route for route in history.routes.values()}.items():
        in_order = (
            route.label == name and not route.edited
        )  # A successor may overtake its predecessor.
        for stream in streams.values():
            passed = math.inf  # When a later event of the stream arrived.
            for event in reversed(owed(route, stream, got[name])):
                if event.serial in got[name]:
                    passed = got[name][event.serial] if in_order else math.inf
                elif (name, event.serial) in bad:
                    continue
                elif event.priority != "low":
                    yield f"{name} never got {event}"
                elif not any(death.overlaps(event.time, passed) for death in deaths):
                    yield f"no node ended while it was on its way, yet {name} never got {event}"


def owed(route, stream, got):
    """One that was made under load is in force once it has got something, and one that was deleted
    was so until the last that it got. It may also get some events from before it was made."""
    since = next(iter(got.values()), math.inf) if route.late else -math.inf
    events = [event for event in stream if route.wants(event) and event.time > since]
    while route.deleted and events and events[-1].serial not in got:
        events.pop()
    return events


def invented(history):
    for delivery in history.deliveries:
        event = history.event_of(delivery)
        if not event:
            yield f"nobody sent {delivery}"
        elif event.outcome == REFUSED:
            yield f"{delivery.route} got what was refused: {event}"
        elif not history.routes[delivery.route].wants(event):
            yield f"{delivery.route} did not ask for {event}"


def ids(arrivals):
    id_of, serial_of = {}, {}
    for delivery, event in arrivals:
        if id_of.setdefault(event.serial, delivery.id) != delivery.id:
            yield f"both {id_of[event.serial]} and {delivery.id} name {event}"
        if serial_of.setdefault(delivery.id, event.serial) != event.serial:
            yield f"{delivery.id} names both event {serial_of[delivery.id]} and {event}"


def counters(history):
    """Only bad events may be refused, and a count that was never reset must be true. Nothing may
    be dropped."""
    picky = {bad.route for bad in history.bad_events}
    taken = collections.Counter(delivery.route for delivery in history.deliveries)
    disturbed = {fault.target for fault in history.faults if fault.target in history.routes}
    restarted = {death.target for death in history.deaths()}
    for report in history.reports:
        for queue in report.status["subscriptions"] + report.status["links"]:
            where, route = f"{queue['name']} at {report.node}", history.routes.get(queue["name"])
            if queue["backlog_at_start"] + queue["offered"] != sum(queue[end] for end in ENDS):
                yield f"the counters of {where} do not add up: {queue}"
            if queue["dropped"]:
                yield f"{where} dropped events: {queue}"
            if queue["dead_lettered"] and queue["name"] not in picky:
                yield f"{where} made dead letters of good events: {queue}"
            if report.final and queue["queued"]:
                yield f"{where} did not drain: {queue}"
            if report.final and route and route.home == report.node and route.home not in restarted:
                is_whole = sum(other.name == route.name for other in history.routes.values()) == 1
                if is_whole and route.label not in disturbed and not route.timeout:
                    if queue["delivered"] != taken[route.label]:
                        yield f"{where} counts {queue['delivered']}, and {taken[route.label]} came"


def disorder(history, arrivals):
    """First arrivals count. An event that was not acknowledged has no place in the order, and one
    that was deferred, or is older than its subscription, may come late."""
    seen, latest, deaths = set(), {}, history.deaths()
    for delivery, event in arrivals:
        if event.outcome != ACKNOWLEDGED or (delivery.route, event.serial) in seen:
            continue
        seen.add((delivery.route, event.serial))
        if history.routes[delivery.route].edited:
            continue
        key = delivery.route, event.stream
        if event.serial > latest.get(key, -1):
            latest[key] = event.serial
            continue
        if (delivery.route, event.serial) in history.deferrable:
            continue
        if event.time < history.routes[delivery.route].made:
            continue
        # One node may lose a transient event, and then another forget that it has passed it on.
        ended = sum(death.overlaps(event.time, delivery.time) for death in deaths)
        if event.priority != "low" or ended < 2:
            yield f"{delivery.route} got event {latest[key]} before {event}"


def altered(history, arrivals):
    for delivery, event in arrivals:
        as_bytes = event.kind == "text" or (
            history.routes[delivery.route].format == "raw" and event.kind != "notify"
        )
        if delivery.payload != event.payload:
            if as_bytes or value(event.kind, delivery.payload) != value(event.kind, event.payload):
                yield f"{delivery.route} got {delivery.payload} for {event}"
        if any(
            getattr(delivery, key) != getattr(event, key) for key in ("origin", "path", "priority")
        ):
            yield f"{delivery} misdescribes {event}"


def value(kind, payload):
    """Exclusive canonical XML leaves out the unused declarations that an envelope adds."""
    try:
        if kind == "json":
            return json.loads(payload)
        return etree.tostring(etree.fromstring(payload), method="c14n", exclusive=True)
    except (ValueError, etree.XMLSyntaxError):
        return None


def stalled(history, chosen):
    for fault in history.faults:
        if chosen(fault.kind):
            yield from (f"during {fault}: {text}" for text in progress.lacking(history, fault))
