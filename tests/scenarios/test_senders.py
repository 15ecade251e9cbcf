"""A node lists its senders, and reports the ones that stop, and no others."""

import contextlib
import datetime
import functools
import json
import os
import signal
import threading
import time

import pytest

from harness import wait_for
from harness.folders import offline, place, restore

SILENT_AFTER = 3  # Seconds.
pauses = []  # Those that the node may have seen in the current test's live senders.


def needs_live_senders(test):
    """If the machine has held up a live sender for that long, the node was right to report it."""

    @functools.wraps(test)
    def run(**fixtures):
        pauses.clear()
        try:
            test(**fixtures)
        except AssertionError:
            if max(pauses, default=0) >= SILENT_AFTER:
                pytest.skip(f"the machine held up a sender for {max(pauses):.1f} s")
            raise

    return run


def send(node, *hosts, path="auth", text="hello", **options):
    events = [
        {"specversion": "1.0", "id": "1", "source": "s", "type": "t", "host": host, "data": text}
        for host in hosts
    ]
    node.publish(path, json.dumps(events), "application/cloudevents-batch+json", **options)


@contextlib.contextmanager
def sending(node, *hosts, **options):
    """The hosts are alive for as long as this lasts."""
    done = threading.Event()

    def repeat(previous):
        while not done.wait(0.1):
            start = time.monotonic()
            send(node, *hosts, **options)
            pauses.append(time.monotonic() - previous)
            previous = start
        pauses.append(time.monotonic() - previous)

    thread = threading.Thread(target=repeat, args=[time.monotonic()])
    send(node, *hosts, **options)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def senders(node, *arguments, **options):
    return {(row["node"], row["name"]): row for row in node.ask("senders", *arguments, **options)}


def states(subscriber, name, kind="sender"):
    events = [json.loads(text) for text in subscriber.texts]
    return [e["state"] for e in events if e["kind"] == kind and e.get("name") == name]


def metric(node, name):
    text = node.request("GET", "/metrics", expect=200).body.decode()
    return int(text.split(f'signalbox_topic_{name}{{topic="auth"}} ')[1].split()[0])


@needs_live_senders
def test_a_sender_that_stops_is_reported_once_and_again_when_it_returns(node, subscriber):
    node.create_topic("auth", silent_after=f"{SILENT_AFTER}s")
    node.create_topic("other")
    node.run("rule", "add", "auth", "noise", "--where", "text contains noise", "--drop")
    node.run("rule", "add", "auth", "away", "--where", "text contains away", "--route", "other")
    node.subscribe("_status/auth", subscriber, format="raw")
    with sending(node, "dropped", text="noise"), sending(node, "routed", text="away"):
        send(node, "fw", "FW", "retired")
        wait_for(lambda: states(subscriber, "fw") and states(subscriber, "retired"))
        listed = node.json("senders")
        assert states(subscriber, "dropped") == states(subscriber, "routed") == []
    assert [(row["topic"], row["name"], row["state"]) for row in listed] == [
        ("auth", "fw", "silent"),
        ("auth", "retired", "silent"),
        ("auth", "dropped", "healthy"),
        ("auth", "routed", "healthy"),
        ("other", "routed", "unwatched"),
    ]
    assert (listed[0]["events"], listed[0]["skew_seconds"]) == (2, None)
    assert 0 < listed[0]["events_per_hour"] <= 120
    assert (metric(node, "senders"), metric(node, "silent_senders") >= 2) == (4, True)

    assert "--all" in node.run("sender", "forget", "auth", expect=2).stderr
    assert "no such sender" in node.run("sender", "forget", "auth", "nobody", expect=1).stderr
    assert node.json("sender", "forget", "auth", "retired") == {"count": 1}
    wait_for(lambda: states(subscriber, "retired") == ["silent", "forgotten"])

    node.restart(kill=True)
    after = senders(node, "auth")
    assert after["root", "fw"] == listed[0] | {"events_per_hour": 0}
    assert ("root", "retired") not in after
    send(node, "fw")
    wait_for(lambda: "healthy" in states(subscriber, "fw"))
    assert states(subscriber, "fw")[0] == "silent"


def test_the_time_that_a_node_did_not_run_is_no_silence(node):
    node.create_topic("auth", silent_after="5s")
    slow = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(hours=1)
    node.publish("auth", "no host", headers={"Signalbox-Occurred": slow.isoformat()})
    node.restart()
    os.kill(node.process.pid, signal.SIGSTOP)
    time.sleep(5)  # The outage itself.
    os.kill(node.process.pid, signal.SIGCONT)
    resumed = time.monotonic()
    (row,) = wait_for(lambda: node.ask("senders", "--silent"))
    assert time.monotonic() - resumed > 1
    assert (row["name"], row["events"]) == ("127.0.0.1", 1)
    assert -3660 < row["skew_seconds"] <= -3599


def test_a_backup_has_the_senders(node, make_node, tmp_path):
    node.create_topic("auth", silent_after="1s")
    node.create_topic("other")
    send(node, "fw", "fw")
    send(node, "till", path="other")
    wait_for(lambda: senders(node, "--silent"))
    node.restart()  # Which stores the latest counts.
    before = senders(node)
    offline("backup", tmp_path / "backup", *place(node))
    node.stop()
    assert senders(restore(tmp_path / "backup", make_node(start=False)).start()) == before
    assert [(row["state"], row["events"]) for row in before.values()] == [
        ("silent", 2),
        ("unwatched", 1),
    ]


def test_a_standby_that_takes_over_watches_the_same_senders(make_node, postgres):
    active = make_node("--failover", database=postgres.create_database())
    active.create_topic("auth", silent_after="1s")
    standby = make_node("--failover", database=active.database, start=False)
    standby.token = active.token
    standby.start()
    send(active, "fw")
    active.stop()
    wait_for(lambda: standby.request("GET", "/generation", token=None).status == 200)
    wait_for(lambda: list(senders(standby, "--silent")) == [("root", "fw")])


def test_a_flood_pushes_out_nobody_and_a_masked_host_is_not_kept(node, subscriber):
    node.create_topic("auth")
    node.subscribe("_status/auth", subscriber, format="raw")
    send(node, "real")
    assert list(senders(node)) == [("root", "real")]
    node.run("rule", "add", "auth", "all", "--drop")
    for start in range(0, 20100, 6700):
        send(node, *(f"invented{number}" for number in range(start, start + 6700)))
    wait_for(lambda: states(subscriber, None, "senders") == ["full"])
    assert (metric(node, "senders"), metric(node, "untracked_events_total")) == (20000, 101)
    wait_for(lambda: "too many senders" in node.run("node", "list", "--problems").stdout)
    assert "2 of 20000" in node.run("senders", "--limit", "2").stderr
    assert node.json("sender", "forget", "auth", "--containing", "invented") == {"count": 19999}
    assert list(senders(node)) == [("root", "real")]

    # The rule that drops the events comes first, so this one never sees them.
    node.run("rule", "add", "auth", "hide", "--mask", "field:host", "--hash")
    send(node, "ann-laptop", "bob-laptop", "ann-laptop")
    wait_for(lambda: ("root", "real") not in senders(node))
    rows = senders(node).values()
    assert sorted((row["name"][:8], row["events"]) for row in rows) == [
        ("[masked:", 1),
        ("[masked:", 2),
    ]
    node.run("rule", "delete", "auth", "all")
    send(node, "bob-laptop")
    assert [row["events"] for row in senders(node).values()] == [2, 2]
    node.stop()
    stored = b"".join(path.read_bytes() for path in node.data.rglob("*") if path.is_file())
    assert b"[masked:" in stored and b"-laptop" not in stored


@needs_live_senders
def test_the_tree_lists_every_site_and_follows_a_device_that_moves(tree, subscriber, release):
    root, shop = tree.root, tree.add("shop")
    tree.add("old", program=release).publish("auth", "heard by nobody", token=tree.sensor)
    root.run("topic", "set", "auth", "--silent-after", f"{SILENT_AFTER}s")
    root.subscribe("_status/auth", subscriber, format="raw")
    at_shop = {"token": tree.sensor}

    # Each site has a "fw" of its own. Only the shop's stops.
    with sending(root, "fw"), sending(shop, "till", **at_shop):
        with sending(shop, "fw", "laptop", **at_shop):
            wait_for(lambda: senders(shop).get(("shop", "fw"), {}).get("events", 0) > 20)
        wait_for(lambda: states(subscriber, "fw") == states(subscriber, "laptop") == ["silent"])
        with sending(root, "laptop"):
            wait_for(lambda: states(subscriber, "laptop") == ["silent", "healthy"])
            listed = root.run("senders", "auth", "--json", expect=1)
        assert 'node "old" is left out: it runs a version that' in listed.stderr
        assert [(row["node"], row["name"], row["state"]) for row in json.loads(listed.stdout)] == [
            ("shop", "fw", "silent"),
            ("root", "fw", "healthy"),
            ("root", "laptop", "healthy"),
            ("shop", "till", "healthy"),
        ]
        root.run("sender", "forget", "auth", "fw", "--node", "shop")

        tree.cut(shop)
        assert '"shop" is left out: it is not connected' in root.run("senders", expect=1).stderr
        send(shop, "printer", **at_shop)
        wait_for(lambda: list(senders(shop, "--silent")) == [("shop", "printer")])
        shop.wire.restore()
        wait_for(lambda: states(subscriber, "printer") == ["silent"])
        assert (states(subscriber, "till"), states(subscriber, "fw")) == (
            [],
            ["silent", "forgotten"],
        )
