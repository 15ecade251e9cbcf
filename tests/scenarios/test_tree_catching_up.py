"""A new subscription gets what a cut-off node accepted after it was made."""

import shutil

import pytest

from harness import PRIORITY_OF, clock, numbered, wait_for


def learn(tree, node, text="before"):
    """Gives the node the topic and the token, by an event that no later subscription is owed."""
    node.publish("auth/ssh", text, token=tree.sensor)
    tree.settle()


def finish(tree, node, subscriber, **options):
    """What came before a last event, which the node accepts once it is in step."""
    for child in tree.children:
        tree.wait_until_connected(child)
    tree.settle()
    node.publish("auth/ssh", "last", token=tree.sensor, **options)
    wait_for(lambda: "last" in subscriber.texts, lambda: subscriber.texts)
    return subscriber.texts[:-1]


@pytest.mark.parametrize("cut", ["region", "branch"])
@pytest.mark.parametrize("home", ["root", "region", "branch"])
def test_it_gets_them_once_and_in_order_wherever_its_home_is(tree, levels, subscriber, cut, home):
    root, region, branch = levels
    away = region if cut == "region" else branch
    learn(tree, branch)
    tree.cut(away)
    branch.publish("auth/ssh", "cut off, but before", token=tree.sensor)
    branch.restart(kill=True)  # Also puts time between that event and the subscription.
    root.subscribe("auth//.", subscriber, home=home)
    branch.publish("auth/ssh", numbered(3), token=tree.sensor)
    branch.restart(kill=True)
    branch.publish("auth/ssh", "restarted", token=tree.sensor)
    away.wire.restore()
    assert finish(tree, branch, subscriber) == numbered(3) + ["restarted"]


@pytest.mark.parametrize("kill", [False, True])
def test_a_link_goes_back_for_what_it_passed_over_and_repeats_nothing(
    tree, levels, make_subscriber, kill
):
    root, region, branch = levels
    doors, new = make_subscriber(), make_subscriber()
    root.subscribe("auth/door", doors, name="doors", home="region")
    learn(tree, branch)
    tree.cut(region)
    root.subscribe("auth//.", new)
    for number in range(3):
        branch.publish("auth/ssh", f"ssh {number}", token=tree.sensor)
        branch.publish("auth/door", f"door {number}", token=tree.sensor)
    doors.wait_for_events(3)
    branch.wait_for_link(queued=0)
    if kill:  # While the catch-up is stored, and has been able to send nothing.
        branch.wire.deafen(b"POST /soap/routing/push")
    region.wire.restore()
    if kill:
        wait_for(lambda: branch.link()["queued"], branch.link)
        branch.kill()
        branch.wire.restore()
        branch.start()

    expected = [f"{kind} {number}" for kind in ("door", "ssh") for number in range(3)]
    assert sorted(finish(tree, branch, new)) == expected
    doors.wait_for_events(3)
    assert doors.texts == expected[:3]


def test_one_that_names_a_tier_gets_the_events_that_have_no_copy_there(tree, subscriber):
    root, shop = tree.root, tree.add("shop")
    learn(tree, shop)
    tree.cut(shop)
    root.subscribe("auth//.", subscriber, home="shop", tier="persistent")
    for tier, priority in PRIORITY_OF.items():
        shop.publish("auth/ssh", tier, priority=priority, token=tree.sensor)
    shop.wire.restore()
    subscriber.wait_for_events(3)
    assert sorted(finish(tree, shop, subscriber)) == sorted(PRIORITY_OF)


@pytest.mark.parametrize("tier", PRIORITY_OF)
def test_below_a_cut_nothing_goes_for_being_unwanted(tree, levels, subscriber, tier):
    root, region, branch = levels

    def held():
        return branch.topic("auth")["tiers"][tier]["events"]

    root.run("topic", "set", "auth", "--retention", "0")
    learn(tree, branch)
    tree.cut(region)
    root.subscribe("auth//.", subscriber)
    uptime = branch.status()["uptime_seconds"]
    branch.publish("auth/ssh", numbered(3), priority=PRIORITY_OF[tier], token=tree.sensor)
    wait_for(lambda: branch.status()["uptime_seconds"] > uptime + 1, "a sweep")
    assert held() == 3 + (tier == "durable")  # With the first event.

    region.wire.restore()
    assert finish(tree, branch, subscriber, priority=PRIORITY_OF[tier]) == numbered(3)
    if tier == "durable":  # It takes 20 s.
        wait_for(lambda: held() == 0, "the retention to apply again")


@pytest.mark.parametrize("restart", [False, True])
def test_what_was_evicted_counts_as_dropped(tree, subscriber, restart):
    root, shop = tree.root, tree.add("shop")
    root.run("topic", "set", "auth", "--quota", "1MiB")
    learn(tree, shop)
    tree.cut(shop)
    root.subscribe("auth//.", subscriber)
    for _ in range(15):
        shop.publish("auth/ssh", ["x" * 10_000] * 10, token=tree.sensor)
    if restart:
        shop.restart(kill=True)
    shop.wire.restore()

    arrived = len(finish(tree, shop, subscriber))
    dropped = shop.link()["dropped"]
    assert 0 < arrived < 150
    assert dropped == 150 - arrived + restart  # A restart forgets when the first event came.
    assert f"{dropped} dropped" in root.run("status", "--tree").stdout


def test_what_is_kept_for_it_makes_way_before_an_undelivered_transient_event(tree, subscriber):
    root, shop = tree.root, tree.add("shop")
    sending = {"priority": PRIORITY_OF["transient"], "token": tree.sensor}
    topics = [f"unwanted{number}" for number in range(5)]
    for topic in topics:
        root.create_topic(topic, publishers="sensor")
        shop.publish(topic, "x", **sending)
    root.subscribe("auth//.", subscriber)
    learn(tree, shop)
    subscriber.wait_for_events(1)
    tree.cut(shop)
    shop.publish("auth/ssh", numbered(3), **sending)
    for topic in topics * 2:
        shop.publish(topic, ["x" * 1_000_000] * 10, **sending)

    def held():
        return sum(topic["tiers"]["transient"]["bytes"] for topic in shop.status()["topics"])

    wait_for(lambda: 48 << 20 < held() <= 64 << 20, held)
    shop.wire.restore()
    assert finish(tree, shop, subscriber, priority=sending["priority"])[1:] == numbered(3)


@pytest.mark.parametrize("during, after", [(3600, 3600), (-3600, -3600), (-3600, 0)])
@pytest.mark.parametrize("restart", [False, True])
def test_the_sites_clock_does_not_matter(tree, subscriber, during, after, restart):
    clock.skip_unless_possible()
    root = tree.root
    shop = tree.machine("shop", root, root.run("node", "add", "shop").stdout)
    its_clock = clock.Clock(shop)
    tree.children.append(shop.start())
    its_clock.set(during)
    learn(tree, shop)
    tree.cut(shop)
    shop.restart()
    root.subscribe("auth//.", subscriber)
    shop.publish("auth/ssh", numbered(3), token=tree.sensor)
    if restart:
        shop.restart()
    its_clock.set(after)
    shop.wire.restore()
    assert finish(tree, shop, subscriber) == numbered(3)


def test_a_region_goes_back_for_a_home_of_the_last_release(tree, release, make_subscriber):
    root, region = tree.root, tree.add("region")
    tree.add("branch", region, program=release)
    doors, new = make_subscriber(), make_subscriber()
    root.subscribe("auth/door", doors, name="doors", home="branch")
    learn(tree, region)
    tree.cut(region)
    root.subscribe("auth/ssh", new, home="branch")
    region.publish("auth/ssh", numbered(3), token=tree.sensor)
    region.publish("auth/door", "door", token=tree.sensor)
    doors.wait_for_events(1)
    region.wire.restore()
    assert finish(tree, region, new) == numbered(3)
    doors.wait_for_events(1)
    assert doors.texts == ["door"]


def publish_both_kinds(tree, node, **options):
    """Returns the texts of those on auth/ssh, and then of those on auth/door."""
    for number in range(3):
        for kind in "ssh", "door":
            node.publish(f"auth/{kind}", f"{kind} {number}", token=tree.sensor, **options)
    return [[f"{kind} {number}" for number in range(3)] for kind in ("ssh", "door")]


@pytest.mark.parametrize("restart", [False, True])
def test_a_link_that_was_trying_to_send_keeps_the_order(tree, make_subscriber, restart):
    root, shop = tree.root, tree.add("shop")
    doors, new = make_subscriber(), make_subscriber()
    root.subscribe("auth/door", doors, name="doors")
    learn(tree, shop)
    tree.cut(shop)
    shop.restart()
    root.subscribe("auth//.", new)
    ssh, door = publish_both_kinds(tree, shop)
    if restart:
        shop.wait_for_link(state="retrying")
        shop.restart()
    shop.wire.restore()
    assert finish(tree, shop, new) == [text for pair in zip(ssh, door) for text in pair]
    doors.wait_for_events(len(door))
    assert doors.texts == door


def test_a_tail_that_began_meanwhile_costs_it_nothing(tree, levels, make_subscriber):
    root, region, branch = levels
    doors, new = make_subscriber(), make_subscriber()
    root.subscribe("auth/door", doors, name="doors", home="region")
    learn(tree, branch)
    tree.cut(region)
    branch.restart()
    root.subscribe("auth/ssh", new)
    ssh, _ = publish_both_kinds(tree, branch)
    doors.wait_for_events(3)
    branch.wait_for_link(queued=0)
    root.spawn("tail", "auth//.")
    wait_for(lambda: "_tail-" in root.run("matrix").stdout, "the tail's subscription")
    region.wire.restore()
    assert finish(tree, branch, new) == ssh


def test_it_gets_a_transient_event_that_has_a_copy_in_another_tier(tree, make_subscriber):
    root, shop = tree.root, tree.add("shop")
    other, new = make_subscriber(), make_subscriber()
    root.subscribe("auth//.", other, name="other", home="shop", tier="durable")
    learn(tree, shop)
    tree.cut(shop)
    root.subscribe("auth//.", new, home="shop", tier="persistent")
    shop.publish("auth/ssh", "copied", priority=PRIORITY_OF["transient"], token=tree.sensor)
    shop.wire.restore()
    assert finish(tree, shop, new, priority=PRIORITY_OF["transient"]) == ["copied"]


@pytest.mark.parametrize("home", ["root", "branch"])
def test_one_that_is_edited_meanwhile_gets_them_by_its_first_filter(tree, levels, subscriber, home):
    root, region, branch = levels
    learn(tree, branch)
    tree.cut(region)
    branch.restart()
    root.subscribe("auth//.", subscriber, home=home)
    for number in range(8):
        root.run("subscription", "set", "sub", "--where", f'text != "{number}"')
    branch.publish("auth/ssh", numbered(3), token=tree.sensor)
    region.wire.restore()
    wait_for(lambda: len(root.ask("subscription", "list")) == 1, "its predecessors to go")
    assert finish(tree, branch, subscriber) == numbered(3)


def test_a_region_that_is_upgraded_meanwhile_passes_on_its_age(tree, release, subscriber):
    root, region = tree.root, tree.add("region", program=release)
    branch = tree.add("branch", region)
    learn(tree, branch)
    tree.cut(branch)
    branch.restart()
    root.subscribe("auth//.", subscriber)
    wait_for(lambda: " sub " in region.run("matrix").stdout, "the region to hear of it")
    branch.publish("auth/ssh", numbered(3), token=tree.sensor)
    region.stop()
    region.program = None
    tree.wait_until_connected(region.start())
    branch.wire.restore()
    assert finish(tree, branch, subscriber) == numbered(3)


@pytest.mark.parametrize("kill", [False, True])
def test_it_gets_what_lay_between_events_whose_answer_was_lost(tree, levels, make_subscriber, kill):
    root, region, branch = levels
    doors, new = make_subscriber(), make_subscriber()
    root.subscribe("auth/door", doors, name="doors", home="region")
    learn(tree, branch)
    tree.cut(region)
    tree.cut(branch)
    branch.restart()
    root.subscribe("auth//.", new)
    branch.publish("auth/door", "first", token=tree.sensor)
    ssh, door = publish_both_kinds(tree, branch)
    branch.wire.restore()
    branch.wire.deafen(b"POST /soap/routing/push")
    doors.wait_for_events(4)
    tree.cut(branch)
    if kill:
        branch.restart(kill=True)
    region.wire.restore()
    tree.wait_until_connected(region)
    branch.wire.restore()
    assert sorted(finish(tree, branch, new)) == sorted(["first", *ssh, *door])
    assert doors.texts == ["first", *door]


@pytest.mark.parametrize("kill", [False, True])
def test_what_crossed_for_a_deleted_subscription_does_not_cross_again(
    tree, levels, make_subscriber, kill
):
    root, region, branch = levels
    doors, new = make_subscriber(), make_subscriber()
    root.subscribe("auth/door", doors, name="doors", home="region")
    learn(tree, branch)
    tree.cut(region)
    branch.restart()
    root.subscribe("auth//.", new)
    root.run("subscription", "delete", "doors", "--discard")
    ssh, door = publish_both_kinds(tree, branch)
    doors.wait_for_events(3)
    branch.wait_for_link(queued=0)
    if kill:
        branch.wire.deafen(b"POST /soap/routing/push")
    region.wire.restore()
    if kill:
        new.wait_for_events(6)
        branch.kill()
        branch.wire.restore()
        branch.start()
    assert sorted(finish(tree, branch, new)) == door + ssh


def test_an_older_subscription_that_is_admitted_again_costs_it_nothing(tree, make_subscriber):
    root, shop = tree.root, tree.add("shop")
    new = make_subscriber()
    guard = root.create_principal("guard")
    root.run("topic", "set", "auth", "--subscribers", "guard")
    root.subscribe("auth//.", make_subscriber(), name="older", token=guard)
    root.subscribe("auth/door", make_subscriber(), name="doors")
    root.run("topic", "set", "auth", "--subscribers", "sensor")
    learn(tree, shop)
    shop.wait_for_link(queued=0)
    tree.cut(shop)
    shop.restart()
    root.subscribe("auth/ssh", new)
    shop.publish("auth/ssh", numbered(3), token=tree.sensor)
    shop.wait_for_link(queued=0)  # It has passed over them.
    root.run("topic", "set", "auth", "--subscribers", "guard")
    shop.wire.restore()
    assert finish(tree, shop, new) == numbered(3)


@pytest.mark.parametrize("home", ["region", "branch"])
def test_a_crash_just_after_the_table_is_stored_costs_it_nothing(
    tree, levels, make_subscriber, tmp_path, home
):
    root, region, branch = levels
    new = make_subscriber(dead=True)
    root.subscribe("auth/door", make_subscriber(), name="doors", home="branch")
    learn(tree, region)
    tree.cut(branch)
    tree.cut(region)
    root.subscribe("auth/ssh", new, home=home, tier="persistent")
    region.publish("auth/ssh", numbered(3), token=tree.sensor)
    region.wait_for_link("branch", queued=0)
    region.stop()
    shutil.copytree(region.data / "durable", tmp_path / "before")
    region.wire.restore()
    tree.wait_until_connected(region.start())
    region.stop()

    shutil.rmtree(region.data / "durable")
    shutil.copytree(tmp_path / "before", region.data / "durable")
    new.revive()
    region.start()
    branch.wire.restore()
    new.wait_for_events(4)
    assert new.texts == ["before", *numbered(3)]


def test_a_link_that_has_gone_silent_costs_it_nothing(tree, subscriber):
    root, shop = tree.root, tree.add("shop")
    low = PRIORITY_OF["transient"]
    learn(tree, shop)
    shop.wire.freeze()
    root.subscribe("auth//.", subscriber)
    uptime = shop.status()["uptime_seconds"]
    shop.publish("auth/ssh", numbered(3), priority=low, token=tree.sensor)
    wait_for(lambda: shop.status()["uptime_seconds"] > uptime + 1, "a sweep")
    shop.wire.restore()
    assert finish(tree, shop, subscriber, priority=low)[-3:] == numbered(3)
    assert shop.link()["dropped"] == 0


@pytest.mark.parametrize("before, after", [("root", "root"), ("shop", "shop"), ("shop", "root")])
def test_a_site_from_a_backup_older_than_a_deleted_predecessor_loses_nothing(
    tree, subscriber, tmp_path, before, after
):
    root, shop = tree.root, tree.add("shop")
    root.subscribe("auth//.", subscriber, home=before)
    learn(tree, shop)
    subscriber.wait_for_events(1)
    shop.stop()
    shutil.copytree(shop.data, tmp_path / "backup")
    tree.wait_until_connected(shop.start())
    root.run("subscription", "set", "sub", "--where", 'text != "x"', "--home", after)
    wait_for(lambda: len(root.ask("subscription", "list")) == 1, "its predecessor to go")

    shop.stop()
    shutil.rmtree(shop.data)
    shutil.copytree(tmp_path / "backup", shop.data)
    shop.wire.cut()
    shop.start()
    if before == "shop":
        shop.run("subscription", "pause", "sub")
    shop.publish("auth/ssh", numbered(3), token=tree.sensor)
    shop.wire.restore()
    tree.settle()
    root.run("subscription", "resume", "sub")
    assert finish(tree, shop, subscriber) == ["before", *numbered(3)]


def test_a_link_that_had_lost_its_last_subscription_goes_back_too(tree, levels, make_subscriber):
    root, region, branch = levels
    doors, new = make_subscriber(), make_subscriber()
    root.subscribe("auth/door", doors, name="doors")
    learn(tree, branch)
    branch.publish("auth/door", "old", token=tree.sensor)
    doors.wait_for_events(1)
    root.run("subscription", "delete", "doors", "--discard")
    tree.settle()
    tree.cut(branch)
    branch.restart()
    root.subscribe("auth//.", new)
    branch.publish("auth/door", numbered(3), token=tree.sensor)
    branch.wire.restore()
    assert finish(tree, branch, new) == numbered(3)
