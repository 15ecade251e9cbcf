"""A subscription reaches only the addresses that its home's policy allows.

Every address here is that of a server which the test has started. egress_policy_test.c tries the others.
"""

from harness import Answer, wait_for
from harness.platform import Trail
from harness.receivers import SyslogSink
from harness.syslog import listeners
from harness.tls import reload


def wait_until_barred(node, name, why):
    wait_for(lambda: why in str(node.subscription(name)), lambda: node.subscription(name))


def test_loopback_is_denied_once_the_node_listens_beyond_it(make_node, subscriber, tmp_path):
    settings, exposed = tmp_path / "node.yaml", "also-listen: 0.0.0.0:0\n"
    settings.write_text("log-level: info\n")
    node = make_node("--config", settings, "--allow-plaintext")
    trail, port = Trail(node), subscriber.url.split(":")[2].partition("/")[0]
    node.create_topic("auth")
    with SyslogSink() as sink:
        urls = {"syslog": sink.url, "number": subscriber.url}
        urls["name"] = subscriber.url.replace("127.0.0.1", "localhost")
        urls["decimal"] = subscriber.url.replace("127.0.0.1", "2130706433")
        for name, url in urls.items():
            node.run("subscribe", "auth", url, "--name", name, quick=True)
        node.publish("auth", ["first"])
        subscriber.wait_for_events(3)
        for name in urls:
            node.wait_for_subscription(name, delivered=1)

        # Each has a connection open by now, and may not go on using it.
        settings.write_text(exposed)
        reload(node, "settings reloaded")
        node.publish("auth", ["second"])
        for name in urls:
            wait_until_barred(node, name, "it is on loopback")
        assert "callback-allow" in node.json("subscription", "test", "name", expect=1)["advice"]
        assert subscriber.texts == ["first"] * 3
        assert "loopback" in str(trail.wait_for(action="deliver", who="admin"))

        settings.write_text(f"{exposed}callback-allow: [127.0.0.1:{port}]\n")
        reload(node, "settings reloaded")
        node.run("subscription", "resume", "name")
        assert subscriber.wait_for_events(4)[3].text == "second"
        assert node.subscription("syslog")["queued"] == 1


def test_the_node_calls_neither_itself_nor_where_it_is_redirected(make_node, make_subscriber):
    hidden = make_subscriber()
    address = hidden.url.split("/")[2]
    node = make_node(
        "--callback-deny", address, "--syslog", "tcp://127.0.0.1:0/auth?principal=admin"
    )
    node.create_topic("auth")
    (listener,) = listeners(node)
    redirecting = make_subscriber(answer=Answer(307, headers={"Location": hidden.url}))
    for name, url, why in [
        ("http", f"{node.url}/topics/auth", "itself listens there"),
        ("syslog", listener.name.rpartition("/")[0], "itself listens there"),
        ("denied", hidden.url, "callback-deny covers it"),
        ("redirected", redirecting.url, "307"),
    ]:
        node.run("subscribe", "auth", url, "--name", name, quick=True)
        assert why in node.run("subscription", "test", name, expect=1).stdout
    assert not hidden.posts and listener.status()["accepted"] == 0


def test_the_root_sets_a_childs_policy(tree, subscriber):
    branch = tree.add("branch")
    tree.root.run("node", "set", "branch", "--callback-deny", "0.0.0.0/0,::/0")
    tree.root.subscribe("auth", subscriber, home="branch")
    tree.root.publish("auth", ["held"])
    tree.settle()
    wait_until_barred(branch, "sub", "callback-deny covers it")

    mistake = tree.root.run("node", "set", "branch", "--callback-allow", "siem.example", expect=1)
    assert "a host's name will not do" in mistake.stderr
    tree.root.run("node", "set", "branch", "--callback-allow", "127.0.0.1")
    assert subscriber.wait_for_events(1)[0].text == "held"
