"""A subscription's state and its reason, and that every view of the node agrees on them."""

import pytest
from harness import Tree, numbered, wait_for
from harness.node import assert_identity


def told(pager, name="sub"):
    events = [event.attributes["data"] for event in list(pager.events)]
    return [said for said in events if said.get("name") == name]


def states_told(pager, name="sub"):
    return [said["state"] for said in told(pager, name) if "count" not in said]


def assert_everywhere(node, pager, state, words, name="sub"):
    assert words in node.wait_for_subscription(name, state=state)["reason"]
    for command in "status", "status --tree", "subscription list", f"subscription show {name}":
        shown = node.run(*command.split(), quick=True).stdout
        assert state in shown and words in shown, shown
    metrics = node.request("GET", "/metrics", expect=200).body.decode()
    assert f'signalbox_subscription_healthy{{subscription="{name}"}} 0' in metrics
    if state not in ("dropping", "dead-lettering"):  # Those have counters.
        gauge = state.replace("-", "_")
        assert f'signalbox_subscription_{gauge}{{subscription="{name}"}} 1' in metrics
    wait_for(
        lambda: any(s["state"] == state and words in s["reason"] for s in told(pager, name)),
        lambda: told(pager, name),
    )


def assert_recovers(node, pager, name="sub"):
    assert node.wait_for_subscription(name, state="healthy")["reason"] == ""
    wait_for(lambda: states_told(pager, name)[-1] == "healthy", lambda: told(pager, name))


@pytest.fixture
def pager(node, make_subscriber):
    """Hears _status. The node has the topic auth."""
    pager = make_subscriber()
    node.create_topic("auth")
    node.subscribe("_status/*", pager, name="pager")
    return pager


@pytest.mark.slow
def test_a_hung_and_a_slow_receiver_are_told_from_a_busy_and_a_draining_one(
    node, pager, make_subscriber
):
    hung, slow, draining = (make_subscriber(delay=delay) for delay in (0, 0.5, 0.1))
    hung.hang()
    node.create_topic("burst")
    node.subscribe("burst", draining, name="draining", batch=1)
    node.subscribe("auth", hung, name="hung", timeout="10m")
    node.subscribe("auth", slow, name="slow", batch=1)
    node.subscribe("auth", make_subscriber(), name="busy")
    node.publish("burst", numbered(3000))

    def publish_until(name, state):
        def reached():
            node.publish("auth", numbered(5))
            states = {row["name"]: row["state"] for row in node.status()["subscriptions"]}
            assert (states["busy"], states["draining"]) == ("healthy", "healthy")
            return states[name] == state

        wait_for(reached, lambda: node.subscription(name))

    publish_until("hung", "stalled")
    assert_everywhere(node, pager, "stalled", "has not answered for", "hung")
    hung.release()
    assert_recovers(node, pager, "hung")

    publish_until("slow", "lagging")
    assert_everywhere(node, pager, "lagging", "the receiver is too slow", "slow")
    assert node.subscription("draining")["oldest_seconds"] >= 30
    slow.delay = 0
    assert_recovers(node, pager, "slow")
    assert states_told(pager, "slow") == ["lagging", "healthy"]
    assert told(pager, "busy") == told(pager, "draining") == []


def test_dead_letters_show_until_they_are_dealt_with_and_flood_nobody(node, pager, subscriber):
    subscriber.answer = lambda post: 400 if any("bad" in e.text for e in post.events) else 200
    node.subscribe("auth", subscriber)
    node.publish("auth", ["bad", "good"])
    assert_everywhere(node, pager, "dead-lettering", "went to dead letters")
    node.publish("auth", ["bad", "good"])
    status = node.wait_for_subscription(state="dead-lettering", dead_letters=2, queued=0)
    assert "2 events" in status["reason"]

    node.run("dead-letters", "drop", "sub")
    assert_recovers(node, pager)
    assert [said["count"] for said in told(pager) if "count" in said] == [1]


def test_events_lost_to_max_age_show(node, pager, subscriber):
    node.subscribe("auth", subscriber, max_age="1s")
    node.run("subscription", "pause", "sub")
    node.publish("auth", numbered(3))
    wait_for(lambda: node.subscription()["oldest_seconds"] >= 2, "the events to age")
    node.run("subscription", "resume", "sub")
    assert_everywhere(
        node, pager, "dropping", "3 events recently: they were older than its max-age"
    )


def test_events_skipped_at_a_full_topic_show(node, pager):
    node.run("topic", "set", "auth", "--quota", "64KiB")
    node.run("subscribe", "auth", "pull", "--name", "sub", "--on-full", "skip")
    for _ in range(10):
        node.publish("auth", numbered(10, size=1000))
    assert_everywhere(node, pager, "dropping", "removed")


def test_an_acl_that_shuts_it_out_shows(node, pager, subscriber):
    soc = node.create_principal("soc")
    node.create_topic("secret")
    node.run("topic", "set", "auth", "--subscribers", "soc")
    node.subscribe("auth", subscriber, token=soc)
    node.subscribe("*//.", subscriber, name="all", token=soc)
    assert node.subscription("all")["state"] == "healthy"

    node.run("topic", "set", "auth", "--subscribers", "")
    assert_everywhere(node, pager, "denied", "its owner is not among the subscribers of topic")
    assert_everywhere(node, pager, "denied", "its owner is not among the subscribers", "all")
    node.run("topic", "set", "auth", "--subscribers", "soc")
    assert_recovers(node, pager)
    assert_recovers(node, pager, "all")


def test_a_missing_topic_shows_even_after_a_restart(node, pager, subscriber):
    node.create_topic("door")
    node.subscribe("auth|door", subscriber)
    node.run("topic", "delete", "door")
    assert_everywhere(node, pager, "no-topic", "does not exist")
    assert node.restart().subscription()["reason"] == 'topic "door" does not exist'
    wait_for(lambda: states_told(pager) == ["no-topic"] * 2, lambda: told(pager))
    node.create_topic("door")
    assert_recovers(node, pager)


def test_a_home_below_the_root_tells_a_lost_topic_from_one_that_it_does_not_hold(tree, subscriber):
    root, site = tree.root, tree.add("site")
    for topic in "door", "gate":
        root.create_topic(topic)
    root.subscribe("auth|door", subscriber, home="site")
    root.subscribe("auth|gate", subscriber, name="local", home="origin")
    tree.settle()
    assert {row["state"] for row in site.status()["subscriptions"]} == {"healthy"}

    root.run("topic", "set", "auth", "--subscribers", "node:root")
    assert 'node "site"' in site.wait_for_subscription(state="denied")["reason"]
    assert site.subscription("local")["state"] == "healthy"
    root.run("topic", "set", "auth", "--subscribers", "")
    root.run("topic", "delete", "door")
    site.wait_for_subscription(state="no-topic")
    assert 'no-topic: topic "door" does not exist' in root.run("status", "--tree").stdout


def test_a_site_knows_what_is_wrong_with_topics_that_it_does_not_hold(tree, subscriber):
    root = tree.root
    site = tree.add("site", tree.add("region"), "--pin", "auth")
    soc = root.create_principal("soc")
    root.create_topic("door", subscribers="soc")
    root.subscribe("auth|door", subscriber, name="local", home="origin")
    site.subscribe("*//.", subscriber, name="all", token=soc)
    tree.settle()
    assert [row["state"] for row in site.status()["subscriptions"]] == ["healthy"] * 2

    for acl, who in ("soc,node:root", 'node "site"'), ("", "its owner"):
        root.run("topic", "set", "auth", "--subscribers", acl)
        root.run("topic", "set", "door", "--subscribers", acl)
        wait_for(lambda: who in site.subscription("all")["reason"], site.status)
        assert site.subscription("all")["state"] == "denied"
    root.run("topic", "delete", "door")
    site.wait_for_subscription("local", state="no-topic")
    tree.settle()
    tree.cut(site)
    states = {row["name"]: row["state"] for row in site.restart().status()["subscriptions"]}
    assert states == {"local": "no-topic", "all": "denied"}

    site.wire.restore()
    root.create_topic("door", subscribers="soc")
    for name in states:
        site.wait_for_subscription(name, state="healthy")
    assert "topic door" not in site.table()


def test_a_site_of_the_last_release_is_current_with_a_denied_wildcard(tree, release, subscriber):
    site = tree.add("site", tree.add("region"), program=release)
    soc = tree.root.create_principal("soc")
    tree.root.run("topic", "set", "auth", "--subscribers", "soc")
    site.subscribe("*//.", subscriber, token=soc)
    tree.root.run("topic", "set", "auth", "--subscribers", "", "--discard")
    tree.settle()
    assert "subscription sub" in site.table()


def test_counters_include_predecessors_before_and_after_they_are_deleted(node, subscriber):
    def predecessors():
        return [row for row in node.ask("subscription", "list") if "~" in row["name"]]

    subscriber.answer = lambda post: 400 if any("bad" in e.text for e in post.events) else 200
    node.create_topic("auth")
    node.subscribe("auth", subscriber)
    node.publish("auth", ["bad", *numbered(4)])
    node.wait_for_subscription(delivered=4, dead_letters=1, queued=0)
    node.run("subscription", "pause", "sub")
    node.publish("auth", numbered(3))
    node.run("subscription", "set", "sub", "--where", "not text contains none")
    node.publish("auth", numbered(2))

    node.wait_for_subscription(offered=10, delivered=4, queued=5, dead_letters=1)
    (row,) = node.status()["subscriptions"]
    assert (row["name"], row["queued"]) == ("sub", 5)
    (predecessor,) = predecessors()
    assert_identity(predecessor["status"])
    assert predecessor["status"]["queued"] == 3

    node.run("subscription", "resume", "sub")
    node.wait_for_subscription(delivered=9, queued=0, state="dead-lettering")
    assert "bad" in node.run("dead-letters", "list", "sub").stdout
    node.run("dead-letters", "drop", "sub")
    wait_for(lambda: not predecessors(), "the predecessor to be deleted")
    node.wait_for_subscription(delivered=9, dead_lettered=1, dropped=0, queued=0, state="healthy")


def test_edits_under_traffic_raise_no_alarm_and_lower_no_counter(node, subscriber):
    node.create_topic("auth")
    node.subscribe("auth", subscriber)
    seen = [node.subscription()]

    def is_alone():
        node.publish("auth", numbered(50))
        seen.append(node.subscription())
        return len(node.ask("subscription", "list")) == 1

    for edit in range(3):
        node.run("subscription", "set", "sub", "--where", f"not text contains none{edit}")
        wait_for(is_alone, "the predecessor to be deleted")
    node.wait_for_subscription(delivered=50 * (len(seen) - 1), queued=0, dropped=0)
    assert {status["state"] for status in seen} == {"healthy"}
    for counter in "offered", "delivered", "filtered":
        counts = [status[counter] for status in seen]
        assert counts == sorted(counts)


def test_the_last_release_shows_the_new_states(make_node, release, subscriber):
    with Tree(make_node, program=release) as tree:
        root, site = tree.root, tree.add("site")
        root.create_topic("auth")
        root.subscribe("auth", subscriber, home="site")
        tree.settle()
        root.run("topic", "delete", "auth")
        site.wait_for_subscription(state="no-topic")
        for command in "status --tree", "status --node site", "subscription show sub":
            assert "no-topic" in root.run(*command.split()).stdout
