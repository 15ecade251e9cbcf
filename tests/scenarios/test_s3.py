"""s3://BUCKET/PREFIX, on a real MinIO, read back by zstdcat and by a real DuckDB."""

import base64
import contextlib
import itertools
import json
import random
import subprocess
import time

import pytest

from harness import Wire, is_sanitized, numbered, peak_memory, wait_for
from harness.evidence import manifests, verify
from harness.minio import CREDENTIAL, Minio, duckdb
from harness.tls import Authority

BUCKETS = (f"bucket-{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def minio():
    """A test that stops it must start it again."""
    with contextlib.closing(Minio()) as server:
        yield server


class Lake:
    """A new bucket, which the node reaches through a wire."""

    def __init__(self, to, minio):
        self.to, self.node, self.minio, self.bucket = to, to.node, minio, next(BUCKETS)
        self.wire = to.enter_context(contextlib.closing(Wire(lambda: minio.address)))

        # With Object Lock, which makes a store stricter.
        self.flags = minio.create_bucket(
            self.bucket, "-H", "x-amz-bucket-object-lock-enabled: true"
        )

    def subscribe(self, name="sub", **options):
        options = {**self.flags, "endpoint": self.wire.url, "linger": "1s", **options}
        return self.to.subscribe(f"s3://{self.bucket}/logs/site=a", name, **options)

    def objects(self):
        return self.minio.objects(self.bucket)

    def download(self):
        return self.minio.download(self.bucket, self.node.folder / "copy") / "logs/site=a"

    def read(self):
        """The payloads of every object, sorted, once the copy has passed `verify`."""
        folder = self.download()
        files = list(folder.glob("dt=*/hour=*/*"))
        assert verify(self.node, folder)["files"] == len(files)
        lines = subprocess.run(["zstdcat", *files], capture_output=True, check=True).stdout
        return sorted(json.loads(line)["data"] for line in lines.splitlines())


@pytest.fixture
def lake(to, minio):
    return Lake(to, minio)


def noise(count, size, seed=1):
    """Lines that hardly compress."""
    source = random.Random(seed)
    return [base64.b64encode(source.randbytes(size * 3 // 4)).decode() for _ in range(count)]


def test_routine_events_fill_one_object_and_an_urgent_one_does_not_wait_for_it(lake):
    node = lake.node
    lake.subscribe(linger="1h")
    for start in range(0, 3000, 500):
        node.publish("auth", numbered(500, start=start))
    node.publish("auth", "alarm", priority="high")
    node.wait_for_subscription(delivered=1, queued=3000, state="healthy")
    assert lake.read() == ["alarm"]

    node.run("subscription", "set", "sub", "--linger", "30m", "--compression", "gzip")
    node.wait_for_subscription(delivered=3001)
    rows = duckdb(
        f"""SELECT count(*) AS events, count(DISTINCT id) AS ids, any_value(site) AS site,
                   count(*) FILTER (dt = time::DATE AND hour::INT = hour(time)) AS filed
            FROM read_ndjson('{lake.download()}/dt=*/*/*', hive_partitioning = true,
                             columns = {{id: 'VARCHAR', time: 'TIMESTAMP', data: 'JSON'}})"""
    )
    assert rows == [{"events": 3001, "ids": 3001, "site": "a", "filed": 3001}]
    guessed = duckdb(f"SELECT count(data) AS events FROM read_json('{lake.download()}/**/*.nd*')")
    assert guessed == [{"events": 3001}]
    hours = {key.rsplit("/", 1)[0] for key in lake.objects()}
    assert len(lake.objects()) <= 1 + len(hours)

    shown = node.run("subscription", "show", "sub").stdout + node.run("export").stdout + node.log
    assert f"s3://{lake.bucket}/logs/site=a" in shown and CREDENTIAL.split(":", 1)[1] not in shown


def test_an_object_goes_when_it_is_full_or_a_quota_needs_the_space(lake):
    node = lake.node
    lake.subscribe(linger="1h", object_size="64KiB")
    lines = noise(100, 1000)
    node.publish("auth", lines)
    assert 0 < wait_for(lambda: node.subscription()["delivered"], "a full object") < 100

    node.run("subscription", "set", "sub", "--object-size", "")
    node.run("topic", "set", "auth", "--quota", "256KiB")
    for turn in range(2, 14):
        lines += noise(40, 1000, seed=turn)
        node.publish("auth", lines[-40:])
        wait_for(lambda: node.subscription()["queued"] < 40, "the queue to stay small")

    node.run("topic", "set", "auth", "--tier", "transient")
    node.run("subscription", "resume", "sub")
    node.wait_for_subscription(queued=0)
    node.publish("auth", "in memory at the stop")
    node.stop()
    assert lake.read() == sorted(lines + ["in memory at the stop"])


def test_memory_does_not_grow_with_the_object(lake):
    node = lake.node
    lake.subscribe(linger="1h", endpoint=lake.minio.url)
    lines = noise(128, 64000)
    for _ in range(8):
        node.publish("auth", lines)
    node.restart()
    before = peak_memory(node.process.pid)
    node.run("subscription", "set", "sub", "--linger", "1s")
    node.wait_for_subscription(delivered=1024)
    assert is_sanitized() or peak_memory(node.process.pid) - before < 24 << 20

    largest = max(file.stat().st_size for file in lake.download().glob("dt=*/*/*"))
    assert largest > 20 << 20 and lake.read() == sorted(lines * 8)


@pytest.mark.parametrize("crash", [False, True], ids=["retry", "crash"])
def test_a_lost_reply_at_any_step_repeats_no_event_and_keeps_the_chain(lake, crash):
    node, wire, sent = lake.node, lake.wire, []
    lake.subscribe(timeout="10m" if crash else "1s", object_size="1KiB", linger="1h")
    for step in b"x-amz-meta-signalbox", b".manifest HTTP", b"/latest HTTP":
        node.run("subscription", "pause", "sub")
        sent += numbered(20, start=len(sent))
        node.publish("auth", sent[-20:])
        wire.swallowed = 0
        wire.deafen(step)
        node.run("subscription", "resume", "sub")
        wait_for(lambda: wire.swallowed, "a reply to be lost")

        # The next try would cut its objects elsewhere.
        if crash:
            node.kill()
            wire.restore()
            node.start()
        else:
            wait_for(lambda: "timed out" in node.subscription()["last_error"], "the time-out")
            wire.restore()
        node.run("subscription", "set", "sub", "--object-size", f"{len(sent) * 100}B")
        node.wait_for_subscription(queued=0, dropped=0, dead_lettered=0)
    assert lake.read() == sorted(sent)


@pytest.mark.parametrize("tier", ["transient", "durable"])
def test_an_object_whose_events_were_lost_or_purged_does_not_look_forged(lake, tier):
    node = lake.node
    node.run("topic", "set", "auth", "--tier", tier)
    lake.subscribe()
    lake.to.test()
    lake.wire.deafen(b"x-amz-meta-signalbox")
    node.publish("auth", "never sent again", priority="high")
    wait_for(lambda: len(lake.objects()) == 2, "the object to be stored")
    if tier == "durable":
        node.run("subscription", "pause", "sub")
        node.run("topic", "purge", "auth")
    node.kill()
    folder = lake.download()
    (note,) = verify(node, folder)["findings"]
    assert "is not in the chain" in note["text"]
    with open(folder / note["text"].split()[0], "ab") as changed:
        changed.write(b"\0")
    assert verify(node, folder, expect=1)["damage"]


def test_a_name_that_holds_other_events_is_not_overwritten(lake):
    node = lake.node
    node.run("topic", "set", "auth", "--retention", "1h")
    lake.subscribe()
    node.publish("auth", numbered(10))
    node.wait_for_subscription(delivered=10)
    node.run("replay", "sub", "--since", "1h")
    node.wait_for_subscription(delivered=20)
    assert lake.read() == sorted(numbered(10))

    node.run("subscription", "set", "sub", "--payload", "fields")
    first = lake.objects()
    node.run("replay", "sub", "--since", "1h")
    node.wait_for_subscription(delivered=30)
    assert verify(node, lake.download())["files"] == 2 * len(first)


def test_a_store_that_hangs_or_is_killed_loses_nothing_and_delays_no_other(lake):
    node, minio = lake.node, lake.minio
    lake.subscribe(timeout="1s", endpoint=minio.url)
    other = lake.to.add(name="other")
    with minio.frozen():
        node.publish("auth", "while frozen")
        assert "timed out" in node.wait_for_subscription(state="retrying", queued=1)["last_error"]
        other.wait_for_events(1)
    node.run("subscription", "set", "sub", "--timeout", "", "--endpoint", lake.wire.url)
    node.wait_for_subscription(delivered=1)

    lines = noise(40, 64000)
    lake.wire.rate, before = 200_000, lake.wire.up
    node.publish("auth", lines)
    wait_for(lambda: lake.wire.up > before + 100_000, "an upload to be under way")
    minio.kill()
    try:
        lake.wire.rate = None
        node.wait_for_subscription(state="retrying", queued=40)
        node.run("subscription", "pause", "sub")
    finally:
        minio.start()
    assert lake.read() == ["while frozen"]
    node.run("subscription", "resume", "sub")
    node.wait_for_subscription(delivered=41, dead_lettered=0)
    assert lake.read() == sorted(lines + ["while frozen"])


def test_a_refusal_keeps_the_events_and_names_the_fix(lake):
    node, to = lake.node, lake.to
    lake.subscribe(secret_file=to.file("wrong", "signalbox:wrong-secret"))
    node.publish("auth", numbered(3))
    status = node.wait_for_subscription(state="retrying", queued=3)
    assert "HTTP 403: SignatureDoesNotMatch" in status["last_error"]
    assert "correct the secret" in to.test(expect=1)["advice"]

    secret = ["--secret-file", lake.minio.secret_file]
    assert "--secret-file" in node.run("subscription", "set", "sub", "s3://none", expect=1).stderr
    node.run("subscription", "set", "sub", "s3://none", *secret)
    assert "create the bucket" in to.test(expect=1)["advice"]
    node.run("dead-letters", "bury", "sub")
    node.wait_for_subscription(dead_lettered=3, queued=0)

    node.run("subscription", "set", "sub", f"s3://{lake.bucket}/logs/site=a/", *secret)
    assert "manifest" in to.test()["steps"]["store"]
    node.run("dead-letters", "retry", "sub")
    node.wait_for_subscription(delivered=3, queued=0)
    assert set(numbered(3)) < set(lake.read())

    folder = lake.download()
    last = manifests(folder)[-1]
    (folder / json.loads(last.read_text().splitlines()[0])["file"]).unlink()
    last.unlink()
    assert "was removed" in verify(node, folder, expect=1)["damage"][0]


def test_a_store_is_reached_over_tls_with_temporary_credentials(to, tmp_path):
    node, authority = to.node, Authority(tmp_path / "ca")
    with contextlib.closing(Minio(authority=authority)) as store:
        lake = Lake(to, store)
        credential, token = store.assume_role()
        lake.subscribe(endpoint=store.url, secret_file=to.file("temporary", credential))
        lines = noise(40, 64000)
        node.publish("auth", lines)
        assert "certificate" in node.wait_for_subscription(state="retrying")["last_error"]

        node.run("subscription", "set", "sub", "--ca-file", authority.file)
        assert "--session-token-file" in to.test(expect=1)["advice"]
        change = ["subscription", "set", "sub", "--session-token-file"]
        assert "one word" in node.run(*change, to.file("bad", "a\nHost: b"), expect=1).stderr
        node.run(*change, to.file("token", token + "\n"))
        node.wait_for_subscription(delivered=40)
        assert lake.read() == sorted(lines)
    shown = node.run("subscription", "show", "sub").stdout + node.run("export").stdout + node.log
    assert token not in shown


def test_the_address_policy_applies(lake):
    node = lake.node
    lake.subscribe()
    node.arguments = ["--callback-deny", "127.0.0.0/8"]
    node.restart()
    lines = noise(60, 1000)
    node.publish("auth", lines)
    node.wait_for_subscription(state="retrying", queued=60)
    assert "callback-allow" in lake.to.test(expect=1)["advice"] and lake.wire.up == 0

    node.arguments = []
    node.restart().wait_for_subscription(delivered=60)
    assert lake.read() == sorted(lines)


def test_a_large_object_keeps_to_the_budget_and_urgent_events_pass_it(lake, subscriber):
    node, budget = lake.node, 20_000
    node.arguments = ["--bandwidth", str(budget)]
    node.restart().create_topic("alarms")
    node.subscribe("alarms|auth", subscriber, name="siem")
    lake.subscribe(linger="1h")
    lines = noise(1500, 1000)  # Over a minute of the budget, for each subscription.

    began = time.monotonic()
    node.publish("auth", lines)
    node.run("subscription", "resume", "sub")
    wait_for(lambda: lake.wire.up > budget and len(subscriber.texts) > 10, "both to move")
    node.publish("alarms", "intruder", priority="high")
    wait_for(lambda: "intruder" in subscriber.texts, "the urgent event")
    sent = lake.wire.up + sum(map(len, subscriber.texts))
    assert sent < budget * (time.monotonic() - began + 0.5)
    assert node.subscription()["delivered"] == 0

    # A pause ends the upload, and the store keeps nothing of it.
    before_pause = node.request("GET", "/metrics").body
    node.run("subscription", "pause", "sub")
    unsettled = b'sent_bytes_total{subscription="sub"} 0\n'
    assert unsettled in before_pause
    wait_for(lambda: unsettled not in node.request("GET", "/metrics").body, "the upload to end")
    node.run("subscription", "delete", "siem", "--discard")
    node.arguments = ["--bandwidth", "2MB"]
    node.restart()
    assert not [name for name in lake.objects() if "dt=" in name]
    node.run("subscription", "resume", "sub")
    node.wait_for_subscription(delivered=len(lines))
    assert lake.read() == sorted(lines)
    assert len(list(lake.download().glob("dt=*/*/*"))) <= 2  # An hour may have ended.
