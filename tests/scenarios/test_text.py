"""Text stays text: whatever users, receivers and producers write is never taken for markup, a
header, a line of the log, SQL or a command to a terminal."""

import contextlib
import json
import re
import tempfile
import urllib.parse
from xml.sax.saxutils import escape

from lxml import etree

from harness import PATIENCE, Answer, soap, wait_for
from harness.camera import Camera
from harness.node import SANITIZER_REPORT
from harness.syslog import listeners

PIECES = {
    "line breaks": "\r\nForged: 1\nforged",
    "markup": ']]><forged a="1">&amp;',
    "quotes": "'); DROP TABLE events; --\\\"%s%n$1",
    "bidi": "\u202eexe\u2066\u200f\u061c",
    "separators": "\u2028\u2029\x85",
    "C1": "\x9b31m\x7f",
    "ANSI": "\x1b[2J\x1b]0;title\x07",
    "controls": "\x01\x08\x0b\x0c",
}
NASTY = "".join(PIECES.values())
IN_XML = "".join(text for kind, text in PIECES.items() if kind not in ("ANSI", "controls"))
IN_CLOUDEVENTS = IN_XML.translate(
    {0x0D: r"\r", 0x0A: r"\n", 0x7F: r"\x7f", 0x85: r"\xc2\x85", 0x9B: r"\xc2\x9b"}
)
WHERE = 'not text = "' + IN_XML.replace('\\"', "").replace('"', "") + '"'
ACTS_ON_A_TERMINAL = re.compile(
    "[\0-\t\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\udc80-\udcff]"
)


def assert_inert(output):
    assert not ACTS_ON_A_TERMINAL.search(output), repr(output)
    assert not re.search("(?im)^forged", output), output


def assert_log_is_inert(node):
    log = (node.folder / "log").read_bytes().decode()
    assert_inert(log)
    for line in log.splitlines():
        assert re.match(r"\d{4}-\S+Z (debug|info|warning|error): ", line), line


def output_of(node, *arguments):
    """The exit status, and both streams as a terminal would get them."""
    with tempfile.TemporaryFile() as file, open(__file__) as lines:
        status = node.spawn(*arguments, stdin=lines, stdout=file, stderr=file).wait(PATIENCE)
        file.seek(0)
        output = file.read().decode()
    assert status in (0, 1, 2) and not SANITIZER_REPORT.search(output), output
    assert_inert(output)
    return status, output


def shown(node, command):
    """Runs it for scripts and for people, and returns what people see."""
    results = [output_of(node, *command.split(), *more) for more in (["--json"], [])]
    assert [status for status, _ in results] == [0, 0], results
    return results[1][1]


def publish_nasty(node, path, **options):
    """One event of each type, with a nasty attribute. Returns their payloads."""
    context = {"specversion": "1.0", "id": "1", "source": "/", "type": "t", "note": IN_XML}
    headers = {f"ce-{name}": urllib.parse.quote(value) for name, value in context.items()}
    payloads = {
        "text/plain": NASTY + "\0",
        "text/plain; charset=utf-8": IN_XML,
        "application/json": json.dumps({NASTY: NASTY}, ensure_ascii=False),
        "application/xml": f"<a><![CDATA[]]]]><![CDATA[>]]>{escape(IN_XML, {chr(13): '&#13;'})}</a>",
    }
    for content_type, payload in payloads.items():
        node.publish(path, payload, content_type, headers=headers, **options)
    return list(payloads.values())


def assert_intact(events, payloads, note):
    assert [event.attributes["note"] for event in events] == [note] * len(payloads)
    assert [event.text for event in events[:2]] == payloads[:2]
    assert json.loads(events[2].payload) == {NASTY: NASTY}
    assert etree.fromstring(events[3].payload).text == "]]>" + IN_XML


def test_payloads_attributes_and_conditions_pass_through_sql_and_every_format(
    make_node, make_subscriber, database
):
    node = make_node("--log-level", "debug", database=database)
    node.create_topic("auth", tier="persistent")
    subscribers = {name: make_subscriber(dead=True) for name in ("raw", "ndjson", "soap")}
    for name, subscriber in subscribers.items():
        node.subscribe("auth//.", subscriber, name=name, format=name, where=WHERE)
    stored = node.json("subscription", "show", "raw")["where"]
    assert "DROP TABLE" in stored
    payloads = publish_nasty(node, "auth/z%C3%B6e")

    node.restart()  # So that all of it is read back from the database.
    assert node.json("subscription", "show", "raw")["where"] == stored
    for subscriber in subscribers.values():
        subscriber.revive()
    for name, subscriber in subscribers.items():
        note = IN_XML if name == "soap" else IN_CLOUDEVENTS
        assert_intact(subscriber.wait_for_events(len(payloads)), payloads, note)
        assert {event.subject for event in subscriber.events} == {"auth/zöe"}
        assert not [post for post in subscriber.posts if "Forged" in post.headers]
    assert_log_is_inert(node)


def test_a_path_or_name_that_is_not_plain_is_refused_in_inert_words(make_node):
    node = make_node("--log-level", "debug")
    node.create_topic("auth")
    for piece in [*PIECES.values(), *"\u202e\u2028\u2066\x85\n"]:
        word = f"a{piece}b"
        quoted = urllib.parse.quote(word, safe="")
        replies = [
            node.publish(f"auth/{quoted}", "x", expect=400),
            node.request("GET", f"/{quoted}", expect=404),
            node.request("GET", f"/subscriptions/{quoted}/events", expect=404),
            node.request("GET", f"/soap/{quoted}?wsdl", expect=404),
            node.post(f"/topics/{quoted}", soap.notify(), "application/soap+xml", expect=400),
            node.post(f"/services/{quoted}", soap.envelope("<a/>"), "text/xml", expect=400),
            node.notify(soap.notify(soap.message(escape(f"auth/{word}"), "<a/>")), expect=400),
        ]
        for reply in replies:
            assert "Forged" not in reply.headers
            assert_inert(reply.body.decode())
            if "json" in reply.headers.get_content_type():
                assert json.loads(reply.body)["detail"]
            else:
                assert not etree.fromstring(reply.body).findall(".//{*}forged")
    assert node.topic("auth")["accepted"] == 0
    assert_log_is_inert(node)


def test_every_command_repeats_a_bad_word_inertly(node):
    usages = re.findall(
        r"(?m)^  ([a-z][a-z-]*(?: [a-z]+)?)((?: [A-Z]+)*) ", node.run("help").stdout
    )
    assert len(usages) > 50
    for command, operands in usages:
        words = [IN_XML] * len(operands.split()) or ["--" + NASTY]
        assert output_of(node, *command.split(), *words)[0] != 0, command
    for arguments in (
        [NASTY],
        ["topic", "create", NASTY],
        ["topic", "create", "a", "--quota", NASTY],
        ["publish", "auth", NASTY],
        ["status", "--url", NASTY],
        ["status", "--token-file", NASTY],
        ["check", "--config", NASTY],
        ["serve", "--max-body", NASTY],
    ):
        assert output_of(node, *arguments)[0] != 0, arguments
    assert_log_is_inert(node)


def test_events_and_a_receivers_words_are_shown_inertly(make_node, subscriber):
    node = make_node("--log-level", "debug")
    node.create_topic("auth")
    node.subscribe("auth", subscriber, format="raw", where=WHERE)
    node.run("rule", "add", "auth", "odd", "--where", WHERE, "--keep", "persistent")
    node.run("subscription", "report", "sub", "odd", IN_XML)
    tails = [node.spawn("tail", "auth//.|_status//.", *more) for more in ([], ["--json"])]
    for tail in tails:
        assert tail.stderr.readline().startswith("tailing")

    subscriber.answer = lambda post: 200 if post.body == b"fine" else Answer(400, NASTY)
    payloads = publish_nasty(node, "auth")
    node.publish("auth", "fine")
    node.wait_for_subscription(dead_lettered=len(payloads), queued=0)
    subscriber.answer = Answer(503, NASTY)
    node.publish("auth", "last")
    wait_for(lambda: "503" in (node.subscription().get("last_error") or ""))

    for command in ("dead-letters list sub", "subscription show sub", "rule list auth"):
        assert "DROP TABLE" in shown(node, command)
    for command in ("status", "subscription list", "topic show auth", "topic list", "matrix"):
        shown(node, command)

    def read_until_last(tail):
        lines = []
        while not lines or not re.search(r'auth last$|"data":"last"', lines[-1]):
            lines.append(tail.stdout.buffer.readline().decode().removesuffix("\n"))
            assert lines[-1], "the tail ended"
            assert_inert(lines[-1])
        return lines

    plain, objects = map(read_until_last, tails)
    assert len([line for line in plain if line.split()[1] == "auth"]) == len(payloads) + 2
    events = [event for event in map(json.loads, objects) if event["subject"] == "auth"]
    assert [event["data"] for event in events[:3]] == [*payloads[:2], {NASTY: NASTY}]
    assert "DROP TABLE" in node.log
    assert_log_is_inert(node)


def test_a_producers_words_and_a_syslog_senders_are_shown_inertly(make_node, subscriber):
    node = make_node("--log-level", "debug", "--syslog", "tcp://127.0.0.1:0/door")
    node.create_topic("door")
    node.subscribe("door//.", subscriber, format="soap")
    with contextlib.closing(Camera()) as camera:
        camera.serve = lambda *request: soap.fault("Sender", escape(IN_XML), "1.2").encode()
        node.run("source", "create", "gate", camera.url, "--path", "door/gate")
        wait_for(lambda: "DROP" in node.run("source", "show", "gate").stdout, lambda: node.log)
        assert "DROP TABLE" in shown(node, "source show gate")
        shown(node, "source list")
        shown(node, "status")

    field = NASTY.replace(" ", "")
    message = f"<13>1 - {field} {field} - - - {NASTY}".encode()
    listeners(node)[0].send(b"%d %s" % (len(message), message))
    assert subscriber.wait_for_events(1)[0].payload == message
    assert_log_is_inert(node)
