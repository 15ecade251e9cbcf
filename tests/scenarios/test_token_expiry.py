"""A token that is about to expire is warned of, wherever a certificate would be."""

import json
from datetime import datetime

import pytest
from harness import wait_for
from harness.platform import principal


def warnings(node):
    return {(token["entity"], token["name"]): token["state"] for token in node.status()["tokens"]}


def metric(node, name):
    lines = node.request("GET", "/metrics", expect=200).body.decode().splitlines()
    series = [line.split('"') for line in lines if line.startswith(name + "{")]
    return {holder: float(value.lstrip("}")) for _, holder, value in series}


def test_status_metrics_the_log_and_the_status_topic_warn_until_a_token_is_replaced(
    node, subscriber
):
    node.subscribe("_status/_node", subscriber)
    principal(node, "lasting", LifetimeSeconds=3600)
    principal(node, "endless")
    principal(node, "brief", LifetimeSeconds=9)

    def told():
        facts = [json.loads(event.payload) for event in subscriber.events]
        return [(fact["name"], fact["state"]) for fact in facts if fact["kind"] == "token"]

    wait_for(lambda: told() == [("brief", "expiring"), ("brief", "expired")], told)
    assert node.log.count('the token of principal "brief" is expiring') == 1
    assert warnings(node) == {("principal", "brief"): "expired"}
    assert 'the token of principal "brief" is expired' in node.run("status").stderr
    assert metric(node, "signalbox_token_expiring") == {
        "principal:brief": 1,
        "principal:lasting": 0,
    }
    end = datetime.fromisoformat(node.status()["tokens"][0]["expires"]).timestamp()
    ends = metric(node, "signalbox_token_expiry_timestamp_seconds")
    assert ends["principal:brief"] == pytest.approx(end, abs=1)

    # An overlap is meant to end.
    node.run("principal", "rotate", "brief", "--expires", "90d")
    node.run("principal", "rotate", "lasting", "--overlap", "1m")
    wait_for(lambda: told()[2:] == [("brief", "valid")], told)
    assert warnings(node) == {} and node.run("status").stderr == ""


def test_a_node_warns_while_it_runs_on_a_token_that_has_been_replaced(tree):
    north = tree.add("north")
    tree.root.run("node", "add", "south", "--expires", "1s")
    tree.root.wait_for_log('"signalbox node rotate south" makes a new one')

    token = tree.root.run("node", "rotate", "north", "--overlap", "1h").stdout
    north.wait_for_log("restart this node with the token that has replaced it")
    assert warnings(north) == {("node", "north"): "expiring"}
    assert list(warnings(tree.root)) == [("node", "south")]

    north.token_file.write_text(token)
    north.restart()
    assert warnings(north) == {}
