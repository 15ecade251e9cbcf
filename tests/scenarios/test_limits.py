"""Each limit is a setting, and its refusal names it. Every node here runs under a cap on memory and
on processor time, while a well-behaved publisher must be served without a single refusal."""

import contextlib
import gzip
import http.client
import json
import re
import select
import signal
import socket
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import PATIENCE, is_sanitized, peak_memory, soap, wait_for
from harness.node import flags
from harness.syslog import listeners
from harness.tls import Authority

KIB, MIB = 1024, 1024 * 1024
XML, JSON, GZIP = "application/xml", "application/json", {"Content-Encoding": "gzip"}
ELSEWHERE = "127.0.0.2"  # Where those who misbehave connect from.
MEMORY_CAP = 192 * MIB  # Most of it is the threads' stacks.


class SteadyPublisher:
    def __init__(self, node):
        self.node, self.served, self.stopping = node, 0, False
        self.token = node.create_principal("steady")
        node.create_topic("auth", publishers="steady")

    def run(self):
        with contextlib.closing(self.node.connect()) as link:
            while not self.stopping:
                self.node.publish("auth", "steady", token=self.token, over=link)
                self.served += 1
                time.sleep(0.05)


@pytest.fixture
def limited(make_node):
    """Makes a node with the topic `auth`, from its settings: limited(max_body="4KiB")."""
    with contextlib.ExitStack() as stack:

        def make(*arguments, **settings):
            node = make_node(
                *arguments, *flags({k: str(v) for k, v in settings.items()}), start=False
            )
            memory = [] if is_sanitized() else [f"--data={MEMORY_CAP}", f"--stack={8 * MIB}"]
            node.wrapper = ["prlimit", "--cpu=30", *memory]
            steady = SteadyPublisher(node.start())
            running = stack.enter_context(ThreadPoolExecutor()).submit(steady.run)

            def be_served():
                before = steady.served
                wait_for(lambda: running.done() or steady.served > before, "the steady publisher")

            def finish():
                try:
                    be_served()
                finally:
                    steady.stopping = True
                running.result()

            stack.callback(finish)
            be_served()
            return node

        yield make


@pytest.fixture
def dial():
    """Makes a bare connection to a node, and sends it the bytes."""
    with contextlib.ExitStack() as links:

        def dial(node, data=b"", source=ELSEWHERE):
            address = ("127.0.0.1", urllib.parse.urlsplit(node.url).port)
            link = links.enter_context(socket.create_connection(address, PATIENCE, (source, 0)))
            link.sendall(data)
            return link

        yield dial


def head(*headers, token=None, path="/topics/auth"):
    lines = [f"POST {path} HTTP/1.1", "Host: node", "Content-Type: text/plain", *headers]
    lines += [f"Authorization: Bearer {token}"] if token else []
    return ("\r\n".join(lines) + "\r\n\r\n").encode()


PROBE = b"GET /healthz HTTP/1.1\r\nHost: node\r\n\r\n"


def answer_on(link):
    with http.client.HTTPResponse(link) as response:
        response.begin()
        return response.status, response.read().decode()


def assert_refused(link, status, words):
    answer = answer_on(link)
    assert answer[0] == status and words in json.loads(answer[1])["detail"], answer


def assert_closed(link):
    with contextlib.suppress(ConnectionResetError):
        assert link.recv(100) == b""


def nested_xml(depth):
    return "<a>" * depth + "</a>" * depth


def nested_json(depth):
    return '{"a":' * depth + "1" + "}" * depth


def element_with(attribute, count):
    return "<a " + " ".join(f'{attribute}{n}="urn:{n}"' for n in range(count)) + "/>"


def test_a_publish_may_reach_each_limit_and_not_pass_it(limited):
    node = limited(
        max_body="64KiB",
        max_inflated_body="128KiB",
        max_event="2KiB",
        max_nesting=10,
        max_xml_attributes=5,
        max_xml_namespaces=6,
    )
    text, binary = "text/plain", {
        f"ce-{name}": "1.0" for name in ("specversion", "id", "source", "type")
    }
    for make, most, content_type, headers, status, words in [
        (lambda n: "x".ljust(n, "\n"), 64 * KIB, text, {}, 413, "64 KiB (max-body)"),
        (lambda n: iter([b"x", b"\n" * (n - 1)]), 64 * KIB, text, {}, 413, "64 KiB (max-body)"),
        (
            lambda n: gzip.compress(b"x".ljust(n, b"\n")),
            128 * KIB,
            text,
            GZIP,
            413,
            "128 KiB (max-inflated-body)",
        ),
        (lambda n: "small\n" + "x" * n, 2 * KIB, text, {}, 413, "2 KiB (max-event)"),
        (nested_xml, 10, XML, {}, 400, "10 (max-nesting)"),
        (nested_xml, 10, XML, binary, 400, "10 (max-nesting)"),
        (nested_json, 10, JSON, {}, 400, "10 (max-nesting)"),
        (nested_json, 10, "application/x-ndjson", {}, 400, "10 (max-nesting)"),
        (
            lambda n: soap.notify(soap.message("a", nested_xml(n))),
            5,
            XML,
            {},
            400,
            "10 (max-nesting)",
        ),
        (lambda n: element_with("a", n), 5, XML, {}, 400, "5 (max-xml-attributes)"),
        (lambda n: element_with("xmlns:p", n), 6, XML, {}, 400, "6 (max-xml-namespaces)"),
    ]:
        node.publish("auth", make(most), content_type, headers=headers)
        refusal = node.publish("auth", make(most + 1), content_type, headers=headers, expect=status)
        assert words in refusal.body.decode()


def test_what_is_far_past_a_limit_costs_no_more_than_the_limit(limited, dial):
    node = limited(max_body="1MiB", max_inflated_body="1MiB")
    bomb = gzip.compress(bytes(4 * MIB)) * 200
    assert len(bomb) < MIB and 800 * MIB > MEMORY_CAP
    assert b"max-inflated-body" in node.publish("auth", bomb, headers=GZIP, expect=413).body
    assert b"max-nesting" in node.publish("auth", "[" * MIB, JSON, expect=400).body
    assert b"max-nesting" in node.publish("auth", "<a>" * 300000, XML, expect=400).body
    assert (
        b"max-xml-attributes"
        in node.publish("auth", element_with("a", 50000), XML, expect=400).body
    )
    for form in ("<n{}/>", "<?n{}?>"):
        names = "<a>" + "".join(map(form.format, range(20000))) + "</a>"
        assert b"different names" in node.publish("auth", names, XML, expect=400).body
    assert_refused(dial(node, head(f"Content-Length: {2**40}")), 413, "max-body")

    endless = dial(node, head("Transfer-Encoding: chunked"))
    with pytest.raises(ConnectionError):
        for _ in range(100):
            endless.sendall(b"100000\r\n" + bytes(MIB) + b"\r\n")
    assert_refused(endless, 413, "max-body")


def test_headers_are_limited_and_a_doubtful_length_ends_the_connection(limited, dial):
    node = limited(max_headers="2KiB")
    for size, status in {2 * KIB: 202, 2 * KIB + 1: 431}.items():
        padding = size - len(head("Content-Length: 1", "Padding: ", token=node.token))
        link = dial(
            node, head("Content-Length: 1", "Padding: " + "x" * padding, token=node.token) + b"x"
        )
        answer = answer_on(link)
        assert answer[0] == status and ("2 KiB (max-headers)" in answer[1]) == (status == 431)
    assert answer_on(dial(node, head(*["A: b"] * 3000)))[0] == 431

    smuggled = head("Content-Length: 8", token=node.token, path="/topics/hidden") + b"smuggled"
    node.create_topic("hidden")
    for lengths in (
        ["Content-Length: 0", f"Content-Length: {len(smuggled)}"],
        ["Content-Length: 5", "content-length: 5"],
        ["Content-Length: 0", "Transfer-Encoding: chunked"],
        ["Transfer-Encoding: chunked", "Transfer-Encoding: chunked"],
        [f"Content-Length : {len(smuggled)}"],
        ["Transfer-Encoding\t: chunked"],
        ["Content-Length: 0, 5"],
        ["Content-Length: -1"],
    ):
        for request in (
            head(*lengths, token=node.token),
            head(*lengths, path="/healthz").replace(b"POST", b"GET"),
        ):
            link = dial(node, request + smuggled)
            assert answer_on(link)[0] == 400, lengths
            assert_closed(link)
    assert node.topic("hidden")["accepted"] == 0


def test_connections_are_limited_by_address_and_in_all(limited, dial):
    node = limited(max_connections=8, max_connections_per_address=4)
    links = []

    def admitted(source):
        links.append(dial(node, PROBE, source))
        return answer_on(links[-1])[0] == 200

    assert all(admitted(ELSEWHERE) for _ in range(4))
    assert_refused(dial(node), 503, "4 (max-connections-per-address)")
    for _ in range(3):  # The clients that set the node up may not have been counted out yet.
        wait_for(lambda: admitted("127.0.0.3"))
    for _ in range(50):
        assert_refused(dial(node, source="127.0.0.4"), 503, "8 (max-connections)")
    assert 1 <= node.log.count("(max-connections)") <= 8  # Once for each loop.

    links[0].close()
    wait_for(lambda: admitted(ELSEWHERE), "a connection's place to be free again")


def test_slow_headers_and_slow_bodies_are_cut_off_and_idle_connections_are_not(limited, dial):
    node = limited(header_timeout="2s", body_timeout="2s", min_body_rate=1000)
    idle, reused = dial(node, PROBE), dial(node, PROBE)
    assert answer_on(idle)[0] == answer_on(reused)[0] == 200
    reused.sendall(b"GET /")
    slow_body = "1000 B (min-body-rate) a second, for 2s (body-timeout)"
    silent = dial(node)
    dripping = {
        dial(node, b"GET /"): "2s (header-timeout)",
        dial(node, b"GET / HTTP/1.1\r\nSlow: "): "2s (header-timeout)",
        reused: "2s (header-timeout)",
        dial(node, head("Content-Length: 100000", token=node.token)): slow_body,
        dial(node, head("Content-Length: 900000") + b"a quick start" * 50000): slow_body,
    }
    steady = dial(node, head("Transfer-Encoding: chunked", token=node.token))

    def drip():
        steady.sendall(b"1000\r\n" + b"x" * 4095 + b"\n\r\n")
        for link in select.select(list(dripping), [], [], 0)[0]:
            assert_refused(link, 408, dripping.pop(link))
        for link in dripping:
            with contextlib.suppress(ConnectionError):
                link.send(b"x")
        return not dripping

    wait_for(drip, lambda: f"{list(dripping.values())} to be enforced")
    assert_refused(silent, 408, "2s (header-timeout)")
    steady.sendall(b"0\r\n\r\n")
    idle.sendall(PROBE)
    assert (answer_on(steady)[0], answer_on(idle)[0]) == (202, 200)


def test_a_slow_request_over_tls_is_told_why(make_node, dial, tmp_path):
    ca = Authority(tmp_path / "certs")
    cert, key = ca.issue("node", "root", "--hosts", "127.0.0.1")
    node = make_node("--tls-cert", cert, "--tls-key", key, "--header-timeout", "3s")
    silent = dial(node)
    with ca.context().wrap_socket(dial(node), server_hostname="127.0.0.1") as link:
        link.sendall(b"GET /")
        assert_refused(link, 408, "3s (header-timeout)")
    assert_closed(silent)


def hoard(node, dial, count, size, **options):
    """Connections that have each sent all of a body but its last byte."""
    request = head(f"Content-Length: {size}", **options) + b"\n" * (size - 1)
    links = [dial(node, request) for _ in range(count)]

    def unread():
        port = f":{urllib.parse.urlsplit(node.url).port:04X}"
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        return [
            row
            for row in rows
            if port in row[1] + row[2] and row[3:5] > ["01", "00000000:00000000"] and row[3] == "01"
        ]

    wait_for(lambda: not unread(), "the node to read what was sent")
    return links


def finish(links):
    for link in links:
        link.sendall(b"x")
    return [answer_on(link) for link in links]


def test_unauthenticated_callers_cannot_take_the_memory_that_publishers_need(limited, dial):
    node = limited(max_buffered="4MiB")
    before = peak_memory(node.process.pid)
    unauthenticated = hoard(node, dial, 100, 256 * KIB, token="wrong")
    assert is_sanitized() or peak_memory(node.process.pid) - before < 12 * MIB

    lines = "x" + "\n" * (3 * MIB - 1)
    node.publish("auth", lines)
    expiring = node.run("principal", "create", "ann", "--role", "administrator", "--expires", "1d")
    node.publish("auth", lines, token=expiring.stdout.strip())
    signed = soap.notify(
        soap.message("auth", "<a/>"), header=soap.username_token("admin", node.token)
    )
    node.notify(signed + " " * 2 * MIB, token=None)
    url = node.run("source", "create", "door", "--path", "auth").stdout.strip()
    node.post(urllib.parse.urlsplit(url).path, lines, "text/plain", token=None)
    inflating = node.notify(gzip.compress(b" " * 2 * MIB), headers=GZIP, token=None, expect=None)
    assert inflating.status in (401, 503)

    answers = finish(unauthenticated)
    assert 1 <= [status for status, _ in answers].count(401) <= 4
    assert all("4 MiB (max-buffered)" in words for status, words in answers if status != 401)


def test_all_bodies_together_are_limited_and_the_memory_comes_back(limited, dial):
    node = limited(max_buffered="1MiB")
    answers = finish(hoard(node, dial, 8, 256 * KIB, token=node.token))
    assert 1 <= [status for status, _ in answers].count(202) <= 4
    assert all(
        status == 503 and "1 MiB (max-buffered)" in words
        for status, words in answers
        if status != 202
    )
    assert [status for status, _ in finish(hoard(node, dial, 3, 256 * KIB, token=node.token))] == [
        202
    ] * 3

    # One that is larger than the whole limit must not be told to try again for ever.
    wait_for(lambda: node.publish("auth", "x" + "\n" * 2 * MIB, expect=None).status == 202)


@pytest.fixture
def leave_unread():
    """Sends a request, and returns the connection once its answer has begun to come.

    Small segments and a small window keep the kernel from taking the answer off the node's hands.
    """
    with contextlib.ExitStack() as links:

        def send(node, request):
            link = links.enter_context(socket.socket())
            link.settimeout(PATIENCE)
            link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 256)
            link.connect(("127.0.0.1", urllib.parse.urlsplit(node.url).port))
            link.sendall(request)
            link.recv(1, socket.MSG_PEEK)
            return link

        yield send


def test_unauthenticated_callers_unread_answers_fill_only_their_share(limited, leave_unread):
    node, contract = limited(max_buffered="1MiB"), "/soap/platform?wsdl"
    request = f"GET {contract} HTTP/1.1\r\nHost: node\r\n\r\n".encode()
    links = [leave_unread(node, request) for _ in range(10)]

    assert_refused(links[-1], 503, "1 MiB (max-buffered)")
    node.request("GET", contract, token=None, expect=503)
    node.request("GET", "/healthz", token=None, expect=200)
    node.request("GET", contract, expect=200)
    node.publish("auth", "x" + "\n" * 512 * KIB)
    for link in links:
        link.close()
    wait_for(lambda: node.request("GET", contract, token=None).status == 200, "free memory")


@pytest.mark.slow
def test_an_answer_to_a_post_is_never_refused_but_is_cut_off_if_left_unread(limited, leave_unread):
    node, payload = limited(max_buffered="1MiB"), "x" * 700 * KIB
    node.create_topic("door")
    node.publish("door", f"<a>{payload}</a>", XML)
    body = soap.envelope(
        f'<GetCurrentMessage xmlns="{soap.WSNT}"><Topic>door</Topic></GetCurrentMessage>'
    )
    request = head(f"Content-Length: {len(body)}", token=node.token, path="/soap/broker")
    request = request.replace(b"text/plain", b"text/xml") + body.encode()
    within, beyond = leave_unread(node, request), leave_unread(node, request)

    def publish(size):
        return node.publish("auth", "x".ljust(size, "\n"), expect=None)

    assert b"1 MiB (max-buffered)" in publish(512 * KIB).body
    assert payload.encode() in node.notify(body, expect=200).body
    node.wait_for_log("its answer was still unread, beyond the limit of 1 MiB (max-buffered)")
    wait_for(lambda: publish(128 * KIB).status == 202, "the node to be within its limit")
    with pytest.raises(http.client.IncompleteRead):
        answer_on(beyond)
    assert payload in answer_on(within)[1]
    wait_for(lambda: publish(512 * KIB).status == 202, "all the memory to come back")


def test_a_principals_subscriptions_are_limited(limited):
    node = limited(max_subscriptions=2)
    one, other = node.create_principal("one"), node.create_principal("other")
    node.run("topic", "set", "auth", "--subscribers", "one,other")

    def subscribe(name, token, expect=0):
        return node.run("subscribe", "auth", "pull", "--name", name, token=token, expect=expect)

    subscribe("a", one)
    subscribe("b", one)
    assert "the limit of 2 (max-subscriptions)" in subscribe("c", one, expect=1).stderr
    consumer = f'<ConsumerReference><Address xmlns="{soap.WSA}">http://127.0.0.1:9/</Address></ConsumerReference>'
    request = soap.envelope(f'<Subscribe xmlns="{soap.WSNT}">{consumer}</Subscribe>')
    assert b"max-subscriptions" in node.notify(request, token=one, expect=None).body
    subscribe("d", other)
    node.run("subscription", "set", "a", "--where", "text = x", token=one)
    node.run("subscription", "delete", "b", "--discard", token=one)
    subscribe("c", one)


def test_a_filter_or_schema_that_could_be_slow_is_refused_wherever_it_is_set(limited, tmp_path):
    node = limited(max_filter_cost=20)
    dear, cheap = ["--where", "text ~ 'a{30}b'"], ["--where", "text ~ 'a{15}b'"]
    node.run("subscribe", "auth", "pull", "--name", "sub", *cheap)
    node.run("rule", "add", "auth", "odd", "--priority", "high", *cheap)
    for command in (
        ["subscribe", "auth", "pull", *dear],
        ["subscription", "set", "sub", "--xpath", "//a//b//c"],
        ["rule", "set", "auth", "odd", *dear],
        ["tail", "auth", *dear],
    ):
        assert "20 (max-filter-cost)" in node.run(*command, expect=1).stderr
    node.publish("auth", "a" * MIB)

    (tmp_path / "slow.xsd").write_text(
        '<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="a"><simpleType>'
        '<restriction base="string"><pattern value="(a|aa)*b"/></restriction>'
        "</simpleType></element></schema>"
    )
    refusal = node.run("topic", "create", "door", "--schema", tmp_path / "slow.xsd", expect=1)
    assert "(a|aa)*b" in refusal.stderr and "100 (max-schema-ambiguity)" in refusal.stderr


def test_a_principals_rate_is_limited_and_a_reload_changes_limits(limited, tmp_path):
    settings = tmp_path / "node.yaml"
    settings.write_text("max-publish-rate: 50/s\nmax_event: 1KiB\n")
    node = limited("--config", settings)
    node.publish("auth", ["x"] * 20000)
    refusal = node.publish("auth", "x", expect=429)
    assert b"50/s (max-publish-rate)" in refusal.body and refusal.headers["Retry-After"]
    node.publish("auth", "x" * 2000, expect=413)

    settings.write_text("max-publish-rate: off\nmax-nesting: 201\n")
    node.process.send_signal(signal.SIGHUP)
    node.wait_for_log("node.yaml:2: max-nesting")
    node.publish("auth", "x", expect=429)
    settings.write_text("max-publish-rate: off\n")
    node.process.send_signal(signal.SIGHUP)
    node.wait_for_log("settings reloaded")
    node.publish("auth", "x" * 2000)


def test_syslog_waits_for_the_rate_and_counts_what_is_too_large(limited, subscriber):
    node = limited(
        syslog="tcp://127.0.0.1:0/auth/syslog", max_event="1KiB", max_publish_rate="100/s"
    )
    node.subscribe("auth/syslog", subscriber)
    lines = [f"<13>line {n}" for n in range(150)]
    (listener,) = listeners(node)
    kept = [*lines[:140], "<13>".ljust(KIB, "x"), *lines[140:]]
    listener.send("\n".join([*lines[:140], "<13>" + "x" * 2000, *lines[140:], ""]).encode())
    assert [event.text for event in subscriber.wait_for_events(151)] == kept
    assert listener.status()["dropped"] == 1 and "max-event" in node.log


def test_lower_limits_strand_nothing_that_is_stored_or_was_accepted_elsewhere(
    tree, make_subscriber
):
    child = tree.add("north")
    subscriber = make_subscriber(dead=True)
    tree.root.subscribe("auth", subscriber, format="raw", where="not text ~ 'a{50}'")
    noise = "".join(f"{n * 7919 % 100003:x}" for n in range(20000))
    events = [
        (noise, "text/plain"),
        (nested_xml(50), XML),
        (nested_json(50), JSON),
        (element_with("a", 50), XML),
    ]
    for event in events:
        tree.root.publish("auth", *event)

    lower = "max-body=2KiB max-event=1KiB max-nesting=8 max-xml-attributes=4 max-filter-cost=1 max-publish-rate=1/h"
    tree.root.arguments += [f"--{setting}" for setting in lower.split()]
    tree.root.restart()
    tree.root.publish("auth", *events[1], expect=400)
    for event in events:
        child.publish("auth", *event, token=tree.sensor)
    subscriber.revive()
    assert [event.text for event in subscriber.wait_for_events(8)] == [
        text for text, _ in events
    ] * 2


def test_the_manual_gives_each_limit_with_its_default(node):
    manual = (Path(__file__).parents[2] / "docs/reference/limits.md").read_text()
    limits = re.findall(
        r"(?m)^  --(\S+) .*\(default: (.*)\)$",
        node.run("serve", "--help").stdout.split("limits:")[1],
    )
    assert len(limits) >= 17
    for name, default in limits:
        assert f"| `{name}` | {default} |" in manual
