"""What a newer parent sends is stored and passed on whole, and fails closed where it is not known."""

import contextlib
import json

import pytest
from harness import soap, wait_for
from harness.folders import place, pull, refusal, sqlite
from harness.future import NewerParent


@pytest.fixture
def newer(tree):
    """The root, as the region sees it."""
    with contextlib.closing(NewerParent(tree.root)) as proxy:
        yield proxy


@pytest.fixture
def region(tree, newer):
    region = tree.add("region", trusted=True)
    region.wire.target = lambda: newer.server_address
    tree.cut(region)
    region.wire.restore()
    tree.wait_until_connected(region)
    return region


def stored(node, name):
    """The body in its table, without what describes the copy."""
    ((body,),) = sqlite(
        node.data / "routing.db", f"SELECT body FROM sb_entities WHERE name='{name}'"
    )
    return {k: v for k, v in json.loads(body).items() if k not in ("revision", "partial")}


def unable(node):
    rows = node.ask("matrix")["entities"]
    return {row["name"]: sorted(row["unable"]) for row in rows if row["unable"]}


def unsupported(node):
    return [f"{one['kind']} {one['name']}" for one in node.status()["unsupported"]]


def requires(capability):
    return lambda body: body.update(requires=[capability])


def mask(body):
    body["requires"] = ["masks"]
    body["rules"] = [{"name": "cards", "mask": ["cards"]}]


def test_unknown_fields_are_kept_across_a_restart_and_secrets_go_only_to_the_home(
    tree, newer, region, subscriber
):
    newer.edits["auth"] = lambda body: body.update(colour={"deep": ["blue"]})
    newer.edits["sub"] = lambda body: body.update(linger=5, secrets={"sasl": "hush"})
    tree.root.run("node", "add", "home", "--parent", "region")
    tree.root.subscribe("auth//.", subscriber, home="home")
    tree.settle()
    region.restart(kill=True)
    token = tree.root.run("node", "rotate", "home").stdout
    home = tree.machine("home", region, token).start()
    other = tree.add("other", region)
    tree.wait_until_connected(home)

    other.publish("auth", "event", token=tree.sensor)
    assert subscriber.wait_for_events(1)[0].text == "event"
    assert stored(other, "auth") == {**stored(tree.root, "auth"), "colour": {"deep": ["blue"]}}
    assert stored(home, "sub") == stored(region, "sub")
    assert stored(home, "sub")["secrets"] == {"sasl": "hush"}
    assert stored(other, "sub")["linger"] == 5
    assert "hush" not in str(stored(other, "sub")) and "http" not in str(stored(other, "sub"))
    assert unsupported(home) == [] and unable(region) == {}


@pytest.mark.parametrize("old", [False, True])
def test_a_topic_that_masks_takes_no_event_where_it_cannot_be_masked(
    request, tree, newer, region, subscriber, old
):
    root, program = tree.root, request.getfixturevalue("release") if old else None
    middle = tree.add("middle", region, trusted=True, program=program)
    leaf = tree.add("leaf", middle)
    root.create_topic("door", publishers="sensor")
    root.subscribe("*//.", subscriber)
    tree.settle()
    leaf.publish("auth", "first", token=tree.sensor)
    subscriber.wait_for_events(1)
    tree.cut(leaf)
    leaf.publish("auth", "from before", token=tree.sensor)

    newer.edits["auth"] = mask
    root.run("topic", "set", "auth", "--weight", "2")
    wait_for(lambda: middle.table()["topic auth"] == root.table()["topic auth"], "the change")
    leaf.wire.restore()
    tree.settle()
    reply = region.publish("auth", "4111 1111 1111 1111", token=tree.sensor, expect=503)
    assert b"masks" in reply.body and b"must be upgraded" in reply.body
    for node in middle, leaf:
        node.publish("auth", "4111", token=tree.sensor, expect=403 if old else 503)
    for body, kind in ("4111", "text/plain"), ("<card>4111</card>", "text/xml"):
        middle.publish("auth", body, kind, token=root.token, expect=400 if old else 503)

    # What was accepted earlier still arrives, and other topics are untouched.
    leaf.publish("door", "open", token=tree.sensor)
    subscriber.wait_for_events(3)
    assert sorted(subscriber.texts) == ["first", "from before", "open"]
    assert unable(region) == {"auth": ["leaf", "middle", "region"]}
    assert ('below node "middle"' in region.run("matrix").stdout) == old
    assert unsupported(region) == ["topic auth"]
    assert "signalbox_unsupported_entities 1\n" in region.request("GET", "/metrics").body.decode()

    # Once upgraded, the old node and those below it get the whole of it, under the same stamp.
    middle.stop()
    middle.program = None
    middle.start()
    wait_for(lambda: stored(leaf, "auth") == stored(region, "auth"), "the whole topic")

    del newer.edits["auth"]
    root.run("topic", "set", "auth", "--weight", "3")
    tree.settle()
    leaf.publish("auth", "again", token=tree.sensor)
    assert subscriber.wait_for_events(4)[-1].text == "again"


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        {"format": "future"},
        {"url": "future://127.0.0.1/events", "secrets": {"requires": ["future"]}},
        {"where": "sender in (10.0.0.0/8)", "requires": ["in"]},
    ],
    ids=["format", "destination", "filter"],
)
def test_a_home_keeps_the_events_of_a_subscription_that_it_cannot_deliver(
    request, tree, newer, region, subscriber, change, old
):
    program = request.getfixturevalue("release") if old else None
    home, other = (tree.add(name, region, program=program) for name in ("home", "other"))
    newer.edits["sub"] = lambda body: body.update(change)
    tree.root.subscribe("auth//.", subscriber, home="home")
    tree.root.run("subscribe", "auth//.", "pull", "--name", "beside", "--home", "home")
    tree.settle()

    other.publish("auth", ["one", "two"], token=tree.sensor)
    assert pull(home, "beside", 2) == ["one", "two"]
    status = home.wait_for_subscription(queued=2, state="suspended" if old else "needs-upgrade")
    assert old or "must be upgraded" in status["reason"]
    assert subscriber.posts == []
    if "where" in change:
        assert unable(region) == {"sub": ["home", "other", "region"]}
    else:
        assert unable(region) == ({"sub": ["home"]} if old or "secrets" in change else {})
    if not old:
        assert unsupported(home) == ["subscription sub"]
        assert unsupported(other) == ["subscription sub"] * ("where" in change)

    del newer.edits["sub"]
    tree.root.run("subscription", "set", "sub", "--batch", "10")
    assert [event.text for event in subscriber.wait_for_events(2)] == ["one", "two"]


@pytest.mark.parametrize("old", [False, True])
def test_a_principal_a_service_and_a_source_fail_closed(
    request, tree, newer, region, subscriber, old
):
    root = tree.root
    leaf = tree.add("leaf", region, program=request.getfixturevalue("release") if old else None)
    newer.edits = {name: requires("more") for name in ("guest", "pki", "gate")}
    guest = root.create_principal("guest")
    root.run("topic", "set", "auth", "--publishers", "sensor,guest")
    action = f"Check={subscriber.url}"
    root.run("service", "create", "pki", "--action", action, "--callers=sensor", "--node=leaf")
    made = root.run("source", "create", "gate", "--path=auth", "--home=leaf", "--publisher=sensor")
    tree.settle()

    leaf.publish("auth", "event", token=guest, expect=403 if old else 503)
    call = soap.envelope("<Check/>")
    leaf.post("/services/pki", call, "text/xml", token=tree.sensor, expect=400 if old else 503)
    path = made.stdout[made.stdout.index("/in/") :].split()[0]
    leaf.post(path, "event", "text/plain", token=None, expect=404 if old else 503)
    leaf.publish("auth", "event", token=tree.sensor)
    assert subscriber.posts == [] and leaf.topic("auth")["accepted"] == 1
    assert unable(region) == {
        "guest": ["leaf", "region"],
        "pki": ["leaf", "region"],
        "gate": ["leaf"],
    }


def test_an_unknown_kind_cuts_nobody_off_and_goes_where_it_belongs(tree, newer, region, release):
    home, other = tree.add("home", region), tree.add("other", region)
    old = tree.add("old", region, program=release)

    def become(fields):
        def edit(body):
            revision = body["revision"]
            body.clear()
            body.update(fields, revision=revision)

        return edit

    newer.kinds = {"shops": "district", "invite": "voucher"}
    newer.edits["shops"] = become({"size": 2, "secrets": {"key": "hush"}})
    newer.edits["invite"] = become({"home": "home", "secrets": {"hash": "hush"}})
    for name in newer.kinds:
        tree.root.run(
            "source", "create", name, "--path=auth", "--home=region", "--publisher=sensor"
        )
    tree.settle()
    region.restart(kill=True)
    tree.settle()

    def unknown(node):
        return sorted(name for name in node.table() if name.startswith(("district", "voucher")))

    assert unknown(home) == unknown(region) == ["district shops", "voucher invite"]
    assert (unknown(other), unknown(old)) == (["district shops"], [])
    assert stored(home, "invite")["secrets"] == {"hash": "hush"}
    assert stored(home, "shops") == {"size": 2}
    old.publish("auth", "event", token=tree.sensor)

    for name in newer.kinds:
        tree.root.run("source", "delete", name)
    tree.settle()
    assert unknown(home) == unknown(other) == []


def test_a_root_refuses_a_table_that_needs_a_newer_version(node):
    node.create_topic("auth")
    node.stop()
    sqlite(
        node.data / "routing.db",
        """UPDATE sb_entities SET body = json_set(body, '$.requires', json('["masks"]'))"""
        " WHERE name = 'auth'",
    )
    words = refusal("serve", *place(node), "--listen", "127.0.0.1:0")
    assert "written by a newer version, or by a build with more libraries: " in words
    assert 'topic "auth": it requires the capability "masks"' in words
