"""Listeners and links speak TLS and verify it, and certificates are made, renewed and watched."""

import contextlib
import json
import re
import shlex
import shutil
import socket
import ssl
import subprocess
import urllib.parse
from pathlib import Path

import pytest
from harness import PATIENCE, Publisher, program, under_load, wait_for, wsn
from harness.syslog import listeners
from harness.tls import Authority, impostor, reload

FOUND_LOCALLY = {"token": None, "env": {"SIGNALBOX_URL": None, "SIGNALBOX_TLS_CA": None}}


@pytest.fixture
def ca(tmp_path):
    return Authority(tmp_path / "certs")


def address_of(node):
    return "127.0.0.1", urllib.parse.urlsplit(node.url).port


def shake_hands(context, address):
    link = socket.create_connection(address, PATIENCE)
    return context.wrap_socket(link, server_hostname="127.0.0.1")


def serial(ca, address):
    with shake_hands(ca.context(), address) as link:
        return link.getpeercert()["serialNumber"]


def printed_command(added):
    (line,) = [line for line in added.stderr.splitlines() if line.startswith("signalbox serve")]
    return shlex.split(line)[2:]


def test_cert_makes_private_keys_for_one_purpose_and_overwrites_nothing(ca):
    node, client = ca.issue("node", "north", "--hosts", "n.example,::1"), ca.issue("client", "ann")
    assert {key.stat().st_mode & 0o777 for key in ca.folder.glob("*.key")} == {0o600}

    def passes(cert, *checks):
        command = ["openssl", "verify", "-x509_strict", "-CAfile", ca.file, *checks, cert]
        return subprocess.run(command, capture_output=True).returncode == 0

    assert passes(node[0], "-purpose=sslserver", "-verify_hostname=n.example", "-verify_ip=::1")
    assert passes(client[0], "-purpose=sslclient") and not passes(client[0], "-purpose=sslserver")
    assert not passes(node[0], "-purpose=sslclient")
    assert not passes(node[0], "-verify_hostname=localhost")

    node[0].unlink()
    before = {file: file.read_bytes() for file in ca.folder.iterdir()}
    for arguments, cause in [
        (["ca"], "ca.pem exists; add --replace"),
        (["client", "north"], "north.key exists"),
        (["node", "ca", "--replace"], "the authority's own"),
        (["node", "../up"], "not a valid node name"),
        (["node", "x", "--hosts", "n.example:7420"], "no port"),
    ]:
        assert cause in ca.run(*arguments, expect=1).stderr
    assert {file: file.read_bytes() for file in ca.folder.iterdir()} == before

    renewed = ca.run("client", "ann", "--replace", "--valid-for", "5000d")
    assert "cannot outlast" in renewed.stderr and client[1].read_bytes() != before[client[1]]


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_every_listener_speaks_only_tls_1_2_or_later(ca, make_node, subscriber):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        further = probe.getsockname()
    flags = ["--also-listen", "%s:%d" % further, "--syslog", "tls://127.0.0.1:0/auth"]
    node = ca.serve(make_node(*flags, start=False)).start()
    node.create_topic("auth")

    def version(address, newest):
        context = ca.context()
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
        context.minimum_version, context.maximum_version = ssl.TLSVersion.TLSv1, newest
        with shake_hands(context, address) as link:
            return link.version()

    for address in address_of(node), further, ("127.0.0.1", listeners(node)[0].port):
        assert version(address, ssl.TLSVersion.TLSv1_3) == "TLSv1.3"
        assert version(address, ssl.TLSVersion.TLSv1_2) == "TLSv1.2"
        with pytest.raises(OSError, match="(?i)eof|alert|reset"):  # By the node, not our library.
            version(address, ssl.TLSVersion.TLSv1_1)
    for address in address_of(node), further:
        assert (
            "use https://" in node.run("status", "--url", "http://%s:%d" % address, expect=1).stderr
        )

    assert node.url.startswith("https://")
    contract = node.request("GET", "/soap/broker?wsdl").body.decode()
    assert set(re.findall(r'location="(.*?)/soap/', contract)) == {node.url}
    assert wsn.Client(node).subscribe(subscriber.url).startswith(node.url)
    assert node.run("source", "create", "door", "--path", "auth").stdout.startswith(node.url)
    node.publish("auth", ["x" * 500_000])
    assert len(subscriber.wait_for_events(1)[0].text) >= 500_000


@pytest.mark.parametrize("flags", [[], ["--tls-ciphers", "ECDHE+AESGCM:ECDHE+AES+SHA1"]])
def test_one_cipher_policy_holds_for_listeners_and_connections(ca, make_node, flags):
    old = "ECDHE-ECDSA-AES128-SHA"
    node = ca.serve(make_node(*flags, "--syslog", "tls://127.0.0.1:0/auth", start=False)).start()
    node.create_topic("auth")

    def limited(context):
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(old)
        return context

    def agreed(handshake):
        try:
            with handshake() as link:
                return link.cipher()[0]
        except OSError:
            return None

    wanted = old if flags else None
    for address in address_of(node), ("127.0.0.1", listeners(node)[0].port):
        assert agreed(lambda: shake_hands(limited(ca.context()), address)) == wanted

    receiver = limited(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    receiver.load_cert_chain(*ca.issue("node", "receiver"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        url = "https://127.0.0.1:%d/" % server.getsockname()[1]
        node.run("subscribe", "auth", url, "--ca-file", ca.file)
        node.publish("auth", ["x"])
        assert agreed(lambda: receiver.wrap_socket(server.accept()[0], server_side=True)) == wanted


def test_ciphers_that_select_nothing_are_refused(make_node):
    refusal = make_node(start=False).run("serve", "--tls-ciphers", "AES129", expect=2)
    assert '"AES129" selects no cipher' in refusal.stderr


def wait_for_ingress_to_rest(node):
    tasks = Path(f"/proc/{node.process.pid}/task").iterdir()
    loops = [task for task in tasks if "ingress" in (task / "comm").read_text()]
    ticks = []

    def is_asleep():
        times = [(loop / "stat").read_text().split()[13:15] for loop in loops]
        ticks.append(sum(int(user) + int(system) for user, system in times))
        return loops and ticks[-8:] == [ticks[-1]] * 8

    wait_for(is_asleep, "the ingress loops to rest", timeout=8)  # Before any connection times out.


def test_a_silent_client_costs_no_time_and_does_not_hold_up_a_stop(ca, make_node):
    node = ca.serve(make_node(start=False)).start()
    with contextlib.ExitStack() as links:
        for start in b"", b"\x16\x03\x01\x02\x00\x01":
            links.enter_context(socket.create_connection(address_of(node))).sendall(start)
        node.request("GET", "/healthz", expect=200)
        wait_for_ingress_to_rest(node)
        node.stop()


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_records_that_come_together_or_in_part_are_served_with_no_busy_wait(ca, make_node, version):
    node = ca.serve(make_node(start=False)).start()
    context, received, unsent = ca.context(), ssl.MemoryBIO(), ssl.MemoryBIO()
    context.maximum_version = version
    tls = context.wrap_bio(received, unsent, server_hostname="127.0.0.1")

    def complete(call):
        while True:
            try:
                return call()
            except ssl.SSLWantReadError:
                link.sendall(unsent.read())
                assert received.write(link.recv(65536)), "the node hung up"

    def expect_answers(count):
        answers = b""
        while answers.count(b"\r\n\r\nok\n") < count:
            answers += complete(tls.read)

    with socket.create_connection(address_of(node), PATIENCE) as link:
        complete(tls.do_handshake)
        for _ in range(3):
            tls.write(b"GET /healthz HTTP/1.1\r\n\r\n")
        records = unsent.read()  # With TLS 1.3, the end of the handshake is among them.
        link.sendall(records[:-5])
        expect_answers(2)
        wait_for_ingress_to_rest(node)
        link.sendall(records[-5:])
        expect_answers(1)

        tls.write(b"GET /soap/platform?wsdl HTTP/1.1\r\n\r\n" * 200)  # These are never read.
        link.sendall(unsent.read())
        wait_for_ingress_to_rest(node)


def test_the_client_verifies_the_node_and_finds_a_local_one_without_flags(ca, make_node, tmp_path):
    ca.issue("node", "root", "--hosts", "root.example,127.0.0.2")
    node = ca.serve(make_node(start=False)).start()
    assert node.json("status", **FOUND_LOCALLY)["node"] == "root"
    assert "127.0.0.1" in node.run("status", expect=1).stderr.partition("cannot trust")[2]
    added = node.run("node", "add", "north", **FOUND_LOCALLY)
    assert f"https://root.example:{address_of(node)[1]}" in printed_command(added)

    other = Authority(tmp_path / "other")
    with impostor(*other.issue("node", "root")) as server:
        status = ["status", "--url", server.url]
        assert "cannot trust" in node.run(*status, expect=1).stderr
        assert "--tls-ca" in node.run(*status, env={"SIGNALBOX_TLS_CA": None}, expect=1).stderr

        # As if it had taken the local node's port.
        lock = node.data / "lock"
        lock.write_text(lock.read_text().replace(node.url, server.url))
        assert "public key does not match" in node.run("status", **FOUND_LOCALLY, expect=1).stderr
        assert server.heard == []

        node.run(*status, "--tls-ca", other.file, expect=1)
        assert server.heard == [f"Bearer {node.token}"]


def test_the_printed_commands_make_a_secure_tree_of_three(ca, make_node, subscriber):
    root = ca.serve(make_node(start=False)).start()

    def join(name, *flags):
        added = root.run("node", "add", name, *flags)
        site = make_node(*printed_command(added), start=False)
        (site.folder / f"{name}.token").write_text(added.stdout)
        site.wrapper, site.data = ["env", "-C", site.folder], site.folder / f"signalbox-{name}"
        assert site.arguments[site.arguments.index("--parent") + 1].startswith("https://")
        return site

    north = ca.serve(join("north"), "north").start()
    north.wait_for_log("connected to the parent")
    shop = join("shop", "--parent", "north").start()

    sensor = root.create_principal("sensor")
    root.create_topic("auth", publishers="sensor")
    root.subscribe("auth/up", subscriber, "up")
    root.subscribe("auth/down", subscriber, "down", home="shop")
    shop.publish("auth/up", ["up"], token=sensor)
    subscriber.wait_for_events(1)
    root.publish("auth/down", ["down"])
    assert [event.text for event in subscriber.wait_for_events(2)] == ["up", "down"]


def test_after_a_new_token_the_printed_command_delivers_what_the_old_folder_holds(
    ca, make_node, subscriber, tmp_path
):
    root = ca.serve(make_node("--name", "hq", start=False), "hq").start()
    sensor = root.create_principal("sensor")
    root.create_topic("auth", publishers="sensor")
    root.subscribe("auth", subscriber)

    added = root.run("node", "add", "north")
    site = make_node(*printed_command(added), "--data", "it's $HOME", start=False)
    (site.folder / "north.token").write_text(added.stdout)
    site.wrapper, site.data = ["env", "-C", site.folder], site.folder / "it's $HOME"
    site.start().publish("auth", "before", token=sensor)
    subscriber.wait_for_events(1)

    with open(tmp_path / "new.token", "w") as file:
        _, said = root.spawn("node", "rotate", "north", stdout=file).communicate(timeout=PATIENCE)
    site.publish("auth", "stranded", token=sensor)
    site.stop()
    (line,) = [line for line in said.splitlines() if line.startswith("signalbox serve")]
    script = f'signalbox() {{ exec "$0" "$@"; }}; {line} --listen 127.0.0.1:0'
    with subprocess.Popen(
        ["sh", "-c", script, program()], cwd=tmp_path, env=site.environment
    ) as sh:
        try:
            wait_for(lambda: "stranded" in subscriber.texts, "the old folder's event")
        finally:
            sh.terminate()
        assert sh.wait(PATIENCE) == 0


def test_a_child_gives_its_token_to_no_impostor(ca, node, make_node, tmp_path):
    other = Authority(tmp_path / "other")
    token = tmp_path / "token"
    token.write_text(node.run("node", "add", "north").stdout)
    digest = ["openssl", "x509", "-noout", "-fingerprint", "-sha256", "-in", ca.file]
    pin = "sha256:" + subprocess.check_output(digest, text=True).split("=")[1].strip().replace(
        ":", ""
    )

    cert, key = other.issue("node", "root")
    borrowed = tmp_path / "borrowed.pem"  # It shows the true authority, which did not sign it.
    borrowed.write_text(cert.read_text() + ca.file.read_text())
    sibling = ca.issue("node", "south")
    for files, authority, cause in [
        ((cert, key), pin, "not from the authority"),
        ((cert, key), ca.file, "certificate problem"),
        ((borrowed, key), pin, "certificate problem"),
        (sibling, pin, "other than parent-name"),
        (sibling, ca.file, "other than parent-name"),
        (ca.issue("client", "127.0.0.1"), pin, "purpose"),
        (ca.issue("node", "root", "--hosts", "root.example"), pin, "subject name"),
    ]:
        with impostor(*files) as server:
            child = make_node(
                "--parent", server.url, "--parent-ca", authority, "--token-file", token
            )
            assert cause in wait_for(lambda: child.link()["trouble"], "the child to give a reason")
            child.stop()
            assert server.heard == []


def test_sighup_renews_certificates_and_drops_no_event(ca, make_node, subscriber):
    node = ca.serve(make_node("--syslog", "tls://127.0.0.1:0/logs", start=False)).start()
    node.create_topic("logs")
    node.subscribe("logs//.", subscriber)
    addresses = address_of(node), ("127.0.0.1", listeners(node)[0].port)
    (first,) = {serial(ca, address) for address in addresses}
    cert, key = ca.files("root")

    publisher = Publisher("logs/http")
    with under_load(node, [publisher], 3), shake_hands(ca.context(), addresses[1]) as sender:
        sender.sendall(b"before\n")
        ca.issue("node", "root", "--replace")
        cert.write_text("\ufeff" + cert.read_text(), newline="\r\n")
        reload(node)
        wait_for(lambda: serial(ca, addresses[1]) != first, "syslog's new certificate")
        (second,) = {serial(ca, address) for address in addresses}
        sender.sendall(b"after\n")
        answers = publisher.answers
        wait_for(lambda: publisher.answers > answers + 3, "the same connection to go on")
        node.run("status", **FOUND_LOCALLY)
        wait_for(lambda: "after" in subscriber.texts, "syslog's connection to go on")
        node.restart()
    node.wait_for_subscription(queued=0)
    publisher.assert_all_arrived(subscriber.events)
    assert "before" in subscriber.texts

    good = cert.read_bytes(), key.read_bytes()
    south = [file.read_bytes() for file in ca.issue("node", "south")]
    brief = [file.read_bytes() for file in ca.issue("node", "root", "--replace", "--valid-for=1s")]
    expired = ["openssl", "x509", "-noout", "-checkend", "0"]
    wait_for(lambda: subprocess.run(expired, input=brief[0], capture_output=True).returncode)
    for contents, cause in [
        ((good[0][:300], good[1]), "as a PEM certificate"),
        ((good[0], south[1]), "the key of another certificate"),
        (south, 'the certificate of node "south"'),
        (brief, "expired at"),
    ]:
        cert.write_bytes(contents[0]), key.write_bytes(contents[1])
        reload(node, "error: keeping the old certificates")
        assert cause in node.log.splitlines()[-1]
        assert serial(ca, address_of(node)) == second


def test_sighup_renews_the_authorities_for_the_parent(ca, make_node, subscriber, tmp_path):
    root = ca.serve(make_node(start=False)).start()
    sensor = root.create_principal("sensor")
    root.create_topic("auth", publishers="sensor")
    root.subscribe("auth", subscriber)
    token, trusted = tmp_path / "token", Authority(tmp_path / "other").file
    token.write_text(root.run("node", "add", "north").stdout)
    child = make_node("--parent", root.url, "--token-file", token, "--tls-ca", trusted)
    child.wait_for_log("certificate problem")

    shutil.copy(ca.file, trusted)
    reload(child)
    child.wait_for_link(connected=True)
    trusted.write_text("")
    reload(child, "keeping the old authorities for the parent")
    child.publish("auth", ["up"], token=sensor)
    assert subscriber.wait_for_events(1)[0].text == "up"


def test_status_the_log_and_the_status_topic_warn_of_an_expiry(ca, make_node, subscriber):
    cert, key = ca.issue("node", "syslog", "--valid-for", "20m")
    listener = f"tls://127.0.0.1:0/logs?cert={cert}&key={key}"
    node = ca.serve(make_node("--syslog", listener, start=False)).start()
    node.subscribe("_status/_node", subscriber)

    def states():
        return {Path(c["file"]).name: c["state"] for c in node.status()["certificates"]}

    def told():
        facts = [json.loads(event.payload) for event in subscriber.events]
        return [fact["state"] for fact in facts if fact.get("name") == "root"]

    assert states() == {"root.pem": "valid", "ca.pem": "valid", "syslog.pem": "expiring"}
    ca.issue("node", "root", "--replace", "--valid-for", "20m")
    reload(node, "root.pem is expiring")
    assert "root.pem is expiring" in node.run("status").stderr
    ca.issue("node", "root", "--replace")
    reload(node)
    wait_for(lambda: told() == ["expiring", "valid"], told)
    assert states()["root.pem"] == "valid" and node.log.count("syslog.pem is expiring") == 1


def test_plain_http_beyond_loopback_needs_a_flag(tree, tmp_path):
    root, config = tree.root, tmp_path / "node.yaml"
    for text, cause in [
        ("listen: 0.0.0.0:7420", "or allow-plaintext"),
        ("also-listen: '[::]:7420'\nallow-plaintext: no", "or allow-plaintext"),
        ("listen: 0.0.0.0:7420\nallow-plaintext: true", None),
        ("listen: 0.0.0.0:7420\ntls-cert: a.pem\ntls-key: a.key", None),
        ("tls-cert: a.pem", "go together"),
        ("syslog: tls://127.0.0.1:0/logs", "a node with tls-cert"),
    ]:
        config.write_text(text)
        assert (cause or "") in root.run("check", "--config", config, expect=bool(cause)).stderr
    config.write_text("listen: 0.0.0.0:7420")
    root.run("check", "--allow-plaintext", "--config", config)

    # No machine has this address, so nothing would be opened even if it were let through.
    outside = "192.0.2.1:7420"
    serve = ["serve", "--data", tmp_path / "unused", "--listen", outside]
    assert "beyond loopback" in root.run(*serve, expect=2).stderr
    tree.add("north")
    assert (
        "beyond loopback"
        in root.run("node", "set", "north", "--also-listen", outside, expect=1).stderr
    )


def test_a_syslog_listener_takes_only_the_senders_that_it_names(ca, make_node, subscriber):
    url = f"tls://127.0.0.1:0/logs?ca={ca.file}&sender=web1&sender=localhost"
    node = ca.serve(make_node("--syslog", url, start=False)).start()
    node.create_topic("logs")
    node.subscribe("logs", subscriber)
    (listener,) = listeners(node)
    for identity in ca.issue("client", "web2"), ca.files("root"), ca.issue("client", "web1"):
        with contextlib.suppress(OSError):
            with shake_hands(ca.context(identity), ("127.0.0.1", listener.port)) as link:
                link.sendall(identity[0].stem.encode() + b"\n")
    listener.wait_for(refused=2, accepted=1)
    assert subscriber.wait_for_events(1)[0].text == "web1"
