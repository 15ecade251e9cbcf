"""The console's page of searches, in a real browser."""

import json

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

import test_console
from harness import wait_for
from harness.platform import call
from test_console import MARKUP

browser = test_console.browser


@pytest.mark.slow
def test_a_search_is_narrowed_by_dragging_and_downloaded(node, browser, tmp_path):
    node.create_topic("auth")
    for hour, lines in (10, ["first"]), (11, [MARKUP, "größe"]), (12, ["x"] * 300), (13, ["last"]):
        parts = {"Signalbox-Occurred": f"2020-02-03T{hour}:30:00Z", "Signalbox-Fields": '{"a":7}'}
        node.publish("auth/ssh", lines, headers=parts)
    browser.sign_in(node, node.token)
    browser.click("Search")
    browser.fill({"Since": "yesterday", "Until": "2020-02-03T14:00Z", "Go by": "occurred"})
    browser.find("button", "Search").click()
    assert "yesterday" in browser.error_beside("Since")
    browser.fill({"Since": "2020-02-03T00:00Z"})
    browser.find("button", "Search").click()
    assert browser.sees("304 events; the oldest 200", "[role=status]").startswith("complete")
    assert len(browser.texts(".events li")) == 200

    first, second, *_ = browser.driver.find_elements(By.CSS_SELECTOR, ".histogram [role=button]")
    ActionChains(browser.driver, duration=0).drag_and_drop(first, second).perform()
    browser.sees("3 events", "[role=status]")
    assert browser.field("Until").get_property("value") == "2020-02-03T11:35:00.000Z"
    assert browser.texts(".event > pre") == ["first", MARKUP, "größe"]
    browser.click("Fields", near="first")
    assert '{"a":7}' in browser.sees("urn:signalbox:node:root", ".event details")

    saving = {"behavior": "allow", "downloadPath": str(tmp_path)}
    browser.driver.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
    browser.click("Download")
    wait_for((tmp_path / "events.ndjson").exists)
    lines = (tmp_path / "events.ndjson").read_text().splitlines()
    assert [json.loads(line)["data"] for line in lines] == ["first", MARKUP, "größe"]

    browser.click("More")
    browser.fill({"Count by": "origin"})
    browser.find("button", "Search").click()
    assert browser.sees("root", "tr").split() == ["root", "3"]

    node.run("node", "add", "shop")
    browser.find("button", "Search").click()
    browser.sees("Node shop did not answer", "[role=alert]")
    browser.sees("incomplete", "[role=status]")

    # Many such nodes do not push the answer off the page. What is unfolded outlasts a redraw.
    for number in range(7):
        call(node, node.token, "AddNode", Name=f"site{number}")
    browser.find("button", "Search").click()
    browser.sees("and 3 more", "[role=alert]")
    for page in "Audit trail", "Senders":
        browser.click(page)
        browser.sees(page, "h1")
        assert browser.sees("and 3 more", "[role=alert]").count("Node ") == 5
    browser.click("and 3 more")
    call(node, node.token, "AddNode", Name="site7")
    assert browser.sees("and 4 more", "[role=alert]").count("Node ") == 9
