"""What was acknowledged outlives kill -9, SIGTERM and damage to other events."""

import contextlib
import random

import pytest

from harness import PRIORITY_OF, Publisher, is_sanitized, numbered, under_load, wait_for


@pytest.mark.slow
def test_twenty_kills_under_load_lose_nothing_acknowledged(make_node, make_subscriber, database):
    node = make_node(database=database)
    archive, screen = make_subscriber(), make_subscriber(dead=True)
    node.create_topic("auth")
    node.create_topic("tight", quota="256KiB", retention="0")  # Its segments come and go.
    node.create_topic("live")
    node.subscribe("auth//.|tight//.", archive, name="archive")
    node.subscribe("live", screen, name="screen")
    stored = [
        Publisher("auth/a", "normal"),
        Publisher("auth/b", "normal"),
        Publisher("auth/c", "high"),
        Publisher("tight/d", "normal"),
        Publisher("tight/e", "high"),
    ]
    transient = Publisher("live", "low")

    chance = random.Random(1)
    spell = 20 if is_sanitized() else 100  # Answers, which take about as long on either build.
    for kill in range(20):
        outage = kill % 4 == 2  # So that some kills find a backlog, and the next its draining.
        if outage:
            archive.die()
        # Some kills come at once, and some after the node has had time to store its cursors.
        answers = chance.randint(2, 20) if kill % 3 == 0 else chance.randint(spell, 2 * spell)
        with under_load(node, stored + [transient], answers):
            node.kill()
        if outage:
            archive.revive()
        node.start()

    node.wait_for_subscription("archive", queued=0, dropped=0, dead_lettered=0)
    for publisher in stored:
        publisher.assert_all_arrived(archive.events)
    events = {(event.id, event.subject, event.text) for event in archive.events}
    assert len({event[0] for event in events}) == len(events), "an id was used twice"
    assert "corrupt" not in node.log

    assert transient.acknowledged
    screen.revive()
    node.publish("live", "after the last restart", priority="low")
    screen.wait_for_events(1)
    assert screen.texts == ["after the last restart"]


def test_a_backlog_keeps_its_ids_and_attributes_across_a_kill(each_stored_tier, make_subscriber):
    node, tier = each_stored_tier
    subscriber = make_subscriber(answer=503)
    node.create_topic("auth")
    node.subscribe("auth", subscriber)
    node.publish("auth", numbered(50), priority=PRIORITY_OF[tier])
    refused = subscriber.wait_for_posts(1)[0].events

    node.restart(kill=True)
    node.wait_for_subscription(backlog_at_start=50, offered=0, queued=50)
    subscriber.answer = 200
    assert subscriber.wait_for_events(50) == refused
    node.wait_for_subscription(delivered=50, queued=0)


def test_sigterm_under_load_loses_nothing_acknowledged(node, subscriber):
    node.create_topic("auth")
    node.subscribe("auth//.", subscriber)
    publishers = [Publisher("auth/a", "normal"), Publisher("auth/b", "high")]
    for _ in range(3):
        with under_load(node, publishers, answers=20):
            node.stop()
        node.start()
    node.wait_for_subscription(queued=0)
    for publisher in publishers:
        publisher.assert_all_arrived(subscriber.events)


def test_nothing_is_sent_again_after_sigterm(each_stored_tier, subscriber):
    node, tier = each_stored_tier
    node.create_topic("auth", tier=tier)
    node.subscribe("auth", subscriber)
    node.publish("auth", numbered(10))
    node.wait_for_subscription(delivered=10)

    node.restart()
    node.publish("auth", numbered(1, start=10))
    node.wait_for_subscription(backlog_at_start=0, delivered=1)
    assert subscriber.texts == numbered(11)


def test_sigterm_is_not_held_up_by_a_hanging_subscriber_or_an_idle_publisher(node, subscriber):
    node.create_topic("auth")
    node.subscribe("auth", subscriber)
    subscriber.hang()
    with contextlib.closing(node.connect()) as idle:
        node.publish("auth", "unanswered", over=idle)
        wait_for(lambda: subscriber.held, "the delivery to begin")
        node.restart()
    node.wait_for_subscription(backlog_at_start=1, queued=1)
    subscriber.release()
    node.wait_for_subscription(delivered=1)


@pytest.mark.parametrize("in_journal", [True, False], ids=["repaired", "lost"])
def test_a_flipped_byte_is_reported_and_costs_one_write_at_most(node, make_subscriber, in_journal):
    subscriber = make_subscriber(dead=True)
    node.create_topic("auth")
    node.subscribe("auth", subscriber)
    lines = numbered(20)
    for line in lines:
        node.publish("auth", line)
    if not in_journal:
        node.restart()  # A start ends with a checkpoint, after which the segment is the only copy.
    node.stop()

    victim = lines[7].encode()
    (segment,) = [s for s in node.data.glob("durable/*.seg") if victim in s.read_bytes()]
    damaged = bytearray(segment.read_bytes())
    damaged[damaged.index(victim)] ^= 0x20
    segment.write_bytes(damaged)

    subscriber.revive()
    node.start()
    survivors = lines if in_journal else lines[:7] + lines[8:]
    node.wait_for_subscription(delivered=len(survivors), dropped=20 - len(survivors), queued=0)
    assert any("corrupt" in line and segment.name in line for line in node.log.splitlines())

    node.publish("auth", "and it carries on")
    subscriber.wait_for_events(len(survivors) + 1)
    assert subscriber.texts == survivors + ["and it carries on"]
