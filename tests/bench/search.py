"""Searches, timed through the client, whose start is included.

Each search and each grep runs once before it is timed, so both read from the page cache as far as
the machine's memory allows.
"""

import contextlib
import datetime
import json
import random
import statistics
import subprocess
import time

import events
import servers
from harness import PATIENCE
from harness.clock import Clock

LINES_A_REQUEST = 8000
NEEDLE, NEEDLE_EVERY = "invalid user mallory", 5  # Requests.
DAY, HOURS = 86400, 24
SITE_EVENTS = 2000
WORDS = "accepted failed closed opened session password publickey user root admin from port".split()


def lines_of(dice, count):
    def line():
        start = f"<38>Mar  9 02:14:09 host{dice.randrange(500)} sshd[{dice.randrange(65536)}]:"
        words = " ".join(f"{dice.choice(WORDS)} {dice.randrange(10**6)}" for _ in range(60))
        return f"{start} {words}"[: events.SIZE - 1] + "\n"

    return "".join(line() for _ in range(count))


def requests_for(options):
    return max(HOURS, round(options.searched * 1e6 / (LINES_A_REQUEST * events.SIZE)))


def timed(work, options):
    """The median seconds of the runs after the first, and the result."""
    result, seconds = work(), []
    for _ in range(options.runs):
        start = time.monotonic()
        work()
        seconds.append(time.monotonic() - start)
    return statistics.median(seconds), result


def printed(node, *flags):
    output, errors = node.spawn("search", "auth//.", *flags).communicate()
    assert errors == "", errors
    return output.splitlines()


def for_text(options):
    """Beside grep -F, on a file of the same lines."""
    usual = lines_of(random.Random(1), LINES_A_REQUEST)
    with servers.scratch(options) as folder:
        with servers.running(folder, "root", options.disk_limit) as node:
            node.create_topic("auth")
            with open(folder / "lines", "w") as file:
                for number in range(requests_for(options)):
                    body = usual + (f"{NEEDLE} {number}\n" if number % NEEDLE_EVERY == 0 else "")
                    node.publish("auth/ssh", body)
                    file.write(body)
            subprocess.run(["sync"], check=True)
            where = "--where", f"text contains '{NEEDLE}'"
            ours, found = timed(lambda: printed(node, *where), options)
        command = ["grep", "-F", NEEDLE, folder / "lines"]
        greps, lines = timed(lambda: subprocess.check_output(command, text=True), options)
        assert [line.split(" ", 2)[2] for line in found] == lines.splitlines()
        megabytes = (folder / "lines").stat().st_size / 1e6
    return {"scan": megabytes / ours, "grep": megabytes / greps}


def for_minute(options):
    """The node's clock is stepped through a day as it is filled, and the node is then restarted."""
    count = requests_for(options)
    body = lines_of(random.Random(1), LINES_A_REQUEST)
    with servers.scratch(options) as folder:
        node = servers.Node(folder / "root", folder / "home", disk_limit=options.disk_limit)
        clock = Clock(node)
        with contextlib.closing(node.start()):
            node.create_topic("auth", retention="7d")
            for hour in range(HOURS):
                clock.set((hour - HOURS) * DAY // HOURS)
                if hour == HOURS // 2:
                    start = datetime.datetime.now(datetime.timezone.utc)
                    start += datetime.timedelta(hours=hour - HOURS, seconds=-1)

                    # As many events as the day's average minute has, with none just after them.
                    wanted = max(1, count * LINES_A_REQUEST // (DAY // 60))
                    for first in range(0, wanted, LINES_A_REQUEST):
                        node.publish("auth/ssh", body.splitlines()[: wanted - first])
                    clock.set((hour - HOURS) * DAY // HOURS + 120)
                for _ in range(count // HOURS):
                    node.publish("auth/ssh", body)
            node.stop()
            subprocess.run(["sync"], check=True)
            node.wrapper = []
            node.start()
            until = start + datetime.timedelta(minutes=1)
            flags = "--since", start.isoformat(), "--until", until.isoformat()
            seconds, found = timed(lambda: printed(node, *flags), options)
            assert len(found) == wanted
    return {"answer": seconds * 1000}


def over_sites(options):
    """Every site has matches, and none has crossed a link before."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(servers.scratch(options))
        root = stack.enter_context(servers.running(folder, "root", "64MiB"))
        token = root.create_principal("sensor")
        root.create_topic("auth", publishers="sensor")
        body = lines_of(random.Random(1), SITE_EVENTS) + f"{NEEDLE}\n"
        for number in range(options.children):
            site = stack.enter_context(servers.child(root, f"site{number:03}", ["auth"], "64MiB"))
            site.publish("auth/ssh", body, token=token)

        start = time.monotonic()
        client = root.spawn("search", "auth//.", "--where", f"text contains '{NEEDLE}'", "--json")
        first = client.stdout.readline()
        seconds = time.monotonic() - start
        found = [json.loads(line) for line in [first, *client.stdout]]
        assert client.wait(PATIENCE) == 0, client.stderr.read()
        assert len({event["source"] for event in found}) == options.children
    return {"first": seconds * 1000}
