"""Damage to a data folder is logged, counted and told on _status, and no wrong byte is delivered."""

import contextlib
import json
import os
import re
import subprocess
import sys

import pytest

from harness import PATIENCE, numbered, program, wait_for

LINES = numbered(10)


@pytest.fixture
def pager(node, make_subscriber):
    pager = make_subscriber()
    node.subscribe("_status/_node", pager, name="pager", where="json.state = corrupt")
    return pager


def queue_up(node, subscribers, tier):
    """Leaves LINES waiting for each subscriber, each line from a publish of its own."""
    node.create_topic("auth", tier=tier)
    for number, subscriber in enumerate(subscribers):
        node.subscribe("auth", subscriber, name=f"sub{number}")
        node.run("subscription", "pause", f"sub{number}", quick=True)
    for line in LINES:
        node.publish("auth", line)


def expect_delivered(node, subscribers, lines, dropped):
    for number, subscriber in enumerate(subscribers):
        node.run("subscription", "resume", f"sub{number}", quick=True)
        node.wait_for_subscription(f"sub{number}", queued=0, delivered=len(lines), dropped=dropped)
        assert subscriber.texts == lines


def expect_reported(node, pager, tier, name, losses):
    """`losses` has the events that each reported damage cost."""
    logged = [line for line in node.log.splitlines() if "corrupt" in line and name in line]
    assert logged and " error: " in logged[0]

    metrics = node.request("GET", "/metrics", expect=200).body.decode()
    assert f'signalbox_tier_corruptions_total{{tier="{tier}"}} {len(losses)}\n' in metrics
    assert f'signalbox_tier_corrupt_events_total{{tier="{tier}"}} {sum(losses)}\n' in metrics

    told = [json.loads(event.text) for event in pager.wait_for_events(len(losses))]
    assert told == [
        {"kind": "tier", "name": tier, "state": "corrupt", "count": count, "node": "root"}
        for count in losses
    ]


def holder_of(node, pattern, line):
    (file,) = [file for file in node.data.glob(pattern) if line.encode() in file.read_bytes()]
    return file


def flip(file, line):
    """Changes the line's first byte, also in any stale copy that SQLite has left."""
    with open(file, "r+b") as opened:
        for found in re.finditer(re.escape(line.encode()), opened.read()):
            os.pwrite(opened.fileno(), b"~", found.start())


@pytest.mark.parametrize(
    "tier, pattern", [("durable", "durable/*.seg"), ("persistent", "events.db")]
)
def test_a_flipped_byte_is_reported_once_when_it_is_read(
    node, pager, make_subscriber, tier, pattern
):
    subscribers = [make_subscriber(), make_subscriber()]
    queue_up(node, subscribers, tier)
    node.restart().stop()  # After which this file has the only copy.
    file = holder_of(node, pattern, LINES[4])
    flip(file, LINES[4])

    node.start()
    expect_delivered(node, subscribers, LINES[:4] + LINES[5:], dropped=1)
    expect_reported(node, pager, tier, file.name, [1])


@pytest.mark.parametrize("harm", ["deleted", "truncated"])
def test_a_harmed_segment_is_reported_at_the_start(node, pager, subscriber, harm):
    queue_up(node, [subscriber], "durable")
    node.restart().stop()
    file = holder_of(node, "durable/*.seg", LINES[0])
    kept = LINES[:7] if harm == "truncated" else []
    if kept:
        os.truncate(file, file.read_bytes().index(LINES[7].encode()))
    else:
        file.unlink()

    node.start()
    expect_reported(node, pager, "durable", file.name, [0] if kept else [10])
    node.publish("auth", "new")
    expect_delivered(node, [subscriber], kept + ["new"], dropped=10 - len(kept))
    expect_reported(node, pager, "durable", file.name, [0, 3] if kept else [10])


@pytest.mark.parametrize("name", ["journal.0", "journal.1", "journal.*"])
def test_a_deleted_journal_is_reported_and_costs_no_event(node, pager, subscriber, name):
    queue_up(node, [subscriber], "durable")
    node.restart().stop()
    for file in node.data.glob(f"durable/{name}"):
        file.unlink()

    node.start()
    expect_reported(node, pager, "durable", name, [0])
    expect_delivered(node, [subscriber], LINES, dropped=0)


@pytest.mark.parametrize("folder_too", [False, True])
def test_the_loss_of_every_durable_file_is_reported(node, pager, subscriber, folder_too):
    queue_up(node, [subscriber], "durable")
    node.stop()
    for file in node.data.glob("durable/*"):
        file.unlink()
    if folder_too:
        (node.data / "durable").rmdir()

    node.start()
    expect_reported(node, pager, "durable", "durable", [0])


def test_a_journal_deleted_under_a_running_node_acknowledges_nothing_more(node, pager, subscriber):
    queue_up(node, [subscriber], "durable")
    (node.data / "durable/journal.1").unlink()
    refusal = node.publish("auth", "in doubt", expect=503)

    # A status event may have met the damage first, and the tier then refuses this one unwritten.
    written = ["in doubt"] * (b"may or may not hold" in refusal.body)

    wait_for(lambda: node.publish("auth", "new", expect=None).status == 202, "a recovery")
    expect_reported(node, pager, "durable", "journal", [0])
    expect_delivered(node, [subscriber], LINES + written + ["new"], dropped=0)


@pytest.mark.parametrize("harm", ["deleted", "emptied", "deleted while running"])
def test_a_lost_events_db_is_reported(node, pager, subscriber, harm):
    queue_up(node, [subscriber], "persistent")
    file = node.data / "events.db"
    wait_for((node.data / "events.db-spare").exists, "the node to have run for a second")
    if harm == "deleted while running":
        file.unlink()
        node.wait_for_log("the persistent tier is open again")
    else:
        node.stop()
        file.unlink() if harm == "deleted" else os.truncate(file, 0)
        node.start()

    expect_reported(node, pager, "persistent", "events.db", [0])
    node.publish("auth", "new")
    expect_delivered(node, [subscriber], ["new"], dropped=10 if "running" in harm else 0)


@contextlib.contextmanager
def log_held_back(node, name):
    """Another's query keeps an idle node from moving its log into the database.

    That process is killed, since its closing would do the same.
    """
    script = """import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.executescript("BEGIN; SELECT * FROM sqlite_master")
input("reading\\n")"""
    command = [sys.executable, "-c", script, node.data / name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        assert reader.stdout.readline()
        yield
        reader.kill()


@pytest.mark.parametrize("harm", ["deleted", "truncated", "flipped"])
def test_a_harmed_log_of_events_db_is_reported(node, pager, subscriber, harm):
    with log_held_back(node, "events.db"):
        queue_up(node, [subscriber], "persistent")
        node.kill()
    log = node.data / "events.db-wal"
    if harm == "deleted":
        log.unlink()
    elif harm == "truncated":
        os.truncate(log, log.read_bytes().index(LINES[7].encode()))
    else:
        flip(log, LINES[7])

    node.start()
    expect_reported(node, pager, "persistent", log.name, [0])
    expect_delivered(node, [subscriber], [] if harm == "deleted" else LINES[:7], dropped=0)


@pytest.mark.parametrize("name", ["routing.db", "routing.db-wal"])
def test_a_lost_routing_table_is_reported_and_its_events_are_kept(node, subscriber, name):
    node.restart()
    with log_held_back(node, "routing.db"):
        queue_up(node, [subscriber], "durable")
        wait_for((node.data / "routing.db-spare").exists, "the node to have run for a second")
        node.kill()
    (node.data / name).unlink()

    node.start()
    assert f"{name} is corrupt" in node.log
    assert re.search(r"keeping \d+ bytes of events for topic", node.log)


@pytest.mark.parametrize("name", ["routing.db", "events.db"])
def test_a_truncated_database_stops_the_start(node, subscriber, name):
    queue_up(node, [subscriber], "persistent")
    node.stop()
    file = node.data / name
    os.truncate(file, file.stat().st_size // 2)
    damaged = file.read_bytes()

    command = [program(), "serve", "--data", node.data, "--listen", "127.0.0.1:0"]
    done = subprocess.run(
        command, env=node.environment, capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode == 1 and f"{name} is corrupt" in done.stderr
    assert file.read_bytes() == damaged


@pytest.mark.parametrize("harm", ["deleted", "truncated"])
def test_a_harmed_token_and_lock_are_made_again(node, subscriber, harm):
    queue_up(node, [subscriber], "durable")
    node.kill()
    for file in node.data / "admin.token", node.data / "lock":
        file.unlink() if harm == "deleted" else os.truncate(file, 5)

    node.start()
    assert "admin.token held no valid token" in node.log and "corrupt" not in node.log
    assert (node.data / "lock").read_text().startswith(node.url)
    expect_delivered(node, [subscriber], LINES, dropped=0)
