"""Searching what the nodes store. tests/unit/search has the order, the memory and the merge."""

import base64
import json
import os
import pty
import random
import re
import signal
import subprocess
import threading

import pytest

from harness import PATIENCE, Tree, wait_for
from harness.platform import Trail, call, text_in


def search(node, *arguments, **options):
    """Gives the events, and standard error."""
    done = node.run("search", *arguments, "--json", **options)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def found(node, *arguments, **options):
    """The payloads of an answer that must claim to be complete."""
    events, remarks = search(node, *arguments, **options)
    assert remarks == ""
    return [event["data"] for event in events]


def named(remarks, words):
    return set(re.findall(rf'node "(\S+)" {words}', remarks))


def metric(node, name):
    text = node.request("GET", "/metrics", expect=200).body.decode()
    return float(re.search(rf"^signalbox_{name} (\S+)", text, re.MULTILINE)[1])


def noise(count, size):
    """Lines that compress by only a quarter."""
    dice = random.Random(1)
    return [base64.b64encode(dice.randbytes(size * 3 // 4)).decode() for _ in range(count)]


def occurred(time):
    return {"Signalbox-Occurred": f"2020-02-03T{time}:00Z"}


def test_it_lists_and_counts_the_events_of_every_tier(make_node, database, subscriber):
    node = make_node(database=database)
    for tier in "transient", "durable", "persistent":
        node.create_topic(tier, tier=tier)
    node.run("rule", "add", "durable", "copy", "--keep", "persistent")
    node.subscribe("transient//.", subscriber, name="holds")
    node.run("subscription", "pause", "holds")
    node.subscribe("durable//.", subscriber, format="ndjson")
    node.publish("persistent/a", "failed one", headers=occurred("14:50"))
    node.publish("durable/b", ["failed two", "passed three"], headers=occurred("14:10"))
    node.publish("transient/c", "failed four", headers=occurred("15:00"))
    node.publish("durable/b", "failed five", priority="high")

    events, _ = search(node, "*//.")
    assert [event["data"].split()[1] for event in events] == "one two three four five".split()
    subscriber.wait_for_events(3)
    delivered = [json.loads(line) for post in subscriber.posts for line in post.body.splitlines()]
    assert sorted(delivered, key=events.index) == [events[1], events[2], events[4]]

    between = "--since", events[1]["time"], "--until", events[4]["time"]
    where = "--where", "text contains failed"
    assert search(node, "*//.", *between, *where)[0] == [events[1], events[3]]
    hour = "--since", "2020-02-03T14:00Z", "--until", "2020-02-03T15:00Z", "--time", "occurred"
    assert node.run("search", "durable//.|persistent/a", *hour, *where).stdout.splitlines() == [
        "2020-02-03T14:10:00.000000Z durable/b failed two",
        "2020-02-03T14:50:00.000000Z persistent/a failed one",
    ]
    first, remarks = search(node, "*//.", "--limit", "2")
    assert first == events[:2] and "stopped at --limit" in remarks
    assert node.json("search", "*//.", "--count-by", "path") == [
        {"value": "durable/b", "count": 3},
        {"value": "persistent/a", "count": 1},
        {"value": "transient/c", "count": 1},
    ]
    assert node.json("search", "*//.", *hour, "--interval", "30m") == [
        {"from": "2020-02-03T14:00:00.000000Z", "count": 2},
        {"from": "2020-02-03T14:30:00.000000Z", "count": 1},
    ]


def test_it_reads_only_its_times_and_says_what_was_removed_also_after_a_crash(node):
    node.create_topic("auth", quota="1MiB")
    for hour in range(10, 24):
        node.publish("auth", noise(100, 1000), headers=occurred(f"{hour}:00"))
    wait_for(lambda: node.topic("auth")["tiers"]["durable"]["events"] < 1400)
    node.restart()
    node.restart(kill=True)

    hour = "--time", "occurred", "--since", "2020-02-03T22:00Z", "--until", "2020-02-03T23:00Z"
    assert len(search(node, "auth", *hour)[0]) == 100
    assert metric(node, "search_scanned_events_total") <= 200

    events, remarks = search(node, "auth", "--since", "1h")
    assert f'its retention of topic "auth" starts at {events[0]["time"]}' in remarks
    assert named(remarks, "may have removed matches") == {"root"}
    assert len(found(node, "auth//.", "--since", events[0]["time"])) == len(events)


def test_it_says_that_low_events_were_not_retained(node, subscriber):
    node.create_topic("auth")
    node.subscribe("auth", subscriber, tier="transient")
    node.publish("auth", "copied")
    wait_for(lambda: subscriber.texts and not node.topic("auth")["tiers"]["transient"]["events"])
    assert found(node, "auth//.", "--since", "1h") == ["copied"]

    node.publish("auth", "gone", priority="low")
    node.publish("auth", "kept")
    subscriber.wait_for_events(3)
    wait_for(lambda: not node.topic("auth")["tiers"]["transient"]["events"])
    events, remarks = search(node, "auth//.", "--since", "1h")
    assert [event["data"] for event in events] == ["copied", "kept"]
    assert named(remarks, "may have removed matches") == {"root"} and "transient" in remarks
    assert found(node, "auth//.", "--since", events[1]["time"]) == ["kept"]

    node.create_topic("door")
    node.publish("door", "opened")
    node.restart(kill=True)
    node.publish("auth", "later")
    events, remarks = search(node, "auth//.", "--since", "1h")
    assert named(remarks, "may have removed matches") == {"root"} and "transient" in remarks
    assert found(node, "auth//.", "--since", events[2]["time"]) == ["later"]
    assert found(node, "door//.", "--since", "1h") == ["opened"]


def test_the_acl_decides_each_search_is_audited_and_mistakes_are_named(node):
    trail = Trail(node)
    ann, bob = node.create_principal("ann"), node.create_principal("bob")
    node.create_topic("auth", subscribers="ann")
    node.create_topic("payroll")
    node.publish("auth", "open")
    node.publish("payroll", "secret")

    assert found(node, "*//.", "--where", "text != x", token=ann) == ["open"]
    trail.wait_for(action="StartSearch", who="ann", expression="*//.", where="text != x")
    for expression in "payroll", "_audit", "_status/auth":
        call(node, ann, "StartSearch", 403, Expression=expression)
    trail.wait_for(kind="refusal", action="StartSearch", who="ann")
    assert search(node, "_audit", "--where", "json.where = 'text != x'")[0]

    for field, value, words in [
        ("Where", "sevrity = 1", "closest is"),
        ("Since", "yesterday", "yesterday"),
        ("Time", "arrival", "occurred"),
        ("Limit", 0, "at least 1"),
        ("Only", "nowhere", "nowhere"),
        ("CountBy", "orign", "closest is"),
        ("CountBy", "secret", "no such field"),
        ("IntervalSeconds", 0, "from 1 second"),
        ("TimeoutSeconds", 3601, "3600"),
    ]:
        reply = call(node, ann, "StartSearch", None, Expression="auth", **{field: value})
        assert words in reply.body.decode() and f">{field}<" in reply.body.decode()

    own = [text_in(call(node, ann, "StartSearch", Expression="auth"), "Search") for _ in range(16)]
    call(node, ann, "StartSearch", 429, Expression="auth")
    call(node, bob, "ReadSearch", 404, Search=own[0])
    call(node, ann, "EndSearch", Search=own[0])
    assert metric(node, "searches_open") == 15


def test_the_whole_tree_answers_once_from_any_node_and_a_missing_site_is_named(
    tree, levels, subscriber
):
    root, region, branch = levels
    shop = tree.add("shop")
    root.subscribe("auth/shared", subscriber)
    tree.settle()
    lines = []
    for number, node in enumerate([branch, root, shop, region, branch, shop]):
        for path in "auth/shared", "auth/local":
            lines.append(f"login {number} {path}")
            node.publish(path, lines[-1], token=tree.sensor)
    subscriber.wait_for_events(6)
    branch.publish("auth/bulk", noise(300, 1000), token=tree.sensor)
    logins = "auth//.", "--where", "text contains 'login '"

    before = branch.wire.up
    assert found(root, *logins) == lines
    assert branch.wire.up - before < 100_000
    assert found(branch, *logins, token=tree.sensor) == lines
    assert found(shop, "auth/bulk", token=tree.sensor) == noise(300, 1000)
    assert found(root, *logins, "--node", "branch") == lines[:2] + lines[8:10]
    assert found(shop, *logins, "--node", "shop") == lines[4:6] + lines[10:]
    counts = root.json("search", *logins, "--count-by", "origin")
    assert {row["value"]: row["count"] for row in counts} == dict(
        branch=4, shop=4, root=2, region=2
    )
    assert "--node shop" in shop.run("search", "auth", expect=1).stderr
    root.create_topic("payroll")
    assert "not among" in branch.run("search", "payroll", token=tree.sensor, expect=1).stderr
    for node in levels:
        wait_for(lambda: metric(node, "searches_open") == 0)

    tree.cut(region)
    events, remarks = search(root, "auth/local", expect=1)
    assert [event["data"] for event in events] == [lines[3], lines[5], lines[11]]
    assert named(remarks, "did not answer") == {"region", "branch"}
    events, remarks = search(branch, "auth/local", token=tree.sensor, expect=1)
    assert len(events) == 3 and named(remarks, "did not answer") == {"root"}


@pytest.mark.slow
def test_a_site_that_hangs_is_named_and_the_others_still_answer(tree):
    hung, shop = tree.add("hung"), tree.add("shop")
    shop.publish("auth", "seen", token=tree.sensor)
    hung.wire.freeze()
    patient = tree.root.spawn("search", "auth")

    events, remarks = search(tree.root, "auth", "--timeout", "1s", expect=1)
    assert events == [] and "reached its time limit of 1s" in remarks
    output, remarks = patient.communicate(timeout=PATIENCE)
    assert output.endswith(" auth seen\n") and patient.returncode == 1
    assert named(remarks, "did not answer") == {"hung"}
    hung.wire.restore()


@pytest.mark.parametrize("upward", [True, False])
def test_a_link_that_drops_during_a_search_costs_no_match(tree, upward):
    root, shop = tree.root, tree.add("shop")
    holder, asker = (root, shop) if upward else (shop, root)
    lines = noise(600, 1000)
    holder.publish("auth", lines, token=tree.sensor)
    carried = shop.wire.up + shop.wire.down
    shop.wire.line = 100_000
    client = asker.spawn("search", "auth//.", token=tree.sensor)
    output = []
    reader = threading.Thread(target=lambda: output.extend(client.stdout))
    reader.start()
    wait_for(lambda: shop.wire.up + shop.wire.down > carried + 60_000)
    shop.wire.cut()
    shop.wire.line = None
    shop.wire.restore()
    assert client.wait(PATIENCE) == 0, client.stderr.read()
    reader.join()
    assert [line.split()[2] for line in output] == lines
    assert metric(holder, "searches_total") == 1


def test_it_keeps_to_the_budget_lets_events_pass_and_stops_with_its_caller(tree, subscriber):
    root, shop = tree.root, tree.add("shop", None, "--uplink-bandwidth", "20000")
    root.subscribe("auth/live", subscriber)
    tree.settle()
    shop.publish("auth/bulk", noise(4000, 1000), token=tree.sensor)
    terminal, other_end = pty.openpty()
    os.set_blocking(terminal, False)
    with open(terminal, "rb", 0) as screen, open(other_end, "wb") as stderr:
        before, started = shop.wire.up, os.times().elapsed
        client = root.spawn("search", "auth/bulk", stdout=subprocess.DEVNULL, stderr=stderr)
        shown = bytearray()

        def shows_progress():
            shown.extend(screen.read(999) or b"")
            return re.search(rb"[1-9]\d* found; read \d+ of 4000 events", shown)

        wait_for(shows_progress, lambda: shown)
        wait_for(lambda: shop.wire.up - before > 50_000)
        assert shop.wire.up - before < 20_000 * 1.2 * (os.times().elapsed - started + 0.5)
        shop.publish("auth/live", "passes", token=tree.sensor)
        subscriber.wait_for_events(1)

        assert metric(shop, "searches_open") == 1
        client.send_signal(signal.SIGINT)
        assert client.wait(PATIENCE) == 1
    wait_for(lambda: metric(shop, "searches_open") == metric(root, "searches_open") == 0)

    # Both nodes must stop cleanly in the middle of a search.
    root.spawn("search", "auth/bulk", stdout=subprocess.DEVNULL)
    wait_for(lambda: metric(shop, "searches_open") == 1)
    shop.stop()
    root.stop()


def test_a_node_of_the_last_release_is_named_and_what_it_has_stored_is_found_later(
    make_node, release
):
    with Tree(make_node) as tree:
        root, token = tree.root, tree.root.create_principal("sensor")
        root.create_topic("auth", publishers="sensor")
        old = tree.add("old", program=release)
        old.publish("auth", "early", token=token)
        root.publish("auth", "late")
        events, remarks = search(root, "auth", expect=1)
        assert len(events) == 1 and re.search(r'"old" did not answer.*older version', remarks)

        old.stop()
        old.program = None
        tree.wait_until_connected(old.start())
        assert found(root, "auth//.", "--since", "1h") == ["early", "late"]
