"""What the node does about each answer that a subscriber can give, dead letters included."""

import base64

import pytest

from harness import HANG_UP, PRIORITY_OF, Answer, numbered, soap, wait_for


def soap_fault(code, version="1.1", reason="no such user"):
    headers = {"Content-Type": soap.CONTENT_TYPE[version]}
    return Answer(500, soap.fault(code, reason, version), headers)


def refusing(answer, word=b"poison"):
    """Gives that answer to any batch with the word in it."""
    return lambda post: answer if any(word in event.payload for event in post.events) else 200


def recovering(answer, oldest):
    """Gives that answer until the node begins a new round of tries, with its oldest event."""
    recovered = []

    def respond(post):
        if post.events[0].id == oldest.id:
            recovered.append(post)
        return 200 if recovered else answer

    return respond


def dead_letters(node):
    return node.json("dead-letters", "list", "sub")


@pytest.fixture
def routed(node, subscriber):
    """A node that sends the topic `auth` to the subscriber."""
    node.create_topic("auth")
    node.subscribe("auth", subscriber)
    return node


def test_any_2xx_is_a_delivery(routed, subscriber):
    for count, status in enumerate([200, 201, 202, 204], start=1):
        subscriber.answer = status
        routed.publish("auth", str(status))
        routed.wait_for_subscription(delivered=count, state="healthy")
    assert len(subscriber.posts) == 4


def test_events_are_kept_while_the_subscriber_cannot_take_them(node, make_subscriber):
    elsewhere = make_subscriber()
    answers = {
        **{f"http{s}": Answer(s, headers={"Location": elsewhere.url}) for s in (301, 302, 307)},
        **{f"http{s}": Answer(s) for s in (401, 403, 404, 408, 429, 500, 502, 503, 504)},
        "server-fault": soap_fault("Server"),
        "receiver-fault": soap_fault("Receiver", "1.2"),
        "hang-up": HANG_UP,
    }
    subscribers = {name: make_subscriber(answer=answer) for name, answer in answers.items()}
    node.create_topic("auth")
    for name, subscriber in subscribers.items():
        node.subscribe("auth", subscriber, name=name, format="soap")
    node.publish("auth", numbered(5))

    for name, subscriber in subscribers.items():
        first, second = subscriber.wait_for_posts(2)[:2]
        kept = 1 if name in ("http408", "http504") else 5  # A time-out shrinks the batch.
        assert [e.id for e in first.events[:kept]] == [e.id for e in second.events]
        status = node.wait_for_subscription(name, state="retrying", queued=5, dead_lettered=0)
        assert status["last_error"] and str(answers[name].status or "") in status["last_error"]
        subscriber.answer = recovering(answers[name], first.events[0])
        node.run("subscription", "resume", name)
    for name, subscriber in subscribers.items():
        node.wait_for_subscription(name, state="healthy", delivered=5)
        assert subscriber.texts == numbered(5)
    assert not elsewhere.posts, "a redirect was followed"


def test_a_subscriber_that_comes_back_is_found_again(routed, subscriber):
    routed.publish("auth", "before")
    routed.wait_for_subscription(delivered=1)
    subscriber.die()
    routed.publish("auth", "during")
    assert "connect" in routed.wait_for_subscription(state="retrying")["last_error"]
    subscriber.revive()
    routed.wait_for_subscription(state="healthy", delivered=2)
    assert subscriber.texts == ["before", "during"]


def test_a_post_that_is_never_answered_is_sent_again(routed, subscriber):
    routed.run("subscription", "set", "sub", "--timeout", "2s")
    subscriber.hang()
    routed.publish("auth", "event")
    wait_for(lambda: subscriber.held >= 2, "a second attempt")
    assert "timed out" in routed.subscription()["last_error"] and "silent for 2 s" in routed.log
    subscriber.release()
    routed.wait_for_subscription(state="healthy", delivered=1)
    assert len({event.id for event in subscriber.events}) == 1


def test_retries_grow_further_apart(routed, subscriber):
    subscriber.answer = 503
    routed.publish("auth", "event")
    posts = subscriber.wait_for_posts(5)
    assert posts[4].time - posts[3].time > 0.4  # Twice the first pause, whatever the jitter.


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_obeyed(routed, subscriber, status):
    subscriber.answer = (
        lambda post: 200 if subscriber.posts else Answer(status, "", {"Retry-After": 2})
    )
    routed.publish("auth", "event")
    subscriber.wait_for_posts(1)
    routed.wait_for_subscription(state="retrying")
    routed.publish("auth", "a new event does not cut it short")
    first, second = subscriber.wait_for_posts(2)[:2]
    assert second.time - first.time > 1.95


def test_resume_ends_a_back_off(routed, subscriber):
    subscriber.answer = Answer(503, headers={"Retry-After": 3600})
    routed.publish("auth", "event")
    routed.wait_for_subscription(state="retrying")
    subscriber.answer = 200
    routed.run("subscription", "resume", "sub")
    routed.wait_for_subscription(state="healthy", delivered=1)


def test_413_halves_the_batch_and_the_size_is_remembered(routed, subscriber):
    subscriber.answer = lambda post: 413 if len(post.events) > 10 else 200
    routed.publish("auth", numbered(64))
    routed.wait_for_subscription(delivered=64)
    routed.publish("auth", numbered(64, start=64))
    routed.wait_for_subscription(delivered=128, dead_lettered=0)
    assert subscriber.texts == numbered(128)
    first, second, third = (len(post.body) for post in subscriber.posts if post.status == 413)
    assert first / 3 < second <= first / 2 and second / 3 < third <= second / 2


def test_a_single_event_that_is_too_large_is_a_dead_letter(routed, subscriber):
    subscriber.answer = lambda post: 413 if len(post.body) > 5000 else 200
    routed.publish("auth", "x" * 6000)
    routed.wait_for_subscription(dead_lettered=1)
    routed.publish("auth", ["one", "y" * 6000, "two"])
    routed.wait_for_subscription(delivered=2, dead_lettered=2, queued=0)
    assert subscriber.texts == ["one", "two"]
    letters = [(letter["status"], letter["payload"]) for letter in dead_letters(routed)]
    assert letters == [(413, "x" * 6000), (413, "y" * 6000)]


REFUSALS = {
    "400": ("ndjson", Answer(400, "no such user")),
    "400 to raw": ("raw", Answer(400, "no such user")),
    "422": ("ndjson", Answer(422, "no such user")),
    "Client fault": ("soap", soap_fault("Client")),
    "Sender fault": ("soap", soap_fault("Sender", "1.2")),
}


@pytest.mark.parametrize("refusal", REFUSALS)
def test_refused_events_become_dead_letters_and_the_rest_pass(node, make_subscriber, refusal):
    format, answer = REFUSALS[refusal]
    subscriber = make_subscriber(answer=refusing(answer))
    node.create_topic("auth")
    node.subscribe("auth", subscriber, format=format)
    lines = numbered(50)
    poison = {0: "poison first", 20: "poison of a pair", 21: "poison beside it", 48: "poison late"}
    node.publish("auth", [poison.get(number, line) for number, line in enumerate(lines)])

    node.wait_for_subscription(
        delivered=46, dead_lettered=4, dead_letters=4, state="dead-lettering"
    )
    assert subscriber.texts == [line for number, line in enumerate(lines) if number not in poison]
    letters = dead_letters(node)
    assert [letter["payload"] for letter in letters] == list(poison.values())
    for letter in letters:
        assert (letter["status"], letter["path"]) == (answer.status, "auth")
        assert "no such user" in letter["reason"]


def test_a_refused_event_is_blamed_once_an_earlier_one_of_its_batch_has_passed(routed, subscriber):
    subscriber.answer = refusing(400)
    routed.publish("auth", ["good", "poison"])
    routed.wait_for_subscription(delivered=1, dead_lettered=1, queued=0)


def test_a_refused_event_alone_is_kept_until_a_later_one_passes(routed, subscriber):
    subscriber.answer = refusing(400)
    routed.publish("auth", "poison")
    subscriber.wait_for_posts(2)
    routed.wait_for_subscription(state="retrying", queued=1, dead_lettered=0)
    routed.publish("auth", "good")
    routed.wait_for_subscription(state="dead-lettering", delivered=1, dead_lettered=1, queued=0)
    assert subscriber.texts == ["good"]


def test_a_subscriber_that_refuses_everything_loses_nothing(routed, subscriber):
    subscriber.answer = Answer(400, "wrong index")
    routed.publish("auth", numbered(100))
    status = routed.wait_for_subscription(state="retrying")
    assert "wrong index" in status["last_error"]
    subscriber.wait_for_posts(len(subscriber.posts) + 2)
    assert routed.subscription()["queued"] == 100

    subscriber.answer = 200
    routed.wait_for_subscription(delivered=100, dead_letters=0)
    assert sorted(subscriber.texts) == numbered(100)


def test_410_pauses_the_subscription_until_it_is_resumed(routed, subscriber):
    subscriber.answer = 410
    routed.publish("auth", "one")
    assert "410" in routed.wait_for_subscription(state="paused")["last_error"]
    subscriber.answer = 200
    routed.publish("auth", "two")
    routed.restart()
    routed.wait_for_subscription(state="paused", queued=2)
    assert len(subscriber.posts) == 1

    routed.run("subscription", "resume", "sub")
    routed.wait_for_subscription(state="healthy", delivered=2)
    assert subscriber.texts == ["one", "two"]


def make_dead_letters(node, tier, subscriber):
    """Two of them, in a topic that keeps nothing else. Returns their listing."""
    subscriber.answer = refusing(Answer(422, "no such user"))
    node.create_topic("auth", retention="0")
    node.subscribe("auth//.", subscriber)
    node.publish("auth/ssh", b"poison\npoison \xff\ngood", priority=PRIORITY_OF[tier])
    node.wait_for_subscription(delivered=1, dead_lettered=2, dead_letters=2)
    return dead_letters(node)


def test_dead_letters_are_listed_and_sent_again_under_their_ids(each_tier, make_subscriber):
    node, tier = each_tier
    subscriber, bystander = make_subscriber(), make_subscriber()
    node.subscribe("*//.", bystander, name="bystander")
    text, binary = letters = make_dead_letters(node, tier, subscriber)
    assert (text["payload"], text["path"], text["status"]) == ("poison", "auth/ssh", 422)
    assert base64.b64decode(binary["payload_base64"]) == b"poison \xff"

    subscriber.answer = 200
    assert node.json("dead-letters", "retry", "sub")["count"] == 2
    node.wait_for_subscription(delivered=3, dead_letters=0, queued=0)
    assert subscriber.events[1:] == bystander.wait_for_events(3)[:2]
    assert [event.id for event in subscriber.events[1:]] == [letter["id"] for letter in letters]
    assert dead_letters(node) == []
    node.wait_for_subscription("bystander", delivered=3, queued=0)


def test_dead_letters_count_toward_the_quota_until_dropped(each_tier, subscriber):
    node, tier = each_tier
    make_dead_letters(node, tier, subscriber)
    wait_for(
        lambda: node.topic("auth")["tiers"][tier]["events"] == 2, "only dead letters to be left"
    )
    assert tier == "transient" or node.topic("auth")["used_bytes"] > 0

    assert node.json("dead-letters", "drop", "sub")["count"] == 2
    assert dead_letters(node) == []
    wait_for(lambda: node.topic("auth")["tiers"][tier] == {"events": 0, "bytes": 0}, "them to go")
    assert subscriber.texts == ["good"]


def test_dead_letters_survive_restarts_until_they_are_delivered(each_stored_tier, subscriber):
    node, tier = each_stored_tier
    letters = make_dead_letters(node, tier, subscriber)
    node.restart()
    assert dead_letters(node) == letters
    node.restart(kill=True)
    assert dead_letters(node) == letters

    subscriber.die()
    assert node.json("dead-letters", "retry", "sub")["count"] == 2
    node.kill()
    subscriber.answer = 200
    subscriber.revive()
    node.start()
    node.wait_for_subscription(backlog_at_start=2, delivered=2, dead_letters=0)
    assert [event.id for event in subscriber.events[1:]] == [letter["id"] for letter in letters]
    assert dead_letters(node.restart()) == []


def test_dropped_dead_letters_stay_dropped_after_a_kill(each_stored_tier, subscriber):
    node, tier = each_stored_tier
    make_dead_letters(node, tier, subscriber)
    node.restart()
    node.run("dead-letters", "drop", "sub")
    node.restart(kill=True)
    node.wait_for_subscription(backlog_at_start=0, dead_letters=0)


def test_an_operator_can_bury_a_stretch_too_long_to_blame(routed, subscriber):
    subscriber.answer = refusing(400)
    routed.publish("auth", ["poison"] * 300 + ["good"])
    wait_for(lambda: "dead-letters bury" in routed.subscription()["last_error"], "the advice")
    routed.run("dead-letters", "bury", "sub")
    routed.wait_for_subscription(delivered=1, dead_letters=300, queued=0)

    # Once an event has passed, refusals are doubted again.
    routed.publish("auth", "poison")
    wait_for(lambda: "kept until" in routed.subscription()["last_error"], "the event to be kept")
    routed.wait_for_subscription(dead_letters=300, queued=1)
