"""The console's card for a subscription's replay, in a real browser."""

import pytest

import test_console

browser = test_console.browser


@pytest.mark.slow
def test_a_replay_is_begun_followed_and_cancelled(tree, subscriber, browser):
    root, shop = tree.root, tree.add("shop")
    root.publish("auth", "old")
    root.subscribe("auth", subscriber)
    shop.kill()
    browser.sign_in(root, root.token)
    browser.click("Subscriptions")
    browser.click("sub")
    browser.click("Replay")
    browser.submit("Replay", {"Since": "1h"})
    assert "shop" in browser.sees("waiting", "[data-key=Replay] dd")
    assert subscriber.texts == ["old"]
    browser.click("Cancel replay")
    browser.sees("cancelled", "[data-key=Replay] dd")
