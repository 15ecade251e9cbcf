"""Groups of nodes: what members inherit, and group:NAME in ACLs and as a home."""

import socket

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
    root, north, shop = tree.root, tree.add("north"), tree.add("shop")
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

    for name in "shop", "region":
        root.run("node", "set", name, "--group", "")
    tree.settle()
    shop.publish("tills", "too late", token=tree.sensor, expect=403)
    assert not shop.status()["inlets"] and not region.status()["inlets"]
    assert 'still the home of source "tills"' in refused(root, "group", "delete", "shops")
