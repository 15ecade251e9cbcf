"""Batches and connections suit the receiver."""

import subprocess
import urllib.parse

import pytest

from harness import PATIENCE, Answer, numbered, wait_for


def test_a_batch_shrinks_after_a_time_out_and_grows_again(to):
    receiver = to.add(timeout="1s", batch=64)
    receiver.hang()
    to.node.publish("auth", numbered(500))
    wait_for(lambda: receiver.held >= 2, "a second try")
    receiver.release()
    to.wait_for_all(delivered=500)
    sizes = [len(post.events) for post in sorted(receiver.posts, key=lambda post: post.time)]
    assert sizes[:2] == [64, 1] and sizes.count(16) >= 3 and 64 in sizes[2:]


def test_a_batch_shrinks_if_it_never_fits_a_receivers_rate_limit(to):
    receiver = to.add(batch=64)
    later = Answer(429, headers={"Retry-After": 1})
    receiver.answer = lambda post: later if len(post.events) > 20 else 200
    to.node.publish("auth", numbered(64))
    to.wait_for_all(delivered=64, dead_lettered=0)
    assert [len(post.events) for post in receiver.posts] == [64] * 3 + [16] * 4


@pytest.mark.parametrize("concurrency, rate", [(1, None), (2, None), (1, "200/s")])
def test_a_batch_is_counted_after_the_filter(to, concurrency, rate):
    receiver = to.add(where='text ~ "alert"', batch=20, concurrency=concurrency)
    if rate:
        to.node.run("subscription", "rate", "sub", rate)
    to.node.run("subscription", "pause", "sub")
    alerts = [f"alert {number}" for number in range(30)]
    for alert in alerts:
        to.node.publish("auth", ["routine"] * 500 + [alert] + ["routine"] * 499)
    to.node.restart()  # So that they are read from the tier.
    to.node.run("subscription", "resume", "sub")
    to.wait_for_all(delivered=30, filtered=29970, queued=0)
    assert receiver.texts == alerts or concurrency > 1
    assert len(receiver.posts) <= 10


def test_after_a_failure_its_connection_is_never_used_again(to):
    receiver = to.add()
    receiver.answer = lambda post: 503 if len(receiver.posts) == 1 else 200
    for count in range(1, 5):
        to.node.publish("auth", str(count))
        to.wait_for_all(delivered=count)
    assert [post.reused for post in receiver.posts] == [False, True, False, True, True]
    wait_for(lambda: receiver.connection_count == 1, "the failed connection to be closed")


def test_after_a_failure_the_name_is_looked_up_again(make_node, make_subscriber, tmp_path):
    old = make_subscriber(address=("127.0.0.2", 0))
    port = urllib.parse.urlsplit(old.url).port
    new = make_subscriber(address=("127.0.0.3", port))
    hosts = tmp_path / "hosts"
    hosts.write_text("127.0.0.2 siem.test\n")
    script = 'mount --bind "$0" /etc/hosts && exec "$@"'
    node = make_node(start=False)
    node.wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, hosts]
    if subprocess.run([*node.wrapper, "true"]).returncode:
        pytest.skip("this user may not make a mount namespace")
    node.start().create_topic("auth")
    node.run("subscribe", "auth", f"http://siem.test:{port}/", "--name", "sub")
    node.publish("auth", "one")
    old.wait_for_events(1)

    hosts.write_text("127.0.0.3 siem.test\n")
    old.answer = 503
    node.publish("auth", "two")
    new.wait_for_events(1)
    assert [post.status for post in old.posts] == [200, 503]


@pytest.mark.slow
def test_a_connection_that_keeps_working_is_replaced_after_a_minute(to):
    receiver = to.add()
    receiver.delay = 1

    def is_replaced():
        count = len(receiver.posts)
        to.node.publish("auth", "x")
        return count and not receiver.wait_for_posts(count + 1)[-1].reused

    to.node.publish("auth", "first")
    receiver.wait_for_posts(1)
    wait_for(is_replaced, "a new connection", timeout=60 + PATIENCE)
    assert any(post.reused for post in receiver.posts)
