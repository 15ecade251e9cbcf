"""The judges of the chaos scenario pass a sound history, and see each way of doctoring it."""

import dataclasses
import itertools

import pytest

from chaos import checker, flatness, schedule
from chaos.history import (
    ACKNOWLEDGED,
    REFUSED,
    TIER_OF,
    UNKNOWN,
    Delivery,
    Fault,
    History,
    Report,
    Route,
    Sent,
)

PAYLOADS = {
    "text": "#%d# x",
    "json": '{"n": "#%d#", "a": 1}',
    "xml": "<a b='1'>#%d#</a>",
    "notify": "<a b='1'>#%d#</a>",
}


class Story(History):
    """A history that is written by hand. Each step takes a second."""

    def __init__(self, **options):
        """`options` are those of the subscription `sub`, whose home is the root."""
        super().__init__(on_postgres=["root"])
        self.now = itertools.count(1).__next__
        self.add("sub", **options)

    def add(self, label, name=None, home="root", wants=lambda event: True, **options):
        self.routes[label] = Route(label, name or label, home, wants, **options)

    def publish(self, priority="normal", kind="text", path="auth", outcome=ACKNOWLEDGED, at="shop"):
        serial = len(self.sent)
        payload = (PAYLOADS[kind] % serial).encode()
        self.sent.append(
            Sent(serial, at, path, priority, kind, 0, payload, self.now(), outcome, self.now())
        )
        return self.sent[-1]

    def several(self, count, *arguments, **options):
        return [self.publish(*arguments, **options) for _ in range(count)]

    def arrive(self, *events, at="sub", **changes):
        for e in events:
            true = Delivery(
                at, f"id{e.serial}", e.origin, e.path, e.priority, e.payload, self.now()
            )
            self.deliveries.append(dataclasses.replace(true, **changes))

    def begin(self, kind, target):
        self.faults.append(Fault(kind, target, self.now()))
        return self.faults[-1]

    def end(self, fault):
        fault.end = self.now()

    def suffer(self, kind, target):
        self.end(self.begin(kind, target))

    def report(self, final=False, among="subscriptions", **counts):
        queue = {"name": "sub", **dict.fromkeys(("backlog_at_start", "offered", *checker.ENDS), 0)}
        status = {"subscriptions": [], "links": [], among: [queue | counts]}
        self.reports.append(Report("root", status, final))

    def broken(self):
        return set(checker.breaches(self))


def unless(sound, *promises):
    return set() if sound else set(promises)


@pytest.mark.parametrize("priority", TIER_OF)
@pytest.mark.parametrize("missing", range(3))
@pytest.mark.parametrize("killed", [False, True])
def test_only_a_transient_event_may_be_lost_and_only_to_a_kill(priority, missing, killed):
    story = Story()
    events = story.several(3, priority)
    if killed:
        story.suffer("kill", "north")
    story.arrive(*events[:missing], *events[missing + 1 :])
    assert story.broken() == unless(killed and priority == "low", "nothing lost")


def test_an_event_that_was_not_answered_may_arrive_late_or_never():
    story = Story()
    late, _ = story.several(2, outcome=UNKNOWN)
    story.arrive(story.publish(), late)
    assert story.broken() == set()


@pytest.mark.parametrize(
    "places, deleted, sound",
    [([0, 1, 2], False, True), ([0, 1], False, False), ([0, 1], True, True), ([1], True, False)],
)
def test_a_subscription_made_under_load_has_no_gaps_once_it_is_in_force(places, deleted, sound):
    story = Story(late=True, deleted=deleted)
    story.arrive(story.several(2)[0])
    events = story.several(3)
    story.arrive(*(events[place] for place in places))
    assert story.broken() == unless(sound, "nothing lost")


@pytest.mark.parametrize(
    "takers, broken", [(0, {"nothing lost"}), (1, set()), (2, {"no duplicates"})]
)
def test_an_event_goes_to_a_successor_or_to_its_predecessor(takers, broken):
    story = Story()
    story.add("sub-2", name="sub", home="north")
    event = story.publish()
    for label in ["sub", "sub-2"][:takers]:
        story.arrive(event, at=label)
    assert story.broken() == broken


@pytest.mark.parametrize("what", ["unsent", "unnumbered", "refused", "unwanted"])
def test_nothing_may_arrive_that_was_not_taken_and_asked_for(what):
    story = Story(wants=lambda event: what != "unwanted")
    event = story.publish(outcome=REFUSED if what == "refused" else UNKNOWN)
    story.arrive(event, payload={"unsent": b"#7#", "unnumbered": b"x"}.get(what, event.payload))
    assert story.broken() == {"nothing invented"}


def test_an_event_has_one_id_and_an_id_one_event():
    story = Story()
    story.add("other")
    event = story.publish()
    story.arrive(event)
    story.arrive(event, at="other", id="another")
    assert story.broken() == {"one id"}

    story = Story()
    story.arrive(*story.several(2), id="same")
    assert story.broken() == {"one id"}


@pytest.mark.parametrize(
    "priority, kind, target, sound",
    [
        ("normal", "kill", "root", True),
        ("normal", "mute subscriber", "sub", True),
        ("high", "postgres crash", "postgres", True),
        ("low", "kill", "north", True),
        ("normal", "postgres crash", "postgres", False),
        ("normal", "kill", "north", False),
        ("high", "kill", "shop", False),
        ("normal", "freeze", "root", False),
        ("low", "cut", "north", False),
    ],
)
def test_a_repeat_needs_a_fault_of_the_home_its_database_or_the_receiver(
    priority, kind, target, sound
):
    story = Story()
    first, second = story.several(2, priority)
    story.arrive(first, second)
    story.suffer(kind, target)
    story.arrive(second)
    assert story.broken() - {"isolation"} == unless(sound, "no duplicates")


@pytest.mark.parametrize(
    "after, sound", [([1, 2, 3], True), ([1, 3], False), ([2, 2, 3], False), ([3, 2, 3], False)]
)
def test_a_kill_explains_only_one_rewind_and_only_at_once(after, sound):
    story = Story()
    events = story.several(4)
    story.arrive(*events[:3])
    story.suffer("kill", "root")
    story.arrive(*(events[place] for place in after))
    assert story.broken() == unless(sound, "no duplicates")


def test_a_kill_is_not_spent_on_a_repeat_that_has_another_cause():
    story = Story()
    event = story.publish()
    mute = story.begin("mute subscriber", "sub")
    story.arrive(event)
    story.end(mute)
    kill = story.begin("kill", "root")
    story.arrive(event)
    story.end(kill)
    story.arrive(event)
    assert "no duplicates" not in story.broken()


@pytest.mark.parametrize(
    "report, sound",
    [
        ({"backlog_at_start": 1, "offered": 3, "delivered": 1, "filtered": 2, "queued": 1}, True),
        ({"offered": 1, "delivered": 1, "final": True}, True),
        ({"offered": 2, "delivered": 1}, False),
        ({"offered": 2, "delivered": 1, "among": "links"}, False),
        ({"offered": 1, "dropped": 1}, False),
        ({"offered": 1, "dead_lettered": 1}, False),
        ({"offered": 2, "delivered": 1, "queued": 1, "final": True}, False),
        ({"offered": 2, "delivered": 2, "final": True}, False),
    ],
)
def test_counters_add_up_and_agree_with_the_receiver(report, sound):
    story = Story()
    story.arrive(story.publish())
    story.report(**report)
    assert story.broken() == unless(sound, "counters")


@pytest.mark.parametrize("other", [{}, {"priority": "high"}, {"path": "door"}, {"at": "depot"}])
def test_order_holds_within_a_node_topic_and_priority(other):
    story = Story()
    first, second = story.publish(path="auth/in"), story.publish(**other)
    story.arrive(second, first)
    assert story.broken() == unless(other, "order")


@pytest.mark.parametrize("priority, kills", [("low", 1), ("low", 2), ("normal", 2)])
def test_only_two_kills_may_reorder_and_only_transient_events(priority, kills):
    story = Story()
    first, second = story.several(2, priority)
    for node in ["root", "north"][:kills]:
        story.suffer("kill", node)
    story.arrive(second, first)
    assert story.broken() == unless((priority, kills) == ("low", 2), "order")


@pytest.mark.parametrize(
    "kind, format, change, sound",
    [
        ("text", "ndjson", {"payload": b"#0# x "}, False),
        ("text", "ndjson", {"path": "auth/in"}, False),
        ("json", "ndjson", {"payload": b'{"a":1,"n":"#0#"}'}, True),
        ("json", "raw", {"payload": b'{"a":1,"n":"#0#"}'}, False),
        ("json", "ndjson", {"payload": b'{"a":2,"n":"#0#"}'}, False),
        ("xml", "soap", {"payload": b'<a b="1">#0#</a>'}, True),
        ("xml", "raw", {"payload": b'<a b="1">#0#</a>'}, False),
        ("xml", "soap", {"payload": b"<a b='1'>#0#</a"}, False),
        ("notify", "raw", {"payload": b"<a xmlns:s='urn:s' b='1'>#0#</a>"}, True),
        ("notify", "raw", {"payload": b"<a xmlns='urn:s' b='1'>#0#</a>"}, False),
    ],
)
def test_a_payload_keeps_its_bytes_or_inside_a_format_its_value(kind, format, change, sound):
    story = Story(format=format)
    story.arrive(story.publish(kind=kind), **change)
    assert story.broken() == unless(sound, "payloads")


def serve(story, node, stalls):
    """An event of each topic and priority. Returns the one that is held up, if it stalls."""
    events = [story.publish(p, path=t, at=node) for t in ("auth", "door") for p in TIER_OF]
    story.arrive(*events[: -1 if stalls else None], at="local")
    return events[-1:] if stalls else []


def local_story():
    story = Story(wants=lambda event: False)
    story.add("local", home="origin")
    return story


@pytest.mark.parametrize("stalls", [None, "before", "after"])
def test_a_site_that_is_cut_off_serves_before_and_after_its_restart(stalls):
    story = local_story()
    fault = story.begin("cut off", "shop")
    held = serve(story, "shop", stalls == "before")
    story.suffer("kill", "shop")
    story.arrive(*held, at="local")
    held = serve(story, "shop", stalls == "after")
    story.end(fault)
    story.arrive(*held, at="local")
    assert story.broken() == unless(not stalls, "cut off")


@pytest.mark.parametrize("stalls", [False, True])
def test_a_dead_subscriber_holds_up_no_other(stalls):
    story = local_story()
    fault = story.begin("dead subscriber", "sub")
    held = serve(story, "root", stalls)
    story.end(fault)
    story.arrive(*held, at="local")
    assert story.broken() == unless(not stalls, "isolation")


@pytest.mark.parametrize("stalls", [False, True])
def test_the_other_tiers_cross_while_postgres_is_away(stalls):
    story = Story(wants=lambda event: False)
    story.add("witness", wants=lambda event: event.origin == "shop")
    story.add("flaky-shop", wants=lambda event: event.origin == "depot")
    fault = story.begin("postgres away", "postgres")
    story.arrive(story.publish("low"), story.publish(), at="witness")
    down = story.publish("low", at="depot"), story.publish(at="depot")
    if stalls:
        story.end(fault)
    story.arrive(*down, at="flaky-shop")
    assert story.broken() == unless(not stalls, "isolation")


@pytest.mark.parametrize("kind, target", [("backlog", "central"), ("jammed lane", "root")])
@pytest.mark.parametrize("passing", [0, 9, 10])
def test_high_events_pass_a_backlog(kind, target, passing):
    story = Story(wants=lambda event: False)
    story.add("central")
    fault = story.begin(kind, target)
    waiting, urgent = story.publish(at="root"), story.several(10, "high", at="root")
    story.arrive(*urgent[:passing], at="central")
    story.end(fault)
    story.arrive(waiting, *urgent[passing:], at="central")
    assert story.broken() == unless(passing == 10, "priority")


def samples(resource, value_at, node="south", process=1, minutes=range(30)):
    return [flatness.Sample(node, resource, process, 60 * m, value_at(m)) for m in minutes]


@pytest.mark.parametrize(
    "resource, unit", [("memory", flatness.MIB), ("disk", flatness.MIB), ("descriptors", 4)]
)
def test_a_leak_is_not_flat_and_warming_up_is(resource, unit):
    assert list(flatness.growth(samples(resource, lambda m: (20 + m / 2) * unit)))
    assert not list(flatness.growth(samples(resource, lambda m: (20 + min(m, 10)) * unit)))


def test_a_short_life_hides_no_great_leak():
    steady = samples("descriptors", lambda m: 100)
    leaky = samples("descriptors", lambda m: 100 + 200 * m, "shop", 2, range(3))
    assert list(flatness.growth(steady + leaky))


@pytest.mark.parametrize("seed", range(20))
def test_a_schedule_follows_from_its_seed_and_deals_every_kind_first(seed):
    def steps(seed):
        dealt = itertools.chain.from_iterable(schedule.rounds(seed))
        return list(itertools.islice(dealt, len(schedule.DECK)))

    assert steps(seed) == steps(seed) != steps(seed + 1)
    assert {step.kind for step in steps(seed)} == set(schedule.KINDS)
