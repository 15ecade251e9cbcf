"""A publish that is sent again with its Idempotency-Key stores only what is missing."""

import concurrent.futures
import contextlib
import http.client
import itertools
import sqlite3

import pytest

from harness import PRIORITY_OF, numbered, soap, wait_for

MIXED = ["calm 1", "alarm 2", "alarm 3", "calm 4", "alarm 5"]


def send(node, key, lines, path="auth", **options):
    return node.publish(path, lines, headers={"Idempotency-Key": key}, **options)


def answer(reply):
    return reply.headers["Signalbox-Accepted"], reply.headers["Signalbox-Tier"]


def stored(node):
    tiers = node.topic("auth")["tiers"]
    return {tier: use["events"] for tier, use in tiers.items() if use["events"]}


def add_rule(node, name, *flags):
    node.run("rule", "add", "auth", name, *flags)


@contextlib.contextmanager
def failing_database(node):
    """Each write of events to the embedded database fails."""
    with contextlib.closing(sqlite3.connect(node.data / "events.db", timeout=60)) as database:
        database.executescript(
            "CREATE TRIGGER fail BEFORE INSERT ON sb_events BEGIN SELECT RAISE(FAIL, 'no'); END"
        )
        yield
        database.executescript("DROP TRIGGER fail")


def test_a_repeat_stores_nothing_and_a_kill_forgets_only_transient_keys(each_tier, make_subscriber):
    node, tier = each_tier
    node.create_topic("auth")
    node.subscribe("auth", make_subscriber(dead=True))
    lines = numbered(600, size=1000)  # Several batches.
    for kill in (False, False, True):
        if kill:
            node.restart(kill=True)
        assert answer(send(node, "k", lines, priority=PRIORITY_OF[tier])) == ("600", tier)
        assert stored(node) == {tier: 600}
    assert node.topic("auth")["accepted"] == (600 if tier == "transient" else 0)


def test_a_key_belongs_to_one_principal_and_one_request(node):
    token = node.create_principal("sensor")
    node.create_topic("auth", publishers="sensor")
    send(node, "k", ["one", "two"])
    send(node, "k", b"one\r\ntwo")  # The same events.
    for reply in (
        send(node, "k", ["one", "too"], expect=409),
        send(node, "k", ["onet", "wo"], expect=409),
        send(node, "k", ["one", "two"], path="auth/ssh", expect=409),
        send(node, "k", ["one", "two"], priority="high", expect=409),
    ):
        assert b"Idempotency-Key" in reply.body
    assert stored(node) == {"durable": 2}
    send(node, "k", ["one", "two"], token=token)
    send(node, "other", ["one", "two"])
    assert stored(node) == {"durable": 6}


def test_a_refusal_does_not_use_up_its_key_and_a_repeat_needs_no_space(node, make_subscriber):
    node.create_topic("auth", quota="16KiB")
    node.subscribe("auth", make_subscriber(dead=True))
    line = "x" * 1000
    full = next(n for n in range(100) if send(node, str(n), line, expect=None).status == 429)
    assert answer(send(node, "0", line)) == ("1", "durable")
    node.run("topic", "set", "auth", "--quota", "1MiB")
    send(node, str(full), "another line")
    assert stored(node) == {"durable": full + 1}


def test_requests_that_share_a_key_take_turns(node):
    node.create_topic("auth")
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda n: send(node, str(n // 8), numbered(50)), range(80))
        assert {answer(reply) for reply in replies} == {("50", "durable")}
    assert stored(node) == {"durable": 500}


def test_a_notify_on_several_topics_is_stored_once(node):
    for topic in ("auth", "door"):
        node.create_topic(topic)
    envelope = soap.notify(*(soap.message(topic, "<a/>") for topic in ("auth", "door", "auth")))
    for _ in range(2):
        assert answer(node.notify(envelope, headers={"Idempotency-Key": "k"})) == ("3", "durable")
    assert [node.topic(topic)["accepted"] for topic in ("auth", "door")] == [2, 1]


@pytest.mark.parametrize("kill", [False, True], ids=["recovered", "killed"])
def test_a_retry_stores_just_what_a_failed_write_left_out(node, subscriber, kill):
    node.create_topic("auth")
    node.subscribe("auth", subscriber)
    add_rule(node, "alarm", "--where", "text contains alarm", "--priority", "high")
    with failing_database(node):
        assert b"storage-failed" in send(node, "k", MIXED, expect=503).body
    assert stored(node) == {"durable": 2}

    # The calm events would now be persistent, but have a tier already.
    add_rule(node, "calm", "--where", "text contains calm", "--priority", "high")
    if kill:
        node.restart(kill=True)
    wait_for(lambda: send(node, "k", MIXED, expect=None).status == 202, "the tier to open again")
    assert answer(send(node, "k", MIXED)) == ("5", "durable")
    assert stored(node) == {"durable": 2, "persistent": 3}
    node.wait_for_subscription(queued=0)
    assert sorted({event.id: event.text for event in subscriber.events}.values()) == sorted(MIXED)


def test_an_event_whose_copy_alone_landed_is_still_delivered_once(node, subscriber):
    node.create_topic("auth")
    node.subscribe("auth", subscriber)
    add_rule(node, "copy", "--where", "text contains alarm", "--keep", "durable")
    with failing_database(node):
        send(node, "k", MIXED, priority="high", expect=503)
    node.run("topic", "set", "auth", "--tier", "durable")
    node.restart(kill=True)

    assert answer(send(node, "k", MIXED, priority="high")) == ("5", "durable")
    assert stored(node) == {"durable": 5, "persistent": 3}
    node.wait_for_subscription(queued=0)
    assert sorted(subscriber.texts) == sorted(MIXED)


def test_keys_work_while_postgresql_is_away(make_node, postgres):
    node = make_node(database=postgres.create_database())
    node.create_topic("auth")
    send(node, "before", "one", priority="high")
    postgres.stop()
    assert answer(send(node, "before", "one", priority="high")) == ("1", "persistent")
    node.restart(kill=True)
    send(node, "before", "one", priority="high", expect=503)
    for _ in range(2):
        send(node, "meanwhile", "two")
    assert stored(node) == {"durable": 1}


def test_the_oldest_keys_are_evicted_on_a_small_disk(make_node):
    node = make_node(disk_limit="8MiB")
    node.create_topic("auth")
    with contextlib.closing(node.connect()) as link:
        for key in range(1001):
            send(node, str(key), "one", priority="low", over=link)
    send(node, "1", "two", priority="low", expect=409)
    send(node, "0", "two", priority="low")


def test_retries_through_kills_store_each_event_once(node):
    node.create_topic("auth")
    add_rule(node, "alarm", "--where", "text contains alarm", "--priority", "high")
    done = [0, 0, 0]

    def publish_until_cut_off(who):
        with contextlib.suppress(OSError, http.client.HTTPException):
            for number in itertools.count(done[who]):
                send(node, f"{who} {number}", MIXED)
                done[who] = number + 1

    with concurrent.futures.ThreadPoolExecutor(len(done)) as pool:
        for _ in range(5):
            goal = sum(done) + 20
            running = [pool.submit(publish_until_cut_off, who) for who in range(len(done))]
            wait_for(lambda: sum(done) >= goal, "some publishes")
            node.kill()
            for each in running:
                each.result()
            node.start()
    for who, number in enumerate(done):
        send(node, f"{who} {number}", MIXED)
    requests = sum(done) + len(done)
    assert stored(node) == {"durable": 2 * requests, "persistent": 3 * requests}
