"""A log file, and `signalbox publish --follow` on it."""

import contextlib
import json
import os
import select
import shutil
import signal

from .waiting import PATIENCE, wait_for


def append(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "ab") as file:
        file.write(text.encode() if isinstance(text, str) else text)


class Log:
    """A file, its follower, and what the subscriber has had of it."""

    def __init__(self, node, subscriber, folder):
        node.create_topic("logs")
        node.subscribe("logs//.", subscriber)
        folder.mkdir()
        self.node, self.subscriber = node, subscriber
        self.path, self.state = folder / "app.log", folder.with_name("state")
        self.follower = None

    def beside(self, suffix):
        return self.path.with_name(self.path.name + suffix)

    def write(self, text, suffix=""):
        append(self.beside(suffix), text)

    def arguments(self, *flags):
        return "publish", "logs/", self.path, "--follow", "--state-file", self.state, *flags

    def follow(self, *flags, env=None):
        self.follower = self.node.spawn(*self.arguments(*flags), env=env)

    def next_warning(self):
        wait_for(lambda: select.select([self.follower.stderr], [], [], 0)[0], "a warning")
        return self.follower.stderr.readline()

    @property
    def copytruncate_notice(self):
        return (
            f"signalbox: {self.path} is rotated by copying and truncating, which loses any line "
            "that is written in between; in logrotate, use create instead of copytruncate, and "
            "have the writer reopen its log\n"
        )

    def stop(self, ending=signal.SIGTERM):
        """Returns its standard error."""
        self.follower.send_signal(ending)
        error = self.follower.communicate(timeout=PATIENCE)[1]
        assert self.follower.returncode == (-ending if ending == signal.SIGKILL else 0), error
        return error

    @contextlib.contextmanager
    def absent(self, how):
        """What is done inside happens while the follower is "running", "frozen" or "stopped"."""
        if how == "stopped":
            assert self.stop() == ""
        elif how == "frozen":
            self.follower.send_signal(signal.SIGSTOP)
        yield
        if how == "stopped":
            self.follow()
        elif how == "frozen":
            self.follower.send_signal(signal.SIGCONT)

    def saved(self):
        return self.state.exists() and json.loads(self.state.read_bytes().partition(b"\n")[0])

    def expect(self, *texts):
        """Waits until the node has these, and the follower knows it."""
        wait_for(lambda: texts[-1] in self.subscriber.texts, lambda: self.subscriber.texts)
        wait_for(lambda: not self.saved()["sending"], "the follower to be answered")
        assert self.subscriber.texts == list(texts)

    def rotate(self, copy=False):
        """As logrotate would."""
        self.let_the_file_clock_tick()
        for number in 2, 1:
            if self.beside(f".{number}").exists():
                self.beside(f".{number}").rename(self.beside(f".{number + 1}"))
        (shutil.copyfile if copy else os.rename)(self.path, self.beside(".1"))
        self.path.write_bytes(b"")

    def let_the_file_clock_tick(self):
        probe = self.state.with_name("probe")
        probe.touch()
        before = probe.stat().st_mtime_ns
        wait_for(lambda: probe.touch() or probe.stat().st_mtime_ns > before, "a tick")
