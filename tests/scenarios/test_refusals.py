"""Bad input gets the right status and its cause, in the sender's dialect, and stores nothing."""

import base64
import contextlib
import json
import re
from pathlib import Path

import pytest

from harness import soap, wait_for

MIB = 1024 * 1024
XML, JSON, NDJSON, TEXT = (
    "application/xml",
    "application/json",
    "application/x-ndjson",
    "text/plain",
)
GOOD = soap.message("auth/ssh", "<ok/>")
DTD = '<!DOCTYPE a [<!ENTITY word "text">]>'


def nested(depth):
    return "<a>" * depth + "</a>" * depth


def assert_problem(reply, status, cause):
    assert (reply.status, reply.headers.get_content_type()) == (status, "application/problem+json")
    problem = json.loads(reply.body)
    assert problem["status"] == status and problem["title"]
    assert re.search(cause, problem["detail"])


def assert_fault(reply, version, status, cause):
    assert reply.status == status, reply.body
    assert soap.CONTENT_TYPE[version].startswith(reply.headers.get_content_type())
    found_version, code, reason = soap.read_fault(reply.body)
    assert found_version == version
    assert re.search(cause, reason)
    return code


@pytest.fixture
def guarded(node, subscriber):
    """A node with the topic `auth`, which must have stored nothing when the test ends."""
    node.create_topic("auth")
    node.subscribe("*//.", subscriber)
    yield node
    node.publish("auth", "the first to be stored")
    subscriber.wait_for_events(1)
    assert subscriber.texts == ["the first to be stored"]
    topics = [topic for topic in node.status()["topics"] if topic["name"] != "_audit"]
    assert sum(topic["accepted"] for topic in topics) == 1
    assert sum(tier["events"] for topic in topics for tier in topic["tiers"].values()) == 1


# What is wrong: (content type, body, status, cause).
BAD_BODIES = {
    "unclosed element": (XML, "<a><b></a>", 400, "mismatch"),
    "two roots": (XML, "<a/><b/>", 400, "(?i)extra content"),
    "undeclared prefix": (XML, "<q:a/>", 400, "prefix q"),
    "undeclared entity": (XML, "<a>&word;</a>", 400, "word"),
    "bytes that are not UTF-8": (XML, b"<a>\xff</a>", 400, "UTF-8"),
    "DTD": (XML, DTD + "<a>&word;</a>", 400, "DTD"),
    "deep XML": (XML, nested(201), 400, "200"),
    "cut JSON": (JSON, '{"user": ', 400, "JSON"),
    "JSON with a tail": (JSON, "{} x", 400, "JSON"),
    "deep JSON": (JSON, '{"a":' * 201 + "1" + "}" * 201, 400, "200"),
    "bad last element": (JSON, '[{"a":1},{"a":2},{"a":}]', 400, "JSON"),
    "bad last line": (NDJSON, '{"a":1}\n\n{"a":2}\n{"a":\n', 400, "^line 4: "),
    "large last line": (TEXT, "small\n" + "x" * (MIB + 1), 413, "1 ?MiB"),
    "large XML": (XML, f"<a>{'x' * MIB}</a>", 413, "1 ?MiB"),
    "large JSON": (JSON, json.dumps({"a": "x" * MIB}), 413, "1 ?MiB"),
    "too many events": (TEXT, "x\n" * 100001, 413, "100,?000"),
    "unknown type": ("image/png", "x", 415, "image/png"),
    "no type": (None, "x", 415, "Content-Type"),
    "unknown charset": ("text/plain; charset=no-such", "x", 415, "no-such"),
}


@pytest.mark.parametrize("wrong", BAD_BODIES)
def test_a_bad_body_is_refused(guarded, wrong):
    content_type, body, status, cause = BAD_BODIES[wrong]
    assert_problem(guarded.publish("auth", body, content_type, expect=None), status, cause)


# What is wrong with the last message of many: (that message, status, cause).
BAD_MESSAGES = {
    "unclosed element": (soap.message("auth", "<a>"), 400, "mismatch"),
    "undeclared prefix": (soap.message("auth", "<q:a/>"), 400, "prefix q"),
    "deep payload": (soap.message("auth", nested(201)), 400, "200"),
    "no payload": (soap.message("auth", ""), 400, "Message"),
    "no topic": (soap.message(None, "<a/>"), 400, "Topic"),
    "empty topic": (soap.message(" ", "<a/>"), 400, "Topic"),
    "wildcard in the topic": (soap.message("auth/*", "<a/>"), 400, r"\*"),
    "unknown topic": (soap.message("nowhere/ssh", "<a/>"), 404, "nowhere"),
    "large payload": (soap.message("auth", f"<a>{'x' * MIB}</a>"), 413, "1 ?MiB"),
}


@pytest.mark.parametrize("wrong", BAD_MESSAGES)
def test_one_bad_message_refuses_the_whole_notify(guarded, wrong):
    message, status, cause = BAD_MESSAGES[wrong]
    for version, blame in {"1.1": "Client", "1.2": "Sender"}.items():
        envelope = soap.notify(*[GOOD] * 50, message, version=version)
        reply = guarded.notify(envelope, version, expect=None)
        assert assert_fault(reply, version, status, cause) == blame


# What is wrong: (body, cause).
BAD_ENVELOPES = {
    "not XML": ("GET /x HTTP/1.1", "XML"),
    "cut short": (soap.notify(GOOD)[:-10], "XML"),
    "DTD": (DTD + soap.notify(GOOD), "DTD"),
    "no envelope": ("<a/>", "(?i)envelope"),
    "another operation": (soap.envelope("<Frobnicate/>"), "Frobnicate"),
    "no messages": (soap.notify(), "NotificationMessage"),
}


@pytest.mark.parametrize("wrong", BAD_ENVELOPES)
def test_a_bad_envelope_is_refused(guarded, wrong):
    body, cause = BAD_ENVELOPES[wrong]
    assert_fault(guarded.notify(body, expect=None), "1.1", 400, cause)


@pytest.mark.parametrize("version", soap.ENVELOPE)
def test_soaps_own_faults_have_its_codes_and_its_status(guarded, version):
    mandatory = soap.notify(
        GOOD, version=version, header='<x:Own xmlns:x="urn:x" s:mustUnderstand="1"/>'
    )
    draft = soap.notify(GOOD, version=version).replace(soap.ENVELOPE[version], "urn:draft")

    def code(path, body, cause):
        reply = guarded.post(path, body, soap.CONTENT_TYPE[version], expect=None)
        return assert_fault(reply, version, 500, cause)

    for path in "/soap/broker", "/soap/platform", "/topics/auth":
        assert code(path, mandatory, "{urn:x}Own") == "MustUnderstand"
    for path in "/soap/broker", "/soap/platform":
        assert code(path, draft, "{urn:draft}Envelope") == "VersionMismatch"


def assert_both_refuse(node, status, cause, **options):
    """Sends a good event to each route, with these options. Returns the replies."""
    replies = [node.publish("auth", "good", expect=None, **options)]
    assert_problem(replies[0], status, cause)
    for version in soap.ENVELOPE:
        envelope = soap.notify(GOOD, version=version)
        replies.append(node.notify(envelope, version, expect=None, **options))
        assert_fault(replies[-1], version, status, cause)
    return replies


def test_an_unknown_priority_is_refused(guarded):
    assert_both_refuse(guarded, 400, "urgent", priority="urgent")


def test_a_bad_path_is_refused(guarded):
    for path in ("auth//ssh", "auth/*", "auth/a%20b", "auth/a%00b", "auth" + "/segment" * 70):
        assert_problem(guarded.publish(path, "good", expect=None), 400, "path")


def test_an_unknown_topic_is_refused(guarded):
    assert_problem(guarded.publish("nowhere/ssh", "good", expect=None), 404, "nowhere")


def test_the_broker_takes_only_soap(guarded):
    assert_fault(guarded.post("/soap/broker", "{}", JSON, expect=None), "1.1", 415, JSON)


def test_a_missing_or_wrong_credential_is_refused(guarded):
    token = guarded.token
    wrong = token[:-2] + ("00" if token[-2:] != "00" else "11")
    other_name = "Basic " + base64.b64encode(f"somebody:{token}".encode()).decode()
    cause = "credential|token"
    replies = [
        *assert_both_refuse(guarded, 401, cause, token=None),
        *assert_both_refuse(guarded, 401, cause, token="nonsense"),
        *assert_both_refuse(guarded, 401, cause, token=wrong),
        *assert_both_refuse(guarded, 401, cause, headers={"Authorization": other_name}),
    ]
    envelope = soap.notify(GOOD, header=soap.username_token("admin", wrong))
    replies.append(guarded.notify(envelope, token=None, expect=401))
    for reply in replies:
        assert reply.headers["WWW-Authenticate"]
        assert token[:-2].encode() not in reply.body
    assert token[:-2] not in guarded.log


def test_a_publisher_outside_the_acl_is_refused(guarded):
    token = guarded.create_principal("camera")
    guarded.create_topic("door", publishers="camera")
    assert_both_refuse(guarded, 403, "camera.*auth", token=token)
    envelope = soap.notify(soap.message("door", "<allowed/>"), GOOD)
    assert_fault(guarded.notify(envelope, token=token, expect=None), "1.1", 403, "camera.*auth")


def test_a_large_request_is_refused_before_its_body_is_sent(guarded):
    headers = {"Content-Length": str(16 * MIB + 1), "Expect": "100-continue"}
    assert_problem(guarded.publish("auth", None, headers=headers, expect=None), 413, "16 ?MiB")
    assert_fault(guarded.notify(None, headers=headers, expect=None), "1.1", 413, "16 ?MiB")


def test_a_large_request_is_refused_when_chunked(guarded):
    chunks = (b"x" * (MIB - 1) + b"\n" for _ in range(17))
    assert_problem(guarded.publish("auth", chunks, expect=None), 413, "16 ?MiB")


def test_a_publish_larger_than_the_quota_is_refused_for_good(guarded):
    guarded.create_topic("tiny", quota="16KiB")
    assert_problem(guarded.publish("tiny", ["x" * 1000] * 20, expect=None), 413, "quota")


def test_a_full_topic_refuses_the_whole_notify_for_now(node, make_subscriber):
    node.create_topic("auth", quota="16KiB")
    node.create_topic("door")
    node.subscribe("*//.", make_subscriber(dead=True))
    accepted = next(n for n in range(1000) if node.publish("auth", "x", expect=None).status != 202)

    for reply in assert_both_refuse(node, 429, "auth.*quota|quota.*auth"):
        assert int(reply.headers["Retry-After"]) > 0
    node.notify(soap.notify(soap.message("door", "<roomy/>"), GOOD), expect=429)
    assert node.subscription()["offered"] == accepted
    door = node.topic("door")
    assert (door["accepted"], door["used_bytes"]) == (0, 0)


def test_what_is_just_within_the_limits_is_accepted(node, subscriber):
    node.create_topic("auth")
    node.subscribe("auth", subscriber, format="raw")
    bodies = {TEXT: "x" * MIB, XML: nested(200), JSON: '{"a":' * 200 + "1" + "}" * 200}
    for content_type, body in bodies.items():
        node.publish("auth", body, content_type)
    subscriber.wait_for_events(3)
    assert subscriber.texts == list(bodies.values())


def test_abandoned_uploads_leave_nothing_behind(guarded):
    def descriptors():
        return len(list(Path(f"/proc/{guarded.process.pid}/fd").iterdir()))

    before = descriptors()
    for _ in range(20):
        with contextlib.closing(guarded.connect()) as link:
            link.request("POST", "/topics/auth", b"x" * MIB, {"Content-Length": str(2 * MIB)})
    wait_for(lambda: descriptors() <= before, "the node to close the connections")


def test_a_colon_in_a_url_is_not_taken_for_a_prefix(guarded):
    assert_problem(guarded.publish("auth/host:eth0", "x", expect=None), 400, "':'")


def test_a_publish_larger_than_a_transient_channel_is_refused_for_good(guarded):
    reply = guarded.publish("auth", ["x" * 150] * 100000, priority="low", expect=None)
    assert_problem(reply, 413, "transient.*16 ?MiB")


def test_a_full_topic_names_what_holds_it(node, make_subscriber):
    node.create_topic("auth", quota="16KiB")
    node.subscribe("auth", make_subscriber(dead=True), name="siem")
    replies = (node.publish("auth", "x" * 1000, expect=None) for _ in range(100))
    assert_problem(next(reply for reply in replies if reply.status != 202), 429, '"siem"')


def test_all_that_the_json_grammar_allows_is_accepted(node, subscriber):
    node.create_topic("auth")
    node.subscribe("auth", subscriber, format="raw")
    lines = [r'{"cut":"\ud83d"}', r'{"\u0000":1}', '{"a":1e999}', "-0.0E-7", "[[],{},null]"]
    node.publish("auth", lines, NDJSON)
    subscriber.wait_for_events(len(lines))
    assert subscriber.texts == lines
