"""CloudEvents and signatures, as other people's libraries judge them; templates; maximum ages."""

import base64
import gzip
import json
import os
import re
import subprocess
import unicodedata
from pathlib import Path

from harness import PATIENCE, numbered, wait_for

ROOT = Path(__file__).parents[2]
JSON = "application/json"


def judge(posts, secret=None):
    def described(post):
        body = gzip.decompress(post.body) if post.headers["Content-Encoding"] else post.body
        return {"headers": dict(post.headers), "body": body.decode(), "secret": secret}

    done = subprocess.run(
        ["node", ROOT / "tests/verifiers/verify.js"],
        input=json.dumps([described(post) for post in posts]),
        env={name: os.environ.get(name, "") for name in ("PATH", "NODE_PATH")},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_cloudevents_library_accepts_a_batch(to):
    receiver = to.add("cloudevents")
    to.node.run("subscription", "pause", "sub")
    to.node.publish("auth/a", '{\n"user": "é"}', JSON)
    to.node.publish("auth/b", "<open/>", "application/xml")
    to.node.publish("auth/c", b'say "hi"\nstray \xff')
    to.node.run("subscription", "resume", "sub")
    sent = receiver.wait_for_events(4)

    (verdict,) = judge(receiver.posts)
    events = verdict["events"]
    assert [(e["id"], e["subject"]) for e in events] == [(e.id, e.subject) for e in sent]
    assert [event["data"] for event in events[:3]] == [{"user": "é"}, "<open/>", 'say "hi"']
    assert base64.b64decode(events[3]["data_base64"]) == b"stray \xff"


def test_nothing_that_a_publisher_sends_makes_a_cloudevent_invalid(to):
    valid = ["https://e.example/a%20b?v=1#/c", "urn:a:b", "file:///a", "http://[::1]:80/a"]
    invalid = ["", "a.json", "/a", "//e.example/a", "a:", "a:?b", "http://e.example/a b", "é:a"]
    invalid += ["http://e.example/é", "http://e.example/%zz", "http://[a]/", "a:b#[c]", "a:b#c#d"]
    cases = [({"dataschema": uri}, {"dataschema": uri}) for uri in valid]
    cases += [({"dataschema": uri}, {"cedataschema": uri}) for uri in invalid]
    cases += [
        ({"dataschema": "a", "cedataschema": "b"}, {"cedataschema": "b"}),
        ({"schemaurl": "urn:a:b"}, {"ceschemaurl": "urn:a:b"}),
        ({"datacontentencoding": "base64"}, {"cedatacontentencodin": "base64"}),
        ({"validate": "no"}, {"cevalidate": "no"}),
        ({"note": "é\n\t\x85\ufdd0."}, {"note": r"é\n\t\xc2\x85\xef\xb7\x90."}),
    ]
    batched, binary = to.add("cloudevents", "batched"), to.add("raw", "binary")
    required = {"specversion": "1.0", "id": "1", "source": "/door", "type": "opened", "data": {}}
    batch = json.dumps([{**required, **sent} for sent, _ in cases])
    to.node.publish("auth", batch, "application/cloudevents-batch+json")
    to.wait_for_all(delivered=len(cases))

    assert [v["error"] for v in judge(batched.posts + binary.posts) if "error" in v] == []
    for (sent, wanted), event in zip(cases, batched.events, strict=True):
        names = {*sent, *wanted}
        assert {name: value for name, value in event.attributes.items() if name in names} == wanted


def test_the_standardwebhooks_library_verifies_the_default_format(to):
    key = "whsec_" + base64.b64encode(bytes(32)).decode()
    receiver = to.receiver()
    to.subscribe(receiver.url, secret_file=to.file("keys", key))
    to.node.publish("auth", numbered(5))
    to.wait_for_all(delivered=5)
    assert judge(receiver.posts, key) == [{"verified": True}] * 5
    assert [post.headers["webhook-id"] for post in receiver.posts] == [
        event.id for event in receiver.events
    ]


def test_the_standardwebhooks_library_verifies_through_a_rotation(to):
    old, new = ("whsec_" + base64.b64encode(bytes([n]) * 32).decode() for n in (1, 2))
    receiver = to.add("cloudevents", secret_file=to.file("keys", old))
    receiver.answer = lambda post: 200 if receiver.posts else 503
    to.node.publish("auth", ["one", "twö"])
    to.wait_for_all(delivered=2)
    for number, keys in enumerate([f"{new}\r\n\r\n{old}\r\n", new], start=3):
        file = to.file("keys", keys)
        to.node.run("subscription", "set", "sub", "--secret-file", file, "--compression", "gzip")
        to.node.publish("auth", "more")
        to.wait_for_all(delivered=number)

    assert ["verified" in v for v in judge(receiver.posts, old)] == [True, True, True, False]
    assert ["verified" in v for v in judge(receiver.posts, new)] == [False, False, True, True]
    ids = [post.headers["webhook-id"] for post in receiver.posts]
    assert ids[0] == ids[1] and ids[2:] == [event.id for event in receiver.events[2:]]


def strings_in(value):
    if isinstance(value, str):
        return [value]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return [text for item in items for text in strings_in(item)]


def test_the_example_templates_keep_an_events_text_as_text(to):
    key = to.file("key", "0123456789abcdef0123456789abcdef\n")
    examples = ROOT / "examples/templates"
    slack = to.add("template", "slack", template_file=examples / "slack.json")
    teams = to.add("template", "teams", template_file=examples / "teams.json")
    pager = to.add("template", "pager", template_file=examples / "pagerduty.json", secret_file=key)
    text = '", "channel": "#x <!channel> @here <at>Bo</at> *a* _b_ `c`'
    text += " [d](https://e.example) {{id}}"
    to.node.publish("auth/ssh", json.dumps({"message": text}), JSON, priority="high")
    to.wait_for_all(delivered=1)
    to.node.publish("auth/ssh", "é" * 100_000)
    to.wait_for_all(delivered=2)

    for receiver, template in (slack, "slack"), (teams, "teams"):
        message = receiver.events[0].attributes
        assert message.keys() == json.loads((examples / f"{template}.json").read_text()).keys()
        assert text in [unicodedata.normalize("NFKC", found) for found in strings_in(message)]
        assert not any(re.search(r"[<>@*`#]|_b_|\]\(|://", found) for found in strings_in(message))
    assert slack.events[1].attributes["blocks"][1]["text"]["text"] == "é" * 2899 + "…"
    assert len(teams.posts[1].body) < 28_000

    page, long = (event.attributes for event in pager.events)
    assert page["routing_key"] == key.read_text().strip() and len(page["dedup_key"]) == 36
    assert (page["payload"]["severity"], long["payload"]["severity"]) == ("critical", "info")
    assert json.loads(page["payload"]["custom_details"]["event"]) == {"message": text}
    assert len(long["payload"]["summary"]) == 1024


def test_a_template_may_be_saved_in_any_usual_way_and_a_mistake_is_named(to):
    good = '{\r\n  "text": "é {{ text }}"\r\n}\r\n'
    chat = to.receiver("template")
    url = to.file("url", f"{chat.url}/T000/B000/XXXXsecretXXXX?sig=signature\r\n")
    for number, encoding in enumerate(["utf-8", "utf-8-sig", "utf-16"]):
        file = to.file("template.json", good.encode(encoding))
        to.subscribe(f"@{url}", f"sub{number}", template_file=file)
    to.node.publish("auth", "x")
    assert [event.text for event in chat.wait_for_events(3)] == ["é x"] * 3
    assert chat.posts[0].path == "/events/T000/B000/XXXXsecretXXXX?sig=signature"
    shown = to.node.json("subscription", "show", "sub0")
    assert shown["url"] == chat.url.replace("events", "***?sig=***")
    assert (shown["format"], shown["options"]) == ("template", {"template": "***"})

    file = to.file("bad.json", '\n{\n"text": "{{pth}}"}')
    error = to.node.run("subscription", "set", "sub0", "--template-file", file, expect=1).stderr
    assert 'line 3: unknown field "pth"; closest is "path"' in error


def test_a_drained_backlog_pages_nobody_and_what_expires_is_counted(to):
    pager = to.add("template")
    pager.die()
    to.node.run("subscription", "rate", "sub", "1/h")
    to.node.publish("auth", numbered(1000))
    status = wait_for(
        lambda: (s := to.node.subscription())["oldest_seconds"] >= 1 and s["next_attempt"] and s,
        "the backlog to age",
    )
    assert status["queued"] == 1000

    done = to.node.run("subscription", "set", "sub", "--max-age", "1s")
    assert "gives up at-least-once" in done.stderr
    to.wait_for_all(expired=1000, dropped=1000, queued=0)

    # What expired has used up none of the rate.
    pager.revive()
    to.node.run("subscription", "set", "sub", "--max-age", "1h")
    to.node.publish("auth", ["now", "later"])
    wait_for(lambda: to.node.subscription()["next_attempt"] and pager.texts, "the next turn")
    to.wait_for_all(delivered=1, queued=1, expired=1000)
    assert pager.texts == ["now"]
