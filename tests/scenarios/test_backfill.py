"""A replay draws from the whole tree, sends each event once, and says what it lacks."""

import base64
import collections
import datetime
import json
import os

from harness import clock, wait_for
from harness.folders import offline, place, restore
from harness.platform import envelope
from test_search import found, named, noise, search


def now():
    return datetime.datetime.now(datetime.UTC).isoformat()


def progress(node, name="sub"):
    replay = node.json("replay", name, "--progress")
    return replay["state"], {part["node"]: part for part in replay["nodes"]}


def wait_for_state(node, state, name="sub"):
    wait_for(lambda: progress(node, name)[0] == state, lambda: progress(node, name))
    return progress(node, name)[1]


def problem(node):
    """The cause of the replay's problem in the node's status, or an empty text."""
    lines = node.run("status").stdout.splitlines()
    return "".join(line for line in lines if "the replay to" in line)


def test_a_replay_takes_each_event_once_from_wherever_it_lies(tree, subscriber):
    root, hub = tree.root, tree.add("hub")
    shop, away = tree.add("shop", hub), tree.add("away", hub)
    root.run("subscribe", "auth/crossed", "pull", "--name", "to-root")
    root.run("subscribe", "auth/relayed", "pull", "--name", "to-hub", "--home", "hub")
    tree.settle()
    expected = []
    for site in (shop, away):
        for path in ("crossed", "relayed", "stayed"):
            expected.append(f"{site.name} {path}")
            site.publish(f"auth/{path}", expected[-1], token=tree.sensor)
    wait_for(lambda: (root.topic("auth")["accepted"], hub.topic("auth")["accepted"]) == (2, 4))
    until = now()
    shop.publish("auth/stayed", "too late", token=tree.sensor)
    root.subscribe("auth//.", subscriber)
    tree.settle()
    away.kill()

    root.run("replay", "sub", "--since", "1h", "--until", until, "--wait", expect=1)
    parts = wait_for_state(root, "waiting")
    assert [name for name in parts if parts[name]["state"] != "complete"] == ["away"]
    assert sorted(subscriber.texts) == sorted(set(expected) - {"away stayed"})
    assert "signalbox_replay_awaited_nodes 1" in root.request("GET", "/metrics").body.decode()
    wait_for(lambda: "is waiting: away" in problem(root))

    root.restart(kill=True)
    away.start()
    assert wait_for_state(root, "complete")["away"]["fetched"] == 1
    assert sorted(subscriber.texts) == sorted(expected)
    assert root.topic("auth")["accepted"] == 0 and root.subscription("to-root")["offered"] == 0
    wait_for(lambda: not problem(root))


def test_a_replay_at_a_site_keeps_to_its_acls_and_names_what_is_gone(tree, subscriber):
    root, home, shop = tree.root, tree.add("home"), tree.add("shop")
    reader = root.create_principal("reader")
    root.create_topic("door", publishers="sensor", subscribers="reader")
    root.create_topic("till", publishers="sensor", subscribers="reader")
    for node in (root, shop):
        for topic in ("auth", "door", "till"):
            node.publish(topic, f"{node.name} {topic}", token=tree.sensor)
    root.run("topic", "purge", "till", "--node", "shop")
    root.run("topic", "set", "auth", "--subscribers", "")
    home.subscribe("*//.", subscriber, token=reader)
    tree.settle()

    result = root.run("replay", "sub", "--since", "1h", "--wait", token=reader, expect=1)
    parts = wait_for_state(root, "incomplete")
    assert "till" in parts["shop"]["reason"] and "till" in result.stdout
    assert sorted(subscriber.texts) == ["root door", "root till", "shop door"]
    wait_for(lambda: "is incomplete: shop" in problem(home))
    root.run("replay", "sub", "--cancel")
    wait_for(lambda: not problem(home))
    assert "till" in wait_for_state(root, "cancelled")["shop"]["reason"]

    home.run("subscribe", "_status//.", "pull", "--name", "own", token=reader)
    tree.settle()
    root.run("replay", "own", "--since", "1h")
    assert "administrator's" in wait_for_state(root, "incomplete", "own")["shop"]["reason"]

    assert "only this node" in home.run("replay", "sub", "--since", "1h").stderr
    assert list(wait_for_state(home, "complete")) == ["home"]
    assert "end after" in root.run("replay", "sub", "--since=1h", "--until=2h", expect=1).stderr


def test_what_an_empty_data_folder_or_a_restart_has_lost_is_named(tree, subscriber):
    root, burnt, new = tree.root, tree.add("burnt"), tree.add("new")
    burnt.publish("auth", "lost", token=tree.sensor)
    root.publish("auth", "gone", priority="low")
    tree.settle()
    burnt.kill()
    root.restart()
    burnt = tree.replace(burnt)
    tree.wait_until_connected(burnt)
    burnt.restart()
    new.restart()
    root.subscribe("auth", subscriber)
    tree.settle()

    remarks = search(root, "auth", "--since", "1h")[1]
    assert named(remarks, "may have removed matches") == {"root", "burnt"}
    assert found(root, "auth//.", "--since", now()) == []
    root.run("replay", "sub", "--since", "1h")
    parts = wait_for_state(root, "incomplete")
    assert "data folder" in parts["burnt"]["reason"] and "transient" in parts["root"]["reason"]
    assert parts["new"]["state"] == "complete"


def test_a_replay_waits_behind_live_events_and_fills_no_topic(tree, subscriber):
    root, shop = tree.root, tree.add("shop")
    old = [f"{i}".ljust(4000, "x") for i in range(2000)]
    for start in range(0, len(old), 200):
        shop.publish("auth", old[start : start + 200], token=tree.sensor)
    root.subscribe("auth//.", subscriber)
    root.run("subscription", "pause", "sub")
    root.run("replay", "sub", "--since", "1h")
    wait_for(lambda: root.subscription()["replaying"] > 1000)
    assert root.topic("auth")["used_bytes"] == 0
    root.publish("auth", "live", token=tree.sensor)
    assert progress(root)[1]["shop"]["fetched"] < len(old)

    shop.restart(kill=True)
    root.restart()
    root.run("subscription", "rate", "sub", "10/s")
    root.run("subscription", "resume", "sub")
    subscriber.wait_for_events(1)
    assert subscriber.texts[0] == "live"
    root.run("subscription", "rate", "sub", "off")
    wait_for_state(root, "complete")
    assert collections.Counter(subscriber.texts) == collections.Counter(old + ["live"])

    root.run("subscription", "pause", "sub")
    root.run("replay", "sub", "--since", "1h")
    wait_for(lambda: root.subscription()["replaying"] > 1)
    assert root.json("replay", "sub", "--cancel") == {"count": 1}
    root.wait_for_subscription(queued=0)
    assert progress(root.restart())[0] == "cancelled"
    assert root.subscription()["queued"] == 0


def test_a_replay_waits_for_a_site_of_the_last_release(tree, release, subscriber):
    tree.add("old", program=release)
    tree.root.subscribe("auth//.", subscriber)
    tree.root.run("replay", "sub", "--since", "1h", "--wait", expect=1)
    assert "older version" in wait_for_state(tree.root, "waiting")["old"]["reason"]


def test_a_replay_to_a_group_sends_each_event_from_one_node(tree, subscriber):
    root, hub = tree.root, tree.add("hub")
    shop = tree.add("shop", hub)
    shop.publish("auth", "before", token=tree.sensor)
    root.run("group", "create", "hubs")
    root.run("node", "set", "hub", "--group", "hubs")
    root.subscribe("auth//.", subscriber, home="group:hubs")
    tree.settle()
    shop.publish("auth", "after", token=tree.sensor)
    hub.wait_for_subscription(delivered=1, queued=0)

    root.run("replay", "sub", "--since", "1h", "--wait")
    subscriber.wait_for_events(3)
    hub.wait_for_subscription(queued=0)
    assert sorted(subscriber.texts) == ["after", "after", "before"]


def test_a_replay_keeps_its_progress_in_the_database_of_a_home_that_fails_over(
    tree, postgres, subscriber
):
    home = tree.add("home", None, "--failover", database=postgres.create_database())
    for node in (home, tree.root):
        node.publish("auth", node.name, token=tree.sensor)
    tree.root.subscribe("auth", subscriber, home="home")
    tree.settle()
    tree.root.run("replay", "sub", "--since", "1h", "--wait")
    assert sorted(subscriber.texts) == ["home", "root"]
    tree.wait_until_connected(home.restart())
    assert wait_for_state(tree.root, "complete")["root"]["fetched"] == 1


def test_a_replay_takes_the_latest_events_of_a_site_whose_clock_is_ahead(tree, subscriber):
    clock.skip_unless_possible()
    root = tree.root
    shop = tree.machine("shop", root, root.run("node", "add", "shop").stdout)
    its_clock = clock.Clock(shop)
    tree.children.append(shop.start())
    tree.wait_until_connected(shop)
    for ahead in (9000, 600):
        its_clock.set(ahead)
        shop.publish("auth", f"ahead {ahead}", token=tree.sensor)
    root.subscribe("auth", subscriber)
    tree.settle()
    shop.publish("auth", "first live", token=tree.sensor)
    wait_for(lambda: "first live" in subscriber.texts)
    root.wait_for_subscription(queued=0)
    before = len(subscriber.texts)

    tree.cut(shop)
    root.run("replay", "sub", "--since", "1h")
    shop.publish("auth", "later", token=tree.sensor)
    shop.wire.restore()
    wait_for_state(root, "complete")
    wait_for(lambda: "later" in subscriber.texts)
    assert sorted(subscriber.texts[before:]) == ["ahead 600", "ahead 9000", "first live", "later"]


def test_a_replay_outlasts_an_edit_a_restore_and_a_deleted_node(tree, subscriber, tmp_path):
    root, shop, gone = tree.root, tree.add("shop"), tree.add("gone")
    shop.publish("auth/ssh", "old", priority="high", token=tree.sensor)
    shop.stop()
    gone.stop()
    root.subscribe("auth//.", subscriber)
    root.run("replay", "sub", "--since", "1h", "--wait", expect=1)
    root.run("subscription", "set", "sub", "--where", 'text ~ "new"')
    root.run("node", "delete", "gone", "--discard")
    root.stop()
    offline("backup", tmp_path / "backup", *place(root))
    restore(tmp_path / "backup", root).start()
    shop.start()
    wait_for(lambda: [one["name"] for one in root.ask("subscription", "list")] == ["sub"])
    assert "deleted" in wait_for_state(root.restart(), "incomplete")["gone"]["reason"]
    assert [(event.text, event.attributes["priority"]) for event in subscriber.events] == [
        ("old", "high")
    ]


def test_a_replay_keeps_to_the_budget_of_a_link(tree, subscriber):
    root, shop = tree.root, tree.add("shop", None, "--uplink-bandwidth", "20000")
    shop.publish("auth", noise(1000, 1000), token=tree.sensor)
    root.subscribe("auth", subscriber)
    tree.settle()
    before, started = shop.wire.up, os.times().elapsed
    root.run("replay", "sub", "--since", "1h")
    wait_for(lambda: shop.wire.up - before > 50_000)
    assert shop.wire.up - before < 20_000 * 1.2 * (os.times().elapsed - started + 0.5)
    shop.publish("auth", "live", token=tree.sensor)
    wait_for(lambda: "live" in subscriber.texts)


def test_a_parent_lets_a_replay_search_only_for_what_its_subscription_gets(tree):
    root, site = tree.root, tree.add("site")
    root.create_topic("door")
    ids = {}
    for home in ("site", "root"):
        root.run("subscribe", "auth/ssh", "pull", "--name", home, "--home", home)
        ids[home] = int(root.json("subscription", "show", home)["id"], 16)
    allowed = {"expression": "auth/ssh", "where": "", "xpath": "", "node": "root"}
    allowed |= {"occurred": False, "count": False, "since": 1, "until": 2**62, "limit": 0}
    allowed |= {"seconds": 5, "after": [0, 0, 0], "subscription": ids["site"], "topics": ["auth"]}

    def search(**changes):
        request = json.dumps({"query": allowed | changes, "bytes": 1000}).encode()
        rpc = {"Kind": "search", "From": "site", "Subject": os.urandom(8).hex()}
        rpc |= {"Body": base64.b64encode(request).decode(), "Seconds": 5, "Changes": "false"}
        body = envelope("Run", "urn:signalbox:routing:1", **rpc)
        token = site.token_file.read_text().strip()
        return root.post("/soap/routing", body, "text/xml", token=token, expect=200).body.decode()

    assert "may not search" in search(expression="auth//.")
    assert "may not search" in search(topics=["auth", "door"])
    assert "home" in search(subscription=ids["root"])
    assert "may not ask" in search(subscription=0)
    assert "Cause" not in search()


def test_a_replay_at_a_home_of_the_last_release_warns(tree, release, subscriber):
    old = tree.add("old", program=release)
    old.publish("auth", "its own", token=tree.sensor)
    tree.root.subscribe("auth", subscriber, home="old")
    tree.settle()
    assert "only its own events" in tree.root.run("replay", "sub", "--since", "1h").stderr
    wait_for(lambda: "its own" in subscriber.texts)
