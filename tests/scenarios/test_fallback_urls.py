"""A subscription's fallback URLs take over in order, and give way again."""

import contextlib
import json
import socket

import pytest
from harness import Answer, Subscriber, Tree, numbered, wait_for
from harness.receivers import SyslogSink
from harness.relp import Receiver


def with_fallbacks(to, count=1, **options):
    receivers = [to.receiver(options.get("format", "ndjson")) for _ in range(1 + count)]
    urls = " ".join(receiver.url for receiver in receivers[1:])
    to.node.subscribe("auth//.", receivers[0], fallback=urls, **options)
    return receivers


@pytest.mark.slow
def test_delivery_moves_in_order_and_returns(to):
    node, lines = to.node, numbered(30)
    own, first, second = to.receiver(), to.receiver(dead=True), to.receiver()
    fallbacks = ["--fallback", first.url, "--fallback", f"@{to.file('url', second.url)}"]
    node.run("subscribe", "auth//.", own.url, "--name", "sub", "--batch", "4", *fallbacks)
    node.publish("auth", lines[:10])
    node.wait_for_subscription(delivered=10, fallback=0)
    own.die()
    node.publish("auth", lines[10:])
    masked = second.url.replace("events", "***")
    node.wait_for_subscription(delivered=30, fallback=2, url_in_use=masked, state="healthy")
    assert own.texts + second.texts == lines
    assert f"using the fallback {masked}" in node.run("status").stdout
    assert b'_fallback{subscription="sub"} 2' in node.request("GET", "/metrics").body
    assert "now uses fallback 2" in node.log

    own.revive()
    tested = node.json("subscription", "test", "sub", expect=1)["steps"]
    assert [step["name"] for step in tested if not step["passed"]] == ["fallback 1: connect"]
    assert tested[-1]["name"] == "fallback 2: answer"
    wait_for(lambda: node.publish("auth", "tick") and "tick" in own.texts, "the return")
    node.wait_for_subscription(fallback=0, queued=0)


@pytest.mark.parametrize("fault", ["hangs", 500, "asks for an hour", 410])
def test_any_failure_of_the_receiver_moves_delivery(to, fault):
    own, fallback = with_fallbacks(to, **({"timeout": "2s"} if fault == "hangs" else {}))
    if fault == "hangs":
        own.hang()
    else:
        own.answer = fault if isinstance(fault, int) else Answer(503, "", {"Retry-After": "3600"})
    to.node.publish("auth", numbered(50))
    to.node.wait_for_subscription(delivered=50, queued=0, fallback=1)
    assert fallback.texts == numbered(50)


@pytest.mark.parametrize("status", [400, 500])
def test_a_bad_event_causes_no_move(to, status):
    own, fallback = with_fallbacks(to)
    own.answer = lambda post: status if b"poison" in post.body else 200
    to.node.publish("auth", ["a", "poison", "b"])
    own.wait_for_events(2)
    if status == 400:
        to.node.wait_for_subscription(dead_lettered=1, queued=0)
    else:
        own.wait_for_posts(len(own.posts) + 3)
    assert (to.node.subscription()["fallback"], fallback.posts) == (0, [])


def test_events_are_kept_while_every_url_fails(to):
    own, fallback = with_fallbacks(to)
    own.answer, fallback.answer = 503, Answer(503, "no /events here")
    to.node.publish("auth", numbered(5))
    wait_for(lambda: "fallback 1: " in to.node.subscription()["last_error"], "its error")
    assert "/events" not in to.node.subscription()["last_error"]
    fallback.answer = 200
    to.node.wait_for_subscription(delivered=5, fallback=1)
    assert fallback.texts == numbered(5)


def test_syslog_has_fallbacks(to):
    with SyslogSink() as sink:
        dead = "tcp://" + to.receiver(dead=True).url.split("/")[2]
        to.subscribe(dead, fallback=sink.url, framing="newline")
        to.node.publish("auth", ["one", "two"])
        assert [line.split()[-1][-3:] for line in sink.wait_for_lines(2)] == ["one", "two"]


def test_a_relp_receiver_that_hangs_in_a_batch_is_left_without_a_second_time_out(to):
    own = to.enter_context(Receiver(lambda text: "200 OK" if text[-1] in "01" else None))
    fallback = to.enter_context(Receiver(lambda text: "200 OK"))
    to.subscribe(own.url, fallback=fallback.url, timeout="2s")
    to.node.publish("auth", list("01234"))
    to.wait_for_all(delivered=5, fallback=1)
    assert [message[-1] for message in own.messages] == list("01234")
    assert [message[-1] for message in fallback.messages] == list("234")


def test_datagrams_go_to_the_fallback_if_nothing_listens(to):
    own, fallback = (to.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(2))
    for port in own, fallback:
        port.bind(("127.0.0.1", 0))
    own.connect(fallback.getsockname())  # It keeps its port, and refuses every other sender.
    urls = ["udp://%s:%d" % port.getsockname() for port in (own, fallback)]
    to.subscribe(urls[0], fallback=urls[1])
    to.node.publish("auth", list("abc"))
    to.wait_for_all(delivered=3, fallback=1)
    assert [fallback.recv(1000)[-1:] for _ in range(3)] == [b"a", b"b", b"c"]


def test_the_rules_for_a_url_hold_for_its_fallbacks(make_node, make_subscriber, tmp_path):
    own, denied, other = make_subscriber(dead=True), make_subscriber(), make_subscriber()
    node = make_node("--callback-deny", denied.url.split("/")[2])
    node.create_topic("auth")
    node.subscribe("auth", own, header="X-Key: hunter22", fallback=f"{denied.url}?key=hush1234")
    node.publish("auth", "kept")
    wait_for(lambda: "callback-" in node.subscription()["last_error"], "the denial")
    assert denied.posts == []
    shown = json.dumps(node.json("subscription", "show", "sub"))
    assert "hush1234" not in shown + node.run("export").stdout + node.log

    for url, words in {
        other.url: "give again",
        other.url.replace("events", "***"): "stands for a secret",
        " ".join(f"{denied.url}/{n}" for n in range(5)): "at most 4",
        f"{denied.url} {denied.url}": "already has",
    }.items():
        assert (
            words in node.run("subscription", "set", "sub", "--fallback", url, expect=None).stderr
        )
    mixed = node.run("subscribe", "auth", own.url, "--fallback", "archive:x", expect=None)
    assert "it must be http or https" in mixed.stderr

    (tmp_path / "a.yaml").write_text(
        f"subscriptions:\n  sub:\n    expression: auth\n    url: {own.url}\n"
        f"    fallback:\n      - {denied.url}\n      - {other.url}\n"
    )
    node.run("apply", tmp_path / "a.yaml")
    node.wait_for_subscription(delivered=1, fallback=2)
    node.run("subscription", "set", "sub", "--fallback", "")
    assert "fallback" not in node.subscription()


def test_a_home_of_the_last_release_keeps_events_that_need_more(make_node, release, tmp_path):
    typed, plain = tmp_path / "typed", tmp_path / "plain"
    typed.write_text('"{{text json}}"')
    plain.write_text('"{{text}}"')
    with Tree(make_node) as tree, contextlib.closing(Subscriber()) as receiver:
        tree.root.create_topic("auth")
        home = tree.add("site", program=release)
        additions = {
            "fallback": {"fallback": receiver.url + "2"},
            "oauth": {"oauth_url": receiver.url, "oauth_client": "a", "oauth_secret_file": plain},
            "ack": {"format": "splunk", "ack_timeout": "1m"},
            "values": {"template_file": typed},
            "batches": {"template_file": plain, "join": "array"},
        }
        for name, options in additions.items():
            tree.root.subscribe("auth", receiver, name, home="site", **options)
        tree.settle()
        tree.root.publish("auth", "kept")
        for name in additions:
            home.wait_for_subscription(name, state="suspended", queued=1)
        assert receiver.posts == []
