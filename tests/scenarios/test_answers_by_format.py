"""Every format obeys the table of answers, and survives receivers that behave badly."""

import json
import re

import pytest

from harness import HANG_UP, Answer, numbered, soap, wait_for
from harness.node import flags
from harness.subscriber import ENDLESS


def once(answer):
    answers = iter([answer])
    return lambda post: next(answers, 200)


def holds(post, word):
    return any(word in event.payload for event in post.events)


def tell(receivers, make_answer):
    for receiver in receivers:
        receiver.answer = make_answer()


def test_what_blames_the_receiver_keeps_the_events(to):
    receivers, elsewhere = to.add_every_format(), to.receiver()
    answers = [HANG_UP, Answer(302, headers={"Location": elsewhere.url})]
    answers += [Answer(status) for status in (401, 403, 404, 408, 429, 500, 503)]
    answers += [Answer(429, headers={"Retry-After": 1})]
    for number, answer in enumerate(answers):
        tell(receivers, lambda: once(answer))
        to.node.publish("auth", numbered(1, start=number))
        for receiver in receivers:
            receiver.wait_for_events(number + 1)
            failed, passed = receiver.posts[-2:]
            assert (failed.status, failed.events[0].id) == (answer.status, passed.events[0].id)
            assert passed.time - failed.time > 0.95 * answer.headers.get("Retry-After", 0)
    to.wait_for_all(delivered=len(answers))

    for receiver in receivers:
        receiver.die()
    to.node.publish("auth", numbered(1, start=len(answers)))
    to.wait_for_all(state="retrying", queued=1)
    tell(receivers, lambda: 202)
    for receiver in receivers:
        receiver.revive()
    to.wait_for_all(state="healthy", queued=0, dead_lettered=0, dropped=0)
    assert all(receiver.texts == numbered(len(answers) + 1) for receiver in receivers)
    assert not elsewhere.posts


def test_what_blames_an_event_makes_a_dead_letter_of_it_alone(to):
    receivers = to.add_every_format()
    fault = Answer(500, soap.fault("Client", "no", "1.1"), {"Content-Type": "text/xml"})
    for turn, answer in enumerate([Answer(400), Answer(422), fault, Answer(413)], start=1):
        tell(receivers, lambda: lambda post: answer if holds(post, b"poison") else 200)
        to.node.publish("auth", ["one", "two", "poison", "three"])
        to.wait_for_all(delivered=3 * turn, dead_lettered=turn, queued=0)
    for name, receiver in to.receivers.items():
        assert receiver.texts == ["one", "two", "three"] * 4
        letters = to.node.json("dead-letters", "list", name)
        assert [(letter["status"], letter["payload"]) for letter in letters] == [
            (status, "poison") for status in (400, 422, 500, 413)
        ]


@pytest.mark.parametrize("format, version", [("soap", "1.1"), ("soap", "1.2"), ("raw", "1.1")])
def test_a_soap_fault_is_no_success_whatever_its_status(to, format, version):
    def fault(code):
        return Answer(200, soap.fault(code, "it is broken", version), {"Content-Type": "text/xml"})

    receivers_fault, senders_fault = map(
        fault, ["Server", "Client"] if version == "1.1" else ["Receiver", "Sender"]
    )
    receiver = to.add(format)
    receiver.answer = receivers_fault
    to.node.publish("auth", ["one", "poison", "two"])
    status = to.node.wait_for_subscription(state="retrying", queued=3, delivered=0)
    assert "HTTP 200: it is broken" in status["last_error"]
    assert to.test(expect=1)["steps"]["answer"] == "it is broken"

    success = Answer(200, soap.envelope("<Stored>no Fault</Stored>"), {"Content-Type": "text/xml"})
    receiver.answer = lambda post: senders_fault if holds(post, b"poison") else success
    to.node.wait_for_subscription(queued=0, delivered=2, dead_lettered=1)
    assert [one["payload"] for one in to.node.json("dead-letters", "list", "sub")] == ["poison"]


def test_a_soap_fault_that_is_malformed_or_too_long_to_read_is_no_success(to):
    def envelope(body, header=""):
        start = '<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/">'
        return f"{start}<s:Header>{header}</s:Header><s:Body>{body}</s:Body></s:Envelope>"

    def fault(reason="broken", detail=""):
        code = "<faultcode>s:Server</faultcode>"
        return f"<s:Fault>{code}<faultstring>{reason}</faultstring>{detail}</s:Fault>"

    long = f"<detail>{'at Handler.run ' * 5000}</detail>"
    failures = {
        "long": (envelope(fault(detail=long)).encode(), "broken"),
        "wide": (envelope(fault(detail=long)).encode("utf-16"), "broken"),
        "ampersand": (envelope(fault("broken & gone")).encode(), "broken & gone"),
        "latin": (envelope(fault("broken caf\xe9")).encode("latin-1"), "broken caf"),
        "warning": (f"<b>Warning</b>: line 3\n{envelope(fault())}".encode(), "broken"),
        "prefix": (envelope(fault()).replace("xmlns:s", "xmlns:t").encode(), "broken"),
        "header": (envelope(fault(), header=long).encode(), "ends before its Body"),
    }
    successes = {
        "stored": envelope(f"<!-- <Fault> --><Stored>a & b{long}</Stored>").encode(),
        "echo": json.dumps({"got": envelope(fault())}).encode(),
    }
    for name, (body, _) in failures.items():
        to.add("soap", name).answer = Answer(200, body)
    for name, body in successes.items():
        to.add("soap", name).answer = Answer(200, body)
    to.node.publish("auth", "one")
    for name, (_, words) in failures.items():
        status = to.node.wait_for_subscription(name, state="retrying", queued=1, delivered=0)
        assert words in status["last_error"]
    for name in successes:
        to.node.wait_for_subscription(name, delivered=1)


def test_413_halves_the_batch_410_pauses_and_refusing_everything_loses_nothing(to):
    receivers = to.add_every_format()
    tell(receivers, lambda: lambda post: 413 if len(post.events) > 5 else 200)
    for total in (16, 32):
        to.node.publish("auth", numbered(16, start=total - 16))
        to.wait_for_all(delivered=total)
    for receiver in receivers:
        assert receiver.texts == numbered(32)
        too_large = [post for post in receiver.posts if post.status == 413]
        assert not any(holds(post, numbered(32)[16].encode()) for post in too_large)

    tell(receivers, lambda: 400)
    to.node.publish("auth", numbered(8, start=32))
    to.wait_for_all(state="retrying", queued=8)
    tell(receivers, lambda: 410)
    to.wait_for_all(state="paused", queued=8)
    tell(receivers, lambda: 200)
    for name in to.receivers:
        to.node.run("subscription", "resume", name)
    to.wait_for_all(delivered=40, dead_lettered=0)


def test_a_receiver_that_accepts_and_never_answers_times_out(to):
    receivers = to.add_every_format(timeout="1s")
    for receiver in receivers:
        receiver.hang()
    to.add(name="late", timeout="1s").delay = 6  # libcurl alone would wait longer than this.
    to.node.publish("auth", "event")
    wait_for(lambda: all(receiver.held >= 2 for receiver in receivers), "a second attempt")
    assert all("timed out" in s["last_error"] for s in to.wait_for_all(state="retrying", queued=1))
    to.node.run("subscription", "delete", "late", "--discard")
    for receiver in receivers:
        receiver.release()
    to.wait_for_all(state="healthy", delivered=1, queued=0)
    assert all(len({event.id for event in receiver.events}) == 1 for receiver in receivers)


def test_an_endless_body_is_not_read_to_its_end(to):
    receivers = to.add_every_format()
    for number, status in enumerate((503, 200), start=1):
        tell(receivers, lambda: once(Answer(status, ENDLESS)))
        to.node.publish("auth", str(status))
        to.wait_for_all(delivered=number, queued=0)
    for name, receiver in to.receivers.items():
        assert (receiver.texts, receiver.outlasted) == (["503", "200"], 0)
        assert len(receiver.posts) == (4 if name in ("splunk", "opensearch") else 3), name


def test_a_connection_that_is_closed_just_as_it_is_reused_loses_nothing(to):
    receivers = to.add_every_format()
    tell(receivers, lambda: lambda post: HANG_UP if post.reused else 200)
    for number in range(4):
        to.node.publish("auth", numbered(1, start=number))
        for receiver in receivers:
            receiver.wait_for_events(number + 1)
    statuses = to.wait_for_all(delivered=4, queued=0, state="healthy")
    assert [status["last_error"] for status in statuses] == [""] * len(receivers)
    for receiver in receivers:
        assert receiver.texts == numbered(4) and any(post.reused for post in receiver.posts)


def refuse_poison(receiver):
    """In the receiver's own way, if it has one."""
    if hasattr(receiver, "code_for"):
        receiver.code_for = lambda event: 6 if event.text == "poison" else 0
    elif hasattr(receiver, "error_for"):
        errors = {"poison": (400, "mapper_parsing_exception")}
        receiver.error_for = lambda event: errors.get(event.text)
    else:
        receiver.answer = lambda post: 400 if holds(post, b"poison") else 200


def test_a_bad_event_as_the_only_one_is_kept_until_another_passes(to):
    for receiver in to.add_every_format():
        refuse_poison(receiver)
    to.node.publish("auth", "poison")
    to.wait_for_all(state="retrying", dead_lettered=0, queued=1)
    to.node.publish("auth", "good")
    to.wait_for_all(state="dead-lettering", delivered=1, dead_lettered=1, queued=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "format, count",
    [(format, 10_000) for format in ("ndjson", "soap", "cloudevents", "splunk", "opensearch")]
    + [("raw", 200), ("template", 200)],  # These have no batch to search.
)
def test_a_bad_event_as_the_first_of_many_holds_up_none(to, format, count):
    receiver = to.add(format, batch=10_000)
    refuse_poison(receiver)
    to.node.publish("auth", ["poison"] + numbered(count - 1))
    receiver.wait_for_events(count - 1)
    to.wait_for_all(delivered=count - 1, dead_lettered=1, queued=0)
    assert receiver.texts == numbered(count - 1)


def test_a_token_that_expires_is_replaced_with_no_dead_letter_and_is_never_shown(to):
    valid = {"token": "old-secret-1"}
    template = to.file("t.json", '{"id": "{{id}}", "text": "{{text}}", "key": "{{secret}}"}')

    def credentials(format, token):
        if format in ("splunk", "opensearch", "template"):
            return {"secret_file": to.file("secret", f"{token}\r\n")}
        return {"header_file": to.file("headers", f"Authorization: Bearer {token}\n")}

    def check(post):
        shown = post.headers["Authorization"] or post.events[0].attributes["key"]
        if shown.split()[-1] == valid["token"]:
            return 200
        if shown.startswith("Splunk "):  # A 400, as for a bad event.
            return Answer(400, json.dumps({"text": f"Token disabled: {shown}", "code": 22}))
        return Answer(401, f"{shown} has expired")

    for format in ("ndjson", "soap", "raw", "cloudevents", "splunk", "opensearch", "template"):
        options = {"template_file": template} if format == "template" else {}
        to.add(format, format, **options, **credentials(format, valid["token"])).answer = check
    to.node.publish("auth", numbered(2))
    to.wait_for_all(delivered=2)
    valid["token"] = "new-secret-2"
    to.node.publish("auth", numbered(8, start=2))
    assert all("***" in s["last_error"] for s in to.wait_for_all(state="retrying", queued=8))

    said = to.node.run("subscription", "test", "splunk", expect=1)
    assert "--secret-file" in said.stderr
    said = said.stdout + said.stderr + to.node.run("subscription", "list", "--json").stdout
    for format in to.receivers:
        change = flags(credentials(format, valid["token"]))
        said += to.node.run("subscription", "set", format, *change, "--json").stdout
    to.wait_for_all(state="healthy", delivered=10, dead_lettered=0)
    assert all(receiver.texts == numbered(10) for receiver in to.receivers.values())
    assert not re.search("(old|new)-secret", said + to.node.log)
