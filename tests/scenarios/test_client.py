"""The command line: usage, output, finding the node, publish and tail."""

import json
import re
import select
import signal
import subprocess

import pytest

from harness import PATIENCE, Answer, soap, wait_for

NO_TARGET = {"SIGNALBOX_URL": None, "SIGNALBOX_TOKEN": None}


@pytest.fixture
def logs(node, subscriber):
    """A node whose topic `logs` goes to the subscriber."""
    node.create_topic("logs")
    node.subscribe("logs//.", subscriber)
    return node


def read_line(stream):
    """Takes no more than the line, so that select() stays truthful."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([stream], [], [], PATIENCE)[0], f"waited for a line; had {line}"
        line += (byte := stream.buffer.raw.read(1))
        assert byte, f"the stream ended after {line}"
    return line.decode()


def start_tail(node, *arguments):
    tail = node.spawn("tail", "logs//.", *arguments)
    assert read_line(tail.stderr) == "tailing logs//.\n"
    return tail


def test_every_command_has_help(node):
    assert re.fullmatch(r"signalbox \d+\.\d+\.\d+\n", node.run("--version").stdout)
    commands = re.findall(r"^  ([a-z][a-z-]*(?: [a-z]+)?) ", node.run("help").stdout, re.MULTILINE)
    assert len(commands) >= 24
    for command in commands:
        text = node.run("help", *command.split()).stdout
        assert f"signalbox {command}" in text
        assert text == node.run(*command.split(), "--help").stdout


def test_wrong_usage_exits_2_and_says_what_is_wrong(node):
    for line, cause in [
        ("", "a command is missing"),
        ("topic", "topic create NAME"),
        ("topci list", 'closest is "topic"'),
        ("serv --data x", 'closest is "serve"'),
        ("topic craete x", 'closest is "create"'),
        ("topic create", "NAME is missing"),
        ("topic create a b", "too many arguments"),
        ("topic create a --qouta=1G", 'closest is "--quota"'),
        ("topic create a --batch 1", "no flag --batch"),
        ("topic create a --quota", "needs a value"),
        ("topic create a --quota --json", "needs a value"),
        ("topic create a --quota lots", "not a size"),
        ("topic create a --retention 7", "not a duration"),
        ("topic create a --tier disk", "transient, durable, persistent or auto"),
        ("topic create a\x1b[2J", "control character"),
        ("topic set a", "nothing to change"),
        (f"subscription set a --url {node.url}", "--url is the node's"),
        ("subscribe a//. url --batch 0", "from 1 to 10000"),
        ("status --json=yes", "takes no value"),
    ]:
        done = node.run(*line.split(), expect=2)
        assert cause in done.stderr and done.stdout == "", line
    assert node.json("topic", "list") == []


def test_flags_go_anywhere(node):
    line = ["--json", "--url", node.url + "/", "topic", "--retention=1h30m", "create"]
    line += ["--publishers", " a, b ,", "--publishers=node:root", "--", "auth"]
    done = node.run(*line, env={"SIGNALBOX_URL": None})
    topic = json.loads(done.stdout)
    assert (topic["retention_seconds"], topic["publishers"]) == (5400, ["a", "b", "node:root"])
    assert re.fullmatch(r"(hint: .*does not exist yet.*\n){2}", done.stderr)


def test_people_get_aligned_tables(logs, subscriber):
    logs.create_topic("authentication", quota="512MiB", retention="7d", publishers="admin")
    assert logs.run("topic", "list").stdout == (
        "NAME            TIER  RETENTION   QUOTA  PUBLISHERS  SUBSCRIBERS  SUBSCRIPTIONS\n"
        "authentication  auto         7d  512MiB  admin       -            -\n"
        "logs            auto         1d     off  -           -            sub\n"
    )
    assert logs.run("publish", "logs", input="a\nb\n").stdout == "accepted 2 events, durable\n"
    logs.wait_for_subscription(delivered=2)
    shown_url = re.escape(subscriber.url.replace("events", "***"))
    for command, line in [
        ("topic show logs", r"accepted +2"),
        ("subscription list", rf"sub +logs//\. +admin +root +healthy +0 +2 +{shown_url} +-"),
        ("subscription show sub", r"on full +block"),
        ("principal list", r"admin +administrator +[0-9a-f]{16} +1 +- +-"),
        ("principal create door", r"sb_\w+"),
        ("status", r"logs +2 +0 +0 +\S+ +1\.6GiB"),
        ("dead-letters drop sub", "0 dead letters dropped"),
        ("subscription delete sub", "deleted subscription sub"),
    ]:
        assert re.search(f"^{line}$", logs.run(*command.split()).stdout, re.MULTILINE), command


def test_subscribe_invents_a_name_and_passes_on_hints(logs, subscriber):
    done = logs.run("subscribe", "logs", subscriber.url, "--tier", "transient")
    assert done.stdout == "created subscription logs\n"
    assert re.fullmatch(r'hint: .*"logs//\.".*\nhint: .*at-least-once.*\n', done.stderr)


def test_events_and_receivers_cannot_steer_the_terminal(logs, subscriber):
    subscriber.answer = (
        lambda post: Answer(400, "no\x1b[2J\nway") if b"ok" not in post.body else 200
    )
    logs.run("subscription", "set", "sub", "--format", "raw")
    logs.publish("logs", b"\x1b[2J\xc2\x9b\0\n\xff\nok\n")
    logs.wait_for_subscription(dead_letters=2)

    first, second = logs.json("dead-letters", "list", "sub")
    assert (first["payload"], second["payload_base64"]) == ("\x1b[2J\x9b\0", "/w==")
    for command in ("dead-letters list sub", "dead-letters list sub --json", "status"):
        assert logs.run(*command.split()).stdout.replace("\n", "").isprintable()


def test_output_that_cannot_be_written_is_a_failure(node):
    with open("/dev/full", "w") as full:
        assert node.spawn("principal", "create", "door", stdout=full).wait(PATIENCE) == 1


def test_token_files_are_read_as_people_save_them(node, tmp_path):
    file = tmp_path / "token"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        file.write_bytes(f" {node.token} \r\n\r\n".encode(encoding))
        node.run("status", "--token-file", file, token="outranked")

    file.write_bytes(node.token.encode("utf-16") + b"\x00\xdcmore")  # Half of a character.
    assert "not valid in the charset" in node.run("status", "--token-file", file, expect=1).stderr

    file.write_text(f"{node.token}\nX-Other: 1\n")
    error = node.run("status", "--token-file", file, expect=1).stderr
    assert "one token" in error and node.token not in error
    assert "absent" in node.run("status", "--token-file", tmp_path / "absent", expect=1).stderr


def test_the_local_node_is_found_and_its_token_goes_nowhere_else(make_node, subscriber):
    first = make_node("--name", "first")
    assert first.json("status", env=NO_TARGET)["node"] == "first"
    error = first.run("status", "--url", subscriber.url, env=NO_TARGET, expect=1).stderr
    assert "--token-file" in error and subscriber.posts == []

    second = make_node("--name", "second")
    assert "--url" in first.run("status", env=NO_TARGET, expect=1).stderr
    assert first.json("status", "--url", second.url, env=NO_TARGET)["node"] == "second"

    first.kill()
    assert second.json("status", env=NO_TARGET)["node"] == "second"
    second.stop()
    assert "--url" in second.run("status", env=NO_TARGET, expect=1).stderr
    assert "cannot reach" in second.run("status", expect=1).stderr


def test_the_client_takes_no_proxy_and_no_redirect(node, make_subscriber):
    elsewhere = make_subscriber()
    node.run("status", env={"http_proxy": elsewhere.url, "ALL_PROXY": elsewhere.url})

    not_a_node = make_subscriber()
    for answer, command, cause in [
        (Answer(307, headers={"Location": elsewhere.url}), ["status"], "HTTP 307"),
        (Answer(200, "<html/>"), ["status"], "cannot read the answer"),
        (Answer(200), ["publish", "logs"], "not a node's"),
    ]:
        not_a_node.answer = answer
        assert cause in node.run(*command, "--url", not_a_node.url, input="<a/>", expect=1).stderr
    assert elsewhere.posts == []
    assert "http://" in node.run("status", "--url", "localhost", expect=1).stderr


def test_publish_tells_what_its_input_is(logs, subscriber, tmp_path):
    notify = soap.notify(soap.message("a", "<one/>"), soap.message("b", "<two/>"))
    cases = [
        ("syslog", b"<134>one\r\n\r\n<134>two", "text/plain", 2),
        ("kernel", b"[ 1.5] one\n", "text/plain", 1),
        ("eve.json", b'\xef\xbb\xbf{"a":1}\r\n{"a":2}\r\n', "application/json", 2),
        ("pretty", b'{\n "a": 1\n}\n', "application/json", 1),
        ("array", b'[{"a":1},{"a":2}]\n', "application/json", 2),
        ("objects.log", b'{"a":1}\n', "text/plain", 1),
        ("event", "<a>\né</a>".encode("utf-16"), "application/xml", 1),
        ("wide.txt", "é\r\nè\r\n".encode("utf-16"), "text/plain", 2),
        ("wide.json", '{\r\n"é":1}'.encode("utf-16"), "application/json", 1),
        ("notify", notify.encode(), "application/xml", 2),
        ("blank", b"\r\n", None, 0),
    ]
    for name, contents, _, _ in cases:
        (tmp_path / name).write_bytes(contents)
    types = [kind for _, _, kind, count in cases for _ in range(count)]

    files = [tmp_path / case[0] for case in cases]
    answer = logs.json("publish", "logs/é", *files, "--priority", "high")
    assert answer == {"accepted": len(types), "tier": "persistent"}
    subscriber.wait_for_events(len(types))
    events = [json.loads(line) for post in subscriber.posts for line in post.body.splitlines()]
    assert [event["datacontenttype"].partition(";")[0] for event in events] == types
    assert events[0]["subject"] == "logs/é"
    assert [event["data"] for event in events[10:13]] == ["é", "è", {"é": 1}]
    assert logs.json("publish", "logs", "--type=text", input='{\n"a":1}')["accepted"] == 2


def test_a_refusal_names_the_file_the_line_and_what_was_accepted(node, tmp_path):
    node.create_topic("logs")
    file = tmp_path / "eve.json"
    file.write_text(f'{{"pad":"{"x" * 1000}"}}\n\n' * 2500 + "{oops}\n")

    error = node.run("publish", "logs", file, expect=1).stderr
    accepted = node.topic("logs")["accepted"]
    assert f"{file}: line 5001: " in error
    assert accepted > 0
    assert f"({accepted} events were accepted before that; " in error
    assert f"go on from line {2 * accepted + 1})" in error

    assert "absent" in node.run("publish", "logs", file, tmp_path / "absent", expect=1).stderr
    assert "directory" in node.run("publish", "logs", tmp_path, expect=1).stderr
    assert 'closest is "logs"' in node.run("publish", "lgos", input="x", expect=1).stderr
    for path in ("other/../logs", "logs?x", "logs#x"):
        assert "bad topic path" in node.run("publish", path, input="x", expect=1).stderr
    assert node.topic("logs")["accepted"] == accepted


def test_publish_sends_from_a_pipe_without_waiting_for_more(logs, subscriber):
    publish = logs.spawn("publish", "logs", "--json", stdin=subprocess.PIPE)
    for count, piece in enumerate(["one\ntw", "o\n"], 1):
        publish.stdin.write(piece)
        publish.stdin.flush()
        subscriber.wait_for_events(count)
    assert json.loads(publish.communicate("three", PATIENCE)[0])["accepted"] == 3
    assert [event.text for event in subscriber.wait_for_events(3)] == ["one", "two", "three"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_tail_prints_events_until_a_signal(logs, subscriber, ending):
    logs.publish("logs", "before")
    plain, scripted = start_tail(logs), start_tail(logs, "--json")
    logs.publish("logs/a", "<a>\n\x9b</a>", "application/xml")

    assert re.fullmatch(r"\S+Z logs/a <a>\\n\\xc2\\x9b</a>\n", read_line(plain.stdout))
    subscriber.wait_for_events(2)
    delivered = subscriber.posts[-1].body.decode().replace("\x9b", "\\u009b")
    assert delivered.endswith(read_line(scripted.stdout))
    for tail in (plain, scripted):
        tail.send_signal(ending)
        assert tail.communicate(timeout=PATIENCE) == ("", "") and tail.returncode == 0


def test_a_tail_that_ends_gives_up_its_place(logs):
    tail = start_tail(logs)
    request = soap.envelope(
        '<OpenTail xmlns="urn:signalbox:platform:1"><Expression>logs</Expression></OpenTail>'
    )

    def opens():
        return logs.post("/soap/platform", request, "text/xml", expect=None).status == 200

    assert [opens() for _ in range(50)] == [True] * 49 + [False]
    tail.terminate()
    assert tail.wait(PATIENCE) == 0 and opens()


def test_tail_ends_with_its_reader_or_its_node(logs):
    unread, orphan = start_tail(logs), start_tail(logs)
    unread.stdout.close()
    logs.publish("logs", "x")
    assert (unread.wait(PATIENCE), unread.stderr.read()) == (0, "")
    logs.stop()
    assert orphan.wait(PATIENCE) == 1 and orphan.stderr.read().startswith("signalbox: ")


def test_a_tail_that_falls_behind_says_so_and_holds_nobody_up(node, tmp_path):
    node.create_topic("logs", quota="1MiB")
    with open(tmp_path / "out", "w") as out:
        tail = node.spawn("tail", "logs//.", stdout=out)
    read_line(tail.stderr)
    tail.send_signal(signal.SIGSTOP)
    for _ in range(40):
        node.publish("logs", ["x" * 100_000] * 2)
    node.publish("logs", "last")
    tail.send_signal(signal.SIGCONT)

    wait_for(lambda: (tmp_path / "out").read_text().endswith(" last\n"), "the last event")
    tail.terminate()
    dropped = sum(map(int, re.findall(r"(\d+) events? dropped", tail.communicate()[1])))
    assert dropped > 0 and dropped + len((tmp_path / "out").read_text().splitlines()) == 81


def test_tail_carries_the_largest_event_and_a_burst(node, tmp_path):
    node.create_topic("logs")
    with open(tmp_path / "out", "w") as out:
        read_line(node.spawn("tail", "logs//.", "--json", stdout=out).stderr)
    lines = ["x" * (1 << 20)] + [str(number) for number in range(5000)]
    node.run("publish", "logs", input="\n".join(lines))

    wait_for(lambda: (tmp_path / "out").read_text().count("\n") == len(lines), "every event")
    printed = (tmp_path / "out").read_text().splitlines()
    assert [json.loads(line)["data"] for line in printed] == lines


def test_headers_may_come_from_a_file(node, subscriber, tmp_path):
    headers = tmp_path / "headers"
    headers.write_bytes(b"\xef\xbb\xbfX-Key: secret\r\n\r\nX-Site: north\r\n")
    node.create_topic("auth")
    node.subscribe("auth", subscriber, header_file=headers, header="X-More: 1")
    node.publish("auth", "x")
    sent = subscriber.wait_for_posts(1)[0].headers
    assert (sent["X-Key"], sent["X-Site"], sent["X-More"]) == ("secret", "north", "1")


def test_an_empty_header_file_does_not_remove_the_headers(node, subscriber, tmp_path):
    (tmp_path / "headers").write_text("\r\n")
    node.create_topic("auth")
    node.subscribe("auth", subscriber, header="X-Key: secret")
    refused = node.run(
        "subscription", "set", "sub", "--header-file", tmp_path / "headers", expect=1
    )
    assert "holds no header" in refused.stderr
    assert node.json("subscription", "show", "sub")["headers"] == ["X-Key"]
