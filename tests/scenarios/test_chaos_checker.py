"""The judges of the chaos scenario pass a sound history, and see each way of doctoring it."""

import dataclasses
import itertools
import math

import pytest

from chaos import checker, deadlines, flatness, schedule
from chaos.history import (
    ACKNOWLEDGED,
    REFUSED,
    TIER_OF,
    UNKNOWN,
    BadEvent,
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
        self.seconds = 0
        self.add("sub", **options)

    def now(self):
        self.wait(1)
        return self.seconds

    def wait(self, seconds):
        self.seconds += seconds

    def condemn(self, event):
        self.bad_events.append(BadEvent("sub", event.serial, f"id{event.serial}", self.now()))
        return self.bad_events[-1]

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

    def suffer(self, kind, target, seconds=0):
        fault = self.begin(kind, target)
        self.wait(seconds)
        self.end(fault)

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


def test_neither_a_new_subscription_nor_a_fault_lets_a_link_repeat():
    story = Story()
    event = story.publish(at="shop")
    story.arrive(event)
    story.suffer("kill", "north")
    story.suffer("replace subscription", "table")
    story.arrive(event)
    assert story.broken() == unless(False, "no duplicates")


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


@pytest.mark.parametrize("among", ["subscriptions", "links"])
def test_nothing_may_be_dropped_even_for_a_subscription_made_under_load(among):
    story = Story(late=True)
    story.report(among=among, offered=1, dropped=1)
    assert story.broken() == unless(False, "counters")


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


@pytest.mark.parametrize(
    "kind, target",
    [("dead subscriber", "sub"), ("wrong setup", "sub"), ("hung neighbours", "root")],
)
@pytest.mark.parametrize("stalls", [False, True])
def test_a_failing_subscriber_holds_up_no_other(kind, target, stalls):
    story = local_story()
    fault = story.begin(kind, target)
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


@pytest.mark.parametrize("kind, target", [("backlog", "central"), ("stalled stream", "root")])
@pytest.mark.parametrize("passing", [0, 9, 10])
def test_high_events_pass_a_backlog(kind, target, passing):
    story = Story(wants=lambda event: False)
    story.add("central")
    fault = story.begin(kind, target)
    waiting, urgent = story.publish(at="root"), story.several(10, "high", at="root")
    story.arrive(*urgent[:passing], at="central")
    story.end(fault)
    story.arrive(waiting, *urgent[passing:], at="central")
    assert story.broken() - {"deadlines"} == unless(passing == 10, "priority")


@pytest.mark.parametrize("late", [False, True])
def test_an_event_arrives_by_its_deadline(late):
    story = Story()
    event = story.publish()
    story.wait(deadlines.DELIVERY - 1 + late)
    story.arrive(event)
    assert story.broken() == unless(not late, "deadlines")


@pytest.mark.parametrize(
    "home, kind, target, excused",
    [
        ("root", "freeze", "shop", True),
        ("root", "kill", "north", True),
        ("root", "cut", "north", True),
        ("depot", "restart", "root", True),
        ("depot", "black hole", "depot", True),
        ("root", "postgres crash", "postgres", True),
        ("root", "dead subscriber", "sub", True),
        ("root", "kill", "depot", False),
        ("root", "edits while away", "south", False),
        ("north", "kill", "root", False),
        ("north", "cut", "north", False),
        ("origin", "postgres crash", "postgres", False),
        ("root", "dead subscriber", "other", False),
        ("root", "hung neighbour", "other", False),
        ("root", "forgotten subscription", "other", False),
        ("root", "bad event", "sub", False),
        ("root", "slow on batches", "sub", False),
        ("root", "silent connections", "shop", False),
    ],
)
def test_only_a_fault_on_its_own_route_excuses_a_late_event(home, kind, target, excused):
    story = Story(home=home)
    story.add("other", wants=lambda event: False)
    event = story.publish(at="shop")
    story.suffer(kind, target, seconds=100)
    story.arrive(event)
    assert ("deadlines" in story.broken()) != excused


@pytest.mark.parametrize("late", [False, True])
def test_a_new_subscription_must_first_reach_the_events_origin(late):
    story = Story(home="north", late=late)
    event = story.publish(at="shop")
    story.suffer("cut", "north", seconds=100)
    story.arrive(event)
    assert story.broken() == unless(late, "deadlines")


def test_the_time_between_faults_adds_up_and_overlapping_faults_count_once():
    story = Story()
    event = story.publish()
    for _ in range(3):
        outer = story.begin("cut", "shop")
        story.suffer("freeze", "root", seconds=50)
        story.end(outer)
        story.wait(deadlines.DELIVERY / 3)
    story.arrive(event)
    assert story.broken() == {"deadlines"}


@pytest.mark.parametrize("outage, excused", [(1, False), (20, True)])
def test_a_back_off_may_last_as_long_again_as_the_outage(outage, excused):
    story = Story()
    event = story.publish()
    story.suffer("hung neighbour", "sub", seconds=outage)
    story.wait(deadlines.DELIVERY + 10)
    story.arrive(event)
    assert story.broken() == unless(excused, "deadlines")


@pytest.mark.parametrize("seconds, sound", [(60, True), (61, False), (math.inf, False)])
def test_a_bad_event_is_a_dead_letter_within_a_minute(seconds, sound):
    story = Story()
    bad = story.condemn(story.publish())
    story.arrive(story.publish())
    bad.buried = bad.time + seconds
    story.report(offered=2, delivered=1, dead_lettered=1)
    assert story.broken() == unless(sound, "deadlines")


def test_a_bad_event_excuses_the_loss_of_no_other():
    story = Story()
    story.condemn(story.several(2)[0]).buried = story.now()
    assert story.broken() == {"nothing lost"}


@pytest.mark.parametrize("refused", [0, 1])
def test_only_an_event_that_was_deferred_may_come_late(refused):
    story = Story()
    first, second = story.several(2)
    story.deferrable.add(("sub", refused))
    story.arrive(second, first)
    assert story.broken() == unless(refused == first.serial, "order")


@pytest.mark.parametrize("places, broken", [([1, 0], set()), ([1, 0, 1], {"no duplicates"})])
def test_edits_excuse_disorder_but_no_repeat(places, broken):
    story = Story(edited=True)
    events = story.several(2)
    story.arrive(*(events[place] for place in places))
    assert story.broken() == broken


@pytest.mark.parametrize("kind", ["silent connections", "thin line"])
@pytest.mark.parametrize("stalls", [None, "up", "down"])
def test_urgent_events_cross_a_bad_line_both_ways(kind, stalls):
    story = Story(wants=lambda event: False)
    story.add("up", home="north", wants=lambda event: event.origin == "shop")
    story.add("down", home="shop", wants=lambda event: event.origin == "north")
    fault = story.begin(kind, "shop")
    events = {"up": story.publish("high", at="shop"), "down": story.publish("high", at="north")}
    for way in events.keys() - {stalls}:
        story.arrive(events[way], at=way)
    story.end(fault)
    if stalls:
        story.arrive(events[stalls], at=stalls)
    assert story.broken() == unless(not stalls, "bad lines")


@pytest.mark.parametrize("crossing", [2, 3])
def test_every_priority_crosses_beside_a_full_topic(crossing):
    story = Story()
    story.add("forgotten", wants=lambda event: False)
    fault = story.begin("full topic", "shop")
    events = [story.publish(priority) for priority in TIER_OF]
    story.arrive(*events[:crossing])
    story.end(fault)
    story.arrive(*events[crossing:])
    assert story.broken() == unless(crossing == 3, "isolation")


def samples(resource, value_at, node="south", process=1, minutes=range(30)):
    return [flatness.Sample(node, resource, process, 60 * m, value_at(m)) for m in minutes]


@pytest.mark.parametrize(
    "resource, unit", [("memory", flatness.MIB), ("disk", flatness.MIB), ("descriptors", 4)]
)
def test_a_leak_is_not_flat_and_warming_up_is(resource, unit):
    assert list(flatness.growth(samples(resource, lambda m: (20 + m / 2) * unit)))
    assert not list(flatness.growth(samples(resource, lambda m: (20 + min(m, 10)) * unit)))


@pytest.mark.parametrize("initial_keys, flat", [(0, True), (flatness.RECEIPTS_A_TIER, False)])
def test_receipts_explain_a_rise_in_memory_only_up_to_their_limit(initial_keys, flat):
    rising = samples("memory", lambda m: 20 * flatness.MIB + 3 * 280 * flatness.RECEIPT * m)
    assert list(flatness.growth(rising))
    for minute, sample in enumerate(rising):
        sample.keys = (initial_keys + 280 * minute,) * 3
    assert (not list(flatness.growth(rising))) == flat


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
