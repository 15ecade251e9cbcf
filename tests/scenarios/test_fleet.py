"""What the root knows of every node, and the status event for a site that is disconnected."""

import contextlib
import json
import re
import signal

import pytest

from harness import PATIENCE, wait_for
from harness.browser import Browser


def statuses(node, *flags):
    return {row["name"]: row["status"] for row in node.ask("node", "list", *flags)}


def problems(node):
    listed = statuses(node, "--problems")
    return {name: [one["kind"] for one in status["problems"]] for name, status in listed.items()}


def wait_for_problems(node, **wanted):
    wait_for(lambda: problems(node) == wanted, lambda: statuses(node))


def wait_for_status(node, name, **wanted):
    wait_for(lambda: wanted.items() <= statuses(node)[name].items(), lambda: statuses(node))
    return statuses(node)[name]


def metrics(node):
    return node.request("GET", "/metrics", expect=200).body.decode().splitlines()


def test_the_root_lists_every_node_with_its_problems(tree, levels, release):
    root, region, branch = levels
    old = tree.add("old", region, program=release)
    root.run("node", "rotate", "branch", "--expires", "90d", "--overlap", "1h", quick=True)
    root.run("subscribe", "auth", "pull", "--name", "till", "--home", "branch", quick=True)
    tree.settle()
    root.run("subscription", "pause", "till", quick=True)
    branch.publish("auth", "held up", token=tree.sensor)

    shown = wait_for_status(root, "branch", state="connected", backlog=1, expiring="token")
    assert shown["version"] == root.status()["version"] and shown["disk_limit_bytes"] == 2 << 30
    wait_for_status(root, "old", state="connected", protocol=1, version="", backlog=None)
    wait_for_problems(root, branch=["subscription", "token"])
    assert list(statuses(root)) == ["branch", "old", "region"]
    listed = root.run("node", "list").stdout
    assert re.search(r"^root .* connected .* now .* of 2GiB", listed, re.MULTILINE)
    assert re.search(
        r'^branch +subscription +subscription "till" is paused.* resume it$', listed, re.M
    )
    assert re.search(r"^branch +token .* restart it with its new token$", listed, re.MULTILINE)
    assert {
        'signalbox_fleet_backlog_events{node="branch"} 1',
        'signalbox_fleet_up{node="old"} 1',
        'signalbox_fleet_problem{node="branch",kind="subscription"} 1',
    } <= set(metrics(root))

    for token, status in (branch.token_file.read_text().strip(), 204), (region.token, 401):
        region.request("GET", "/soap/routing/alive", token=token, expect=status)

    # The root keeps nothing of this on disk, so the nodes must send it all again.
    root.restart()
    wait_for_status(root, "branch", backlog=1)

    old.stop()
    wait_for_problems(root, branch=["subscription", "token"], old=["disconnected"])
    assert 'signalbox_fleet_disconnected{node="old"} 1' in metrics(root)
    assert re.search(r"^old +disconnected +20", root.run("matrix").stdout, re.MULTILINE)

    root.run("topic", "purge", "auth", "--node", "branch", quick=True)
    wait_for(lambda: "dropped" in problems(root)["branch"], lambda: statuses(root))

    # Only the highest node that is lost counts as disconnected. What was last heard stays.
    tree.cut(region)
    wait_for_problems(
        root, region=["disconnected"], branch=["unreachable", "token"], old=["unreachable"]
    )
    assert statuses(root)["branch"]["version"] == shown["version"]
    assert 'signalbox_fleet_disconnected{node="old"} 0' in metrics(root)
    assert problems(region)["region"] == ["disconnected"]


@pytest.mark.slow
def test_a_site_that_is_lost_raises_a_status_event_and_no_other_does(tree, subscriber, request):
    root = tree.root
    root.subscribe("_status/_node", subscriber, format="raw", where="json.kind = node")
    idle, north, dark, mover = map(tree.add, ["idle", "north", "dark", "mover"])
    away = tree.add("away", north)
    root.run("node", "add", "unopened", quick=True)
    root.run("node", "set", "mover", "--fallback", "north", quick=True)
    for at in "mover", "north":
        shown = "node", "show", "mover", "--node", at, "--json"
        wait_for(lambda: north.url in root.run(*shown, expect=None, quick=True).stdout, "the URL")
    wait_for_status(root, "idle", backlog=0)

    def events():
        posted = [json.loads(post.body) for post in subscriber.posts]
        return sorted((event["name"], event["node"], event["state"]) for event in posted)

    # The fallback must keep its address, so it is the root's other child that restarts.
    south = tree.add("south")
    gone = tree.add("gone", south)
    mover.wire.freeze()
    dark.process.send_signal(signal.SIGSTOP)  # Its connections stay open, and say nothing.
    request.addfinalizer(lambda: dark.process.send_signal(signal.SIGCONT))
    away.kill()
    gone.kill()
    south.restart(kill=True)
    polls = idle.wire.requests["/soap/routing"]
    lost = [("away", "north"), ("dark", "root"), ("gone", "south")]
    wait_for(lambda: events() == [(*pair, "disconnected") for pair in lost], events)
    assert idle.wire.requests["/soap/routing"] <= polls + 2, "an idle child should not report"
    wait_for_problems(
        root,
        **{name: ["disconnected"] for name in ["away", "dark", "gone", "unopened"]},
        mover=["fallback"],
    )

    # A return is announced even by a later process, which also knows when the site was last heard.
    heard = statuses(north)["away"]["last_heard"]
    north.restart(kill=True)
    assert statuses(north)["away"]["last_heard"] == heard != ""
    dark.process.send_signal(signal.SIGCONT)
    away.start()
    wait_for(lambda: {(*pair, "healthy") for pair in lost[:2]} <= set(events()), events)


def test_a_folder_is_applied_whole_and_a_large_tree_is_summarised(tree, tmp_path):
    root, folder = tree.root, tmp_path / "table"
    tree.add("open")
    for name, text in {
        "topics.yaml": "topics:\n  door:\n",
        "empty.yml": "",
        ".git/broken.yaml": "[",
        "notes.txt": "[",
        "routes/siem.yaml": "subscriptions:\n  siem: {expression: door, url-file: siem.url}\n",
        "routes/siem.url": "http://127.0.0.1:9/secret\n",
        **{f"shops/{n}.yaml": f"nodes:\n  shop{n}:\n" for n in range(21)},
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)

    drift = root.run("apply", folder, "--dry-run", "--fail-on-drift", expect=1)
    assert "would create 23," in drift.stdout and "differs from" in drift.stderr
    assert "would create 23," in root.run("apply", folder, "--fail-on-drift", expect=1).stdout
    assert "created 23," in root.run("apply", f"{folder}/").stdout
    assert root.run("apply", folder, "--fail-on-drift").stdout == "nothing differs\n"

    # The client finds the first mistake, and only the root can find the second.
    (folder / "z.yaml").write_text("\ntopics:\n  door:\n")
    twice = f'{folder}/z.yaml:3: topic "door" is given twice, first at {folder}/topics.yaml:2'
    assert twice in root.run("apply", folder, expect=1).stderr
    (folder / "z.yaml").write_text("topics:\n  gate:\nnodes:\n  till:\n    parent: nowhere\n")
    assert f"{folder}/z.yaml:5: " in root.run("apply", folder, expect=1).stderr
    assert "topic gate" not in root.table()
    assert "no file that ends in" in root.run("apply", root.data, "--prune", expect=1).stderr

    tree.settle()
    for command in ["matrix"], ["status", "--tree"]:
        brief = root.run(*command).stdout
        assert "shop0" in brief and "\nand 1 more\n" in brief and "open " not in brief
        assert "open " in root.run(*command, "--all").stdout
        assert '"open"' in root.run(*command, "--json").stdout

    # As many sites under one region would make a grid that is too long.
    for n in range(21):
        (folder / f"shops/{n}.yaml").write_text(f"nodes:\n  till{n}: {{parent: open}}\n")
    (folder / "z.yaml").write_text("nodes:\n  open:\n")
    root.run("apply", folder, "--prune", "--discard", quick=True)
    assert "of 1 children are connected and up to date" in root.run("matrix").stdout


@pytest.mark.slow
def test_the_console_says_what_is_so_about_nodes(tree, levels, tmp_path):
    root, region, branch = levels
    with contextlib.closing(Browser(tmp_path / "profile")) as browser:

        def open_page(address):
            browser.run("location.hash = arguments[0]", address)

        # A link that has failed, and works again.
        root.run("subscribe", "auth", "pull", quick=True)
        tree.settle()
        branch.publish("auth", "first", token=tree.sensor)
        region.stop()
        branch.publish("auth", "second", token=tree.sensor)
        wait_for(lambda: branch.link()["last_error"], branch.link)
        region.start()
        branch.wait_for_link(state="healthy", queued=0, trouble="", last_error="")
        browser.sign_in(root, root.token)
        open_page("#/nodes/branch")
        assert browser.sees("healthy", "td").strip() == "healthy"

        # Two processes with one token.
        twin = tree.machine("branch", region, branch.token_file.read_text()).start()
        open_page("#/")
        assert "Stop one process" in browser.sees("two live processes", ".problem")
        assert twin.process.wait(PATIENCE) == 1
        twin.process = None

        # A token that is replaced.
        root.run("node", "rotate", "branch", quick=True)
        shown = browser.sees("Restart it with its new token", ".problem")
        assert "branch is cut off from region" in shown and "Last heard" in shown
        open_page("#/nodes")
        assert "of 2 GiB" in browser.sees("region", "tbody tr:nth-child(2)")
        browser.click("Only problems")
        wait_for(lambda: len(browser.texts("tbody tr")) == 1, browser.shown)
        assert "branch" in browser.sees("disconnected", "tbody tr")

        # A grandchild that misses a change, and a column that is unknown.
        branch.stop()
        root.run("topic", "set", "auth", "--retention", "1h", quick=True)
        open_page("#/matrix")
        browser.sees("stale cell", ".badge.warn")
        assert "and is due" in browser.sees("branch is disconnected", "li")
        region.restart()
        open_page("#/matrix/region")
        browser.sees("?", "td.unknown")
        assert "no stale cells" not in browser.shown() and "1 node not heard" in browser.shown()

        # A move that the node cannot follow yet.
        root.run("node", "set", "branch", "--parent", "root", quick=True)
        open_page("#/nodes")
        assert "branch" in browser.sees("moving to the root", "tbody tr")

        # The last child is deleted.
        open_page("#/matrix/region")
        root.run("node", "delete", "branch", "--discard", quick=True)
        browser.sees("region has no children")
        browser.driver.refresh()
        browser.sees("region has no children")
        assert browser.field("Node").get_property("value") == "region"

        # A site that uses its fallback.
        shop = tree.add("shop", region)
        root.run("node", "set", "shop", "--fallback", "root", quick=True)
        wait_for(lambda: shop.ask("node", "show", "shop", "--node", "shop")["fallback_url"])
        shop.wire.cut()
        open_page("#/nodes")
        assert "shop" in browser.sees("fallback for region", "tbody tr")
        assert browser.errors() == []
