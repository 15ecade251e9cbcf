"""One subscriber's failure affects no other, and a backlog does not hold up what is urgent."""

import contextlib
import os
import socket

import pytest

from harness import PRIORITY_OF, is_sanitized, numbered, peak_memory, wait_for

MIB = 1 << 20


@pytest.fixture
def add_hung():
    """Gives a function that adds subscriptions to the topics a to d, at a host that never reads."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as server:
        url = "http://%s:%d/" % server.getsockname()

        def add(node, count):
            entry = {"expression": "a|b|c|d", "url": url}
            hung = {f"hung{number}": entry for number in range(count)}
            topics = dict.fromkeys([*"abcd", "own"], {})
            node.run("apply", "-", input=str({"topics": topics, "subscriptions": hung}))

        yield add


def test_dead_slow_and_hanging_subscribers_do_not_hold_up_another(each_tier, make_subscriber):
    node, tier = each_tier
    failing = {
        "dead": make_subscriber(dead=True),
        "slow": make_subscriber(delay=1),
        "hanging": make_subscriber(),
    }
    failing["hanging"].hang()
    healthy = make_subscriber()
    node.create_topic("auth")
    node.subscribe("auth/ssh", healthy, name="healthy")
    for name, subscriber in failing.items():
        node.subscribe("auth/ssh", subscriber, name=name, batch=10)

    # In step: each request's events reach the healthy one before the next is sent.
    lines = numbered(1000)
    for start in range(0, 1000, 50):
        node.publish("auth/other", "for nobody", priority=PRIORITY_OF[tier])
        node.publish("auth/ssh", lines[start : start + 50], priority=PRIORITY_OF[tier])
        healthy.wait_for_events(start + 50)
        if start % 250 == 0:
            node.status()  # Checks the identity in mid-flight.
    assert healthy.texts == lines

    assert node.wait_for_subscription("healthy", delivered=1000, queued=0)["state"] == "healthy"
    assert node.wait_for_subscription("dead", state="retrying", delivered=0)["queued"] >= 1000
    assert node.subscription("hanging")["delivered"] == 0
    assert node.subscription("slow")["queued"] > 0

    failing["dead"].revive()
    failing["slow"].delay = 0
    failing["hanging"].release()
    node.run("subscription", "resume", "dead")
    for name, subscriber in failing.items():
        node.wait_for_subscription(name, delivered=1000, queued=0, dropped=0, state="healthy")
        assert subscriber.texts == lines


def test_hung_subscribers_leave_a_healthy_one_its_full_batches(node, add_hung, subscriber):
    add_hung(node, 40)
    node.subscribe("own", subscriber, batch=500)
    for topic in "abcd":
        node.publish(topic, numbered(1000, size=1000))
    node.run("subscription", "pause", "sub")
    node.publish("own", numbered(3000, size=1000))
    node.run("subscription", "resume", "sub")
    subscriber.wait_for_events(3000)
    assert len(subscriber.posts) <= 8


def test_receivers_that_hang_at_once_on_many_hosts_give_way_to_a_healthy_one(node, subscriber):
    with contextlib.ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(100)]
        hung = {
            f"hung{number}": {
                "expression": "a",
                "url": "http://%s:%d/" % port.getsockname(),
                "timeout": "10m",
            }
            for number, port in enumerate(ports)
        }
        node.run("apply", "-", input=str({"topics": {"a": {}, "own": {}}, "subscriptions": hung}))
        node.subscribe("own", subscriber)
        node.publish("a", "answered")
        for port in ports:  # Each answers once, and reads nothing afterwards.
            port.settimeout(30)
            connection = stack.enter_context(port.accept()[0])
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 204 OK\r\n\r\n")
        node.wait_for_subscription("hung99", delivered=1)

        node.publish("a", "x" * 1_000_000)
        node.publish("own", "x" * 1_000_000)
        subscriber.wait_for_events(1)
        errors = [row["last_error"] for row in node.status()["subscriptions"]]
        assert any("other subscriptions needed the memory" in (error or "") for error in errors)


def test_many_hung_subscribers_of_large_events_take_bounded_memory(node, add_hung, subscriber):
    add_hung(node, 200)
    node.subscribe("d", subscriber)
    before = peak_memory(node.process.pid)
    for topic in "abcd":
        node.publish(topic, "x" * 1_000_000)
    node.wait_for_subscription(delivered=1)
    assert is_sanitized() or peak_memory(node.process.pid) - before < 160 * MIB


def test_hung_subscribers_leave_descriptors_for_the_rest(make_node, add_hung, subscriber):
    node = make_node(start=False)
    node.wrapper = ["prlimit", "--nofile=512"]
    add_hung(node.start(), 200)
    node.subscribe("own", subscriber)
    for topic in [*"abcd", "own"]:
        node.publish(topic, "event")
    node.wait_for_subscription(delivered=1)
    assert len(os.listdir(f"/proc/{node.process.pid}/fd")) < 500
    assert "Too many open files" not in node.log


def test_high_priority_goes_first_after_an_outage(node, make_subscriber):
    subscriber = make_subscriber(dead=True)
    node.create_topic("ids")
    node.subscribe("ids", subscriber, batch=50)
    node.publish("ids", numbered(5000))
    node.wait_for_subscription(state="retrying")
    node.publish("ids", "urgent", priority="high")

    subscriber.revive()
    subscriber.wait_for_events(5001)
    texts = subscriber.texts
    # Channels send side by side, so a few batches of the backlog may be under way already.
    assert texts.index("urgent") <= 500
    assert [text for text in texts if text != "urgent"] == numbered(5000)


def test_high_priority_passes_a_batch_that_is_stuck(node, subscriber):
    node.create_topic("ids", tier="durable")
    node.subscribe("ids", subscriber)
    subscriber.hang()
    node.publish("ids", "routine")
    wait_for(lambda: subscriber.held == 1, "the routine event to be sent")
    node.publish("ids", "urgent", priority="high")
    wait_for(lambda: subscriber.held == 2, "the urgent event to be sent")
    subscriber.release()
    subscriber.wait_for_events(2)
    assert sorted(subscriber.texts) == ["routine", "urgent"]
