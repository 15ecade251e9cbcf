"""After a root is rebuilt, topics and subscriptions take over from the orphans of their names."""

import shutil

import pytest

from harness import PRIORITY_OF, numbered, wait_for

STORED = ["durable", "persistent"]


def rebuild(tree, away=None):
    """An empty root, which the nodes join with new tokens. `away` is left stopped."""
    root = tree.root
    root.kill()
    shutil.rmtree(root.data)
    root.start()
    tree.sensor = root.create_principal("sensor")
    for node in tree.children:
        added = root.run("node", "add", node.name, "--parent", node.parent.name)
        node.token_file.write_text(added.stdout)
        node.stop()
        if node is not away:
            tree.wait_until_connected(node.start())


def make_topic(tree, node, **options):
    tree.root.create_topic("auth", publishers="sensor", **options)
    wait_for(lambda: len(topics(node)) == 1 and rows(node) == 2, "the orphan and its heir")


def rows(node):
    lines = node.run("matrix").stdout.splitlines()
    return sum(line.split()[:2] == ["topic", "auth"] for line in lines)


def topics(node):
    return [topic for topic in node.status()["topics"] if topic["name"] == "auth"]


def held(node):
    return sum(tier["events"] for topic in topics(node) for tier in topic["tiers"].values())


def after_a_sweep(node):
    uptime = node.status()["uptime_seconds"]
    wait_for(lambda: node.status()["uptime_seconds"] > uptime + 1, "a sweep")
    return node


def fill(tree, node):
    for tier in STORED:
        node.publish("auth", tier, priority=PRIORITY_OF[tier], token=tree.sensor)


def make_dead_letter(tree, shop, make_subscriber):
    """Returns the subscriber that refused it."""
    old = make_subscriber(answer=lambda post: 400 if b"poison" in post.body else 200)
    tree.root.subscribe("auth", old, home="shop")
    tree.settle()
    shop.publish("auth", ["poison", "delivered"], token=tree.sensor)
    shop.wait_for_subscription(dead_letters=1, queued=0)
    return old


def test_a_sites_history_outlasts_the_orphans_and_a_crash(tree, subscriber):
    root, shop = tree.root, tree.add("shop")
    fill(tree, shop)
    rebuild(tree)
    make_topic(tree, shop)
    assert held(shop) == 2
    shop.run("orphans", "drop")
    assert held(after_a_sweep(shop)) == 2
    tree.wait_until_connected(shop.restart(kill=True))
    assert held(after_a_sweep(shop)) == 2 and shop.status()["orphans"] == []

    root.subscribe("auth", subscriber, home="shop")
    tree.settle()
    root.run("replay", "sub", "--since", "1h")
    subscriber.wait_for_events(2)
    assert sorted(subscriber.texts) == STORED
    assert root.json("topic", "purge", "auth", "--node", "shop")["count"] == 2
    assert held(shop) == 0


def test_they_go_with_the_topic_that_took_them_over(tree):
    root, shop = tree.root, tree.add("shop")
    fill(tree, shop)
    rebuild(tree)
    make_topic(tree, shop)
    shop.run("orphans", "drop")
    assert after_a_sweep(shop).status()["tiers"]["durable"]["events"] == 1
    root.run("topic", "delete", "auth")
    wait_for(lambda: shop.status()["tiers"]["durable"]["events"] == 0, shop.status)


def test_a_site_that_was_away_when_they_were_dropped_keeps_its_backlog(tree, levels, subscriber):
    root, region, branch = levels
    root.subscribe("auth", subscriber)
    branch.publish("auth", "sent", token=tree.sensor)
    subscriber.wait_for_events(1)
    tree.cut(branch)
    fill(tree, branch)
    rebuild(tree, away=branch)
    make_topic(tree, region)
    root.subscribe("auth", subscriber)
    region.run("orphans", "drop", "--discard")

    branch.wire.restore()
    branch.start()
    subscriber.wait_for_events(3)
    branch.wait_for_link(queued=0, dead_letters=0)
    assert sorted(subscriber.texts) == STORED + ["sent"]
    assert held(after_a_sweep(branch)) == 3


@pytest.mark.parametrize("crash", [False, True])
def test_a_subscription_takes_over_the_dead_letters_and_the_backlog(tree, make_subscriber, crash):
    root, shop = tree.root, tree.add("shop")
    make_dead_letter(tree, shop, make_subscriber).die()
    shop.publish("auth", numbered(3), token=tree.sensor)

    rebuild(tree)
    make_topic(tree, shop)
    new = make_subscriber()
    root.subscribe("auth", new, home="shop")
    tree.settle()
    assert [letter["payload"] for letter in shop.json("dead-letters", "list", "sub")] == ["poison"]
    if crash:  # The table has the tombstones, and the tiers have not heard of them.
        shop.stop()
        shutil.copytree(shop.data / "durable", shop.folder / "durable")
        tree.wait_until_connected(shop.start())
        new.die()
    shop.run("orphans", "drop")
    if crash:
        shop.kill()
        shutil.rmtree(shop.data / "durable")
        shutil.copytree(shop.folder / "durable", shop.data / "durable")
        new.revive()
        shop.start()

    new.wait_for_events(3)
    after_a_sweep(shop).restart().run("dead-letters", "retry", "sub")
    new.wait_for_events(4)
    assert new.texts == numbered(3) + ["poison"]


def test_a_hold_lasts_until_the_new_topic_has_had_it(tree):
    root, shop = tree.root, tree.add("shop")
    root.run("topic", "set", "auth", "--retention", "0")
    root.run("topic", "hold", "auth", "case-17")
    shop.publish("auth", "evidence", priority="high", token=tree.sensor)
    rebuild(tree)
    make_topic(tree, shop, retention="0")
    shop.run("orphans", "drop")
    assert "case-17" in root.run("topic", "purge", "auth", "--node", "shop", expect=1).stderr
    assert shop.status()["orphans"] == ["topic auth"] and held(after_a_sweep(shop)) == 1

    root.run("topic", "hold", "auth", "case-17")
    tree.settle()
    shop.run("orphans", "drop")
    assert shop.status()["orphans"] == [] and held(after_a_sweep(shop)) == 1
    root.run("topic", "release", "auth", "case-17")
    wait_for(lambda: held(shop) == 0, "the released event to go")


def test_dead_letters_that_were_taken_over_stay_when_the_home_moves(tree, make_subscriber):
    root, shop = tree.root, tree.add("shop")
    make_dead_letter(tree, shop, make_subscriber)
    rebuild(tree)
    make_topic(tree, shop)
    new = make_subscriber()
    root.subscribe("auth", new, home="shop")
    tree.settle()
    shop.run("orphans", "drop")

    root.run("subscription", "set", "sub", "--home", "root")
    tree.settle()
    tree.wait_until_connected(after_a_sweep(shop).restart())
    (predecessor,) = [sub["name"] for sub in root.ask("subscription", "list") if "~" in sub["name"]]
    root.run("dead-letters", "retry", predecessor)
    new.wait_for_events(1)
    assert new.texts == ["poison"]
    wait_for(lambda: len(root.ask("subscription", "list")) == 1, "the predecessor to go")


@pytest.mark.parametrize("old", ["region", "branch"])
def test_it_works_beside_the_last_release(tree, release, make_subscriber, old):
    root = tree.root
    region = tree.add("region", program=release if old == "region" else None)
    branch = tree.add("branch", region, program=release if old == "branch" else None)
    new = branch if old == "region" else region
    subscriber = make_subscriber()
    home = "root" if old == "region" else "branch"
    root.subscribe("auth", subscriber, home=home)
    new.publish("auth", "sent", token=tree.sensor)
    subscriber.wait_for_events(1)
    tree.settle()
    tree.cut(branch)
    fill(tree, new)
    rebuild(tree, away=branch)
    root.create_topic("auth", publishers="sensor")
    root.subscribe("auth", subscriber, home=home)
    wait_for(lambda: rows(region) == 2, "the orphan and its heir")
    root.run("orphans", "drop", "--node", "region", "--discard")

    branch.wire.restore()
    branch.start()
    subscriber.wait_for_events(3)
    assert sorted(subscriber.texts) == STORED + ["sent"]
    assert held(after_a_sweep(new)) == 3
