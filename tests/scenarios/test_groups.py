"""Groups of nodes: what members inherit, and group:NAME in ACLs and as a home."""

import hashlib
import os
import random
import socket
import struct
import urllib.parse

from harness import wait_for


def refused(node, *arguments):
    done = node.run(*arguments, expect=None)
    assert done.returncode != 0, done.stdout
    return done.stderr


def in_force(node, name):
    return node.status()["settings"].get(name)


def wait_for_setting(node, name, value):
    wait_for(lambda: in_force(node, name) == value, lambda: node.status()["settings"])


def test_members_inherit_settings_and_a_fallback_unless_they_have_their_own(tree, tmp_path):
    root, _, shop = tree.root, tree.add("north"), tree.add("shop")
    root.run("group", "create", "shops", "--pin", "auth", "--fallback", "north")
    root.run("group", "create", "all", "--pin", "other", "--log-level", "debug")
    root.run("node", "set", "shop", "--group", "shops,all")
    assert (in_force(shop, "pin"), in_force(shop, "log-level")) == ("auth", "debug")
    shown = root.ask("node", "show", "shop")
    assert (shown["groups"], shown["fallback"], shown["settings"]) == (
        ["shops", "all"],
        "north",
        {},
    )
    assert shown["inherited"] == [
        "fallback=north (group:shops)",
        "pin=auth (group:shops)",
        "log-level=debug (group:all)",
    ]

    # Its own value wins for as long as it has one.
    root.run("node", "set", "shop", "--log-level", "error")
    done = root.run("group", "set", "all", "--log-level", "warning")
    assert 'node "shop" keeps the log-level that it has from its own settings' in done.stderr
    root.run("node", "set", "shop", "--log-level", "")
    assert in_force(shop, "log-level") == "warning"

    # A fallback that would be the member itself, or its parent, is passed over.
    root.run("node", "set", "north", "--group", "shops")
    done = root.run("node", "add", "kiosk", "--parent", "north", "--group", "shops")
    assert 'does not use the fallback of group "shops"' in done.stderr
    assert [node["fallback"] for node in root.ask("node", "list")] == ["", "", "north"]
    assert root.ask("group", "show", "shops")["members"] == ["kiosk", "north", "shop"]

    # A setting that fails is rolled back at that member, and does not become the member's own.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        root.run("group", "set", "all", "--also-listen", address, "--log-level", "")
        wait_for(lambda: root.ask("group", "list")[0]["rolled_back_at"] == ["shop"], "a roll-back")
    assert root.ask("node", "show", "shop")["settings"] == {}
    assert in_force(shop, "log-level") == "warning"
    root.run("group", "set", "all", "--also-listen", "")
    wait_for_setting(shop, "log-level", "info")

    # An export holds what was given, and not what is inherited.
    exported = root.run("export").stdout
    assert exported.count("fallback: north") == exported.count("pin: auth") == 1
    (tmp_path / "all.yaml").write_text(exported.replace("fallback: north", "fallback: root"))
    root.run("apply", tmp_path / "all.yaml")
    assert [node["fallback"] for node in root.ask("node", "list")] == ["root", "", ""]

    assert 'closest is "shops"' in refused(root, "node", "set", "shop", "--group", "shop")
    assert 'still has the member "shop"' in refused(root, "group", "delete", "all")
    root.run("node", "set", "shop", "--group", "")
    assert not in_force(shop, "pin")
    root.run("group", "delete", "all")
    assert (
        'signalbox_group_members{group="shops"} 2' in root.request("GET", "/metrics").body.decode()
    )


def test_an_acl_and_a_source_follow_the_members_of_their_group(tree, subscriber, tmp_path):
    root, region = tree.root, tree.add("region", None, "--file-allow", tmp_path)
    shop = tree.add("shop", region, "--file-allow", tmp_path)
    root.run("group", "create", "shops")
    root.create_topic("tills", publishers="sensor,group:shops")
    root.subscribe("tills//.", subscriber)
    (tmp_path / "till.log").write_text("a sale\n")
    source = f"file:{tmp_path}/*.log", "--path", "tills/log", "--home", "group:shops"
    root.run("source", "create", "tills", *source, "--publisher", "sensor")
    shop.publish("tills", "too early", token=tree.sensor, expect=403)

    root.run("node", "set", "shop", "--group", "shops")
    tree.settle()
    shop.publish("tills", "a member's", token=tree.sensor)
    region.publish("tills", "no member's", token=tree.sensor, expect=403)
    subscriber.wait_for_events(2)
    assert root.ask("topic", "show", "tills")["publishers"] == ["sensor", "group:shops"]

    # The region held the source already, for the shop.
    root.run("node", "set", "region", "--group", "shops")
    subscriber.wait_for_events(3)
    assert sorted(subscriber.texts) == ["a member's", "a sale", "a sale"]
    shown = root.ask("source", "show", "tills")
    assert [member["node"] for member in shown["members"]] == ["region", "shop"]
    wait_for(lambda: root.ask("source", "show", "tills")["status"]["accepted"] == 2, "both counts")

    for name in "shop", "region":
        root.run("node", "set", name, "--group", "")
    tree.settle()
    shop.publish("tills", "too late", token=tree.sensor, expect=403)
    assert not shop.status()["inlets"] and not region.status()["inlets"]
    assert 'still the home of source "tills"' in refused(root, "group", "delete", "shops")


def delivered_by(root):
    """What each node has delivered of the subscription, if anything."""
    members = root.ask("subscription", "show", "sub").get("members", [])
    counts = {member["node"]: member.get("status", {}).get("delivered") for member in members}
    return {node: count for node, count in counts.items() if count}


def wait_for_deliveries(root, /, **wanted):
    wait_for(lambda: delivered_by(root) == wanted, lambda: delivered_by(root))


def subscribe_group(tree, subscriber, *members, **options):
    tree.root.run("group", "create", "regions", "--pin", "auth")
    for member in members:
        tree.root.run("node", "set", member.name, "--group", "regions")
    tree.root.subscribe("auth//.", subscriber, home="group:regions", **options)
    tree.settle()


def test_the_first_member_on_the_way_up_delivers_and_needs_no_root(tree, make_subscriber):
    root, north = tree.root, tree.add("north")
    shop, lone = tree.add("shop", north, "--pin", "auth"), tree.add("lone")
    siem, copy = make_subscriber(), make_subscriber()
    subscribe_group(tree, siem, north)
    root.run("topic", "set", "auth", "--subscribers", "group:regions,node:shop", "--quota", "64KiB")
    tree.settle()

    # Several times the quota passes through the region while it is cut off.
    tree.cut(north)
    alone = [f"{n} {'x' * 1000}" for n in range(200)]
    for start in range(0, len(alone), 10):
        shop.publish("auth", alone[start : start + 10], token=tree.sensor)
        siem.wait_for_events(start + 10)
    north.wait_for_link(queued=0, delivered=0)
    north.wait_for_subscription(delivered=200)
    north.wire.restore()
    tree.wait_until_connected(north)

    # Each of these also passes the member, and the root, for another subscription.
    root.run("topic", "set", "auth", "--subscribers", "")
    root.subscribe("auth/all", copy, name="copy", home="lone")
    root.subscribe("auth/all", copy, name="copy-down", home="shop")
    tree.settle()
    for node in root, north, shop, lone:
        node.publish("auth/all", node.name, token=tree.sensor)
    copy.wait_for_events(8)
    wait_for_deliveries(root, north=202, root=2)
    explained = root.ask("explain", "auth/x", "--at", "shop", "--as", "sensor")
    assert [s["home"] for s in explained["subscriptions"] if s["name"] == "sub"] == ["north"]

    root.run("node", "set", "shop", "--group", "regions")
    tree.settle()
    shop.publish("auth/all", "a nearer member", token=tree.sensor)
    copy.wait_for_events(10)
    wait_for_deliveries(root, shop=1, north=202, root=2)
    assert sorted(siem.texts) == sorted(
        [*alone, "root", "north", "shop", "lone", "a nearer member"]
    )


def test_a_backlog_is_delivered_once_while_members_come_and_go(tree, levels, make_subscriber):
    root, region, branch = levels
    siem, copy = make_subscriber(dead=True), make_subscriber()
    root.subscribe("auth//.", copy, name="copy")
    subscribe_group(tree, siem, region)

    def publish(text):
        count = len(copy.texts)
        branch.publish("auth", text, token=tree.sensor)
        copy.wait_for_events(count + 1)

    publish("for the region")
    root.run("node", "set", "branch", "--group", "regions")
    tree.settle()
    publish("for the branch")
    root.run("subscription", "set", "sub", "--where", "text ~ 'for'")
    root.run("node", "set", "region", "--group", "")
    tree.cut(branch)
    root.spawn("node", "set", "branch", "--group", "")  # It waits for the branch to confirm.
    wait_for(lambda: not root.ask("group", "show", "regions")["members"], "the branch to leave")
    branch.publish("auth", "for the branch, which has not heard", token=tree.sensor)
    branch.restart(kill=True), region.restart(kill=True)
    branch.wire.restore()
    copy.wait_for_events(3)
    tree.settle()
    publish("for the root")

    assert "discard 4 undelivered events" in refused(root, "subscription", "delete", "sub")
    root.run("subscription", "pause", "sub")
    shown = root.ask("subscription", "show", "sub")["members"]
    assert {member["status"]["state"] for member in shown} == {"paused"} and len(shown) == 3
    siem.revive()
    root.run("subscription", "resume", "sub")
    wait_for(lambda: len(root.ask("subscription", "list")) == 2, "the predecessors to go")
    assert sorted(siem.texts) == sorted(copy.texts) and len(siem.texts) == 4
    tree.settle()
    assert not region.status()["subscriptions"] and not branch.status()["subscriptions"]
    assert siem.url not in branch.run("subscription", "list", "--json").stdout


def test_another_member_takes_over_and_commands_reach_every_member(tree, make_subscriber):
    root, north, south = tree.root, tree.add("north"), tree.add("south")
    shop = tree.add("shop", north, "--pin", "auth")
    siem = make_subscriber(answer=400)
    root.run("group", "create", "shops", "--fallback", "south")
    root.run("node", "set", "shop", "--group", "shops")
    subscribe_group(tree, siem, north, south)
    wait_for(lambda: south.url in shop.run("node", "show", "shop").stdout, "the fallback's address")
    for node in root, north, south:
        node.publish("auth", f"refused at {node.name}", token=tree.sensor)
    siem.wait_for_posts(3)
    root.run("dead-letters", "bury", "sub")
    root.wait_for_subscription(dead_letters=3, queued=0)
    assert len(root.ask("dead-letters", "list", "sub")) == 3
    siem.answer = 200
    assert root.ask("dead-letters", "retry", "sub")["count"] == 3
    wait_for_deliveries(root, root=1, north=1, south=1)

    # The region burns with an event that it was to deliver.
    root.run("subscription", "pause", "sub", "--node", "north")
    assert root.subscription()["reason"].startswith('at node "north"')
    shop.publish("auth", "held by north", token=tree.sensor)
    shop.wait_for_link(queued=0)
    north.kill()
    wait_for(lambda: "held by north" in siem.texts, "the other region to deliver")
    wait_for_deliveries(root, root=1, south=2)
    assert "every member except 1 (north)" in root.run("subscription", "show", "sub").stderr
    assert "every member except 1 (north)" in refused(root, "subscription", "pause", "sub")
    assert south.status()["subscriptions"][0]["state"] == "paused"


def test_a_node_of_the_last_release_obeys_a_groups_acl_and_leaves_delivery_to_others(
    tree, release, subscriber
):
    root, region = tree.root, tree.add("region")
    old = tree.add("old", region, program=release)
    subscribe_group(tree, subscriber, region)
    root.run("group", "create", "shops", "--log-level", "debug")
    root.run("topic", "set", "auth", "--publishers", "sensor,group:shops")
    old.publish("auth", "no member", token=tree.sensor, expect=403)

    done = root.run("node", "set", "old", "--group", "shops,regions")
    assert 'subscription "sub" is not in force at old' in done.stderr
    root.run("topic", "set", "auth", "--subscribers", "group:regions")
    tree.settle()
    assert in_force(old, "log-level") == "debug"
    old.restart().publish("auth", "a member", token=tree.sensor)
    wait_for_deliveries(root, region=1)
    root.run("subscription", "pause", "sub")

    root.run("node", "set", "old", "--group", "regions")
    tree.settle()
    old.publish("auth", "no member", token=tree.sensor, expect=403)
    assert subscriber.texts == ["a member"]


def state_at(node):
    return [one["state"] for one in node.status()["subscriptions"]]


def test_a_pause_and_a_rate_hold_at_members_that_join_later_or_were_away(tree, subscriber):
    root, north, south = tree.root, tree.add("north"), tree.add("south")
    subscribe_group(tree, subscriber, north)
    root.run("subscription", "rate", "sub", "500/s")
    root.run("subscription", "pause", "sub")
    root.run("node", "set", "south", "--group", "regions")
    tree.settle()
    assert state_at(south) == state_at(south.restart(kill=True)) == ["paused"]
    rates = [m["status"]["rate"] for m in root.ask("subscription", "show", "sub")["members"]]
    assert rates == ["500/s"] * 3

    # One node is no member when the pause ends, and the other is off.
    root.run("node", "set", "north", "--group", "")
    wait_for(lambda: len(root.ask("subscription", "list")) == 1, "the predecessor to go")
    south.publish("auth", "held", token=tree.sensor)
    south.stop()
    assert "except 1 (south)" in refused(root, "subscription", "resume", "sub")
    root.run("node", "set", "north", "--group", "regions")
    south.start()
    tree.settle()
    north.publish("auth", "back in the group", token=tree.sensor)
    wait_for_deliveries(root, north=1, south=1)
    assert root.ask("subscription", "list")[0]["status"]["delivered"] == 2

    # A pause at one member outlasts the others' coming and going.
    root.run("subscription", "pause", "sub", "--node", "south")
    root.run("node", "set", "north", "--group", "")
    tree.settle()
    assert set(state_at(south)) == {"paused"}


def test_a_drop_at_every_member_keeps_what_came_after_the_list(tree, make_subscriber):
    root, north = tree.root, tree.add("north")
    siem = make_subscriber(answer=400)
    subscribe_group(tree, siem, north)

    def bury(text, count):
        for node in root, north:
            node.publish("auth", text, token=tree.sensor)
        root.run("dead-letters", "bury", "sub")
        root.wait_for_subscription(dead_letters=count, queued=0)

    bury("listed", 2)
    position = root.run("dead-letters", "list", "sub").stderr.split("--up-to ")[1].split()[0]
    bury("later", 4)
    assert root.ask("dead-letters", "drop", "sub", "--up-to", position)["count"] == 2
    assert [one["payload"] for one in root.ask("dead-letters", "list", "sub")] == ["later"] * 2
    assert root.ask("dead-letters", "drop", "sub")["count"] == 2

    siem.answer, before = 200, len(siem.posts)
    root.run("subscription", "test", "sub")
    assert len(siem.posts) == before + 2


def test_a_node_that_leaves_a_group_in_an_acl_loses_no_event_unasked(tree, make_subscriber):
    root, shop = tree.root, tree.add("shop")
    siem, local = make_subscriber(), make_subscriber(dead=True)
    root.run("group", "create", "shops", "--syslog", "tcp://127.0.0.1:0/tills?principal=sensor")
    root.create_topic("tills", publishers="sensor,group:shops")
    root.subscribe("tills//.", siem)
    root.run("node", "set", "shop", "--group", "shops")
    tree.settle()
    assert len(shop.status()["inlets"]) == 1

    tree.cut(shop)
    shop.publish("tills", "acknowledged", token=tree.sensor)
    left = root.run("node", "set", "shop", "--group", "")
    assert 'may no longer publish to "tills"' in left.stderr
    shop.wire.restore()
    shop.wait_for_link(dead_letters=1)
    root.run("node", "set", "shop", "--group", "shops")
    tree.settle()
    root.run("dead-letters", "retry", "_uplink", "--node", "shop")
    siem.wait_for_events(1)

    root.run("topic", "set", "auth", "--subscribers", "group:shops")
    root.subscribe("auth//.", local, name="local", home="shop")
    tree.settle()
    shop.publish("auth", "queued", token=tree.sensor)
    assert "use --discard" in refused(root, "node", "set", "shop", "--group", "")
    root.run("node", "set", "shop", "--group", "", "--discard")


def test_a_rebuilt_root_takes_over_what_the_members_hold(
    tree, make_node, make_subscriber, tmp_path
):
    old, north = tree.root, tree.add("north")
    siem = make_subscriber(dead=True)
    subscribe_group(tree, siem, north)
    north.publish("auth", "before", token=tree.sensor)

    # Stored events outlive the program, so their assignment's layout and key are fixed.
    (digest,) = struct.unpack_from("<Q", hashlib.sha256(b"group:regions/sub").digest())
    part = struct.pack("<BIQB", 4, 9, digest >> 1 | 1, 1)
    assert any(part in f.read_bytes() for f in (north.data / "durable").rglob("*") if f.is_file())

    (tmp_path / "all.yaml").write_text(old.run("export").stdout)
    (tmp_path / "secrets").mkdir()
    (tmp_path / "secrets/subscription-sub.url").write_text(siem.url)
    old.kill()
    north.publish("auth", "meanwhile", token=tree.sensor)

    new = north.parent = make_node()
    north.wire.target = lambda: ("127.0.0.1", urllib.parse.urlsplit(new.url).port)
    new.run("apply", tmp_path / "all.yaml")
    tree.settle()
    north.publish("auth", "after", token=tree.sensor)
    siem.revive()
    new.run("subscription", "resume", "sub")
    siem.wait_for_events(3)
    new.wait_for_subscription(queued=0)
    assert sorted(siem.texts) == ["after", "before", "meanwhile"]


def test_each_event_is_delivered_once_through_a_mix_of_changes(tree, make_subscriber):
    """The receiver is down meanwhile, so that no kill repeats a request that was under way."""
    chance = random.Random(int(os.environ.get("SIGNALBOX_TEST_SEED", 1)))
    root, north, south = tree.root, tree.add("north"), tree.add("south")
    shop = tree.add("shop", north, "--pin", "auth")
    siem, copy = make_subscriber(dead=True), make_subscriber()
    root.subscribe("auth//.", copy, name="copy")
    subscribe_group(tree, siem, north)
    members, sent, may_repeat = {north}, [], set()

    def join_or_leave():
        node = chance.choice(tree.children)
        members.symmetric_difference_update({node})
        root.run("node", "set", node.name, "--group", "regions" * (node in members))

    def kill():
        chance.choice([root, *tree.children]).restart(kill=True)

    def edit():
        root.run("subscription", "set", "sub", "--where", f"text != '{len(sent)}'")

    def move():
        shop.parent = south
        root.run("node", "set", "shop", "--parent", "south")
        south.wait_for_log('node "shop" has connected')
        may_repeat.update(text for text in sent if text.endswith("shop"))

    for step, change in enumerate(
        chance.sample([*[join_or_leave] * 6, kill, kill, edit, move], 10)
    ):
        for node in root, north, south, shop:
            sent.append(f"{step} at {node.name}")
            node.publish("auth", sent[-1], token=tree.sensor)
        change()
        for node in tree.children:
            tree.wait_until_connected(node)
    siem.revive()
    tree.settle()
    root.run("subscription", "resume", "sub")
    wait_for(lambda: set(siem.texts) == set(sent), lambda: set(sent) - set(siem.texts))
    wait_for(lambda: len(root.ask("subscription", "list")) == 2, "the predecessors to go")
    assert {text for text in sent if siem.texts.count(text) > 1} <= may_repeat
