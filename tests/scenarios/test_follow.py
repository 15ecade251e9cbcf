"""signalbox publish --follow: each line once, through rotations, restarts and crashes."""

import contextlib
import hashlib
import json
import signal
import urllib.parse

import pytest

from harness import PATIENCE, Wire, wait_for
from harness.follower import Log, append


@pytest.fixture
def log(node, subscriber, tmp_path):
    return Log(node, subscriber, tmp_path / "logs")


@pytest.fixture
def deaf_wire(node):
    """Leads to the node, and loses the answers to publishes until it is restored."""

    def target():
        url = urllib.parse.urlsplit(node.url)
        return url.hostname, url.port

    with contextlib.closing(Wire(target)) as wire:
        wire.deafen(b"/topics/")
        yield wire


def test_it_waits_for_the_file_and_for_the_end_of_a_line(log):
    log.follow("--from-end")
    assert "waiting for" in log.follower.stderr.readline()
    log.write("one\ntw")
    log.expect("one")
    assert log.stop(signal.SIGINT) == ""
    log.write("o\n")
    log.follow("--from-end")
    log.expect("one", "two")


def test_from_end_skips_whole_lines_and_utf16_is_resumed(log):
    log.write("old 😀\r\nhal".encode("utf-16"))
    log.follow("--from-end")
    wait_for(log.saved, "the state file")
    log.write("f é\r\n".encode("utf-16-le"))
    log.expect("half é")
    log.stop(signal.SIGKILL)
    log.write("more\r\n".encode("utf-16-le"))
    log.follow()
    log.expect("half é", "more")


def test_a_renamed_file_is_finished_first(log):
    log.write("before the first start\n", ".1")
    log.write("one\n")
    log.follow()
    log.expect("one")
    log.rotate()
    log.write("late\n", ".1")
    log.expect("one", "late")
    log.write("unfinished", ".1")
    log.write("new\n")
    log.expect("one", "late", "unfinished", "new")

    log.write("too late\n", ".1")
    log.rotate(copy=True)
    log.write("newer\n")
    log.expect("one", "late", "unfinished", "new", "too late", "newer")
    assert log.stop() == log.copytruncate_notice


@pytest.mark.parametrize("copies", [(False, False, False), (True, True, True), (True, False, True)])
@pytest.mark.parametrize("down", [False, True])
def test_rotations_that_it_did_not_see_lose_nothing(log, copies, down):
    log.write("one\n")
    log.follow()
    log.expect("one")
    log.stop(signal.SIGKILL) if down else log.follower.send_signal(signal.SIGSTOP)
    for line, copy in zip(["two", "three", "four"], copies):
        log.let_the_file_clock_tick()
        log.write(f"{line}\n")
        log.rotate(copy)
    log.write("longer than the file was\n")
    log.follow() if down else log.follower.send_signal(signal.SIGCONT)
    log.expect("one", "two", "three", "four", "longer than the file was")
    assert log.stop() == (log.copytruncate_notice if all(copies) else "")


def test_an_empty_file_that_was_filled_copied_and_truncated_loses_nothing(log):
    log.write("")
    log.follow()
    wait_for(log.saved, "the state file")
    log.stop()
    log.write("one\n")
    log.rotate(copy=True)
    log.write("two\n")
    log.follow()
    log.expect("one", "two")


def test_bad_lines_are_named_and_kept_beneath_the_path(log, subscriber):
    long = "x" * (1 << 20)
    log.write(f'1\n\n{{"a":\n2\n{long}tail\n3\n')
    log.follow("--type", "ndjson")
    log.expect("1", '{"a":', "2", long, "tail", "3")
    bad = [event.subject == "logs/malformed" for event in subscriber.events]
    assert bad == [False, True, False, True, True, False]
    error = log.stop()
    assert "line 3: malformed JSON" in error and "line 5: an event may have at most" in error


def test_the_batch_in_flight_goes_again_whatever_becomes_of_the_file(log, make_subscriber):
    mock = make_subscriber(answer=503)
    log.write("<one/>\n")
    for ending in signal.SIGKILL, signal.SIGTERM:
        posts = len(mock.posts)
        log.follow("--url", mock.url)
        mock.wait_for_posts(posts + 1)
        log.stop(ending)
        log.path.write_text("two\n")
    assert {(post.headers["Idempotency-Key"], post.body) for post in mock.posts} == {
        (log.saved()["sending"]["key"], b"<one/>\n")
    }
    log.follow()
    log.expect("<one/>", "two")


def test_a_lost_answer_stores_nothing_twice(log, node, deaf_wire):
    log.write("one\ntwo\n")
    publish = node.spawn("publish", "logs", log.path, "--url", deaf_wire.url)
    wait_for(lambda: deaf_wire.swallowed, "the answer to be lost")
    deaf_wire.cut()
    assert "trying again" in publish.stderr.readline()
    deaf_wire.restore()
    assert publish.communicate(timeout=PATIENCE)[0] == "accepted 2 events, durable\n"
    node.publish("logs", "last")
    wait_for(lambda: "last" in log.subscriber.texts, "the last event")
    assert log.subscriber.texts == ["one", "two", "last"]


@pytest.mark.parametrize("flags", [[], ["--priority", "high"]])
def test_a_crash_of_both_before_the_answer_stores_nothing_twice(log, node, deaf_wire, flags):
    log.write("one\ntwo\n")
    log.follow("--url", deaf_wire.url)
    wait_for(lambda: deaf_wire.swallowed, "the answer to be lost")
    log.stop(signal.SIGKILL)
    node.restart(kill=True)
    log.write("three\n")
    log.follow(*flags)
    wait_for(lambda: {"two", "three"} <= set(log.subscriber.texts), "every line")
    assert node.topic("logs")["accepted"] == 1  # Since it started.
    assert ("is not sent again" in log.stop()) == bool(flags)


def test_a_refusal_ends_it_and_loses_nothing(log, node):
    log.write("one\n")
    error = node.run(*log.arguments(), token=node.create_principal("outsider"), expect=1).stderr
    assert "the next start goes on from line 1" in error
    log.follow()
    log.expect("one")


def test_a_state_file_serves_one_follower_and_one_log(log, node):
    log.write("one\n")
    log.follow()
    log.expect("one")
    assert "another follower" in node.run(*log.arguments(), expect=1).stderr
    log.stop()

    other = "publish", "logs", log.beside("2"), "--follow", "--state-file", log.state
    assert f"is for {log.path}" in node.run(*other, expect=1).stderr
    for contents, cause in [('{"format":3}\n', "has format 3"), ("notes\n", "corrupt")]:
        log.state.write_text(contents)
        assert cause in node.run(*log.arguments(), expect=1).stderr
        assert log.state.read_text() == contents


def test_the_state_is_kept_for_the_user_by_default(log, node, subscriber):
    for count, spelling in enumerate([log.path, f"{log.path.parent}/../logs/app.log"], 1):
        log.write(f"{count}\n")
        log.follower = node.spawn("publish", "logs", spelling, "--follow")
        subscriber.wait_for_events(count)
        (log.state,) = node.folder.parent.glob("home/state/signalbox/follow/app.log-" + "?" * 16)
        log.expect(*["1", "2"][:count])
        log.stop()


def test_follow_says_what_it_cannot_do(log, node):
    log.path.with_name("a.xml").write_text("<a/>\n")
    for arguments, status, cause in [
        (["--follow"], 2, "one file"),
        ([log.path, "--from-end"], 2, "need --follow"),
        ([log.path, "--follow", "--type=json"], 2, "ndjson or text"),
        ([log.path.with_name("a.xml"), "--follow"], 1, "looks like XML"),
        ([log.path.parent, "--follow"], 1, "not a regular file"),
        ([log.path / "absent" / "file", "--follow"], 1, "cannot find the folder"),
    ]:
        assert cause in node.run("publish", "logs", *arguments, expect=status).stderr


def stored(file, text):
    """The state file of a follower that has read `text`, which is all that the file holds."""
    status = file.stat()
    time = status.st_mtime_ns - 1
    read = {
        "inode": status.st_ino,
        "offset": len(text),
        "lines": text.count("\n"),
        "mid_line": False,
        "encoding": 1,
        "line_end": 1,
        "digest": hashlib.sha256(text.encode()).hexdigest(),
        "horizon": {"made": time, "written": time, "left": 0},
    }
    state = {"format": 1, "file": str(file), "type": "text", "read": read, "sending": None}
    return json.dumps(state) + "\n"


def test_a_state_file_of_stored_is_gone_on_from(log):
    log.write("published long ago\n", ".1")
    log.let_the_file_clock_tick()
    log.write("published\n")
    log.state.write_text(stored(log.path, "published\n"))
    log.write("one\n")
    log.rotate()
    log.write("two\n")
    log.follow()
    log.expect("one", "two")
    assert log.stop() == ""


def test_the_users_state_file_of_stored_is_found_through_a_link(log, node, subscriber):
    real, link = log.path, log.path.parent.with_name("current")
    link.symlink_to(real.parent)
    append(real, "published\n")
    name = "app.log-" + hashlib.sha256(f"{real}\nlogs".encode()).hexdigest()[:16]
    append(node.folder.parent / "home/state/signalbox/follow" / name, stored(real, "published\n"))
    append(real, "one\n")
    node.spawn("publish", "logs", link / "app.log", "--follow")
    subscriber.wait_for_events(1)
    assert subscriber.texts == ["one"]
