"""What removes a stored event, what a hold does to that, and replaying what is kept."""

import datetime

import pytest

from harness import PRIORITY_OF, numbered, wait_for


@pytest.fixture
def node(make_node, database):
    return make_node(database=database)


def held(node, topic="auth", tier="persistent"):
    return node.topic(topic)["tiers"][tier]["events"]


def let_a_sweep_pass(node):
    """An event that is due for removal goes, which shows that the node has looked."""
    node.run("topic", "create", "canary", "--tier", "persistent", "--retention", "1s", expect=None)
    node.publish("canary", "x")
    wait_for(lambda: held(node, "canary") == 0, "the canary to go")


def now():
    return datetime.datetime.now(datetime.timezone.utc).isoformat()


def test_only_delivery_to_all_and_the_retention_together_remove_an_event(node, make_subscriber):
    quick, slow = make_subscriber(), make_subscriber(answer=503)
    node.create_topic("auth", tier="persistent", retention="0")
    node.create_topic("door", tier="persistent")
    node.subscribe("*//.", quick, name="quick")
    node.subscribe("auth//.", slow, name="slow")
    node.publish("auth", "expired, but not delivered to all")
    node.publish("door", "delivered to all, but not expired")
    quick.wait_for_events(2)

    # None of these is a reason to remove anything.
    node.run("topic", "set", "door", "--tier", "transient", "--subscribers", "nobody")
    node.run("subscription", "delete", "quick")
    node.run("subscription", "pause", "slow")
    node.restart(kill=True)
    let_a_sweep_pass(node)
    assert (held(node), held(node, "door")) == (1, 1)

    slow.answer = 200
    node.run("subscription", "resume", "slow")
    node.run("topic", "set", "door", "--retention", "0")
    wait_for(lambda: (held(node), held(node, "door")) == (0, 0), "both to go")


def test_a_hold_prevents_each_removal_until_the_last_is_released(node, subscriber):
    node.create_topic("auth", tier="persistent", retention="0")
    node.run("topic", "hold", "auth", "case-1")
    node.run("topic", "hold", "auth", "case-2")
    node.subscribe("auth//.", subscriber)
    node.publish("auth", numbered(10))
    node.wait_for_subscription(delivered=10)
    node.run("topic", "release", "auth", "case-1")
    node.restart()

    for verb in "purge", "delete":
        assert 'hold "case-2"' in node.run("topic", verb, "auth", expect=1).stderr
    assert "case-2" in node.run("topic", "release", "auth", expect=1).stderr
    let_a_sweep_pass(node)
    assert held(node) == 10

    node.run("topic", "release", "auth", "case-2")
    wait_for(lambda: held(node) == 0, "the retention to apply")


def test_at_the_quota_a_hold_refuses_publishers_instead_of_evicting(node, make_subscriber):
    node.create_topic("auth", tier="persistent", quota="64KiB")
    node.subscribe("auth//.", make_subscriber(dead=True), on_full="skip")
    node.run("topic", "hold", "auth")

    replies = [node.publish("auth", "x" * 4000, expect=None) for _ in range(20)]
    taken = sum(reply.status == 202 for reply in replies)
    assert replies[-1].status == 429 and b"under the hold" in replies[-1].body
    assert (held(node), node.subscription()["dropped"]) == (taken, 0)

    node.run("topic", "release", "auth")
    node.publish("auth", "x" * 4000)
    assert node.subscription()["dropped"] > 0


def test_deleting_a_topic_removes_its_events(node):
    node.create_topic("auth", tier="persistent")
    node.publish("auth", numbered(10))
    node.run("topic", "delete", "auth")
    audited = node.topic("_audit")["accepted"]
    wait_for(lambda: node.status()["tiers"]["persistent"]["events"] == audited, "the rows to go")


def test_a_purge_empties_every_tier_of_one_topic_and_counts_what_was_owed(node, subscriber):
    subscriber.answer = lambda post: 400 if b"poison" in post.body else 200
    for name in "auth", "door":
        node.create_topic(name)
    node.subscribe("auth//.", subscriber)
    node.publish("auth", ["poison", "fine"])
    node.wait_for_subscription(dead_letters=1, queued=0)
    node.run("subscription", "pause", "sub")
    node.publish("door", "stays", priority="high")
    for priority, count in ("low", 5), ("normal", 5), ("high", 12000):
        node.publish("auth", numbered(count), priority=priority)

    assert node.json("topic", "purge", "auth")["count"] >= 12010
    assert node.topic("auth")["used_bytes"] == 0
    assert node.wait_for_subscription(queued=0, dead_letters=0)["dropped"] == 12010

    node.restart(kill=True)
    node.publish("auth", "after")
    node.run("subscription", "resume", "sub")
    node.wait_for_subscription(queued=0)
    assert (subscriber.texts, held(node), held(node, "door")) == (["fine", "after"], 0, 1)


def test_a_replay_sends_again_what_came_since_a_time(each_stored_tier, subscriber):
    node, tier = each_stored_tier
    priority = PRIORITY_OF[tier]
    node.create_topic("auth")
    node.publish("auth", numbered(3000), priority=priority)
    since = now()
    node.publish("auth/ssh", "before the subscription", priority=priority)
    node.publish("auth/web", "another path", priority=priority)
    node.subscribe("auth/ssh", subscriber)
    node.publish("auth/ssh", "delivered", priority=priority)
    node.wait_for_subscription(delivered=1, queued=0)
    node.run("subscription", "pause", "sub")
    node.publish("auth/ssh", "still queued", priority=priority)

    assert node.json("replay", "sub", "--since", since)["count"] == 4
    node.run("subscription", "resume", "sub")
    node.wait_for_subscription(queued=0, replaying=0)
    assert sorted(subscriber.texts) == [
        "before the subscription",
        "delivered",
        "delivered",
        "still queued",
    ]
    assert len({event.id for event in subscriber.events}) == 3


def test_a_replay_goes_on_after_a_crash_and_is_over_when_it_is_over(each_stored_tier, subscriber):
    node, tier = each_stored_tier
    node.create_topic("auth", tier=tier)
    node.publish("auth", "too old")
    since = now()
    node.publish("auth", numbered(50))
    node.subscribe("auth//.", subscriber)
    node.run("subscription", "pause", "sub")
    node.run("replay", "sub", "--since", "1h")
    node.run("replay", "sub", "--since", since)
    node.run("topic", "set", "auth", "--retention", "0")
    node.publish("auth", "new")

    assert node.restart(kill=True).subscription()["replaying"] == 50
    node.run("subscription", "resume", "sub")
    node.wait_for_subscription(queued=0)
    assert sorted(subscriber.texts) == sorted(numbered(50) + ["new"])
    assert node.restart().subscription()["backlog_at_start"] == 0


def test_replay_and_purge_say_what_is_wrong(make_node, subscriber):
    node = make_node()
    other = node.create_principal("other")
    node.create_topic("auth", subscribers="other")
    node.subscribe("auth//.", subscriber)
    assert "--since" in node.run("replay", "sub", expect=2).stderr
    assert "not a time" in node.run("replay", "sub", "--since", "monday", expect=1).stderr
    assert "to come" in node.run("replay", "sub", "--since", "2999-01-01", expect=1).stderr
    assert "another" in node.run("replay", "sub", "--since", "1h", token=other, expect=1).stderr
    assert "administrator" in node.run("topic", "purge", "auth", token=other, expect=1).stderr


def test_a_hold_binds_every_node_and_a_purge_names_one(tree):
    branch = tree.add("branch")
    branch.publish("auth", "x", priority="high", token=tree.sensor)
    tree.root.run("topic", "hold", "auth")
    tree.settle()
    purge = ("topic", "purge", "auth", "--node", "branch")
    assert "hold" in tree.root.run(*purge, expect=1).stderr
    tree.root.run("topic", "release", "auth")
    assert "of the tree" in branch.run("topic", "purge", "auth", expect=1).stderr
    assert (tree.root.json(*purge)["count"], held(branch)) == (1, 0)


def test_a_slow_replay_does_not_make_the_node_refuse_publishers(make_node, subscriber):
    node = make_node()
    node.create_topic("auth", quota="256KiB")
    node.subscribe("auth//.", subscriber)
    for batch in range(1, 8):
        node.publish("auth", ["x" * 500] * 100)
        node.wait_for_subscription(delivered=100 * batch)
    node.run("subscription", "rate", "sub", "1/h")
    node.run("replay", "sub", "--since", "1d")
    node.publish("auth", ["x" * 500] * 200)
    wait_for(lambda: node.subscription()["dropped"], "the replay to lose what was removed")


def test_a_replay_takes_an_event_whose_stronger_copy_has_gone(make_node, subscriber):
    node = make_node()
    node.create_topic("auth", quota="256KiB")
    node.run("rule", "add", "auth", "evidence", "--keep", "persistent")
    for batch in range(200):
        node.publish("auth", [f"{batch}-{i}".ljust(500) for i in range(5)])
        if held(node, tier="durable") > held(node) + 5:
            break
    stored = held(node, tier="durable")
    assert stored > held(node)
    node.subscribe("auth//.", subscriber)
    node.run("replay", "sub", "--since", "1d")
    node.wait_for_subscription(queued=0)
    assert len(set(subscriber.texts)) == stored
