"""A subscriber that writes what it takes into the history, and misbehaves when it is told to."""

import time

from harness import HANG_UP, Answer, Subscriber


class Recorder(Subscriber):
    """The last segment of the URL that is posted to is the label of a Route.

    refusing  it answers 503, and takes nothing
    mute      it takes the events, and hangs up without a word
    holding   it takes the events of these priorities, and keeps its answer back
    delay     seconds before each answer
    """

    def __init__(self, history):
        self.history = history
        self.refusing = self.mute = False
        self.holding = ()
        super().__init__()

    def take(self, post):
        if self.refusing:
            return Answer(503)
        label = post.path.rpartition("/")[2]
        self.history.deliver([describe(label, event) for event in post.events])
        if self.mute:
            return HANG_UP
        time.sleep(self.delay)
        while post.events[0].attributes["priority"] in self.holding:
            time.sleep(0.05)
        return Answer(200)


def describe(label, event):
    origin = event.attributes["source"].removeprefix("urn:signalbox:node:")
    return label, event.id, origin, event.subject, event.attributes["priority"], event.payload
