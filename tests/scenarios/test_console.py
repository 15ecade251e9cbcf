"""The console, in a real browser. Starting one is costly, so these tests are few and long."""

import contextlib
import os
import re

import pytest
from selenium.webdriver import Keys

from harness import Answer, Subscriber, soap, wait_for
from harness.browser import Browser
from harness.platform import call, principal
from harness.tls import Authority

OWN_PARTS = {
    "Signalbox-Occurred": "2020-02-03T04:05:06Z",
    "Signalbox-Fields": '{"user":"<b>ann</b>"}',
}
MARKUP = "<img src=x onerror=\"document.title='run'\"><b>bold</b>"


@pytest.fixture
def browser(tmp_path):
    with contextlib.closing(Browser(tmp_path / "profile")) as browser:
        yield browser
        errors = browser.errors()
    assert errors == []


def test_its_files_are_served_to_anyone_under_a_strict_policy(node):
    page = node.request("GET", "/", token=None, expect=200)
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "require-trusted-types-for 'script'" in policy
    assert not re.search(r"unsafe|\*|data:|http", policy)
    paths = re.findall(r'"(console/.+?)"', page.body.decode())
    assert paths
    for path in paths:
        file = node.request("GET", "/" + path, token=None, expect=200)
        assert file.headers["X-Content-Type-Options"] == "nosniff"
    for name in "", "none.js", "platform.wsdl", "../admin.token":
        node.request("GET", "/console/" + name, token=None, expect=404)


@pytest.mark.slow
def test_an_administrator_makes_a_route_sees_it_deliver_and_takes_it_away(
    node, make_subscriber, browser
):
    receiver = make_subscriber(
        answer=lambda p: Answer(400, MARKUP) if any("bad" in e.text for e in p.events) else 200
    )
    browser.driver.get(node.url)
    browser.field("Token").send_keys(node.token[:-4] + "zzzz", Keys.ENTER)
    assert "not valid" in browser.error_beside("Token")
    browser.sign_in(node, node.token)
    browser.sees("Nothing is behind")

    browser.click("Principals")
    browser.click("New principal")
    browser.submit("Create", {"Name": "sshd"})
    token = browser.field("Token").get_property("value")
    browser.submit("Close")

    # One mistake is found by the page, and one by the node.
    browser.click("Join tokens")
    browser.click("New join token")
    browser.submit("Create", {"Name": "shops", "Uses": "300"})
    assert browser.field("Token").get_property("value").endswith("+_any")
    browser.sees(f'--name "$(hostname -s)" --parent {node.url} --token-file shops.token', "pre")
    browser.submit("Close")
    browser.sees("0 of 300", "td")
    browser.click("Delete", near="shops")
    browser.submit("Delete")
    browser.sees("There are no join tokens")

    browser.click("Topics")
    browser.click("New topic")
    browser.fill({"Name": "auth", "Publishers": "sshd", "Quota": "lots"})
    browser.click("Create")
    assert "write a size" in browser.error_beside("Quota")
    browser.fill({"Name": "auth/ssh", "Quota": "1.5GiB"})
    browser.click("Create")
    assert "is a path" in browser.error_beside("Name")
    browser.submit("Create", {"Name": "auth"})
    assert node.ask("topic", "show", "auth")["quota_bytes"] == 3 << 29

    # Someone else changes the topic while its form is open.
    browser.click("Edit", near="auth")
    browser.fill({"Subscribers": "mine"})
    call(node, node.token, "SetTopic", Name="auth", Subscribers="<Entry>theirs</Entry>")
    browser.click("Save")
    browser.sees("has changed since it was read")
    assert node.ask("topic", "show", "auth")["subscribers"] == ["theirs"]
    browser.sees("Subscribers was empty, and is now theirs")
    assert browser.field("Subscribers").get_property("value") == "mine"
    browser.submit("Save", {"Subscribers": "theirs, sshd", "Quota": "off"})
    assert node.ask("topic", "show", "auth")["quota_bytes"] == 2**60
    assert node.ask("topic", "show", "auth")["subscribers"] == ["theirs", "sshd"]

    browser.click("auth")
    browser.click("New rule")
    browser.fill({"Name": "urgent", "Condition": "text contains", "Set the priority": "high"})
    browser.click("Create")
    assert "condition" in browser.error_beside("Condition")
    browser.submit("Create", {"Condition": "text contains 'root'"})

    # A value of several lines, as YAML may give, keeps them through an edit.
    where = "text contains x\nor text contains y"
    call(node, node.token, "AddRule", Topic="auth", Name="noise", Where=where, Priority="low")
    browser.click("Edit", near="noise")
    browser.field("Condition").send_keys(Keys.CONTROL, Keys.END, Keys.NULL, "z")
    browser.submit("Save", {"Put it ahead of": "urgent"})
    assert node.ask("topic", "show", "auth")["rules"][0]["where"] == where + "z"
    call(node, node.token, "DeleteRule", Topic="auth", Name="noise")

    browser.click("Subscriptions")
    browser.click("New subscription")
    browser.fill({"Name": "siem", "Expression": "auth//.", "URL": receiver.url})
    browser.click("More")
    browser.click("Options of this destination")
    browser.fill({"Headers": "X-Key: secret", "timeout": "soon"})
    browser.click("Create")
    assert "soon" in browser.error_beside("timeout")
    browser.submit("Create", {"timeout": ""})

    browser.click("Tail and publish")
    browser.click("Listen")
    browser.sees("listening")
    browser.fill({"Path": "auth//ssh", "Event": f"root {MARKUP}"})
    browser.click("Publish")
    assert "a segment is empty" in browser.error_beside("Path")
    browser.fill({"Path": "auth/./ssh"})  # A browser would send it as auth/ssh.
    browser.click("Publish")
    wait_for(lambda: '"."' in browser.error_beside("Path"), browser.shown)
    browser.fill({"Path": "auth/ssh"})
    browser.click("Publish")
    receiver.wait_for_events(1)
    assert receiver.texts == [f"root {MARKUP}"]
    assert "high" in browser.sees(f"root {MARKUP}", ".events li")
    node.publish("auth", [f"bad {MARKUP} \u202e"], token=token, headers=OWN_PARTS)
    assert "occurred 3 Feb 2020" in browser.sees(f"bad {MARKUP} \\u202e", ".events li")
    browser.click("Fields")
    browser.sees('{"user":"<b>ann</b>"}', ".events li")
    assert browser.texts("main img, main b") == []

    # With no good event after it, the node cannot tell whether this one is at fault.
    browser.click("Overview")
    assert MARKUP in browser.sees('"siem" cannot deliver', ".problem")
    browser.click("Set refused events aside")
    browser.submit("Set aside")
    browser.click("Dead letters")
    browser.click("siem")
    assert browser.sees("HTTP 400", "tr").count(MARKUP) == 2  # The receiver's words, and the event.
    assert browser.texts("main img, main b") == []
    receiver.answer = 200
    browser.click("Retry")
    browser.sees("None wait")
    browser.click("Subscriptions")
    browser.sees("2", "[data-label=Delivered]")

    # A secret that is shown as *** survives an edit.
    browser.click("Edit", near="siem")
    browser.submit("Save", {"URL": receiver.url + "?moved"})
    node.publish("auth", ["after"])
    receiver.wait_for_events(3)
    assert receiver.posts[-1].path.endswith("?moved")
    assert receiver.posts[-1].headers["X-Key"] == "secret"

    browser.click("Services")
    browser.click("New service")
    browser.submit("Create", {"Name": "pki", "Actions": f"Sign = {receiver.url}"})
    browser.click("Edit", near="pki")
    browser.submit("Save", {"Callers": "sshd"})
    assert node.ask("service", "show", "pki")["callers"] == ["sshd"]
    node.post("/services/pki", soap.envelope("<Sign/>"), "text/xml", expect=200)
    browser.sees("1 calls, 0 faults")
    browser.click("Test", near="pki")
    browser.sees("connect passed")
    browser.click("Close")

    for page, name in [("Services", "pki"), ("Subscriptions", "siem"), ("Principals", "sshd")]:
        browser.click(page)
        browser.click("Delete", near=name)
        browser.submit("Delete")
    browser.click("Topics")
    browser.click("auth")
    browser.click("Delete", near="urgent")
    browser.submit("Delete")
    browser.sees("None. A rule picks")
    browser.click("Delete", near="Retention")
    browser.submit("Delete")
    browser.sees("No topics yet")
    assert list(node.table()) == ["principal admin"]

    # Replacing one's own token ends the one that the page signed in with.
    browser.sign_in(node, principal(node, "alice", "administrator"))
    browser.click("Principals")
    browser.click("New token", near="alice")
    browser.submit("Replace", {"The token lasts": "1d"})
    wait_for(
        lambda: browser.run("return document.body.innerText.includes('expires')"), browser.shown
    )
    call(node, browser.field("Token").get_property("value"), "GetCaller")
    browser.driver.refresh()
    browser.find("button", "Sign out")


def test_the_first_page_gives_the_nodes_reason_for_a_subscriptions_state(node, subscriber, browser):
    node.create_topic("auth")
    node.subscribe("auth", subscriber)
    node.run("topic", "delete", "auth")
    browser.driver.get(node.url)
    browser.sign_in(node, node.token)
    assert 'Topic "auth" does not exist.' in browser.sees('"sub" lacks a topic', ".problem")
    node.create_topic("auth")
    browser.sees("Nothing is behind")

    subscriber.answer = 410
    with contextlib.closing(Subscriber()) as fallback:
        node.run("subscription", "set", "sub", "--fallback", fallback.url)
        node.publish("auth", "event")
        browser.click("Subscriptions")
        browser.click("sub")
        browser.sees("Using fallback 1: " + fallback.url.replace("events", "***"))


def test_the_first_page_shows_a_failing_subscription_at_a_node_of_the_last_release(
    tree, release, make_subscriber, browser
):
    old, receiver = tree.add("old", program=release), make_subscriber(answer=503)
    tree.root.run("subscribe", "auth", receiver.url, "--name", "till", "--home", "old")
    tree.settle()
    browser.sign_in(tree.root, tree.root.token)
    browser.sees("No problem is known")
    old.publish("auth", "event", token=tree.sensor)
    assert "HTTP 503" in browser.sees('old: subscription "till" is retrying', ".problem.bad")
    browser.sees("old", ".site.bad")


@pytest.mark.slow
def test_the_first_page_says_which_site_is_behind_and_why_and_fixes_it(tree, subscriber, browser):
    root = tree.root
    north = tree.add("north", None, "--pin", "auth")
    shop = tree.add("shop", north, "--pin", "auth", "--uplink-bandwidth", "1KB")
    root.subscribe("auth//.", subscriber, name="siem")
    tree.settle()
    events = [os.urandom(200).hex() for _ in range(2000)]  # Minutes' worth, even compressed.
    shop.publish("auth", events, token=tree.sensor)

    browser.sign_in(root, root.token)
    browser.click("Topics")
    browser.click("auth")
    browser.fill({"At": "shop"})
    assert "1 KB/s" in browser.sees("to the parent", "tr")
    assert re.search(r"events held [12],\d{3}", browser.sees("Durable", ".tier"))
    assert "events held 0" in browser.sees("Persistent", ".tier")

    browser.click("Overview")
    problem = browser.sees("Its uplink-bandwidth is 1000B a second", ".problem")
    assert re.match(r"shop: its link to its parent is \d+ s behind", problem)
    assert re.search(r"↑ .*/s · [12],\d{3} queued", browser.sees("behind", ".link"))

    # By keyboard alone, from the top of the page. The node's own mistake shows beside the field.
    browser.press(Keys.TAB)
    assert browser.focused() == "Change uplink-bandwidth"
    browser.press(Keys.ENTER)
    wait_for(lambda: browser.focused() == "Setting/uplink-bandwidth", browser.focused)
    browser.press("fast", Keys.ENTER)
    assert "fast" in browser.error_beside("uplink-bandwidth")
    browser.press(*Keys.BACKSPACE * 4, "5MB", Keys.ENTER)
    browser.sees("Saved shop")
    assert [m["budget"] for m in shop.status()["meters"] if m.get("link")] == [5_000_000]
    subscriber.wait_for_events(len(events))
    browser.sees("Nothing is behind")

    tree.cut(north)
    call(root, root.token, "SetTopic", Name="auth", Weight=2)
    browser.sees("north is cut off from root", ".problem")
    assert len(browser.texts(".problem")) == 1  # Not shop as well.
    browser.click("Matrix")
    browser.sees("1 stale cell at 1 node")
    browser.click("Only stale")
    wait_for(lambda: len(browser.texts(".matrix tbody tr")) == 1)
    assert "auth" in browser.sees("stale", ".matrix tr:has(.stale)")

    # No page is wider than a telephone, and each scheme is followed.
    browser.resize(360, 700)
    for page in browser.run("return [...scope.querySelectorAll('nav a')].map((a) => a.hash)"):
        browser.run("location.hash = arguments[0]", page)
        wait_for(lambda: browser.texts(f"[aria-current][href='{page}']"))
        wait_for(lambda: "Loading" not in browser.shown())
        assert browser.run("return document.documentElement.scrollWidth") <= 360, page
    call(root, root.token, "AddNode", Name="w" * 60)
    browser.click("Menu")
    browser.click("Nodes")
    browser.sees("w" * 60, "td")
    for width, page, text in (800, "#/nodes", "w" * 60), (360, "#/topics/auth", "Rules"):
        browser.resize(width, 700)
        browser.run("location.hash = arguments[0]", page)
        browser.sees(text)
        assert browser.run("return document.documentElement.scrollWidth") <= width, page
    for scheme, dark in ("light", False), ("dark", True):
        browser.prefer(scheme)
        colour = browser.run("return getComputedStyle(scope).backgroundColor")
        assert (int(re.findall(r"\d+", colour)[0]) < 64) == dark
    browser.resize(1280, 800)

    # Each role is offered what it may do, and no more.
    call(root, root.token, "PauseSubscription", Name="siem")
    root.publish("auth", ["held"])
    browser.sign_in(root, principal(root, "viewer", "viewer"))
    assert "Resume: for an operator" in browser.sees('"siem" is paused', ".problem")
    browser.click("Topics")
    browser.sees("auth", "td")
    assert browser.texts("main button") == []

    browser.sign_in(root, tree.sensor)
    assert browser.texts("nav a") == ["Dead letters", "Subscriptions", "Search", "Tail and publish"]

    browser.sign_in(root, principal(root, "oncall", "operator"))
    browser.click("Resume", near='"siem" is paused')
    subscriber.wait_for_events(len(events) + 1)
    call(root, root.token, "RevokeTokens", Name="oncall")
    browser.sees("Signed out")


def test_it_shows_what_a_change_would_discard_and_the_command_that_joins_a_node(tree, browser):
    root, north = tree.root, tree.add("north")
    for name, token in ("first", tree.sensor), ("second", root.token):
        root.run("subscribe", "auth", "pull", "--name", name, token=token)
    root.publish("auth", ["a", "b", "c"])
    browser.sign_in(root, root.token)

    browser.click("Topics")
    browser.click("Edit", near="auth")
    browser.fill({"Subscribers": ""})
    browser.click("Save")
    assert "--discard" not in browser.sees("would discard 3 undelivered events")
    browser.submit("Save, and discard the events")
    assert root.subscription("first")["queued"] == 0

    browser.click("Subscriptions")
    browser.click("Delete", near="second")
    browser.click("Delete")
    browser.sees("would discard 3 undelivered events")
    assert root.subscription("second")["queued"] == 3
    browser.submit("Delete, and discard the events")
    assert "subscription second" not in root.table()

    browser.click("Nodes")
    browser.click("north")
    browser.click("Change settings")
    browser.click("More")
    browser.submit("Save", {"input": "hec://127.0.0.1:0/auth/app"})
    assert "auth/app" in browser.sees("hec://127.0.0.1:", "tr")

    # A setting that the node rolls back can be corrected in the same form, or given up.
    browser.click("Change settings")
    browser.fill({"input": f"hec://{root.url.removeprefix('http://')}/auth/app"})
    browser.click("Save")
    browser.sees("save them as they are to end the warning")
    browser.submit("Cancel")
    browser.sees("Rolled back")
    browser.click("Change settings")
    browser.submit("Save")
    wait_for(lambda: "Rolled back" not in browser.shown(), browser.shown)

    browser.click("New token")
    browser.submit("Replace")
    assert browser.sees("signalbox serve", "pre") == (
        f"signalbox serve --name north --parent {root.url} --token-file north.token"
        f" --data {north.data.resolve()}"
    )


@pytest.mark.slow
def test_the_first_page_warns_of_a_token_and_a_form_keeps_a_masked_url(node, subscriber, browser):
    principal(node, "brief", LifetimeSeconds=1)
    node.run("service", "create", "pki", "--action", f"Check={subscriber.url}/hush")
    browser.sign_in(node, node.token)
    browser.sees('the token of principal "brief" is expired', ".problem")

    browser.click("Services")
    browser.click("Edit")
    shown = browser.field("Actions").get_property("value")
    assert shown == "Check = " + subscriber.url.replace("events", "***")
    browser.submit("Save", {"Actions": f"{shown}\nSign = {subscriber.url}/sign"})
    browser.sees("Saved pki")
    node.post("/services/pki", soap.envelope("<Check/>"), "text/xml", expect=None)
    assert [post.path for post in subscriber.posts] == ["/events/hush"]


@pytest.mark.slow
def test_an_administrator_adds_a_windows_source_and_reads_its_policy(make_node, browser, tmp_path):
    authority = Authority(tmp_path / "certificates")
    cert, key = authority.issue("node", "wec")
    node = make_node("--input", f"wef://127.0.0.1:0?ca={authority.file}&cert={cert}&key={key}")
    node.create_topic("windows")
    browser.sign_in(node, node.token)
    browser.click("Sources")
    browser.click("New source")
    form = {"Name": "security", "Path": "windows", "URL": "wef", "Channels": "Security, System"}
    browser.submit("Create", form)
    browser.click("Group policy")
    source = node.ask("source", "show", "security")
    assert source["channels"] == ["Security", "System"] and source["read_existing"]
    browser.sees(source["status"]["policies"][0])


@pytest.mark.slow
def test_an_administrator_adds_a_camera_files_and_a_publish_only_url(node, make_camera, browser):
    camera = make_camera()
    node.create_topic("door")
    browser.sign_in(node, node.token)
    browser.click("Sources")
    browser.click("New source")
    browser.fill({"Name": "gate", "Path": "door/gate", "URL": camera.url, "Certificate": "none"})
    browser.click("Create")
    assert "no PEM certificate" in browser.error_beside("Certificate")
    browser.submit("Create", {"Certificate": "", "Username": "viewer", "Password": "wrong"})
    browser.sees("NotAuthorized")
    browser.click("Edit", near="gate")
    browser.submit("Save", {"Password": camera.password})
    browser.sees("healthy")

    node.run("topic", "set", "door", "--silent-after", "1s")
    event = {"ce-specversion": "1.0", "ce-id": "1", "ce-source": "s", "ce-type": "t"}
    node.publish("door", "opened", headers=event | {"ce-host": "<b>lock</b>"})
    browser.click("Senders")
    wait_for(lambda: any("<b>lock</b>" in r and "silent" in r for r in browser.texts("tr")))
    browser.click("Forget", near="<b>lock</b>")
    browser.submit("Forget")
    assert node.ask("senders", "--containing", "lock") == []
    browser.click("Sources")
    browser.click("Delete", near="gate")
    browser.submit("Delete")
    wait_for(lambda: not camera.subscriptions, "it to unsubscribe")

    browser.click("New source")
    browser.fill({"Name": "app", "Path": "door/app", "URL": "file:/logs/*", "Multiline": "("})
    browser.click("Create")
    assert "missing closing parenthesis" in browser.error_beside("Multiline")
    browser.submit("Create", {"Multiline": "^a"})
    browser.sees("file-allow")
    browser.click("Edit", near="door/app")
    browser.submit("Save", {"Multiline": "^b"})
    wait_for(lambda: node.ask("source", "show", "app")["multiline"] == "^b", "the new pattern")

    browser.click("New source")
    browser.submit("Create", {"Name": "bell", "Path": "door/bell"})
    url = browser.field("URL").get_property("value")
    node.post(url.removeprefix(node.url), "ring", "text/plain", token=None, expect=202)


@pytest.mark.slow
def test_a_link_shows_its_error_only_until_it_recovers(tree, browser):
    root, site = tree.root, tree.add("site")
    root.run("topic", "set", "auth", "--quota", "64KiB")
    root.run("subscribe", "auth", "pull", "--name", "sub", "--on-full", "block")
    tree.settle()
    wait_for(lambda: root.publish("auth", "x" * 4000, expect=None).status == 429, "a full topic")
    site.publish("auth", "x" * 8000, token=tree.sensor)
    browser.sign_in(root, root.token)
    browser.run("location.hash = '#/nodes/site'")
    assert "reached its quota" in browser.sees("retrying", "td")

    root.run("topic", "set", "auth", "--quota", "1MiB")
    assert "quota" not in browser.sees("healthy", "td")


@pytest.mark.slow
def test_a_subscriptions_form_shows_the_options_of_its_output(node, subscriber, browser):
    def shown():
        script = """return [...scope.querySelectorAll('[name^="Option/"]')]
            .filter((one) => one.checkVisibility()).map((one) => one.name.slice(7))"""
        return set(browser.run(script))

    node.create_topic("auth")
    browser.sign_in(node, node.token)
    browser.click("Subscriptions")
    browser.click("New subscription")
    assert shown() == set()
    flags = re.findall(
        r"(?m)^  --(\S+?)(?:-file)? \S+\s+for ", node.run("help", "subscribe").stdout
    )
    assert len(flags) > 20 and all(browser.texts(f"[name='Option/{flag}']") for flag in flags)

    browser.fill({"Name": "out", "Expression": "auth", "URL": "archive:out"})
    browser.click("Options of this destination")
    files = {"compression", "rotate-size", "rotate-age", "retention", "retention-size"}
    assert shown() == files | {"max-age", "payload", "template"}
    assert browser.field("rotate-size").get_attribute("placeholder") == "64MiB"
    assert "default: zstd" in browser.field("compression").text
    browser.fill({"rotate-age": "5m", "URL": subscriber.url, "Format": "opensearch"})
    assert {"index", "timeout"} <= shown() and not {"rotate-size", "sourcetype"} & shown()
    assert "default: none" in browser.field("compression").text

    # An option that no longer applies stays in sight while it has a value.
    browser.click("Create")
    assert "only for archives" in browser.error_beside("rotate-age")
    browser.submit("Create", {"rotate-age": "", "index": "logs", "compression": "gzip"})
    made = node.ask("subscription", "show", "out")
    assert made["format"] == "opensearch"
    assert made["options"] == {"index": "logs", "compression": "gzip", "index-period": "none"}


@pytest.mark.slow
def test_a_rule_is_previewed_on_samples_and_then_counted_across_the_tree(tree, browser):
    root, shop = tree.root, tree.add("shop")
    root.run("node", "set", "shop", "--label", "till=1")
    browser.sign_in(root, root.token)
    browser.driver.get(f"{root.url}/#/topics/auth")
    browser.click("New rule")
    browser.fill({"Name": "clean", "Parse as": "kv", "Mask": "cards\npattern:(x{1,2}"})
    browser.fill({"Set fields": "who={{field.user}}, here", "Throttle": "1/1h"})
    browser.fill({"Sample events": f"user=ann card=4111111111111111 é {MARKUP}\nuser=bo"})
    browser.click("Preview")
    assert "character" in browser.error_beside("Mask")
    browser.fill({"Mask": "cards\npattern:x{1,2}"})
    browser.click("Preview")
    browser.sees("Event 2: throttled")
    (after,) = browser.texts("pre[data-label=After]")
    assert "card=[masked] é <img" in after and 'field.who = "ann, here"' in after
    assert "4111" not in after and root.ask("rule", "list", "auth") == []

    browser.fill({"Mark repeats": "yes"})
    browser.click("Preview")
    wait_for(lambda: len(browser.texts("pre[data-label=After]")) == 2, browser.shown)
    assert "throttled" in browser.texts("pre[data-label=After]")[1]
    browser.fill({"Mark repeats": "no"})

    browser.submit("Create")
    assert root.ask("rule", "list", "auth")[0]["mask"] == ["cards", "pattern:x{1,2}"]
    root.publish("auth", ["a=1", "a=22"])
    shop.publish("auth", ["a=1", "a=22", "a=333"], token=tree.sensor)
    browser.sees("4 B", "td[data-label=Saved]")

    def counted_everywhere():
        browser.click("Count at all nodes")
        browser.sees("Rules of auth at all nodes", "h2")
        browser.sees("clean", "td")
        cells = browser.texts("td")
        browser.click("Close")
        return cells == ["clean", "5", "0", "13 B"]

    wait_for(counted_everywhere, browser.shown)


@pytest.mark.slow
def test_an_administrator_makes_a_group_and_sees_what_a_member_inherits(node, browser):
    browser.driver.get(node.url)
    browser.sign_in(node, node.token)
    browser.click("Groups")
    browser.click("New group")
    browser.submit("Create", {"Name": "shops", "pin": "auth"})
    browser.sees("pin=auth")
    node.run("node", "add", "shop7", "--group", "shops")
    browser.click("Edit")
    browser.submit("Save", {"pin": "door"})
    browser.click("shop7")
    browser.sees("door (group:shops)")
    assert node.ask("group", "show", "shops")["settings"] == {"pin": "door"}
