"""Events cross the tree once, in order, and only toward the subscriptions that want them."""

import os
import random
import shutil
import signal

import pytest

from harness import PATIENCE, PRIORITY_OF, Publisher, is_sanitized, numbered, under_load, wait_for


def noise(count, size=1000):
    """Numbered lines that do not compress much."""
    return [line + os.urandom(size // 2).hex() for line in numbered(count)]


@pytest.mark.parametrize("tier", PRIORITY_OF)
def test_events_go_up_down_and_across_and_never_back(tree, levels, make_subscriber, tier):
    root, region, branch = levels
    nodes = [*levels, tree.add("sibling", region)]
    subscribers = {node.name: make_subscriber() for node in nodes}
    for name, subscriber in subscribers.items():
        root.subscribe("auth//.", subscriber, name=name, home=name)
    tree.settle()
    for node in nodes:
        node.publish(
            f"auth/{node.name}", numbered(50), priority=PRIORITY_OF[tier], token=tree.sensor
        )

    for subscriber in subscribers.values():
        subscriber.wait_for_events(200)
    for node in nodes[1:]:
        own = 150 if node is region else 50
        node.wait_for_link(delivered=own, queued=0)
        node.parent.wait_for_link(node.name, delivered=200 - own, queued=0)
    for subscriber in subscribers.values():
        assert {e.id for e in subscriber.events} == {e.id for e in subscribers["root"].events}
        assert {e.attributes["tier"] for e in subscriber.events} == {tier}
        for node in nodes:
            texts = [e.text for e in subscriber.events if e.subject == f"auth/{node.name}"]
            assert texts == numbered(50)


def test_a_link_carries_one_compressed_copy_of_what_is_wanted(tree, make_subscriber):
    north, subscribers = tree.add("north"), [make_subscriber() for _ in range(3)]
    for number, subscriber in enumerate(subscribers):
        tree.root.subscribe("auth/wanted", subscriber, name=f"s{number}")
    north.publish("auth/unwanted", noise(500), token=tree.sensor)
    north.publish("auth/wanted", numbered(1000, size=500), token=tree.sensor)
    for subscriber in subscribers:
        subscriber.wait_for_events(1000)
    north.wait_for_link(delivered=1000, filtered=500)
    assert north.wire.up < 1000 * 500 / 10


@pytest.mark.parametrize("direction", ["up", "down"])
def test_several_batches_are_in_flight(tree, subscriber, direction):
    root, north = tree.root, tree.add("north")
    sender, receiver = (north, root) if direction == "up" else (root, north)
    root.subscribe("auth", subscriber, home=receiver.name)
    tree.settle()
    lines = noise(4000)
    sender.publish("auth", lines[:1000], token=tree.sensor)  # The link learns that it is fast.
    sender.wait_for_link("_uplink" if sender is north else "north", delivered=1000)
    if direction == "up":
        north.wire.deafen(b"/push")
    else:
        north.wire.rate = 500_000  # For each connection, so later batches overtake.
    sender.publish("auth", lines[1000:], token=tree.sensor)
    subscriber.wait_for_events(2000)  # Four more batches; going up, none has been acknowledged.

    north.wire.cut()
    north.wire.rate = None
    north.wire.restore()
    sender.wait_for_link("_uplink" if sender is north else "north", queued=0)
    receiver.wait_for_subscription(queued=0)
    assert subscriber.texts == lines


def test_a_cut_off_branch_keeps_working_across_a_restart(tree, levels, make_subscriber):
    root, _, branch = levels
    far, near = make_subscriber(), make_subscriber()
    root.create_topic("door", publishers="sensor")
    root.subscribe("auth", far)
    root.subscribe("auth", near, name="near", home="branch")
    branch.publish("auth", numbered(10), token=tree.sensor)
    far.wait_for_events(10)

    tree.cut(branch)
    branch.publish("auth", numbered(10, start=10), token=tree.sensor)
    branch.restart(kill=True).publish("auth", numbered(10, start=20), token=tree.sensor)
    assert branch.publish("door", "x", token=tree.sensor, expect=503).headers["Retry-After"]
    branch.publish("auth", "x", token=root.create_principal("outsider"), expect=503)
    wait_for(lambda: set(near.texts) == set(numbered(30)), "the local subscriber")

    branch.wire.restore()
    branch.wait_for_link(queued=0)
    far.wait_for_events(30)
    assert far.texts == numbered(30)


@pytest.mark.parametrize("tier", ["durable", "persistent"])
@pytest.mark.parametrize("victim", ["sender", "receiver"])
def test_a_batch_that_was_stored_and_not_acknowledged_is_not_stored_again(
    tree, levels, subscriber, tier, victim
):
    root, region, branch = levels
    options = {"priority": PRIORITY_OF[tier], "token": tree.sensor}
    root.subscribe("auth", subscriber)
    tree.settle()
    branch.wire.deafen(b"/push")
    branch.publish("auth", numbered(100), **options)
    wait_for(lambda: branch.wire.swallowed, "the region's receipt")
    branch.publish("auth", numbered(100, start=100), **options)

    killed = branch if victim == "sender" else region
    killed.kill()
    branch.wire.restore()
    killed.start()
    branch.publish("auth", numbered(1, start=200), **options)
    wait_for(lambda: numbered(1, start=200)[0] in subscriber.texts, "the last event")
    assert subscriber.texts == numbered(201)


@pytest.mark.slow
@pytest.mark.parametrize("direction", ["up", "down"])
def test_kills_and_cuts_under_load_lose_and_repeat_nothing(tree, levels, subscriber, direction):
    root, region, branch = levels
    source, home = (branch, root) if direction == "up" else (root, branch)
    root.subscribe("auth//.", subscriber, home=home.name)
    source.publish("auth/warm", "x", token=tree.sensor)
    subscriber.wait_for_events(1)
    home.run("subscription", "pause", "sub")  # So that a repeat can only be a link's.
    publishers = [Publisher(f"auth/{p}", p, token=tree.sensor) for p in ("normal", "high")]

    dice = random.Random(1)
    for victim in [region, home, None] * 2:
        with under_load(source, publishers, dice.randint(20, 60)):
            if victim:
                victim.kill()
            else:
                branch.wire.cut()
            source.kill()
        branch.wire.restore()
        for node in levels:
            if not node.process:
                node.start()
        for node in region, branch:
            tree.wait_until_connected(node)

    for node in levels if direction == "down" else reversed(levels):
        wait_for(lambda: not any(link["queued"] for link in node.status()["links"]), node.status)
    home.run("subscription", "resume", "sub")
    home.wait_for_subscription(queued=0)
    events = [event for event in subscriber.events if event.subject != "auth/warm"]
    for publisher in publishers:
        publisher.assert_all_arrived(events)
    assert len({event.id for event in events}) == len(events)


def test_home_origin_delivers_where_the_event_enters(tree, levels, make_subscriber):
    root, region, branch = levels
    everywhere, central = make_subscriber(), make_subscriber()
    root.subscribe("auth", everywhere, home="origin")
    root.subscribe("auth", central, name="central")
    for node in levels:
        node.publish("auth", node.name, token=tree.sensor)
    central.wait_for_events(3)
    for node in levels:
        node.wait_for_subscription(delivered=1, queued=0)
    assert sorted(everywhere.texts) == ["branch", "region", "root"]


def test_a_subscription_is_managed_at_its_home_from_anywhere(tree, levels, subscriber):
    root, _, branch = levels
    sibling = tree.add("sibling")
    branch.subscribe("auth", subscriber, tier="persistent", token=tree.sensor)
    sibling.run("subscription", "pause", "sub", token=tree.sensor)
    root.publish("auth", "x", priority="low")
    root.wait_for_subscription(state="paused", queued=1)
    assert branch.topic("auth")["tiers"]["persistent"]["events"] == 1
    assert root.topic("auth")["tiers"]["persistent"]["events"] == 0
    root.run("subscription", "resume", "sub")
    subscriber.wait_for_events(1)

    tree.cut(branch)
    wait_for(lambda: not branch.parent.column("branch")["connected"], "its parent to notice")
    shown = root.run("subscription", "show", "sub")
    assert "not connected" in shown.stderr and "branch" in shown.stdout


def test_a_successor_takes_over_while_its_predecessor_drains(tree, levels, make_subscriber):
    root, region, branch = levels
    old, new = make_subscriber(), make_subscriber()
    root.subscribe("auth/old", old)
    branch.publish("auth/old", "before", token=tree.sensor)
    old.wait_for_events(1)

    tree.cut(branch)
    root.run("subscription", "set", "sub", new.url, "--expression", "auth//.", "--home", "region")
    branch.publish("auth/old", "accepted by the old rules", token=tree.sensor)
    root.publish("auth/old", "after")
    new.wait_for_events(1)
    assert [s["draining"] for s in root.json("subscription", "list")] == [False, True]

    branch.wire.restore()
    wait_for(lambda: len(root.json("subscription", "list")) == 1, "the predecessor to go")
    branch.publish("auth/new", "last", token=tree.sensor)
    new.wait_for_events(2)
    assert (old.texts, new.texts) == (["before", "accepted by the old rules"], ["after", "last"])


def test_on_one_node_a_successor_keeps_the_backlog_and_the_pause(node, subscriber):
    node.create_topic("auth")
    node.subscribe("auth/a", subscriber)
    node.run("subscription", "pause", "sub")
    node.publish("auth/a", "old")
    node.run("subscription", "set", "sub", "--expression", "auth/b", "--tier", "persistent")
    node.publish("auth/a", "no longer wanted")
    node.publish("auth/b", "new")
    # Its own event, and the predecessor's three with one copy, which are not yet filtered.
    node.restart().wait_for_subscription(state="paused", queued=5)

    node.run("subscription", "resume", "sub")
    wait_for(lambda: len(node.json("subscription", "list")) == 1, "the predecessor to go")
    node.wait_for_subscription(queued=0)
    assert sorted(subscriber.texts) == ["new", "old"]


def test_events_of_a_deleted_topic_become_dead_letters_that_can_be_sent_again(tree, subscriber):
    root, north = tree.root, tree.add("north")
    root.subscribe("auth", subscriber)
    north.publish("auth", "first", token=tree.sensor)
    north.wait_for_link(delivered=1)
    tree.cut(north)
    north.publish("auth", numbered(3), token=tree.sensor)
    root.run("topic", "delete", "auth", "--discard")
    north.wire.restore()
    north.wait_for_link(dead_letters=3, queued=0)

    tree.wait_until_connected(north.restart())
    letters = root.json("dead-letters", "list", "_uplink", "--node", "north")
    assert [letter["payload"] for letter in letters] == numbered(3)
    assert "deleted" in letters[0]["reason"]
    root.create_topic("auth", publishers="sensor")
    north.run("dead-letters", "retry", "_uplink")
    assert [event.id for event in subscriber.wait_for_events(4)[1:]] == [x["id"] for x in letters]


def test_a_parent_enforces_node_entries_on_its_links(tree, levels, subscriber):
    root, region, branch = levels
    root.subscribe("auth", subscriber)
    branch.publish("auth", "first", token=tree.sensor)
    branch.wait_for_link(delivered=1)
    tree.cut(branch)
    root.run("topic", "set", "auth", "--publishers", "sensor,node:region")
    wait_for(lambda: region.table()["topic auth"] == root.table()["topic auth"])
    branch.publish("auth", "from the wrong node", token=tree.sensor)
    branch.wire.restore()

    branch.wait_for_link(dead_letters=1, queued=0)
    assert "not node:branch" in branch.json("dead-letters", "list", "_uplink")[0]["reason"]
    region.publish("auth", "last", token=tree.sensor)
    subscriber.wait_for_events(2)
    assert subscriber.texts == ["first", "last"]


def test_what_was_acknowledged_before_a_revocation_still_arrives(tree, levels, subscriber):
    root, _, branch = levels
    root.subscribe("auth", subscriber)
    branch.publish("auth", "first", token=tree.sensor)
    tree.cut(branch)
    root.run("topic", "set", "auth", "--publishers", "")
    branch.publish("auth", "second", token=tree.sensor)
    branch.wire.restore()
    subscriber.wait_for_events(2)


@pytest.mark.parametrize("on_full", ["block", "skip"])
def test_a_link_blocks_only_for_a_blocking_subscription(tree, subscriber, on_full):
    root, north = tree.root, tree.add("north")
    root.run("topic", "set", "auth", "--quota", "128KiB")
    root.subscribe("auth", subscriber, on_full=on_full)
    north.publish("auth", "first", token=tree.sensor)
    north.wait_for_link(delivered=1)
    tree.cut(north)
    lines = numbered(200, size=1000)
    taken = [
        x for x in lines if north.publish("auth", x, token=tree.sensor, expect=None).status == 202
    ]

    dropped = north.link()["dropped"]
    assert (taken == lines, dropped > 0) == (on_full == "skip",) * 2
    north.wire.restore()
    north.wait_for_link(queued=0)
    root.wait_for_subscription(queued=0)
    assert on_full == "skip" or subscriber.texts[1:] == taken


def test_an_urgent_event_passes_a_backlog_on_a_thin_link(tree, subscriber):
    north = tree.add("north", None, "--uplink-bandwidth", "20KB")
    tree.root.subscribe("auth", subscriber)
    north.publish("auth", noise(5000), token=tree.sensor)  # Minutes of it.
    subscriber.wait_for_events(1)
    north.publish("auth", "urgent", priority="high", token=tree.sensor)
    wait_for(lambda: "urgent" in subscriber.texts, "the urgent event")
    assert north.link()["queued"] > 2500

    tree.root.run("node", "set", "north", "--uplink-bandwidth", "0")
    subscriber.wait_for_events(5001)


def test_an_event_too_large_for_the_receivers_quota_does_not_stop_the_link(tree, subscriber):
    branch = tree.add("branch")
    tree.root.run("topic", "set", "auth", "--quota", "1MiB")
    tree.root.subscribe("auth//.", subscriber, tier="persistent")  # So the root needs two copies.
    for text in "x" * 600_000, "small":
        branch.publish("auth", text, token=tree.sensor)
    assert [len(event.text) for event in subscriber.wait_for_events(2)] == [600_000, 5]


@pytest.mark.slow
def test_a_backlog_from_many_restarts_crosses_once_though_the_sender_is_killed(tree, subscriber):
    if is_sanitized():
        pytest.skip("so many starts take too long under a sanitizer")
    branch = tree.add("branch")
    tree.root.subscribe("auth//.", subscriber)
    branch.publish("auth", "known", token=tree.sensor)
    subscriber.wait_for_events(1)
    tree.cut(branch)
    for text in numbered(80):  # Each start begins a stream, and the root keeps marks for 64.
        branch.restart().publish("auth", text, token=tree.sensor)

    def kill_near_the_end(post):
        if len(subscriber.events) + len(post.events) > 70:
            subscriber.answer = 200
            branch.process.kill()
        return 200

    subscriber.answer = kill_near_the_end
    branch.wire.restore()
    assert branch.process.wait(PATIENCE) == -signal.SIGKILL
    branch.start().wait_for_link(queued=0)
    tree.root.wait_for_subscription(queued=0)
    assert subscriber.texts == ["known"] + numbered(80)


def test_a_rebuilt_root_costs_no_backlog_and_its_namesakes_replace_the_orphans(
    tree, levels, subscriber
):
    root, region, branch = levels
    root.subscribe("auth//.", subscriber, home="branch")
    region.publish("auth", "before", token=tree.sensor)
    region.wait_for_link("branch", delivered=1)
    root.kill()
    shutil.rmtree(root.data)
    branch.stop()
    region.publish("auth", "queued", token=tree.sensor)

    root.start()
    for node in region, branch:
        added = root.run("node", "add", node.name, "--parent", node.parent.name)
        node.token_file.write_text(added.stdout)
    tree.wait_until_connected(region.restart())
    assert region.link("branch")["queued"] == 1
    tree.wait_until_connected(branch.start())
    subscriber.wait_for_events(2)

    root.create_topic("auth")
    root.subscribe("auth//.", subscriber, home="branch")
    tree.settle()
    root.publish("auth", "after")
    subscriber.wait_for_events(3)
    wait_for(lambda: not any(s["queued"] for s in branch.status()["subscriptions"]), branch.status)
    assert subscriber.texts == ["before", "queued", "after"]


def test_an_orphan_successor_goes_on_working_after_a_restore(tree, subscriber):
    root, branch = tree.root, tree.add("branch")
    root.stop()
    shutil.copytree(root.data, root.folder / "backup")
    root.start().subscribe("auth/a", subscriber, home="branch")
    for number in range(20):  # The restored counter will be well short of the successor's.
        root.create_topic(f"later{number}")
    root.run("subscription", "set", "sub", "--expression", "auth//.")
    tree.settle()
    root.stop()
    shutil.rmtree(root.data)
    shutil.copytree(root.folder / "backup", root.data)
    root.start()
    wait_for(lambda: "subscription sub" in branch.status()["orphans"], "the orphan")
    tree.settle()
    branch.publish("auth/b", "after", token=tree.sensor)
    assert subscriber.wait_for_events(1)[0].text == "after"
