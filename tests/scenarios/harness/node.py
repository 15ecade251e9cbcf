"""A real `signalbox serve`, the real client, and a publisher."""

import contextlib
import dataclasses
import functools
import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import urllib.parse
from pathlib import Path

from . import soap
from .waiting import PATIENCE, wait_for

PRIORITY_OF = {"transient": "low", "durable": "normal", "persistent": "high"}
SANITIZER_REPORT = re.compile(r"(Address|Leak|Thread|UndefinedBehavior)Sanitizer|runtime error:")
ADMIN = object()  # As a token: the node's administrator's.


def program():
    assert "SIGNALBOX" in os.environ, "SIGNALBOX must name the program to test; ./dev test sets it"
    return Path(os.environ["SIGNALBOX"]).resolve()


def client_program(quick):
    chosen = quick and os.environ.get("SIGNALBOX_QUICK_CLIENT")
    return chosen or os.environ.get("SIGNALBOX_CLIENT") or program()


_commands_tried = set()


def is_repeat(arguments):
    """Whether this process has run that command with those flags before. What publish does depends
    on its input, so it is never a repeat."""
    words = [str(word) for word in arguments]
    command = (*words[:2], *(word for word in words[2:] if word.startswith("--")))
    was_tried = command in _commands_tried
    _commands_tried.add(command)
    return was_tried and "publish" not in command


@functools.cache
def is_sanitized():
    return re.search(rb"__[at]san_init", program().read_bytes()) is not None


def peak_memory(pid):
    """Resident bytes."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024


def assert_identity(status):
    """Nothing vanishes silently. Takes a subscription's status."""
    ends = ("delivered", "filtered", "queued", "dead_lettered", "dropped")
    assert status["backlog_at_start"] + status["offered"] == sum(status[e] for e in ends), status


@dataclasses.dataclass
class Reply:
    status: int
    headers: object
    body: bytes


class Node:
    """Its methods fail the test on anything unexpected, unless they take `expect`.

    `arguments` go to serve, and may be changed before a restart. The disk limit is explicit,
    because the default depends on how full the volume is; None asks for that default.
    """

    def __init__(self, folder, home, arguments=(), database=None, disk_limit="2GiB", program=None):
        folder.mkdir(parents=True)
        home.mkdir(exist_ok=True)
        self.folder, self.data = folder, folder / "data"
        self.arguments, self.database, self.disk_limit = list(arguments), database, disk_limit
        self.process = self.url = self.token = None
        self.environment = {
            **{k: v for k, v in os.environ.items() if k == "PATH" or k.endswith("SAN_OPTIONS")},
            "HOME": str(home),
            "XDG_STATE_HOME": str(home / "state"),
        }
        self.wrapper = []  # A command that runs the node.
        self.program = program  # Another build, for the node and its client; or None.
        self._clients = []
        (folder / "log").touch()

    # The process.

    def start(self):
        command = [
            self.program or program(),
            "serve",
            "--data",
            self.data,
            "--listen",
            "127.0.0.1:0",
        ]
        command += ["--database", self.database] if self.database else []
        command += ["--disk-limit", self.disk_limit] if self.disk_limit else []
        with open(self.folder / "output", "w") as stdout, open(self.folder / "log", "a") as stderr:
            self.process = subprocess.Popen(
                self.wrapper + command + self.arguments,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )

        def listening():
            self._assert_running()
            return self.urls_printed()

        self.url = wait_for(listening, "the node to listen")[0]
        if "--failover" not in self.arguments or (self.data / "admin.token").exists():
            self.token = (self.data / "admin.token").read_text().strip()
        return self

    def urls_printed(self):
        """More than one if the process has started itself again."""
        output = (self.folder / "output").read_text()
        return re.findall(r"^listening on (\S+)\n", output, re.MULTILINE)

    def stop(self):
        """SIGTERM, which must end it with status 0."""
        self._assert_running()
        self.process.terminate()
        self.wait_for_exit()

    def wait_for_exit(self):
        process, self.process = self.process, None
        try:
            assert process.wait(PATIENCE) == 0, self.log
        finally:
            process.kill()
            process.wait()

    def kill(self):
        """kill -9."""
        self._assert_running()
        self.process.kill()
        assert self.process.wait() == -signal.SIGKILL
        self.process = None

    def restart(self, kill=False):
        """It comes back on another port."""
        self.kill() if kill else self.stop()
        return self.start()

    def close(self):
        try:
            for client in self._clients:
                with client:
                    client.kill()
            if self.process:
                self.stop()
            assert not SANITIZER_REPORT.search(self.log), self.log
        finally:
            print(f"--- log of {self.folder.name}\n{self.log[-20000:]}")  # Shown on failure.
            shutil.rmtree(self.data, ignore_errors=True)

    def _assert_running(self):
        status = self.process.poll()
        if status is not None:
            self.process = None
        assert status is None, f"the node ended with status {status}:\n{self.log}"

    @property
    def log(self):
        """Standard error, of every start so far."""
        return (self.folder / "log").read_text(errors="replace")

    def wait_for_log(self, text):
        wait_for(lambda: text in self.log, f"{text!r} in the log")

    # The client.

    def _client(self, arguments, token, env, quick=False):
        token = self.token if token is ADMIN else token
        env = {
            **self.environment,
            "SIGNALBOX_URL": self.url,
            "SIGNALBOX_TOKEN": token,
            **(env or {}),
        }
        return {
            "args": [self.program or client_program(quick), *map(str, arguments)],
            "env": {name: value for name, value in env.items() if value is not None},
            "encoding": "utf-8",
            "errors": "surrogateescape",
        }

    def run(self, *arguments, expect=0, input="", token=ADMIN, env=None, quick=False):
        """Runs the client against this node, and returns the CompletedProcess.

        expect is the exit status, or None for any. In env, None removes a variable.
        A quick run is not a test of the client, so it may use a build with no sanitizer. So may a
        repeat that is to succeed, since a sanitizer makes each start five times as costly.
        """
        quick = quick or (expect == 0 and is_repeat(arguments))
        options = self._client(arguments, token, env, quick)
        done = subprocess.run(**options, input=input, capture_output=True, timeout=PATIENCE)
        assert not SANITIZER_REPORT.search(done.stderr), done.stderr
        assert expect in (None, done.returncode), f"{arguments}: {done.returncode}: {done.stderr}"
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def ask(self, *arguments, **options):
        """As json(), for setting up and for polling."""
        return self.json(*arguments, quick=True, **options)

    def spawn(self, *arguments, token=ADMIN, env=None, **streams):
        """Starts the client and returns its Popen. Its output goes to pipes, unless told."""
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        self._clients.append(subprocess.Popen(**self._client(arguments, token, env), **streams))
        return self._clients[-1]

    def create_topic(self, name, **options):
        """Options are flags: create_topic("auth", quota="1MiB")."""
        return self.ask("topic", "create", name, *flags(options))

    def create_principal(self, name):
        """Returns its token."""
        return self.run("principal", "create", name, quick=True).stdout.strip()

    def subscribe(self, expression, subscriber, name="sub", token=ADMIN, **options):
        """Options are flags: subscribe("auth//.", subscriber, on_full="skip")."""
        arguments = ["subscribe", expression, subscriber.url, "--name", name, *flags(options)]
        return self.ask(*arguments, token=token)

    def status(self):
        """The node's status. Each subscription's and link's counters are checked on the way."""
        status = self.ask("status")
        for queue in status["subscriptions"] + status["links"]:
            assert_identity(queue)
        return status

    def topic(self, name):
        return self.ask("topic", "show", name)["status"]

    def subscription(self, name="sub"):
        status = self.ask("subscription", "show", name)["status"]
        assert_identity(status)
        return status

    def link(self, name="_uplink"):
        (link,) = [link for link in self.status()["links"] if link["name"] == name]
        return link

    def wait_for_link(self, name="_uplink", **wanted):
        wait_for(lambda: wanted.items() <= self.link(name).items(), lambda: self.link(name))

    def column(self, child):
        """What the matrix says of a child."""
        (column,) = [c for c in self.ask("matrix")["children"] if c["name"] == child]
        return column

    def table(self):
        """The living entities that it holds: {"topic auth": stamp}."""
        rows = self.ask("matrix")["entities"]
        return {f"{r['kind']} {r['name']}": r["stamp"] for r in rows if not r["deleted"]}

    def wait_for_subscription(self, name="sub", **wanted):
        """Returns its status, once that has these values: wait_for_subscription(queued=0)."""

        def reached():
            status = self.subscription(name)
            return status if wanted.items() <= status.items() else None

        return wait_for(reached, lambda: f"{wanted} in {self.subscription(name)}")

    # HTTP.

    def connect(self):
        return http.client.HTTPConnection(urllib.parse.urlsplit(self.url).netloc, timeout=PATIENCE)

    def request(self, method, path, body=None, headers=None, token=ADMIN, expect=None, over=None):
        """Returns a Reply. A token of None sends no credential; `over` is from connect()."""
        token = self.token if token is ADMIN else token
        headers = {"Authorization": token and f"Bearer {token}", **(headers or {})}
        headers = {name: value for name, value in headers.items() if value is not None}
        body = body.encode() if isinstance(body, str) else body
        with contextlib.nullcontext(over) if over else contextlib.closing(self.connect()) as link:
            link.request(method, path, body, headers)
            response = link.getresponse()
            reply = Reply(response.status, response.headers, response.read())
        assert expect in (None, reply.status), f"{path}: {reply.status}: {reply.body[:1000]}"
        return reply

    def post(self, path, body, content_type, priority=None, headers=None, expect=202, **options):
        headers = {"Content-Type": content_type, "Signalbox-Priority": priority, **(headers or {})}
        return self.request("POST", path, body, headers, expect=expect, **options)

    def publish(self, path, body, content_type="text/plain", **options):
        """POSTs to /topics/PATH. A list is sent as lines. Takes the options of post()."""
        body = "".join(f"{line}\n" for line in body) if isinstance(body, list) else body
        return self.post(f"/topics/{path}", body, content_type, **options)

    def notify(self, envelope, version="1.1", **options):
        """POSTs to /soap/broker. Takes the options of post()."""
        return self.post("/soap/broker", envelope, soap.CONTENT_TYPE[version], **options)


def flags(options):
    return [word for k, v in options.items() for word in ("--" + k.replace("_", "-"), v)]
