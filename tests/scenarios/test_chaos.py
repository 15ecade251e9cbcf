"""A tree of five keeps every promise through kills, cuts, clock jumps, bad receivers and more.

SIGNALBOX_CHAOS_SECONDS is how long the faults go on, and SIGNALBOX_TEST_SEED chooses them. From ten
minutes on, memory, descriptors and disk must also stay flat. pytest's -rP shows the counts.
"""

import os

import pytest

from chaos import checker, flatness, schedule
from chaos.history import ACKNOWLEDGED, TIER_OF
from chaos.routing import STANDING
from chaos.run import Run
from harness import clock

SHOWN = 5  # Breaches of each promise.


@pytest.mark.slow
def test_every_promise_holds_through_seeded_faults(make_node):
    clock.skip_unless_possible()
    seed = int(os.environ.get("SIGNALBOX_TEST_SEED", 1))
    run = Run(seed, float(os.environ.get("SIGNALBOX_CHAOS_SECONDS", 45)))
    try:
        run.perform(make_node)
        breaches = checker.breaches(run.history)
        if growth := list(flatness.growth(run.samples)):
            breaches["flat"] = growth
        assert not breaches, "\n".join(
            f"{promise}, 1 of {len(texts)}: {text[:600]}"
            for promise, texts in breaches.items()
            for text in texts[:SHOWN]
        )
    except BaseException:
        print(*run.schedule(), sep="\n")
        raise
    finally:
        print(f"SIGNALBOX_TEST_SEED={seed}", *run.counts(), sep="\n")

    # Or the checker had nothing to judge.
    history = run.history
    assert {fault.kind for fault in history.faults} >= set(schedule.ALL_KINDS)
    assert {delivery.route for delivery in history.deliveries} >= set(STANDING) - {"roaming"}
    streams = {event.stream for event in history.sent if event.outcome == ACKNOWLEDGED}
    assert sum(topic in ("auth", "door") for _, topic, _ in streams) == 5 * 2 * len(TIER_OF)
    assert len({bad.route for bad in history.bad_events}) == 3
