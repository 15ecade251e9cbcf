"""An HTTP subscriber on loopback, which records what it is sent and answers as the test says."""

import contextlib
import dataclasses
import http.server
import socket
import ssl
import threading
import time

from .formats import events_in
from .waiting import wait_for


@dataclasses.dataclass
class Answer:
    status: int
    body: str = ""
    headers: dict = dataclasses.field(default_factory=dict)


ENDLESS = "endless"  # As a body: it goes on until the node hangs up, or 256 MiB have gone.
HANG_UP = Answer(0)  # Closes the connection without a word.


@dataclasses.dataclass
class Post:
    method: str
    path: str
    headers: object
    body: bytes
    events: list
    time: float  # By time.monotonic().
    reused: bool  # Its connection has carried another.
    status: int = 0  # What it was answered.


def secured(connection, tls):
    """On a second descriptor, so that shutting the first down still ends it."""
    if not tls:
        return contextlib.nullcontext(connection)
    return tls.wrap_socket(connection.dup(), server_side=True)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    reused = False

    def do_POST(self):
        length = int(self.headers["Content-Length"] or 0)
        body = self.rfile.read(length)
        answer = HANG_UP
        if len(body) == length:  # Or the node died while sending.
            events = self.server.events_in(self.headers, body) if body else []
            post = Post(
                self.command, self.path, self.headers, body, events, time.monotonic(), self.reused
            )
            self.reused = True
            answer = self.server.take(post)
        if answer is HANG_UP:
            self.close_connection = True
            return
        endless = answer.body is ENDLESS
        words = b"x" * 65536 if endless else answer.body
        words = words.encode() if isinstance(words, str) else words
        self.send_response(answer.status)
        for name, value in {**answer.headers, "Content-Length": len(words) << 30 * endless}.items():
            self.send_header(name, value)
        self.end_headers()
        for _ in range(4096 if endless else 1):
            self.wfile.write(words)
        self.server.outlasted += endless

    do_GET = do_POST  # So that a redirect which was followed shows.

    def log_message(self, *arguments):
        pass


class Subscriber:
    """A test may change `answer` and `delay` at any time.

    answer   a status, an Answer, or a function from a Post to either
    delay    seconds before each answer
    posts    every request that was answered, in order
    events   the events of those answered 2xx, in order
    held     how many requests hang() is keeping waiting

    `tls` is a server's SSLContext.
    """

    events_in = staticmethod(events_in)

    def __init__(self, answer=200, delay=0, dead=False, tls=None, address=("127.0.0.1", 0)):
        self.answer, self.delay, self._tls = answer, delay, tls
        self.outlasted = 0  # Endless bodies that the node kept reading.
        self.posts, self.events = [], []
        self.held = 0
        self._changed = threading.Condition()
        self._hanging = False
        self._listener = None
        self._connections = set()

        # Bound but not listening: it keeps the port ours while connections to it are refused.
        self._port = socket.socket()
        self._port.bind(address)
        self._port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.url = "%s://%s:%d/events" % ("https" if tls else "http", *self._port.getsockname())
        if not dead:
            self.revive()

    def revive(self):
        self._listener = socket.create_server(self._port.getsockname(), backlog=128)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def die(self):
        """Cuts its connections and refuses new ones, until revive()."""
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        self._listener = None
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def hang(self):
        """Reads requests, but answers none until release()."""
        self._hanging = True

    def release(self):
        with self._changed:
            self._hanging = False
            self._changed.notify_all()

    def close(self):
        if self._listener:
            self.die()
        self.release()
        self._port.close()

    @property
    def connection_count(self):
        return len(self._connections)

    @property
    def texts(self):
        return [event.text for event in self.events]

    def wait_for_events(self, count):
        """Returns the events, once there are at least that many."""
        wait_for(
            lambda: len(self.events) >= count, lambda: f"{count} events; {len(self.events)} came"
        )
        with self._changed:
            return list(self.events)

    def wait_for_posts(self, count):
        wait_for(lambda: len(self.posts) >= count, lambda: f"{count} posts; {len(self.posts)} came")
        with self._changed:
            return list(self.posts)

    def take(self, post):
        time.sleep(self.delay)
        with self._changed:
            self.held += 1
            self._changed.wait_for(lambda: not self._hanging)
            self.held -= 1
            answer = self.answer(post) if callable(self.answer) else self.answer
            answer = answer if isinstance(answer, Answer) else Answer(answer)
            answer, taken = self.conclude(post, answer)
            post.status = answer.status
            self.events += taken
            self.posts.append(post)
        return answer

    def conclude(self, post, answer):
        """The answer as it is sent, and the events that count as taken."""
        return answer, post.events if 200 <= answer.status < 300 else []

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, address = self._listener.accept()
                self._connections.add(connection)
                threading.Thread(
                    target=self._serve, args=(connection, address), daemon=True
                ).start()

    def _serve(self, connection, address):
        with connection, contextlib.suppress(ConnectionError, ssl.SSLError):
            with secured(connection, self._tls) as stream:
                Handler(stream, address, self)
        self._connections.discard(connection)
