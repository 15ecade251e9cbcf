"""What a child that has nothing to do costs on the wire.

A proxy counts every byte of TCP payload in both directions, so HTTP headers too. The count runs
over whole periods: from when the parent has one poll until it has a later one.
"""

import contextlib
import sys
import time

import servers
from harness import Wire, wait_for

DISK_LIMIT = "64MiB"
PERIOD_MAX = 900  # Seconds. Far more than a poll is held.


def wait_for_next_poll(wire):
    polls = wire.requests["/soap/routing"]
    wait_for(lambda: wire.requests["/soap/routing"] > polls, "the next poll", timeout=PERIOD_MAX)


def report(options):
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(servers.scratch(options))
        root = stack.enter_context(servers.running(folder, "root", DISK_LIMIT))
        root.create_principal("sensor")
        root.create_topic("auth", publishers="sensor")
        wire = Wire(lambda: ("127.0.0.1", servers.port_of(root)))
        stack.callback(wire.close)
        site = stack.enter_context(servers.child(root, "site", ["auth"], DISK_LIMIT, wire.url))
        site.wait_for_link(connected=True)

        start, up, down = time.monotonic(), wire.up, wire.down
        for number in range(options.polls):
            print(f"idle: waiting for poll {number + 1} of {options.polls}", file=sys.stderr)
            wait_for_next_poll(wire)
        seconds, up, down = time.monotonic() - start, wire.up - up, wire.down - down
        assert site.link()["connected"], site.log
    print(
        f"An idle child costs {(up + down) / seconds * 60:,.0f} bytes a minute: {up:,} up and "
        f"{down:,} down in {options.polls} polls, over {seconds:.0f} s."
    )
