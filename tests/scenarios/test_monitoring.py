"""What a monitor sees: the metrics, the example alerts, /readyz, the log, and systemd's notices."""

import datetime
import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness import PATIENCE, numbered, wait_for

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "examples/prometheus"


def promtool(*arguments, input=None):
    command = [os.environ["SIGNALBOX_PROMTOOL"], *arguments]
    done = subprocess.run(command, input=input, capture_output=True, timeout=PATIENCE)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def scrape(node, checked=False):
    """{"link_up north": 1.0, "ready": 1.0}"""
    body = node.request("GET", "/metrics", expect=200).body
    if checked:
        promtool("check", "metrics", input=body)
    samples = re.findall(r'(?m)^(?:signalbox_)?(\w+)(?:\{\w+="(.*)"\})? (\S+)$', body.decode())
    figures = {f"{name} {label}".strip(): float(value) for name, label, value in samples}
    assert len(figures) == len(samples), "a series comes twice"
    return figures


def wait_for_metrics(node, wanted):
    wait_for(lambda: wanted.items() <= scrape(node).items(), lambda: f"{wanted} in {scrape(node)}")


def readiness(node):
    reply = node.request("GET", "/readyz", token=None)
    return "ready" if reply.status == 200 else f"{reply.status} {json.loads(reply.body)['detail']}"


def test_the_metrics_follow_a_tree_through_its_failures(tree, make_subscriber):
    root = tree.root
    site = tree.add("site", root, "--syslog", "udp://127.0.0.1:0/auth?principal=sensor")
    picky = make_subscriber(
        answer=lambda post: 400 if any("bad" in e.text for e in post.events) else 200
    )
    root.subscribe("auth", picky, "picky")
    root.subscribe("auth", make_subscriber(dead=True), "dead")
    root.run("node", "set", "site", "--uplink-bandwidth", "5MB")
    tree.settle()
    site.publish("auth", ["one", "bad", "three"], token=tree.sensor)
    wait_for_metrics(
        root,
        {
            "ready": 1,
            "link_up site": 1,
            "link_received_events_total site": 3,
            "topic_accepted_events_total auth": 3,
            "topic_stored_events auth": 4,
            "subscription_delivered_events_total picky": 2,
            "subscription_dead_letters picky": 1,
            "subscription_queued_events dead": 3,
            "subscription_retrying dead": 1,
        },
    )
    figures = scrape(root, checked=True)
    assert 0 < figures["topic_pinned_bytes auth"] <= figures["disk_pinned_bytes"]
    assert figures["disk_pinned_bytes"] < figures["disk_used_bytes"]
    assert figures["disk_limit_bytes"] == 2 * 1024**3
    assert time.time() - 600 < figures["process_start_time_seconds"]
    assert figures["process_start_time_seconds"] < figures["link_last_heard_timestamp_seconds site"]

    wait_for_metrics(site, {"link_delivered_events_total _uplink": 3})
    tree.cut(site)
    site.publish("auth", ["four", "five"], token=tree.sensor)
    wait_for_metrics(root, {"link_up site": 0})
    wait_for_metrics(
        site,
        {
            "ready": 1,
            "link_up _uplink": 0,
            "link_queued_events _uplink": 2,
            "link_bandwidth_limit_bytes_per_second _uplink": 5e6,
        },
    )
    assert readiness(site) == "ready"
    assert any(name.startswith("inlet_up udp://") for name in scrape(site, checked=True))


def test_the_example_alerts_fire_when_they_should_and_use_metrics_that_exist(make_node, tmp_path):
    promtool("check", "config", "--syntax-only", EXAMPLES / "prometheus.yaml")
    promtool("test", "rules", HERE / "alerts_test.yaml")
    rules = (EXAMPLES / "alerts.yaml").read_text()
    tested = re.findall(r"alertname: (\w+)", (HERE / "alerts_test.yaml").read_text())
    assert sorted(re.findall(r"alert: (\w+)", rules)) == sorted(tested)

    node, keys = make_node(), tmp_path / 'needs"two\\escapes'
    keys.mkdir()
    node.run("cert", "ca", "--dir", keys)
    node.run("cert", "node", "root", "--dir", keys)
    node.create_topic("auth")
    node.run("subscribe", "auth", "pull")
    node.run("node", "add", "site", "--expires", "90d")
    listener = f"tls://127.0.0.1:0/auth?cert={keys}/root.pem&key={keys}/root.key"
    node.arguments += ["--syslog", listener]
    served = {name.split()[0] for name in scrape(node.restart(), checked=True)}
    assert set(re.findall(r"signalbox_(\w+)", rules)) <= served


def test_names_beyond_the_limit_share_one_label(make_node):
    node = make_node("--max-metric-names", "2")
    node.create_topic("auth")
    for name in "abcd":
        node.run("subscribe", "auth", "pull", "--name", name, quick=True)
    node.run("subscription", "pause", "d", quick=True)
    node.publish("auth", numbered(5))
    wait_for_metrics(node, {"subscription_queued_events _other": 10})
    figures = scrape(node, checked=True)

    def series(metric):
        return {key.split()[1]: v for key, v in figures.items() if key.split()[0] == metric}

    assert series("subscription_queued_events") == {"a": 5, "b": 5, "_other": 10}
    assert series("subscription_paused") == {"a": 0, "b": 0, "_other": 1}
    assert len(series("tier_up")) == 3


@pytest.mark.parametrize(
    "flags, status",
    [
        ([], 200),
        (["--allow-plaintext"], 401),
        (["--allow-plaintext", "--metrics-allow", "10.0.0.0/8,127.0.0.1"], 200),
        (["--metrics-allow", "10.0.0.0/8"], 401),
    ],
)
def test_only_the_addresses_allowed_scrape_with_no_token(make_node, flags, status):
    node = make_node(*flags)
    node.request("GET", "/metrics", token=None, expect=status)
    node.request("GET", "/metrics", None, {"X-Forwarded-For": "192.0.2.1"}, None, expect=401)
    node.request("GET", "/metrics", token="wrong", expect=401)


def test_a_full_disk_is_not_ready_until_it_drains(make_node, make_subscriber):
    node, subscriber = make_node(disk_limit="8MiB"), make_subscriber(dead=True)
    node.create_topic("auth")
    node.subscribe("auth", subscriber)
    lines = numbered(4, size=100_000)
    wait_for(lambda: node.publish("auth", lines, expect=None).status == 503, "the disk to fill")
    assert readiness(node) == "503 the node has reached its disk limit"
    figures = scrape(node)
    assert figures["ready"] == 0
    assert figures["disk_pinned_bytes"] > figures["disk_limit_bytes"] / 2

    subscriber.revive()
    node.run("subscription", "resume", "sub", quick=True)
    wait_for_metrics(node, {"ready": 1, "subscription_queued_events sub": 0})
    assert scrape(node)["disk_used_bytes"] > figures["disk_limit_bytes"] / 2  # Retained.
    assert readiness(node) == "ready"
    node.publish("auth", lines)


def test_an_idle_node_is_not_ready_while_its_database_is_away(make_node, postgres):
    node = make_node(database=postgres.create_database())
    assert readiness(node) == "ready"
    postgres.stop()
    wait_for(lambda: readiness(node) == "503 the persistent tier is unavailable", "no readiness")
    assert scrape(node)["tier_up persistent"] == 0
    postgres.start()
    wait_for(lambda: readiness(node) == "ready", "readiness")


def test_a_child_is_not_ready_until_it_has_joined(tree):
    site = tree.machine("site", tree.root, tree.root.run("node", "add", "site").stdout)
    site.wire.cut()
    assert readiness(site.start()) == "503 the node has yet to join its tree"
    site.wire.restore()
    wait_for(lambda: readiness(site) == "ready", "readiness")


def test_a_json_log_has_an_object_on_every_line(make_node, tmp_path):
    settings = tmp_path / 'a"b\\c\nd\x1b'
    settings.write_text("log-format: json\n")
    node = make_node("--config", settings)
    node.create_topic("auth")
    settings.write_text("nonesuch: 1\n")
    node.process.send_signal(signal.SIGHUP)
    node.wait_for_log("not reloaded")
    second = node.run("serve", "--data", node.data, "--log-format", "json", expect=1)
    node.stop()

    lines = [json.loads(line) for line in (node.log + second.stderr).splitlines()]
    assert all(datetime.datetime.fromisoformat(line["time"]) for line in lines)
    said = [f"{line['level']}: {line['message']}" for line in lines]
    assert 'info: CreateTopic "auth", by admin' in said
    assert any(line.endswith(r'a"b\c\nd\x1b:1: unknown setting "nonesuch"') for line in said)
    assert said[-1].startswith("error: another node is running")


@pytest.mark.parametrize("abstract", [False, True])
def test_the_service_manager_hears_when_it_is_ready_and_stopping(make_node, tmp_path, abstract):
    name = f"@signalbox-test-{os.getpid()}" if abstract else str(tmp_path / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(re.sub("^@", "\0", name))
        manager.settimeout(PATIENCE)
        node = make_node(start=False)
        node.environment["NOTIFY_SOCKET"] = name
        node.start()
        assert manager.recv(100) == b"READY=1"

        # One that cannot start must not say that it is ready.
        node.run("serve", "--data", node.data, expect=1)
        node.stop()
        assert manager.recv(100) == b"STOPPING=1"
