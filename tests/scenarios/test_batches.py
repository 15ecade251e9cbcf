"""Batches and connections suit the receiver."""

import pytest

from harness import Answer, numbered, wait_for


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
