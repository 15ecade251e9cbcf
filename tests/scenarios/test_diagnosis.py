"""explain and status --tree, against what really becomes of events."""

from harness import wait_for
from harness.platform import principal
from harness.syslog import listeners


def cells(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def test_explain_predicts_the_route_and_the_tree_accounts_for_it(tree, make_subscriber, tmp_path):
    root, east, west = tree.root, tree.add("east"), tree.add("west")
    siem, pager, idle = make_subscriber(), make_subscriber(), make_subscriber()
    viewer = principal(root, "viewer", "viewer")
    rule = ["--where", "json.user = root", "--priority", "high"]
    root.run("rule", "add", "auth", "root-login", *rule, quick=True)
    root.subscribe("auth//.", siem, "siem")
    root.subscribe("auth//.", pager, "pager", home="west", where="json.user = root")
    root.subscribe("auth", idle, "idle")
    event = tmp_path / "event.json"
    event.write_text('{"user": "root"}')

    def explain(*more):
        return ["explain", "auth/ssh", "--as", "sensor", "--at", "east", *more]

    def survey():
        return root.ask("status", "--tree", token=viewer)

    def flagged(found):
        rows = found["nodes"] + found["links"] + found["subscriptions"]
        named = {row.get("name") or f"{row['from']}>{row['to']}": row for row in rows}
        return {name: row["differences"] for name, row in named.items() if row["differences"]}

    told = root.json(*explain(event), token=viewer)
    assert (told["accepted"], told["priority_rule"]) == (True, "root-login")
    assert cells(told["links"], "from", "to") == [("east", "root"), ("root", "west")]
    assert cells(told["subscriptions"], "name", "gets") == [
        ("idle", "no"),
        ("pager", "yes"),
        ("siem", "yes"),
    ]
    blind = root.run(*explain())
    assert "between 1 and 2 subscriptions" in blind.stdout and "give a FILE" in blind.stderr
    assert "refused: " in root.run("explain", "auth", "--as", "viewer").stdout
    assert 'closest is "east"' in root.run("explain", "auth", "--at", "eats", expect=1).stderr
    assert root.topic("auth")["accepted"] == 0
    schema = tmp_path / "door.xsd"
    schema.write_text(
        '<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="a"/></schema>'
    )
    root.create_topic("door", schema=schema)
    assert "only if it satisfies the schema" in root.run("explain", "door").stderr

    reply = east.publish("auth/ssh", event.read_text(), "application/json", token=tree.sensor)
    assert reply.headers["Signalbox-Tier"] == told["tier"] == "persistent"
    east.publish("auth/ssh", '{"user": "ann"}', "application/json", token=tree.sensor)
    siem.wait_for_events(2)
    pager.wait_for_events(1)
    wait_for(lambda: survey()["differences"] == 0, survey)
    assert cells(survey()["links"], "from", "to", "sent", "received", "delivered") == [
        ("east", "root", 2, 2, 2),
        ("root", "east", 0, 0, 0),
        ("west", "root", 0, 0, 2),
        ("root", "west", 1, 1, 1),
    ]
    assert idle.posts == []

    # Counts that start again at one end, whichever it is, make no difference.
    for node in east, root:
        node.restart()
        wait_for(lambda: survey()["differences"] == 0, survey)
        assert cells(survey()["links"], "sent", "received")[0] == (0, 0)
        east.publish("auth/ssh", "more", token=tree.sensor)
        wait_for(lambda: cells(survey()["links"], "sent", "received")[0] == (1, 1), survey)

    root.wait_for_subscription("siem", queued=0)
    root.run("subscription", "pause", "siem", quick=True)
    tree.cut(west)
    root.publish("auth/ssh", event.read_text(), "application/json")
    stuck = {
        "west": ['node "west" is not connected'],
        "west>root": ["not connected"],
        "root>west": ["not connected", "1 queued"],
        "siem": ["1 queued", "paused"],
    }
    wait_for(lambda: flagged(survey()) == stuck, survey)
    assert "! 1 queued, paused\n" in root.run("status", "--tree").stdout
    told = root.json(*explain(event))
    assert cells(told["links"], "state")[1] == ("not connected",)
    assert cells(told["subscriptions"][1:], "state") == [("no answer",), ("paused",)]

    # A site that is cut off still says what it can.
    assert 'only node "west"' in west.run("status", "--tree").stderr
    alone = east.run("explain", "auth/ssh", "--as", "sensor")
    assert 'that node "east" holds' in alone.stderr and "(root)" in alone.stdout


def test_explain_reads_a_syslog_line_as_its_listener_does(tree, subscriber, tmp_path):
    root, file = tree.root, tmp_path / "line"
    for name, where in [("core", "attr.host = core1"), ("bgp", "attr.application = bgpd")]:
        root.run("rule", "add", "auth", name, "--where", where, "--priority", "high", quick=True)
    root.subscribe("auth//.", subscriber)
    url = "udp://127.0.0.1:0/auth/net?principal=sensor&priority=low"
    (udp,) = listeners(tree.add("site", None, "--syslog", url))

    def explain(line, *more):
        file.write_bytes(line + b"\n")
        return root.json("explain", "auth/net", file, *more)

    alarm = b"<10>Oct 11 22:14:15 core1 app: caf\xe9"
    for count, (line, matches, priority) in enumerate(
        [
            (alarm, ["yes", "no"], "high"),
            (b"Oct 11 22:14:15 edge1 bgpd[7]: no PRI", ["no", "yes"], "high"),
            (b"<14>app: no host", ["maybe", "no"], "low"),
        ]
    ):
        told = explain(line, "--at", "site")
        udp.send(line)
        real = subscriber.wait_for_events(count + 1)[count].attributes
        assert [rule["matches"] for rule in told["rules"]] == matches
        assert told["priority"] == real["priority"] == priority
        assert told["principal"] == real["publisher"]
    assert explain(alarm)["priority_rule"] == "core"
    assert explain(alarm, "--type", "text")["priority_rule"] is None
