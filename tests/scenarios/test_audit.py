"""Every change and every refusal of access is an event on _audit."""

import json
import re
import signal
import socket

from harness import wait_for, wsn
from harness.platform import Trail, call, principal, text_in
from harness.syslog import listeners

SECRET = "hunter2hunter2"


def test_changes_are_recorded_with_who_where_before_and_after_and_no_secret(node, subscriber):
    trail = Trail(node)
    ann = principal(node, "ann", "administrator")
    password = node.folder / "password"
    password.write_text(SECRET)
    url = subscriber.url.replace("//", f"//user:{SECRET}@") + f"?key={SECRET}"
    printed = "".join(
        node.run(*command.split(), token=ann).stdout
        for command in (
            "topic create auth",
            "topic set auth --subscribers ann",
            f"subscribe auth {url} --name sub --header X-Key:{SECRET}",
            f"service create door --action Open={url}",
            f"source create camera {subscriber.url} --path auth --username u --password-file {password}",
            "source create bell --path auth",
            "node add site",
            "principal rotate ann --overlap 1h",
        )
    )

    # Each is stored by the time that its command returns.
    node.restart(kill=True)
    trail.read()
    assert [(r["action"], r["entity"], r["name"]) for r in trail.having(who="ann")] == [
        ("CreateTopic", "topic", "auth"),
        ("SetTopic", "topic", "auth"),
        ("CreateSubscription", "subscription", "sub"),
        ("CreateService", "service", "door"),
        ("CreateSource", "source", "camera"),
        ("CreateSource", "source", "bell"),
        ("AddNode", "node", "site"),
        ("ReplaceToken", "principal", "ann"),
    ]
    caller = {"who": "ann", "role": "administrator", "address": "127.0.0.1", "node": "root"}
    record = trail.wait_for(kind="change", action="SetTopic", **caller)
    assert (record["before"]["subscribers"], record["after"]["subscribers"]) == ([], ["ann"])
    shown = node.json("subscription", "show", "sub")
    del shown["status"]
    record = trail.wait_for(action="CreateSubscription", name="sub", before=None)
    assert shown.items() <= record["after"].items()

    call(node, ann, "DeletePrincipal", Name="ann", Discard="true")
    trail.wait_for(action="DeletePrincipal", name="sub", after=None)
    node.process.send_signal(signal.SIGHUP)
    trail.wait_for(action="reload", who="_node")

    secrets = re.findall("sb_[0-9a-f]{16}_([0-9a-f]{48})", printed + ann)
    assert len(secrets) == 4
    assert not [secret for secret in secrets + [SECRET] if secret in json.dumps(trail.records)]


def test_steering_purges_dead_letters_and_leases_are_recorded(node, make_subscriber):
    receiver = make_subscriber(
        answer=lambda post: 400 if any("bad" in e.text for e in post.events) else 200
    )
    operator, trail = principal(node, "oncall", "operator"), Trail(node)
    node.create_topic("auth")
    node.subscribe("auth", receiver)
    node.publish("auth", ["bad", "good"])
    node.wait_for_subscription(dead_letters=1, queued=0)

    def change(token, operation, key, name="sub", **fields):
        call(node, token, operation, Name=name, **fields)
        record = trail.wait_for(action=operation, name=name)
        return record["before"][key], record["after"][key]

    assert change(operator, "PauseSubscription", "state") == ("dead-lettering", "paused")
    assert change(operator, "SetRate", "events_per_hour", EventsPerHour=3600) == (0, 3600)
    assert change(operator, "Replay", "replaying", Since="1h") == (0, 2)
    assert change(node.token, "DropDeadLetters", "dead_letters") == (1, 0)
    assert change(operator, "RetryDeadLetters", "dead_letters") == (0, 0)
    assert change(node.token, "PurgeTopic", "used_bytes", "auth")[1] == 0
    assert trail.wait_for(action="Replay", who="oncall", role="operator", count=2)["since"]

    client = wsn.Client(node)
    address = client.subscribe(receiver.url)
    name = wsn.name_of(address)
    client.renew(address, "PT1H")
    client.call("PauseSubscription", to=address)
    client.call("Unsubscribe", to=address)
    record = trail.wait_for(action="Renew", name=name, who="admin", before={"expires": ""})
    assert record["after"]["expires"]
    assert trail.wait_for(action="PauseSubscription", name=name)["after"]["state"] == "paused"
    trail.wait_for(action="Unsubscribe", name=name, who="admin")
    trail.wait_for(action="end-lease", name=name, who="_node", after=None)


def test_refusals_are_recorded_on_every_route_and_repeats_are_summarised(make_node):
    node = make_node("--syslog", "udp://127.0.0.1:0/auth?allow=192.0.2.0/24")
    bob, trail = principal(node, "bob"), Trail(node)
    node.create_topic("auth")
    node.run("service", "create", "door", "--action", "Open=http://door.invalid/")
    wrong = bob[:-4] + "zzzz"
    principal(node, "gone", "administrator")
    orphaned = node.run("source", "create", "gate", "--path", "auth", "--publisher", "gone").stdout
    call(node, node.token, "DeletePrincipal", Name="gone")

    node.publish("auth", "x", token=wrong, expect=401)
    node.post(f"/in/{wrong}", "x", "text/plain", expect=404)
    node.post(orphaned.strip().removeprefix(node.url), "x", "text/plain", token=None, expect=403)
    node.post("/soap/routing/push", "x", "text/plain", token=None, expect=401)
    node.post("/services/door", wsn.soap.envelope("<Open/>"), "text/xml", token=bob, expect=403)
    node.request("GET", "/subscriptions/trail/events", token=bob, expect=403)
    wsn.Client(node, bob).send("Subscribe", wsn.subscription("http://x.invalid/"), wsn.BROKER)
    call(node, bob, "CreateTopic", 403, Name="x")
    call(node, None, "GetStatus", 401)
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(b"<13>hello", ("127.0.0.1", listeners(node)[0].port))
    for _ in range(200):
        node.publish("auth", "x", token=bob, expect=403)

    refusal = {"kind": "refusal", "address": "127.0.0.1"}
    for action in "service", "pull", "Subscribe", "CreateTopic", "publish":
        trail.wait_for(**refusal, action=action, who="bob", cause="forbidden")
    for action in "publish", "link", "GetStatus":
        assert "who" not in trail.wait_for(**refusal, action=action, cause="unauthenticated")
    trail.wait_for(**refusal, action="publish", claims="bob")
    trail.wait_for(**refusal, reason="the secret in the URL is not valid")
    trail.wait_for(**refusal, reason='source "gate" publishes as "gone", who does not exist')
    trail.wait_for(**refusal, action="syslog")

    node.restart()
    trail.read()
    counts = [record["count"] for record in trail.having(action="publish", who="bob")]
    assert sum(counts) == 200 and counts[0] == 1 and len(counts) <= 4
    assert wrong[20:] not in json.dumps(trail.records)


def test_only_administrators_read_it_and_nobody_tampers_with_it(node):
    trail = Trail(node)
    for role in "plain", "viewer", "operator":
        token = principal(node, role, role)
        call(node, token, "CreateSubscription", 403, Expression="_audit//.", Url="pull")
        call(node, token, "OpenTail", 403, Expression="*//.|_audit")
    ann = principal(node, "ann", "administrator")
    call(node, ann, "CreateSubscription", Name="demoted", Expression="_audit", Url="pull")
    call(node, ann, "CreateSubscription", Name="all", Expression="*//.", Url="pull")
    call(node, node.token, "SetPrincipal", Name="ann", Role="operator", Discard="true")

    node.publish("_audit", "forged", expect=403)
    for operation in "PurgeTopic", "DeleteTopic", "SetTopic":
        call(node, node.token, operation, 403, Name="_audit")
        trail.wait_for(kind="refusal", action=operation, who="admin")
    trail.wait_for(kind="refusal", action="publish", who="admin")
    for name in "demoted", "all":
        path = f"/subscriptions/{name}/events"
        node.request("GET", path, headers={"Signalbox-Wait": "0"}, token=ann, expect=204)

    topic = node.json("topic", "show", "_audit")
    assert (topic["tier"], topic["retention_seconds"]) == ("persistent", 400 * 86400)


def test_the_root_hears_the_whole_tree_even_what_was_done_while_cut_off(tree, levels, subscriber):
    root, region, branch = levels
    trail = Trail(root)
    root.run("subscribe", "auth", "pull", "--name", "far")
    branch.subscribe("auth", subscriber, token=tree.sensor)
    trail.wait_for(name="sub", who="sensor", node="root", at="branch", address="127.0.0.1")

    call(branch, tree.sensor, "CreateSubscription", 403, Expression="_audit", Url="pull")
    trail.wait_for(kind="refusal", who="sensor", node="branch")
    trail.wait_for(kind="refusal", who="sensor", node="root", at="branch")

    tail = text_in(call(root, root.token, "OpenTail", Expression="_audit"), "Tail")
    call(root, root.token, "SetRate", Name="sub", EventsPerHour=60)
    trail.wait_for(action="SetRate", who="admin", node="branch", at="root", address="127.0.0.1")
    tailed = call(root, root.token, "ReadTail", Tail=tail, WaitSeconds=0)
    assert text_in(tailed, "Path") == "_audit"

    tree.cut(branch)
    call(branch, branch.token, "PauseSubscription", Name="sub")
    branch.publish("auth", "accepted under the old list", token=tree.sensor)
    root.run("topic", "set", "auth", "--publishers", "sensor,node:root")
    wait_for(lambda: region.table()["topic auth"] == root.table()["topic auth"])
    branch.wire.restore()
    trail.wait_for(action="PauseSubscription", role="local-administrator", node="branch")
    trail.wait_for(kind="refusal", action="link", who="branch", role="node", node="region")


def test_records_outlast_a_database_outage_which_stops_no_command(make_node, postgres):
    node = make_node(database=postgres.create_database())
    trail = Trail(node)
    call(node, node.token, "CreateSubscription", Name="sub", Expression="*//.", Url="pull")

    postgres.stop()
    call(node, node.token, "PauseSubscription", Name="sub")
    assert re.search('not stored on _audit: .*"PauseSubscription"', node.log)
    postgres.start()
    trail.wait_for(action="PauseSubscription", name="sub")
