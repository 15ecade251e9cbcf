"""The node and its database: outages, second nodes, mismatched folders and lost tokens."""

import shutil
import subprocess

import pytest

from harness import PATIENCE, Publisher, program, under_load, wait_for


@pytest.fixture
def node(make_node, postgres):
    """On PostgreSQL, with the topic auth."""
    node = make_node(database=postgres.create_database())
    node.create_topic("auth")
    return node


def wait_for_persistent_tier(node):
    wait_for(lambda: node.status()["tiers"]["persistent"]["available"], "the persistent tier")


def refusal_to_start(node, database):
    """Starts a process on the node's folder, which must fail. Returns what it said."""
    command = [program(), "serve", "--data", node.data, "--listen", "127.0.0.1:0"]
    command += ["--database", database] if database else []
    done = subprocess.run(
        command, env=node.environment, capture_output=True, text=True, timeout=PATIENCE
    )
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    return done.stderr


def topic_names(node):
    return [topic["name"] for topic in node.json("topic", "list")]


@pytest.mark.parametrize("crash", [False, True], ids=["stopped", "crashed"])
def test_other_tiers_carry_on_until_postgresql_returns(node, postgres, make_subscriber, crash):
    live, late = make_subscriber(), make_subscriber(dead=True)
    node.subscribe("auth/live", live, name="live")
    node.subscribe("auth/late", late, name="late")
    node.publish("auth/late", ["before 1", "before 2"], priority="high")

    postgres.stop(crash)
    refused = node.publish("auth/late", "refused", priority="high", expect=503)
    assert int(refused.headers["Retry-After"]) > 0
    node.publish("auth/live", "low", priority="low")
    node.publish("auth/live", "normal")
    live.wait_for_events(2)
    assert sorted(live.texts) == ["low", "normal"]
    tier = node.status()["tiers"]["persistent"]
    assert not tier["available"] and "PostgreSQL" in tier["error"]
    assert "cannot be changed" in node.run("topic", "create", "door", expect=1).stderr

    postgres.start()
    node.create_topic("door")
    wait_for_persistent_tier(node)
    node.publish("auth/late", "after", priority="high")
    late.revive()
    late.wait_for_events(3)
    node.wait_for_subscription("late", queued=0, dropped=0)
    assert late.texts == ["before 1", "before 2", "after"]


def test_the_log_reports_no_recovery_while_a_tier_is_still_down(node, postgres, subscriber):
    node.subscribe("auth", subscriber)
    node.run("subscription", "pause", "sub")
    node.publish("auth", "stored", priority="high")
    node.restart()  # So that the event is only in the database.
    postgres.stop()
    node.run("subscription", "resume", "sub")
    node.wait_for_log('warning: subscription "sub": ')
    node.publish("auth", "durable")
    node.wait_for_subscription(delivered=1)
    assert "delivering again" not in node.log

    postgres.start()
    node.wait_for_log("delivering again")
    assert subscriber.texts == ["durable", "stored"]


def test_a_dead_letter_that_cannot_be_stored_yet_repeats_no_good_event(node, postgres, subscriber):
    def queue():
        return node.status()["subscriptions"][0]

    subscriber.answer = lambda post: 400 if "bad" in [event.text for event in post.events] else 200
    subscriber.hang()
    node.subscribe("auth", subscriber)
    node.publish("auth", ["first", "bad", "last"], priority="high")
    wait_for(lambda: subscriber.held, "the first POST")
    postgres.stop()
    subscriber.release()
    wait_for(lambda: "PostgreSQL" in queue()["reason"], queue)
    postgres.start()
    wait_for(lambda: queue()["queued"] == 0, queue)
    assert (queue()["delivered"], queue()["dead_lettered"]) == (2, 1)
    assert subscriber.texts == ["first", "last"]


def test_a_crash_of_postgresql_under_load_loses_nothing_acknowledged(node, postgres, subscriber):
    node.subscribe("auth//.", subscriber)
    publishers = [Publisher("auth/a", "high"), Publisher("auth/b", "high")]
    with under_load(node, publishers, answers=20):
        postgres.stop(crash=True)
        postgres.start()
        goals = {publisher: len(publisher.acknowledged) + 100 for publisher in publishers}
        wait_for(lambda: all(len(p.acknowledged) > goals[p] for p in goals), "more to be accepted")
        node.kill()

    node.start().wait_for_subscription(queued=0, dropped=0)
    for publisher in publishers:
        publisher.assert_all_arrived(subscriber.events)
    assert "corrupt" not in node.log


def test_a_url_may_list_a_host_that_is_down(make_node, postgres, tmp_path_factory):
    nowhere = tmp_path_factory.mktemp("down")
    node = make_node(database=postgres.create_database().replace("host=", f"host={nowhere},"))
    node.create_topic("auth")
    node.publish("auth/ssh", "stored", priority="high")


def test_a_change_right_after_postgresql_restarts_succeeds(node, postgres):
    postgres.stop()
    postgres.start()
    node.create_topic("door")
    assert topic_names(node) == ["auth", "door"]


def test_a_node_restarts_while_postgresql_is_away(node, postgres, make_subscriber):
    subscriber = make_subscriber(dead=True)
    node.subscribe("auth//.", subscriber)
    node.publish("auth/ssh", "stored", priority="high")
    postgres.stop()
    node.restart(kill=True)

    subscriber.revive()
    node.publish("auth/ssh", "refused", priority="high", expect=503)
    node.publish("auth/ssh", "durable")
    subscriber.wait_for_events(1)
    node.run("subscription", "pause", "sub")
    node.restart()
    assert node.subscription()["state"] == "paused"
    node.run("subscription", "resume", "sub")

    postgres.start()
    subscriber.wait_for_events(2)
    node.wait_for_subscription(queued=0, dropped=0)
    assert subscriber.texts == ["durable", "stored"]


def test_a_first_start_needs_postgresql_and_leaves_the_folder_free(make_node, postgres):
    url = postgres.create_database() + "&password=hush"
    postgres.stop()
    node = make_node(start=False)
    said = refusal_to_start(node, url)
    assert "cannot connect to PostgreSQL" in said and "hush" not in said
    assert node.start().status()["database"] == "sqlite"


def test_a_second_node_on_one_database_is_refused(node, make_node):
    second = make_node(start=False)
    assert "another node is using" in refusal_to_start(second, node.database)
    node.publish("auth/ssh", "still here", priority="high")
    node.create_topic("door")


def test_a_folder_is_refused_with_the_wrong_database(node, make_node, postgres):
    embedded, unrelated = make_node(), make_node(database=postgres.create_database())
    for each in node, embedded, unrelated:
        each.stop()
    assert "a node on PostgreSQL" in refusal_to_start(node, None)
    assert "a node on SQLite" in refusal_to_start(embedded, node.database)
    assert "belongs to another node" in refusal_to_start(unrelated, node.database)
    assert topic_names(node.start()) == ["auth"]


def test_an_empty_folder_adopts_the_table_and_the_backlog(node, make_subscriber):
    subscriber = make_subscriber(dead=True)
    node.subscribe("auth//.", subscriber)
    node.publish("auth/ssh", ["one", "two"], priority="high")
    node.kill()
    shutil.rmtree(node.data)

    subscriber.revive()
    node.start()
    subscriber.wait_for_events(2)
    assert subscriber.texts == ["one", "two"]
    assert topic_names(node) == ["auth"]


def test_a_damaged_row_is_logged_counted_and_skipped(node, postgres, subscriber):
    node.subscribe("auth//.", subscriber)
    node.run("subscription", "pause", "sub")
    node.publish("auth/ssh", ["one", "two", "three"], priority="high")
    node.stop()
    postgres.sql("UPDATE sb_events SET payload = 'twa' WHERE payload = 'two'", node.database)

    node.start().run("subscription", "resume", "sub")
    node.wait_for_subscription(queued=0, delivered=2, dropped=1)
    assert subscriber.texts == ["one", "three"]
    assert "corrupt" in node.log


def test_a_lost_admin_token_is_replaced(make_node, database):
    node = make_node(database=database)
    node.create_topic("auth")
    lost = node.token
    (node.data / "admin.token").unlink()
    node.restart()

    node.publish("auth/ssh", "old", token=lost, expect=401)
    node.publish("auth/ssh", "new")
    assert node.token not in node.log
    renewed = node.token
    assert node.restart().token == renewed


def test_a_token_lost_in_an_outage_is_replaced_when_it_ends(node, postgres):
    token_file = node.data / "admin.token"
    postgres.stop()
    token_file.write_text("lost\n")
    node.restart()
    node.publish("auth/ssh", "early", expect=401)

    postgres.start()

    def file_admits():
        token = token_file.read_text().strip()
        return node.publish("auth/ssh", "late", token=token, expect=None).status == 202

    wait_for(file_admits, "a token that works")
