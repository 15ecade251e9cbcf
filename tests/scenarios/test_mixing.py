"""The events of several topics share a POST, as far as --mix-topics allows."""

import pytest

from harness import Answer, wait_for

TOPICS = [f"t{number:02}" for number in range(12)]
PLACES = 4


@pytest.fixture
def subscribe(to):
    """Gives a function that subscribes a new receiver to all of TOPICS, and returns it."""

    def subscribe(format="ndjson", tier="durable", **options):
        receiver = to.receiver(format)
        to.node.run("apply", "-", input=f"topics: {dict.fromkeys(TOPICS, {'tier': tier})}")
        to.node.subscribe("*//.", receiver, format=format, **options)
        return receiver

    return subscribe


def topics_in(post):
    return {event.text.split()[0] for event in post.events}


def hold_up(node, receiver, lines=("first",)):
    """Takes every place with a POST of one topic, and then publishes on the other topics."""
    receiver.hang()
    for number, topic in enumerate(TOPICS):
        node.publish(topic, [f"{topic} {line}" for line in lines])
        wait_for(lambda: receiver.held == min(number + 1, PLACES), "a POST for each place")
    node.status()  # The bus answers once it has granted all that it will.


@pytest.mark.parametrize("mix, most", [(1, 1), (3, 3), (None, len(TOPICS) - PLACES)])
def test_topics_that_wait_share_a_post_up_to_the_limit(node, subscribe, mix, most):
    receiver = subscribe(**({"mix_topics": mix} if mix else {}))
    hold_up(node, receiver)

    # A more urgent event has places of its own.
    node.publish(TOPICS[-1], "urgent", priority="high")
    wait_for(lambda: receiver.held == PLACES + 1, "the urgent POST")
    receiver.release()
    node.wait_for_subscription(delivered=len(TOPICS) + 1, queued=0)
    assert sorted(receiver.texts) == [f"{topic} first" for topic in TOPICS] + ["urgent"]
    assert max(len(topics_in(post)) for post in receiver.posts) == most
    assert {"urgent"} in map(topics_in, receiver.posts)


@pytest.mark.parametrize(
    "format, tier", [("soap", "transient"), ("splunk", "durable"), ("opensearch", "persistent")]
)
def test_each_topic_keeps_its_order_through_a_failure(node, subscribe, format, tier):
    receiver = subscribe(format, tier)
    failed = []

    def answer(post):
        if len(topics_in(post)) == 1 or failed:
            return 200
        failed.append(post)
        return 503

    receiver.answer = answer
    hold_up(node, receiver, ["0", "1"])
    for topic in TOPICS:
        node.publish(topic, f"{topic} 2")
    receiver.release()
    node.wait_for_subscription(delivered=3 * len(TOPICS), queued=0, dead_lettered=0)
    assert failed
    in_order = sorted(receiver.texts, key=lambda text: text.split()[0])
    assert in_order == [f"{topic} {number}" for topic in TOPICS for number in range(3)]


def test_a_refused_event_is_the_only_dead_letter_of_its_post(node, subscribe):
    receiver = subscribe()
    poison = f"{TOPICS[-2]} 1"
    receiver.answer = lambda post: 400 if poison in [event.text for event in post.events] else 200
    hold_up(node, receiver, ["0", "1", "2"])
    receiver.release()
    node.wait_for_subscription(delivered=3 * len(TOPICS) - 1, dead_lettered=1, queued=0)
    assert any(post.status == 400 and len(topics_in(post)) > 1 for post in receiver.posts)
    assert len(set(receiver.texts) - {poison}) == len(receiver.texts) == 3 * len(TOPICS) - 1


def test_what_waits_for_a_place_is_not_sent_once_paused_and_outlasts_a_stop(node, subscribe):
    receiver = subscribe()
    hold_up(node, receiver)
    node.run("subscription", "pause", "sub")
    receiver.release()
    node.wait_for_subscription(delivered=PLACES)
    node.stop()
    assert len(receiver.events) == PLACES
    node.start().run("subscription", "resume", "sub")
    receiver.wait_for_events(len(TOPICS))
    assert sorted(receiver.texts) == [f"{topic} first" for topic in TOPICS]


def test_a_refused_event_that_ends_its_topic_is_a_dead_letter_too(node, subscribe):
    receiver = subscribe()
    poison = f"{TOPICS[-2]} 1"
    receiver.answer = lambda post: 400 if poison in [event.text for event in post.events] else 200
    hold_up(node, receiver, ["0", "1"])
    receiver.release()
    node.wait_for_subscription(delivered=2 * len(TOPICS) - 1, dead_lettered=1, queued=0)


@pytest.mark.parametrize("answer", [Answer(429, headers={"Retry-After": 60}), Answer(410)])
def test_what_waits_for_a_place_is_not_sent_to_a_receiver_that_wants_no_more(
    node, subscribe, answer
):
    receiver = subscribe(mix_topics=3)
    receiver.answer = answer
    hold_up(node, receiver)
    receiver.release()
    receiver.wait_for_posts(PLACES)
    wait_for(lambda: node.subscription()["state"] != "healthy", "the answer to be heard")
    node.stop()
    assert len(receiver.posts) == PLACES


@pytest.mark.parametrize("limit", ["rate", "budget"])
def test_a_rate_or_a_budget_is_not_saved_up_behind_a_slow_receiver(node, subscribe, limit):
    if limit == "budget":
        node.stop()
        node.arguments = [*node.arguments, "--bandwidth", "10MB"]
        node.start()
    receiver = subscribe()
    if limit == "rate":
        node.run("subscription", "rate", "sub", "10000/s")
    hold_up(node, receiver)
    receiver.release()
    node.wait_for_subscription(delivered=len(TOPICS), queued=0)
    assert max(len(post.events) for post in receiver.posts) <= PLACES
