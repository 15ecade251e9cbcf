"""Retention, quotas and the disk limit bound what is kept, and memory does not follow a backlog.

With no disk or no memory left, a node refuses publishers, keeps delivering, and resumes.
"""

import concurrent.futures
import contextlib
import errno
import json
import os
import re
import resource
import socket
import signal
import subprocess
import urllib.parse
from pathlib import Path

import pytest

from harness import is_sanitized, numbered, peak_memory, wait_for

MIB = 1024 * 1024


def fill(node, topic, count, size):
    """Publishes batches until one is refused. Returns what was accepted, and the refusal."""
    accepted = []
    for _ in range(500):
        lines = numbered(count, start=len(accepted), size=size)
        reply = node.publish(topic, lines, expect=None)
        if reply.status != 202:
            assert int(reply.headers["Retry-After"]) > 0
            return accepted, reply
        accepted += lines
    pytest.fail("nothing was refused")


def wait_until_accepted(node, topic, lines):
    wait_for(lambda: node.publish(topic, lines, expect=None).status == 202, "space to be freed")


def test_retention_removes_only_what_is_old_and_delivered(each_stored_tier, make_subscriber):
    node, tier = each_stored_tier
    dead, healthy = make_subscriber(dead=True), make_subscriber()
    for topic, retention in {"owed": "1s", "young": "1h", "old": "1s"}.items():
        node.create_topic(topic, tier=tier, retention=retention)
    node.subscribe("owed", dead, name="dead")
    node.subscribe("*//.", healthy, name="healthy")
    for topic in ("owed", "young", "old"):
        node.publish(topic, numbered(20))

    def held(topic):
        return node.topic(topic)["tiers"][tier]["events"]

    wait_for(lambda: held("old") == 0, "old events to go")
    assert node.topic("old")["used_bytes"] == 0
    assert (held("owed"), held("young"), len(healthy.events)) == (20, 20, 60)

    dead.revive()
    node.run("subscription", "resume", "dead")
    wait_for(lambda: held("owed") == 0, "events to go once they are delivered")
    assert dead.texts == numbered(20)


def test_retained_events_are_evicted_at_the_quota(each_stored_tier, subscriber):
    node, tier = each_stored_tier
    node.create_topic("auth", tier=tier, quota="128KiB")
    node.subscribe("auth", subscriber)
    lines = numbered(500, size=1000)
    for start in range(0, 500, 10):
        node.publish("auth", lines[start : start + 10])
        subscriber.wait_for_events(start + 10)
    node.wait_for_subscription(delivered=500, dropped=0)
    assert subscriber.texts == lines
    assert 0 < node.topic("auth")["used_bytes"] <= 128 * 1024


def test_block_refuses_publishers_at_the_quota(each_stored_tier, make_subscriber):
    node, tier = each_stored_tier
    subscriber = make_subscriber(dead=True)
    node.create_topic("auth", tier=tier, quota="128KiB")
    node.create_topic("door", tier=tier)
    assert node.subscribe("auth", subscriber)["on_full"] == "block"

    accepted, refusal = fill(node, "auth", count=2, size=1000)
    assert refusal.status == 429
    status = node.topic("auth")
    assert (status["accepted"], status["refused"]) == (len(accepted), 2)
    assert 0.8 < status["used_bytes"] / status["quota_bytes"] <= 0.9
    node.publish("door", "another topic has its own quota")

    node.restart(kill=True)
    node.publish("auth", numbered(2, size=1000), expect=429)
    urgent = ["urgent".ljust(1000)] * 2
    node.publish("auth", urgent, priority="high")

    subscriber.revive()
    node.run("subscription", "resume", "sub")
    node.wait_for_subscription(queued=0, dropped=0)
    assert sorted(subscriber.texts) == accepted + urgent
    wait_until_accepted(node, "auth", numbered(2, size=1000))


def test_skip_loses_the_oldest_at_the_quota_and_counts_them(each_stored_tier, make_subscriber):
    node, tier = each_stored_tier
    skipping, healthy = make_subscriber(dead=True), make_subscriber()
    node.create_topic("auth", tier=tier, quota="128KiB")
    node.subscribe("auth", skipping, on_full="skip")
    node.subscribe("auth", healthy, name="healthy")
    lines = numbered(500, size=1000)
    for start in range(0, 500, 10):
        node.publish("auth", lines[start : start + 10])
        healthy.wait_for_events(start + 10)
    assert node.topic("auth")["used_bytes"] <= 128 * 1024

    skipping.revive()
    node.run("subscription", "resume", "sub")
    dropped = node.wait_for_subscription(queued=0)["dropped"]
    assert 350 < dropped < 470
    assert skipping.texts == lines[dropped:]
    assert healthy.texts == lines


def test_only_an_administrator_can_hold_up_publishers(node, make_subscriber):
    token = node.create_principal("siem")
    subscriber = make_subscriber(dead=True)
    node.create_topic("auth", quota="16KiB", subscribers="siem")
    node.run("subscribe", "auth", subscriber.url, "--on-full", "block", token=token, expect=1)
    assert node.subscribe("auth", subscriber, token=token)["on_full"] == "skip"
    for line in numbered(50, size=1000):
        node.publish("auth", line)
    assert node.subscription()["dropped"] > 0


@pytest.mark.parametrize("tier", ["durable", "persistent"])
def test_the_disk_limit_refuses_publishers_until_the_backlog_drains(
    make_node, make_subscriber, tier
):
    node, subscriber = make_node(disk_limit="8MiB"), make_subscriber(dead=True)
    node.create_topic("auth", tier=tier)
    node.create_topic("door", tier=tier)
    node.create_topic("mail", tier=tier)
    node.subscribe("auth", subscriber)

    accepted, refusal = fill(node, "auth", count=10, size=10_000)
    assert refusal.status == 503
    assert "disk" in json.loads(refusal.body)["detail"]
    disk = node.status()["disk"]
    assert 4 * MIB < disk["used_bytes"] <= disk["limit_bytes"] == 8 * MIB
    if tier == "durable":
        assert sum(file.stat().st_size for file in node.data.glob("durable/*")) <= 8 * MIB

    batch = numbered(10, size=10_000)
    node.publish("door", batch)
    too_much = numbered(100, size=10_000)
    assert b"the node has reached" in node.publish("mail", too_much, expect=503).body
    if tier == "durable":  # SQLite's own files vary by more than a tenth of so small a limit.
        node.publish("mail", too_much, priority="high")

    subscriber.revive()
    node.run("subscription", "resume", "sub")
    node.wait_for_subscription(queued=0, dropped=0)
    assert subscriber.texts == accepted
    wait_until_accepted(node, "auth", batch)


def test_skip_frees_space_at_the_disk_limit(make_node, make_subscriber):
    node = make_node(disk_limit="8MiB")
    node.create_topic("auth")
    node.subscribe("auth", make_subscriber(dead=True), on_full="skip")
    for _ in range(100):
        node.publish("auth", numbered(20, size=10_000))
    status = node.status()
    assert status["disk"]["used_bytes"] <= 8 * MIB
    assert status["subscriptions"][0]["dropped"] > 1000


def test_a_full_transient_channel_drops_its_oldest(node, make_subscriber):
    subscriber = make_subscriber(dead=True)
    node.create_topic("live", tier="transient")
    node.subscribe("live", subscriber, on_full="block")
    lines = numbered(240, size=100_000)
    for start in range(0, 240, 4):
        node.publish("live", lines[start : start + 4])
    assert node.topic("live")["tiers"]["transient"]["bytes"] <= 16 * MIB

    # A POST that was being tried meanwhile holds some of the oldest, and would deliver them.
    wait_for(lambda: node.subscription()["dropped"] > 70, "the oldest to be counted as dropped")
    subscriber.revive()
    node.run("subscription", "resume", "sub")
    dropped = node.wait_for_subscription(queued=0)["dropped"]
    assert 70 < dropped < 120
    assert subscriber.texts == lines[dropped:]


@pytest.mark.slow
def test_memory_does_not_grow_with_a_durable_backlog(make_node, make_subscriber):
    if is_sanitized():
        pytest.skip("a sanitizer holds on to freed memory")
    counts = []

    def count_and_forget(post):
        counts.append(len(post.events))
        post.events, post.body = [], b""
        return 200

    node, subscriber = make_node(), make_subscriber(answer=count_and_forget, dead=True)
    node.create_topic("auth")
    node.subscribe("auth", subscriber)
    body = "\n".join(numbered(1000, size=500))

    def peak_after(requests):
        for _ in range(requests):
            node.publish("auth", body)
        return peak_memory(node.process.pid)

    early = peak_after(100)  # By now the cache of recent events is full.
    assert peak_after(260) < early + 8 * MIB  # The backlog grew by 130 MB.

    node.kill()
    subscriber.revive()
    node.start()
    wait_for(lambda: sum(counts) == 360_000, "the backlog to drain")
    assert peak_memory(node.process.pid) < early + 48 * MIB  # Recovery reads the journal.


@pytest.fixture
def cramped(make_node):
    """A node whose data folder is a volume of 32 MiB, in a mount namespace of its own.

    The test sees that volume as node.volume.
    """
    node = make_node(start=False, disk_limit="1GiB")
    node.data.mkdir()
    script = 'mount -t tmpfs -o size=32m,mode=700 small "$0" && echo mounted && read -r end'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, node.data]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user may not make a mount namespace")
        node.volume = Path(f"/proc/{holder.pid}/root{node.data}")
        node.wrapper = ["nsenter", f"--target={holder.pid}", "-U", "-m", "--preserve-credentials"]
        (node.data / "admin.token").symlink_to(node.volume / "admin.token")
        yield node.start()


def take_all_that_is_free(volume):
    with open(volume / "ballast", "ab", buffering=0) as ballast, pytest.raises(OSError) as error:
        for _ in range(1000):
            ballast.write(bytes(MIB))
    assert error.value.errno == errno.ENOSPC


@contextlib.contextmanager
def between_transactions(node):
    """Holds the node still while it has not borrowed a spare, which ballast would otherwise take."""

    def is_whole(name):
        wanted = min(max((node.volume / name).stat().st_size, MIB // 2), 12 * MIB)
        spare = node.volume / f"{name}-spare"
        return spare.exists() and spare.stat().st_size >= wanted

    def stopped():
        node.process.send_signal(signal.SIGSTOP)
        os.waitpid(node.process.pid, os.WUNTRACED)
        if is_whole("routing.db") and is_whole("events.db"):
            return True
        node.process.send_signal(signal.SIGCONT)

    wait_for(stopped, "the node to hold both spare files")
    try:
        yield
    finally:
        node.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("ending", ["running", "stopped", "killed"])
@pytest.mark.parametrize("tier", ["durable", "persistent"])
def test_a_full_volume_refuses_publishers_until_the_backlog_drains(
    cramped, subscriber, tier, ending
):
    node = cramped
    node.create_topic("auth", tier=tier, quota="32MiB")
    node.subscribe("auth", subscriber)
    subscriber.answer = 503
    lines = numbered(120, size=100_000)
    for start in range(0, len(lines), 5):  # The database's log may fill the volume for a moment.
        wait_until_accepted(node, "auth", lines[start : start + 5])
    if tier == "persistent":  # An idle database gives back its log, and so has least to work with.
        wait_for(lambda: (node.volume / "events.db-wal").stat().st_size < MIB, "a checkpoint")

    with between_transactions(node):
        take_all_that_is_free(node.volume)
    late = ["refused".ljust(500_000)] * 6
    refusal = node.publish("auth", late, expect=503)
    assert re.search("full|No space", json.loads(refusal.body)["detail"])
    if ending != "running":
        node.kill() if ending == "killed" else node.stop()
        take_all_that_is_free(node.volume)
        node.start()
        node.publish("auth", late, expect=503)

    subscriber.answer = 200
    wait_for(lambda: set(subscriber.texts) >= set(lines), "the backlog to be delivered")
    wait_until_accepted(node, "auth", "resumed")
    wait_for(lambda: "resumed" in subscriber.texts, "the new event")
    assert [text for text in dict.fromkeys(subscriber.texts) if text not in late][:-1] == lines
    assert node.subscription()["dropped"] == 0 and "corrupt" not in node.log


def size_while_borrowed(node, spare):
    def look():
        publishing, sizes = pool.submit(node.publish, "auth", "a transaction"), {
            spare.stat().st_size
        }
        while not publishing.done():
            sizes.add(spare.stat().st_size)
        return [size for size in sizes if size < 2 * MIB]

    with concurrent.futures.ThreadPoolExecutor() as pool:
        return min(wait_for(look, "a transaction to borrow the spare"))


def test_a_full_volume_recovers_though_the_databases_spare_was_taken(cramped, subscriber):
    node = cramped
    node.create_topic("auth", tier="persistent")
    node.subscribe("auth", subscriber)
    lines = numbered(120, size=100_000)
    for start in range(0, len(lines), 5):
        node.publish("auth", lines[start : start + 5])
    node.wait_for_subscription(queued=0)
    wait_for(lambda: (node.volume / "events.db-wal").stat().st_size < MIB, "a checkpoint")

    # Another program takes all of the spare that a transaction borrows.
    spare = node.volume / "events.db-spare"
    left = size_while_borrowed(node, spare)
    with between_transactions(node):
        os.truncate(spare, left)
        take_all_that_is_free(node.volume)
    wait_until_accepted(node, "auth", [*numbered(20, size=100_000), "resumed"])
    wait_for(lambda: "resumed" in subscriber.texts, "the next event")


def test_a_limit_on_the_size_of_files_is_named_as_the_cause(node):
    node.create_topic("auth")
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (MIB + 1, MIB + 1))
    for _ in range(MIB // 4096):  # Each takes a block of the journal, and less of its segment.
        if (reply := node.publish("auth", "x" * 1000, expect=None)).status != 202:
            break
    assert reply.status == 503 and b"journal" in reply.body and b"File too large" in reply.body


def limit_data(node, more):
    """Lets the node map so many bytes more than it has."""
    pid, (_, most) = node.process.pid, resource.getrlimit(resource.RLIMIT_DATA)
    used = int(re.search(r"VmData:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]) * 1024
    resource.prlimit(pid, resource.RLIMIT_DATA, (used + more, most))


def test_a_node_short_of_memory_refuses_publishers_until_it_has_enough(node, make_subscriber):
    if is_sanitized():
        pytest.skip("a sanitizer's allocator does not fail, but ends the process")
    subscriber, pager = make_subscriber(), make_subscriber()
    node.create_topic("auth")
    node.subscribe("auth", subscriber)
    node.subscribe("_status/_node", pager, name="pager")
    node.publish("auth", "before")
    subscriber.wait_for_events(1)
    subscriber.hang()
    node.publish("auth", "waiting")
    wait_for(lambda: subscriber.held, "the delivery to begin")

    limit_data(node, 2 * MIB)
    refusal = node.publish("auth", numbered(30, size=100_000), expect=503)
    assert "short of memory" in json.loads(refusal.body)["detail"]
    node.request("GET", "/readyz", expect=503)

    subscriber.release()
    node.wait_for_subscription(delivered=2)
    pager.wait_for_events(1)
    node.publish("auth", "small", expect=503)

    resource.prlimit(
        node.process.pid, resource.RLIMIT_DATA, resource.getrlimit(resource.RLIMIT_DATA)
    )
    wait_until_accepted(node, "auth", "after")
    subscriber.wait_for_events(3)
    assert subscriber.texts == ["before", "waiting", "after"]
    told = [json.loads(event.text) for event in pager.wait_for_events(2)]
    assert [(said["kind"], said["state"]) for said in told] == [
        ("memory", "full"),
        ("memory", "healthy"),
    ]


def test_a_node_that_a_burst_left_short_of_memory_opens_again_under_the_same_limit(node):
    if is_sanitized():
        pytest.skip("a sanitizer's allocator does not fail, but ends the process")
    node.create_topic("auth")
    node.publish("auth", numbered(40, size=100_000))  # After this, malloc keeps large blocks.
    limit_data(node, 100 * MIB)
    head = (
        f"POST /topics/auth HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {node.token}\r\n"
        f"Content-Type: text/plain\r\nContent-Length: {3 * MIB}\r\n\r\n"
    )
    address = urllib.parse.urlsplit(node.url)
    with contextlib.ExitStack() as unfinished:
        for _ in range(100):
            link = socket.create_connection((address.hostname, address.port))
            unfinished.enter_context(link).sendall(head.encode() + b"x" * 2 * MIB)
            if node.request("GET", "/readyz").status == 503:
                break
        node.publish("auth", "refused", expect=503)
    wait_until_accepted(node, "auth", "after")
