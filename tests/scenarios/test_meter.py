"""Budgets on real nodes. The meter's arithmetic is in unit tests, and its speed in the benchmark."""

import base64
import datetime
import random
import time

from harness import wait_for


def noise(count, size=1000):
    """Lines that compress by only a quarter."""
    dice = random.Random(count)
    return [base64.b64encode(dice.randbytes(size * 3 // 4)).decode() for _ in range(count)]


def meter(node, link=""):
    (found,) = [meter for meter in node.status()["meters"] if meter["link"] == link]
    return found


def shares(node, link=""):
    return {channel["topic"]: channel["share"] for channel in meter(node, link)["channels"]}


def test_a_node_sends_no_more_than_its_budget_and_an_urgent_event_passes(make_node, subscriber):
    node = make_node("--bandwidth", "50KB")
    node.create_topic("auth")
    node.subscribe("auth//.", subscriber)
    began = time.monotonic()
    node.publish("auth", noise(8000))  # Which would take minutes.
    subscriber.wait_for_events(20)
    node.publish("auth", "intruder", priority="high")
    wait_for(lambda: "intruder" in subscriber.texts, "the urgent event")
    subscriber.wait_for_events(100)

    assert sum(len(p.body) for p in list(subscriber.posts)) < 50_000 * (
        time.monotonic() - began + 0.5
    )
    assert max(len(post.body) for post in subscriber.posts) < 5000


def test_backlogs_share_by_weight_and_status_shows_it(make_node, subscriber):
    node = make_node("--bandwidth", "200KB")
    node.create_topic("heavy", weight=3)
    node.create_topic("light")
    node.subscribe("*//.", subscriber)
    node.run("subscription", "pause", "sub")
    for topic in "heavy", "light":
        node.publish(topic, noise(8000))
    node.run("subscription", "resume", "sub")

    events = subscriber.wait_for_events(1200)[200:]
    assert 0.68 < sum(event.subject == "heavy" for event in events) / len(events) < 0.82
    wait_for(lambda: abs(shares(node)["heavy"] - 150_000) < 2, lambda: meter(node))
    status = meter(node)
    assert status["budget"] == 200_000 and status["used"] > 0 and status["divisions"]["threshold"]
    assert 199_998 <= status["tiers"]["durable"]["share"] <= 200_000
    assert all(c["backlog_bytes"] > 1_000_000 for c in status["channels"])
    assert "SHARE/S" in node.run("status").stdout

    node.run("topic", "set", "light", "--weight", "9")
    wait_for(lambda: abs(shares(node)["light"] - 150_000) < 2, lambda: meter(node))


def test_a_dead_subscribers_share_goes_to_the_living(make_node, make_subscriber):
    node = make_node("--bandwidth", "100KB")
    for name, subscriber in ("dead", make_subscriber(dead=True)), ("live", make_subscriber()):
        node.create_topic(name, weight=100 if name == "dead" else 1)
        node.subscribe(f"{name}//.", subscriber, name=name)
        node.publish(name, noise(8000))
    wait_for(lambda: shares(node).get("live", 0) > 90_000, lambda: meter(node))


def test_the_schedule_goes_by_the_nodes_local_time(make_node):
    zone = datetime.timezone(datetime.timedelta(hours=9))
    hour = datetime.datetime.now(zone).hour
    node = make_node("--bandwidth", f"9MB, {hour}:00-{(hour + 2) % 24}:00=1MB", start=False)
    node.environment["TZ"] = "JST-9"
    assert meter(node.start())["budget"] == 1_000_000
    node.environment["TZ"] = "UTC0"
    assert meter(node.restart())["budget"] == 9_000_000


def test_an_uplinks_budget_counts_the_bytes_on_the_wire(tree, subscriber):
    branch = tree.add("branch", None, "--uplink-bandwidth", "40KB")
    tree.root.subscribe("auth//.", subscriber)
    branch.publish("auth", "known", token=tree.sensor)
    subscriber.wait_for_events(1)
    tree.settle()

    began, before, counted = time.monotonic(), branch.wire.up, branch.link()["sent_bytes"]
    branch.publish("auth", noise(100) + ["the same again " * 60] * 300, token=tree.sensor)
    branch.wait_for_link(queued=0)
    carried, counted = branch.wire.up - before, branch.link()["sent_bytes"] - counted
    assert carried < 40_000 * (time.monotonic() - began + 0.5)
    assert 0.95 < counted / carried < 1.05 and carried < 200_000
    assert meter(branch, "_uplink")["budget"] == 40_000


def test_an_urgent_event_and_a_pause_pass_a_backlog_in_each_direction(tree, make_subscriber):
    root, above, below = tree.root, make_subscriber(), make_subscriber()
    branch = tree.add("branch")
    root.run("node", "set", "branch", "--uplink-bandwidth", "20KB", "--downlink-bandwidth", "20KB")
    root.subscribe("auth/up", above, name="above")
    root.subscribe("auth/down", below, name="below", home="branch")
    tree.settle()
    for node, path, subscriber in (branch, "auth/up", above), (root, "auth/down", below):
        node.publish(path, noise(8000), token=tree.sensor)  # Five minutes' worth.
        subscriber.wait_for_events(5)
        node.publish(path, "intruder", priority="high", token=tree.sensor)
        wait_for(lambda: "intruder" in subscriber.texts, "the urgent event")

    root.run("subscription", "pause", "below")
    assert branch.subscription("below")["state"] == "paused"
    assert min(branch.link()["queued"], root.link("branch")["queued"]) > 1000
    assert meter(root, "branch")["budget"] == 20_000
    refused = root.run("serve", "--downlink-bandwidth", "1MB", expect=2)
    assert "node set" in refused.stderr


def test_a_turn_stays_short_after_a_run_of_events_was_filtered_out(make_node, subscriber):
    node = make_node("--bandwidth", "100KB")
    node.create_topic("auth")
    node.subscribe("auth//.", subscriber, format="soap", where="text contains keep")
    node.publish("auth", ["drop"] * 3000 + ["keep"] * 400)
    subscriber.wait_for_events(200)
    assert max(len(post.body) for post in subscriber.posts) <= 10_000


def test_the_age_of_a_link_that_is_never_idle_is_that_of_its_oldest_event(tree, subscriber):
    branch = tree.add("branch")
    tree.root.subscribe("auth//.", subscriber)
    tree.settle()
    branch.wire.rate = 4000
    began = []
    while not began or time.time() < began[0] + 5:
        began.append(time.time())
        branch.publish("auth", "x", token=tree.sensor)
        subscriber.wait_for_events(len(began) - 5)
    waiting = began[min(branch.link()["delivered"], len(began) - 1)]
    (channel,) = meter(branch, "_uplink")["channels"]
    assert channel["oldest_seconds"] <= time.time() - waiting + 2  # It is sampled each second.
    branch.wire.rate = None
    subscriber.wait_for_events(len(began))
