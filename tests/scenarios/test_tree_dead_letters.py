"""Dead letters of the uplink that are sent again."""

import pytest
from harness import wait_for


@pytest.mark.parametrize("restart", [False, True])
def test_a_full_topic_delays_no_other_and_none_is_lost_or_repeated(tree, make_subscriber, restart):
    root, subscriber = tree.root, make_subscriber()
    root.run("topic", "create", "full", "--publishers", "sensor", "--quota", "64KiB")
    region = tree.add("region", None, "--pin", "auth,full")
    shop = tree.add("shop", region, "--pin", "auth")
    root.subscribe("auth", subscriber)
    root.subscribe("full", make_subscriber(), name="paused")
    root.run("subscription", "pause", "paused")
    tree.settle()

    tree.cut(region)
    for topic in "auth", "full":
        root.run("topic", "set", topic, "--publishers", "sensor,node:elsewhere")
    region.publish("full", "x" * 2000, token=tree.sensor)
    region.wire.restore()
    region.wait_for_link(dead_letters=1, queued=0)

    root.run("topic", "set", "auth", "--publishers", "sensor")
    tree.settle()
    tree.cut(region)
    root.run("topic", "set", "auth", "--publishers", "sensor,node:elsewhere")
    shop.publish("auth", "from the shop", token=tree.sensor)
    region.wait_for_link(queued=1)
    region.publish("auth", "from the region", token=tree.sensor)
    region.wire.restore()
    region.wait_for_link(dead_letters=3, queued=0)

    # The first finds no space, the second is refused again, the third moves the root's mark.
    root.run("topic", "set", "full", "--publishers", "sensor")
    root.run("topic", "set", "auth", "--publishers", "sensor,node:region")
    tree.settle()
    wait_for(lambda: root.publish("full", "x" * 1000, expect=None).status == 429, "a full topic")
    region.run("dead-letters", "retry", "_uplink")
    region.wait_for_link(state="retrying", queued=1, dead_letters=1)
    subscriber.wait_for_events(1)

    if restart:
        region.stop()
    root.run("topic", "set", "auth", "--publishers", "sensor")
    root.run("subscription", "resume", "paused")
    if restart:
        region.start()
    region.wait_for_link(queued=0)
    region.run("dead-letters", "retry", "_uplink")
    wait_for(lambda: "from the shop" in subscriber.texts, "the event that was refused again")
    region.wait_for_link(queued=0, dead_letters=0)
    assert subscriber.texts == ["from the region", "from the shop"]


def test_those_that_the_last_release_stored_in_one_log_cross_once(tree, release, subscriber):
    root, topics = tree.root, ["auth", "door"]
    root.create_topic("door", publishers="sensor")
    root.subscribe("auth|door", subscriber)
    shop = tree.add("shop", None, "--pin", "auth,door", program=release)
    tree.settle()
    expected = [f"{topic} {number}" for number in range(2) for topic in topics]
    for count, text in enumerate(expected, 1):
        topic = text.split()[0]
        tree.cut(shop)
        root.run("topic", "set", topic, "--publishers", "sensor,node:elsewhere")
        shop.publish(topic, text, token=tree.sensor)
        shop.wire.restore()
        shop.wait_for_link(dead_letters=count, queued=0)
        root.run("topic", "set", topic, "--publishers", "sensor")
        tree.settle()

    shop.stop()
    shop.program = None
    tree.wait_until_connected(shop.start())
    shop.run("dead-letters", "retry", "_uplink")
    shop.wait_for_link(dead_letters=0, queued=0)
    root.wait_for_subscription(queued=0)
    assert sorted(subscriber.texts) == sorted(expected)
