"""Deferred events are part of the backlog, for every feature that touches a backlog."""

import time

import pytest

from harness import PRIORITY_OF, numbered, wait_for
from harness.folders import offline, place, pull, restore, verdict
from test_tree_takeover import make_topic, rebuild


def defer(node, subscriber, events, topic=None, priority=None, **options):
    """Leaves the first few of the events deferred, with a receiver that rejects them all."""
    subscriber.answer = 400
    node.create_topic("auth", **(topic or {}))
    node.subscribe("auth", subscriber, **options)
    node.publish("auth", events, priority=priority)
    node.wait_for_subscription(state="retrying", queued=len(events))


def test_a_backup_holds_them_and_verifies(each_stored_tier, subscriber, tmp_path):
    node, tier = each_stored_tier
    defer(node, subscriber, numbered(10), {"retention": "0"}, PRIORITY_OF[tier])
    offline("backup", tmp_path / "backup", *place(node))
    node.stop()
    verdict(*place(node))

    node.database = None
    subscriber.answer = 200
    restore(tmp_path / "backup", node).start()
    node.wait_for_subscription(queued=0, dead_letters=0)
    assert list(dict.fromkeys(subscriber.texts)) == numbered(10)


def test_a_purge_takes_them(each_tier, subscriber):
    node, tier = each_tier
    defer(node, subscriber, numbered(10), priority=PRIORITY_OF[tier])
    node.run("topic", "purge", "auth")
    node.wait_for_subscription(queued=0, dropped=10)
    subscriber.answer = 200
    node.publish("auth", "later", priority=PRIORITY_OF[tier])
    node.wait_for_subscription(queued=0, delivered=1)
    assert subscriber.texts == ["later"]


def test_a_purge_takes_one_that_is_about_to_be_stored(each_tier, subscriber):
    """The first event has failed alone, but its delivery is still out, trying the second."""
    node, tier = each_tier

    def refuse(post):
        if [event.text for event in post.events] == ["first"]:
            subscriber.hang()
        return 400

    subscriber.answer = refuse
    node.create_topic("auth")
    node.subscribe("auth", subscriber)
    node.publish("auth", ["first", "second"], priority=PRIORITY_OF[tier])
    wait_for(lambda: subscriber.held, "the next POST")
    node.run("topic", "purge", "auth")
    subscriber.release()
    node.wait_for_subscription(queued=0, dropped=2, dead_letters=0)


def test_a_predecessor_still_delivers_them(node, subscriber):
    defer(node, subscriber, numbered(10))
    node.run("subscription", "set", "sub", "--where", "priority = high")
    subscriber.answer = 200
    subscriber.wait_for_events(10)
    wait_for(lambda: len(node.status()["subscriptions"]) == 1, node.status)


def test_they_come_first_once_the_subscription_is_pulled(node, subscriber):
    defer(node, subscriber, numbered(40))
    node.run("subscription", "set", "sub", "pull")
    assert pull(node, "sub", 40) == numbered(40)


@pytest.mark.parametrize("asked_by", ["retry", "replay"])
def test_max_age_spares_those_that_were_asked_for_again(node, subscriber, asked_by):
    defer(node, subscriber, ["old"], {"retention": "1h"})
    published = time.monotonic()
    node.run("dead-letters", "bury", "sub")
    node.run("subscription", "set", "sub", "--max-age", "1s")
    wait_for(lambda: time.monotonic() > published + 1, "the event to be too old")

    subscriber.answer, posts = 500, len(subscriber.posts)
    if asked_by == "retry":
        node.run("dead-letters", "retry", "sub")
    else:
        node.run("replay", "sub", "--since", "1h")
    wait_for(lambda: len(subscriber.posts) > posts + 5 or node.subscription()["expired"], "tries")
    subscriber.answer = 200
    node.restart().wait_for_subscription(queued=0)
    assert set(subscriber.texts) == {"old"}


def test_a_full_topic_does_not_call_them_dead_letters(node, subscriber):
    defer(node, subscriber, numbered(4, size=50_000), {"quota": "256KiB", "retention": "0"})
    reply = node.publish("auth", "x" * 100_000, expect=None)
    assert reply.status == 429 and b"has not had yet" in reply.body


def test_they_are_dropped_when_the_owner_leaves_the_subscribers(node, subscriber):
    token = node.create_principal("p")
    defer(node, subscriber, numbered(10), {"subscribers": "p"}, token=token)
    node.run("topic", "set", "auth", "--subscribers", "", "--discard")
    node.wait_for_subscription(queued=0, dropped=10)
    subscriber.answer = 200
    node.run("topic", "set", "auth", "--subscribers", "p")
    node.restart()
    node.publish("auth", "later")
    node.wait_for_subscription(queued=0, delivered=1)
    assert subscriber.texts == ["later"]


def test_an_orphans_heir_takes_them_over(tree, make_subscriber):
    root, shop = tree.root, tree.add("shop")
    old, new = make_subscriber(answer=400), make_subscriber()
    root.subscribe("auth", old, home="shop")
    tree.settle()
    shop.publish("auth", numbered(10), token=tree.sensor)
    shop.wait_for_subscription(state="retrying")
    rebuild(tree)
    make_topic(tree, shop)
    root.subscribe("auth", new, home="shop")
    tree.settle()
    shop.run("orphans", "drop")
    new.wait_for_events(10)
    assert sorted(new.texts) == numbered(10)
