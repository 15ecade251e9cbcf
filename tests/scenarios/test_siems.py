"""Splunk's collector and _bulk, on mocks."""

import base64
import datetime
import json

import pytest

from harness import Answer, numbered, wait_for

JSON, XML = "application/json", "application/xml"


def accepted_at(text):
    return datetime.datetime.fromisoformat(text).timestamp()


def test_splunk_gets_its_fields_fixed_or_from_the_event(to):
    splunk = to.receiver("splunk")
    options = {
        "format": "splunk",
        "secret_file": to.file("token", "\ufeffhec-token\r\n"),
        "index": "sec_{{topic}}",
        "sourcetype": "{{json.event_type or 'other'}}",
        "host": "{{json.src.ip or xml.Computer}}",
        "time": "{{json.timestamp}}",
    }
    to.subscribe(splunk.url.removesuffix("events"), **options)
    alert = {"timestamp": "2026-01-31T09:00:00.25+0100", "event_type": "alert", "src": {"ip": "a"}}
    to.node.publish("auth/ids", json.dumps(alert, indent=2), JSON)
    to.node.publish("auth/ids", '{"timestamp": 1700000000.5}', JSON)
    to.node.publish("auth/win", "<Event><Computer>dc1</Computer></Event>", XML)
    to.node.publish("auth", b"stray \xff")

    first, second, xml, text = (event.attributes for event in splunk.wait_for_events(4))
    assert splunk.posts[0].path == "/services/collector/event"
    assert splunk.posts[0].headers["Authorization"] == "Splunk hec-token"
    names = ("index", "sourcetype", "source", "host", "time", "event")
    assert [first[n] for n in names] == ["sec_auth", "alert", "auth/ids", "a", 1769846400.25, alert]
    assert (second["time"], second["sourcetype"]) == (1700000000.5, "other")
    assert (xml["host"], xml["event"]) == ("dc1", "<Event><Computer>dc1</Computer></Event>")
    assert (text["host"], text["event"]) == ("127.0.0.1", r"stray \xff")
    assert text["time"] == pytest.approx(accepted_at(text["fields"]["signalbox_time"]), abs=1e-5)


def test_splunks_codes_blame_an_event_or_the_set_up_and_nothing_goes_twice(to):
    splunk = to.add("splunk", index="{{json.index or 'main'}}")
    splunk.code_for = lambda event: int(event.text[5:]) if event.text.startswith("code ") else 0
    lines = ["code 6", "a", "b", "code 12", "code 13", "c", "code 15"]
    to.node.publish("auth", lines)
    to.wait_for_all(delivered=3, dead_lettered=4, queued=0)
    letters = to.node.json("dead-letters", "list", "sub")
    assert [letter["payload"] for letter in letters] == [x for x in lines if len(x) > 1]
    assert letters[0]["reason"] == "Invalid data format (code 6)"

    splunk.code_for = lambda event: 7 if event.attributes["index"] == "new" else 0
    to.node.publish("auth", ['"d"', '"e"', '{"index": "new"}', '"f"'], "application/x-ndjson")
    (status,) = to.wait_for_all(state="retrying", delivered=5, queued=2)
    assert "set-up is at fault" in status["last_error"]
    assert "Incorrect index" in status["last_error"]
    splunk.wait_for_posts(len(splunk.posts) + 1)

    for code in (10, 21, 22):
        splunk.answer = Answer(400, json.dumps({"text": "No", "code": code}))
        to.node.run("subscription", "resume", "sub")
        wait_for(lambda: f"(code {code})" in to.node.subscription()["last_error"], "that code")
    splunk.answer = Answer(200, "<html>Sign in</html>", {"Content-Type": "text/html"})
    assert "/services/collector" in to.test(expect=1)["advice"]
    splunk.events = [event for event in splunk.events if len(event.text) == 1]

    splunk.code_for = lambda event: 0
    splunk.answer = 200
    to.node.run("subscription", "resume", "sub")
    to.wait_for_all(delivered=7, dead_lettered=4, queued=0)
    assert splunk.texts == [*"abcde", '{"index": "new"}', "f"]


def test_bulk_items_are_settled_one_by_one(to):
    bulk = to.add("opensearch", secret_file=to.file("secret", "shipper:pass word\n"))
    errors = {
        "bad": (400, "document_parsing_exception"),
        "doubtful": (400, "illegal_argument_exception"),
        "busy": (429, "rejected_execution_exception"),
    }
    bulk.error_for = lambda event: errors.get(event.text)
    to.node.publish("auth", ["a", "bad", "b", "doubtful", "c", "busy", "d", "bad"])
    (status,) = to.wait_for_all(state="retrying", delivered=3, dead_lettered=2, queued=3)
    assert "HTTP 429: rejected_execution_exception" in status["last_error"]
    del errors["busy"]
    to.wait_for_all(state="dead-lettering", delivered=5, dead_lettered=3, queued=0)
    assert sorted(bulk.texts) == ["a", "b", "busy", "c", "d"]
    assert base64.b64decode(bulk.posts[0].headers["Authorization"][6:]) == b"shipper:pass word"

    # An error that could be either's is the set-up's if every event gets it.
    bulk.error_for = lambda event: errors["doubtful"]
    to.node.publish("auth", numbered(10))
    to.wait_for_all(state="retrying", queued=10, dead_lettered=3)
    for body in ("<html>", '{"acknowledged": true}', '{"errors": true, "items": []}'):
        bulk.answer = Answer(200, body)
        for _ in range(2):  # The first may have had the earlier answer.
            count = len(bulk.posts)
            to.node.run("subscription", "resume", "sub")
            bulk.wait_for_posts(count + 1)
    to.wait_for_all(state="retrying", queued=10, dead_lettered=3)


@pytest.mark.parametrize(
    "format, bodies",
    [
        ("splunk", ["OK", "{}", '{"code": 0, "msg": "ok"}', '{"text": "Busy", "code": 9}']),
        ("opensearch", ["OK", '{"errors": false}', '{"errors": false, "items": []}']),
    ],
)
def test_a_200_that_is_not_the_receivers_own_success_keeps_the_events(to, format, bodies):
    web_server = to.receiver()
    web_server.events_in = lambda headers, body: []
    to.subscribe(web_server.url, format=format)
    for body in ["", *bodies]:
        web_server.answer = Answer(200, body)
        assert to.test(expect=1)["advice"], body
    to.node.publish("auth", numbered(3))
    (status,) = to.wait_for_all(state="retrying", delivered=0, dead_lettered=0, queued=3)
    assert "set-up is at fault" in status["last_error"]

    real = to.receiver(format)
    to.node.run("subscription", "set", "sub", real.url)
    to.wait_for_all(delivered=3, queued=0)
    assert real.texts == numbered(3)


def test_splunks_warning_of_a_filling_queue_is_a_success(to):
    splunk = to.add("splunk")
    for count, code in enumerate((24, 25), start=1):
        splunk.answer = Answer(200, json.dumps({"text": "Nearly full", "code": code}))
        to.node.publish("auth", str(code))
        to.wait_for_all(delivered=count, queued=0)
    assert splunk.texts == ["24", "25"]


def test_an_event_in_elasticsearchs_failure_store_is_a_dead_letter(to):
    bulk = to.add("opensearch")
    bulk.error_for = lambda event: (201, "failure_store") if event.text == "bad" else None
    to.node.publish("auth", ["a", "bad", "b"])
    to.wait_for_all(delivered=2, dead_lettered=1, queued=0)
    (letter,) = to.node.json("dead-letters", "list", "sub")
    assert letter["payload"] == "bad" and "failure store" in letter["reason"]
    assert bulk.texts == ["a", "b"]
