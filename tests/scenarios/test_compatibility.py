"""The contracts, --json, the metrics and the stored bodies are the last release's, plus additions.

Each test sets up the release and this version alike, and compares what they give. A difference
that was made on purpose is in CHANGELOG.md, and is named here as an exception.
"""

import contextlib
import json
import re
import sqlite3
from xml.etree import ElementTree

import pytest
from harness import wait_for
from harness.tls import Authority

SCHEMA = "<schema xmlns='http://www.w3.org/2001/XMLSchema'>\n\t<element name='a'/></schema>\n"
NOWHERE = "127.0.0.1:1"
STRUCTURE = "annotation documentation complexType complexContent sequence".split()

# These differ from run to run: what is random, measured or timed, and the node's own topics.
VARYING = (
    r"/(id|epoch|expires)$|(uptime|oldest|age)_seconds|/process_|/meters/|meter_|_share"
    r"|disk.used_bytes|^/status/tiers/|_tier_stored|[/\"]_(audit|status|control)"
)

# These changed on purpose: a topic has no quota by default, a link that is down is not healthy, and
# a subscription that is not healthy gives a reason.
CHANGED = (
    r"/auth/quota_bytes|quota_bytes.topic=.auth"
    r"|/links/\w+/(state|last_error|trouble)|link_retrying|/wsn/differences/"
)

# Some of these fields have no flag.
YAML = f"""
subscriptions:
  wsn:
    expression: quiet
    url: http://{NOWHERE}
    format: soap
    owner: sensor
    soap12: true
    unwrapped: true
    suspended: true
    reference-file: reference
"""


def configure(node, folder, ca):
    """Makes each kind of entity once with its defaults, and once with every field set."""
    file = {name: folder / name for name in ("schema", "secret", "template", "reference", "yaml")}
    file["schema"].write_text(SCHEMA)
    file["secret"].write_text("hunter2\n")
    file["template"].write_text('{"text": "{{path}}"}')
    file["reference"].write_text("<Key>1</Key>")
    file["yaml"].write_text(YAML)
    commands = f"""
        topic create gone
        topic delete gone
        principal create sensor
        principal create ops --role operator --certificates any --expires 90d
        node add bare
        node add shop --trusted --expires 30d --log-level debug --disk-limit 1GiB
        node add till --parent shop
        topic create auth
        topic create quiet --tier durable --publishers sensor,node:shop --subscribers sensor
            --retention 2h --quota 1MiB --weight 7 --schema {file["schema"]}
        topic set quiet --publishers ops
        topic hold quiet audit
        rule add quiet first --where json.a=1 --priority high
        rule add quiet second --xpath /a --keep durable,persistent --before first
        service create bare --action A=http://{NOWHERE}
        service create pki --action A=http://{NOWHERE}?k=v --action B=https://u:p@{NOWHERE}
            --callers sensor --node shop --timeout 5s
        source create bare --path auth/gate
        source create plain http://{NOWHERE} --path auth --home shop
        source create camera http://{NOWHERE}?k=v --path auth/camera --home shop --priority high
            --protocol onvif --mode push --expression tns1:Device --username viewer --auth text
            --password-file {file["secret"]} --callback http://{NOWHERE} --lease 5m
        subscribe auth//. pull --name backlog
        subscribe quiet http://{NOWHERE} --name bare
        subscribe quiet https://{NOWHERE}?k=v --name splunk --format splunk --where json.a=1
            --xpath /a --tier persistent --home shop --on-full skip --batch 9 --header X-Key:v
            --max-age 1h --concurrency 2 --timeout 5s --connect-timeout 2s --compression gzip
            --proxy http://u:p@{NOWHERE} --ca-file {ca} --secret-file {file["secret"]}
            --index main --sourcetype st --source so --host h
        subscribe quiet http://{NOWHERE} --name chat --template-file {file["template"]}
        subscribe quiet tcp://{NOWHERE} --name syslog --framing newline --max-size 2KiB
        subscribe quiet archive:old --name archive --rotate-size 1MiB --rotate-age 5m
        apply {file["yaml"]}
    """
    for command in re.sub(r"\n +--", " --", commands).strip().splitlines():
        node.run(*command.split(), quick=True)
    node.publish("auth", ["one", "two"])
    wait_for(lambda: node.subscription("backlog")["queued"] == 2, "the backlog")
    return node


@pytest.fixture
def pair(make_node, release, tmp_path):
    """The release and this version, configured alike."""
    ca = Authority(tmp_path / "ca").file
    return [configure(make_node(program=program), tmp_path, ca) for program in (release, None)]


def lost(old, new, varying, path=""):
    """Names each value in `old` that `new` lacks or has otherwise.

    Of a value whose path `varying` matches, only the type counts.
    """
    if type(old) is not type(new):
        return [f"{path}: {old!r} became {new!r}"]
    if isinstance(old, dict):
        inner = [(value, new.get(key), key) for key, value in old.items()]
    elif isinstance(old, list) and len(old) == len(new):
        inner = [(a, b, a.get("name", "") if type(a) is dict else "") for a, b in zip(old, new)]
    elif old == new or re.search(varying, path):
        return []
    else:
        return [f"{path}: {old!r} became {new!r}"]
    return [line for a, b, key in inner for line in lost(a, b, varying, f"{path}/{key}")]


def assert_kept(old, new, varying):
    differences = lost(old, new, varying)
    assert not differences, "\n".join(differences)


def local(name):
    return re.split("[}:]", name)[-1]


def contract(node, service):
    """All that a WSDL declares, by kind and name, as lists of tags with their attributes.

    A type that is extended, or that a message has, stands for its elements.
    """
    document = ElementTree.fromstring(node.request("GET", f"/soap/{service}?wsdl").body)
    declared = [*document.iterfind("{*}types/{*}schema/*"), *document.iterfind("{*}message")]
    found = {(local(part.tag), part.get("name")): part for part in declared}
    for group in [*document.iterfind("{*}portType"), *document.iterfind("{*}binding")]:
        for operation in group.iterfind("{*}operation"):
            found[group.get("name"), operation.get("name")] = operation

    def parts(whole):
        for part in whole.iter():
            named = part.get("type" if part is whole else "base", "")
            if (base := found.get(("complexType", local(named)))) is not None:
                yield from parts(base)
            elif local(part.tag) not in STRUCTURE:
                yield local(part.tag), part.attrib

    return {key: list(parts(part)) for key, part in found.items()}


@pytest.mark.parametrize("service", ["platform", "broker", "routing"])
def test_a_contract_has_only_gained_optional_elements_at_the_ends_of_types(
    make_node, release, service
):
    old, new = (contract(make_node(program=program), service) for program in (release, None))
    assert len(old) > 10
    for key, parts in old.items():
        assert new[key][: len(parts)] == parts, key
        for tag, attributes in new[key][len(parts) :]:
            assert tag == "element" and attributes.get("minOccurs") == "0", key


def answers(node):
    lists = {kind: node.json(kind, "list") for kind in ("principal", "node", "topic", "service")}
    lists |= {kind: node.json(kind, "list") for kind in ("source", "subscription")}
    shown = {
        f"{kind} {name}": node.json(kind, "show", name)
        for kind, name in [("node", "shop"), ("topic", "quiet"), ("service", "pki")]
        + [("source", "bare"), ("subscription", "backlog")]
    }
    others = ["rule list quiet", "dead-letters list backlog", "status", "matrix"]
    others += ["status --tree", "explain auth"]
    return lists | shown | {command: node.json(*command.split()) for command in others}


def test_json_has_every_key_and_value_with_either_client(pair, release):
    old, new = pair
    expected = answers(old)
    assert_kept(expected, answers(new), f"{VARYING}|{CHANGED}")
    new.program = release  # The node is running, so this is only for the client.
    assert_kept(expected, answers(new), f"{VARYING}|{CHANGED}")


def metrics(node):
    """The value of each series, and the type of each metric."""
    lines = node.request("GET", "/metrics").body.decode().splitlines()
    return dict(line.rsplit(" ", 1) for line in lines if not line.startswith("# HELP"))


def test_every_metric_has_its_type_its_labels_and_its_value(pair):
    old, new = map(metrics, pair)
    assert len(old) > 100
    assert_kept(old, new, f"{VARYING}|{CHANGED}")


def bodies(node):
    node.stop()
    with contextlib.closing(sqlite3.connect(node.data / "routing.db")) as database:
        rows = database.execute("SELECT kind, name, body FROM sb_entities")
        return {f"{kind} {name}": json.loads(body) for kind, name, body in rows}


def test_stored_bodies_are_the_same(pair):
    old, new = map(bodies, pair)
    varying = r"/(revision|hash|expires|seal|owner|family|token)$"
    for body in new.values():
        body.pop("created", None)  # The one key that is added to a body whatever is set.
    assert_kept(old, new, varying)
    assert_kept(new, old, varying)


def test_an_export_is_the_same_text(pair):
    old, new = (
        re.sub(r"'?[0-9a-f]{16,}( until [^\s']+)?'?", "HEX", node.run("export").stdout)
        for node in pair
    )
    assert new == old
