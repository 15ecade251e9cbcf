"""A node that outlives its machine: processes that take turns on PostgreSQL, and its replicas."""

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest

from harness import Postgres, Publisher, numbered, program, under_load, wait_for

pytestmark = pytest.mark.slow


def generation(process):
    """None unless it is the active one."""
    reply = process.request("GET", "/generation", token=None)
    return int(reply.body) if reply.status == 200 else None


def wait_until_active(process):
    wait_for(lambda: generation(process), "it to take over")
    return process


@pytest.fixture
def make_process(make_node):
    """One process of a node. A standby has no token, so it is given the first one's."""

    def make(database, *arguments, beside=None):
        process = make_node("--failover", *arguments, database=database, start=False)
        process.token = beside and beside.token
        return process.start()

    return make


@pytest.fixture
def pair(make_process, postgres):
    """The active process of a root that has the topic `auth`, and its standby."""
    active = make_process(postgres.create_database())
    active.create_topic("auth")
    return active, make_process(active.database, beside=active)


@contextlib.contextmanager
def frozen(process):
    process.process.send_signal(signal.SIGSTOP)
    try:
        # Its other threads run on until one of them has taken the signal.
        os.waitid(os.P_PID, process.process.pid, os.WSTOPPED | os.WNOWAIT)
        yield
    finally:
        process.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def killed(process):
    process.kill()
    yield


def urls(*processes):
    return ",".join(process.url for process in processes)


def count_stored(server, url, path="auth"):
    return int(server.sql(f"SELECT count(*) FROM sb_stored_events WHERE path LIKE '{path}'", url))


def refusal_of(*arguments, folder):
    command = [program(), "serve", "--data", folder, "--listen", "127.0.0.1:0", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode != 0
    return done.stderr


class Feeder(contextlib.ExitStack):
    """`signalbox publish`, given lines without pause until the block ends."""

    def __init__(self, node, url, path, *flags):
        super().__init__()
        self.client = node.spawn("publish", path, "--url", url, *flags, stdin=subprocess.PIPE)
        self.path, self.lines, self.over = path, [], threading.Event()
        self.thread = threading.Thread(target=self.feed, daemon=True)
        self.thread.start()
        self.callback(self.finish)

    def feed(self):
        while not self.over.wait(0.02) and len(self.lines) < 50000:
            lines = numbered(5, start=len(self.lines))
            self.lines += lines
            self.client.stdin.write("".join(f"{line}\n" for line in lines))
            self.client.stdin.flush()

    def finish(self):
        self.over.set()
        self.thread.join()
        _, errors = self.client.communicate(timeout=60)
        assert self.client.returncode == 0, errors

    def arrived(self, subscriber):
        """{line: id}, in the order of first arrival. No line may have two ids."""
        ids = {}
        for event in subscriber.events:
            if event.subject == self.path:
                assert ids.setdefault(event.text, event.id) == event.id
        return ids


@pytest.mark.parametrize("mishap", [killed, frozen])
def test_standby_takes_over_under_load(pair, make_node, make_subscriber, postgres, mishap):
    old, new = pair
    at_root, at_child = make_subscriber(), make_subscriber()
    sensor = old.create_principal("sensor")
    old.run("topic", "set", "auth", "--publishers", "sensor")
    token_file = old.folder / "child.token"
    token_file.write_text(old.run("node", "add", "branch").stdout)
    (old.folder / "sensor.token").write_text(sensor)
    child = make_node("--parent", urls(new, old), "--token-file", token_file)
    child.wait_for_link(connected=True)
    old.subscribe("auth//.", at_root, name="up")
    old.subscribe("auth//.", at_child, name="down", home="branch")
    wait_for(lambda: child.publish("auth", "x", token=sensor, expect=None).status == 202)

    with contextlib.ExitStack() as stack:
        feeders = [
            stack.enter_context(
                Feeder(old, *arguments, "--token-file", old.folder / "sensor.token")
            )
            for arguments in [
                (urls(old, new), "auth/normal"),
                (urls(new, old), "auth/high", "--priority", "high"),
                (child.url, "auth/branch"),
            ]
        ]
        ends = [(feeder, end) for feeder in feeders for end in (at_root, at_child)]
        wait_for(lambda: all(len(feeder.arrived(end)) > 20 for feeder, end in ends))

        with mishap(old):
            began = time.monotonic()
            wait_until_active(new)
            print(f"the standby served after {time.monotonic() - began:.1f} s")
            later = {feeder: numbered(1, len(feeder.lines) + 5)[0] for feeder in feeders}
            wait_for(lambda: all(later[feeder] in feeder.arrived(end) for feeder, end in ends))
            print(f"every flow had resumed after {time.monotonic() - began:.1f} s")

    wait_for(lambda: all(len(feeder.arrived(end)) == len(feeder.lines) for feeder, end in ends))
    for feeder, end in ends:
        assert list(feeder.arrived(end)) == feeder.lines
    assert count_stored(postgres, old.database, "auth/%") == sum(len(f.lines) for f in feeders)
    assert len(at_child.events) == len({event.id for event in at_child.events})
    assert generation(new) == 2


def test_old_process_cannot_write_when_it_wakes(pair, postgres, subscriber):
    old, new = pair
    old.subscribe("auth", subscriber)
    links = [old.connect() for _ in range(3)]
    headers = {"Authorization": f"Bearer {old.token}", "Content-Type": "text/plain"}

    with frozen(old):
        for link, priority in zip(links, ["low", "normal", "high"]):
            link.request(
                "POST", "/topics/auth", "stale", {**headers, "Signalbox-Priority": priority}
            )
        wait_until_active(new)
        new.publish("auth", "fresh")
    for link in links:
        with contextlib.closing(link), contextlib.suppress(ConnectionError):
            assert link.getresponse().status == 503

    old.wait_for_log(f"standing by for the process at {new.url}")
    assert count_stored(postgres, old.database) == 1

    # It is a good standby, too.
    old.url = wait_for(lambda: old.urls_printed()[1:])[0]
    new.stop()
    wait_until_active(old).publish("auth", "last")
    wait_for(lambda: "last" in [event.text for event in subscriber.events])
    assert {event.text for event in subscriber.events} == {"fresh", "last"}


def test_fence_holds_against_a_process_that_believes_itself_active(pair, postgres):
    """Renewals go on succeeding, but whoever reads the lease finds a later holder."""
    old, standby = pair
    standby.stop()
    postgres.sql(
        "ALTER TABLE sb_failover RENAME TO lease;"
        "CREATE VIEW sb_failover AS TABLE lease UNION ALL SELECT 2, 0, 7, 'root', '';"
        "CREATE FUNCTION lie() RETURNS trigger AS 'BEGIN RETURN NEW; END' LANGUAGE plpgsql;"
        "CREATE TRIGGER lie INSTEAD OF UPDATE ON sb_failover FOR EACH ROW EXECUTE FUNCTION lie()",
        old.database,
    )
    postgres.sql("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory'")
    old.wait_for_log("closed to publishers: another process has taken over")
    assert generation(old) == 1
    old.publish("auth", "stale", expect=503)
    assert "another process has taken over" in old.run("topic", "create", "x", expect=1).stderr
    assert count_stored(postgres, old.database) == 0


def test_tail_follows_a_takeover(pair):
    old, new = pair
    tail = old.spawn("tail", "auth//.", "--url", urls(old, new))
    assert tail.stderr.readline() == "tailing auth//.\n"
    old.stop()
    assert "another process has taken over" in tail.stderr.readline()
    assert tail.stderr.readline() == "tailing auth//.\n"
    new.publish("auth", "after")
    assert tail.stdout.readline().endswith(" auth after\n")


def test_standby_says_what_it_is(pair):
    active, standby = pair
    standby.request("GET", "/healthz", expect=200)
    standby.request("GET", "/readyz", expect=503)
    assert standby.publish("auth", "x", expect=503).headers["Retry-After"] == "1"
    assert b"Fault" in standby.notify("<x/>", expect=503).body
    assert "standing by" in standby.run("status", expect=1).stderr
    assert standby.json("topic", "show", "auth", "--url", urls(standby, active))["name"] == "auth"
    assert f"standing by for the process at {active.url}" in standby.log

    standby.process.send_signal(signal.SIGHUP)
    standby.url = wait_for(lambda: standby.urls_printed()[1:])[0]
    assert (generation(active), generation(standby)) == (1, None)


def test_stop_is_not_forgotten_by_a_process_that_starts_again(pair):
    standby = pair[1]
    with frozen(standby):
        standby.process.send_signal(signal.SIGHUP)
        standby.process.terminate()
    standby.wait_for_exit()


def test_standby_that_cannot_serve_gives_the_lease_back(make_process, postgres):
    active = make_process(postgres.create_database())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listener = f"tcp://127.0.0.1:{taken.getsockname()[1]}/auth"
        unfit = make_process(active.database, "--syslog", listener, beside=active)
        active.stop()
        unfit.wait_for_log("cannot take over: syslog: cannot listen")
        wait_for(lambda: postgres.sql("SELECT holder FROM sb_failover", active.database) == "0")
    unfit.wait_for_log("syslog tcp://")


def test_urls_may_have_spaces_slashes_and_spare_commas(node):
    for text in ("{0}/, {0}/,", "{0}/,,{0}", " {0} , {0}/ , "):
        node.run("status", "--url", text.format(node.url))


def test_successor_has_all_that_the_node_kept(pair, make_subscriber):
    old, new = pair
    paused, named = make_subscriber(), make_subscriber(answer=503)
    old.subscribe("auth", paused, name="paused")
    old.subscribe("auth", named, name="named", tier="durable")
    old.run("subscription", "pause", "paused")
    key = {"Idempotency-Key": "once"}
    assert old.publish("auth", "normal", headers=key).headers["Signalbox-Tier"] == "persistent"
    assert old.publish("auth", "low", priority="low").headers["Signalbox-Tier"] == "transient"
    assert old.json("explain", "auth")["tier"] == "persistent"

    old.stop()
    wait_until_active(new).publish("auth", "normal", headers=key)
    assert new.subscription("paused")["state"] == "paused"
    named.answer = 200
    new.run("subscription", "resume", "paused")
    new.wait_for_subscription("paused", delivered=1, queued=0)
    new.wait_for_subscription("named", delivered=2, queued=0)
    assert [event.text for event in paused.events] == ["normal"]

    # Each folder's token is good, until one is emptied.
    own = (new.data / "admin.token").read_text().strip()
    assert own != old.token and new.run("status", token=own) and new.run("status", token=old.token)
    (new.data / "admin.token").write_text("")
    new.restart().run("status")
    new.run("status", token=old.token, expect=1)


def test_child_turns_to_failover_and_is_replaced_while_cut_off(
    tree, make_process, postgres, make_subscriber
):
    at_root, local = make_subscriber(), make_subscriber()
    old = tree.add("branch", database=postgres.create_database())
    tree.root.subscribe("auth", at_root, name="up")
    tree.root.subscribe("auth", local, name="here", home="branch")
    old.publish("auth", "first", token=tree.sensor)
    old.wait_for_subscription("here", delivered=1)
    wait_for(lambda: at_root.events)
    old.run("subscription", "pause", "here")
    tree.cut(old)
    old.publish("auth", "in files", token=tree.sensor)

    old.arguments.append("--failover")
    old.restart().publish("auth", "in the database", token=tree.sensor)
    new = make_process(old.database, *old.arguments[:-1], beside=old)
    old.stop()
    wait_until_active(new).publish("auth", "by the successor", token=tree.sensor)
    assert new.subscription("here")["state"] == "paused"
    new.run("subscription", "resume", "here")
    old.wire.restore()
    wait_for(lambda: len(at_root.events) == len(local.events) == 3)

    # What was in the old one's files waits for its next turn.
    old.start()
    new.stop()
    wait_for(lambda: len(at_root.events) == len(local.events) == 4)
    expected = ["first", "in the database", "by the successor", "in files"]
    assert [e.text for e in at_root.events] == [e.text for e in local.events] == expected


def test_child_that_alone_loses_the_database_gives_up_its_link(
    tree, make_process, postgres, make_subscriber, tmp_path
):
    """It cannot learn that it has been replaced, and its parent hears only one of a name."""
    at_root, at_child = make_subscriber(), make_subscriber()
    token_file = tmp_path / "child.token"
    token_file.write_text(tree.root.run("node", "add", "branch").stdout)
    joining = ["--parent", tree.root.url, "--token-file", token_file]
    url = postgres.create_database()
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        way = Path(short) / "way"
        way.symlink_to(postgres.folder)
        old = make_process(
            url.replace(postgres.folder, str(way)) + "&application_name=old", *joining
        )
        old.wait_for_link(connected=True)
        new = make_process(url, *joining, beside=old)
        tree.root.subscribe("auth/up", at_root, name="up")
        tree.root.subscribe("auth/down", at_child, name="down", home="branch")
        wait_for(lambda: old.publish("auth", "x", token=tree.sensor, expect=None).status == 202)
    postgres.sql(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'old'"
    )

    tree.root.publish("auth/down", "meanwhile")
    wait_until_active(new).publish("auth/up", "by the successor", token=tree.sensor)
    wait_for(lambda: at_root.events and at_child.events)
    assert [e.text for e in at_root.events + at_child.events] == ["by the successor", "meanwhile"]
    assert generation(old) is None and "starting again" not in old.log


def test_backlog_survives_a_return_from_failover(pair, make_node, make_subscriber, tmp_path):
    """A subscription that names the durable tier has its backlog in the persistent one."""
    active, subscriber = pair[0], make_subscriber()
    active.subscribe("auth", subscriber, tier="durable")
    active.publish("auth", "had")
    active.wait_for_subscription(delivered=1, queued=0)
    active.run("subscription", "pause", "sub")
    active.publish("auth", ["owed", "also owed"])
    active.stop()

    plain = make_node(start=False)
    active.run("backup", tmp_path / "backup", "--data", active.data, "--database", active.database)
    active.run("restore", tmp_path / "backup", "--data", plain.data)
    assert plain.start().restart().subscription()["queued"] == 2
    plain.run("subscription", "resume", "sub")
    plain.wait_for_subscription(delivered=2, queued=0)
    plain.restart().publish("auth", "new", priority="high")
    plain.wait_for_subscription(delivered=1, queued=0)
    assert [event.text for event in subscriber.events] == ["had", "owed", "also owed", "new"]


def test_publishers_are_refused_while_the_database_is_away(pair, postgres):
    active, standby = pair
    postgres.stop(crash=True)
    wait_for(lambda: active.publish("auth", "x", priority="low", expect=None).status == 503)
    active.request("GET", "/readyz", expect=503)
    wait_for(lambda: generation(active) is None)
    standby.restart().request("GET", "/readyz", expect=503)

    postgres.start()
    wait_for(lambda: active.publish("auth", "x", expect=None).status == 202)
    standby.wait_for_log("within reach again")
    assert (generation(active), generation(standby)) == (1, None)


def test_what_cannot_fail_over_is_refused(pair, make_node, postgres, tmp_path):
    shared = ["--database", pair[0].database]
    assert "failover needs a database" in refusal_of("--failover", folder=tmp_path / "a")
    assert "give --failover" in refusal_of(*shared, folder=tmp_path / "b")
    misnamed = refusal_of(*shared, "--failover", "--name", "other", folder=tmp_path / "c")
    assert 'belongs to node "root", and this is "other"' in misnamed
    mixed = "http://127.0.0.1:1,https://127.0.0.1:2"
    assert "must all be https://" in refusal_of("--parent", mixed, folder=tmp_path / "d")

    plain = make_node(database=postgres.create_database())
    taking = refusal_of("--database", plain.database, "--failover", folder=tmp_path / "e")
    assert "another node is using" in taking
    plain.restart().stop()
    assert "belongs to another node" in refusal_of(*shared, "--failover", folder=plain.data)


@pytest.fixture
def replicated():
    """A primary, its synchronous replica, and a URL that names both."""
    with contextlib.closing(Postgres()) as primary:
        url = primary.create_database()
        with contextlib.closing(Postgres(replica_of=primary)) as replica:
            state = "SELECT sync_state FROM pg_stat_replication"
            wait_for(lambda: primary.sql(state) == "sync")
            yield primary, replica, url.replace(
                primary.folder, f"{replica.folder},{primary.folder}"
            )


@pytest.mark.parametrize("flags", [[], ["--failover"]], ids=["ordinary", "failover"])
def test_replica_is_promoted_under_a_running_node(replicated, make_node, make_subscriber, flags):
    primary, replica, url = replicated
    node, subscriber = make_node(*flags, database=url), make_subscriber(answer=503)
    node.create_topic("auth")
    node.subscribe("auth//.", subscriber)
    high, normal = Publisher("auth/high", "high"), Publisher("auth/normal")

    def wait_for_more(publisher):
        goal = len(publisher.acknowledged) + 100
        wait_for(lambda: len(publisher.acknowledged) > goal, f"more on {publisher.path}")

    with under_load(node, [high, normal], answers=30):
        primary.stop(crash=True)
        node.wait_for_log("the persistent tier is closed")
        if not flags:
            wait_for_more(normal)
        replica.promote()
        wait_for_more(high)
        wait_for_more(normal)
        node.create_topic("later")
        assert "starting again" not in node.log
        node.kill()

    subscriber.answer = 200
    node.start()
    wait_for(lambda: generation(node) is not None)
    node.wait_for_subscription(queued=0)
    high.assert_all_arrived(subscriber.events)
    normal.assert_all_arrived(subscriber.events)


def test_renewal_that_is_given_up_leaves_no_session(make_process, postgres):
    """The lease's row stays locked while a commit waits for a replica, which may be for hours."""
    active = make_process(postgres.create_database())
    script = "BEGIN; UPDATE sb_failover SET beat = beat;\n"
    with subprocess.Popen(["psql", "-Xq", active.database], stdin=subprocess.PIPE) as blocker:
        blocker.stdin.write(script.encode())
        blocker.stdin.flush()
        waiting = "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        first = wait_for(lambda: postgres.sql(waiting))
        active.wait_for_log("the lease is out of reach")
        assert first not in postgres.sql(waiting).split()
    active.wait_for_log("within reach again")


def test_commit_that_no_replica_has_is_not_acknowledged(replicated, make_node):
    primary, replica, url = replicated
    primary.sql("ALTER ROLE signalbox SET client_min_messages = error")  # It hides the warning.
    node = make_node(database=url)
    node.create_topic("auth")
    replica.stop()
    waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    headers = {"Idempotency-Key": "once"}
    replies = []

    def publish():
        replies.append(node.publish("auth", "x", priority="high", headers=headers, expect=None))

    thread = threading.Thread(target=publish)
    thread.start()
    wait_for(lambda: primary.sql(f"SELECT pg_cancel_backend(pid) {waiting} AND query = 'COMMIT'"))
    thread.join()

    # The primary shows the event and its receipt, and still they must not count.
    assert count_stored(primary, url) == 1
    wait_for(lambda: primary.sql(f"SELECT pid {waiting} AND query LIKE 'UPDATE sb_events_schema%'"))
    publish()
    assert [reply.status for reply in replies] == [503, 503]

    replica.start()
    wait_for(lambda: publish() or replies[-1].status == 202)
    assert count_stored(primary, url) == 1
