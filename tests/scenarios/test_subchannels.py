"""Control and status: steering a subscription, and hearing how it fares."""

import time

from harness import numbered, wait_for


def told(pager):
    return [event.attributes["data"] for event in list(pager.events)]


def wait_until_told(pager, **facts):
    def found():
        return next((said for said in told(pager) if facts.items() <= said.items()), None)

    return wait_for(found, lambda: f"{facts} in {told(pager)}")


def test_a_failing_subscriber_pages_someone_and_so_does_its_recovery(node, make_subscriber):
    siem, pager = make_subscriber(answer=503), make_subscriber()
    node.create_topic("auth")
    node.subscribe("auth//.", siem, name="siem")
    node.subscribe("_status/auth", pager, name="pager")
    node.publish("auth", "x")

    said = wait_until_told(pager, state="retrying", kind="subscription", name="siem", topic="auth")
    assert (said["node"], said["queued"]) == ("root", 1) and "503" in said["error"]
    assert pager.events[0].subject == "_status/auth"
    assert pager.events[0].attributes["priority"] == "high"

    siem.answer = lambda post: 400 if b"poison" in post.body else 200
    wait_until_told(pager, state="healthy")
    node.publish("auth", ["poison", "fine"])
    wait_until_told(pager, state="dead-letter", count=1)
    node.run("subscription", "pause", "siem")
    node.publish("auth", numbered(3))
    wait_until_told(pager, state="paused")
    node.run("topic", "purge", "auth")
    wait_until_told(pager, state="drop", count=3)
    assert [said["state"] for said in told(pager)][:2] == ["retrying", "healthy"]


def test_a_filling_quota_pages_someone_even_when_the_topic_is_full(node, make_subscriber):
    siem, pager = make_subscriber(dead=True), make_subscriber()
    node.create_topic("auth", quota="64KiB")
    node.subscribe("auth//.", siem, name="siem")
    node.subscribe("_status/*", pager, name="pager", where="json.kind = quota")
    node.publish("auth", ["x" * 1000] * 48)
    wait_until_told(pager, state="filling", limit_bytes=65536, topic="auth")
    node.publish("auth", ["x" * 1000] * 20, expect=429)
    wait_until_told(pager, state="full")
    siem.revive()
    node.run("subscription", "resume", "siem")
    wait_until_told(pager, state="healthy")
    assert len(told(pager)) == 3


def test_the_topics_subscriber_acl_guards_its_sub_channels(node, make_subscriber):
    soc = node.create_principal("soc")
    node.create_topic("auth", subscribers="soc", publishers="soc")
    node.create_topic("secret")
    everything, limited = make_subscriber(), make_subscriber()
    for expression in "_status/secret", "_control/secret":
        refused = node.run("subscribe", expression, limited.url, token=soc, expect=1)
        assert "not among the subscribers" in refused.stderr
    assert "closest" in node.run("subscribe", "_status/auht", limited.url, expect=1).stderr
    node.subscribe("_control//.", limited, name="limited", token=soc)
    node.subscribe("*//.", everything, name="all")

    node.run("subscription", "pause", "all")
    node.run("subscription", "resume", "all")
    node.wait_for_subscription("limited", offered=4, queued=0)
    assert [(said["topic"], said["command"], said["by"]) for said in told(limited)] == [
        ("auth", "pause", "admin"),
        ("auth", "resume", "admin"),
    ]
    assert node.subscription("all")["offered"] == 0
    assert b"only the node" in node.publish("_status/auth", "forged", expect=403).body


def test_a_failing_pager_causes_no_further_status(node, make_subscriber):
    pager = make_subscriber(answer=503)
    node.create_topic("auth")
    node.subscribe("auth//.", make_subscriber(dead=True))
    node.subscribe("_status//.", pager, name="pager")
    node.publish("auth", "x")
    pager.wait_for_posts(5)  # The back-off makes that several sweeps.
    assert node.subscription("pager")["offered"] == 1


def test_a_rate_spaces_the_events_and_outlasts_a_restart(node, subscriber):
    node.create_topic("auth")
    node.subscribe("auth//.", subscriber, where="text != noise")
    node.run("subscription", "rate", "sub", "20/s")
    assert node.restart(kill=True).subscription()["rate"] == "20/s"

    began = time.monotonic()
    node.publish("auth", ["noise"] * 3000 + numbered(5000))
    node.publish("auth", "intruder", priority="high")
    count = len(subscriber.wait_for_events(20))
    assert count <= 20 * (time.monotonic() - began) + 2 and "intruder" in subscriber.texts

    node.run("subscription", "set", "sub", "--where", "")
    assert node.subscription()["rate"] == "20/s"
    node.run("subscription", "rate", "sub", "off")
    subscriber.wait_for_events(5001)


def test_a_subscriber_steers_and_reports_on_its_own_subscription_across_the_tree(
    tree, levels, make_subscriber
):
    root, region, branch = levels
    receiver, pager = make_subscriber(), make_subscriber()
    outsider = root.create_principal("outsider")
    branch.subscribe("auth//.", receiver, token=tree.sensor)
    root.subscribe("_status/auth|_control/auth", pager, name="pager", token=tree.sensor)
    tree.settle()
    branch.publish("auth", "x", token=tree.sensor)
    receiver.wait_for_events(1)

    invocations = [
        ("subscription", "pause", "sub"),
        ("subscription", "rate", "sub", "5/s"),
        ("replay", "sub", "--since", "1h"),
        ("subscription", "resume", "sub"),
        ("subscription", "report", "sub", "degraded", 'index <full> & "slow"'),
    ]
    for arguments in invocations:
        assert "another principal" in root.run(*arguments, token=outsider, expect=1).stderr
        root.run(*arguments, token=tree.sensor)

    assert [event.text for event in receiver.wait_for_events(2)] == ["x", "x"]
    said = wait_until_told(pager, kind="subscriber", state="degraded", node="branch")
    assert said["detail"] == 'index <full> & "slow"' == root.subscription()["reported"]["detail"]
    wait_until_told(pager, command="resume", by="sensor", node="branch")
    commands = [said["command"] for said in told(pager) if "command" in said]
    assert commands == ["pause", "rate", "seek", "resume"]


def test_status_waits_out_a_cut_and_reaches_a_sibling_under_the_acl(tree, make_subscriber):
    root, north, south = tree.root, tree.add("north"), tree.add("south")
    pager, watcher = make_subscriber(), make_subscriber()
    root.create_topic("door", publishers="sensor")
    root.subscribe("auth//.|door//.", make_subscriber(), name="siem")
    south.subscribe("_status/*", pager, name="pager", token=tree.sensor)
    root.subscribe("_status/*", watcher, name="watcher", home="south")
    for topic in "auth", "door":
        north.publish(topic, "known", token=tree.sensor)
    tree.settle()

    tree.cut(north)
    for topic in "auth", "door":
        north.publish(topic, "waits", token=tree.sensor)
    wait_for(lambda: north.link()["queued"] == 4, north.link)
    north.wire.restore()
    for topic in "auth", "door":
        wait_until_told(watcher, kind="link", node="north", topic=topic, state="retrying")
    wait_until_told(pager, kind="link", node="north", topic="auth", state="healthy")
    assert {said["topic"] for said in told(pager)} == {"auth"}


def test_a_database_that_is_away_pages_an_administrator(make_node, postgres, subscriber):
    node = make_node(database=postgres.create_database())
    node.subscribe("_status/_node", subscriber)
    postgres.stop()
    wait_until_told(subscriber, kind="tier", name="persistent", state="unavailable")
    postgres.start()
    wait_until_told(subscriber, kind="tier", name="persistent", state="healthy")


def test_a_predecessor_and_its_successor_keep_to_one_rate(node, subscriber):
    node.create_topic("auth")
    node.subscribe("auth//.", subscriber)
    node.run("subscription", "pause", "sub")
    node.run("subscription", "rate", "sub", "20/s")
    node.publish("auth", ["old"] * 100)
    node.run("subscription", "set", "sub", "--where", "text != noise")
    node.publish("auth", ["new"] * 100)
    began = time.monotonic()
    node.run("subscription", "resume", "sub")
    count = len(subscriber.wait_for_events(40))
    assert count <= 20 * (time.monotonic() - began) + 2


def test_a_control_command_names_a_predecessor_that_it_does_not_reach(tree, subscriber):
    tree.add("shop")
    root = tree.root
    root.subscribe("auth//.", subscriber)
    root.run("subscription", "pause", "sub")
    root.publish("auth", "waiting")
    root.run("subscription", "set", "sub", "--home", "shop")
    tree.settle()
    (left,) = [s["name"] for s in root.json("subscription", "list") if s["name"] != "sub"]
    assert f'"{left}"' in root.run("subscription", "resume", "sub").stderr
    root.run("subscription", "resume", left)
    assert subscriber.wait_for_events(1)[0].text == "waiting"
