"""A shell into which the manual's examples are typed.

Each `sh` block must succeed, and then each line of the `text` block after it must appear, with `…`
standing for any text. A block that only looks is typed again until they do, as a reader would.
"""

import contextlib
import os
import random
import re
import signal
import socket
import subprocess

from .waiting import wait_for

ONLY_LOOKS = re.compile(r"signalbox (matrix|status|explain|\w[\w-]* (show|list))\b|/metrics")


def free_ports(count):
    """Below those that the kernel hands out, so that no other test is given one meanwhile."""
    for first in random.sample(range(20000, 32000, count), 20):
        with contextlib.suppress(OSError), contextlib.ExitStack() as held:
            for port in range(first, first + count):
                held.enter_context(socket.socket()).bind(("127.0.0.1", port))
            return range(first, first + count)
    raise AssertionError("no free ports")


def with_free_ports(page):
    """The manual's examples use the ports 7420 to 7429."""
    ports = free_ports(10)
    return re.sub(r"\b742(\d)\b", lambda port: str(ports[int(port[1])]), page)


class Terminal:
    def __init__(self, folder, screen, environment):
        self.screen = screen
        with open(screen, "a") as output:
            self.shell = subprocess.Popen(
                ["bash"],
                cwd=folder,
                env=environment,
                text=True,
                start_new_session=True,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            )
        self.type("""trap '[[ $BASH_COMMAND == "wait "* ]] || echo "FAILED: $BASH_COMMAND"' ERR""")

    def text(self, start=0):
        return self.screen.read_text()[start:]

    def type(self, lines):
        """Returns what appeared meanwhile."""
        start = len(self.text())
        self.shell.stdin.write(f"{lines}\necho TYPED\n")
        self.shell.stdin.flush()
        wait_for(lambda: "TYPED\n" in self.text(start), self.text)
        return self.text(start)

    def follow(self, page):
        """Types each `sh` block of some Markdown, and waits for the `text` block after it."""
        steps = re.findall(r"(?s)```sh\n(.*?)```\n(?:```text\n(.*?)```)?", page)
        assert len(steps) + sum(bool(shown) for _, shown in steps) == page.count("```") / 2
        for commands, expected in steps:
            start = len(self.text())
            if ONLY_LOOKS.search(commands):
                wait_for(lambda: shows(self.type(commands), expected), self.text)
            else:
                assert "FAILED" not in self.type(commands), self.text()
                wait_for(lambda: shows(self.text(start), expected), self.text)

    def close(self):
        with self.shell:
            os.killpg(self.shell.pid, signal.SIGKILL)


def shows(text, expected):
    patterns = (".*".join(map(re.escape, line.split("…"))) for line in expected.splitlines())
    return all(re.search(f"(?m)^{pattern}$", text) for pattern in patterns)
