"""HTTP itself, in raw bytes: odd requests, pipelines, and clients that hang up or do not read."""

import contextlib
import json
import re
import socket
import urllib.parse
from email.utils import parsedate_to_datetime
from http.client import parse_headers
from pathlib import Path

import pytest

from harness import PATIENCE, numbered, wait_for
from harness.tls import Authority

GET = "GET /healthz HTTP/1.1\r\n"
POST = "POST /topics/auth HTTP/1.1\r\nAuthorization: Bearer TOKEN\r\nContent-Type: text/plain\r\n"
CHUNKED = POST + "Transfer-Encoding: chunked\r\n\r\n"


def get(target, method="GET", version="HTTP/1.1"):
    return f"{method} {target} {version}\r\n\r\n"


def post(body, headers=""):
    return f"{POST}{headers}Content-Length: {len(body)}\r\n\r\n{body}"


class Link:
    def __init__(self, node, context):
        self.token, self.socket = node.token, socket.socket()
        self.socket.settimeout(PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.connect(("127.0.0.1", urllib.parse.urlsplit(node.url).port))
        if context:
            self.socket = context.wrap_socket(self.socket, server_hostname="127.0.0.1")
        self.file = self.socket.makefile("rb")

    def send(self, text, step=None):
        data = text.replace("TOKEN", self.token).encode("latin-1")
        for at in range(0, len(data), step or len(data)):
            self.socket.sendall(data[at : at + (step or len(data))])
        return self

    def answer(self, to_head=False):
        """Returns the status, and keeps the rest."""
        status = int(re.fullmatch(rb"HTTP/1\.1 (\d{3}) [A-Z].*\r\n", self.file.readline())[1])
        self.headers = parse_headers(self.file)
        self.body = self.file.read(0 if to_head else int(self.headers.get("Content-Length", 0)))
        return status

    def close(self):
        self.file.close()
        self.socket.close()


@pytest.fixture(params=["plain", "tls"])
def dial(request, make_node, tmp_path):
    """Connects to dial.node, which has the topic `auth`."""
    node, context = make_node(start=False), None
    if request.param == "tls":
        ca = Authority(tmp_path / "certs")
        node, context = ca.serve(node), ca.context()
    node.start().create_topic("auth")
    with contextlib.ExitStack() as links:

        def dial():
            return links.enter_context(contextlib.closing(Link(node, context)))

        dial.node = node
        yield dial


# (request, status, words of the answer)
KEEPING_THE_CONNECTION = [
    ("\r\n\n" + GET + "\r\n", 200, "ok"),
    ("GET /healthz HTTP/1.1\nHost: node\n\n", 200, "ok"),
    ("GET /healthz HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n", 200, "ok"),
    (get("/healthz", version="HTTP/1.2"), 200, "ok"),
    (get(" /health%7a?"), 200, "ok"),
    (get("/healthz", "BREW"), 405, "takes GET"),
    (get("*", "OPTIONS"), 404, "at *;"),
    (get("node:1", "CONNECT"), 404, "at node:1;"),
    (get("http://node/healthz"), 200, "ok"),
    (get("HTTPS://[::1]:1/health%7a?a=http://b/c"), 200, "ok"),
    (get("http://node?a/b", "BREW"), 405, "/ takes GET"),
    (get("/a/http://node/healthz"), 404, "at /a/http://node/healthz;"),
    (get("ftp://node/healthz"), 404, "at ftp://node/healthz;"),
    ("GET http://named:1/soap/broker?wsdl HTTP/1.1\r\nHost: other\r\n\r\n", 200, "//named:1/soap/"),
    (post("x").replace("/topics", "http://node/topics"), 202, ""),
    (get("/a b+%41%zz%3f#\xc3\xa9%4"), 404, "at /a b+A%zz?#é%4;"),
    (get("/healthz%00%41"), 404, "at /healthz%00%41;"),
    *[(get("/soap/broker?" + q), 200, "definitions") for q in ("WSDL", "a=b&&%77sdl=1")],
    *[(get("/soap/broker?" + q), 405, "?wsdl") for q in ("a=wsdl", "a;wsdl", "wsdl%00")],
    (GET + "A : b\r\nC(: d\r\n: e\r\nF:\r\nG: \x01\xff\r\n h\r\n\r\n", 200, "ok"),
    (GET + "Proxy-Connection: close\r\n\r\n", 200, "ok"),
    (GET + "Content-Length: 2\r\n\r\nab", 200, "ok"),
    (post("x", "Connection: upgrade\r\nUpgrade: h2c\r\n") + "\r\n", 202, ""),
    (post("x", "Idempotency-Key: \t \r\n"), 400, "1 to 255 bytes"),
    (post("x", "Signalbox-Priority: very\r\n high \r\n"), 400, "very high"),
    (POST + "content-length:\t01 \r\n\r\nx", 202, ""),
    (POST + "\r\n", 400, "empty"),
    (CHUNKED + "01;a=b\r\nx\r\n0;c\r\nContent-Encoding: br\r\nD: e\r\n\r\n", 202, ""),
    (CHUNKED + "1 \t; a = b\r\nx\r\n0 ;c\r\n\r\n", 202, ""),
    (CHUNKED + "A\n0123456789\n0\n\n", 202, ""),
]
ENDING_IT = [
    (get("/healthz", version="HTTP/1.0"), 200, "ok"),
    (GET + "Connection: other, Close\r\n\r\n", 200, "ok"),
    *[(get("/", version=v), 505, "HTTP/1.1") for v in ("HTTP/0.9", "HTTP/2.0")],
    *[(line + "\r\n", 400, "METHOD PATH") for line in ("GET", "GET /", "GET / http/1.1")],
    (get("/healthz\0"), 400, "METHOD PATH"),
    *[(get(f"http://{host}/healthz"), 400, "must name a host") for host in ("", "me@node", "a\t")],
    (GET + "A\r\n", 400, "NAME: VALUE"),
    *[(GET + f"A: b{byte}Content-Length: 1\r\n\r\n", 400, "a NUL, or a CR") for byte in "\0\r"],
    *[(POST + f"Content-Length:{n}\r\n\r\n", 400, "a number") for n in ("", "+1", "1x", "1 1")],
    (POST + "Content-Length: 1\r\n 0\r\n\r\n", 400, "in doubt"),
    (POST + "A: b\r\n Transfer-Encoding: chunked\r\n\r\n", 400, "in doubt"),
    (POST + f"Content-Length: {2**64 + 1}\r\n\r\nx", 413, "max-body"),
    (POST + "Expect: 100-continue\r\nContent-Length: 20000000\r\n\r\n", 413, "max-body"),
    (POST + "Transfer-Encoding: identity\r\n\r\n", 415, "use chunked"),
    *[(CHUNKED + c, 400, "chunk") for c in ("\r\n", "0x1\r\n", "1 \r\n", "1\r\nxyz", "1;\rx\n")],
    (CHUNKED + "1 1;a\r\n", 400, "chunk"),
    (CHUNKED + "10000000000000001\r\n", 413, "max-body"),
    (CHUNKED + "0\r\nA\r\n", 400, "trailer"),
]


@pytest.mark.parametrize("step", [None, 1])
def test_odd_requests_get_their_answers_whole_or_a_byte_at_a_time(dial, step):
    link = dial()
    for request, status, words in KEEPING_THE_CONNECTION:
        assert link.send(request, step).answer() == status and words in link.body.decode(), request
        assert link.headers["Connection"] == ("Keep-Alive" if "HTTP/1.0" in request else None)
        assert parsedate_to_datetime(link.headers["Date"]).tzname() == "UTC"
    for request, status, words in ENDING_IT:
        link = dial().send(request + post("smuggled"), step)
        assert link.answer() == status and words in link.body.decode(), request
        assert link.headers["Connection"] == "close" and link.file.read() == b"", request
    assert dial.node.topic("auth")["accepted"] == [r[1] for r in KEEPING_THE_CONNECTION].count(202)


def test_a_pipeline_is_answered_in_order_though_the_client_reads_late(dial, subscriber):
    dial.node.subscribe("auth", subscriber, format="raw")
    texts = numbered(20) + numbered(3, size=200_000)
    link, large = dial(), get("/soap/platform?wsdl")
    link.send(large).answer()
    wsdl = link.body
    count = 8_000_000 // len(wsdl)  # More than the sockets hold.
    link.send(large * count + get("/healthz", "HEAD"))
    assert dial().send(post("meanwhile")).answer() == 202
    assert all(link.answer() == 200 and link.body == wsdl for _ in range(count))
    assert link.answer(to_head=True) == 200 and link.headers["Content-Length"] == "3"

    link.send("".join(post(text) + GET + "\r\n" for text in texts))
    assert [link.answer() for _ in range(2 * len(texts))] == [202, 200] * len(texts)
    events = subscriber.wait_for_events(1 + len(texts))
    assert [event.payload.decode() for event in events] == ["meanwhile", *texts]


def test_a_client_is_asked_to_continue_and_hears_an_early_refusal_while_it_sends(dial):
    link = dial().send(POST + "Expect: 100-Continue\r\nContent-Length: 1\r\n\r\n")
    assert link.answer() == 100 and link.send("x").answer() == 202
    for endless in (GET + "A: ", CHUNKED + "1;", CHUNKED + "0\r\nA: "):
        link = dial().send(endless + "x" * 2_000_000)
        assert link.answer() == 431 and "max-headers" in json.loads(link.body)["detail"]


def test_a_client_that_stops_sending_is_answered_and_one_that_leaves_is_forgotten(dial):
    def sockets():
        links = []
        for fd in Path(f"/proc/{dial.node.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                links.append(str(fd.readlink()))
        return {link for link in links if link.startswith("socket:")}

    before = sockets()
    link = dial().send(post("one") + post("two"))
    socket.socket.shutdown(link.socket, socket.SHUT_WR)  # Beneath any TLS.
    assert (link.answer(), link.answer(), link.file.read()) == (202, 202, b"")

    for unfinished in (GET, post("half")[:-2], CHUNKED + "1\r\nx\r\n", post("three")):
        dial().send(unfinished).close()
    assert dial().send("GET\r\n").answer() == 400  # It never closes its own end.
    wait_for(lambda: dial.node.topic("auth")["accepted"] == 3, "the request that was whole")
    wait_for(lambda: sockets() <= before, "the node to close them all", timeout=20)
