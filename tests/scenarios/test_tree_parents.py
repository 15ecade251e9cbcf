"""A node changes its parent, by its fallback or by a move, and no acknowledged event is lost."""

import time

import pytest

from harness import numbered, wait_for
from harness.camera import motion, numbers
from harness.tls import Authority


@pytest.fixture
def regions(tree):
    """The regions north and south."""
    return tree.add("north"), tree.add("south")


def set_fallback(tree, node, fallback, *flags):
    tree.root.run("node", "set", node.name, "--fallback", fallback.name, *flags)
    for at in node, fallback:
        shown = "node", "show", node.name, "--node", at.name, "--json"
        wait_for(lambda: fallback.url in at.run(*shown, expect=None).stdout, "the address to come")


def attached_to(tree, node):
    shown = tree.root.ask("node", "show", node.name)
    return shown.get("attached_to") or shown["parent"]


def wait_until_under(tree, node, parent):
    wait_for(lambda: attached_to(tree, node) == parent, lambda: f"{node.name} to come to {parent}")
    node.wait_for_link(connected=True)


def first_arrivals(subscriber, count):
    wait_for(lambda: len(set(subscriber.texts)) >= count, lambda: subscriber.texts)
    return list(dict.fromkeys(subscriber.texts))


def wait_until_confirmed(*nodes):
    def is_confirmed(node):
        return not any(link["queued"] or link["unconfirmed"] for link in node.status()["links"])

    wait_for(lambda: all(map(is_confirmed, nodes)), lambda: [n.status()["links"] for n in nodes])


def test_sites_outlive_their_region_and_return_to_its_replacement(tree, regions, make_subscriber):
    root, (north, south) = tree.root, regions
    shop, kiosk = tree.add("shop", north), tree.add("kiosk", north)
    siem, display = make_subscriber(), make_subscriber()
    root.subscribe("auth/up", siem, name="siem")
    root.subscribe("auth/down", display, name="display", home="shop")
    root.run("node", "set", "kiosk", "--pin", "auth")
    set_fallback(tree, shop, south, "--failback-after", "1s")
    set_fallback(tree, kiosk, root, "--failback-after", "1s")
    shop.publish("auth/up", "first", token=tree.sensor)
    siem.wait_for_events(1)
    wait_until_confirmed(shop, north)

    # The region takes events from the root and from both sites, and burns with them.
    tree.cut(shop)
    root.publish("auth/down", "from the root", token=tree.sensor, priority="high")
    kiosk.publish("auth/down", "from a neighbour", token=tree.sensor)
    north.wait_for_link("shop", queued=2)
    tree.cut(north)
    kiosk.publish("auth/up", numbered(3), token=tree.sensor)
    kiosk.wait_for_link(queued=0)
    north.kill()
    shop.publish("auth/up", "meanwhile", token=tree.sensor)

    assert set(first_arrivals(display, 2)) == {"from the root", "from a neighbour"}
    assert set(first_arrivals(siem, 5)) == {"first", "meanwhile", *numbered(3)}
    assert (attached_to(tree, shop), attached_to(tree, kiosk)) == ("south", "(root)")
    assert shop.link()["fallback"] and south.link("shop")["fallback"]
    assert (
        'signalbox_link_fallback{link="_uplink"} 1' in shop.request("GET", "/metrics").body.decode()
    )

    # Lookups, updates and calls go by the fallback too.
    root.create_topic("door", publishers="sensor")
    shop.publish("door", "opened", token=tree.sensor)
    root.run("node", "set", "shop", "--log-level", "warning")
    assert root.ask("status", "--node", "shop")["node"] == "shop"
    assert {"shop": "south", "kiosk": "root"}.items() <= {
        node["name"]: node["parent"] for node in root.ask("status", "--tree")["nodes"]
    }.items()

    wait_until_confirmed(root, south, shop, kiosk)
    shop.wire.restore()
    north = tree.replace(north)
    for site in shop, kiosk:
        wait_until_under(tree, site, "north")
    root.publish("auth/down", "back", token=tree.sensor)
    shop.publish("auth/up", "back", token=tree.sensor)
    first_arrivals(display, 3), first_arrivals(siem, 6)
    wait_until_confirmed(root, north, south, shop, kiosk)
    assert (len(display.texts), len(siem.texts)) == (3, 6)
    assert not shop.link()["fallback"] and [link["name"] for link in south.status()["links"]] == [
        "_uplink"
    ]
    assert not any(link["dropped"] for node in (root, south) for link in node.status()["links"])


def test_a_fallback_needs_no_word_from_the_root(tree, regions, make_subscriber):
    root, (north, south) = tree.root, regions
    shop = tree.add("shop", north, "--pin", "auth")
    local, display = make_subscriber(), make_subscriber()
    root.subscribe("auth/up", local, name="local", home="south")
    root.subscribe("auth/down", display, name="display", home="shop")
    root.run("node", "set", "south", "--pin", "auth")
    set_fallback(tree, shop, south)
    root.kill()
    north.kill()

    shop.restart().publish("auth/up", "up", token=tree.sensor)
    south.publish("auth/down", "down", token=tree.sensor)
    assert first_arrivals(local, 1) == ["up"] and first_arrivals(display, 1) == ["down"]

    root.start()
    wait_until_under(tree, shop, "south")


def test_a_silent_parent_is_left_within_seconds(tree, subscriber):
    north = tree.add("north")
    shop = tree.add("shop", north, "--pin", "auth")
    tree.root.subscribe("auth", subscriber)
    set_fallback(tree, shop, tree.root)
    tree.settle()

    shop.wire.freeze()
    start = time.monotonic()
    shop.publish("auth", "through", token=tree.sensor)
    assert first_arrivals(subscriber, 1) == ["through"]
    print(f"arrived after {time.monotonic() - start:.1f} s")
    assert shop.link()["fallback"]


def test_a_fallback_is_reached_over_tls_under_its_own_name(make_node, subscriber, tmp_path):
    ca = Authority(tmp_path / "certs")
    root = ca.serve(make_node(start=False)).start()

    def join(name, parent, parent_name):
        token = tmp_path / f"{name}.token"
        token.write_text(root.run("node", "add", name, "--parent", parent_name).stdout)
        flags = "--parent", parent.url, "--parent-name", parent_name, "--parent-ca", ca.file
        node = ca.serve(make_node(*flags, "--token-file", token, start=False), name).start()
        node.wait_for_link(connected=True)
        return node

    north, south = join("north", root, "root"), join("south", root, "root")
    shop = join("shop", north, "north")
    sensor = root.create_principal("sensor")
    root.create_topic("auth", publishers="sensor")
    root.subscribe("auth", subscriber)
    root.run("node", "set", "shop", "--fallback", "south")
    shown = "node", "show", "shop", "--node", "shop"
    wait_for(lambda: south.url in root.run(*shown).stdout, "the address to come")

    north.kill()
    shop.wait_for_link(connected=True, fallback=True)
    shop.publish("auth", "secure", token=sensor)
    assert first_arrivals(subscriber, 1) == ["secure"] and south.url.startswith("https://")


def test_a_subtree_moves_live_with_its_backlog(tree, regions, make_subscriber):
    root, (north, south) = tree.root, regions
    shop = tree.add("shop", north)
    till = tree.add("till", shop)
    siem, display = make_subscriber(), make_subscriber()
    root.subscribe("auth/up", siem, name="siem")
    root.subscribe("auth/down", display, name="display", home="till")
    tree.settle()
    till.publish("auth/up", "before", token=tree.sensor)
    root.publish("auth/down", "before", token=tree.sensor)
    siem.wait_for_events(1), display.wait_for_events(1)
    wait_until_confirmed(till, shop, north, root)

    root.run("node", "set", "shop", "--parent", "south")
    wait_until_under(tree, shop, "south")
    till.publish("auth/up", "after", token=tree.sensor)
    root.publish("auth/down", "after", token=tree.sensor)
    siem.wait_for_events(2), display.wait_for_events(2)
    wait_until_confirmed(till, root, north, south, shop)
    assert siem.texts == display.texts == ["before", "after"]
    assert not north.status()["orphans"]
    assert not north.ask("node", "show", "shop", "--node", "north")["token_count"]

    # It finds its parent after a restart, although its own setting names the old one.
    north.stop()
    shop.restart().wait_for_link(connected=True)
    root.run("node", "delete", "north", "--discard")


def test_an_old_parent_returns_what_it_held_for_a_site_and_from_it(tree, regions, make_subscriber):
    root, (north, south) = tree.root, regions
    shop = tree.add("shop", north, "--pin", "auth")
    everything, display = make_subscriber(), make_subscriber()
    root.subscribe("auth//.", everything, name="everything")
    root.subscribe("auth/down", display, name="display", home="shop")
    root.run("node", "set", "north", "--pin", "auth")
    tree.settle()
    shop.stop()
    north.publish("auth/down", numbered(3), token=tree.sensor)
    everything.wait_for_events(3)

    # The site is off while it is moved, and its old parent cannot be reached when it starts.
    root.run("node", "set", "shop", "--parent", "south")
    refused = root.run("node", "delete", "north", "--discard", expect=1).stderr
    assert 'node "shop" has not connected to another parent' in refused
    shop.wire.cut()
    shop.start()
    assert first_arrivals(display, 3) == numbered(3)
    assert {event.attributes["source"].split(":")[-1] for event in display.events} == {"north"}
    wait_until_confirmed(north, root, south)
    assert everything.texts == display.texts == numbered(3)


def test_a_site_moves_with_its_source(tree, regions, make_camera, watch, subscriber):
    root, (north, _) = tree.root, regions
    shop, camera = tree.add("shop", north), make_camera()
    watch(root, camera, "--home", "shop", "--publisher", "sensor", topic="auth")
    wait_for(lambda: camera.subscriptions, "the site to subscribe")
    camera.see(motion(1))
    assert numbers(subscriber, 1) == [1]
    wait_until_confirmed(shop, north)

    root.run("node", "set", "shop", "--parent", "south")
    wait_until_under(tree, shop, "south")
    north.stop()
    camera.see(motion(2))
    assert numbers(subscriber, 2) == [1, 2]
    assert len(camera.filters) == 1  # It never had to subscribe again.

    camera.reboot(skew=0)
    wait_for(lambda: camera.subscriptions, "the site to sign in again")
    camera.see(motion(3))
    assert numbers(subscriber, 3) == [1, 2, 3]


def test_a_backlog_that_fills_its_topic_follows_a_site(tree, regions, make_subscriber):
    root, (north, south) = tree.root, regions
    shop = tree.add("shop", north)
    tree.add("kiosk", north)
    moved, stayed = make_subscriber(), make_subscriber()
    root.run("topic", "set", "auth", "--quota", "1MiB")
    root.subscribe("auth", moved, name="moved", home="shop")
    root.subscribe("auth", stayed, name="stayed", home="kiosk")
    tree.settle()
    tree.cut(north)
    texts = [text.ljust(10_000, ".") for text in numbered(80)]
    root.publish("auth", texts, token=tree.sensor)

    # The originals still wait for the kiosk, and the quota has no space for copies.
    root.run("node", "set", "shop", "--parent", "south")
    tree.cut(shop)
    assert first_arrivals(moved, 80) == texts
    assert root.topic("auth")["used_bytes"] <= 2**20
    root.publish("auth", "still space", token=tree.sensor)
    north.wire.restore()
    assert first_arrivals(stayed, 81)[:80] == texts
    wait_until_confirmed(root, north, south)
    assert first_arrivals(moved, 81) == first_arrivals(stayed, 81) == stayed.texts


def fill(tree, node, path, texts, size=20_000):
    """Publishes until the node refuses, and adds what it has accepted to the texts."""
    while True:
        text = str(len(texts)).ljust(size, ".")
        if node.publish(path, text, token=tree.sensor, expect=None).status != 202:
            return texts
        texts.append(text)


def test_two_nodes_that_are_full_of_events_for_each_other_exchange_them(tree, make_subscriber):
    root = tree.root
    root.disk_limit = "40MiB"
    root.restart()
    shop = tree.add("shop", disk_limit="40MiB")
    siem, display = make_subscriber(), make_subscriber()
    root.subscribe("auth/up", siem, name="siem")
    root.subscribe("auth/down", display, name="display", home="shop")
    shop.publish("auth/up", "first", token=tree.sensor)
    tree.settle()
    tree.cut(shop)
    up = fill(tree, shop, "auth/up", ["first"], 100_000)
    down = fill(tree, root, "auth/down", [], 100_000)

    shop.wire.restore()
    assert first_arrivals(siem, len(up)) == up and first_arrivals(display, len(down)) == down


def test_a_backlog_that_fills_the_old_parent_and_the_root_follows_a_site(
    tree, regions, make_subscriber
):
    root, (north, _) = tree.root, regions
    shop = tree.add("shop", north)
    moved, stayed = make_subscriber(), make_subscriber()
    root.run("topic", "set", "auth", "--quota", "1MiB")
    root.subscribe("auth", moved, name="moved", home="shop")
    root.subscribe("auth", stayed, name="stayed", home="north")
    tree.settle()
    shop.stop()
    texts = []
    wait_for(lambda: len(fill(tree, root, "auth", texts)) > 80 and north.topic("auth")["refused"])

    # The region needs space at the root to return its events, and the root needs space there.
    root.run("node", "set", "shop", "--parent", "south")
    shop.start()
    tree.cut(shop)
    assert set(first_arrivals(moved, len(texts))) == set(texts)
    assert first_arrivals(stayed, len(texts)) == texts


def test_a_cycle_and_a_broken_chain_of_trust_are_refused(tree, tmp_path):
    root = tree.root
    root.run("node", "add", "north", "--trusted")
    root.run("node", "add", "south", "--fallback", "north")
    root.run("node", "add", "shop", "--parent", "north", "--trusted", "--fallback", "root")
    for arguments, why in [
        (["set", "north", "--parent", "shop"], "cycle"),
        (["set", "north", "--parent", "north"], "cycle"),
        (["set", "north", "--fallback", "south"], "cycle"),
        (["set", "shop", "--parent", "south"], 'unless its parent "south" is'),
        (["set", "shop", "--fallback", "south"], 'unless its fallback "south" is'),
        (["set", "shop", "--fallback", "north"], "is its parent"),
        (["set", "shop", "--fallback", "east"], 'unknown node "east"'),
    ]:
        assert why in root.run("node", *arguments, expect=1).stderr, arguments

    exported = root.run("export").stdout
    assert "fallback: north" in exported
    (tmp_path / "tree.yaml").write_text(
        exported.replace("parent: north", "parent: root").replace("    fallback: root\n", "")
    )
    root.run("apply", tmp_path / "tree.yaml")
    shop = root.ask("node", "show", "shop")
    assert (shop["parent"], shop["fallback"], shop["attached_to"]) == ("", "", "north")


def test_a_node_of_the_last_release_moves_by_a_restart_and_is_no_fallback(
    tree, regions, release, subscriber
):
    root, (north, south) = tree.root, regions
    old = tree.add("old", north, program=release)
    root.run("node", "add", "shop", "--parent", "north")
    root.subscribe("auth", subscriber, home="old")
    tree.settle()
    for arguments in (
        ["old", "--fallback", "south"],
        ["shop", "--fallback", "old"],
        ["shop", "--parent", "old"],
    ):
        assert 'node "old" is too old' in root.run("node", "set", *arguments, expect=1).stderr

    old.stop()
    root.publish("auth", "waiting", token=tree.sensor)
    assert "restart it" in root.run("node", "set", "old", "--parent", "south").stderr
    old.arguments[old.arguments.index("--parent") + 1] = south.url
    old.start()
    assert first_arrivals(subscriber, 1) == ["waiting"]
