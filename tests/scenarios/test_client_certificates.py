"""A client certificate signs in as the principal of its name, if that principal takes it."""

import contextlib
import json
import subprocess

import pytest
from harness import clock, wait_for
from harness.tls import Authority, reload


@pytest.fixture
def ca(tmp_path):
    return Authority(tmp_path / "certs")


@pytest.fixture
def root(ca, make_node):
    node = ca.serve(make_node(start=False)).start()
    node.create_topic("auth", publishers="ann", subscribers="ann")
    return node


def publish(node, identity, expect=202, token=None):
    with contextlib.closing(node.connect(identity)) as link:
        return node.publish("auth", ["x"], token=token, over=link, expect=expect).body.decode()


def fingerprint(identity):
    command = ["openssl", "x509", "-noout", "-fingerprint", "-sha256", "-in", identity[0]]
    return subprocess.check_output(command, text=True).strip().partition("=")[2]


def test_a_principal_takes_only_the_certificates_that_it_is_told_to(ca, root, subscriber, tmp_path):
    hint = ca.run("client", "ann").stderr
    ann, bob = ca.files("ann"), root.create_principal("bob")
    root.subscribe("auth", subscriber)
    assert "principal set --certificates" in publish(root, ann, 401)
    root.create_principal("ann")
    assert "principal set --certificates" in publish(root, ann, 401)

    root.run(*hint.partition("signalbox ")[2].split())
    publish(root, ann)
    assert subscriber.wait_for_events(1)[0].attributes["publisher"] == "ann"
    publish(root, ann, 403, token=bob)  # A token comes first.
    publish(root, None, 401)
    publish(root, ca.issue("client", "admin"), 401)
    assert "a node's" in publish(root, ca.files("root"), 401)
    assert "refused" in publish(root, Authority(tmp_path / "other").issue("client", "ann"), 401)

    # What a node says of a certificate to its parent is worth nothing from anyone else.
    digits = fingerprint(ann).replace(":", "").lower()
    publish(root, None, 401, token=f"cert:{digits}ann")

    listed = root.json("principal", "set", "ann", "--certificates", fingerprint(ann))
    assert listed["certificates"] == [f"sha256:{digits}"]
    root.restart()
    publish(root, ann)
    publish(root, ca.issue("client", "ann", "--replace"), 401)

    for name, given, words in [
        ("ann", "sha256:12", "64 hexadecimal digits"),
        ("ann", f"any,{digits}", "not both"),
        ("ann", ",".join([digits] * 5), "at most 4"),
        ("admin", "any", "cannot be revoked"),
    ]:
        assert words in root.run("principal", "set", name, "--certificates", given, expect=1).stderr


def test_revoking_or_a_new_authority_shuts_out_an_open_connection(ca, root, tmp_path):
    ann = ca.issue("client", "ann")
    root.run("principal", "create", "ann", "--certificates", "any")
    root.run("subscribe", "auth", "pull", "--name", "mine", *ca.flags("ann"), token=None)
    assert root.json("subscription", "show", "mine")["owner"] == "ann"

    with contextlib.closing(root.connect(ann)) as link:
        link.request("GET", "/subscriptions/mine/events", headers={"Signalbox-Wait": "50"})
        assert "any client certificate" in root.run("principal", "revoke", "ann").stderr
        assert "certificate" in json.load(link.getresponse())["detail"]

    root.run("principal", "set", "ann", "--certificates", "any")
    with contextlib.closing(root.connect(ann)) as link:
        root.publish("auth", ["x"], token=None, over=link)
        ca.file.write_bytes(Authority(tmp_path / "other").file.read_bytes())
        reload(root)
        root.publish("auth", ["x"], token=None, over=link, expect=401)


def test_an_open_connection_follows_the_clock_into_and_out_of_a_certificate_s_term(ca, make_node):
    clock.skip_unless_possible()
    node = ca.serve(make_node(start=False))
    wall = clock.Clock(node)
    node.start().create_topic("auth", publishers="ann")
    node.run("principal", "create", "ann", "--certificates", "any")

    with contextlib.closing(node.connect(ca.issue("client", "ann"))) as link:
        for days, status in (-2, 401), (0, 202), (3650, 401), (0, 202):
            wall.set(days * 86400)
            node.publish("auth", ["x"], token=None, over=link, expect=status)


def test_a_child_takes_certificates_but_speaks_for_them_only_if_trusted(ca, root, make_node):
    ann = ca.issue("client", "ann")
    ca.issue("client", "eve")
    root.run("principal", "create", "ann", "--certificates", "any")
    root.run("principal", "create", "eve", "--certificates", "any", "--role", "administrator")
    (ca.folder / "north.token").write_text(root.run("node", "add", "north").stdout)
    joining = ["--parent", root.url, "--token-file", ca.folder / "north.token"]
    north = ca.serve(make_node("--name", "north", *joining, start=False), "north").start()
    north.wait_for_log("connected to the parent")

    def run(name, *arguments, expect=None):
        return north.run(*arguments, *ca.flags(name), token=None, expect=expect)

    publish(north, ann)
    publish(north, ca.issue("client", "nobody"), 401)
    assert "use a token" in run("ann", "subscribe", "auth", "pull", expect=1).stderr
    assert "trusted nodes" in run("eve", "topic", "create", "new", expect=1).stderr

    root.run("node", "set", "north", "--trusted")
    run("ann", "subscribe", "auth", "pull", expect=0)
    wait_for(lambda: run("eve", "topic", "create", "new").returncode == 0)
    root.run("principal", "set", "ann", "--certificates", "")
    wait_for(lambda: "takes this certificate" in publish(north, ann, None))
