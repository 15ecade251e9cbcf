"""Nodes whose wall clocks differ, or jump."""

import pytest

from harness import PRIORITY_OF, clock, numbered, wait_for


@pytest.mark.parametrize("tier", ["durable", "persistent"])
def test_a_retention_of_zero_keeps_nothing_that_is_dated_ahead(tree, subscriber, tier):
    clock.skip_unless_possible()
    root = tree.root
    root.run("topic", "set", "auth", "--retention", "0")
    root.subscribe("auth", subscriber)
    north = tree.machine("north", root, root.run("node", "add", "north").stdout)
    its_clock = clock.Clock(north)
    north.start()
    tree.wait_until_connected(north)

    its_clock.set(3600)
    north.publish("auth", numbered(10), priority=PRIORITY_OF[tier], token=tree.sensor)
    subscriber.wait_for_events(10)
    wait_for(lambda: root.topic("auth")["tiers"][tier]["events"] == 0, lambda: root.topic("auth"))
