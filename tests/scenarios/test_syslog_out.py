"""Events leave as RFC 5424 messages, over TCP or TLS."""

import re
import socket

import pytest

from harness import numbered, wait_for
from harness.receivers import Proxy, SyslogSink, server_context
from harness.syslog import Certificate, rsyslog, syslog_ng_with


def reserve_port(stack):
    """Bound but not listening, so that only a server which allows reuse can have it."""
    holder = stack.enter_context(socket.socket())
    holder.bind(("127.0.0.1", 0))
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    return holder.getsockname()[1]


def test_syslog_ng_reads_every_field_over_tcp_and_tls(to, tmp_path):
    theirs, ours = Certificate(tmp_path, "siem"), Certificate(tmp_path, "node")
    tcp, tls, lines = ports = [reserve_port(to) for _ in range(3)]
    secure = f'tls(ca-file("{ours.cert}") cert-file("{theirs.cert}") key-file("{theirs.key}"))'
    sources = [
        f'syslog(ip(127.0.0.1) port({tcp}) transport("tcp"))',
        f'syslog(ip(127.0.0.1) port({tls}) transport("tls") {secure})',
        f"network(ip(127.0.0.1) port({lines}) flags(syslog-protocol))",
    ]
    ours_in = "${.SDATA.signalbox@32473.%s}"
    layout = f"$FACILITY.$LEVEL $HOST $PROGRAM $PID {ours_in % 'path'} {ours_in % 'id'} $MSG|"
    files = [tmp_path / f"{port}.out" for port in ports]
    paths = "".join(
        f'log {{ source {{ {source}; }}; destination {{ file("{file}" template("{layout}")); }};'
        " flags(flow-control); };\n"
        for source, file in zip(sources, files)
    )
    to.subscribe(f"tcp://127.0.0.1:{tcp}", "tcp")
    to.subscribe(
        f"tls://127.0.0.1:{tls}", "tls", ca_file=theirs.cert, cert_file=ours.cert, key_file=ours.key
    )
    to.subscribe(f"tcp://127.0.0.1:{lines}", "lines", framing="newline")
    attributes = {"specversion": "1.0", "id": "1", "source": "x", "type": "t", "host": "web 1"}
    attributes.update(severity="err", facility="authpriv", application="sshd", procid="812")
    headers = {f"ce-{name}": value for name, value in attributes.items()}
    to.node.publish("auth/ssh", '{"a":\n"é"}', "application/json", headers=headers)
    to.node.publish("auth", [*numbered(1000), "x" * 70_000, "last"])
    to.wait_for_all(state="retrying", queued=1003)

    with syslog_ng_with(tmp_path, paths):
        to.wait_for_all(delivered=1002, dead_lettered=1, queued=0)
        for file, line_end in zip(files, ["\n", "\n", "#012"]):
            wait_for(lambda: file.exists() and file.read_text().endswith("last|"), "the last")
            first, *rest = re.sub(r"[-0-9a-f]{36}", "ID", file.read_text()).split("|")[:-1]
            assert first == f'authpriv.err web_1 sshd 812 auth/ssh ID {{"a":{line_end}"é"}}'
            texts = numbered(1000) + ["last"]
            assert rest == [f"user.notice root signalbox  auth ID {text}" for text in texts]
        assert list(to.test("tls")["steps"]) == ["dns", "connect", "tls", "send"]
    assert "--max-size" in to.node.json("dead-letters", "list", "tcp")[0]["reason"]


@pytest.mark.parametrize("framing", ["count", "newline"])
def test_a_default_rsyslog_keeps_whole_whatever_counts_as_delivered(to, tmp_path, framing):
    port, file = reserve_port(to), tmp_path / "rsyslog.out"
    sizes = range(7880, 7960)  # With the header, these lie on both sides of the limit.
    texts = [
        f"{tabs}.".rjust(size - 3 * len(tabs), "x") for tabs in ("", "\t" * 99) for size in sizes
    ]
    with rsyslog(tmp_path, port, file):
        to.subscribe(f"tcp://127.0.0.1:{port}", framing=framing)
        to.node.publish("auth", [*texts, "last"])
        wait_for(lambda: file.exists() and file.read_text().endswith("last\n"), "the last")
    kept = file.read_text().replace("#011", "\t").splitlines()[:-1]
    assert set(kept) < set(texts) and any("\t" in text for text in kept)
    to.wait_for_all(delivered=len(kept) + 1, dead_lettered=len(texts) - len(kept))
    assert "and --max-size" in to.node.json("dead-letters", "list", "sub")[0]["reason"]


def test_a_receiver_that_turns_us_away_after_connecting_takes_no_events(to, tmp_path):
    theirs, ours = Certificate(tmp_path, "siem"), Certificate(tmp_path, "node")
    sink = to.enter_context(SyslogSink(server_context(theirs, clients=ours)))
    proxy = to.enter_context(Proxy(sink.url))
    to.subscribe(sink.url, ca_file=theirs.cert, framing="newline")
    to.node.publish("auth", "event")
    to.wait_for_all(state="retrying", queued=1)

    identity = ["--cert-file", ours.cert, "--key-file", ours.key]
    to.node.run("subscription", "set", "sub", *identity, "--proxy", f"http://{proxy.address}")
    to.wait_for_all(state="healthy", delivered=1)
    assert sink.wait_for_lines(1)[0].endswith("] event") and proxy.heads[0].startswith("CONNECT")


def test_a_receiver_that_hangs_up_or_stops_reading_loses_nothing_that_is_unsent(to):
    sink = to.enter_context(SyslogSink())
    to.subscribe(sink.url, framing="newline", timeout="1s", max_size="64KiB")
    for number in range(3):
        to.node.publish("auth", f"round {number}")
        to.wait_for_all(delivered=number + 1)
        sink.wait_for_lines(number + 1)
        sink.connections[-1].shutdown(socket.SHUT_RDWR)

    sink.reading.clear()
    to.node.publish("auth", numbered(200, size=50_000))
    wait_for(lambda: "stopped reading" in to.node.subscription()["last_error"], "the time-out")
    assert to.node.subscription()["queued"] > 0
    sink.reading.set()
    to.wait_for_all(delivered=203, queued=0)
    wait_for(lambda: len(set(re.findall(rb"] event (\d+)", bytes(sink.data)))) == 200, "them all")
