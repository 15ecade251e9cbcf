"""Rules that set, route, drop and throttle, with their counters and their preview."""

import collections
import hashlib
import json
import re

import pytest

from harness import Tree, numbered, soap, wait_for
from harness.folders import pull
from harness.syslog import listeners

CARD = "4111 1111 1111 1111"


def add_rule(node, topic, name, *flags, **options):
    return node.run("rule", "add", topic, name, *flags, quick=True, **options)


def refusal(node, topic, *flags):
    return add_rule(node, topic, "bad", *flags, expect=1).stderr


def counts(status, *keys):
    return tuple(status[key] for key in keys)


def rule_counts(rules):
    keys = "matches", "failures", "discarded", "bytes_saved"
    return {rule["name"]: counts(rule, *keys) for rule in rules}


def fill(node, topic):
    """Leaves no space for an event of 1,000 bytes. Returns how many were accepted."""
    for accepted in range(1000):
        if node.publish(topic, "x" * 1000, expect=None).status != 202:
            return accepted
    pytest.fail("nothing was refused")


def test_rules_run_in_order_across_topics_and_their_counters_add_up(make_node, subscriber):
    node = make_node("--syslog", "tcp://127.0.0.1:0/in?principal=sensor")
    node.create_principal("sensor")
    node.create_topic("in", publishers="sensor")
    node.create_topic("firewall", tier="persistent")
    add_rule(node, "in", "fields", "--parse", "kv")
    add_rule(node, "in", "noise", "--where", "field.act = ping", "--drop")
    add_rule(node, "in", "fw", "--where", "field.act = deny", "--route", "firewall/{{field.dev}}")
    add_rule(node, "in", "cards", "--mask", "cards")
    add_rule(node, "in", "rest", "--where", "not text contains keep", "--drop")
    add_rule(node, "firewall", "name", "--set", "rule={{field.act}}, at {{path}}")
    node.subscribe("in//.|firewall//.", subscriber, payload="fields")

    lines = ["act=ping", "act=deny dev=../../in", f'act=deny dev="{CARD}"', "act=deny dev=.."]
    lines += ["keep this", "act=allow"]
    (tcp,) = listeners(node)
    tcp.send("".join(f"<13>Jan  1 00:00:00 fw app: {line}\n" for line in lines).encode())
    tcp.wait_for(accepted=6)
    got = {event.subject: json.loads(event.text) for event in subscriber.wait_for_events(4)}
    assert sorted(got) == ["firewall/.._.._in", "firewall/__", "firewall/_masked_", "in"]
    assert got["firewall/__"]["rule"] == "deny, at firewall/__"
    assert "4111" not in json.dumps(got)
    assert {event.attributes["publisher"] for event in subscriber.events} == {"sensor"}

    source, target = node.topic("in"), node.topic("firewall")
    assert counts(source, "accepted", "dropped", "routed") == (1, 2, 3)
    assert (target["accepted"], target["tiers"]["persistent"]["events"]) == (3, 3)
    assert rule_counts(source["rules"]) == {
        "fields": (6, 1, 0, 0),
        "noise": (1, 0, 1, 36),
        "fw": (3, 0, 0, 0),
        "cards": (5, 0, 0, 0),
        "rest": (4, 0, 1, 37),
    }
    assert re.search(r"noise +in +1 +0 +1 +36B", node.run("status").stdout)
    metrics = node.request("GET", "/metrics", expect=200).body.decode()
    assert 'signalbox_rule_saved_bytes_total{rule="in/rest"} 37\n' in metrics
    assert 'signalbox_topic_routed_events_total{topic="in"} 3\n' in metrics

    # A rule keeps its counters through a change.
    node.run("rule", "set", "in", "noise", "--where", "field.act = pong")
    assert rule_counts(node.topic("in")["rules"])["noise"] == (1, 0, 1, 36)


def test_a_mistake_is_refused_with_its_position_and_routes_stay_sound(node):
    for topic in "abc":
        node.create_topic(topic)
    for flags, words in [
        (["--parse", "pattern:(?<a>x"], "character"),
        (["--mask", "pattern:x)"], "character"),
        (["--set", "x=ab{{feld.y}}"], 'field "x": bad template at character 3'),
        (["--set", "x=1", "--set", "x=2"], "set twice"),
        (["--route", "{{field.topic}}/x"], "character 1"),
        (["--route", "b{{field.topic}}"], "may not choose its topic"),
        (["--route", "b/../a"], "bad route at character 3"),
        (["--route", "_audit"], "only the node itself"),
        (["--route", "nowhere"], 'unknown topic "nowhere"'),
        (["--throttle", "1/5"], "bad throttle at character 3"),
        (["--throttle", "1/5m", "--by", "{{secret}}"], "bad key at character 1"),
        (["--by", "{{path}}"], "no throttle"),
        (["--mark-repeats", "--parse", "kv"], "only a throttle"),
        (["--drop", "--route", "b"], "cannot also"),
    ]:
        assert words in refusal(node, "a", *flags), flags

    add_rule(node, "a", "on", "--route", "b/x")
    add_rule(node, "b", "on", "--route", "c")
    assert 'loop: rule "on" of topic "b"' in refusal(node, "c", "--route", "a")
    assert 'rule "on" of topic "b" routes' in node.run("topic", "delete", "c", expect=1).stderr
    node.run("apply", "--prune", "-", input="topics: {}")
    assert node.ask("topic", "list") == []


def test_rules_survive_export_and_the_hash_key_is_never_shown(node, subscriber, tmp_path):
    key = "a key that two topics share"
    (tmp_path / "key").write_text(key)
    for topic in "a", "b":
        node.run("topic", "create", topic, "--hash-key-file", tmp_path / "key")
    node.create_topic("c")
    flags = ["--parse", "kv", "--mask", "field:user", "--mask", r"pattern:\d{3,4}, x", "--hash"]
    flags += ["--set", "who={{field.user}}, here", "--throttle", "9/5m", "--by", "{{field.user}}"]
    for topic in "abc":
        add_rule(node, topic, "all", *flags)
    node.run("node", "add", "shop", "--label", "store=7, High St", "--label", "till=1")
    node.run("node", "set", "shop", "--label", "till=")
    assert node.ask("node", "show", "shop")["labels"] == {"store": "7, High St"}

    exported, rules = node.run("export").stdout, node.ask("rule", "list", "a")
    assert rules[0]["mask"] == ["field:user", r"pattern:\d{3,4}, x"]
    assert key not in exported + node.run("topic", "show", "a", "--json").stdout + node.log
    node.run("rule", "set", "a", "all", "--mask", "", "--no-hash", "--set", "", "--by", "")
    node.run("node", "set", "shop", "--label", "store=", "--label", "till=2")
    node.run("apply", "-", input=exported)
    node.restart()
    assert (node.run("export").stdout, node.ask("rule", "list", "a")) == (exported, rules)

    node.subscribe("*", subscriber)
    for topic in "abc":
        node.publish(topic, "user=alice")
    texts = {event.subject: event.text for event in subscriber.wait_for_events(3)}
    assert texts["a"] == texts["b"] != texts["c"] and "alice" not in str(texts)

    viewer = node.run("principal", "create", "eve", "--role", "viewer").stdout.strip()
    for token, is_real in (node.token, True), (viewer, False):
        seen = node.json("explain", "a", "-", "--as", "admin", input="user=alice", token=token)
        assert (seen["samples"][0]["after"]["payload"] == texts["a"]) == is_real


def test_fifty_repeats_page_once_and_hold_up_no_other_key(node, subscriber):
    node.create_topic("ids")
    add_rule(node, "ids", "once", "--throttle", "1/1h", "--by", "{{text max 11}}")
    add_rule(node, "ids", "cards", "--mask", "cards")
    node.subscribe("ids", subscriber)
    storm = [f"fan failure {CARD}"] * 50
    key = {"Idempotency-Key": "storm"}

    first = node.publish("ids", storm[:25] + ["ransomware"], headers=key)
    again = node.publish("ids", storm[:25] + ["ransomware"], headers=key)
    assert first.headers["Signalbox-Tier"] == again.headers["Signalbox-Tier"] == "durable"
    for _ in range(2):  # Of this request nothing is stored.
        node.publish("ids", storm[25:], headers={"Idempotency-Key": "rest"})
    node.publish("ids", storm[:1], priority="high")
    texts = sorted(event.text for event in subscriber.wait_for_events(3))
    assert texts == ["fan failure [masked]"] * 2 + ["ransomware"]
    assert counts(node.topic("ids"), "accepted", "throttled") == (3, 49)

    node.restart()
    (summary,) = [e for e in subscriber.wait_for_events(4) if "repeats" in e.attributes]
    assert summary.text == "fan failure [masked] [repeated 49 times]"
    assert summary.attributes["repeats"] == "49"

    # The period ends by itself too, even if the rule has gone.
    node.run("rule", "set", "ids", "once", "--throttle", "2/1s")
    node.publish("ids", ["disk"] * 5)
    node.run("rule", "delete", "ids", "once")
    wait_for(lambda: "disk [repeated 3 times]" in subscriber.texts, "the summary")
    wait_for(lambda: node.topic("ids")["summaries"] == 1, "the summary to be counted")
    assert counts(node.topic("ids"), "accepted", "throttled") == (3, 3)


@pytest.mark.parametrize("tier", ["durable", "persistent"])
def test_a_crash_keeps_the_count_of_acknowledged_repeats(node, tier):
    node.create_topic("ids", tier=tier)
    add_rule(node, "ids", "once", "--throttle", "1/1h", "--by", "{{text}}")
    node.run("subscribe", "ids", "pull", "--name", "all")
    large = "big".ljust(600_000, ".")
    node.publish("ids", ["fan", large, "fan", large, "fan"])
    node.publish("ids", "fan")
    node.restart(kill=True)
    node.publish("ids", ["new"] * 3)  # Its count must not take the place of an earlier one.
    node.restart(kill=True)
    summaries = ["fan [repeated 3 times]", f"{large} [repeated 1 time]", "new [repeated 2 times]"]
    node.restart()  # A stop stores every summary that is due.
    stored = node.topic("ids")["tiers"][tier]["events"]  # A crash may have repeated a summary.
    assert set(pull(node, "all", stored)) == {"fan", large, "new", *summaries}

    node.restart()
    assert node.topic("ids")["tiers"][tier]["events"] == stored


def tear_last_count(node):
    """Leaves the journal as a power cut would, while the first period's count was written."""
    key = hashlib.sha256(b"slot\1\0\0\0piece\0\0\0\0").digest()[:16]
    (journal,) = (f for f in node.data.glob("durable/journal.*") if key in f.read_bytes())
    written = journal.read_bytes()
    journal.write_bytes(written[: written.rindex(key)].ljust(len(written), b"\0"))


@pytest.mark.parametrize(
    "flags, retried",
    [([], ["fan"] * 3), ([], ["fan", "door", "fan", "fan"]), (["--mark-repeats"], ["fan"] * 3)],
)
def test_a_retry_counts_the_repeats_that_a_crash_left_uncounted(node, flags, retried):
    node.create_topic("ids")
    add_rule(node, "ids", "once", "--throttle", "1/1h", "--by", "{{text}}", *flags)
    node.run("subscribe", "ids", "pull", "--name", "all")
    node.publish("ids", ["fan"] * 2)
    node.publish("ids", retried, headers={"Idempotency-Key": "k"})
    node.kill()
    tear_last_count(node)
    node.start()
    for _ in range(2):
        node.publish("ids", retried, headers={"Idempotency-Key": "k"})
    node.restart()

    # After the crash, the first one that was not stored yet passes.
    last = "fan [repeated 3 times]" if flags else "fan [repeated 2 times]"
    passed = ["fan"] * (5 if flags else 2) + ["door"] * retried.count("door")
    texts = pull(node, "all", node.topic("ids")["tiers"]["durable"]["events"])
    assert sorted(texts) == sorted([*passed, "fan [repeated 1 time]", last])


def test_a_file_source_counts_the_repeats_that_a_crash_left_uncounted(make_node, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    (logs / "log").write_text("fan\n" * 3)
    node = make_node("--file-allow", logs)
    node.create_topic("ids")
    add_rule(node, "ids", "once", "--throttle", "1/1h")
    node.run("subscribe", "ids", "pull", "--name", "all")
    node.run("source", "create", "log", f"file:{logs / 'log'}", "--path", "ids")
    wait_for(lambda: node.topic("ids")["throttled"] == 2, "the lines")
    node.kill()
    tear_last_count(node)
    node.start()
    wait_for(lambda: node.topic("ids")["throttled"] == 2, "the lines to be read again")
    node.restart()
    assert pull(node, "all", 2) == ["fan", "fan [repeated 2 times]"]


def test_repeats_are_counted_in_their_own_tier_and_refused_while_it_is_down(make_node, postgres):
    node = make_node(database=postgres.create_database())
    node.create_topic("ids")
    add_rule(node, "ids", "once", "--throttle", "1/1h")
    node.run("subscribe", "ids", "pull", "--name", "all")
    node.publish("ids", ["fan"] * 2)
    node.publish("ids", ["fire"] * 2, priority="high")

    postgres.stop(crash=True)
    node.publish("ids", "fire", priority="high", expect=503)
    node.publish("ids", "fan")
    postgres.start()
    wait_for(lambda: node.publish("ids", "fire", priority="high", expect=None).status == 202, "it")
    node.restart(kill=True)
    summaries = {"fan [repeated 2 times]", "fire [repeated 2 times]"}
    assert set(pull(node, "all", 4)) == {"fan", "fire", *summaries}


@pytest.mark.parametrize("tier", ["durable", "persistent"])
def test_the_key_of_a_request_that_was_all_discarded_outlasts_a_crash(node, tier):
    node.create_topic("ids", tier=tier)
    add_rule(node, "ids", "noise", "--where", "text contains debug", "--drop")
    add_rule(node, "ids", "once", "--throttle", "1/1h")
    node.publish("ids", "fan")
    for text in "debug", "fan":
        node.publish("ids", text, headers={"Idempotency-Key": text})
    node.restart(kill=True)
    for text in "debug", "fan":
        node.publish("ids", text, headers={"Idempotency-Key": text})
        node.publish("ids", "other", headers={"Idempotency-Key": text}, expect=409)
    assert counts(node.topic("ids"), "accepted", "throttled", "dropped") == (0, 0, 0)


def test_marked_repeats_page_nobody_and_all_reach_the_siem(node, subscriber, make_subscriber):
    node.create_topic("ids")
    add_rule(node, "ids", "once", "--throttle", "1/1h", "--by", "{{text}}", "--mark-repeats")
    node.subscribe("ids", subscriber)
    node.subscribe("ids", pager := make_subscriber(), "pager", where="attr.throttled != true")
    storm = ["fan failure"] * 50 + ["ransomware"]
    for _ in range(2):
        node.publish("ids", storm, headers={"Idempotency-Key": "storm"})
    assert counts(node.topic("ids"), "accepted", "throttled") == (51, 0)
    node.restart()
    summary = "fan failure [repeated 49 times]"
    assert [event.text for event in subscriber.wait_for_events(52)] == [*storm, summary]
    assert [event.text for event in pager.wait_for_events(3)] == [*storm[-2:], summary]

    first, repeat = node.json("explain", "ids", "-", input="a\na\n")["samples"]
    assert ["throttled" in s["after"]["attributes"] for s in (first, repeat)] == [False, True]
    assert "mark-repeats: true" in node.run("export").stdout
    assert "mark" in node.run("rule", "list", "ids").stdout


def test_a_full_target_refuses_the_whole_request_and_its_retry_is_harmless(make_node):
    node = make_node("--syslog", "udp://127.0.0.1:0/in")
    node.create_topic("in")
    node.create_topic("small", quota="32KiB")
    add_rule(node, "in", "once", "--where", "text contains alarm", "--throttle", "1/1h")
    add_rule(node, "in", "on", "--where", "text contains move", "--route", "small")
    for topic in "in", "small":
        node.run("subscribe", topic, "pull", "--name", topic)
    filled = fill(node, "small")

    batch, key = ["alarm", "move".ljust(1000, "."), "alarm again"], {"Idempotency-Key": "k"}
    node.publish("in", batch, headers=key, expect=429)
    node.publish("in", "stays")
    assert counts(node.topic("in"), "accepted", "throttled", "routed") == (1, 0, 0)

    # A datagram cannot wait. Only those for the full topic go to memory.
    listeners(node)[0].send(b"<13>" + batch[1].encode(), b"<13>datagram")
    listeners(node)[0].wait_for(accepted=2)
    assert node.topic("in")["tiers"]["durable"]["events"] == 2

    node.run("topic", "set", "small", "--quota", "1MiB")
    for _ in range(2):
        node.publish("in", batch, headers=key)
    node.restart(kill=True)
    node.publish("in", batch, headers=key)
    node.publish("in", "last")
    assert pull(node, "in", 4) == ["stays", "<13>datagram", "alarm", "last"]
    assert pull(node, "small", filled + 1)[filled:] == [batch[1]]


def test_an_urgent_message_passes_a_full_target_by_the_targets_own_rule(make_node, make_subscriber):
    node = make_node("--syslog", "tcp://127.0.0.1:0/in")
    node.create_topic("in")
    node.create_topic("small", quota="32KiB")
    add_rule(node, "in", "on", "--parse", "kv", "--route", "small")
    add_rule(node, "small", "alarm", "--where", "field.kind = ransomware", "--priority", "high")
    node.subscribe("small", make_subscriber(dead=True), name="blocks")
    node.subscribe("small", pager := make_subscriber(), where="priority = high")
    fill(node, "small")

    routine = "".join(f"<13>{line}\n" for line in numbered(20, size=1000))
    with listeners(node)[0].connect() as link:
        link.sendall(f"{routine}<13>kind=ransomware\n".encode())
        assert [event.text for event in pager.wait_for_events(1)] == ["<13>kind=ransomware"]


def test_a_full_target_holds_up_no_syslog_message_for_another_topic(make_node, subscriber):
    node = make_node("--syslog", "tcp://127.0.0.1:0/in")
    node.create_topic("in")
    node.create_topic("small", quota="32KiB")
    add_rule(node, "in", "on", "--where", "text contains move", "--route", "small")
    node.run("subscribe", "small", "pull", "--name", "small")
    node.subscribe("in", subscriber)
    filled = fill(node, "small")

    # They are more than a connection's ordinary buffer.
    moved = [f"<13>move {line}" for line in numbered(3000, size=1000)]
    stays = [f"<13>stay {number}" for number in range(len(moved))]
    listeners(node)[0].send("".join(f"{a}\n{b}\n" for a, b in zip(moved, stays)).encode())
    assert [event.text for event in subscriber.wait_for_events(len(stays))] == stays
    node.restart()
    node.run("topic", "set", "small", "--quota", "64MiB")
    assert pull(node, "small", filled + len(moved))[filled:] == moved


def test_a_site_that_is_cut_off_sets_and_routes_and_its_parents_take_the_events(
    tree, subscriber, make_subscriber, tmp_path
):
    root = tree.root
    region = tree.add("region")
    shop = tree.add("shop", region, "--pin", "auth")
    for topic in "logins", "failed":
        root.create_topic(topic)
    root.create_topic("elsewhere", publishers="node:region")
    root.run("node", "set", "shop", "--label", "store=7")
    add_rule(root, "auth", "store", "--set", "store={{label.store or 'none'}}")
    hint = add_rule(root, "auth", "far", "--where", "text = far", "--route", "elsewhere").stderr
    assert "any other node refuses" in hint
    add_rule(root, "auth", "on", "--route", "logins/{{field.store}}")
    add_rule(root, "logins", "on", "--where", "text = failed", "--route", "failed/{{path}}")
    root.subscribe("auth|logins//.|failed//.", subscriber)
    (tmp_path / "template").write_text('"at {{label.store}}"')
    chat = make_subscriber()
    chat.events_in = lambda headers, body: []
    root.subscribe("logins/7", chat, "chat", template_file=tmp_path / "template")

    # Both targets learn of a publisher that the first topic gains later.
    late = root.create_principal("late")
    root.run("topic", "set", "auth", "--publishers", "sensor,late")
    tree.settle()
    tree.cut(shop)
    shop.restart()
    shop.publish("auth", ["passed", "failed"], token=late)
    assert b"not node:shop" in shop.publish("auth", "far", token=late, expect=503).body
    shop.publish("logins", "direct", token=late, expect=403)
    root.publish("auth", "here", token=tree.sensor)
    root.run("rule", "delete", "logins", "on")
    shop.wire.restore()

    assert {event.text: event.subject for event in subscriber.wait_for_events(3)} == {
        "passed": "logins/7",
        "failed": "failed/logins/7",
        "here": "logins/none",
    }
    assert [json.loads(post.body) for post in chat.wait_for_posts(1)] == ["at 7"]
    tree.settle()
    totals = rule_counts(r for r in root.json("status", "--tree")["rules"] if r["topic"] == "auth")
    assert totals == {"store": (3, 0, 0, 0), "far": (0, 0, 0, 0), "on": (3, 0, 0, 0)}

    # A site that holds nothing yet fetches the targets for its first event.
    tree.add("new").publish("auth", "first", token=late)
    assert subscriber.wait_for_events(4)[3].subject == "logins/none"
    explained = root.run(
        "explain", "auth", "-", "--at", "shop", "--as", "late", input="far", expect=None
    )
    assert 'takes no events at node "shop"' in explained.stdout + explained.stderr


def test_the_roots_labels_are_its_own_setting(make_node, subscriber, tmp_path):
    node = make_node("--label", "store=0,region=north")
    node.create_topic("in")
    add_rule(node, "in", "store", "--set", "store={{label.store}}")
    (template := tmp_path / "template").write_text('"{{field.store}} {{label.region}}"')
    subscriber.events_in = lambda headers, body: []
    node.subscribe("in", subscriber, template_file=template)
    node.publish("in", "text")
    assert json.loads(subscriber.wait_for_posts(1)[0].body) == "0 north"

    node.run("node", "add", "shop")
    flags = "--home", "shop", "--template-file", template
    assert "only its own labels" in node.run("subscribe", "in", subscriber.url, *flags).stderr


def test_explain_shows_each_sample_before_and_after_saved_and_unsaved_rules(node, tmp_path):
    node.create_topic("in")
    add_rule(node, "in", "fields", "--parse", "kv")
    samples = tmp_path / "samples.log"
    samples.write_text(f'<13>act=pay card="{CARD}"\n<13>act=ping\n<13>act=pay\n<13>?\n')
    rules = {"fields": {"parse": "kv"}, "noise": {"where": "field.act = ping", "drop": "true"}}
    rules["on"] = {"where": "field.act = pay", "route": "tills/{{field.act}}", "throttle": "1/1m"}
    config = tmp_path / "rules.yaml"
    config.write_text(json.dumps({"topics": {"in": {"rules": rules}, "tills": {}}}))
    viewer = node.run("principal", "create", "eve", "--role", "viewer").stdout.strip()
    before = node.run("export").stdout

    saved = node.json("explain", "in", samples)["samples"]
    assert [sample["after"]["fields"].get("act") for sample in saved] == [
        "pay",
        "ping",
        "pay",
        None,
    ]
    assert [sample["failed"] for sample in saved] == [[], [], [], ["fields"]]

    unsaved = ["explain", "in", samples, "--config", config, "--mask", "cards"]
    tried = node.json(*unsaved)
    outcomes = [sample["outcome"] for sample in tried["samples"]]
    assert outcomes == ["stored", "dropped", "throttled", "stored"]
    assert tried["routed_to"] == "tills/pay" and CARD in tried["samples"][0]["before"]["payload"]
    assert rule_counts(tried["rule_counts"])["noise"] == (1, 0, 1, 12)
    printed = node.run(*unsaved).stdout
    assert "event 1: stored on tills/pay, with normal priority; matched fields, on, uns" in printed
    assert '  after   <13>act=pay card="[masked]"\n' in printed

    changed = node.json("explain", "in", samples, "--rule", "fields", "--parse", "json")
    assert rule_counts(changed["rule_counts"]) == {"fields": (4, 4, 0, 0)}
    assert "character 3" in node.run("explain", "in", samples, "--route", "a/..", expect=1).stderr
    assert "administrator" in node.run(*unsaved, token=viewer, expect=1).stderr
    assert "event 2: dropped" in printed and node.run("export").stdout == before
    assert rule_counts(node.topic("in")["rules"]) == {"fields": (0, 0, 0, 0)}


def test_no_event_enters_unmasked_at_or_below_a_node_of_the_last_release(
    make_node, release, subscriber
):
    with Tree(make_node) as tree:
        root = tree.root
        token = root.create_principal("till")
        root.create_topic("pay", publishers="till")
        old = tree.add("old", None, "--pin", "pay", program=release)
        below = tree.add("below", old, "--pin", "pay")
        root.subscribe("pay", subscriber)
        hints = add_rule(root, "pay", "cards", "--mask", "cards", "--hash").stderr
        assert "not in force at old" in hints and "not in force at below" in hints
        tree.settle()
        for node in old, below:
            node.publish("pay", CARD, token=token, expect=403)

        old.stop()
        old.program = None
        old.start()
        for node in root, old, below:
            wait_for(lambda: node.publish("pay", CARD, token=token, expect=None).status == 202, "")
        hashes = collections.Counter(event.text for event in subscriber.wait_for_events(3))
        assert list(hashes.values()) == [3] and CARD not in hashes


def test_a_root_of_the_last_release_refuses_a_mask_and_still_explains(make_node, release, node):
    old = make_node(program=release)
    old.create_topic("pay")
    there = {"env": {"SIGNALBOX_URL": old.url}, "token": old.token}
    flags = ["--mask", "cards", "--priority", "high"]
    assert "Mask" in node.run("rule", "add", "pay", "r", *flags, expect=1, **there).stderr
    assert old.ask("rule", "list", "pay") == []
    assert node.json("explain", "pay", "-", input="text", **there)["accepted"]


def test_a_soap_subscriber_is_told_the_topic_that_an_event_was_routed_to(node, subscriber):
    for topic in "in", "doors":
        node.create_topic(topic)
    add_rule(node, "in", "on", "--route", "doors/{{xml.floor}}")
    node.subscribe("doors//.", subscriber, format="soap")
    message = soap.message("t:in/front", "<door><floor>3</floor></door>")
    node.notify(soap.notify(message.replace(" Dialect", ' xmlns:t="urn:t" Dialect')))
    (delivered,) = soap.messages(subscriber.wait_for_posts(1)[0].body)
    assert delivered.findtext("{*}Topic") == "doors/3"
