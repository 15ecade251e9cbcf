"""Links over paths that go silent or are thin, and links that many topics share."""

import os

import pytest

from harness import Tree, numbered, soap, wait_for

PUSH, PULL = "/soap/routing/push", "/soap/routing/pull"
ZSTD_MAGIC = bytes.fromhex("28b52ffd")  # In a packet, it follows the topic's name.
BOTH_WAYS = pytest.mark.parametrize("direction", ["up", "down"])


def noise(count, size=1000):
    """Numbered lines that do not compress much."""
    return [line + os.urandom(size // 2).hex() for line in numbered(count)]


class Link:
    """A site's link to the root, in one direction."""

    def __init__(self, tree, direction, *arguments, **options):
        self.tree, self.site = tree, tree.add("site", None, *arguments, **options)
        self.wire, up = self.site.wire, direction == "up"
        self.sender, self.receiver = (self.site, tree.root) if up else (tree.root, self.site)
        self.name, self.path = ("_uplink", PUSH) if up else ("site", PULL)

    def subscribe(self, expression, subscriber, **options):
        self.tree.root.subscribe(expression, subscriber, home=self.receiver.name, **options)
        self.tree.settle()

    def publish(self, topic, body, **options):
        self.sender.publish(topic, body, token=self.tree.sensor, **options)

    def status(self):
        return self.sender.link(self.name)

    def wait_for(self, **wanted):
        self.sender.wait_for_link(self.name, **wanted)


def create_topics(tree, count):
    names = [f"t{number}" for number in range(count)]
    routes = tree.root.folder / "routes.yaml"
    routes.write_text("topics:\n" + "".join(f"  {x}: {{publishers: [sensor]}}\n" for x in names))
    tree.root.run("apply", routes)
    return names


def notify_each(node, token, topics, **options):
    messages = [soap.message(topic, f"<n>{n}</n>") for n, topic in enumerate(topics)]
    node.notify(soap.notify(*messages), token=token, **options)


@pytest.mark.slow
@BOTH_WAYS
def test_events_cross_once_and_in_order_after_a_router_forgets_the_connections(
    tree, subscriber, direction
):
    link, lines = Link(tree, direction), numbered(40)
    link.subscribe("auth", subscriber)
    link.publish("auth", lines[:20], priority="high")
    link.wait_for(delivered=20)
    link.wire.forget()
    for line in lines[20:]:
        link.publish("auth", line, priority="high")

    link.wait_for(delivered=40, state="healthy")
    subscriber.wait_for_events(40)
    assert subscriber.texts == lines
    assert "gone silent" in link.site.log


@pytest.mark.slow
def test_an_idle_child_hears_heartbeats_and_notices_when_they_stop(tree):
    site = tree.add("site")
    tree.settle()
    wait_for(lambda: site.wire.requests["/soap/routing"] > 1, "the poll that is held")
    for _ in range(2):
        down = site.wire.down
        wait_for(lambda: site.wire.down > down, "a heartbeat")
    assert site.wire.down - down < 10
    assert "gone silent" not in site.log

    site.wire.forget()
    tree.root.run("topic", "create", "door")
    tree.root.run("node", "set", "site", "--pin", "door")
    wait_for(lambda: "topic door" in site.table(), "the change to reach the site")
    assert "cut off" not in site.log


@pytest.mark.slow
def test_a_proxy_that_holds_heartbeats_back_costs_more_polls_but_not_the_link(tree, subscriber):
    link = Link(tree, "down")
    link.wire.buffers = True
    link.subscribe("auth", subscriber)
    wait_for(lambda: "heartbeats do not arrive" in link.site.log, "the child to notice")
    silences, polls = link.site.log.count("gone silent"), link.wire.requests["/soap/routing"]
    wait_for(lambda: link.wire.requests["/soap/routing"] >= polls + 2, "a short poll to end")
    link.publish("auth", "first")
    subscriber.wait_for_events(1)
    assert link.site.log.count("gone silent") <= silences + 1  # The one that it noticed by.
    assert "cut off" not in link.site.log


@pytest.mark.slow
def test_a_push_on_a_forgotten_connection_is_sent_again_though_the_poll_lives(tree, subscriber):
    link = Link(tree, "up")
    link.subscribe("auth", subscriber)
    link.publish("auth", "first")
    link.wait_for(delivered=1)
    link.wire.forget(PUSH)
    link.publish("auth", "second")
    subscriber.wait_for_events(2)
    assert "gone silent" in link.site.log


@pytest.mark.slow
@BOTH_WAYS
def test_a_thin_line_carries_a_backlog_steadily_and_a_large_event_without_a_time_out(
    tree, subscriber, direction
):
    link = Link(tree, direction)
    link.subscribe("auth", subscriber)
    link.wire.line = 8000
    lines = noise(1, size=220_000) + noise(2000)  # The first takes longer than any silence may.
    link.publish("auth", lines)
    subscriber.wait_for_events(20)
    link.publish("auth", "urgent", priority="high")
    wait_for(lambda: "urgent" in subscriber.texts, "the urgent event")
    assert len(subscriber.events) < 200  # Less than one batch of a fast line.
    assert (link.status()["state"], link.status()["last_error"]) == ("healthy", "")
    assert "silent" not in link.site.log

    link.wire.line = None
    subscriber.wait_for_events(len(lines) + 1)
    assert [text for text in subscriber.texts if text != "urgent"] == lines


@BOTH_WAYS
def test_many_topics_share_a_few_requests(tree, subscriber, direction):
    topics = create_topics(tree, 200)
    link = Link(tree, direction, "--pin", ",".join(topics))
    link.subscribe("*//.", subscriber)
    link.wire.rate = 100_000  # So that the requests overlap, as on a real line.
    notify_each(link.sender, tree.sensor, topics, priority="high")

    link.wait_for(delivered=200)
    assert sorted(event.subject for event in subscriber.wait_for_events(200)) == sorted(topics)
    assert link.wire.requests[link.path] <= 25


@BOTH_WAYS
@pytest.mark.parametrize("old", ["root", "site"])
def test_many_topics_cross_to_and_from_the_last_release(
    make_node, release, subscriber, direction, old
):
    with Tree(make_node, program=release if old == "root" else None) as tree:
        tree.sensor = tree.root.create_principal("sensor")
        topics = create_topics(tree, 30)
        link = Link(tree, direction, program=release if old == "site" else None)
        link.subscribe("*//.", subscriber)
        notify_each(link.sender, tree.sensor, topics)
        link.publish("t0", noise(500))
        link.wait_for(delivered=530, last_error="", protocol=1)
        assert len({event.id for event in subscriber.wait_for_events(530)}) == 530


@BOTH_WAYS
def test_full_topics_wait_while_the_others_cross(tree, make_subscriber, direction):
    full, link = create_topics(tree, 2), Link(tree, direction)
    stuck, healthy = make_subscriber(), make_subscriber()
    link.subscribe("auth", healthy)
    for topic in full:
        tree.root.run("topic", "set", topic, "--quota", "128KiB")
        link.subscribe(topic, stuck, name=topic)
        tree.root.run("subscription", "pause", topic)
    lines = noise(150)
    for start in 0, 75:  # The first half fits the receiver, and the second only the sender.
        for topic in full:
            for at in range(start, start + 75, 5):
                link.publish(topic, lines[at : at + 5], priority="high")
        if start == 0:
            link.wait_for(queued=0)

    def is_refused(status):  # Until the last that fits has crossed, the state may come and go.
        return status["state"] == "retrying" and "quota" in status["last_error"]

    wait_for(lambda: is_refused(link.status()), link.status)

    # A retry takes little of the line.
    refused = [link.receiver.topic(full[0])["refused"]]
    while len(refused) < 6:
        wait_for(lambda: link.receiver.topic(full[0])["refused"] > refused[-1], "another retry")
        refused.append(link.receiver.topic(full[0])["refused"])
        if refused[-1] - refused[-2] < 5:
            break
    assert refused[-1] - refused[-2] < 5

    if direction == "up":  # Nor does it hold up a lower priority, however long it takes.
        link.wire.deafen(full[0].encode() + ZSTD_MAGIC)
        wait_for(lambda: link.wire.swallowed, "a retry")
    link.publish("auth", "routine", priority="low")
    healthy.wait_for_events(1)
    assert "silent" not in link.site.log

    for topic in full:
        tree.root.run("subscription", "resume", topic)
    link.wire.cut()
    link.wire.restore()
    stuck.wait_for_events(len(lines) * len(full))
    for topic in full:
        assert [event.text for event in stuck.events if event.subject == topic] == lines
    link.wait_for(state="healthy")


def test_retried_dead_letters_of_many_topics_cross_in_full_batches(tree, subscriber):
    root, topics = tree.root, create_topics(tree, 4)
    link = Link(tree, "up", "--pin", ",".join(topics))
    link.subscribe("*//.", subscriber)
    tree.cut(link.site)
    for topic in topics:
        root.run("topic", "set", topic, "--publishers", "sensor,node:elsewhere")
    lines = noise(1000, size=400)
    for at in range(0, len(lines), 250):
        for topic in topics:
            link.publish(topic, lines[at : at + 250])
    link.wire.restore()
    link.wait_for(dead_letters=4000, queued=0)

    for topic in topics:
        root.run("topic", "set", topic, "--publishers", "sensor")
    tree.settle()
    pushes = link.wire.requests[PUSH]
    link.site.run("dead-letters", "retry", "_uplink")
    link.wait_for(dead_letters=0, queued=0, delivered=4000)
    assert link.wire.requests[PUSH] - pushes < 60
    subscriber.wait_for_events(4000)
    for topic in topics:
        assert [event.text for event in subscriber.events if event.subject == topic] == lines


def test_a_link_that_is_down_is_not_healthy_at_either_end_though_nothing_waits(tree):
    site = tree.add("site")
    tree.cut(site)
    for node, name in (site, "_uplink"), (tree.root, "site"):
        node.wait_for_link(name, connected=False, state="retrying")

        def is_shown():  # Each try may fail in other words.
            problem = node.link(name)["trouble"]
            return problem and problem in node.run("status").stdout

        wait_for(is_shown, "the reason in the table of links")
        metrics = node.request("GET", "/metrics", expect=200).body.decode()
        assert f'signalbox_link_retrying{{link="{name}"}} 1\n' in metrics
    assert tree.root.link("site")["trouble"] == "the child is not connected"

    site.wire.restore()
    site.wait_for_link(state="healthy")
    tree.root.wait_for_link("site", state="healthy")
