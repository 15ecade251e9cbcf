"""No acknowledged event is lost while relays burn, sites turn to their fallbacks and sites are moved.

By default a relay burns, and then a site is moved from a burnt one. SIGNALBOX_CHAOS_SECONDS is how long
further faults begin, and SIGNALBOX_TEST_SEED chooses them. Each kind occurs in about a minute. pytest's
-rP shows the counts.
"""

import os

import pytest

from chaos import parents
from chaos.history import Delivery, Fault, History, Sent
from harness import clock

SHOWN = 5  # Breaches of each promise.


@pytest.mark.slow
def test_no_event_is_lost_with_a_relay_or_a_parent(make_node):
    clock.skip_unless_possible()
    seed = int(os.environ.get("SIGNALBOX_TEST_SEED", 1))
    run = parents.Run(seed, float(os.environ.get("SIGNALBOX_CHAOS_SECONDS", 0)))
    history = run.history
    try:
        run.perform(make_node)
    finally:
        repeats = len(history.deliveries) - len({(d.route, d.id) for d in history.deliveries})
        print(f"SIGNALBOX_TEST_SEED={seed}", *history.faults, sep="\n")
        print(
            f"{len(history.sent)} events, {len(history.deliveries)} deliveries, {repeats} repeats"
        )

    breaches = parents.breaches(history, run.stages, run.changes)
    assert not breaches, "\n".join(
        f"{promise}, 1 of {len(texts)}: {text[:600]}"
        for promise, texts in breaches.items()
        for text in texts[:SHOWN]
    )
    assert history.faults and {d.route for d in history.deliveries} == set(parents.ENDS)


@pytest.mark.parametrize(
    "origin, home, sent, again, is_allowed",
    [
        ("till", "root", 11, 14, True),
        ("depot", "shop", 11, 14, True),
        ("till", "root", 9, 14, False),  # It had been confirmed.
        ("till", "root", 13, 14, False),  # The change was over.
        ("till", "root", 11, 21, False),  # Everything had been confirmed since.
        ("shop", "shop", 11, 14, False),  # It was published there.
        ("root", "depot", 11, 14, False),  # Its way is another.
        ("root", "depot", 14, 17, True),  # The depot crashed in between.
        ("root", "depot", 17, 18, False),  # It had crashed before.
    ],
)
def test_the_checker_allows_only_the_promised_repeats(origin, home, sent, again, is_allowed):
    history = History()
    history.faults.append(Fault("kill", "depot", 15, 16))
    event = Sent(0, origin, "auth", "normal", "text", 0, b"", sent)
    arrivals = [
        (Delivery(home, "", origin, "auth", "normal", b"", t), event) for t in (sent, again)
    ]
    changes = [parents.Change("shop", since=10, end=12, until=20)]
    assert any(parents.repeated(history, arrivals, [0, 10, 20], changes)) != is_allowed
