"""Each input gives the same events, and each format hands them on as they were sent."""

import base64
import datetime
import json

import pytest
from lxml import etree

from harness import numbered, soap

BOM = b"\xef\xbb\xbf"


@pytest.fixture
def receive(node, make_subscriber):
    """receive(FORMAT) gives a subscriber to all of the topic `auth`."""
    node.create_topic("auth")

    def subscribe(format, **options):
        subscriber = make_subscriber()
        node.subscribe("auth//.", subscriber, name=format, format=format, **options)
        return subscriber

    return subscribe


@pytest.mark.parametrize("version", soap.ENVELOPE)
def test_a_notify_carries_many_messages(node, receive, version):
    subscriber = receive("soap")
    messages = [soap.message(f"auth/host{n}", f'<login n="{n}"/>') for n in range(300)]
    reply = node.notify(soap.notify(*messages, version=version), version)
    assert (reply.headers["Signalbox-Accepted"], reply.body) == ("300", b"")

    events = subscriber.wait_for_events(300)
    assert [(e.subject, e.element.get("n")) for e in events] == [
        (f"auth/host{n}", str(n)) for n in range(300)
    ]
    assert etree.fromstring(subscriber.posts[0].body).tag == f"{{{soap.ENVELOPE['1.1']}}}Envelope"


def test_topics_are_read_by_their_local_names(node, receive):
    subscriber = receive("ndjson")
    topics = ["\n  auth/ssh  ", "tns:auth/ssh", "tns:auth/unbound:ssh", "auth/ssh//."]
    messages = [soap.message(topic, "<a/>") for topic in topics]
    node.notify(soap.notify(*messages, declarations='xmlns:tns="urn:example:topics"'))
    assert [event.subject for event in subscriber.wait_for_events(4)] == ["auth/ssh"] * 4


URI_TOPICS = {
    "http://example.org/items/2026/01/05:auth": ("auth", "http://example.org/items/2026/01/05"),
    "https://example.org:8443/ns:auth/x:ssh": ("auth/ssh", "https://example.org:8443/ns"),
    "http://example.org:auth": ("auth", "http://example.org"),
    "http://example.org/ns#auth/ssh": ("auth/ssh", "http://example.org/ns"),
    "{http://example.org/ns}auth/ssh": ("auth/ssh", "http://example.org/ns"),
    "{urn:example}:auth": ("auth", "urn:example"),
    "urn:example:topics:auth/ssh": ("auth/ssh", "urn:example:topics"),
    "http://example.org:80/auth/~ssh?v=2": ("auth/_ssh_v_2", None),
    "urn:auth": ("auth", None),
}


def test_a_topic_may_start_with_a_uri(node, receive):
    as_json, in_soap = receive("ndjson"), receive("soap")
    node.notify(soap.notify(*(soap.message(topic, "<a/>") for topic in URI_TOPICS)))
    paths = [event.subject for event in as_json.wait_for_events(len(URI_TOPICS))]
    in_soap.wait_for_events(len(URI_TOPICS))
    topics = [m.find("{*}Topic") for post in in_soap.posts for m in soap.messages(post.body)]
    namespaces = [topic.nsmap.get(topic.text.partition(":")[0]) for topic in topics]
    assert list(zip(paths, namespaces)) == list(URI_TOPICS.values())


def test_a_topic_that_is_only_a_uri_takes_the_path_that_it_is_posted_to(node, receive):
    subscriber = receive("ndjson")
    topics = ["http://example.org/", "http://example.org", "http://example.org/ns#", "{urn:a}"]
    for topic in topics:
        envelope = soap.notify(soap.message(topic, "<a/>"))
        assert b"/topics/PATH" in node.post("/soap/broker", envelope, "text/xml", expect=400).body
        node.publish("auth/site1", envelope, "text/xml")
    assert [event.subject for event in subscriber.wait_for_events(4)] == ["auth/site1"] * 4


def test_a_subscriber_may_name_a_topic_by_its_uri(node, subscriber):
    node.create_topic("items")
    topic = "http://example.org/2026/01:items"
    request = (
        f'<Subscribe xmlns="{soap.WSNT}"><ConsumerReference><Address xmlns="{soap.WSA}">'
        f"{subscriber.url}</Address></ConsumerReference><Filter>"
        f'<TopicExpression Dialect="{soap.CONCRETE}">{topic}</TopicExpression></Filter></Subscribe>'
    )
    node.post("/soap/broker", soap.envelope(request), "text/xml", expect=200)
    node.notify(soap.notify(soap.message(topic, "<a/>")))
    assert subscriber.wait_for_events(1)[0].element.tag == "a"


def test_a_notify_posted_to_a_path_goes_beneath_it(node, receive):
    subscriber = receive("ndjson")
    envelope = soap.notify(soap.message("ssh/failed", "<a/>"), soap.message(None, "<b/>"))
    node.publish("auth/site1", envelope, "text/xml")
    subjects = [event.subject for event in subscriber.wait_for_events(2)]
    assert subjects == ["auth/site1/ssh/failed", "auth/site1"]


# (declarations on the envelope, payload)
NAMESPACES = {
    "inherited prefix": ('xmlns:e="urn:e"', "<e:login><e:user>mara</e:user></e:login>"),
    "prefix only in values": (
        'xmlns:q="urn:q" xmlns:r="urn:r"',
        '<shop kind="q:Retail">r:x</shop>',
    ),
    "inherited default": ('xmlns="urn:default"', "<login><user/></login>"),
    "default taken away": ('xmlns="urn:default"', '<login xmlns=""><user/></login>'),
    "no default": ("", "<login><user/></login>"),
    "prefix declared again": ('xmlns:e="urn:outer"', '<e:login xmlns:e="urn:inner"/>'),
    "prefixes that deliveries use": ('xmlns:wsa="urn:mine"', '<wsa:a xmlns:wsnt="urn:too"/>'),
    "name that needs escaping": ('xmlns:e="urn:e?a=1&amp;b=2"', "<e:login/>"),
}


@pytest.mark.parametrize("case", NAMESPACES)
def test_a_payload_keeps_the_namespaces_in_scope(node, receive, case):
    declarations, payload = NAMESPACES[case]
    raw, in_soap = receive("raw"), receive("soap")
    envelope = soap.notify(soap.message("auth", payload), declarations=declarations).encode()
    node.notify(envelope)

    sent = soap.payload(soap.messages(envelope)[0])
    soap.assert_same_xml(etree.fromstring(raw.wait_for_events(1)[0].payload), sent)
    soap.assert_same_xml(in_soap.wait_for_events(1)[0].element, sent)


def test_one_message_does_not_lend_its_namespaces_to_the_next(node, receive):
    subscriber = receive("raw")
    first = soap.message("auth", "<a/>").replace("<wsnt:Message>", '<wsnt:Message xmlns="urn:1">')
    node.notify(soap.notify(first, soap.message("auth", "<a/>")))
    tags = [etree.fromstring(event.payload).tag for event in subscriber.wait_for_events(2)]
    assert tags == ["{urn:1}a", "a"]


def test_a_payload_cut_from_an_envelope_keeps_its_bytes(node, receive):
    raw, in_soap = receive("raw"), receive("soap")
    inside = "\r\n <b  c = 'd>' /><!-- </a> --><![CDATA[<&]]>&#x41;&amp;é<?note x?><e></e></a >"
    node.notify(BOM + soap.notify(soap.message("auth", "<a>" + inside)).encode())
    assert raw.wait_for_events(1)[0].text.partition(">")[2] == inside
    assert inside.encode() in in_soap.wait_for_posts(1)[0].body


def test_three_kinds_of_credential_name_the_publisher(node, subscriber):
    token = node.create_principal("sensor")
    node.create_topic("auth", publishers="sensor")
    node.subscribe("auth", subscriber)
    basic = {"Authorization": "Basic " + base64.b64encode(f"sensor:{token}".encode()).decode()}
    message = soap.message("auth", "<a/>")

    node.publish("auth", "bearer", token=token)
    node.publish("auth", "basic", headers=basic)
    for version in soap.ENVELOPE:
        plain = soap.notify(message, version=version)
        signed = soap.notify(message, version=version, header=soap.username_token("sensor", token))
        node.notify(plain, version, token=token)
        node.notify(plain, version, headers=basic)
        node.notify(signed, version, token=None)

    assert [e.attributes["publisher"] for e in subscriber.wait_for_events(8)] == ["sensor"] * 8
    assert not any(token.encode() in post.body for post in subscriber.posts)


# (content type, body, the payloads in it)
FRAMINGS = {
    "lines": ("text/plain", b"one\r\n\n two \nthree", [b"one", b" two ", b"three"]),
    "lines after a mark": ("text/plain", BOM + b"one\n", [b"one"]),
    "a declared charset": ("text/plain; charset=ISO-8859-1", b"caf\xe9\n", ["café".encode()]),
    "JSON lines": ("application/x-ndjson", b'{"a": 1}\r\n\n[2]\n', [b'{"a": 1}', b"[2]"]),
    "a JSON document": ("application/json", BOM + b'{\n "a": 1.50\n}\n', [b'{\n "a": 1.50\n}\n']),
    "a JSON array": ("application/json", b'[{"a": 1}, {"b": [2]}]', [b'{"a": 1}', b'{"b": [2]}']),
    "an XML document": (
        "text/xml",
        BOM + b"<!-- x -->\n<a  b='1'/>\n",
        [b"<!-- x -->\n<a  b='1'/>\n"],
    ),
}


@pytest.mark.parametrize("case", FRAMINGS)
def test_framing_is_not_payload(node, receive, case):
    content_type, body, payloads = FRAMINGS[case]
    subscriber = receive("raw")
    reply = node.publish("auth", body, content_type)
    assert reply.headers["Signalbox-Accepted"] == str(len(payloads))
    assert [event.payload for event in subscriber.wait_for_events(len(payloads))] == payloads


def test_xml_in_another_encoding_arrives_as_the_same_xml(node, receive):
    raw, in_soap = receive("raw"), receive("soap")
    for encoding in ("UTF-16", "ISO-8859-1"):
        declaration = f'<?xml version="1.0" encoding="{encoding}"?>'
        envelope = soap.notify(soap.message("auth", "<a>café</a>"))
        node.publish("auth", f"{declaration}<a>café</a>".encode(encoding), "application/xml")
        node.post("/soap/broker", (declaration + envelope).encode(encoding), "text/xml")
    assert [etree.fromstring(event.text.encode()).text for event in raw.wait_for_events(4)] == [
        event.element.text for event in in_soap.wait_for_events(4)
    ]
    assert {event.element.text for event in in_soap.events} == {"café"}


@pytest.mark.parametrize("format", ["raw", "ndjson", "soap"])
def test_awkward_text_and_json_stay_as_they_were(node, receive, format):
    subscriber = receive(format)
    lines = [
        b'<a> & ]]> "q" \\',
        b"tab\tand\rreturn",
        b"nul\0esc\x1b",
        b"\xff\xfe",
        "\uffff🚪".encode(),
    ]
    document = '{\n"big": 123456789012345678901234567890,\r\n"nul": "\\u0000", "tag": "</a>"}'
    node.publish("auth", b"\n".join(lines))
    node.publish("auth", document, "application/json")

    *texts, last = subscriber.wait_for_events(len(lines) + 1)
    assert [event.payload for event in texts] == lines
    assert json.loads(last.payload) == json.loads(document)


def test_every_format_describes_an_event_alike(node, receive):
    subscribers = [receive(format) for format in ("raw", "ndjson", "soap")]
    before = datetime.datetime.now(datetime.timezone.utc)
    node.publish("auth/ssh", '{"user": "mara"}', "application/json", priority="high")
    after = datetime.datetime.now(datetime.timezone.utc)

    raw, ndjson, in_soap = (s.wait_for_events(1)[0].attributes for s in subscribers)
    for name in (
        "id",
        "source",
        "type",
        "subject",
        "time",
        "priority",
        "tier",
        "publisher",
        "sender",
    ):
        assert raw[name] == ndjson[name] == in_soap[name] != ""
    for attributes in (raw, ndjson):
        assert attributes["specversion"] == "1.0"
        assert attributes["datacontenttype"] == "application/json"
    assert ndjson["data"] == {"user": "mara"}
    assert (raw["subject"], raw["priority"], raw["tier"]) == ("auth/ssh", "high", "persistent")
    assert (raw["publisher"], raw["sender"]) == ("admin", "127.0.0.1")
    assert before <= datetime.datetime.fromisoformat(raw["time"]) <= after


def test_a_batch_is_what_is_waiting_up_to_the_limits(node, receive):
    by_count, by_size = receive("soap", batch=40), receive("ndjson")
    node.publish("auth", numbered(100))
    by_count.wait_for_events(100)
    assert [len(post.events) for post in by_count.posts] == [40, 40, 20]

    node.publish("auth", numbered(30, size=100_000))
    by_size.wait_for_events(130)
    assert max(len(post.body) for post in by_size.posts) <= 1024 * 1024
