"""A node keeps a day of its traffic, and the console charts it."""

import contextlib

from harness import wait_for
from harness.browser import Browser
from harness.clock import Clock, skip_unless_possible

HOUR = 3600


def total(periods, key):
    return sum(period[key] for period in periods)


def test_history_outlasts_a_restart_and_a_damaged_file_stops_nothing(node, subscriber):
    node.create_topic("auth")
    node.subscribe("auth", subscriber)
    node.publish("auth", ["one", "two", "three"])
    node.wait_for_subscription(delivered=3)
    assert total(node.json("history", "--subscription", "sub"), "events") == 3

    node.restart()
    node.publish("auth", "four")
    assert total(node.ask("history", "--topic", "auth"), "events") == 4
    assert 'has no topic "none"' in node.run("history", "--topic", "none", expect=1).stderr
    both = node.run("history", "--topic", "auth", "--link", "shop", expect=1)
    assert "only one" in both.stderr

    node.stop()
    saved = node.data / "history"
    saved.write_bytes(saved.read_bytes()[:-1])
    node.start()
    assert total(node.ask("history", "--topic", "auth"), "events") == 0
    assert "the charts start empty" in node.log


def test_the_morning_shift_sees_the_nights_outage(make_node, subscriber, tmp_path):
    skip_unless_possible()
    node = make_node(start=False)
    clock = Clock(node)
    node.start()
    node.create_topic("auth")
    node.subscribe("auth", subscriber)

    def history():
        return node.ask("history", "--subscription", "sub")

    clock.set(2 * HOUR)
    subscriber.answer = 503
    node.publish("auth", [f"line {n}" for n in range(40)])
    wait_for(lambda: not history()[-1]["healthy"], "the outage to be recorded")
    subscriber.answer = 200
    node.wait_for_subscription(delivered=40, state="healthy")
    clock.set(8 * HOUR)
    night = history()
    clock.kill()
    node.start()

    assert history()[: len(night) - 1] == night[:-1]
    assert total(night, "events") == 40 and night[-1]["healthy"]
    assert max(period["backlog"] for period in night if not period["healthy"]) == 40
    with contextlib.closing(Browser(tmp_path / "browser")) as browser:
        browser.sign_in(node, node.token)
        for page in "", "subscriptions/sub":
            browser.run("location.hash = arguments[0]", f"#/{page}")
            browser.sees("Not healthy from")
            browser.sees("No record from")
            assert len(browser.texts(".history rect.bad")) == 2
        browser.run("location.hash = '#/topics/auth'")
        wait_for(lambda: "40" in browser.texts(".history .peak"), "the topic's chart")
        assert not browser.errors()

    clock.set(33 * HOUR)
    assert total(history(), "events") == 0
