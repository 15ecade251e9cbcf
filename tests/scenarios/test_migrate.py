"""`signalbox migrate` moves a node from SQLite to PostgreSQL, whole or not at all."""

import itertools
import os
import shutil
import signal

import pytest
from harness.folders import contents, offline, place, pull, refusal, sqlite, verdict
from harness.stored import StoredTree

# The system calls at which a move is killed, and how far apart.
STRIDES = {"fsync": 5, "sendto": 90}
if "SIGNALBOX_EVERY_STEP" in os.environ:
    STRIDES = dict.fromkeys([*STRIDES, "unlink", "fdatasync", "rename", "pwrite64"], 1)


@pytest.fixture
def old(tmp_path, make_node):
    return StoredTree("sqlite", tmp_path / "fixture", make_node)


def test_a_root_and_a_child_move_with_all_that_they_hold(old, postgres):
    for node in old.nodes.values():
        node.database = postgres.create_database()
        assert "to PostgreSQL" in offline("migrate", *place(node)).stdout
        assert not [*node.data.glob("events.db*"), *node.data.glob("migrating*")]
        assert "on that database already" in offline("migrate", *place(node)).stdout
    assert "--database" in refusal("serve", "--data", old.root.data, "--listen", "127.0.0.1:0")
    old.assert_whole()


def test_a_backlog_of_many_pages_moves_and_comes_back_by_a_backup(make_node, postgres, tmp_path):
    node = make_node()
    node.create_topic("auth")
    node.publish("auth", ["small"] * 9000, priority="high")
    node.publish("auth", [letter * 900_000 for letter in "abcdefghijkl"], priority="high")
    node.stop()
    rows = sqlite(node.data / "events.db", "SELECT * FROM sb_events ORDER BY log, sequence")
    node.database = postgres.create_database()
    offline("migrate", *place(node))
    offline("backup", tmp_path / "backup", *place(node))
    copied = sqlite(tmp_path / "backup/events.db", "SELECT * FROM sb_events ORDER BY log, sequence")
    assert len(rows) >= 9012 and copied == rows


def test_a_running_node_and_a_database_that_is_taken_are_refused(old, make_node, postgres):
    other = make_node(database=postgres.create_database())
    data, before = ["--data", old.root.data], verdict(*place(old.root))
    assert "in use, by a running node" in refusal("migrate", *place(other))
    assert "another node is using" in refusal("migrate", *data, "--database", other.database)
    other.stop()
    assert "is not empty" in refusal("migrate", *data, "--database", other.database)
    absent = other.database.replace("/test", "/absent")
    assert "does not exist" in refusal("migrate", *data, "--database", absent)
    assert "on PostgreSQL already" in refusal("migrate", "--data", other.data, "--database", absent)
    assert "--database is missing" in offline("migrate", *data, expect=2).stderr
    assert verdict(*place(old.root)) == before and "migrating" not in contents(old.root.data)
    other.start()


@pytest.mark.slow
def test_a_move_that_is_killed_at_any_step_is_finished_by_the_next(old, postgres, tmp_path):
    root, kept = old.root, tmp_path / "kept"
    shutil.copytree(root.data, kept)
    whole = verdict(*place(root))
    root.database = postgres.create_database()
    moved = []
    for call, stride in STRIDES.items():
        for number in itertools.count(stride, stride):
            shutil.rmtree(root.data)
            shutil.copytree(kept, root.data)
            postgres.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public", root.database)
            done = offline("migrate", *place(root), at=(call, number, "KILL"), expect=None)
            if done.returncode == 0:
                break
            assert done.returncode == -signal.SIGKILL
            moved.append("already" in offline("migrate", *place(root)).stdout)
            assert verdict(*place(root)) == whole and not list(root.data.glob("events.db*"))
    assert set(moved) == {False, True}
    print(len(moved), "kills")


def test_a_node_that_ran_again_after_an_interrupted_move_loses_nothing(old, postgres):
    root, database = old.root, postgres.create_database()
    command = ["migrate", *place(root), "--database", database]
    log = root.data / "routing.db-wal"  # So it is killed between its two commits.
    offline(*command, at=("pwrite64", 1, "KILL"), on=log, expect=-signal.SIGKILL)
    assert postgres.sql("SELECT count(*) FROM sb_events", database) != "0"
    root.start().publish("auth", "since", priority="high")
    root.stop()
    offline(*command)
    root.database = database
    assert "since" in pull(root.start(), "central", 7)
