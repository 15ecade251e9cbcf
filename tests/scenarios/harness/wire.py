"""The link between a child and its parent: a TCP proxy on loopback that can be cut and slowed."""

import collections
import contextlib
import re
import socket
import threading
import time

CHUNK, SEGMENT = 16384, 1460
HEARTBEAT = b"\n1\r\n \r\n"


class Wire:
    """`target` is a function that gives the parent's (host, port), or None while it is down.

    rate     bytes a second in each direction of each connection, or None
    line     bytes a second in each direction, for all connections together, or None
    buffers  whether an answer's heartbeats are held back until the rest of it comes
    up, down bytes carried so far
    requests how often each path has been asked for
    """

    def __init__(self, target):
        self.target, self.rate, self.line = target, None, None
        self.buffers = False
        self.requests = collections.Counter()
        self.up = self.down = 0
        self.swallowed = 0  # Bytes of answers that deafen() has kept from the child.
        self._cut = self._frozen = False
        self._deaf_to = None
        self._changed = threading.Condition()
        self._sockets, self._forgotten = set(), set()
        self._busy_until = {True: 0, False: 0}
        self._sockets_by_path = collections.defaultdict(set)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.url = "http://%s:%d" % self._listener.getsockname()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Ends every connection, and each new one at once."""
        self._cut = True
        for end in list(self._sockets):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def freeze(self):
        """Carries nothing and ends nothing, as a dead router does."""
        self._frozen = True

    def forget(self, path=None):
        """Open connections go silent and new ones work, as when a router restarts. With a path,
        only those that have been used for it."""
        self._forgotten |= self._sockets_by_path[path] if path else self._sockets

    def deafen(self, request):
        """Carries requests that hold these bytes or match this pattern, but never their answers."""
        self._deaf_to = re.escape(request) if isinstance(request, bytes) else request

    def restore(self):
        with self._changed:
            self._cut = self._frozen = False
            self._deaf_to = None
            self._changed.notify_all()

    def close(self):
        self.restore()
        self.cut()
        with self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                child, _ = self._listener.accept()
                threading.Thread(target=self._join, args=(child,), daemon=True).start()

    def _join(self, child):
        with child, contextlib.suppress(OSError):
            self._sockets.add(child)
            if (address := self.target()) and not self._cut:
                with socket.create_connection(address) as parent:
                    deaf = threading.Event()
                    back = threading.Thread(target=self._carry, args=(parent, child, deaf, False))
                    back.daemon = True
                    back.start()
                    self._carry(child, parent, deaf, True)
                    back.join()
        self._sockets.discard(child)

    def _carry(self, source, sink, deaf, upward):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        child, held = source if upward else sink, b""
        with contextlib.suppress(OSError):
            while data := source.recv(SEGMENT if self.line else CHUNK):
                with self._changed:
                    self._changed.wait_for(lambda: not self._frozen)
                    if child in self._forgotten:
                        continue
                    self._count(data, deaf, upward)
                    if upward and (request := re.match(rb"POST (\S+) HTTP", data)):
                        self.requests[request[1].decode()] += 1
                        self._sockets_by_path[request[1].decode()].add(child)
                data, held = held + data, b""
                if self.buffers and data.endswith(HEARTBEAT):
                    held = data
                    continue
                if self.rate:
                    time.sleep(len(data) / self.rate)
                if line := self.line:
                    self._wait_for_line(len(data) / line, upward)
                if upward or not deaf.is_set():
                    sink.sendall(data)
        if child in self._forgotten and not self._cut:
            return
        for end in source, sink:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _wait_for_line(self, seconds, upward):
        with self._changed:
            due = max(self._busy_until[upward], time.monotonic()) + seconds
            self._busy_until[upward] = due
        time.sleep(max(due - time.monotonic(), 0))

    def _count(self, data, deaf, upward):
        if upward:
            self.up += len(data)
            if self._deaf_to and re.search(self._deaf_to, data):
                deaf.set()
        elif deaf.is_set():
            self.swallowed += len(data)
        else:
            self.down += len(data)
