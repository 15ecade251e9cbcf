"""Routes are fetched on a miss, kept current by the matrix, and changed only at the root."""

import concurrent.futures
import re
import shutil
import signal

from harness import wait_for


def stored_bytes(node):
    return b"".join(path.read_bytes() for path in node.data.glob("routing.db*"))


def test_a_first_publish_fetches_its_topic_through_the_region(tree, levels, subscriber):
    root, region, branch = levels
    root.create_topic("door")
    root.subscribe("auth//.", subscriber)
    assert "topic auth" not in region.table()

    branch.publish("auth/ssh", "first", token=tree.sensor)
    (event,) = subscriber.wait_for_events(1)
    assert event.attributes["source"] == "urn:signalbox:node:branch"
    held = branch.table()
    assert set(held) == {"topic auth", "subscription sub", "principal sensor", "node branch"}
    assert held.items() < region.table().items() < root.table().items()


def test_a_change_sends_one_entry_to_the_children_that_hold_it(tree, levels):
    root, region, branch = levels
    idle = tree.add("idle")
    branch.publish("auth", "x", token=tree.sensor)
    tree.settle()

    def sent():
        return [node.parent.column(node.name)["entries"] for node in (region, branch, idle)]

    before = sent()
    root.run("topic", "set", "auth", "--retention", "2d")
    root.create_topic("unheld")
    tree.settle()
    assert [after - then for after, then in zip(sent(), before)] == [1, 1, 0]
    assert branch.json("topic", "show", "auth")["retention_seconds"] == 2 * 86400


def test_the_matrix_marks_what_is_stale_and_unknown(tree):
    root, north, _ = tree.root, tree.add("north"), tree.add("south")
    north.publish("auth", "x", token=tree.sensor)
    tree.settle()
    tree.cut(north)
    old = root.table()["topic auth"]["counter"]
    new = root.json("topic", "set", "auth", "--quota", "1GiB")["stamp"]["counter"]

    shown = root.run("matrix").stdout
    assert re.search(rf"^topic +auth +{new} +{old} stale +-$", shown, re.MULTILINE), shown
    assert re.search(r"^north +no +20\d\d-", shown, re.MULTILINE), shown
    assert re.search(r"^topic +auth +\d+ +\? ", root.restart().run("matrix").stdout, re.MULTILINE)
    north.wire.restore()
    tree.settle()
    assert north.table()["topic auth"]["counter"] == new


def test_concurrent_misses_share_one_lookup(tree, levels):
    root, region, branch = levels
    root.create_topic("door", publishers="sensor")
    branch.publish("auth", "x", token=tree.sensor)
    before = branch.link()["lookups"]

    branch.wire.freeze()
    links = [branch.connect() for _ in range(20)]
    headers = {"Authorization": f"Bearer {tree.sensor}", "Content-Type": "text/plain"}
    for link in links:
        link.request("POST", "/topics/door", "x", headers)
    wait_for(lambda: branch.link()["lookups"] > before, "the lookup")
    branch.wire.restore()
    assert {link.getresponse().status for link in links} <= {202, 503}
    wait_for(lambda: "topic door" in branch.table(), "the topic")
    assert branch.link()["lookups"] == before + 1
    for link in links:
        link.close()


def test_an_unknown_topic_is_404_until_it_is_made(tree, levels):
    root, _, branch = levels
    assert b"door" in branch.publish("door", "x", token=tree.sensor, expect=404).body
    branch.publish("auth", "x", token="sb_" + "1" * 16 + "_" + "2" * 48, expect=401)
    root.create_topic("door", publishers="sensor")
    wait_for(lambda: branch.publish("door", "x", token=tree.sensor, expect=None).status == 202)


def test_a_silent_parent_makes_a_miss_503(tree, levels):
    _, region, branch = levels
    region.wire.freeze()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        for reply in pool.map(
            lambda n: n.publish("auth", "x", token=tree.sensor, expect=503), levels[1:]
        ):
            assert reply.headers["Retry-After"]
    region.wire.restore()
    wait_for(lambda: branch.publish("auth", "x", token=tree.sensor, expect=None).status == 202)


def test_pins_bring_topics_and_publishers_before_they_are_used(tree):
    branch = tree.add("branch", tree.add("region"), "--pin", "auth,later")
    camera = tree.root.create_principal("camera")
    tree.root.create_topic("later", publishers="camera")
    wait_for(lambda: {"topic later", "principal camera"} <= branch.table().keys(), branch.table)
    tree.cut(branch)
    branch.publish("auth", "x", token=tree.sensor)
    branch.publish("later", "x", token=camera)


def test_a_publisher_revoked_at_the_root_is_refused_at_the_branch(tree, levels):
    root, _, branch = levels

    def status(token):
        tree.settle()
        return branch.publish("auth", "x", token=token, expect=None).status

    assert status(tree.sensor) == 202
    rotated = root.run("principal", "rotate", "sensor").stdout.strip()
    assert (status(tree.sensor), status(rotated)) == (401, 202)
    root.run("topic", "set", "auth", "--publishers", "")
    assert status(rotated) == 403
    root.run("principal", "delete", "sensor")
    assert status(rotated) == 401
    root.run("topic", "delete", "auth")
    tree.settle()
    assert "topic auth" not in branch.table()


def test_a_write_at_a_branch_is_authorised_at_the_root(tree, levels, subscriber):
    root, _, branch = levels
    root.create_topic("secret")
    made = branch.subscribe("auth", subscriber, token=tree.sensor)
    assert made["home"] == "branch"
    assert branch.table()["subscription sub"] == root.table()["subscription sub"]
    branch.publish("auth", "at once", token=tree.sensor)
    subscriber.wait_for_events(1)

    for command in ["topic create x", f"subscribe secret {subscriber.url}"]:
        branch.run(*command.split(), token=tree.sensor, expect=1)
    branch.run("subscribe", "auth", subscriber.url, "--home=root", token=tree.sensor, expect=1)

    tree.cut(branch)
    refusal = branch.run("subscription", "delete", "sub", token=tree.sensor, expect=1).stderr
    assert "cut off" in refusal
    branch.run("subscription", "pause", "sub", token=tree.sensor)


def test_administrators_sign_in_only_at_trusted_nodes(tree, levels):
    root, region, branch = levels
    assert "trusted" in region.run("status", token=root.token, expect=1).stderr
    assert "parent" in root.run("node", "set", "branch", "--trusted", expect=1).stderr

    root.run("node", "set", "region", "--trusted")
    tree.settle()
    region.run("topic", "create", "door", token=root.token)
    region.publish("door", "in force on return", token=root.token)
    assert region.json("status", "--node", "branch", token=root.token)["node"] == "branch"
    branch.publish("door", "x", token=root.token, expect=403)

    root.run("node", "set", "region", "--untrusted")
    tree.settle()
    region.run("status", token=root.token, expect=1)


def test_a_child_holds_no_secret_that_it_has_no_use_for(tree, levels, make_subscriber):
    root, region, branch = levels
    sibling = tree.add("sibling")
    for home in "root", "branch":
        root.subscribe("*//.", make_subscriber(), name=home, home=home, header=f"K: hush-{home}")
    for node in branch, sibling:
        node.publish("auth", "x", token=tree.sensor)
    tree.settle()

    found = [re.findall(rb"hush-\w+", stored_bytes(node)) for node in (region, branch, sibling)]
    assert [set(words) for words in found] == [{b"hush-branch"}, {b"hush-branch"}, set()]
    assert sibling.json("subscription", "show", "root")["url"] == ""
    assert "node branch" not in sibling.table()


def test_node_entries_limit_where_a_topic_is_used(tree, levels, subscriber):
    root, region, branch = levels
    sibling = tree.add("sibling")
    acl = "sensor,node:branch"
    root.create_topic("door", publishers=acl, subscribers=acl)
    branch.publish("door", "x", token=tree.sensor)
    for node in root, region, sibling:
        node.publish("door", "x", token=tree.sensor, expect=403)
    assert "topic door" not in sibling.table()
    root.run("subscribe", "door", subscriber.url, "--home", "sibling", expect=1)


def test_a_restored_root_changes_its_epoch_and_children_keep_their_orphans(
    tree, levels, subscriber
):
    root, _, branch = levels
    root.subscribe("*//.", subscriber)
    root.stop()
    shutil.copytree(root.data, root.folder / "backup")
    epoch = root.start().status()["stamp"]["epoch"]
    root.create_topic("door", publishers="sensor")
    root.run("topic", "set", "auth", "--retention", "2d")
    for topic in "auth", "door":
        wait_for(lambda: branch.publish(topic, topic, token=tree.sensor, expect=None).status == 202)
    subscriber.wait_for_events(2)

    root.stop()
    branch.publish("door", "kept", token=tree.sensor)
    shutil.rmtree(root.data)
    shutil.copytree(root.folder / "backup", root.data)
    root.start()
    wait_for(lambda: branch.status()["orphans"] == ["topic door"], "the orphan")
    tree.settle()
    assert root.status()["stamp"]["epoch"] != epoch
    assert branch.table()["topic auth"] == root.table()["topic auth"]
    assert branch.json("topic", "show", "auth")["retention_seconds"] == 86400

    root.create_topic("door", publishers="sensor")
    wait_for(lambda: "kept" in subscriber.texts, "the orphan's events to find the new topic")
    tree.settle()
    branch.publish("door", "new", token=tree.sensor)
    wait_for(lambda: "new" in subscriber.texts, "an event of the new topic")
    assert levels[1].json("orphans", "drop")["count"] == 1
    wait_for(lambda: branch.status()["orphans"] == [], "the orphan to go")


def test_a_tail_draws_events_from_the_whole_tree_and_cut_off_shows_its_own(tree, levels):
    root, _, branch = levels

    def see(tail, publisher, text):
        # It prints nothing when it is ready, so events are sent until one shows.
        with concurrent.futures.ThreadPoolExecutor() as pool:
            line = pool.submit(tail.stdout.readline)
            try:
                wait_for(lambda: publisher.publish("auth", text, token=tree.sensor) and line.done())
            finally:
                tail.send_signal(signal.SIGINT)
            assert text in line.result()

    see(root.spawn("tail", "auth//."), branch, "from below")
    see(branch.spawn("tail", "auth//.", token=tree.sensor), root, "from above")
    assert root.json("subscription", "list") == []
    wait_for(
        lambda: not any("_tail" in name for name in root.table()), "the tail subscriptions to go"
    )

    tree.cut(branch)
    see(branch.spawn("tail", "auth//.", token=tree.sensor), branch, "from here")
