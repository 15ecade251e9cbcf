"""What lets a person check a change before it is made, and have only that change made."""

import re

from harness import Answer
from harness.platform import call, principal, text_in


def test_a_destination_is_tested_before_it_is_saved_by_whoever_could_save_it(tree, make_subscriber):
    root, site = tree.root, tree.add("site")
    receiver, other = make_subscriber(), make_subscriber()
    stranger = principal(root, "stranger")
    new = {"Expression": "auth", "Url": receiver.url}

    # The child has not heard of the topic yet.
    assert text_in(call(site, tree.sensor, "TestDestination", **new), "Advice") is None
    call(site, stranger, "TestDestination", 403, **new)
    call(site, site.token, "TestDestination", 403, **new)
    call(root, tree.sensor, "TestDestination", 403, **new, Home="site")
    call(root, tree.sensor, "TestDestination", 403, Expression="auth", Url="archive:mine")
    flags = ["--name", "sub", "--home", "site", "--header", "X-Key: hush"]
    assert root.json("subscribe", "auth", receiver.url, *flags, "--test")["node"] == "site"
    assert len(receiver.posts) == 2 and "subscription sub" not in root.table()

    root.run("subscribe", "auth", receiver.url, *flags)
    tree.settle()
    before = root.ask("subscription", "show", "sub")
    assert root.json("subscription", "set", "sub", f"{receiver.url}/new", "--test")["delivered"]
    assert (receiver.posts[-1].path, receiver.posts[-1].headers["X-Key"]) == ("/events/new", "hush")
    assert root.ask("subscription", "show", "sub")["stamp"] == before["stamp"]

    # A test takes no secret where a change would not.
    call(root, stranger, "TestDestination", 403, Name="sub")
    for headers in {}, {"Headers": "<Header>X-Key: ***</Header>"}:
        for operation in "TestDestination", "SetSubscription":
            reply = call(root, root.token, operation, 400, Name="sub", Url=other.url, **headers)
            assert b"secrets do not follow" in reply.body
    assert other.posts == []


def test_a_mask_keeps_one_secret_among_those_that_change(node, make_subscriber):
    own, first, second = (make_subscriber() for _ in range(3))
    node.create_topic("auth")
    node.subscribe("auth", own, fallback=f"{first.url}?key=one {second.url}?key=two")
    shown = [f"{receiver.url.replace('events', '***')}?key=***" for receiver in (first, second)]
    node.run("subscription", "set", "sub", "--fallback", f"{shown[1]}&v=2 {shown[0]}")
    call(node, node.token, "TestSubscription", Name="sub")
    assert [first.posts[0].path, second.posts[0].path] == ["/events?key=one", "/events?key=two&v=2"]

    url = f"{own.url}?key=three"
    node.run("service", "create", "pki", "--action", f"Check={url}", "--header", "X-A: four")
    masked = f"Check={own.url}/v2?key=***"
    node.run(
        "service", "set", "pki", "--action", masked, "--header", "x-a: ***", "--header", "X-B: b"
    )
    call(node, node.token, "TestService", Name="pki")
    body = '<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><Check/></s:Body></s:Envelope>'
    own.events_in = lambda headers, body: []
    node.post("/services/pki", body, "text/xml", expect=None)
    assert (own.posts[-1].path, own.posts[-1].headers["X-A"]) == ("/events/v2?key=three", "four")


def test_a_stale_stamp_refuses_every_change_to_tokens(node):
    principal(node, "app")
    call(node, node.token, "AddNode", Name="site")
    stale = "<Epoch>0000000000000000</Epoch><Counter>1</Counter>"
    for name, operations in [
        ("app", ["ReplaceToken", "RevokeTokens"]),
        ("site", ["ReplaceNodeToken", "RevokeNodeTokens"]),
    ]:
        for operation in operations:
            reply = call(node, node.token, operation, 409, Name=name, IfStamp=stale)
            assert b"has changed since it was read" in reply.body


def test_a_drop_takes_only_the_dead_letters_that_were_listed(node, make_subscriber):
    node.create_topic("auth")
    node.subscribe("auth", make_subscriber(answer=Answer(413, "too large")))

    def fail(text, priority, dead_letters):
        node.publish("auth", text, priority=priority)
        node.wait_for_subscription(dead_letters=dead_letters)

    def position():
        return text_in(call(node, node.token, "ListDeadLetters", Name="sub"), "Position")

    def drop(up_to):
        return text_in(call(node, node.token, "DropDeadLetters", Name="sub", UpTo=up_to), "Count")

    fail("listed", "normal", 1)
    (listed,) = re.findall(r"--up-to (\S+)", node.run("dead-letters", "list", "sub").stderr)
    fail("later", "normal", 2)
    fail("in another log", "high", 3)
    dropped = node.run("dead-letters", "drop", "sub", "--up-to", listed)
    assert "1 dead letter dropped" in dropped.stdout and "kept: 2" in dropped.stderr
    assert drop(listed) == "0"

    listed = position()
    node.restart(kill=True)
    assert drop(listed) == "0"
    left = {letter["payload"] for letter in node.json("dead-letters", "list", "sub")}
    assert left == {"later", "in another log"}
    assert drop(position()) == "2"
