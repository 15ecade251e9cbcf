"""Windows machines forward their events to a node, and no event that was acknowledged is lost."""

import contextlib
import hashlib
import json
import re
import shutil
import signal
import ssl
import subprocess
import types

import pytest
from lxml import etree

from harness import wait_for, windows
from harness.folders import offline, place, pull, restore
from harness.inputs import http_input
from harness.kerberos import REALM, Kdc
from harness.tls import Authority, reload
from harness.windows import DMTF, MANAGER, NAMESPACES, SERVICE_HOST, records, utf16

WIN10 = f"WIN10$@{REALM}"


@pytest.fixture(scope="module")
def domain(tmp_path_factory):
    """A realm with the collector's service, and the computer accounts WIN10$ and LAB1$."""
    with contextlib.closing(Kdc(tmp_path_factory.mktemp("kdc"))) as kdc:
        service = kdc.keytab("host/wec", f"HTTP/{SERVICE_HOST}")
        keytabs = {name: kdc.keytab(name) for name in ("WIN10$", "LAB1$")}
        listener = f"wef://127.0.0.1:0?keytab={service}"
        yield types.SimpleNamespace(kdc=kdc, keytabs=keytabs, flags=["--input", listener])


@pytest.fixture
def join(domain):
    """Makes machines of that realm, which send to a node's one listener."""
    with contextlib.ExitStack() as machines:

        def join(node, name="WIN10$", **options):
            machine = windows.DomainMachine(port_of(node), domain.keytabs[name], **options)
            return machines.enter_context(contextlib.closing(machine))

        yield join


def port_of(node):
    return http_input(node, "wef").port


def collect(node, *flags, **topic):
    """Makes a topic, a subscription to pull from, and a source, all named `windows`."""
    node.create_topic("windows", **topic)
    node.ask("subscribe", "windows//.", "pull", "--name", "windows")
    node.ask("source", "create", "windows", "wef", "--path", "windows", *flags)


def subscribe(machine):
    """Asks again while the node is still reading its bookmarks."""
    request = windows.envelope(f"{NAMESPACES['n']}/Enumerate")
    wait_for(lambda: machine.post(MANAGER, request, expect=None).status == 200, "an enumeration")
    return machine.enumerate()["windows"]


def status(node, *flags):
    return node.ask("source", "show", "windows", *flags)["status"]


def fields_of(event):
    return json.loads(event.attributes["fields"])


def numbers(texts):
    return [int(re.search(r"<EventRecordID>(\d+)", text)[1]) for text in texts]


def assert_stored(node, machine, subscription, last):
    """The records up to `last` are stored once each, and nothing else comes before a new one."""
    machine.post(subscription.path, records(999, 999))
    assert sorted(numbers(pull(node, "windows", last + 1))) == [*range(1, last + 1), 999]


def test_events_arrive_by_kerberos_and_by_negotiate(make_node, domain, join, subscriber):
    node = make_node(*domain.flags, "--max-event", "2KiB")
    node.create_topic("windows")
    node.subscribe("windows//.", subscriber, format="ndjson")
    node.ask(
        "rule", "add", "windows", "again", "--where", "field.EventRecordID = 2", "--parse", "auto"
    )
    node.ask("source", "create", "windows", "wef", "--path", "windows/security")
    policy = f"Server=http://{SERVICE_HOST}:{port_of(node)}{MANAGER},Refresh=300"
    assert re.search(f"(?m)^policy:? +{policy}$", node.run("source", "show", "windows").stdout)

    machine = join(node)
    subscription = subscribe(machine)
    assert subscription.text("w:Bookmark") == f"{DMTF}/bookmark/earliest"
    assert subscription.text("Select[@Path='Security']") == "*"
    forged = windows.event(2, "bob", "dc1.corp.test", "<Data Name='machine'>DC1$</Data>")
    forbidden = windows.event(3, "a\x00\x1b\ud800&#4;é😀")
    events = [windows.event(1), forged, forbidden, "<Event>cut", windows.event(5, "x" * 3000)]
    machine.post(subscription.path, windows.batch(events, 5))

    first, second, third, fourth = subscriber.wait_for_events(4)
    assert first.subject == "windows/security" and first.text == windows.event(1)
    assert first.attributes["occurred"] == "2026-03-09T02:14:09.204117Z"
    wanted = {"EventID": "4625", "TargetUserName": "ann", "machine": WIN10}
    assert wanted.items() <= fields_of(first).items()
    assert {"Computer": "dc1.corp.test", "machine": WIN10}.items() <= fields_of(second).items()
    assert fields_of(second)["EventData.machine"] == "DC1$"
    assert fields_of(third)["TargetUserName"] == "a␀␛\ufffd␄é😀"
    assert "xml" in third.attributes["datacontenttype"]
    assert fourth.text == "<Event>cut" and "plain" in fourth.attributes["datacontenttype"]
    assert {"state": "healthy", "accepted": 4, "dropped": 1}.items() <= status(node).items()

    # Each machine has its own bookmark.
    other = join(node, "LAB1$", scheme="Negotiate")
    assert subscribe(other).record is None and subscribe(machine).record == 5
    other.post(subscription.path, records(70, 70), compress=False)
    assert fields_of(subscriber.wait_for_events(5)[4])["machine"] == f"LAB1$@{REALM}"
    assert subscribe(other).record == 70 and subscribe(machine).record == 5

    lost = windows.envelope(
        f"{DMTF}/DroppedEvents", "<w:AckRequested/>", "<w:DroppedEvents>3</w:DroppedEvents>"
    )
    other.post(subscription.path, lost)
    assert status(node)["dropped"] == 4
    assert "--input wef://HOST:PORT" in node.request("POST", MANAGER, expect=404).body.decode()


def test_what_can_never_be_stored_is_counted_and_stops_nothing(make_node, domain, join, tmp_path):
    schema = tmp_path / "event.xsd"
    schema.write_text(
        '<schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace='
        '"http://schemas.microsoft.com/win/2004/08/events/event"><element name="Event"/></schema>'
    )
    node = make_node(*domain.flags, "--max-inflated-body", "16KiB")
    collect(node)
    node.ask("topic", "set", "windows", "--schema", schema)
    machine = join(node)
    subscription = subscribe(machine)
    foreign = "<Event><System/></Event>"
    mixed = windows.batch([foreign, windows.event(1), "<Event>cut", windows.event(2)], 2)
    machine.post(subscription.path, mixed)
    machine.post(subscription.path, windows.batch([foreign], 3))
    assert {"state": "healthy", "accepted": 2, "dropped": 3}.items() <= status(node).items()
    assert "schema" in status(node)["error"] and WIN10 in status(node)["error"]

    # A machine's own report of lost events may take their place in a batch.
    report = "<w:DroppedEvents>4</w:DroppedEvents>"
    report = f'<w:Event Action="{DMTF}/DroppedEvents">{report}</w:Event>'
    machine.post(subscription.path, windows.batch([], 7, more=report * 2))
    assert status(node)["dropped"] == 11 and "could not send 8" in status(node)["error"]

    # A larger limit would let this batch in, so it stays with the machine.
    machine.post(subscription.path, records(8, 40), expect=413)
    assert "max-inflated-body" in http_input(node, "wef").status()["error"]
    assert subscribe(machine.move_to(port_of(node.restart(kill=True)))).record == 7
    assert_stored(node, machine, subscription, 2)


def test_a_change_reaches_machines_at_their_next_refresh(make_node, domain, join, tmp_path):
    node = make_node(*domain.flags)
    collect(node, "--channels", "Security,Windows PowerShell", "--no-read-existing")
    machine, other = join(node), join(node, "LAB1$")
    first = subscribe(machine)
    assert [select.get("Path") for select in first.xml.iter("Select")] == [
        "Security",
        "Windows PowerShell",
    ]
    assert first.text("w:Bookmark") is None

    # A new version would make Windows start again, so only a change in the subscription makes one.
    machine.post(first.path, records(1, 2))
    node.ask("source", "set", "windows", "--priority", "high", "--machines", "*$@corp.test,!lab*")
    assert subscribe(machine).text("m:Version") == first.text("m:Version")
    assert other.enumerate() == {}
    other.post(first.path, records(1, 1), expect=403)

    query = '<QueryList><Query Id="0"><Select Path="System">*[System[Level&lt;3]]</Select></Query></QueryList>'
    (tmp_path / "query.xml").write_bytes(utf16(f'<?xml version="1.0" encoding="UTF-16"?>{query}'))
    flags = ["--query-file", tmp_path / "query.xml", "--text", "raw", "--heartbeat", "1m"]
    assert "not both" in node.run("source", "set", "windows", *flags, expect=1).stderr
    node.ask("source", "set", "windows", *flags, "--channels", "", "--batch", 5, "--linger", "2s")
    second = subscribe(machine)
    assert second.text("m:Version") != first.text("m:Version") and second.record == 2
    wanted = {
        "Select": "*[System[Level<3]]",
        "w:Option[@Name='ContentFormat']": "Raw",
        "w:Heartbeats": "PT60.000S",
        "w:MaxElements": "5",
        "w:MaxTime": "PT2.000S",
    }
    assert {path: second.text(path) for path in wanted} == wanted

    (tmp_path / "query.xml").write_text("<ViewerConfig/>")
    assert "QueryList" in node.run("source", "set", "windows", *flags, expect=1).stderr
    arguments = "source", "create", "other", "file:/var/log/*", "--path", "windows", "--batch", 5
    assert "only for a source whose URL is wef" in node.run(*arguments, expect=1).stderr

    node.ask("source", "delete", "windows")
    machine.post(first.path, records(3, 3), expect=404)
    assert machine.enumerate() == {}


def test_kerberos_takes_only_what_is_sealed_for_the_connection(make_node, domain, join):
    service = f"HTTP/renewed.{SERVICE_HOST}"
    keytab = domain.kdc.keytab(service)
    node = make_node("--input", f"wef://127.0.0.1:0?keytab={keytab}")
    collect(node)
    machine = join(node, service=service)
    subscription = subscribe(machine)

    def send(link, body, headers):
        link.request("POST", subscription.path, body, headers)
        with link.getresponse() as response:
            response.read()
            return response

    plain = utf16(records(50, 50)), {"Content-Type": windows.SOAP}
    with contextlib.closing(http_input(node, "wef").open()) as link:
        challenge = send(link, *plain)
    assert challenge.status == 401
    assert challenge.headers.get_all("WWW-Authenticate") == ["Kerberos", "Negotiate"]
    assert send(machine.link, *plain).status == 415

    # A sealed message counts once, also on a connection that has shown the same ticket again.
    token = machine.first_token()
    machine.first_token = lambda: token
    machine.connect()
    sealed = machine.wrap(utf16(records(1, 1)))
    assert [send(machine.link, *sealed).status for _ in range(2)] == [200, 401]
    assert machine.offer(token).status == 200 and send(machine.link, *sealed).status == 401
    assert b"NTLM" in machine.offer(b"NTLMSSP\0\1\0\0\0").body

    # The keys are renewed. The node reads them at SIGHUP, and keeps them if the file goes.
    domain.kdc.keytab(service)
    machine = join(node, service=service)
    assert machine.offer(machine.first_token()).status == 401
    assert "Kerberos" in http_input(node, "wef").status()["error"]
    node.process.send_signal(signal.SIGHUP)
    wait_for(lambda: machine.offer(machine.first_token()).status == 200, "the new keys")
    keytab.unlink()
    reload(node, "keeping the old keys")
    machine.connect()
    machine.post(subscription.path, b"\xff\xa8 cut short", expect=400)
    assert_stored(node, machine, subscription, 1)


def test_machines_sign_in_with_certificates(make_node, subscriber, tmp_path):
    ours, second, foreign = (Authority(tmp_path / name) for name in ("ours", "second", "foreign"))
    (tmp_path / "ca.pem").write_text(ours.file.read_text() + second.file.read_text())
    cert, key = ours.issue("node", "wec", "--hosts", f"{SERVICE_HOST},127.0.0.1")
    node = make_node()
    node.create_topic("windows")
    node.subscribe("windows//.", subscriber, format="ndjson")
    node.ask("source", "create", "windows", "wef", "--path", "windows")
    assert status(node)["state"] == "no-listener" and "--input" in status(node)["error"]

    node.arguments += ["--input", f"wef://127.0.0.1:0?ca={tmp_path}/ca.pem&cert={cert}&key={key}"]
    port = port_of(node.restart())
    thumbprints = [
        hashlib.sha1(ssl.PEM_cert_to_DER_cert(authority.file.read_text())).hexdigest().upper()
        for authority in (ours, second)
    ]
    assert status(node)["policies"] == [
        f"Server=https://{SERVICE_HOST}:{port}{MANAGER},Refresh=300,IssuerCA={thumbprint}"
        for thumbprint in thumbprints
    ]

    def machine_of(authority):
        identity = authority and authority.issue("client", "win10.corp.test")
        return contextlib.closing(windows.CertifiedMachine(port, ours.context(identity)))

    with machine_of(second) as machine:
        subscription = subscribe(machine)
        assert subscription.text("auth:Thumbprint[@Role='issuer']") == thumbprints[1]
        assert subscription.text("e:NotifyTo/a:Address").startswith(f"HTTPS://127.0.0.1:{port}/")
        assert subscription.xml.find(".//{*}Authentication").get("Profile").endswith("https/mutual")
        machine.post(subscription.path, records(1, 1))
    for authority in None, foreign:
        with machine_of(authority) as machine:
            assert b"certificate" in machine.post(subscription.path, records(2, 2), expect=401).body

    # An authority cannot give a machine the name, and so the bookmark, of one in a domain.
    cert, key = ours.files("impostor")
    request = "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={WIN10}"
    files = "-CA", ours.file, "-CAkey", ours.folder / "ca.key", "-out", cert, "-keyout", key
    subprocess.run(["openssl", *request, *files], check=True, capture_output=True)
    with contextlib.closing(windows.CertifiedMachine(port, ours.context((cert, key)))) as machine:
        assert b"Kerberos" in machine.post(subscription.path, records(2, 2), expect=401).body

    (event,) = subscriber.wait_for_events(1)
    assert fields_of(event)["machine"] == "win10.corp.test"
    assert status(node)["accepted"] == 1 and http_input(node, "wef").status()["refused"] == 3


def outline(element):
    """Each element in order, with its depth, prefix, attributes and text, less GUIDs and ports."""

    def plain(text):
        text = re.sub(r"[0-9A-F]{8}(-[0-9A-F]{4}){3}-[0-9A-F]{12}", "GUID", (text or "").strip())
        return re.sub(r"^HTTP://[^/]*", "HTTP://HOST", text)

    return [
        (
            len(list(each.iterancestors())),
            each.prefix,
            each.tag,
            dict(each.attrib),
            plain(each.text),
        )
        for each in element.iter()
    ]


def test_recorded_messages_get_the_answers_of_microsofts_collector(
    make_node, domain, join, corpus, tmp_path
):
    def recorded(number):
        (file,) = (corpus.folder / "wef").glob(f"{number}-*.xml")
        return file.read_text()

    theirs = etree.fromstring(recorded(2))
    (tmp_path / "query.xml").write_bytes(
        etree.tostring(theirs.find(".//QueryList"), with_tail=False)
    )
    node = make_node(*domain.flags)
    collect(node, "--query-file", tmp_path / "query.xml", "--heartbeat", "1h", "--linger", "30s")
    machine = join(node)
    path = subscribe(machine).path

    machine.post(path, recorded(6))
    sent = [event.text.strip() for event in etree.fromstring(recorded(6)).iterfind(".//{*}Event")]
    assert pull(node, "windows", len(sent)) == sent

    theirs.find(".//{*}Option[@Name='SubscriptionName']").text = "windows"
    theirs.find(".//BookmarkList/Bookmark").set("RecordId", "149161")
    ours = machine.post(MANAGER, recorded(1)).xml
    assert outline(ours) == outline(theirs)
    ack = machine.post(path, (corpus.folder / "wef/heartbeat.sldc").read_bytes()).xml
    assert outline(ack) == outline(etree.fromstring(recorded(5)))
    for answer, wanted in (ours, theirs), (ack, etree.fromstring(recorded(5))):
        for echoed in "s:Header/a:RelatesTo", "s:Header/p:OperationID":
            assert windows.text_at(answer, echoed) == windows.text_at(wanted, echoed)

    machine.post(MANAGER, recorded(3), expect=204)
    machine.post(path, recorded(7))
    assert "Plugin failed to read events" in status(node)["error"]


def test_a_kill_in_mid_batch_loses_and_repeats_nothing(make_node, domain, join):
    node = make_node(*domain.flags)
    collect(node)
    machine, acknowledged = join(node), 0
    messages = {n: windows.sldc(utf16(records(n + 1, n + 5))) for n in range(0, 60, 5)}
    for answers_before_kill in 1, 2, 0:
        subscription = subscribe(machine)
        at = subscription.record or 0
        assert at >= acknowledged
        for _ in range(answers_before_kill):
            machine.post(subscription.path, messages[at])
            acknowledged = at = at + 5
        machine.begin(subscription.path, messages[at])
        machine.move_to(port_of(node.restart(kill=True)))

    # A machine that has had no Ack sends its batch again, whether or not that was stored.
    subscription = subscribe(machine)
    for _ in range(2):
        machine.post(subscription.path, messages[at])
    assert_stored(node, machine, subscription, at + 5)


def test_a_bookmark_is_not_ahead_of_a_batch_that_is_stored_in_part(
    make_node, domain, join, tmp_path
):
    node = make_node(*domain.flags)
    collect(node)
    node.ask(
        "rule",
        "add",
        "windows",
        "urgent",
        "--where",
        "field.EventRecordID = 4",
        "--priority",
        "high",
    )
    machine = join(node)
    machine.post(subscribe(machine).path, records(1, 2))
    node.stop()
    shutil.copy(node.data / "events.db", tmp_path)
    machine.move_to(port_of(node.start()))
    machine.post(subscribe(machine).path, records(3, 5))
    node.stop()

    # As if the crash had come between the commits of the two tiers.
    shutil.copy(tmp_path / "events.db", node.data / "events.db")
    subscription = subscribe(machine.move_to(port_of(node.start())))
    assert subscription.record == 2
    machine.post(subscription.path, records(3, 5))
    assert_stored(node, machine, subscription, 5)


def test_a_full_topic_makes_the_machine_wait_and_a_backup_has_the_bookmark(
    make_node, domain, join, tmp_path
):
    node = make_node(*domain.flags)
    collect(node, quota="16KiB")
    node.create_topic("other")
    node.ask("source", "create", "other", "wef", "--path", "other")
    machine, last = join(node), 0
    subscription = subscribe(machine)
    while machine.post(subscription.path, records(last + 1, last + 4), expect=None).status == 200:
        last += 4
        assert last < 100
    machine.post(subscription.path, records(last + 1, last + 4), expect=503)
    assert status(node)["state"] == "blocked" and "quota" in status(node)["error"]
    assert subscribe(machine).record == last
    machine.post(machine.enumerate()["other"].path, records(1, 4))

    node.ask("topic", "set", "windows", "--quota", "1MiB")
    machine.post(subscription.path, records(last + 1, last + 4))
    assert status(node)["state"] == "healthy"
    offline("backup", tmp_path / "backup", *place(node))
    machine.post(subscription.path, records(last + 5, last + 6))
    node.stop()
    subscription = subscribe(machine.move_to(port_of(restore(tmp_path / "backup", node).start())))
    assert subscription.record == last + 4
    assert_stored(node, machine, subscription, last + 4)


def test_a_standby_has_the_bookmarks(make_node, domain, join, postgres):
    arguments, database = ("--failover", *domain.flags), postgres.create_database()
    active = make_node(*arguments, database=database)
    collect(active)
    machine = join(active)
    before = subscribe(machine)
    machine.post(before.path, records(1, 3))
    standby = make_node(*arguments, database=database)
    standby.token = active.token
    active.kill()
    wait_for(lambda: standby.request("GET", "/generation").status == 200, "it to take over")
    after = subscribe(machine.move_to(port_of(standby)))
    assert (after.record, after.path) == (3, before.path)
    assert_stored(standby, machine, after, 3)


def test_each_site_of_a_group_collects_while_its_link_is_down(tree, domain, join, subscriber):
    root = tree.root
    root.subscribe("auth//.", subscriber, format="ndjson")
    site = tree.add("site")
    root.ask("group", "create", "shops")
    root.ask("group", "set", "shops", *domain.flags)
    root.ask("node", "set", "site", "--group", "shops")
    flags = "--path", "auth", "--home", "group:shops", "--publisher", "sensor"
    root.ask("source", "create", "windows", "wef", *flags)
    wait_for(lambda: len(site.status()["inlets"]) == 2, "the listener and the source")
    tree.settle()
    (policy,) = status(root, "--node", "site")["policies"]
    assert f":{port_of(site)}/" in policy

    tree.cut(site)
    machine = join(site)
    machine.post(subscribe(machine).path, records(1, 2))
    subscription = subscribe(machine.move_to(port_of(site.restart(kill=True))))
    assert subscription.record == 2
    machine.post(subscription.path, records(3, 4))
    site.wire.restore()
    assert numbers(event.text for event in subscriber.wait_for_events(4)) == [1, 2, 3, 4]


def test_machines_are_senders_and_a_heartbeat_counts(make_node, domain, join):
    node = make_node(*domain.flags)
    collect(node)
    machine, quiet = join(node), join(node, "LAB1$")
    path = subscribe(machine).path

    def senders():
        return {row["name"].upper(): row for row in node.ask("senders", "windows")}

    machine.post(path, records(1, 2))
    quiet.post(path, windows.heartbeat())
    wait_for(lambda: len(senders()) == 2, senders)
    first = senders()
    assert {name: row["events"] for name, row in first.items()} == {WIN10: 2, f"LAB1$@{REALM}": 0}

    def is_heard_again():
        machine.post(path, windows.heartbeat())
        return senders()[WIN10]["last_heard"] > first[WIN10]["last_heard"]

    wait_for(is_heard_again, senders)
