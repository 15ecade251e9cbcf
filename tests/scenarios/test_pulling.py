"""GET /subscriptions/NAME/events: nothing leaves the queue until it is acknowledged."""

import contextlib
import json

import pytest
from harness import wait_for
from harness.formats import events_in

EVENTS, ACK = "/subscriptions/sub/events", "/subscriptions/sub/ack"


def subscribe(node, *flags, expression="auth//.", **options):
    node.run("subscribe", expression, "pull", "--name", "sub", *flags, **options)


def pull(node, most=None, wait=0, **options):
    """Returns the events and their receipt."""
    headers = {"Signalbox-Wait": str(wait), "Signalbox-Max": most and str(most)}
    reply = node.request("GET", EVENTS, headers=headers, **options)
    assert reply.status == (200 if reply.body else 204), reply.body
    events = events_in(reply.headers, reply.body) if reply.body else []
    return events, reply.headers["Signalbox-Receipt"]


def acknowledge(node, receipt, expect=204, **options):
    return node.request("POST", ACK, "", {"Signalbox-Receipt": receipt}, expect=expect, **options)


def take(node, **options):
    events, receipt = pull(node, **options)
    if events:
        acknowledge(node, receipt)
    return [event.text for event in events]


@contextlib.contextmanager
def long_poll(node):
    """Gives the connection of a request that the node is keeping waiting."""
    node.publish("auth", "first")
    _, receipt = pull(node)
    acknowledge(node, receipt)
    node.publish("auth/unwanted", "read only while somebody asks")
    with contextlib.closing(node.connect()) as link:
        headers = {"Authorization": f"Bearer {node.token}", "Signalbox-Wait": "60"}
        link.request("GET", EVENTS, headers=headers)
        node.wait_for_subscription(queued=0)
        yield link


@pytest.fixture
def pulled(node):
    node.create_topic("auth")
    subscribe(node, expression="auth")
    return node


@pytest.mark.parametrize("kill", [False, True])
def test_events_come_again_until_they_are_acknowledged(pulled, kill):
    node = pulled
    node.publish("auth", ["one", "two", "three"])
    node.publish("auth/unwanted", "-")
    node.publish("auth", "urgent", priority="high")

    first, stale = pull(node, 2)
    again, receipt = pull(node, 2)
    assert [event.text for event in first] == ["urgent", "one"]
    assert [event.id for event in again] == [event.id for event in first]
    assert b"lapsed" in acknowledge(node, stale, 409).body
    assert node.subscription()["delivered"] == 0

    node.restart(kill)  # With a receipt out.
    acknowledge(node, receipt, 409)
    after, receipt = pull(node, 2)
    assert [event.id for event in after] == [event.id for event in first]
    acknowledge(node, receipt)
    acknowledge(node, receipt, 409)
    assert take(node) == ["two", "three"]
    assert take(node) == []
    node.wait_for_subscription(delivered=4, filtered=1, queued=0)


def test_a_long_poll_ends_when_an_event_comes(pulled):
    with long_poll(pulled) as link:
        pulled.publish("auth", "awaited", priority="low")
        assert json.loads(link.getresponse().read())["data"] == "awaited"


def test_a_long_poll_ends_when_another_comes_or_the_node_stops(pulled):
    with long_poll(pulled) as link:
        assert take(pulled) == []
        assert link.getresponse().status == 204
    with long_poll(pulled) as link:
        pulled.stop()
        assert link.getresponse().status == 204


def test_a_pause_takes_back_what_is_unacknowledged(pulled):
    pulled.publish("auth", "one")
    _, receipt = pull(pulled)
    pulled.run("subscription", "pause", "sub")
    acknowledge(pulled, receipt, 409)
    assert take(pulled) == []
    pulled.run("subscription", "resume", "sub")
    assert take(pulled) == ["one"]


def test_a_backlog_follows_a_change_of_url_and_of_expression(pulled, subscriber):
    pulled.publish("auth", ["one", "two"])
    pulled.run("subscription", "set", "sub", "--expression=auth/new")
    pulled.publish("auth/new", ["three", "four"])
    assert take(pulled, most=3) == ["one", "two", "three"]
    assert pull(pulled)[0]
    pulled.run("subscription", "set", "sub", subscriber.url)
    assert subscriber.wait_for_events(1)[0].text == "four"
    assert b"cannot be pulled" in pulled.request("GET", EVENTS, expect=409).body


def test_events_that_a_receiver_refused_can_be_pulled(node, make_subscriber):
    node.create_topic("auth")
    node.subscribe("auth", make_subscriber(answer=400))
    node.publish("auth", ["one", "two"])
    wait_for(lambda: node.subscription()["state"] == "retrying")
    node.run("subscription", "set", "sub", "pull")
    assert take(node, wait=60) == ["one", "two"]


@pytest.mark.parametrize("format, count", [("soap", 2), ("raw", 1)])
def test_events_are_pulled_in_the_format_of_the_subscription(pulled, format, count):
    pulled.run("subscription", "set", "sub", "--format", format)
    pulled.publish("auth", ["a < b", "two"])
    assert take(pulled) == ["a < b", "two"][:count]


def test_a_consumer_has_turns_of_the_budget_only_while_it_asks(make_node, subscriber):
    node = make_node("--bandwidth", "50KB")
    node.create_topic("auth")
    subscribe(node, expression="auth/pulled")
    node.subscribe("auth/pushed", subscriber, name="pushed")
    node.publish("auth/pushed", "any turn would pass over this")
    subscriber.wait_for_events(1)
    assert node.subscription()["queued"] == 1

    node.publish("auth/pulled", ["x" * 1000] * 100)
    assert 0 < len(take(node, wait=60)) < 10


def test_events_are_pulled_at_the_home(tree):
    site = tree.add("site")
    subscribe(site, token=tree.sensor)
    tree.root.publish("auth", "crosses")
    assert [event.text for event in pull(site, wait=60, token=tree.sensor)[0]] == ["crosses"]
    assert b"site" in tree.root.request("GET", EVENTS, expect=400).body


def test_a_bad_request_is_told_why(pulled):
    bob = pulled.create_principal("bob")
    for status, words, path, options in [
        (401, "no credential", EVENTS, {"token": None}),
        (403, "another principal", EVENTS, {"token": bob}),
        (404, "unknown subscription", "/subscriptions/none/events", {}),
        (404, "NAME/events", "/subscriptions/sub", {}),
        (400, "Signalbox-Wait", EVENTS, {"headers": {"Signalbox-Wait": "61"}}),
        (400, "Signalbox-Max", EVENTS, {"headers": {"Signalbox-Max": "0"}}),
        (400, "Signalbox-Wait", EVENTS + "?wait=1", {}),
    ]:
        assert words.encode() in pulled.request("GET", path, expect=status, **options).body
    assert b"Signalbox-Receipt" in acknowledge(pulled, None, 400).body
    acknowledge(pulled, "1" * 16, 403, token=bob)


def test_a_probe_takes_no_events(pulled):
    node = pulled
    node.publish("auth", ["held", "waiting"])
    events, receipt = pull(node, most=1)
    assert [event.text for event in events] == ["held"]

    assert node.request("HEAD", EVENTS, expect=405).headers["Signalbox-Receipt"] is None
    acknowledge(node, receipt)  # A pull would have made the receipt lapse.
    assert take(node) == ["waiting"]
