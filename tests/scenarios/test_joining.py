"""Sites add themselves with a join token, and then renew their own tokens and certificates."""

import concurrent.futures
import contextlib
import hashlib
import json
import re
import shlex
import shutil
import socket
import ssl
import subprocess
import urllib.parse

import pytest
from harness import PATIENCE, Answer, Wire, program, soap, wait_for
from harness.syslog import listeners
from harness.tls import Authority, impostor, reload

RENEWED = "renewed this node's token"
JOIN = "/soap/routing/join"
NEW_TOKEN = re.compile(rb'"new_token":"\w')


class Fleet(contextlib.ExitStack):
    """A root with the topic `auth`, to which `sensor` publishes. Sites reach it through Wires."""

    def __init__(self, make_node, subscriber, ca=None, *arguments):
        super().__init__()
        self.make_node, self.ca = make_node, ca
        self.root = make_node(*arguments, start=False)
        if ca:
            ca.serve(self.root)
        self.root.start()
        self.sensor = self.root.create_principal("sensor")
        self.root.create_topic("auth", publishers="sensor")
        self.root.subscribe("auth//.", subscriber)

    def token(self, name="shops", *flags):
        return self.root.run("join-token", "create", name, *flags, quick=True).stdout

    def site(self, name, token, parent=None, *arguments):
        """Not yet started."""
        parent = parent or self.root
        site = self.make_node(start=False)
        site.wire = Wire(lambda: parent.process and address_of(parent))
        self.callback(site.wire.close)
        site.token_file = site.folder / "join.token"
        site.token_file.write_text(token)
        url = site.wire.url.replace("http:", "https:") if self.ca else site.wire.url
        site.arguments += ["--name", name, "--parent", url, "--token-file", site.token_file]
        site.arguments += ["--pin", "auth", *arguments]
        if self.ca:
            self.ca.trust(site)
        return site

    def publish(self, site, text):
        wait_for(lambda: site.publish("auth", text, token=self.sensor, expect=None).status == 202)

    def used(self, name="shops"):
        return {t["name"]: t["used"] for t in self.root.ask("join-token", "list")}[name]


@pytest.fixture
def fleet(make_node, subscriber):
    with Fleet(make_node, subscriber) as fleet:
        yield fleet


def address_of(node):
    return "127.0.0.1", urllib.parse.urlsplit(node.url).port


def launch(site):
    """Starts a site that may never come to listen."""
    command = [program(), "serve", "--data", site.data, "--listen", "127.0.0.1:0", *site.arguments]
    with open(site.folder / "log", "a") as log:
        site.process = subprocess.Popen(command, env=site.environment, stdout=log, stderr=log)


def refusal(site):
    launch(site)
    process, site.process = site.process, None
    try:
        assert process.wait(PATIENCE) == 1, site.log
    finally:
        process.kill()
    return site.log.splitlines()[-1]


def credentials(site):
    return json.loads((site.data / "credentials.json").read_text())


def renew(site):
    """As if it had been off for a long time."""
    site.stop()
    aged = {**credentials(site), "renewed_at": 1}
    (site.data / "credentials.json").write_text(json.dumps(aged))
    before = site.log.count(RENEWED)
    site.start()
    wait_for(lambda: site.log.count(RENEWED) > before)


def certificate_at(address, context):
    with context.wrap_socket(
        socket.create_connection(address), server_hostname="localhost"
    ) as link:
        return link.getpeercert()


def wait_for_texts(subscriber, *texts):
    wait_for(lambda: set(texts) <= set(subscriber.texts), lambda: subscriber.texts)


def metric(node, name):
    text = node.request("GET", "/metrics").body.decode()
    return float(re.search(rf"^signalbox_{name} (\S+)", text, re.MULTILINE)[1])


def test_one_token_enrols_a_region_and_a_site_below_it_over_tls(make_node, subscriber, tmp_path):
    ca = Authority(tmp_path / "certs")
    ca.issue("node", "root", "--hosts", "127.0.0.1,root.example")
    with Fleet(make_node, subscriber, ca) as fleet:
        root = fleet.root
        root.run("group", "create", "shops")
        made = root.run("join-token", "create", "shops", "--group", "shops", "--uses", "2")
        token = made.stdout
        assert re.fullmatch(r"\S+\n", token)
        assert shlex.split(made.stderr.splitlines()[-1]) == [
            *("signalbox", "serve", "--name", "$(hostname -s)"),
            *("--parent", root.url, "--token-file", "shops.token"),
        ]

        # Another authority's server, even with the root's name, is sent nothing.
        with impostor(*Authority(tmp_path / "other").issue("node", "root")) as server:
            fooled = fleet.site("fooled", token)
            fooled.arguments[fooled.arguments.index("--parent") + 1] = server.url
            launch(fooled)
            fooled.wait_for_log("not from the authority that parent-ca or the join token pins")
            fooled.stop()
            assert server.heard == []

        # The root has no tls-ca-key, so it signs with an authority of its own.
        with open(ca.file, "a") as bundle:
            bundle.write(root.run("join-token", "authority").stdout)
        north = fleet.site("north", token, root, "--advertise", "https://north.example").start()
        shop = fleet.site("shop", token, north, "--advertise", "https://root.example").start()
        fleet.publish(shop, "first")
        wait_for_texts(subscriber, "first")

        shown = root.ask("node", "show", "shop")
        assert (shown["parent"], shown["groups"]) == ("north", ["shops"])
        assert shown["joined_with"] == "shops" and shown["expires"]
        names = certificate_at(address_of(north), ca.context())["subjectAltName"]
        assert {("DNS", "north.example"), ("URI", "signalbox:node:north")} <= set(names)
        names = certificate_at(address_of(shop), ca.context())["subjectAltName"]
        assert ("DNS", "root.example") not in names
        assert not [entity for entity in north.table() if "join-token" in entity]

        # No site gets a relay's host, and the relay keeps that though another relay claims it.
        shop.arguments[-1] = "https://NORTH.example"
        renew(shop)
        till = fleet.site("till", fleet.token("tills"), shop).start()
        assert 'does not get the host "NORTH.example"' in root.log
        renew(north)
        for node, has_host in (shop, False), (north, True):
            names = certificate_at(address_of(node), ca.context())["subjectAltName"]
            assert ("north.example" in [name.lower() for _, name in names]) == has_host
        till.stop()

        # A site that still uses its previous token is in order.
        def north_is_in_order():
            listed = {node["name"]: node["status"] for node in root.ask("node", "list")}
            return listed["north"]["state"] == "connected" and listed["north"]["problems"] == []

        wait_for(lambda: "till" in root.run("node", "list", "--problems", quick=True).stdout)
        wait_for(north_is_in_order, lambda: root.run("node", "list").stdout)

        # A node from "node add" is told the authority that its parent's certificate has.
        pem = root.run("join-token", "authority").stdout
        pin = "sha256:" + hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem)).hexdigest()
        assert pin in root.ask("node", "add", "old", "--parent", "north")["join_command"]

        # Later starts need neither the join token nor the parent.
        root.run("join-token", "delete", "shops")
        shop.token_file.chmod(0o400)
        shop.wire.cut()
        shop.restart(kill=True)
        fleet.publish(shop, "second")
        shop.token_file.unlink()
        shop.wire.restore()
        shop.restart()
        wait_for_texts(subscriber, "second")
        assert (metric(root, "joins_total"), metric(root, "renewals_total")) == (3, 5)


def test_sites_fall_back_between_regions_of_either_authority(make_node, subscriber, tmp_path):
    ca = Authority(tmp_path / "certs")
    with Fleet(make_node, subscriber, ca) as fleet:
        root, regions = fleet.root, fleet.token("regions")
        with open(ca.file, "a") as bundle:
            bundle.write(root.run("join-token", "authority").stdout)
        north, south = (fleet.site(name, regions).start() for name in ["north", "south"])
        root.run("group", "create", "shops", "--fallback", "south")
        joined = fleet.site("joined", fleet.token("shops", "--group", "shops"), north).start()

        def add(name, parent, parent_name, fallback):
            """It is given only the authority of its parent's certificate."""
            added = root.ask("node", "add", name, "--parent", parent_name, "--fallback", fallback)
            flags = "--parent-ca", added["parent_ca"], "--parent-name", parent_name
            site = fleet.site(name, added["token"], parent, *flags)
            del site.connect, site.environment["SIGNALBOX_TLS_CA"]  # It has no certificate.
            return site.start()

        to_root, to_south = add("up", north, "north", "root"), add("down", root, "root", "south")
        sites = {"joined": joined, "up": to_root, "down": to_south}
        for name, site in sites.items():
            wait_for(lambda: f"node {name}" in site.table())
            wait_for(lambda: site.ask("node", "show", name, "--node", name)["fallback_url"])
        wait_for(lambda: {"node joined", "node down"} <= south.table().keys())

        # North takes an event that it cannot pass on, and is destroyed.
        north.wire.cut()
        fleet.publish(joined, "held")
        wait_for(lambda: north.link()["queued"] == 1)
        north.kill()
        to_south.wire.cut()
        to_south.restart(kill=True)
        for name, site in sites.items():
            fleet.publish(site, name)
        wait_for_texts(subscriber, "held", *sites)


def test_uses_are_exact_and_no_name_is_taken(fleet, make_subscriber):
    root, audit = fleet.root, make_subscriber()
    root.subscribe("_audit//.", audit, name="audit")
    token = fleet.token("shops", "--uses", "2")
    root.run("node", "add", "added")
    assert "cannot take its name" in refusal(fleet.site("added", token))
    assert "the root's name" in refusal(fleet.site("root", token))
    wrong = token[:30] + ("1" if token[30] == "0" else "0") + token[31:]
    assert "the join token is not valid" in refusal(fleet.site("guess", wrong))
    assert root.request("POST", JOIN, "nonsense", token=None).status in (400, 500)
    assert root.publish("auth", "x", token=token.split("+")[0], expect=401)
    assert fleet.used() == 0

    def try_to_join(site):
        with contextlib.suppress(AssertionError):
            return site.start()
        assert "is used up" in site.log

    sites = [fleet.site(f"shop{number}", token) for number in range(4)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert sum(map(bool, pool.map(try_to_join, sites))) == 2
    assert fleet.used() == 2 and len(root.ask("node", "list")) == 3
    assert metric(root, "refused_joins_total") == 6

    # No file can list a site before it has joined.
    (root.folder / "empty.yaml").write_text("topics:\n")
    plan = root.ask("apply", root.folder / "empty.yaml", "--prune", "--dry-run")["differences"]
    assert [step["name"] for step in plan if step["kind"] == "node"] == ["added"]

    def joins():
        records = [json.loads(text) for text in audit.texts]
        return {r["who"] for r in records if r["action"] == "join" and r.get("entity") == "node"}

    wait_for(lambda: len(joins()) == 2, lambda: audit.texts)
    assert token.split("+")[0] not in "".join(audit.texts) + root.log + root.run("export").stdout


def test_a_site_whose_answers_are_lost_finishes_after_crashes(fleet, subscriber):
    root = fleet.root
    shop = fleet.site("shop", fleet.token("shops", "--uses", "1"))

    # The root adds the node, and then takes its token, and the site hears of neither.
    for request in JOIN.encode(), NEW_TOKEN:
        before = shop.wire.swallowed
        shop.wire.deafen(request)
        launch(shop)
        wait_for(lambda: shop.wire.swallowed > before)
        shop.kill()
        shop.wire.restore()
    root.restart(kill=True)
    assert fleet.used() == 1
    assert "cannot take its name" in refusal(fleet.site("shop", shop.token_file.read_text()))

    root.run("join-token", "delete", "shops")
    fleet.publish(shop.start(), "made it")
    wait_for_texts(subscriber, "made it")


def test_renewals_leave_no_gap_and_a_fallback_and_a_move_still_work(
    make_node, subscriber, make_subscriber, tmp_path
):
    ca = Authority(tmp_path / "certs")
    with Fleet(make_node, subscriber, ca, "--tls-ca-key", ca.folder / "ca.key") as fleet:
        root = fleet.root
        north = fleet.site("north", fleet.token("regions", "--parent", "root")).start()
        token = fleet.token("shops", "--parent", "north", "--lifetime", "9s")
        syslog = ["--syslog", "tls://127.0.0.1:0/auth?principal=sensor"]
        shop = fleet.site("shop", token, north, *syslog).start()
        root.run("node", "set", "shop", "--fallback", "root")
        port = listeners(shop)[0].port
        first, sent, serials = credentials(shop)["token"], [], set()
        endpoint = make_subscriber(answer=Answer(200, soap.envelope("<ok/>")))
        root.run("service", "create", "pki", f"--endpoint=root={endpoint.url}", "--callers=sensor")

        # The shop learns of the next authority by renewing.
        following, retiring = Authority(tmp_path / "next"), ca.file.read_text()
        ca.file.write_text(retiring + following.file.read_text())
        reload(root)

        def has_outlived_first_token():
            sent.append(f"event {len(sent)}")
            fleet.publish(shop, sent[-1])
            call = "/services/pki", soap.envelope("<Ask/>"), "text/xml"
            shop.post(*call, token=fleet.sensor, expect=200)
            serials.add(certificate_at(("127.0.0.1", port), ca.context())["serialNumber"])
            return shop.log.count(RENEWED) >= 2

        wait_for(has_outlived_first_token)
        wait_for_texts(subscriber, *sent)
        assert len(serials) >= 2 and credentials(shop)["token"] != first
        assert north.request("POST", "/soap/routing/pull", token=first).status == 401
        assert "cut off" not in shop.log and len(shop.urls_printed()) == 1
        assert north.log.count('node "shop" has connected') == 1

        following.issue("node", "root")
        for name in "ca.key", "root.pem", "root.key":
            shutil.copy(following.folder / name, ca.folder)
        ca.file.write_text(following.file.read_text() + retiring)
        reload(root)
        north.kill()
        wait_for(lambda: following.file.read_text() in credentials(shop)["certificate"])
        fleet.publish(shop, "by the fallback")
        wait_for_texts(subscriber, "by the fallback")
        root.run("node", "set", "shop", "--parent", "root")
        wait_for(lambda: root.ask("node", "show", "shop")["parent_url"])
        shop.restart(kill=True)
        fleet.publish(shop, "after the move")
        wait_for_texts(subscriber, "after the move")


def test_a_site_comes_back_with_its_backlog_after_expiry_revocation_and_deletion(fleet, subscriber):
    root = fleet.root
    shop = fleet.site("shop", fleet.token("shops", "--lifetime", "3s")).start()
    fleet.publish(shop, "before")
    root.run("join-token", "delete", "shops")
    shop.wire.cut()
    fleet.publish(shop, "while away")
    wait_for(lambda: [t["state"] for t in root.status()["tokens"]] == ["expired"])
    shop.wire.restore()
    wait_for(lambda: "put a new join token" in shop.run("status").stderr)
    assert metric(shop, "renewal_failing") == 1 and "while away" not in subscriber.texts
    problem = 'signalbox_fleet_problem{node="shop",kind="renewal"} 1'
    wait_for(lambda: problem in shop.request("GET", "/metrics").body.decode(), "the problem")

    shop.token_file.write_text(fleet.token("back"))
    shop.restart()
    wait_for_texts(subscriber, "while away")
    assert fleet.used("back") == 0

    # Neither its key nor a valid join token undoes a revocation.
    root.run("node", "revoke", "shop")
    shop.wait_for_log('the key of node "shop" has been revoked')
    fleet.publish(shop, "while revoked")
    key, rotated = credentials(shop)["key"], root.run("node", "rotate", "shop", "--expires", "1h")
    shop.token_file.write_text(rotated.stdout)
    shop.restart()
    wait_for_texts(subscriber, "while revoked")
    assert credentials(shop)["key"] != key
    assert "not valid" in refusal(fleet.site("shop", rotated.stdout))

    root.run("node", "delete", "shop", "--discard")
    shop.wait_for_log('node "shop" has been deleted')
    fleet.publish(shop, "while deleted")
    shop.token_file.write_text(fleet.token("again"))
    shop.restart()
    wait_for_texts(subscriber, "while deleted")


def test_a_restored_root_or_site_gets_a_token_that_both_know(fleet, subscriber, tmp_path):
    root, token = fleet.root, fleet.token()

    def restore(node, backup):
        node.stop()
        shutil.rmtree(node.data)
        node.run("restore", tmp_path / backup, "--data", node.data)
        node.start()

    north = fleet.site("north", token).start()
    shop = fleet.site("shop", token, north).start()
    stolen = fleet.site("stolen", token, north).start()
    root.run("backup", tmp_path / "root", "--data", root.data)
    shop.run("backup", tmp_path / "shop", "--data", shop.data)
    late = fleet.site("late", token).start()
    fleet.publish(late, "joined late")
    root.run("node", "revoke", "stolen")
    stolen.wait_for_log("has been revoked")
    stolen.stop()

    old = credentials(shop)["token"]
    renew(shop)
    renew(shop)
    assert north.request("POST", "/soap/routing/pull", token=old).status == 401
    restore(shop, "shop")
    fleet.publish(shop, "restored site")
    wait_for_texts(subscriber, "restored site")

    late.wire.cut()
    fleet.publish(late, "unknown to the root")
    restore(root, "root")
    late.wire.restore()
    wait_for(lambda: "restored root honours" in root.log, lambda: root.log)
    fleet.publish(shop, "restored root")
    wait_for_texts(subscriber, "restored root", "unknown to the root")

    # The root has forgotten the revocation, but the parent has not.
    stolen.start()
    wait_for(lambda: "has been revoked" in stolen.status()["renewal"]["error"])


def test_a_parent_of_the_last_release_is_named_as_the_obstacle(fleet, make_node, release):
    old = make_node(program=release)
    assert "may need an upgrade" in refusal(fleet.site("shop", fleet.token(), old))
