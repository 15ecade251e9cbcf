"""The console loses nothing that was typed, and does nothing twice.

One browser and one node serve all the steps. The browser reaches the node through a wire, which can
hold a request back or lose its answer.
"""

import contextlib
import html
import json
from urllib.parse import urlsplit

import pytest
from selenium.webdriver import Keys

from harness import Answer, wait_for
from harness.browser import Browser
from harness.platform import call, principal, text_in
from harness.wire import Wire

LONG = "w" * 63


class Console:
    def __init__(self, node, wire, browser, make_subscriber):
        self.node, self.wire, self.browser = node, wire, browser
        self.make_subscriber = make_subscriber

    def call(self, operation, expect=200, **fields):
        return call(self.node, self.node.token, operation, expect, **fields)

    def open(self, page):
        self.browser.run("location.hash = arguments[0]", f"#/{page}")

    def value(self, label):
        return self.browser.field(label).get_property("value")

    def is_busy(self):
        return self.browser.texts("button[aria-busy]")

    def press_twice(self, text, between):
        """A double click, whose first click has done its work before the second comes."""
        target = self.browser.find("button", text)
        script = """arguments[0].scrollIntoView({block: "center"});
            const {left, top} = arguments[0].getBoundingClientRect();
            return {x: left + 20, y: top + 10}"""
        self.browser.run("document.getElementById('notices').replaceChildren()")
        where = self.browser.run(script, target)
        for count in 1, 2:
            for kind in "mousePressed", "mouseReleased":
                event = {"type": kind, "button": "left", "clickCount": count, **where}
                self.browser.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)
            if count == 1:
                between()
            wait_for(lambda: not self.is_busy())

    def lose_the_answer(self, request, verb, is_done):
        self.wire.deafen(request)
        self.browser.click(verb)
        wait_for(is_done)
        self.wire.cut()
        self.browser.sees("it is not known whether this was done")
        self.wire.restore()


def keeps_untouched_secrets(console):
    browser, node = console.browser, console.node
    first, second = console.make_subscriber(), console.make_subscriber()
    first.events_in = second.events_in = lambda headers, body: []
    console.open("subscriptions")
    browser.click("New subscription")
    assert not browser.run("return scope.innerText").count("Options of this destination")
    browser.fill({"Name": "chat", "Expression": "auth/chat", "URL": f"{first.url}?key=hush"})
    browser.click("More")
    browser.click("Options of this destination")
    browser.fill({"Headers": "X-A: one\nX-B: two", "template": '{"said": "{{text}}"}'})
    assert "--" not in browser.shown()

    first.answer = 401
    browser.click("Test")
    assert "“secret” or “Headers”" in browser.sees("Give a credential", "p")
    first.answer = 200
    browser.click("Test")
    browser.sees("delivered the test event")
    assert "subscription chat" not in node.table()
    browser.submit("Create")

    browser.click("Edit", near="chat")
    browser.click("More")
    assert console.value("Headers") == "X-A: ***\nX-B: ***"
    browser.submit(
        "Save", {"Headers": "X-A: ***\nX-B: three", "URL": console.value("URL") + "&v=2"}
    )
    node.publish("auth/chat", "hello")
    post = first.wait_for_posts(3)[-1]
    assert (post.path, post.headers["X-A"], post.headers["X-B"]) == (
        "/events?key=hush&v=2",
        "one",
        "three",
    )

    # The template goes along to another host. The headers must be given again.
    browser.click("Edit", near="chat")
    browser.fill({"URL": second.url})
    browser.click("Save")
    assert browser.error_beside("URL").endswith("give again, or empty: “Headers”")
    browser.click("More")
    browser.submit("Save", {"Headers": ""})
    browser.click("Edit", near="chat")
    browser.click("Options of this destination")
    browser.submit("Save", {"template": console.value("template").replace("said", "told")})
    node.publish("auth/chat", "again")
    assert json.loads(second.wait_for_posts(1)[0].body) == {"told": "again"}
    console.call("DeleteSubscription", Name="chat", Discard="true")


def keeps_edits_through_a_conflict(console):
    browser, node = console.browser, console.node
    console.call("CreateTopic", Name="spare")
    console.open("topics")
    browser.click("Edit", near="spare")
    browser.fill({"Publishers": "mine"})
    browser.press(Keys.ESCAPE, Keys.ESCAPE)
    console.call("SetTopic", Name="spare", RetentionSeconds=7200)
    browser.click("Save")
    browser.sees("Retention was 1d, and is now 2h")
    assert (console.value("Publishers"), console.value("Retention")) == ("mine", "2h")
    browser.submit("Save")
    browser.sees("mine", "td")

    browser.click("Delete", near="spare")
    console.call("SetTopic", Name="spare", Weight=3)
    browser.click("Delete")
    browser.sees("Weight was 1, and is now 3")
    browser.submit("Delete")
    assert "topic spare" not in node.table()


def refuses_a_second_new_token(console):
    browser, node = console.browser, console.node
    console.open("principals")
    browser.click("New principal")
    browser.fill({"Name": "app"})
    console.lose_the_answer(b"CreatePrincipal", "Create", lambda: "principal app" in node.table())
    browser.click("Create")
    browser.sees("the attempt whose answer was lost")
    browser.click("New token")

    browser.find("button", "Replace")
    theirs = text_in(console.call("ReplaceToken", Name="app"), "Token")
    browser.click("Replace")
    browser.sees("Tokens was")
    call(node, theirs, "GetCaller")
    browser.submit("Replace")

    # It is shown whole, and neither Esc nor Back takes it away.
    token = console.value("Token")
    browser.press(Keys.ESCAPE, Keys.ESCAPE)
    browser.driver.back()
    browser.click("Copy")
    browser.sees("Copied", "button")
    script = "return arguments[0].scrollWidth <= arguments[0].clientWidth"
    assert browser.run(script, browser.field("Token"))
    browser.submit("Close")
    console.open("events")
    browser.field("Event").send_keys(Keys.CONTROL, "v")
    assert console.value("Event") == token
    call(node, token, "GetCaller")


def shows_the_outcome_of_slow_work(console):
    browser, receiver = console.browser, console.make_subscriber()
    console.node.subscribe("auth/slow", receiver, name="slow")
    console.open("subscriptions/slow")
    browser.click("Edit")
    browser.fill({"Condition": "text contains"})
    console.wire.freeze()
    browser.click("Save")
    assert console.is_busy() == ["Save"]
    browser.press(Keys.ESCAPE)
    browser.click("Cancel")
    console.wire.restore()
    assert "condition" in browser.error_beside("Condition")
    browser.submit("Cancel")

    console.wire.freeze()
    browser.click("Test")
    browser.sees("Waiting for the node")
    browser.submit("Close")
    console.wire.restore()
    browser.click("Show")
    browser.sees("delivered the test event")
    browser.submit("Close")


def acts_once(console):
    browser, node = console.browser, console.node
    console.press_twice("Pause", lambda: browser.find("button", "Resume"))
    assert node.subscription("slow")["state"] == "paused"
    browser.click("Rate")
    browser.submit("Save", {"At most": "10/s"})
    browser.sees("at most 10/s")

    def queued():
        return node.subscription("slow")["queued"]

    console.open("events")
    browser.fill({"Path": "auth/slow", "Event": "once"})
    console.press_twice("Publish", lambda: browser.sees("Accepted 1 event"))
    assert queued() == 1
    console.lose_the_answer(b"POST /topics", "Publish", lambda: queued() == 2)
    browser.click("Publish")
    wait_for(lambda: not console.is_busy() and "not known" not in browser.shown())
    assert queued() == 2


def drops_only_what_was_shown(console):
    browser, node = console.browser, console.node
    problem = json.dumps({"title": "x" * 400, "detail": "the real cause"})
    receiver = console.make_subscriber(answer=Answer(400, problem))
    node.subscribe("auth/bad", receiver, name="bad")
    node.publish("auth/bad", "first")
    console.open("subscriptions/bad")
    browser.click("Set refused events aside")
    browser.submit("Set aside")
    console.open("dead-letters/bad")
    browser.sees("the real cause")
    browser.click("Drop")
    browser.sees("Drop 1 dead letter of bad?")
    receiver.answer = Answer(413, "y" * 2000)
    node.publish("auth/bad", "second")
    node.wait_for_subscription("bad", dead_letters=2)
    browser.submit("Drop")
    browser.sees("Dropped 1 event")
    assert "yyy..." in browser.sees("second", "tr")


def resumes_a_tail(console):
    browser, node = console.browser, console.node
    console.open("events")
    browser.click("Listen")
    browser.sees("listening")
    node.stop()
    browser.sees("reconnecting")
    node.start()
    browser.sees("some may have been missed")
    node.publish("auth/late", "after the restart")
    browser.sees("after the restart", ".events li")


def explains_what_it_shows(console):
    browser = console.browser
    schema = '<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="a"/></schema>'
    console.call("CreateTopic", Name="typed", Schema=html.escape(schema))
    console.open("topics/typed")
    browser.sees(f"XML Schema, {len(schema)} B")
    browser.sees("Totals count from the last start")

    # An emptied field goes back to the default that it shows.
    console.call("SetTopic", Name="auth", Publishers="<Entry>app</Entry>")
    console.call("CreateSource", Name="bell", Path="auth/bell", Publisher="app")
    console.open("sources")
    browser.click("Edit", near="bell")
    browser.submit("Save", {"Publisher": ""})
    assert text_in(console.call("GetSource", Name="bell"), "Publisher") == "admin"


def has_space_for_long_names(console):
    browser, node = console.browser, console.node
    console.call("CreateTopic", Name=LONG)
    console.call("CreateSubscription", Name=LONG, Expression=LONG, Url="pull")
    console.call("AddNode", Name=LONG)
    console.call("SetNode", Name=LONG, Setting="bandwidth=10MB, 08:00-18:00=1MB, sun=0")
    browser.click("Sign out")
    browser.field("Token").send_keys(principal(node, LONG, "administrator"), Keys.ENTER)
    browser.sees("Overview", "h1")

    outside = """return [...scope.querySelectorAll('button, .button, .problem, aside p')]
        .filter((one) => one.getBoundingClientRect().right > innerWidth).map((one) => one.innerText)"""
    for width in 1100, 360:
        browser.resize(width, 700)
        for page in "overview", "topics", "subscriptions", "principals", "nodes":
            console.open(page)
            browser.sees(page.title(), "h1")
            browser.sees(LONG, "main")
            assert browser.run(outside) == [], (width, page)
            assert browser.run("return document.documentElement.scrollWidth") <= width
    assert LONG in browser.texts("aside")[0]
    console.open(f"nodes/{LONG}")
    browser.sees("10MB, 08:00-18:00=1MB, sun=0")


@pytest.mark.slow
def test_it_loses_no_work_and_does_nothing_twice(node, make_subscriber, tmp_path):
    def address():
        return urlsplit(node.url).hostname, urlsplit(node.url).port

    node.create_topic("auth")
    with (
        contextlib.closing(Wire(address)) as wire,
        contextlib.closing(Browser(tmp_path / "profile")) as browser,
    ):
        browser.sign_in(wire, node.token)
        console = Console(node, wire, browser, make_subscriber)
        keeps_untouched_secrets(console)
        keeps_edits_through_a_conflict(console)
        refuses_a_second_new_token(console)
        shows_the_outcome_of_slow_work(console)
        acts_once(console)
        drops_only_what_was_shown(console)
        resumes_a_tail(console)
        explains_what_it_shows(console)
        has_space_for_long_names(console)
        assert browser.errors() == []
