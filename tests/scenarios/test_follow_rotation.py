"""However a log is written and rotated, each line is published once, or the gap is reported."""

import bz2
import gzip
import logging.handlers
import lzma
import mmap
import os
import shutil
import subprocess

import pytest

from harness import clock, wait_for
from harness.follower import Log, append

ABSENCES = ["frozen", "stopped"]


@pytest.fixture
def log(node, subscriber, tmp_path):
    return Log(node, subscriber, tmp_path / "logs")


def start(log, text="one"):
    log.write(f"{text}\n")
    log.follow()
    log.expect(text)


def compress(path, to=None):
    """As a logging library does it: the result has the time of now."""
    append(to or path.with_name(path.name + ".gz"), gzip.compress(path.read_bytes()))
    path.unlink()


def point(link, target):
    link.with_name("next").symlink_to(target)
    link.with_name("next").rename(link)


def logrotate(log, directives):
    settings = log.state.with_name("logrotate.conf")
    lines = [f"{log.path} {{", "rotate 9", *directives.split(", "), "}", ""]
    settings.write_text("\n".join(lines))
    settings.chmod(0o600)
    log.path.parent.chmod(0o700)
    log.let_the_file_clock_tick()
    command = [
        "/usr/sbin/logrotate",
        "--force",
        "--state",
        settings.with_suffix(".state"),
        settings,
    ]
    subprocess.run(command, check=True)
    log.let_the_file_clock_tick()


@pytest.mark.parametrize("absence", ABSENCES)
@pytest.mark.parametrize(
    "directives",
    [
        "create, compress",
        "nocreate, compress, delaycompress",
        "copytruncate, compress",
        "copy",
        "create, extension .log",
        "create, compress, compresscmd /usr/bin/zstd, compressext .zst",
        "create, compress, compresscmd /usr/bin/xz, compressext .xz",
        "copytruncate, compress, compresscmd /bin/bzip2, compressext .bz2",
        "create, olddir old, createolddir, compress",
        "copytruncate, olddir ../old, createolddir",
        "renamecopy, olddir old, createolddir",
    ],
)
def test_logrotate_loses_and_repeats_nothing(log, directives, absence):
    start(log)
    with log.absent(absence):
        for line in "two", "three", "four":
            log.write(f"{line}\n")
            logrotate(log, directives)
        log.write("five\n")
    lines = ["one", "two", "three", "four", "five"]
    log.expect(*lines)
    logrotate(log, directives)
    log.write("six\n")
    log.expect(*lines, "six")
    assert log.stop() == (log.copytruncate_notice if "copytruncate" in directives else "")


@pytest.mark.parametrize("absence", ABSENCES)
@pytest.mark.parametrize(
    "name",
    [
        "app-2026-01-0{}.log",
        "app.log.2026-01-0{}_08",
        "app.log-2026010{}.gz",
        "app-2026-01-0{}T08-00-00.000.log.gz",
        "app-{}.log",
        "2026-0{0}/app-0{0}-31-2026-1.log.gz",
    ],
)
def test_dated_and_numbered_names_are_read(log, name, absence):
    append(log.path.with_name("app-error.log"), "another log\n")
    first = "long enough to be known by " * 10
    start(log, first)
    with log.absent(absence):
        for number, line in enumerate(["two", "three", "four"], 1):
            log.write(f"{line}\n")
            rotated = log.path.parent / name.format(number).removesuffix(".gz")
            rotated.parent.mkdir(exist_ok=True)
            log.path.rename(rotated)
            if name.endswith(".gz"):
                compress(rotated)
            log.let_the_file_clock_tick()
        log.write("five\n")
    log.expect(first, "two", "three", "four", "five")
    assert log.stop() == ""


def test_other_logs_nearby_are_not_published(log):
    start(log)
    with log.absent("stopped"):
        for name in "app-2.log", "other/app.log", "other/app.log.1", "other/app.log.2":
            append(log.path.parent / name, "one\nanother log\n")
        log.path.unlink()
        log.write("two\n")
    log.expect("one", "two")
    assert "any lines after line 1 were not published" in log.stop()


def test_svlogds_files_are_read(log):
    log.path = log.path.with_name("current")
    start(log)
    with log.absent("stopped"):
        for number, line in enumerate(["two", "three"]):
            log.write(f"{line}\n")
            log.path.rename(log.path.with_name(f"@400000006b36a7f{number}0badcafe.s"))
        log.write("four\n")
    log.expect("one", "two", "three", "four")
    assert log.stop() == ""


def test_more_files_than_it_keeps_open_are_read_in_order(log):
    start(log, "line 0")
    handler = logging.handlers.RotatingFileHandler(log.path, maxBytes=1, backupCount=200)
    with log.absent("stopped"):
        for number in range(1, 150):
            handler.emit(logging.makeLogRecord({"msg": f"line {number}"}))
        handler.close()
    log.expect(*(f"line {number}" for number in range(150)))
    with log.absent("stopped"):
        log.write("last\n")
    log.expect(*(f"line {number}" for number in range(150)), "last")


@pytest.mark.parametrize("absence", ["running", "stopped"])
def test_a_link_to_the_folder_may_move(log, absence):
    releases = log.path.parent
    append(releases / "r1/app.log", "")
    point(releases / "current", "r1")
    log.path = releases / "current/app.log"
    start(log)
    with log.absent(absence):
        log.write("two\n")
        for release, line in ("r2", "three"), ("r3", "four"):
            log.let_the_file_clock_tick()
            append(releases / release / "app.log", f"{line}\n")
            point(releases / "current", release)
    log.expect("one", "two", "three", "four")

    # The old release is still running, and is then gone back to.
    with log.absent("stopped"):
        append(releases / "r1/app.log", "five\n")
        point(releases / "current", "r1")
    log.expect("one", "two", "three", "four", "five")
    assert log.stop() == ""


def test_a_link_that_may_have_led_elsewhere_meanwhile_is_reported(log):
    releases = log.path.parent
    append(releases / "red/app.log", "")
    point(releases / "current", "red")
    log.path = releases / "current/app.log"
    start(log)
    with log.absent("stopped"):
        log.let_the_file_clock_tick()
        append(releases / "green/app.log", "unknown\n")
        append(releases / "blue/app.log", "two\n")
        point(releases / "current", "blue")
    log.expect("one", "two")
    assert "green/app.log meanwhile, those lines were not published" in log.stop()


@pytest.mark.parametrize("absence", ABSENCES)
def test_a_containers_log_is_followed_through_its_link(log, absence):
    pod = log.path.parent.with_name("pods") / "web"
    append(pod / "0.log", "")
    point(log.path, pod / "0.log")
    start(log)
    with log.absent(absence):
        for stamp, line in ("20260131-080000", "two"), ("20260131-090000", "three"):
            append(pod / "0.log", f"{line}\n")
            (pod / "0.log").rename(pod / f"0.log.{stamp}")
            log.let_the_file_clock_tick()
        compress(pod / "0.log.20260131-080000")
        for restarts, line in enumerate(["four", "five", "six"]):
            append(pod / f"{restarts}.log", f"{line}\n")
            point(log.path, pod / f"{restarts}.log")
            log.let_the_file_clock_tick()
    log.expect("one", "two", "three", "four", "five", "six")
    assert log.stop() == ""


def test_a_writer_may_keep_a_file_that_is_rotated_and_deleted(log):
    log.write("before the first start\n", ".2")
    start(log)
    with open(log.path, "a", buffering=1) as writer:
        log.path.rename(log.beside(".1"))
        log.write("two\n")
        log.expect("one", "two")
        with log.absent("stopped"):
            writer.write("three\n")
        log.expect("one", "two", "three")
        compress(log.beside(".1"))
        writer.write("four\n")
        log.expect("one", "two", "three", "four")
    log.write("five\n", ".2")
    log.expect("one", "two", "three", "four", "five")
    assert log.stop() == ""


def test_a_deleted_file_is_read_for_as_long_as_its_writer_has_it_open(log):
    clock.skip_unless_possible()
    later = {"LD_PRELOAD": str(clock.LIBRARY), "FAKETIME": "+1h", "NO_FAKE_STAT": "1"}
    log.write("one\n")
    log.follow(env={**later, "FAKETIME_DONT_FAKE_MONOTONIC": "1"})
    log.expect("one")
    lines = ["one"]
    with open(log.path, "a", buffering=1) as writer:
        log.path.unlink()
        for line in "two", "three", "four":  # Each is a scan that could close the old file.
            lines.append(line)
            log.write(f"{line}\n")
            log.expect(*lines)
        writer.write("five\n")
        log.expect(*lines, "five")
    log.stop()


def test_a_deleted_file_is_found_again_through_its_writer(log):
    start(log)
    with open(log.path, "a", buffering=1) as writer:
        with log.absent("stopped"):
            log.path.rename(log.beside(".1"))
            compress(log.beside(".1"))
            writer.write("two\n")
            log.let_the_file_clock_tick()
            log.write("three\n")
        log.expect("one", "two", "three")
        assert "app.log.1 is deleted, but another process still has it open" in log.stop()
        writer.write("four\n")
        log.follow()
        log.expect("one", "two", "three", "four")
    assert log.stop() == ""


def test_lines_read_between_the_copy_and_the_truncation_repeat_nothing(log):
    start(log)
    log.let_the_file_clock_tick()
    shutil.copyfile(log.path, log.beside(".1"))
    log.write("two\n")
    log.expect("one", "two")
    log.path.write_text("three\n")
    log.expect("one", "two", "three")
    assert log.stop() == log.copytruncate_notice

    log.follow()
    log.rotate(copy=True)
    log.write("four\n")
    log.expect("one", "two", "three", "four")
    assert log.stop() == ""


@pytest.mark.parametrize("absence", ["running", "stopped"])
def test_a_file_that_is_rewritten_with_the_same_bytes_is_reported(log, absence):
    start(log)
    with log.absent(absence), open(log.path, "r+") as file:
        log.let_the_file_clock_tick()
        file.write("one\n")
    assert "if it was rewritten with the same lines" in log.next_warning()
    log.write("two\n")
    log.expect("one", "two")
    assert log.stop() == ""


@pytest.mark.parametrize(
    "olddir, lines, warning",
    [
        ("old", ["one", "two", "three"], "rotated by copying and truncating"),
        ("../old", ["three"], "old/app.log.2.gz may be a rotated file"),
        ("../far/away", ["three"], "is empty, and no copy of it was found"),
    ],
    ids=["below", "beside", "out-of-sight"],
)
def test_an_empty_log_may_be_filled_and_copied_to_a_new_folder(log, olddir, lines, warning):
    (log.path.parent / olddir).mkdir(parents=True)
    log.write("")
    log.follow()
    wait_for(log.saved, "the state file")
    with log.absent("stopped"):
        for line in "one", "two":
            log.let_the_file_clock_tick()
            log.write(f"{line}\n")
            logrotate(log, f"copytruncate, compress, olddir {olddir}")
    assert warning in log.next_warning()
    log.write("three\n")
    log.expect(*lines)


@pytest.mark.parametrize("directives", ["create", "create, compress", "copytruncate"])
def test_files_with_the_same_text_are_each_read(log, directives):
    start(log, "done")
    with log.absent("stopped"):
        for _ in range(3):
            logrotate(log, directives)
            log.write("done\n")
    log.subscriber.wait_for_events(4)
    log.write("last\n")
    log.expect("done", "done", "done", "done", "last")
    assert "rewritten" not in log.stop()


def test_a_file_that_grows_back_with_the_same_end_is_read_again(log):
    long = "x" * 5000
    start(log, "a" + long)
    with log.absent("frozen"):
        log.path.write_text(f"b{long}\nmore\n")
    log.expect("a" + long, "b" + long, "more")
    assert "any lines after line 1 were not published" in log.stop()


def test_a_file_that_is_mapped_into_memory_is_read_as_it_is_filled(log):
    log.write(bytes(1 << 20))
    with open(log.path, "r+b") as file, mmap.mmap(file.fileno(), 0) as region:
        region.write(b"one\ntw")
        log.follow()
        log.expect("one")
        region.write(b"o\nthree\n")
        log.expect("one", "two", "three")
    assert log.stop() == ""


@pytest.mark.parametrize("extension, module", [("gz", gzip), ("xz", lzma), ("bz2", bz2)])
def test_a_long_compressed_file_is_gone_on_with_in_its_middle(log, extension, module):
    lines = [f"{number:04} {'x' * 9000}" for number in range(1100)]
    start(log, lines[0])
    with log.absent("stopped"):
        for stream in lines[:700], lines[700:]:  # As parallel compressors write them.
            text = "".join(f"{line}\n" for line in stream)
            log.write(module.compress(text.encode()), f".1.{extension}")
        log.path.unlink()
        log.write("")
    log.expect(*lines)
    assert log.stop() == ""


@pytest.mark.parametrize(
    "name, contents, warning",
    [
        (".1.lz4", b"\4\x22M\x18lost", "app.log.1.lz4 may hold lines that were not published"),
        (".1.xz", lzma.compress(b"lost\n")[:20], "app.log.1.xz is damaged or cut short"),
        (".1.bz2", bz2.compress(b"lost\n")[:20], "app.log.1.bz2 is damaged or cut short"),
        (".1.gz", gzip.compress(b"lost\n")[:10], "app.log.1.gz is damaged or cut short"),
        (".Tuesday", b"lost\n", "app.log.Tuesday may be a rotated file"),
    ],
    ids=["lz4", "damaged-xz", "damaged-bzip2", "damaged-gzip", "unknown-name"],
)
def test_a_file_that_is_not_read_is_named(log, name, contents, warning):
    start(log)
    with log.absent("stopped"):
        log.path.rename(log.beside(".Monday"))
        log.let_the_file_clock_tick()
        log.write(contents, name)
        log.write("two\n")
    assert warning in log.next_warning()
    log.expect("one", "two")


@pytest.mark.parametrize("absence", ABSENCES)
def test_files_that_came_and_went_unseen_are_reported(log, absence):
    start(log)
    with log.absent(absence):
        for line in "two", "lost", "three":
            log.write(f"{line}\n")
            log.let_the_file_clock_tick()
            os.replace(log.path, log.beside(".1"))
        log.write("four\n")
    log.expect("one", *["two"][: absence == "frozen"], "three", "four")
    assert "not published" in log.stop()


def test_a_new_file_with_an_old_time_is_reported(log):
    start(log)
    with log.absent("stopped"):
        log.write("restored\n", ".7")
        os.utime(log.beside(".7"), (0, 0))
        log.write("two\n")
    log.expect("one", "two")
    assert "app.log.7 is a new file, but its time is that of old lines" in log.stop()


def test_lines_read_from_a_deleted_file_repeat_nothing_after_a_restart(log):
    first = "long enough to be known by " * 10
    start(log, first)
    with open(log.path, "a", buffering=1) as writer:
        compress(log.path, log.beside(".1.gz"))
        log.write("")
        writer.write("two\n")
        log.expect(first, "two")
    with log.absent("stopped"):
        log.write("three\n")
    log.expect(first, "two", "three")


@pytest.mark.parametrize("absence", ABSENCES)
def test_a_hard_link_to_the_latest_file_may_move(log, absence):
    def begin_day(day, line):
        log.let_the_file_clock_tick()
        append(log.path.with_name(f"access.2026010{day}"), f"{line}\n")
        log.path.unlink(missing_ok=True)
        os.link(log.path.with_name(f"access.2026010{day}"), log.path)

    begin_day(1, "before the first start")
    begin_day(2, "one")
    log.follow()
    log.expect("one")
    with log.absent(absence):
        begin_day(3, "two")
        begin_day(4, "three")
    log.expect("one", "two", "three")
    with log.absent("stopped"):
        begin_day(5, "four")
    log.expect("one", "two", "three", "four")


def test_a_program_may_write_straight_to_dated_names(log):
    first, second = (log.path.with_name(f"app-2026-01-0{day}.log") for day in (1, 2))
    log.follow()
    wait_for(log.saved, "the state file")
    append(first, "one\ntw")
    log.expect("one")
    append(first, "o\n")
    log.let_the_file_clock_tick()
    append(second, "three\n")
    log.expect("one", "two", "three")
    log.stop()

    log.state.unlink()
    log.path = second
    log.follow()
    log.subscriber.wait_for_events(4)
    assert "give the name without its date" in log.stop()


def test_the_folder_may_be_removed_and_made_again(log):
    start(log)
    shutil.rmtree(log.path.parent)
    log.write("two\n")
    log.expect("one", "two")
