"""The faults of a run, which follow from its seed alone.

They come in rounds. Those of a round overlap, and the next round begins as soon as the last has
been undone, while the nodes are still recovering. Kinds are dealt from a shuffled deck, so each
has occurred once the first deck is used up. The background's faults go on beside the rounds.
"""

import dataclasses
import itertools
import random

from .cluster import NODES, PARENT_OF, SURVIVOR
from .routing import FLAKY, NEIGHBOURS_HOME, STANDING

MORTAL = [node for node in NODES if node != SURVIVOR]
CHILDREN = list(PARENT_OF)

# For each kind: its possible targets, and what of the target it needs to itself.
KINDS = {
    "kill": (MORTAL, ["process"]),
    "restart": (MORTAL, ["process"]),
    "freeze": (NODES, ["process"]),
    "cut": (CHILDREN, ["wire"]),
    "black hole": (CHILDREN, ["wire"]),
    "slow link": (CHILDREN, ["wire"]),
    "lost receipts": (CHILDREN, ["wire"]),
    "stalled stream": (CHILDREN, ["wire"]),
    "silent connections": (CHILDREN, ["wire"]),
    "thin line": (CHILDREN, ["wire"]),
    "edits while away": (CHILDREN, ["wire"]),
    "cut off": ([node for node in CHILDREN if node in MORTAL], ["wire", "process"]),
    "clock forward": (NODES, ["clock"]),
    "clock back": (NODES, ["clock"]),
    "postgres restart": (["postgres"], ["process"]),
    "postgres crash": (["postgres"], ["process"]),
    "postgres away": (["postgres"], ["process"]),
    "move subscription": (["table"], ["move"]),
    "replace subscription": (["table"], ["replace"]),
    "retune": (["table"], ["retune"]),
    "dead subscriber": (FLAKY, ["receiver"]),
    "hung subscriber": (FLAKY, ["receiver"]),
    "slow subscriber": (FLAKY, ["receiver"]),
    "refusing subscriber": (FLAKY, ["receiver"]),
    "mute subscriber": (FLAKY, ["receiver"]),
    "backlog": (FLAKY, ["receiver"]),
}
DECK = [*KINDS, *["kill"] * 4, "cut", "lost receipts", "replace subscription"]

# These last until persistent events have moved, so they would wait for "postgres away", and it for
# them.
NEED_POSTGRES = {
    *(
        "stalled stream",
        "silent connections",
        "thin line",
        "edits while away",
        "cut off",
        "backlog",
    ),
    *(kind for kind in KINDS if "subscriber" in kind),
}

# Each kind, with its possible targets, is a series of its own.
BACKGROUND = [
    *(("bad event", [name]) for name in STANDING if name.startswith("picky")),
    ("wrong setup", ["misconfigured"]),
    ("slow on batches", ["slow"]),
    ("hung neighbours", [NEIGHBOURS_HOME]),
    ("full topic", [node for node in NODES if node != STANDING["forgotten"][0]]),
    ("bad frames", [SURVIVOR]),
]
ALL_KINDS = [*KINDS, *dict(BACKGROUND)]

FAULTS_A_ROUND = 6
SHORT_DECKS = 3  # After these, one fault in thirty is long enough for the nodes' time-outs.


@dataclasses.dataclass
class Step:
    kind: str
    target: str
    delay: float  # Seconds into its round, or after the last of its series.
    seconds: float  # How long it lasts, at least.
    seed: int  # For its further choices.

    def __str__(self):
        return f"{self.kind} {self.target} at +{self.delay:.1f} s for {self.seconds:.1f} s"


def rounds(seed):
    """Yields lists of Steps, for ever."""
    dice = random.Random(seed)
    for number in itertools.count():
        deck = dice.sample(DECK, len(DECK))
        while deck:
            yield deal(dice, deck, long=number >= SHORT_DECKS)


def series(seed, kind, targets):
    """Yields the Steps of one kind of the background, for ever."""
    dice = random.Random(f"{seed} {kind} {targets}")
    delay = dice.uniform(0, 10)
    while True:
        yield Step(kind, dice.choice(targets), delay, dice.uniform(4, 8), dice.getrandbits(32))
        delay = dice.uniform(15, 40)


def deal(dice, deck, long):
    steps, taken = [], set()
    for kind in list(deck):
        targets, parts = KINDS[kind]
        target = dice.choice(targets)
        needs = {(target, part) for part in parts}
        kinds = {kind, *(step.kind for step in steps)}
        clashes = needs & taken or ("postgres away" in kinds and kinds & NEED_POSTGRES)
        if len(steps) < FAULTS_A_ROUND and not clashes:
            seconds = (
                dice.uniform(11, 15) if long and dice.random() < 1 / 30 else dice.uniform(0.5, 3)
            )
            steps.append(Step(kind, target, dice.uniform(0, 2), seconds, dice.getrandbits(32)))
            taken |= needs
            deck.remove(kind)
    return steps
