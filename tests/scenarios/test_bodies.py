"""However a body was saved, compressed or cut up on its way, it gives the same events."""

import codecs
import gzip
import json

import pytest
from lxml import etree

from harness import soap

MIB = 1024 * 1024
GZIP = {"Content-Encoding": "gzip"}
NDJSON, BATCH = "application/x-ndjson", "application/cloudevents-batch+json"
VALUES = [{"user": "zoë", "nul": "\0"}, {"big": 10**30}]
CONTEXT = {"specversion": "1.0", "id": "1", "source": "/", "type": "t"}
CLOUDEVENTS = [{**CONTEXT, "data": value} for value in VALUES]
NOTIFY = soap.notify(soap.message("auth", "<a>zoë</a>"))


def dumps(value, **options):
    return json.dumps(value, ensure_ascii=False, **options)


def text_in(payload):
    return etree.fromstring(payload).text


# (content type, the clean body, how to read a payload, what they hold)
SAMPLES = {
    "text": ("text/plain", "zoë\nmara\n", bytes.decode, ["zoë", "mara"]),
    "lines": (NDJSON, "".join(dumps(v) + "\n" for v in VALUES), json.loads, VALUES),
    "pretty": (NDJSON, "".join(dumps(v, indent=2) + "\n" for v in VALUES), json.loads, VALUES),
    "array": ("application/json", dumps(VALUES, indent=2) + "\n", json.loads, VALUES),
    "batch": (BATCH, dumps(CLOUDEVENTS, indent=2), json.loads, VALUES),
    "xml": ("application/xml", '<?xml version="1.0"?>\n<a>zoë</a>\n', text_in, ["zoë"]),
    "notify": ("text/xml", f'<?xml version="1.0"?>\n{NOTIFY}\n', text_in, ["zoë"]),
}


def as_saved(text):
    """Gives (what follows the media type, body)."""
    for variant in (
        text.replace("\n", "\r\n"),
        text.replace("\n", "\r"),
        "\r\n" + text.replace("\n", "\n \n"),
        text.rstrip(),
    ):
        yield "", variant.encode()
        yield "", variant.encode("utf-16")
    yield "", text.encode("utf-8-sig")
    yield "", codecs.BOM_UTF16_BE + text.encode("utf-16-be")
    yield "; charset=utf-8", text.encode("utf-16")
    yield "; charset=iso-8859-1", text.encode("utf-8-sig")
    yield '; Charset="ISO-8859-1"', text.encode("latin-1")
    yield ";charset=utf-16", text.encode("utf-16-le")
    yield ";charset=utf-16", text.encode("utf-16-be")


@pytest.fixture
def raw(node, subscriber):
    node.create_topic("auth")
    node.subscribe("auth//.", subscriber, format="raw")
    return subscriber


def test_each_way_of_saving_and_sending_gives_the_same_events(node, raw):
    for name, (content_type, text, read, wanted) in SAMPLES.items():
        before, whole = len(raw.events), text.encode()
        requests = [(content_type.upper() + more, body, {}) for more, body in as_saved(text)] + [
            (content_type, gzip.compress(whole), GZIP),
            (content_type, gzip.compress(whole[:3]) + gzip.compress(whole[3:]), GZIP),
            (content_type, (bytes([byte]) for byte in whole), {}),
            (content_type, iter([gzip.compress(whole)]), {"Content-Encoding": "X-GZip"}),
        ]
        for sent_type, body, headers in requests:
            node.publish("auth", body, sent_type, headers=headers)
        events = raw.wait_for_events(before + len(requests) * len(wanted))[before:]
        assert [read(event.payload) for event in events] == wanted * len(requests), name


def test_the_byte_order_mark_of_utf32_is_not_taken_for_that_of_utf16(node, raw):
    little, big = ("\ufeffcafé\n".encode(order) for order in ("utf-32-le", "utf-32-be"))
    for content_type in "text/plain; charset=utf-32", "text/plain":
        for body in little, big:
            node.publish("auth", body, content_type)
    assert [event.payload for event in raw.wait_for_events(4)] == ["café".encode()] * 4


def test_stray_bytes_are_kept_unless_a_charset_says_what_they_are(node, raw):
    for content_type in ("text/plain", "text/plain; charset=utf-8", "text/plain; charset=us-ascii"):
        node.publish("auth", b"caf\xe9\0\n", content_type)
    assert [event.payload for event in raw.wait_for_events(3)] == [b"caf\xe9\0"] * 3


def test_a_gzipped_notify_may_carry_its_credential_either_way(node, raw):
    credential = soap.username_token("admin", node.token)
    signed = soap.notify(soap.message("auth", "<a/>"), header=credential)
    node.notify(gzip.compress(NOTIFY.encode()), headers=GZIP)
    node.notify(gzip.compress(signed.encode()), headers=GZIP, token=None)
    assert [text_in(event.payload) for event in raw.wait_for_events(2)] == ["zoë", None]


def test_a_body_may_inflate_to_the_limit_and_no_further(node, raw):
    member = gzip.compress(b" " * (MIB - 1) + b"\n")
    node.publish("auth", member * 15 + gzip.compress(b"\n" * (MIB - 1) + b"x"), headers=GZIP)
    for body in (member * 16 + gzip.compress(b"x"), member * 2000):
        assert b"16 MiB" in node.publish("auth", body, headers=GZIP, expect=413).body
    node.notify(member * 17, headers=GZIP, expect=413)


def test_an_unauthenticated_caller_with_a_header_is_refused_before_its_body_is_inflated(node):
    # Had the envelope been read, the refusal would be a fault.
    body = gzip.compress(NOTIFY.encode())
    reply = node.publish("auth", body, "text/xml", headers=GZIP, token="wrong", expect=401)
    assert reply.headers.get_content_type() == "application/problem+json"


def test_a_refusal_names_the_line_or_says_what_to_send(node):
    node.create_topic("auth")
    text, packed = "text/plain", gzip.compress(b"one\n")
    for content_type, body, headers, status, words in [
        ("application/x-www-form-urlencoded", "x", {}, 415, "text/plain"),
        (text, "one\ntwo\n".encode("utf-16-le"), {}, 400, "charset=utf-16"),
        (text + "; charset=shift_jis", b"one\ntwo\n\xff\n", {}, 400, "line 3: "),
        (text, packed, {}, 415, "Content-Encoding: gzip"),
        (text, "one", GZIP, 400, "says gzip"),
        (text, packed[:-1], GZIP, 400, "cut short"),
        (text, packed + b"and more", GZIP, 400, "says gzip"),
        (text, "one", {"Content-Encoding": "br"}, 415, "send gzip"),
        (text, None, {"Transfer-Encoding": "gzip, chunked"}, 415, "use chunked"),
        ("application/json", "{}\n{}\n", {}, 400, NDJSON),
        (NDJSON, '{}\r\r{"a":\r{}\r{}\r', {}, 400, "line 3: "),
        (NDJSON, '{}\n{\n "a": 1,\n "b": x\n}\n', {}, 400, "line 4: "),
        (NDJSON, '{\n "a": 1\n} {}\n', {}, 400, "line 3: "),
    ]:
        reply = node.publish("auth", body, content_type, headers=headers, expect=status)
        assert words in json.loads(reply.body)["detail"]
    assert node.topic("auth")["accepted"] == 0
