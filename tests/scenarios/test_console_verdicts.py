"""The console says what is so, and says the same as the client and the metrics.

One browser and one node serve all the steps. Each step removes the problems that it has made.
"""

import contextlib
import os
import re

import pytest

from harness import Answer, wait_for
from harness.browser import Browser
from harness.platform import call, principal


class Console:
    def __init__(self, node, browser, make_subscriber):
        self.node, self.browser, self.make_subscriber = node, browser, make_subscriber

    def call(self, operation, expect=200, **fields):
        return call(self.node, self.node.token, operation, expect, **fields)

    def open(self, page):
        self.browser.run("location.hash = arguments[0]", f"#/{page}")

    def agrees(self, kind, summary, level):
        """Waits for the problem in all three places. Gives what the overview shows."""

        def in_status():
            listed = self.node.status()["problems"]
            return next((p for p in listed if p["kind"] == kind and summary in p["cause"]), None)

        problem = wait_for(in_status, lambda: self.node.status()["problems"])
        assert problem["critical"] == (level == "bad")
        metric = f'signalbox_fleet_problem{{node="root",kind="{kind}"}} {1 + problem["critical"]}'
        assert metric in self.node.request("GET", "/metrics", expect=200).body.decode()
        self.open("overview")
        shown = self.browser.sees(summary, f".problem.{level}")
        assert problem["remedy"].lower() in shown.lower() and "--" not in shown
        return shown

    def confirm(self, button, near, says):
        self.browser.click(button, near=near)
        self.browser.sees(says, "p")


def counts_what_a_predecessor_owes(console):
    node, browser = console.node, console.browser
    receiver = console.make_subscriber(answer=Answer(503))
    node.subscribe("auth", receiver, name="siem")
    node.publish("auth", ["one", "two"])
    console.call("SetSubscription", Name="siem", Where="text contains x")
    shown = console.agrees("subscription", '"siem" cannot deliver, and 2 events wait', "bad")
    assert "Test" in shown and "Set refused events aside" not in shown
    assert re.search(r"^subscription .*siem.* fix its receiver", node.run("status").stdout, re.M)

    console.open("subscriptions")
    browser.sees("retrying", "tbody tr")
    assert len(browser.texts("tbody tr")) == 1
    console.confirm("Delete", "siem", "2 queued events and 0 dead letters")
    browser.click("Delete")
    browser.submit("Delete, and discard the events")


def says_why_nothing_arrives(console):
    node, browser = console.node, console.browser
    token = principal(node, "reader")
    node.create_topic("doors")
    node.run("topic", "set", "doors", "--subscribers", "reader", quick=True)
    url = console.make_subscriber().url
    call(node, token, "CreateSubscription", Name="guard", Expression="doors", Url=url)

    def fails_its_test(why):
        console.open("subscriptions/guard")
        browser.click("Test")
        assert why in browser.sees("topic", "tbody tr:last-child")
        assert "delivered the test event" not in browser.shown()
        browser.click("Close")

    node.run("topic", "set", "doors", "--subscribers", "admin", quick=True)
    console.agrees("subscription", '"guard" is denied', "bad")
    fails_its_test("not among the subscribers")

    node.publish("doors", ["a", "b", "c"])
    console.open("topics")
    console.confirm("Delete", "doors", "This deletes 3 stored events.")
    browser.submit("Delete")
    console.agrees("subscription", '"guard" lacks a topic', "bad")
    fails_its_test("does not exist")

    console.open("principals")
    console.confirm("Delete", "reader", "also deletes 1 subscription")
    browser.submit("Delete")


def names_the_limit_that_is_reached(console):
    node = console.node
    for quota, kind, fix in ("1MiB", "quota", "Change quota"), ("1GiB", "disk", "disk-limit in"):
        node.create_topic("bulk", quota=quota)
        console.call("CreateSubscription", Name="idle", Expression="bulk", Url="pull")
        size = 100_000 if kind == "quota" else 500_000
        wait_for(lambda: node.publish("bulk", os.urandom(size).hex(), expect=None).status != 202)
        assert fix in console.agrees(kind, "is short of space", "bad")
        if kind == "disk":
            assert "Change quota" not in console.browser.shown()
        console.call("DeleteSubscription", Name="idle", Discard="true")
        console.call("DeleteTopic", Name="bulk", Discard="true")


def lists_a_silent_sender(console):
    node, browser = console.node, console.browser
    node.create_topic("cameras", silent_after="1s")
    node.publish("cameras", "last words")
    console.agrees("silent", 'topic "cameras" has 1 silent sender', "warn")
    browser.click("Open the senders")
    console.confirm("Forget", "cameras", "stop watching 1 sender")
    browser.submit("Forget")


def shows_every_token_that_works(console):
    node, browser = console.node, console.browser
    first = principal(node, "cron")
    console.call("ReplaceToken", Name="cron", OverlapSeconds=3600, LifetimeSeconds=1)
    console.agrees("principal", 'principal "cron" is expired', "bad")
    browser.click("Open the principals")
    assert re.search(r"newest: expired\s+earlier \w+: expires", browser.sees("cron", "tbody tr"))
    call(node, first, "GetCaller")
    console.confirm("End earlier tokens", "cron", "This ends 1 token.")
    browser.submit("End")
    call(node, first, "GetCaller", 401)
    console.call("DeletePrincipal", Name="cron")


def names_each_tier_of_a_publish(console):
    console.node.run(
        "rule", "add", "auth", "up", "--where", "text contains x", "--priority", "high"
    )
    console.open("events")
    console.browser.fill({"Path": "auth", "Event": "x\ny", "Priority": "low"})
    console.browser.click("Publish")
    console.browser.sees("Accepted 2 events, as transient and persistent")


def keeps_the_session_while_the_node_is_away(console):
    browser = console.browser

    def block(*urls):
        browser.driver.execute_cdp_cmd("Network.enable", {})
        browser.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": urls})

    block("*/soap/platform")
    browser.driver.refresh()
    assert "Sign out" in browser.sees("Still signed in")
    block()
    browser.click("Overview")
    browser.sees("none has a problem")


def follows_a_role_and_a_revocation(console):
    node, browser = console.node, console.browser
    token = principal(node, "ann", "viewer")
    browser.sign_in(node, token)
    console.call("SetPrincipal", Name="ann", Role="plain")
    browser.sees("plain", "aside footer")
    assert "Overview" not in browser.texts("nav a")

    browser.click("Tail and publish")
    console.call("RevokeTokens", Name="ann")
    browser.sees("Signed out")

    # A kept token that is refused after a reload is forgotten too.
    browser.run("sessionStorage.setItem('signalbox-token', arguments[0])", token)
    browser.driver.refresh()
    browser.sees("Signed out")
    assert browser.run("return sessionStorage.getItem('signalbox-token')") is None


@pytest.mark.slow
def test_it_says_what_is_so(make_node, make_subscriber, tmp_path):
    node = make_node("--disk-limit", "64MiB")
    node.create_topic("auth")
    with contextlib.closing(Browser(tmp_path / "profile")) as browser:
        browser.sign_in(node, node.token)
        console = Console(node, browser, make_subscriber)
        counts_what_a_predecessor_owes(console)
        says_why_nothing_arrives(console)
        names_the_limit_that_is_reached(console)
        lists_a_silent_sender(console)
        shows_every_token_that_works(console)
        names_each_tier_of_a_publish(console)
        keeps_the_session_while_the_node_is_away(console)
        follows_a_role_and_a_revocation(console)
        assert browser.errors() == []
