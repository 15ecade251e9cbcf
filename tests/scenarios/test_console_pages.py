"""Nothing needs the client: every operation has its place in the console.

One browser follows one root from its first start, over TLS, until it has two levels below it.
"""

import contextlib
import re
import shlex
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import program, wait_for
from harness.browser import Browser
from harness.platform import call
from harness.syslog import listeners
from harness.tls import Authority

SOURCE = Path(__file__).parents[2] / "src"


def test_every_operation_has_a_place_in_the_console():
    rows = (SOURCE / "wire/operation_list.h").read_text()
    operations = set(re.findall(r"^SB_OPERATION\(\s*(\w+),", rows, re.MULTILINE))
    code = "".join(file.read_text() for file in (SOURCE / "console").glob("*.js"))

    # editor.js puts the names of these together from the entity's kind.
    deleted = re.findall(r'deleteButton\(\s*"(\w+)"', code)
    read = re.findall(r'openEditor\([^;]+?,\s*"(\w+)",', code)
    used = {*re.findall(r'"(\w+)"', code), *(f"Delete{kind}" for kind in deleted)}
    used |= {f"Get{kind}" for kind in read}
    assert len(operations) > 60
    assert operations - used == set()


def run_in_shell(node, command):
    """Starts the node by that line, in its folder, and on the port that it last had."""
    if node.process:
        node.stop()
    address = urlsplit(node.url).netloc if node.url else "127.0.0.1:0"
    line = f"exec {command} --listen {address} --disk-limit 2GiB"
    path = f"{node.folder}:{program().parent}:{node.environment['PATH']}"
    node.environment["PATH"] = path
    node.wrapper = ["sh", "-c", f"cd {shlex.quote(str(node.folder))} && {line}"]
    return node.start()


class Console:
    def __init__(self, browser, make_node, subscriber, folder):
        self.browser, self.make_node, self.subscriber = browser, make_node, subscriber
        self.folder, self.ca = folder, Authority(folder / "certificates")
        self.root = self.ca.serve(make_node(start=False))
        self.start_root()

    def start_root(self):
        flags = shlex.join(map(str, self.ca.flags("root")))
        run_in_shell(self.root, f"signalbox serve --data data {flags}")

    def call(self, operation, **fields):
        return call(self.root, self.root.token, operation, **fields)

    def open(self, page):
        self.browser.run("location.hash = arguments[0]", f"#/{page}")

    def machine(self, name, data):
        site = self.make_node(start=False)
        site.data = site.folder / data
        (site.folder / "hostname").write_text(f"#!/bin/sh\necho {name}\n")
        (site.folder / "hostname").chmod(0o755)
        return site

    def do_as_shown(self, site):
        """Saves the dialog's token under the name that it gives, and runs its command."""
        name = re.search(r"save it as (\S+), and run", self.browser.sees("save it as", "p"))[1]
        token_file = site.folder / name
        token_file.unlink(missing_ok=True)
        token_file.write_text(self.browser.field("Token").get_property("value"))
        command = self.browser.sees("signalbox serve", "pre")
        assert "--parent https://" in command
        self.browser.submit("Close")
        return run_in_shell(site, command)

    def publish(self, site, text):
        wait_for(lambda: site.publish("auth", text, token=self.sensor, expect=None).status == 202)

    def wait_for_text(self, text):
        texts = lambda: self.subscriber.texts  # noqa: E731
        wait_for(lambda: any(one.endswith(text) for one in texts()), texts)


def leads_to_the_first_delivery(console):
    browser, root = console.browser, console.root
    console.sensor = root.create_principal("sensor")
    browser.click("New topic", near="Create a topic")
    browser.submit("Create", {"Name": "auth", "Publishers": "sensor", "Tier": "persistent"})

    browser.click("New source", near="Add an input")
    assert browser.field("Path").get_property("value") == "auth"
    for url, label in ("kafka://broker/logs", "Username"), ("wef", "Channels"), ("", "Path"):
        browser.fill({"URL": url})
        shown = {"Username", "Channels", "Multiline", "Path"} & set(browser.shown().split("\n"))
        assert shown == {label, "Path"}
    browser.submit("Create", {"Name": "bell"})
    url = browser.field("URL").get_property("value")
    browser.submit("Close")

    browser.click("New subscription", near="Subscribe a receiver")
    browser.submit("Create", {"Name": "siem", "URL": console.subscriber.url})
    assert "step 4" in browser.sees("Send an event", "li")
    root.post(urlsplit(url).path, "ring", "text/plain", token=None)
    browser.sees("1 event delivered", "li")
    assert browser.texts(".steps .badge") == ["done"] * 4
    browser.click("Hide")


def joins_three_levels(console):
    browser = console.browser
    browser.click("Join tokens")
    browser.click("New join token")
    browser.submit("Create", {"Name": "regions"})
    console.north = console.do_as_shown(console.machine("north", "signalbox-data"))
    browser.click("Authority")
    with open(console.ca.file, "a") as bundle:
        bundle.write(browser.sees("BEGIN CERTIFICATE", "pre"))
    browser.submit("Close")
    console.ca.trust(console.north)

    console.open("nodes/north")
    browser.sees("Up for")
    browser.click("Nodes")
    browser.click("New node")
    browser.submit("Create", {"Name": "shop", "Parent": "north"})
    console.shop = console.do_as_shown(console.machine("shop", "signalbox-shop"))
    console.publish(console.shop, "from the shop")
    console.wait_for_text("from the shop")


def keeps_a_backlog_through_a_new_token(console):
    browser = console.browser
    for name, site in ("shop", console.shop), ("north", console.north):
        console.open(f"nodes/{name}")
        browser.sees(f"Node {name}", "h1")
        browser.click("New token")
        browser.submit("Replace")
        site.wait_for_link(connected=False)
        console.publish(site, f"waited at {name}")
        assert site.link()["queued"] >= 1
        console.do_as_shown(site)
        console.wait_for_text(f"waited at {name}")


def adds_listeners(console):
    browser, north = console.browser, console.north
    browser.click("Listeners")
    for kind in "syslog over udp", "syslog over tcp":
        browser.click("New listener")
        form = {"Node": "north", "Kind": kind, "Address": "127.0.0.1:0", "Path": "auth/syslog"}
        browser.submit("Add", form | {"principal": "sensor", "allow": "127.0.0.1, 10.0.0.0/8"})
    browser.sees("tcp://127.0.0.1:", "tr")
    tcp, udp = sorted(listeners(north), key=lambda listener: listener.name)
    assert udp.is_udp
    tcp.send(b"<13>by syslog\n")
    console.wait_for_text("by syslog")

    browser.click("New listener")
    browser.submit("Add", {"Kind": "hec", "Address": "127.0.0.1:8088", "Path": "auth"})
    assert browser.texts("pre") == ["input:\n  - hec://127.0.0.1:8088/auth"]
    browser.submit("Close")


def explains_and_reports(console):
    browser = console.browser
    browser.click("Explain")
    browser.fill({"Path": "auth/ssh", "Published by": "sensor", "Enters at": "shop"})
    browser.find("button", "Explain").click()
    assert browser.sees("shop", "tr").split() == ["shop", "north", "yes", "siem"]

    console.open("subscriptions/siem")
    browser.click("Report")
    browser.submit("Report", {"State": "maintenance"})
    assert console.root.subscription("siem")["reported"]["state"] == "maintenance"


def holds_and_purges(console):
    browser = console.browser
    console.open("topics/auth")
    browser.click("New hold")
    browser.submit("Hold", {"Name": "case-17"})
    assert console.root.ask("topic", "show", "auth")["holds"] == ["case-17"]
    browser.click("Release", near="case-17")
    browser.sees("Node root stores 5 events")
    browser.submit("Release")

    console.subscriber.answer = lambda post: 400 if "bad" in [e.text for e in post.events] else 200
    console.root.publish("auth", ["bad", "good"])
    wait_for(lambda: console.root.subscription("siem")["dead_letters"] == 1)
    browser.click("Purge")
    browser.sees("This removes 8 events")  # Seven, and the dead letter.
    browser.submit("Purge")
    browser.sees("Purged 8 events at root", ".notice")
    assert console.root.subscription("siem")["dead_letters"] == 0
    browser.sees("Node root stores 0 events")


def exports_and_applies(console):
    browser, root, folder = console.browser, console.root, console.folder / "routes"
    saving = {"behavior": "allow", "downloadPath": str(folder)}
    browser.driver.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
    browser.click("Configuration")
    browser.click("Export")
    browser.click("Download")
    wait_for((folder / "routes.yaml").exists)
    assert (folder / "routes.yaml").read_text() == root.run("export", quick=True).stdout
    browser.submit("Close")

    def choose(path):
        inputs = browser.run("return [...scope.querySelectorAll('[type=file]')]")
        inputs[path.is_dir()].send_keys(str(path))

    choose(folder / "routes.yaml")
    browser.sees("The routing table already matches")
    browser.submit("Close")

    browser.fill({"Or paste YAML": "topics: {door: {retension: 7d}}"})
    browser.click("Check")
    browser.sees('closest is "retention"')
    browser.submit("Close")

    (folder / "team").mkdir()
    (folder / "team/later.url").write_text("pull")
    later = "subscriptions: {later: {expression: auth, url-file: later.url}}"
    (folder / "team/later.yaml").write_text(later)
    choose(folder)
    browser.sees("1 to create, 0 to change and 0 to delete")
    browser.submit("Apply")

    # A deletion that was not shown is not made, and a backlog needs its own consent.
    console.publish(root, "for later")
    browser.click("Also delete everything that it does not list")
    choose(folder / "routes.yaml")
    browser.sees("0 to create, 0 to change and 1 to delete")
    console.call("CreateTopic", Name="meanwhile")
    browser.click("Apply")
    browser.sees("has changed meanwhile")
    browser.sees("0 to create, 0 to change and 2 to delete")
    assert "topic meanwhile" in root.table()
    browser.click("Apply")
    browser.sees("would discard 1 undelivered event", "[role=alert]")
    assert "--discard" not in browser.shown()
    browser.submit("Apply, and discard the events")
    assert not {"topic meanwhile", "subscription later"} & set(root.table())


def shows_the_audit_trail(console):
    browser = console.browser
    console.shop.publish("auth", "x", token="<b>forged</b>", expect=401)
    browser.click("Audit trail")
    browser.sees("PurgeTopic topic auth", "tr")
    browser.fill({"Who": "o'brien"})
    browser.click("Show")
    browser.sees("No record matches")

    browser.fill({"Who": "admin", "Name of the entity": "auth", "Kind": "change"})
    browser.click("Show")
    assert 'holds: [] → ["case-17"]' in browser.sees("AddHold", "tr")
    actions = [what.split()[0] for what in browser.texts("td[data-label=What]")]
    assert actions.index("ReleaseHold") < actions.index("AddHold") < actions.index("CreateTopic")

    browser.fill({"Who": "", "Name of the entity": "", "Kind": "refusal", "Action": "publish"})
    browser.click("Show")
    browser.sees("shop", "td[data-label=When]")


def drops_orphans(console):
    browser, root, north = console.browser, console.root, console.north
    root.stop()
    shutil.copytree(root.data, root.folder / "backup")
    console.start_root()
    console.call("CreateSubscription", Name="lost", Expression="auth", Url="pull", Home="north")
    wait_for(lambda: "subscription lost" in north.table())
    console.publish(north, "unread")
    root.stop()
    shutil.rmtree(root.data)
    shutil.copytree(root.folder / "backup", root.data)
    console.start_root()

    console.open("nodes/north")
    browser.click("Drop orphans")
    browser.sees("This deletes 1 orphan there and at the nodes below: subscription lost")
    browser.click("Drop")
    browser.sees("would discard 1 undelivered event")
    browser.submit("Drop, and discard the events")
    assert north.status()["orphans"] == []


def folds_its_menu_on_a_phone(console):
    browser = console.browser
    browser.resize(360, 700)
    assert "Audit trail" not in browser.shown()
    browser.click("Menu")
    browser.click("Topics")
    browser.sees("Topics", "h1")
    assert "Audit trail" not in browser.shown()


@pytest.mark.slow
def test_an_operator_needs_no_client(make_node, subscriber, tmp_path):
    with contextlib.closing(Browser(tmp_path / "profile")) as browser:
        console = Console(browser, make_node, subscriber, tmp_path)
        browser.driver.execute_cdp_cmd("Security.setIgnoreCertificateErrors", {"ignore": True})
        browser.sign_in(console.root, console.root.token)
        leads_to_the_first_delivery(console)
        joins_three_levels(console)
        keeps_a_backlog_through_a_new_token(console)
        adds_listeners(console)
        explains_and_reports(console)
        holds_and_purges(console)
        exports_and_applies(console)
        shows_the_audit_trail(console)
        drops_orphans(console)
        folds_its_menu_on_a_phone(console)
        assert browser.errors() == []
