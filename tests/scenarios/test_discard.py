"""No deletion or edit throws away undelivered events, anywhere in the tree, without --discard."""

import contextlib
import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PRIORITY_OF, numbered, wait_for, wsn
from harness.platform import call
from lxml import etree


def refusal(node, *command, **options):
    said = node.run(*command, expect=1, **options).stderr
    assert "nothing was changed" in said and "--discard" in said, said
    return said


def names(node, kind):
    return [each["name"] for each in node.ask(kind, "list")]


@pytest.fixture
def down(make_subscriber):
    return make_subscriber(dead=True)


@pytest.mark.parametrize(
    "command",
    [
        ["topic", "delete", "auth"],
        ["subscription", "delete", "sub"],
        ["principal", "delete", "ann"],
        ["principal", "set", "ann", "--role", "viewer"],
        ["topic", "set", "auth", "--subscribers", "node:elsewhere"],
        ["apply", "-", "--prune"],
    ],
    ids=lambda command: "-".join(command[:2]),
)
def test_a_change_that_would_lose_a_backlog_needs_discard(node, down, command):
    ann = node.run("principal", "create", "ann", "--role", "administrator").stdout.strip()
    node.create_topic("auth")
    node.subscribe("auth//.", down, token=ann)
    for priority in PRIORITY_OF.values():
        node.publish("auth", numbered(400), priority=priority)
    before, yaml = node.table(), "topics: {auth: }"

    assert "discard 1200 undelivered events" in refusal(node, *command, input=yaml)
    assert node.table() == before and node.subscription()["queued"] == 1200
    node.publish("auth", "still open")

    node.run(*command, "--discard", input=yaml)
    assert node.table() != before
    assert sum(each["queued"] for each in node.status()["subscriptions"]) == 0


def test_the_count_is_of_the_events_that_would_have_been_delivered(node, down):
    node.create_topic("auth")
    node.subscribe("auth/ssh", down, "ssh", where="text contains root")
    node.subscribe("auth/ssh", down, "copies", tier="persistent")
    node.subscribe("auth/vpn", down, "vpn")
    for name in "ssh", "copies", "vpn":
        node.run("subscription", "pause", name)
    node.publish("auth/ssh", ["root", "ann", "root", "bob", "eve"])
    node.publish("auth/unwanted", numbered(10))

    assert "discard 2 undelivered" in refusal(node, "subscription", "delete", "ssh")
    assert "discard 5 undelivered" in refusal(node, "topic", "delete", "auth")
    dry = node.run("apply", "-", "--prune", "--dry-run", input="{}")
    assert "discard 5 undelivered" in dry.stderr and "- topic auth" in dry.stdout
    assert node.subscription("vpn")["queued"] > 0  # But none of them is for it.
    node.run("subscription", "delete", "vpn")


def test_predecessors_and_dead_letters_count_until_they_are_delivered(node, make_subscriber):
    receiver = make_subscriber(
        answer=lambda post: 400 if any("bad" in e.text for e in post.events) else 200
    )
    node.create_topic("auth")
    node.subscribe("auth//.", receiver)
    node.publish("auth", ["bad", "good"])
    node.wait_for_subscription(dead_letters=1, queued=0)
    node.run("subscription", "pause", "sub")
    node.publish("auth", numbered(3))
    node.run("subscription", "set", "sub", "--where", "text contains new")
    node.publish("auth", "new")
    node.restart()

    said = refusal(node, "subscription", "delete", "sub")
    assert "discard 5 undelivered events, including 1 dead letter " in said

    receiver.answer = 200
    node.run("subscription", "resume", "sub")
    node.run("dead-letters", "retry", next(n for n in names(node, "subscription") if "~" in n))
    wait_for(lambda: names(node, "subscription") == ["sub"], "the predecessor to drain")
    node.wait_for_subscription(queued=0)
    node.run("subscription", "delete", "sub")
    node.run("topic", "delete", "auth")


def test_max_age_is_itself_the_wish_to_drop_old_events(tree, down):
    root, site = tree.root, tree.add("site")
    root.subscribe("auth", down)
    root.publish("auth", numbered(3))
    site.stop()
    root.run("subscription", "set", "sub", "--max-age", "1s")
    root.wait_for_subscription(expired=3)


@pytest.mark.parametrize(
    "command",
    [
        ["topic", "set", "auth", "--subscribers", "sensor"],
        ["principal", "set", "ann", "--role", "plain"],
    ],
    ids=["subscribers", "role"],
)
def test_a_site_that_is_away_leaves_two_ways_to_end_access(tree, subscriber, command):
    root, site = tree.root, tree.add("site")
    role = "administrator" if "--role" in command else "plain"
    ann = root.run("principal", "create", "ann", "--role", role).stdout.strip()
    if role == "plain":
        root.run("topic", "set", "auth", "--subscribers", "sensor,ann")
    root.subscribe("auth", subscriber, token=ann)
    site.stop()

    said = refusal(root, *command)
    assert "the access remains" in said and '"principal revoke"' in said
    root.run("principal", "revoke", "ann")
    root.wait_for_subscription(state="suspended")
    root.run(*command, "--discard")


def test_a_soap_caller_is_refused_too_and_is_told_which_element_helps(node, down):
    node.create_topic("auth")
    node.subscribe("auth", down)
    node.publish("auth", "one")
    for fields in {}, {"Discard": "false"}:
        fault = call(node, node.token, "DeleteTopic", 409, Name="auth", **fields).body
        assert etree.fromstring(fault).findtext(".//{*}Field") == "Discard"
        assert b"discard 1 undelivered event " in fault
    call(node, node.token, "DeleteTopic", Name="auth", Discard="true")
    assert names(node, "topic") == []


def test_unsubscribe_ends_a_subscription_with_its_backlog_as_the_standard_says(node, down):
    node.create_topic("auth")
    broker = wsn.Client(node, node.token)
    address = broker.subscribe(down.url)
    node.publish("auth", numbered(3))
    assert "discard 3 " in refusal(node, "subscription", "delete", wsn.name_of(address))
    broker.call("Unsubscribe", to=address)
    assert names(node, "subscription") == []
    node.wait_for_log("has dropped 3 events")
    assert "whether or not they match" in node.log


def test_events_on_a_link_count_only_for_the_subscription_that_they_are_going_to(
    tree, levels, subscriber
):
    root, region, branch = levels
    root.subscribe("auth/a", subscriber, "a")
    root.subscribe("auth/b", subscriber, "b", token=tree.sensor)
    root.run("node", "set", "branch", "--uplink-bandwidth", "1KB", "--pin", "auth")
    branch.publish("auth/a", [os.urandom(2000).hex() for _ in range(200)], token=tree.sensor)

    assert 'at node "branch"' in refusal(root, "subscription", "delete", "a")
    assert 'at node "branch"' in refusal(root, "node", "delete", "branch")
    branch.run("subscription", "delete", "b", token=tree.sensor)
    assert names(root, "subscription") == ["a"]


def test_a_call_at_a_child_counts_the_backlog_at_a_distant_home(tree, levels, down):
    root, region, branch = levels
    south = tree.add("south", trusted=True)
    branch.subscribe("auth", down, token=tree.sensor)
    root.publish("auth", numbered(7))
    branch.wait_for_subscription(queued=7)
    root.wait_for_link("region", queued=0)
    region.wait_for_link("branch", queued=0)

    found = 'discard 7 undelivered events (7 at node "branch")'
    assert found in refusal(region, "subscription", "delete", "sub", token=tree.sensor)
    assert found in refusal(south, "node", "delete", "branch", token=root.token)
    south.run("node", "delete", "branch", "--discard", token=root.token)
    assert names(root, "subscription") == []


def test_a_site_that_cannot_be_asked_counts_as_holding_some(tree, levels, subscriber):
    root, region, branch = levels
    tree.add("south")
    root.subscribe("auth", subscriber)
    branch.publish("auth", "first", token=tree.sensor)
    subscriber.wait_for_events(1)
    tree.cut(branch)
    branch.publish("auth", "cut off", token=tree.sensor)
    wait_for(lambda: not region.column("branch")["connected"], "the region to notice")

    for kind, name in ("topic", "auth"), ("subscription", "sub"), ("node", "branch"):
        assert 'node "branch" cannot be asked' in refusal(root, kind, "delete", name)
    root.run("node", "delete", "south")  # These lose nothing, whatever the branch holds.
    root.run("principal", "delete", "sensor")
    root.run("topic", "set", "auth", "--subscribers", "")

    branch.wire.restore()
    subscriber.wait_for_events(2)
    branch.wait_for_link(connected=True, queued=0)
    root.wait_for_subscription(queued=0)
    root.run("topic", "delete", "auth")


@pytest.mark.slow
def test_a_frozen_site_is_named_and_the_others_go_on_accepting(tree, levels, subscriber):
    root, _, branch = levels
    root.subscribe("auth", subscriber)
    tree.settle()
    branch.wire.freeze()
    with ThreadPoolExecutor() as pool:
        deletion = pool.submit(refusal, root, "topic", "delete", "auth")
        while not deletion.done():
            root.publish("auth", "meanwhile")
    assert 'node "branch" cannot be asked' in deletion.result()


def test_an_event_accepted_while_its_topic_is_being_deleted_is_delivered(
    tree, levels, make_subscriber
):
    root, _, branch = levels
    receiver = make_subscriber(delay=0.01)
    root.subscribe("auth", receiver)
    acknowledged = []

    def publish(node, name):
        with contextlib.closing(node.connect()) as link:
            for text in (f"{name} {n}" for n in itertools.count()):
                reply = node.publish("auth", text, token=tree.sensor, expect=None, over=link)
                assert reply.status in (202, 404, 503)
                if reply.status == 404 or stop:
                    return
                if reply.status == 202:
                    acknowledged.append(text)

    stop = False
    with ThreadPoolExecutor() as pool:
        publishers = [pool.submit(publish, node, node.name) for node in (root, branch)]
        try:
            wait_for(lambda: "branch 20" in acknowledged, "a steady flow")
            wait_for(lambda: root.run("topic", "delete", "auth", expect=None).returncode == 0)
        finally:
            stop = True
    assert [publisher.result() for publisher in publishers] == [None, None]
    assert set(acknowledged) - set(receiver.texts) == set()


def test_an_event_accepted_after_a_site_has_counted_stops_the_deletion(tree, down):
    root, north, south = tree.root, tree.add("north"), tree.add("south")
    north.subscribe("auth", down, token=tree.sensor)
    tree.settle()
    south.wire.freeze()
    north.wire.deafen(b"Answer")
    with ThreadPoolExecutor() as pool:
        deletion = pool.submit(refusal, root, "topic", "delete", "auth")
        wait_for(lambda: north.wire.swallowed, "north to have said that it holds nothing")
        north.publish("auth", "late", token=tree.sensor)
        north.wire.restore()
        south.wire.restore()
    assert '(1 at node "north")' in deletion.result()

    root.publish("auth", "the fence is gone")
    wait_for(  # Sooner than a fence ends by itself.
        lambda: north.publish("auth", "here too", token=tree.sensor, expect=None).status == 202,
        timeout=20,
    )


def test_dropping_orphans_counts_their_backlog_at_the_nodes_below(tree, levels, down):
    root, region, branch = levels
    root.stop()
    shutil.copytree(root.data, root.folder / "backup")
    root.start().create_topic("door", publishers="sensor")
    root.subscribe("door", down, home="branch")
    wait_for(lambda: branch.publish("door", "x", token=tree.sensor, expect=None).status == 202)
    root.stop()
    shutil.rmtree(root.data)
    shutil.copytree(root.folder / "backup", root.data)
    root.start()
    wait_for(lambda: len(branch.status()["orphans"]) == 2, "the orphans")
    assert "it has 2 orphans: the root does not know" in branch.run("status").stdout

    assert '(1 at node "branch")' in refusal(region, "orphans", "drop")
    assert '(1 at node "branch")' in refusal(root, "orphans", "drop", "--node", "region")
    assert root.json("orphans", "drop", "--node", "region", "--discard")["count"] == 2
    wait_for(lambda: branch.status()["orphans"] == [], "the orphans to go")


def test_a_node_of_the_last_release_is_named_and_passes_discard_on(tree, release, subscriber):
    region = tree.add("region", program=release)
    branch = tree.add("branch", region)
    branch.subscribe("auth", subscriber, token=tree.sensor)

    said = refusal(branch, "subscription", "delete", "sub", token=tree.sensor)
    assert 'node "region" cannot be asked, because it runs an older version' in said
    branch.run("subscription", "delete", "sub", "--discard", token=tree.sensor)
    assert names(tree.root, "subscription") == []
