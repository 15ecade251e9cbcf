"""A restored root brings back no token at a node that knew it was revoked, and reports it."""

import shutil

import pytest
from harness import Tree, wait_for
from harness.folders import place


def back_up(root):
    root.run("backup", root.folder / "backup", *place(root))


def restore(tree):
    root = tree.root
    root.kill()
    shutil.rmtree(root.data)
    root.run("restore", root.folder / "backup", *place(root))
    epoch = root.start().status()["stamp"]["epoch"]
    for child in tree.children:
        wait_for(lambda: child.status()["stamp"]["epoch"] == epoch, "the restored table")
    tree.settle()


def returned(node):
    return {one["name"]: sorted(one["refused_at"]) for one in node.status()["returned_tokens"]}


@pytest.mark.parametrize("ending", ["revoke", "rotate", "delete"])
def test_the_nodes_that_knew_go_on_refusing_it(tree, levels, ending):
    root, region, branch = levels
    unaware = tree.add("unaware")
    other = root.create_principal("other")
    root.run("topic", "set", "auth", "--publishers", "sensor,other")
    for token in tree.sensor, other:
        branch.publish("auth", "before", token=token)
    back_up(root)
    root.run("principal", ending, "sensor")
    tree.settle()

    restore(tree)
    branch.restart(kill=True)
    for node in region, branch:
        node.publish("auth", "stolen", token=tree.sensor, expect=401)
        node.publish("auth", "after", token=other)
    unaware.publish("auth", "nobody told it", token=tree.sensor)
    wait_for(lambda: returned(root) == {"sensor": ["branch", "region"]}, lambda: returned(root))
    assert 'token of principal "sensor"' in root.log
    assert 'revoked token of principal "sensor"' in root.run("status").stderr
    assert "revoked-token" in [problem["kind"] for problem in root.status()["problems"]]
    assert "signalbox_returned_tokens 1\n" in root.request("GET", "/metrics").body.decode()

    token = root.run("principal", "rotate", "sensor").stdout.strip()
    assert returned(root) == {}
    tree.settle()
    for node in root, unaware, branch:
        node.publish("auth", "stolen", token=tree.sensor, expect=401)
        node.publish("auth", "fixed", token=token)
    assert returned(branch) == {}


def test_a_node_knows_it_from_a_lookup_and_protects_an_older_one_below(tree, release):
    region = tree.add("region")
    old = tree.add("old", region, program=release)
    back_up(tree.root)
    tree.root.run("principal", "revoke", "sensor")
    old.publish("auth", "stolen", token=tree.sensor, expect=401)
    restore(tree)
    for node in region, old:
        node.publish("auth", "stolen", token=tree.sensor, expect=401)
    wait_for(lambda: returned(tree.root) == {"sensor": ["region"]}, "the report")


def test_it_stays_revoked_under_a_root_of_the_last_release(make_node, release):
    with Tree(make_node, program=release) as tree:
        token = tree.root.create_principal("sensor")
        tree.root.create_topic("auth", publishers="sensor")
        site = tree.add("site")
        site.publish("auth", "before", token=token)
        back_up(tree.root)
        tree.root.run("principal", "revoke", "sensor")
        tree.settle()
        restore(tree)
        site.publish("auth", "stolen", token=token, expect=401)
        assert returned(site) == {"sensor": ["site"]}


def test_an_overlap_still_ends_and_a_later_token_is_not_taken_for_revoked(tree):
    root, site = tree.root, tree.add("site")
    site.publish("auth", "before", token=tree.sensor)
    back_up(root)
    later = root.run("principal", "rotate", "sensor", "--overlap", "1h").stdout.strip()
    root.run("backup", root.folder / "later", *place(root))
    tree.settle()
    end = site.json("principal", "list")
    restore(tree)
    site.publish("auth", "within the overlap", token=tree.sensor)
    site.publish("auth", "unknown to the root", token=later, expect=401)
    assert expiries(site.json("principal", "list")) == expiries(end)[:1]
    wait_for(lambda: returned(root) == {"sensor": ["site"]}, "the report")

    shutil.rmtree(root.folder / "backup")
    (root.folder / "later").rename(root.folder / "backup")
    restore(tree)
    site.publish("auth", "known again", token=later)
    assert returned(root) == returned(site) == {}


def expiries(principals):
    (sensor,) = [one for one in principals if one["name"] == "sensor"]
    return [token["expires"] for token in sensor["tokens"]]


def test_a_snapshot_brings_back_neither_a_sources_url_nor_a_nodes_token(tree, levels):
    root, region, branch = levels
    made = root.run(
        "source", "create", "gate", "--path=auth", "--home=region", "--publisher=sensor"
    )
    path = made.stdout[made.stdout.index("/in/") :].split()[0]
    tree.settle()
    region.post(path, "before", "text/plain", token=None)
    root.stop()
    shutil.copytree(root.data, root.folder / "snapshot")
    root.start().run("source", "rotate", "gate")
    root.run("node", "revoke", "branch")
    tree.wait_until_connected(branch, False)

    root.stop()
    shutil.rmtree(root.data)
    shutil.copytree(root.folder / "snapshot", root.data)
    root.start()
    wanted = {"gate": ["region"], "branch": ["region"]}
    wait_for(lambda: returned(root) == wanted, lambda: returned(root))
    assert region.post(path, "stolen", "text/plain", token=None, expect=None).status in (401, 404)
    refusals = branch.log.count("the token is not valid")
    branch.restart()
    wait_for(lambda: branch.log.count("the token is not valid") > refusals, "its refusal")
