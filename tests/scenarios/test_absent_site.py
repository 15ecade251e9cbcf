"""A site that is away stops no change, and learns of every deletion when it returns."""

import pytest

from harness import Tree, wait_for
from harness.folders import offline, place, pull, restore, sqlite

MANY = 1000  # So many new tombstones start a collection.


def names(node):
    return [subscription["name"] for subscription in node.ask("subscription", "list")]


def wait_for_predecessors(root, most):
    wait_for(lambda: sum("~" in name for name in names(root)) <= most, lambda: names(root))


def edit(root, number):
    root.run("subscription", "set", "sub", "--where", f'text contains "<{number}>"', quick=True)


def test_a_filter_is_edited_again_and_again_while_a_site_is_away(tree, levels, subscriber):
    root, region, branch = levels
    root.subscribe("auth//.", subscriber, where='text contains "<0>"')
    root.run("subscribe", "auth//.", "pull", "--name", "local", "--home", "branch")
    root.run("node", "add", "never-started")
    tree.settle()
    branch.publish("auth", "before <0>", token=tree.sensor)
    subscriber.wait_for_events(1)
    tree.cut(branch)
    wait_for(lambda: not region.column("branch")["connected"], "its parent to notice")

    due = ["before <0>"]
    for number in range(1, 25):
        edit(root, number)
        for node, kept in (root, number), (branch, 0):
            lines = [f"{node.name} {number} <{n}>" for n in {0, number - 1, number}]
            node.publish("auth", lines, token=tree.sensor)
            due.append(f"{node.name} {number} <{kept}>")
    wait_for_predecessors(root, 8)  # Those made before the first drain check ended stay.

    branch.wire.restore()
    root.run("node", "delete", "never-started", "--discard")
    wait_for_predecessors(root, 0)
    root.wait_for_subscription(queued=0)
    assert sorted(subscriber.texts) == sorted(due)


def test_a_home_that_is_away_gets_what_each_filter_took(tree, subscriber):
    root, site = tree.root, tree.add("site")
    root.subscribe("auth//.", subscriber, home="site")
    tree.settle()
    tree.cut(site)
    for number in range(20):
        edit(root, number)
        root.publish("auth", [f"{number} <{n}>" for n in (number - 1, number, number + 1)])

    site.wire.restore()
    wait_for_predecessors(root, 0)
    site.wait_for_subscription(queued=0)
    assert sorted(subscriber.texts) == sorted(f"{n} <{n}>" for n in range(20))


def churn(root, folder):
    """Makes and deletes enough subscriptions to start a collection."""
    before, file = root.run("export").stdout, folder / "routes.yaml"
    entries = (f"  s{i}: {{expression: auth/x, url: pull}}\n" for i in range(MANY))
    file.write_text("subscriptions:\n" + "".join(entries))
    root.run("apply", file)
    return lambda: (file.write_text(before), root.run("apply", file, "--prune", "--discard"))


def wait_for_collection(node):
    wait_for(lambda: "tombstones were collected" in node.log, lambda: node.log)


def tombstones(node):
    query = "SELECT name FROM sb_entities WHERE deleted"
    return sorted(name for (name,) in sqlite(node.data / "routing.db", query))


@pytest.mark.parametrize("old", ["", "region", "branch"])
def test_a_site_that_returns_after_a_collection_deletes_what_it_missed(
    make_node, release, tmp_path, old
):
    with Tree(make_node) as tree:
        root = tree.root
        root.create_topic("auth")
        region = tree.add("region", program=release if old == "region" else None)
        branch = tree.add("branch", region, program=release if old == "branch" else None)
        root.run("subscribe", "auth//.", "pull", "--name", "kept", "--home", "branch")
        prune = churn(root, tmp_path)
        tree.settle()
        held = len(branch.table())
        branch.stop()
        region.restart()  # It no longer knows what the branch holds.
        prune()
        wait_for_collection(root)
        if old != "region":
            wait_for_collection(region)
            assert tombstones(region) == []
        assert tombstones(root) == ["_collected"]

        root.restart()
        branch.start()
        wait_for(lambda: len(branch.table()) == held - MANY, "the branch to hear of the deletions")
        tree.settle()
        assert branch.status()["orphans"] == [] and "must have been restored" not in root.log


def test_a_restored_child_keeps_no_deleted_subscription_or_principal(tree, tmp_path):
    root, site = tree.root, tree.add("site")
    site.publish("auth", "first", token=tree.sensor)
    with_sensor = root.run("export").stdout
    prune = churn(root, tmp_path)
    tree.settle()
    offline("backup", tmp_path / "backup", *place(site))
    prune()
    root.run("principal", "delete", "sensor")
    for node in root, site:
        wait_for_collection(node)
    assert tombstones(site) == ["sensor"]

    site.kill()
    restore(tmp_path / "backup", site).start()
    wait_for(lambda: len(site.table()) < MANY / 2, "the site to hear of the deletions")
    (tmp_path / "old.yaml").write_text(with_sensor)
    assert "comes back with no token" in root.run("apply", tmp_path / "old.yaml").stderr
    tree.settle()
    assert site.status()["orphans"] == []
    for node in root, site:
        node.publish("auth", "again", token=tree.sensor, expect=401)


def test_a_restored_root_deletes_nothing_that_was_made_after_its_backup(tree, tmp_path):
    root, site = tree.root, tree.add("site")
    churn(root, tmp_path)()
    wait_for_collection(root)
    offline("backup", tmp_path / "backup", *place(root))
    root.run("subscribe", "auth//.", "pull", "--name", "later", "--home", "site")
    tree.settle()
    site.publish("auth", "waiting", token=tree.sensor)

    root.kill()
    restore(tmp_path / "backup", root).start()
    wait_for(lambda: site.status()["orphans"] == ["subscription later"], site.status)
    assert pull(site, "later", 1) == ["waiting"]
