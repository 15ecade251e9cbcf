"""What a rule masks is in no file, log, dead letter or error of any node."""

import hashlib
import json
import re

from harness import relp, wait_for
from harness.inputs import http_input
from harness.syslog import listeners

CARD, PASSWORD, EMAIL = "4111111111111111", "hunter2-Xq7", "ann.k@example.org"
MASKS = "--mask", "cards", "--mask", "secrets", "--mask", "field:email"
LINE = f"pan={CARD} password={PASSWORD} email={EMAIL}"
MASKED = "pan=[masked] password=[masked] email=[masked]"
ORIGINALS = re.compile(f"4111.?1111.?1111|{PASSWORD}|{EMAIL}".encode())


def add_masks(node, topic, *flags):
    node.run("rule", "add", topic, "private", *MASKS, *flags, quick=True)


def assert_nothing_is_left(*nodes):
    for node in nodes:
        places = {"log": node.log.encode(), "status": json.dumps(node.status()).encode()}
        places["metrics"] = node.request("GET", "/metrics").body
        node.stop()
        places |= {file: file.read_bytes() for file in node.data.rglob("*") if file.is_file()}
        assert [place for place, text in places.items() if ORIGINALS.search(text)] == []
        assert any(b"[masked" in text for text in places.values())


def test_the_original_is_on_no_node(tree, make_subscriber, tmp_path):
    root, siem, broken = tree.root, make_subscriber(), make_subscriber(answer=400)
    add_masks(root, "auth", "--parse", "auto", "--keep", "persistent")
    root.subscribe("auth//.", siem, format="ndjson")
    root.subscribe("auth//.", broken, name="broken")
    inputs = "--syslog", "tcp://127.0.0.1:0/auth?principal=sensor"
    inputs += "--input", "hec://127.0.0.1:0/auth", "--input", "otlp://127.0.0.1:0/auth"
    inputs += "--input", "bulk://127.0.0.1:0/auth", "--file-allow", (logs := tmp_path / "logs")
    inputs += "--syslog", "relp://127.0.0.1:0/auth?principal=sensor"
    logs.mkdir()
    shop = tree.add("shop", None, *inputs, "--log-level", "debug")
    hec, as_sensor = http_input(shop, "hec"), {"token": tree.sensor}
    splunk = {"Authorization": f"Splunk {tree.sensor}"}

    shop.publish(f"auth/{CARD}", LINE, priority="high", **as_sensor)
    shop.publish("auth", LINE.encode("utf-16"), "text/plain; charset=utf-16", **as_sensor)
    nested = json.dumps({"pan": int(CARD), "body": json.dumps({"password": PASSWORD})})
    shop.publish("auth", nested, "application/json", headers={"Idempotency-Key": "1"}, **as_sensor)
    xml = f"<a email='{EMAIL}'><![CDATA[4111 1111 1111 1111]]></a>"
    shop.publish("auth", xml, "application/xml", **as_sensor)
    context = {"ce-specversion": "1.0", "ce-id": CARD, "ce-source": "/till", "ce-type": "sale"}
    shop.publish("auth", b"\xff\0" + CARD.encode(), "image/png", headers=context, **as_sensor)
    listeners(shop)[0].send(f'<13>1 - {CARD} till - - [a@1 email="{EMAIL}"] {LINE}\n'.encode())
    event = json.dumps({"event": f"mail to {EMAIL}", "fields": {"email": EMAIL, "pan": int(CARD)}})
    hec.request("POST", "/services/collector/event", event, splunk, expect=200)

    bearer = {"Authorization": f"Bearer {tree.sensor}", "Content-Type": "application/json"}
    otlp = http_input(shop, "otlp")
    email = {"key": "email", "value": {"stringValue": EMAIL}}
    record = {"body": {"stringValue": f"paid with {CARD}"}, "attributes": [email]}
    export = {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}
    otlp.request("POST", "/v1/logs", json.dumps(export), bearer, expect=200)
    bulk = f'{{"index":{{"_index":"{CARD}","_id":"{CARD}"}}}}\n{nested}\n'
    http_input(shop, "bulk").request("POST", "/_bulk", bulk, bearer, expect=200)
    part = f'Content-Disposition: form-data; name="a"; filename="{CARD}"\r\n\r\n{LINE}'
    form = "multipart/form-data; boundary=b"
    shop.publish("auth", f"--b\r\n{part}\r\n--b--\r\n", form, **as_sensor)
    with relp.Session(listeners(shop)[1].connect()) as session:
        session.send(f"<13>{LINE}")
        session.responses(1)

    # A file's position has to recognise the file's first bytes, without holding them.
    flags = "--path", "auth", "--home", "shop", "--publisher", "sensor"
    root.run("source", "create", "json", f"file:{logs}/*.json", *flags)
    root.run("source", "create", "text", f"file:{logs}/*.log", *flags, "--multiline", r"^\S")
    tree.settle()
    (logs / "till.json").write_text(f'{nested}\n{{"a" {CARD}}}\n')
    (logs / "till.log").write_text(f"{LINE}\n  again {PASSWORD}\nend\n")

    # What is refused has not been masked, so only its sender may be shown it.
    broken_json = f'{{"a" {CARD}}}'
    assert CARD.encode() in otlp.request("POST", "/v1/logs", broken_json, bearer, expect=400).body
    shop.wait_for_log("malformed JSON")
    reply = shop.publish("auth", broken_json, "application/json", expect=400, **as_sensor)
    assert CARD.encode() in reply.body

    hec.request("POST", "/services/collector/event", broken_json, splunk, expect=400)
    http_input(shop, "bulk").request("POST", "/_bulk", f"{broken_json}\n", bearer, expect=400)
    assert CARD in shop.run("explain", "auth", "-", "--as", "sensor", input=LINE).stdout

    events = siem.wait_for_events(15)
    assert [event.text for event in events if event.subject == "auth/masked"] == [MASKED]
    assert not any(ORIGINALS.search(post.body) for post in siem.posts)
    broken.answer = lambda post: 200 if b"harmless" in post.body else 400
    root.publish("auth", "harmless", priority="high")
    wait_for(
        lambda: root.subscription("broken")["dead_letters"], lambda: root.subscription("broken")
    )
    assert_nothing_is_left(shop, root)


def test_a_schema_error_and_a_cameras_malformed_message_quote_no_original(
    node, make_camera, watch, subscriber, tmp_path
):
    watch(node, camera := make_camera())
    add_masks(node, "door")
    wait_for(lambda: camera.subscriptions, "the subscription")
    camera.see(
        f"<wsnt:NotificationMessage><wsnt:Message><a{CARD}></b></wsnt:Message>"
        "</wsnt:NotificationMessage>"
    )
    assert "<a[masked]>" in subscriber.wait_for_events(1)[0].text
    node.wait_for_log("kept as text")

    schema = tmp_path / "sale.xsd"
    schema.write_text(
        '<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="a" type="date"/></schema>'
    )
    node.create_topic("sales", schema=schema)
    add_masks(node, "sales")
    reply = node.publish("sales", f"<a>{CARD}</a>", "application/xml", expect=400)
    assert b"[masked]" in reply.body
    assert_nothing_is_left(node)


def test_syslog_messages_wait_on_disk_masked(make_node, subscriber):
    node = make_node("--syslog", "tcp://127.0.0.1:0/logs?principal=till")
    node.create_topic("logs", publishers="till")
    node.run("rule", "add", "logs", "noise", "--where", "text contains noise", "--drop", quick=True)
    add_masks(node, "logs")
    node.subscribe("logs", subscriber)

    def spilled():
        return b"".join(file.read_bytes() for file in node.data.glob("syslog-spill/*"))

    # They wait, because their principal does not exist yet.
    with listeners(node)[0].connect() as link:
        for number in range(2):
            link.sendall(f"<13>noise {CARD}\n<13>{number} {LINE}\n".encode())
            wait_for(lambda: f"<13>{number} pan=".encode() in spilled(), "the spill")
    assert not ORIGINALS.search(spilled())
    node.restart(kill=True)
    listeners(node)[0].send(f"<13>2 {LINE}\n".encode())
    wait_for(lambda: b"<13>2 pan=" in spilled(), "the spill")
    assert_nothing_is_left(node)

    node.start().create_principal("till")
    subscriber.wait_for_events(3)
    assert sorted(subscriber.texts) == [f"<13>{number} {MASKED}" for number in range(3)]


def test_a_restored_message_becomes_the_event_that_its_original_would_have(make_node, subscriber):
    node = make_node("--syslog", "tcp://127.0.0.1:0/logs?principal=till")
    node.create_topic("logs", publishers="till")
    node.create_topic("vip")
    rule = "--where", "text contains '@example.org'", "--priority", "high", "--route", "vip"
    node.run("rule", "add", "logs", "vip", *rule, quick=True)
    add_masks(node, "vip", "--parse", "kv", "--hash", "--mask", "pattern:(a+)+$")
    node.subscribe("logs|vip", subscriber, format="ndjson")
    messages = f"<13>{LINE}\n<13>{'a' * 50}! {EMAIL}\n".encode()

    listeners(node)[0].send(messages)
    node.wait_for_log("messages wait")
    assert_nothing_is_left(node)
    node.start().create_principal("till")
    subscriber.wait_for_events(2)
    listeners(node)[0].send(messages)
    keys = "priority", "severity", "withheld"
    got = [(e.subject, e.text, *map(e.attributes.get, keys)) for e in subscriber.wait_for_events(4)]
    assert got[:2] == got[2:] and got[1][:2] == ("vip", "[withheld]")


def test_a_site_that_lacks_the_rules_encrypts_the_messages_that_wait(tree, subscriber):
    root = tree.root
    root.create_topic("cards", publishers="node:elsewhere")
    root.run("rule", "add", "auth", "on", "--where", "text contains routed", "--route", "cards")
    root.run("rule", "add", "auth", "own", "--where", "not text contains routed", *MASKS)
    add_masks(root, "cards")
    root.subscribe("auth|cards", subscriber)
    token = root.run("node", "add", "shop").stdout
    shop = tree.machine("shop", root, token, "--syslog", "tcp://127.0.0.1:0/auth?principal=sensor")

    def spill(text):
        def size():
            return sum(file.stat().st_size for file in shop.data.glob("syslog-spill/*"))

        before = size()
        listeners(shop)[0].send(f"<13>{text} {LINE}\n".encode())
        wait_for(lambda: size() > before + len(LINE), "the spill")

    def assert_sealed():
        files = list(shop.data.glob("syslog-spill/*"))
        assert files and not any(ORIGINALS.search(file.read_bytes()) for file in files)

    # It has never heard of the topic.
    shop.wire.cut()
    shop.start()
    spill("killed")
    shop.restart(kill=True)
    spill("stopped")
    shop.stop()
    assert_sealed()

    # Without their key, the files stay as they are.
    key = shop.data / "syslog-spill.key"
    kept = key.read_bytes()
    key.unlink()
    shop.start().wait_for_log("encrypted under another key")
    shop.stop()
    key.write_bytes(kept)

    # The messages outlast the token.
    shop.token_file.write_text(root.run("node", "rotate", "shop").stdout)
    shop.wire.restore()
    shop.start()
    subscriber.wait_for_events(2)

    # It may not hold the target, which has the masks.
    wait_for(lambda: not list(shop.data.glob("syslog-spill/*")), "the files to go")
    wait_for(lambda: not key.exists(), "their key to go")
    spill("routed")
    shop.stop()
    assert_sealed()
    root.run("topic", "set", "cards", "--publishers", "node:shop")
    shop.start()
    assert {event.text: event.subject for event in subscriber.wait_for_events(3)} == {
        f"<13>killed {MASKED}": "auth",
        f"<13>stopped {MASKED}": "auth",
        f"<13>routed {MASKED}": "cards",
    }
    assert_nothing_is_left(shop)


def test_a_kafka_records_value_key_and_headers_are_masked(make_kafka, make_node, subscriber):
    node, cluster = make_node("--max-event", "1KiB"), make_kafka()
    url = cluster.create_topic("in")
    cluster.write("in", [f"{LINE} {'x' * 2000}", f'{{"a" {CARD}}}'])
    cluster.write("in", [f"{CARD}:{LINE}"], "-K:", "-H", f"password={PASSWORD}", "-H", f"a={CARD}")
    node.create_topic("sales")
    add_masks(node, "sales")
    node.subscribe("sales", subscriber, format="ndjson")
    node.run("source", "create", "tills", url, "--path", "sales")
    malformed, event = subscriber.wait_for_events(2)
    assert (malformed.text, event.text) == ('{"a" [masked]}', MASKED)
    fields = json.loads(event.attributes["fields"])
    assert [fields[name] for name in ("kafka.key", "password", "a")] == ["[masked]"] * 3
    assert_nothing_is_left(node)


def test_status_and_audit_events_quote_no_original(node, make_subscriber):
    watcher, refusing = make_subscriber(), make_subscriber(answer=400)
    node.create_topic("sales")
    add_masks(node, "sales")
    node.subscribe("_status//.", watcher, name="status")
    node.subscribe("_audit//.", watcher, name="audit")
    node.subscribe("sales", refusing, name="refusing")
    node.publish("sales", LINE)
    node.publish(
        "sales", f'{{"a" {CARD}}}', headers={"Content-Type": "application/json"}, expect=400
    )
    node.publish("sales", LINE, token="wrong", expect=401)
    node.run("explain", "sales", "-", input=LINE)
    node.wait_for_log("HTTP 400")
    node.run("subscription", "pause", "refusing")
    wait_for(lambda: any('"paused"' in text for text in watcher.texts), "the status event")
    node.create_topic("last")
    wait_for(lambda: any('"last"' in text for text in watcher.texts), "the audit event")
    assert [text for text in watcher.texts if ORIGINALS.search(text.encode())] == []
    assert_nothing_is_left(node)


def test_a_files_position_confirms_no_guess_at_a_masked_value(make_node, subscriber, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    node = make_node("--file-allow", logs)
    node.create_topic("sales")
    add_masks(node, "sales")
    node.subscribe("sales", subscriber)
    for name in "a", "b":
        node.run("source", "create", name, f"file:{logs / name}", "--path", "sales")
        (logs / name).write_text(f"{LINE}\n")
    subscriber.wait_for_events(2)
    node.run("source", "rotate", "a")
    node.stop()

    stored = b"".join(
        file.read_bytes() for file in node.data.glob("durable/**/*") if file.is_file()
    )
    digests = set(re.findall(rb'"length":%d,"digest":"(\w+)"' % len(f"{LINE}\n"), stored))
    assert hashlib.sha256(f"{LINE}\n".encode()).hexdigest().encode() not in digests
    assert len(digests) == 2  # Each source has its own key.

    with (logs / "a").open("a") as file:
        file.write("next\n")
    node.start()
    wait_for(lambda: "next" in subscriber.texts, "the next line")
    assert node.topic("sales")["accepted"] == 1


def test_an_id_under_an_idempotency_key_does_not_depend_on_the_masked_value(make_node, subscriber):
    node = make_node()
    node.create_topic("sales")
    node.subscribe("sales", subscriber)

    def publish(key, text, expect=202):
        node.publish("sales", text, headers={"Idempotency-Key": key}, expect=expect)

    publish("before", f"a {CARD}")
    add_masks(node, "sales", "--set", "at={{time}}")
    publish("before", f"a {CARD}")
    publish("after", f"b {CARD}")
    publish("after", "b 5555555555554444")  # The node has nothing to tell the two apart by.
    publish("after", f"c {CARD}", expect=409)
    node.run("rule", "delete", "sales", "private", quick=True)
    publish("after", f"b {CARD}")
    publish("after", f"longer {CARD}", expect=409)
    publish("last", "end")
    subscriber.wait_for_events(3)
    assert subscriber.texts == [f"a {CARD}", "b [masked]", "end"]


def test_a_hash_is_the_same_at_every_node_and_a_withheld_event_says_so(tree, subscriber):
    root, shop = tree.root, tree.add("shop")
    add_masks(root, "auth", "--hash", "--mask", "pattern:(a+)+$")
    root.subscribe("auth", subscriber, format="ndjson")
    root.publish("auth", CARD)
    subscriber.wait_for_events(1)
    lines = ["4111-1111-1111-1111", "5555555555554444", f"{'a' * 50}! {CARD}"]
    shop.publish("auth", lines, token=tree.sensor)
    first, same, other, withheld = subscriber.wait_for_events(4)
    assert re.fullmatch(r"\[masked:[a-z]{20}\]", first.text)
    assert first.text == same.text != other.text
    assert withheld.text == "[withheld]"
    assert withheld.attributes["withheld"] == "a pattern reached its limit"
    assert shop.topic("auth")["rules"][0]["failures"] == 1
