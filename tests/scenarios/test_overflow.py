"""When space is short, a forgotten subscription harms the fewest others, and senders share."""

import concurrent.futures
import threading

import pytest

from harness import numbered, wait_for
from harness.syslog import listeners
from harness.tree import Tree

MIB, GIB = 1024**2, 1024**3
OFF = 2**60


def fill(node, topic, **options):
    """Publishes until that is refused. Returns what was accepted, and the refusal."""
    accepted = []
    for _ in range(1000):
        lines = numbered(5, start=len(accepted), size=10_000)
        reply = node.publish(topic, lines, expect=None, **options)
        if reply.status != 202:
            return accepted, reply
        accepted += lines
    pytest.fail("nothing was refused")


def flow(node, topic, subscriber, size):
    """200 events of that size pass through the topic, and none is refused."""
    before = len(subscriber.events)
    for round in range(1, 101):
        node.publish(topic, numbered(2, size=size))
        subscriber.wait_for_events(before + 2 * round)


def test_with_no_quota_a_topic_may_use_most_of_the_disk_limit(make_node):
    node = make_node(disk_limit="100GiB")
    assert node.create_topic("auth")["quota_bytes"] == OFF
    assert node.topic("auth")["quota_bytes"] > 0.8 * node.status()["disk"]["limit_bytes"]
    assert "quota" not in node.run("export").stdout

    node.run("topic", "set", "auth", "--quota", "10GiB")
    node.restart()
    assert node.topic("auth")["quota_bytes"] == 10 * GIB
    exported = node.run("export").stdout
    assert "quota: 10GiB" in exported
    node.run("apply", "-", input=exported.replace("10GiB", "off"))
    assert node.ask("topic", "show", "auth")["quota_bytes"] == OFF
    node.run("apply", "-", input=exported)
    assert node.json("topic", "set", "auth", "--quota", "off")["quota_bytes"] == OFF


def test_the_last_releases_default_quota_is_read_as_none(make_node, release):
    node = make_node(program=release)
    node.create_topic("unset")
    node.create_topic("set", quota="11GiB")
    node.stop()
    node.program = None
    node.start()
    quotas = {topic["name"]: topic["quota_bytes"] for topic in node.ask("topic", "list")}
    assert quotas == {"unset": OFF, "set": 11 * GIB}


def test_a_node_of_the_last_release_keeps_its_default_and_passes_quotas_on(make_node, release):
    with Tree(make_node) as tree:
        tree.root.create_topic("unset")
        tree.root.create_topic("set", quota="10GiB")
        region = tree.add("region", program=release)
        leaf = tree.add("leaf", region, "--pin", "unset,set")
        wait_for(lambda: {"topic unset", "topic set"} <= leaf.table().keys(), leaf.table)
        assert region.topic("unset")["quota_bytes"] == 10 * GIB
        quotas = [leaf.ask("topic", "show", name)["quota_bytes"] for name in ("unset", "set")]
        assert quotas == [OFF, 10 * GIB]


@pytest.mark.parametrize("quota", ["off", "1GiB"])
def test_forgotten_subscriptions_leave_other_topics_space(make_node, make_subscriber, quota):
    node = make_node(disk_limit="16MiB")
    forgotten, healthy = make_subscriber(dead=True), make_subscriber()
    for topic in "auth", "mail", "door":
        node.create_topic(topic, quota=quota, tier="durable")
        node.subscribe(topic, healthy if topic == "door" else forgotten, name=topic)

    accepted, refusal = fill(node, "auth")
    assert refusal.status == 503 and b"its share" in refusal.body
    assert node.topic("auth")["used_bytes"] > 10.5 * MIB
    urgent, _ = fill(node, "auth", priority="high")
    second, _ = fill(node, "mail")
    assert urgent and second
    node.request("GET", "/readyz", expect=200)
    flow(node, "door", healthy, 10_000)

    node.restart(kill=True)
    node.publish("auth", accepted[:5], expect=503)
    forgotten.revive()
    for name in "auth", "mail":
        node.run("subscription", "resume", name)
        node.wait_for_subscription(name, queued=0, dropped=0)
    assert sorted(forgotten.texts) == sorted(accepted + urgent + second)


def test_retained_events_cost_another_topics_backlog_no_space(make_node, make_subscriber):
    node, healthy = make_node(disk_limit="8MiB"), make_subscriber()
    for topic, subscriber in {"door": healthy, "auth": make_subscriber(dead=True)}.items():
        node.create_topic(topic)
        node.subscribe(topic, subscriber, name=topic)
    flow(node, "door", healthy, 50_000)
    assert node.topic("door")["used_bytes"] > 4 * MIB
    fill(node, "auth")
    assert node.topic("auth")["used_bytes"] > 5 * MIB


def test_busy_topics_do_not_cut_a_quiet_topics_retention(make_node):
    node = make_node(disk_limit="8MiB")
    for topic in "quiet", "auth", "mail":
        node.create_topic(topic)
    node.publish("quiet", "old")
    for topic in ["auth", "mail"] * 50:
        node.publish(topic, numbered(2, size=50_000))
    assert node.topic("auth")["used_bytes"] < 4 * MIB
    assert node.topic("quiet")["tiers"]["durable"]["events"] == 1


@pytest.mark.parametrize("on_full", ["block", "skip"])
def test_the_larger_backlog_that_may_be_dropped_is_evicted(make_node, make_subscriber, on_full):
    node, dead = make_node(disk_limit="8MiB"), make_subscriber(dead=True)
    for topic, policy in {"large": "skip", "small": on_full}.items():
        node.create_topic(topic)
        node.subscribe(topic, dead, name=topic, on_full=policy)
    for topic, requests in {"large": 100, "small": 20}.items():
        for _ in range(requests):
            node.publish(topic, numbered(2, size=50_000))
    assert node.subscription("small")["dropped"] == 0
    assert node.topic("small")["tiers"]["durable"]["events"] == 40


@pytest.mark.parametrize("limit", ["quota", "disk"])
def test_datagrams_reach_the_healthy_and_are_lost_to_the_one_that_blocks(
    make_node, make_subscriber, limit
):
    node = make_node("--syslog", "udp://127.0.0.1:0/logs", disk_limit="8MiB")
    node.create_topic("logs", quota="256KiB" if limit == "quota" else "off")
    forgotten, healthy, durable = make_subscriber(dead=True), make_subscriber(), make_subscriber()
    node.subscribe("logs", forgotten, name="forgotten")
    node.subscribe("logs", healthy, name="healthy")
    node.subscribe("logs", durable, name="durable", tier="durable")
    node.publish("logs", "low", priority="low")
    acknowledged, _ = fill(node, "logs")
    (udp,) = listeners(node)

    datagrams = [f"<13>{n} ".ljust(10_000, "x") for n in range(100)]
    for start in range(0, 100, 5):
        udp.send(*(text.encode() for text in datagrams[start : start + 5]))
        healthy.wait_for_events(1 + len(acknowledged) + start + 5)
    assert "forgotten" in udp.wait_for(state="full", accepted=100, dropped=0)["error"]
    for name, subscriber in {"healthy": healthy, "durable": durable}.items():
        node.wait_for_subscription(name, queued=0, dropped=0)
        assert sorted(subscriber.texts) == sorted(["low", *acknowledged, *datagrams])

    wait_for(lambda: node.subscription("forgotten")["dropped"] > 80, "the loss to be counted")
    forgotten.revive()
    node.run("subscription", "resume", "forgotten")
    dropped = node.wait_for_subscription("forgotten", queued=0)["dropped"]
    assert [text for text in forgotten.texts if text[0] not in "<l"] == acknowledged
    assert sum(text[0] == "<" for text in forgotten.texts) + dropped == 100

    wait_for(lambda: node.publish("logs", acknowledged[:5], expect=None).status == 202, "space")
    node.publish("logs", "low again", priority="low")  # Its copy is not to be delivered twice.
    node.wait_for_subscription("durable", queued=0)
    assert durable.texts.count("low again") == 1


def test_a_sites_datagrams_pass_a_topic_that_is_full_at_the_root(tree, make_subscriber):
    root, healthy = tree.root, make_subscriber()
    root.run("topic", "set", "auth", "--quota", "256KiB")
    root.subscribe("auth", make_subscriber(dead=True), name="forgotten")
    root.subscribe("auth", healthy, name="healthy")
    site = tree.add("site", None, "--syslog", "udp://127.0.0.1:0/auth?principal=sensor")
    fill(root, "auth")
    wait_for(lambda: fill(site, "auth", token=tree.sensor)[1].status == 429, "the site to fill")
    (udp,) = listeners(site)
    datagram = "<13>".ljust(60_000, "x")
    udp.send(datagram.encode())
    wait_for(lambda: datagram in healthy.texts, "the datagram")


@pytest.mark.parametrize("flooder", ["root", "site"])
def test_links_and_local_publishers_share_a_full_topic(tree, make_subscriber, flooder):
    root, site = tree.root, tree.add("site")
    stop, refused = threading.Event(), threading.Event()

    def answer(_):
        """Never drains faster than the flood fills, however slow the machine."""
        wait_for(lambda: refused.is_set() or stop.is_set(), "the flood to be refused")
        refused.clear()
        return 200

    subscriber = make_subscriber(answer=answer, delay=0.04)
    root.run("topic", "set", "auth", "--quota", "512KiB")
    root.subscribe("auth", subscriber, batch="10")
    loud, quiet = (root, site) if flooder == "root" else (site, root)

    def flood():
        while not stop.wait(0.002):
            if loud.publish("auth", ["x" * 1000] * 4, token=tree.sensor, expect=None).status == 429:
                refused.set()

    def count():
        return sum(text[0] == "y" for text in subscriber.texts)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        flooding = pool.submit(flood)
        try:
            wait_for(lambda: root.topic("auth")["refused"], "the topic to fill")
            lines, before = ["y" * 1000] * 30, len(subscriber.events)
            for _ in range(10):
                wait_for(
                    lambda: quiet.publish("auth", lines, token=tree.sensor, expect=None).status
                    == 202,
                    "space for the quiet sender",
                )
            wait_for(lambda: count() == 300, count)
            during = subscriber.texts[before:]
        finally:
            stop.set()
        flooding.result()
    assert 300 < len(during) - 300 < 3000  # Both were served, and neither had nearly all.
