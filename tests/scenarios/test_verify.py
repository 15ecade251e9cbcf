"""`signalbox verify` finds what is damaged, says what that costs, and changes nothing."""

import pytest
from harness import numbered
from harness.folders import contents, offline, place, pull, refusal, sqlite, verdict
from harness.stored import StoredTree


@pytest.fixture
def crashed(tmp_path, make_node):
    """A root as a power cut left it."""
    return StoredTree("sqlite", tmp_path / "fixture", make_node).root


def flip(path, text):
    data = bytearray(path.read_bytes())
    data[data.index(text)] ^= 1
    path.write_bytes(data)


def damage(found):
    return " | ".join(each["text"] for each in found["findings"] if each["damage"])


def test_a_crashed_folder_is_sound_with_what_only_its_logs_hold_and_no_byte_changes(crashed):
    before = contents(crashed.data)
    found = verdict(*place(crashed))
    assert contents(crashed.data) == before
    assert found["sound"] and not found["backup"] and found["lost"] == 0

    (crashed.data / "events.db-shm").unlink()
    assert verdict(*place(crashed)) == found
    (crashed.data / "events.db-wal").unlink()
    assert verdict(*place(crashed))["persistent_events"] < found["persistent_events"]
    assert f"{crashed.data} is sound" in offline("verify", "--data", f"{crashed.data}/").stdout


def test_a_running_node_and_a_folder_of_no_node_are_refused(node, tmp_path):
    assert "in use, by a running node" in refusal("verify", *place(node))
    assert "neither a node's data folder nor a backup" in refusal("verify", "--data", tmp_path)
    assert "signalbox-data: No such file" in refusal("verify", cwd=tmp_path)
    assert "not both" in offline("verify", tmp_path, *place(node), expect=2).stderr


def test_it_names_the_events_that_a_node_then_skips(make_node, postgres, database):
    node = make_node(database=database)
    node.create_topic("auth")
    node.run("subscribe", "auth", "pull", "--name", "sub")
    durable, persistent = numbered(3), numbered(9, start=10)
    for line in durable:
        node.publish("auth", line)
    node.publish("auth", persistent, priority="high", headers={"Idempotency-Key": "k"})
    node.restart().stop()
    sound = verdict(*place(node))

    def change(statement):
        postgres.sql(statement, database) if database else sqlite(events, statement)

    events = node.data / "events.db"
    ours = "log IN (SELECT log FROM sb_events WHERE sequence = 9 AND size < 200) AND sequence"
    change(f"UPDATE sb_events SET payload = 'forged' WHERE {ours} = 2")
    change(f"DELETE FROM sb_events WHERE {ours} IN (5, 6)")
    change("UPDATE sb_receipts SET receipt = 'forged'")
    (segment,) = [p for p in node.data.glob("durable/*.seg") if b"event 0" in p.read_bytes()]
    flip(segment, durable[1].encode())

    found = verdict(*place(node), expect=1)
    assert not found["sound"] and found["lost"] == 4
    assert found["persistent_events"] == sound["persistent_events"] - 3
    assert found["durable_events"] == sound["durable_events"] - 1
    for words in (
        "events 2 to 2 of",
        "events 5 to 6 of",
        "(topic auth)",
        "sb_receipts",
        segment.name,
    ):
        assert words in damage(found)
    assert "has lost 4 events" in refusal("verify", *place(node))
    if database:
        assert "PostgreSQL were not checked" in offline("verify", *place(node)[:2], expect=1).stdout

    lost = {durable[1], persistent[1], persistent[4], persistent[5]}
    assert set(pull(node.start(), "sub", 8)) == {*durable, *persistent} - lost


def test_an_entity_that_does_not_decode_is_named(crashed):
    sqlite(crashed.data / "routing.db", "UPDATE sb_entities SET body = '{' WHERE name = 'door'")
    found = damage(verdict(*place(crashed), expect=1))
    assert 'topic "door"' in found and "will not start" in found


@pytest.mark.parametrize("name", ["routing.db", "events.db"])
def test_a_database_that_is_scribbled_on_or_missing_is_named(crashed, name):
    path = crashed.data / name
    durable = verdict(*place(crashed))["durable_events"]
    sqlite(path, "PRAGMA wal_checkpoint(TRUNCATE)")
    data = path.read_bytes()
    for broken in data[:-4096] + b"\xff" * 4096, b"\xff" * len(data), b"", None:
        path.unlink() if broken is None else path.write_bytes(broken)
        found = verdict(*place(crashed), expect=1)
        assert name in damage(found) and found["durable_events"] == durable
