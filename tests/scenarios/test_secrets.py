"""A receiver's secrets are shown to nobody, and go only to the host that they were given for."""

import base64
import json

import pytest
from harness import Tree, soap, wait_for
from harness.subscriber import Answer

SOAP11 = "http://schemas.xmlsoap.org/soap/envelope/"
PATH = "T0K3N-in-the-path"
KEY = "whsec_" + base64.b64encode(bytes(32)).decode()


def masked(receiver):
    return receiver.url.replace("events", "***")


def test_no_output_shows_the_path_of_a_url(to, make_subscriber):
    node, records = to.node, make_subscriber()
    node.subscribe("_audit//. | _status//.", records, name="records")
    receiver, other = to.receiver(), to.receiver()
    receiver.answer = lambda post: Answer(413 if b"big" in post.body else 404, f"no {post.path}")
    to.subscribe(f"{receiver.url}/{PATH}")
    node.run("service", "create", "pki", "--action", f"Check={other.url}/{PATH}")
    fault = f"<faultcode>Server</faultcode><faultstring>no /events/{PATH}</faultstring>"
    other.answer = Answer(500, soap.envelope(f'<f:Fault xmlns:f="{SOAP11}">{fault}</f:Fault>'))
    other.events_in = lambda headers, body: []
    node.run("source", "create", "gate", f"{other.url}/{PATH}", "--path", "auth/gate")
    node.publish("auth", "big")
    node.wait_for_subscription(dead_lettered=1)
    node.publish("auth", "small")
    assert "HTTP 404: no /***" in node.wait_for_subscription(state="retrying")["last_error"]
    assert receiver.posts[0].path == f"/events/{PATH}"

    wait_for(lambda: "no ***" in str(node.status()["inlets"]), lambda: node.status()["inlets"])

    viewer = node.run("principal", "create", "viewer", "--role", "viewer").stdout.strip()
    assert node.json("subscription", "show", "sub", token=viewer)["url"] == masked(receiver)
    commands = ["subscription list", "subscription show sub", "subscription test sub", "status"]
    commands += ["status --tree", "dead-letters list sub", "service list", "source list"]
    outputs = {
        command: node.run(*command.split(), "--json", expect=None).stdout for command in commands
    }
    wait_for(lambda: {"viewer", "retrying"} <= set(json.dumps(records.texts).split('\\"')), "both")
    outputs["records"] = "".join(records.texts)
    outputs["export"] = node.run("export").stdout
    outputs["metrics"] = node.request("GET", "/metrics", expect=200).body.decode()
    outputs["log"] = node.log
    assert [name for name, text in outputs.items() if PATH in text or not text] == []


def test_a_masked_value_never_replaces_a_secret(to):
    node, receiver = to.node, to.receiver()
    secret_url, shown = f"{receiver.url}/{PATH}", masked(receiver)
    to.subscribe(secret_url, header="X-Key: hush", secret_file=to.file("keys", KEY))
    node.run("service", "create", "pki", "--action", f"Check={secret_url}")
    node.run("source", "create", "gate", secret_url, "--path", "auth/gate")

    # As it was shown, a URL stays.
    node.run("subscription", "set", "sub", shown, "--batch", "7")
    node.run("service", "set", "pki", "--action", f"Check={shown}", "--action", f"Add={secret_url}")
    node.run("source", "set", "gate", shown)

    for command in [
        ["subscription", "set", "sub", f"{shown}?more=***"],
        ["subscription", "set", "sub", "--header", "X-Other: ***"],
        ["subscription", "set", "sub", "--secret-file", to.file("stars", "***\n")],
        ["subscription", "set", "sub", "--proxy", shown.replace("//", "//me:***@")],
        ["subscribe", "auth", shown],
        ["service", "set", "pki", "--action", f"Other={shown}"],
        ["source", "set", "gate", f"{shown}?more=***"],
        ["source", "create", "copy", shown, "--path", "auth/copy"],
    ]:
        assert "*** stands for a secret" in node.run(*command, expect=1).stderr, command

    def differences(url):
        siem = {"expression": "auth//.", "url": url, "batch": 7}
        routes = {
            "subscriptions": {"sub": {**siem, "header-file": "headers", "secret-file": "keys"}},
            "services": {"pki": {"actions": {"Check": url, "Add": url}}},
            "sources": {"gate": {"path": "auth/gate", "url": url}},
        }
        return node.json("apply", to.file("routes.yaml", json.dumps(routes)))["differences"]

    to.file("headers", "X-Key: hush")
    assert differences(shown) == []
    assert differences(secret_url) == []


def test_a_masked_url_in_a_file_leaves_the_defaults_that_follow_from_the_url(to):
    node, camera = to.node, to.receiver()
    node.run("source", "create", "gate", f"{camera.url}/onvif/events", "--path", "auth")
    routes = {"sources": {"gate": {"path": "auth", "url": masked(camera)}}}
    assert node.json("apply", "-", input=json.dumps(routes))["differences"] == []
    assert node.json("source", "show", "gate")["protocol"] == "onvif"


@pytest.mark.parametrize("old", [None, "root", "client"])
def test_a_masked_url_that_is_given_to_a_child_is_never_stored(
    make_node, make_subscriber, release, old
):
    subscriber, camera = make_subscriber(), make_subscriber(dead=True)
    shown = masked(subscriber)
    routes = {"subscriptions": {"sub": {"expression": "auth", "url": shown, "home": "site"}}}
    with Tree(make_node, program=release if old == "root" else None) as tree:
        root, site = tree.root, tree.add("site", trusted=True)
        root.create_topic("auth")
        root.subscribe("auth", subscriber, home="site")
        root.run("service", "create", "pki", "--action", f"Check={subscriber.url}")
        root.run("source", "create", "gate", camera.url, "--path", "auth")
        tree.settle()
        assert site.json("subscription", "show", "sub", token=root.token)["url"] == shown

        site.program = release if old == "client" else None  # It is running: this is the client.
        for command in [
            ["subscription", "set", "sub", shown],
            ["service", "set", "pki", "--action", f"Check={shown}"],
            ["source", "set", "gate", masked(camera)],
            ["apply", "-"],
        ]:
            done = site.run(
                *command, input=json.dumps(routes), token=root.token, expect=int(old == "root")
            )
            assert ("give the whole URL" in done.stderr) == (old == "root")
        assert "***" not in root.run("export").stdout
        site.publish("auth", "one", token=root.token)
        assert subscriber.wait_for_posts(1)[0].path == "/events"


def test_secrets_follow_a_subscription_to_another_path_but_not_to_another_host(to):
    node, there = to.node, to.receiver("template")
    template = to.file("template.json", '{"text": "{{text}}", "key": "{{secret}}"}')
    secret = to.file("secret", "hush-1")
    here = to.add("template", template_file=template, secret_file=secret, header="X-Key: hush-2")
    node.run("subscription", "set", "sub", f"{here.url}/new")
    node.publish("auth", "one")
    (post,) = here.wait_for_posts(1)
    assert (post.path, post.headers["X-Key"]) == ("/events/new", "hush-2")
    assert b"hush-1" in post.body

    again = {"--header": "", "--secret-file": to.file("new", "new-1"), "--template-file": template}
    for left_out in again:
        rest = [word for flag in again if flag != left_out for word in (flag, again[flag])]
        error = node.run("subscription", "set", "sub", there.url, *rest, expect=1).stderr
        assert [flag for flag in again if flag in error] == [left_out]
    node.run("subscription", "set", "sub", there.url, *sum(again.items(), ()))
    node.publish("auth", "two")
    (post,) = there.wait_for_posts(1)
    assert b"new-1" in post.body and "X-Key" not in post.headers


def test_apply_moves_a_secret_only_if_it_has_the_file(to):
    node, there = to.node, to.receiver()
    to.add(header="X-Key: hush")
    wanted = {"expression": "auth//.", "url": there.url}
    wanted["header-file"] = "secrets/subscription-sub.header"
    routes = to.file("routes.yaml", json.dumps({"subscriptions": {"sub": wanted}}))
    assert "secrets do not follow" in node.run("apply", routes, expect=1).stderr

    (node.folder / "secrets").mkdir()
    to.file(wanted["header-file"], "X-Key: hush")
    node.run("apply", routes)
    node.publish("auth", "one")
    assert there.wait_for_posts(1)[0].headers["X-Key"] == "hush"


@pytest.mark.parametrize("moved", ["predecessor", "successor"])
def test_a_predecessor_takes_no_secret_to_another_host(to, moved):
    node, there = to.node, to.receiver()
    here = to.add(header="X-Key: old")
    here.answer = there.answer = 503
    node.publish("auth", "backlog")
    node.run("subscription", "set", "sub", "--where", "text contains new")
    (predecessor,) = [s["name"] for s in node.json("subscription", "list") if "~" in s["name"]]

    name = predecessor if moved == "predecessor" else "sub"
    node.run("subscription", "set", name, there.url, expect=1)
    node.run("subscription", "set", name, there.url, "--header", "")
    if moved == "predecessor":
        node.run("subscription", "set", "sub", "--header", "X-Key: new")
    there.answer = 200
    node.run("subscription", "resume", "sub")
    assert [event.text for event in there.wait_for_events(1)] == ["backlog"]
    assert not any("X-Key" in post.headers for post in there.posts)


def test_a_password_does_not_follow_a_source_to_another_host(to):
    node, here, there = to.node, to.receiver(), to.receiver()
    password = ["--password-file", to.file("password", "hush")]
    node.run("source", "create", "gate", here.url, "--path", "auth", "--username", "me", *password)
    node.run("source", "set", "gate", f"{here.url}/new")
    assert "--password-file" in node.run("source", "set", "gate", there.url, expect=1).stderr
    node.run("source", "set", "gate", there.url, *password)
    assert node.json("source", "show", "gate")["url"] == masked(there)
