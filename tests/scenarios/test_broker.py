"""WS-Notification: subscriptions and their leases, pull points, registrations and faults."""

import contextlib
import datetime
import re
import sqlite3

import pytest
from harness import soap, wait_for, wsn
from lxml import etree

UNKNOWN = "ResourceUnknownFault"


@pytest.fixture
def broker(node):
    """A client of a node with the topic auth, as alice, who may publish and subscribe there."""
    token = node.create_principal("alice")
    node.create_topic("auth", publishers="alice", subscribers="alice")
    return wsn.Client(node, token)


def names(node):
    return [each["name"] for each in node.json("subscription", "list")]


def texts(events):
    return [event.text for event in events]


def wait_until_past(time):
    moment = datetime.datetime.fromisoformat(time)
    wait_for(lambda: datetime.datetime.now(datetime.timezone.utc) > moment)


@pytest.mark.parametrize("version", soap.ENVELOPE)
def test_a_consumer_gets_what_it_asked_for_as_it_asked(broker, node, subscriber, version):
    broker.version = version
    filters = wsn.topic(" x:auth/y:ssh ") + wsn.content("//user") + wsn.content("/a/@n > 1")
    parameters = '<k:Key xmlns:k="urn:k" xmlns:wsa="urn:other">a &amp; b</k:Key><Plain/>'
    url = subscriber.url.replace("//", "//user:hush@")
    address = broker.subscribe(url, filters, parameters=parameters)
    assert names(node) == [wsn.name_of(address)]

    for path, n, inside in [("ssh", 1, "user"), ("ssh", 2, "x"), ("ftp", 3, "user")]:
        node.publish(f"auth/{path}", f'<a n="{n}"><{inside}/></a>', "application/xml")
    node.publish("auth/ssh", '<a n="4"><user/></a>', "application/xml")
    assert [event.element.get("n") for event in subscriber.wait_for_events(1)] == ["4"]

    (post,) = subscriber.posts
    assert post.headers["Content-Type"].startswith(soap.CONTENT_TYPE[version])
    header = etree.fromstring(post.body).find(f"{{{soap.ENVELOPE[version]}}}Header")
    assert header.findtext("wsa:To", None, soap.PREFIXES) == subscriber.url
    marked = header.xpath("*[@wsa:IsReferenceParameter = 'true']", namespaces=soap.PREFIXES)
    assert [(each.tag, each.text) for each in marked] == [("{urn:k}Key", "a & b"), ("Plain", None)]


def test_use_raw_sends_each_payload_as_a_body(broker, node, subscriber):
    broker.subscribe(subscriber.url, policy="<wsnt:UseRaw/>")
    node.notify(soap.notify(soap.message("auth", "<one/>"), soap.message("auth", "<two/>")))
    bodies = [etree.fromstring(post.body)[1] for post in subscriber.wait_for_posts(2)]
    assert [[child.tag for child in body] for body in bodies] == [["one"], ["two"]]


def test_each_dialect_selects_its_paths_among_those_that_the_acl_allows(broker, node):
    node.create_topic("secret")
    onvif = "http://www.onvif.org/ver10/tev/topicExpression/ConcreteSet"
    cases = [
        (wsn.topic("t:auth", wsn.DIALECTS + "Simple"), ["auth"]),
        (wsn.topic("auth/a", wsn.DIALECTS + "Simple"), ["auth/a"]),
        (wsn.topic("t:auth/a/b", wsn.DIALECTS + "Concrete"), ["auth/a/b"]),
        (wsn.topic("t://b"), ["auth/a/b"]),
        (wsn.topic("t:auth/.|t:auth/./c"), ["auth", "auth/c"]),
        (wsn.topic("auth/*"), ["auth/a", "auth/c"]),
        (wsn.topic("t:auth/a//.|t:auth/v:c", onvif), ["auth/a", "auth/a/b", "auth/c"]),
        (wsn.topic("t://.", onvif), ["auth", "auth/a", "auth/a/b", "auth/c"]),
        ("<wsnt:TopicExpression>auth/c</wsnt:TopicExpression>", ["auth/c"]),
        (None, ["auth", "auth/a", "auth/a/b", "auth/c"]),
    ]
    points = [broker.address("CreatePullPoint") for _ in cases]
    for point, (filters, _) in zip(points, cases):
        broker.subscribe(point, filters)
    for path in ("auth", "auth/a", "auth/a/b", "auth/c", "secret"):
        node.publish(path, "x")
    for point, (filters, wanted) in zip(points, cases):
        assert [event.subject for event in broker.get_messages(point)] == wanted, filters


def test_a_pause_and_a_renewal_outlast_a_restart(broker, node, subscriber):
    brief = broker.subscribe(subscriber.url + "/brief", time="PT1H")
    renewed = broker.subscribe(subscriber.url, time="PT1H")
    assert broker.renew(renewed, "2999-01-01T01:00:00+01:00") == "2999-01-01T00:00:00.000000Z"
    broker.call("PauseSubscription", to=renewed)
    subscriber.die()
    node.publish("auth", "waits")
    end = broker.renew(brief, "PT0.3S")
    node.kill()
    wait_until_past(end)
    subscriber.revive()
    node.start()

    wait_for(lambda: names(node) == [wsn.name_of(renewed)])
    assert node.subscription(wsn.name_of(renewed))["state"] == "paused"
    broker.call("ResumeSubscription", to=renewed)
    subscriber.wait_for_events(1)
    assert [post.path for post in subscriber.posts] == ["/events"]
    assert broker.renew(renewed, "") is None
    broker.call("Unsubscribe", to=renewed)
    assert names(node) == []
    broker.refused(UNKNOWN, "unknown subscription", "Unsubscribe", to=renewed)


def test_a_lease_outlasts_a_successor_and_keeps_its_home(broker, node, subscriber):
    address = broker.subscribe(subscriber.url, time="PT1H")
    name = wsn.name_of(address)
    assert "lease" in node.run("subscription", "set", name, "--home=origin", expect=1).stderr
    node.run("subscription", "set", name, "--expression=auth/ssh")
    wait_for(lambda: names(node) == [name])
    broker.renew(address, "PT0.05S")
    wait_for(lambda: names(node) == [])


def test_leases_work_at_a_node_that_is_cut_off(tree, subscriber):
    site = tree.add("site")
    broker = wsn.Client(site, tree.sensor)
    kept, brief, ended = (broker.subscribe(f"{subscriber.url}/{n}", time="PT1H") for n in "123")
    tree.root.publish("auth", "crosses")
    subscriber.wait_for_events(3)
    wsn.Client(tree.root, tree.sensor).refused(UNKNOWN, '"site"', "Unsubscribe", to=kept)

    tree.cut(site)
    broker.refused(
        "SubscribeCreationFailedFault", "parent", "Subscribe", wsn.subscription(subscriber.url)
    )
    broker.renew(kept, "PT2H")
    broker.call("Unsubscribe", to=ended)
    broker.renew(brief, "PT0.05S")
    site.wait_for_log(f'"{wsn.name_of(brief)}" has ended')
    broker.refused(UNKNOWN, "has ended", "ResumeSubscription", to=brief)
    assert "has ended" in site.run("subscription", "resume", wsn.name_of(brief), expect=1).stderr
    site.publish("auth", "cut off", token=tree.sensor)
    site.wait_for_subscription(wsn.name_of(kept), delivered=2)
    assert [post.path for post in subscriber.posts[3:]] == ["/events/1"]

    site.wire.restore()
    wait_for(lambda: names(tree.root) == [wsn.name_of(kept)])


def test_a_pull_point_gives_each_event_once_and_outlasts_a_restart(broker, node):
    point = broker.address("CreatePullPoint")
    assert broker.get_messages(point) == []
    ssh = broker.subscribe(point, wsn.topic("auth/ssh"))
    broker.subscribe(point, wsn.topic("auth/ftp"))
    for path, text in [("ssh", "1"), ("ftp", "2"), ("other", "-"), ("ssh", "3"), ("ftp", "4")]:
        node.publish(f"auth/{path}", text)
    node.publish("auth/ftp", "urgent", priority="high")

    assert broker.get_messages(point, 0) == []
    assert texts(broker.get_messages(point, 2)) == ["urgent", "1"]
    assert node.subscription(wsn.name_of(ssh))["delivered"] == 1
    node.restart()
    assert texts(broker.get_messages(point, 1)) == ["2"]
    assert texts(broker.get_messages(point, 10**30)) == ["3", "4"]
    assert broker.get_messages(point) == []
    assert [each["queued"] for each in node.status()["subscriptions"]] == [0, 0]

    broker.call("DestroyPullPoint", to=point)
    broker.refused(UNKNOWN, "no pull point", "GetMessages", to=point)
    wait_for(lambda: names(node) == [])


def test_the_current_message_is_the_latest_on_its_path_within_reach(broker, node):
    def asking(path):
        return "GetCurrentMessage", wsn.topic(path, tag="wsnt:Topic")

    node.publish("auth/ssh", "older", priority="high")
    node.publish("auth/ssh", ["old", "latest"])
    node.publish("auth/ssh/below", ["noise"] * 3000)
    node.restart()
    assert broker.call(*asking("t:auth/ssh"))[0].text == "latest"
    node.publish("auth/ssh/below", ["noise"] * 7000)
    assert broker.call(*asking("auth/ssh"))[0].text == "older"
    broker.refused("NoCurrentMessageOnTopicFault", "auth/ftp", *asking("auth/ftp"))


def test_only_the_owner_or_an_administrator_may_touch_a_resource(broker, node, subscriber):
    bob, admin = wsn.Client(node, node.create_principal("bob")), wsn.Client(node)
    subscription = broker.subscribe(subscriber.url)
    point = broker.address("CreatePullPoint")
    registration = broker.address("RegisterPublisher", wsn.topic("auth/ssh", tag="br:Topic"))
    node.restart(kill=True)

    taking = wsn.subscription(point, None)
    bob.refused("SubscribeCreationFailedFault", "another principal", "Subscribe", taking)
    for fault, operation, inside, to in [
        (None, "Renew", "<wsnt:TerminationTime>PT1H</wsnt:TerminationTime>", subscription),
        ("PauseFailedFault", "PauseSubscription", "", subscription),
        ("ResumeFailedFault", "ResumeSubscription", "", subscription),
        ("UnableToDestroySubscriptionFault", "Unsubscribe", "", subscription),
        ("UnableToGetMessagesFault", "GetMessages", "", point),
        ("UnableToDestroyPullPointFault", "DestroyPullPoint", "", point),
        ("ResourceNotDestroyedFault", "DestroyRegistration", "", registration),
    ]:
        bob.refused(fault, "another principal", operation, inside, to)
        admin.call(operation, inside, to)
    broker.refused(UNKNOWN, "no registration", "DestroyRegistration", to=registration)


def test_a_principal_has_a_limited_number_of_pull_points(broker, node):
    point = broker.address("CreatePullPoint")
    node.stop()
    with contextlib.closing(sqlite3.connect(node.data / "routing.db")) as database, database:
        copy = "INSERT INTO sb_leases SELECT ?, kind, owner, expires FROM sb_leases LIMIT 1"
        database.executemany(copy, [(n,) for n in range(1, 999)])  # Spares a commit for each.
    node.start()
    broker.call("CreatePullPoint")
    broker.refused("UnableToCreatePullPointFault", "at most 1000", "CreatePullPoint")
    wsn.Client(node).call("CreatePullPoint")
    broker.call("DestroyPullPoint", to=point)
    broker.call("CreatePullPoint")


def provoke_faults(broker, url):
    broker.node.create_topic("secret")
    point, address = broker.address("CreatePullPoint"), broker.subscribe(url, time="P1Y")
    failed, content = "SubscribeCreationFailedFault", "InvalidMessageContentExpressionFault"
    too_many, raw = "<p>" + "x" * 17000 + "</p>", "<wsnt:UseRaw/>"
    for fault, words, parts in [
        (failed, "needs a ConsumerReference", {"consumer": None}),
        (failed, "must start with http", {"consumer": "pull"}),
        (failed, "anonymous", {"consumer": soap.WSA + "/anonymous"}),
        (failed, "no pull point", {"consumer": point[:-16] + "1" * 16}),
        (failed, "at most 16384 bytes", {"parameters": too_many}),
        (failed, "not among the subscribers", {"filters": wsn.topic("secret")}),
        ("TopicNotSupportedFault", "nowhere", {"filters": wsn.topic("nowhere")}),
        ("InvalidTopicExpressionFault", "empty", {"filters": wsn.topic(" ")}),
        ("InvalidTopicExpressionFault", "a<b", {"filters": wsn.topic("a&lt;b")}),
        ("TopicExpressionDialectUnknownFault", "urn:x", {"filters": wsn.topic("auth", "urn:x")}),
        ("InvalidFilterFault", "empty", {"filters": ""}),
        ("InvalidFilterFault", "a|b", {"filters": wsn.topic("auth") * 2}),
        ("InvalidFilterFault", "ProducerProperties", {"filters": "<wsnt:ProducerProperties/>"}),
        ("InvalidFilterFault", "{}TopicExpression", {"filters": "<TopicExpression/>"}),
        (content, "empty", {"filters": wsn.content("")}),
        (content, "bad XPath", {"filters": wsn.content("a[")}),
        (content, "urn:x", {"filters": wsn.content("a", "urn:x")}),
        ("UnacceptableInitialTerminationTimeFault", "future", {"time": "2001-01-01T00:00:00Z"}),
        ("UnacceptableInitialTerminationTimeFault", "PT10M", {"time": "soon"}),
        ("UnrecognizedPolicyRequestFault", "Fast", {"policy": '<Fast xmlns="urn:x"/>'}),
        ("UnsupportedPolicyRequestFault", "UseRaw", {"consumer": point, "policy": raw}),
    ]:
        broker.refused(fault, words, "Subscribe", wsn.subscription(**{"consumer": url, **parts}))
    broker.refused(failed, "namespace", "Subscribe", wsn.subscription(url, None) + "<Filter/>")
    assert names(broker.node) == [wsn.name_of(address)]

    for fault, words, path in [
        ("MultipleTopicsSpecifiedFault", "one path", "auth//."),
        ("TopicNotSupportedFault", "nowhere", "nowhere"),
        ("NoCurrentMessageOnTopicFault", "auth/none", "auth/none"),
        (None, "not among the subscribers", "secret"),
    ]:
        broker.refused(fault, words, "GetCurrentMessage", wsn.topic(path, tag="wsnt:Topic"))
    for fault, words, inside in [
        ("TopicNotSupportedFault", "nowhere", wsn.topic("auth|nowhere", tag="br:Topic")),
        ("PublisherRegistrationRejectedFault", "publishers", wsn.topic("secret", tag="br:Topic")),
        ("PublisherRegistrationFailedFault", "Demand", "<br:Demand>true</br:Demand>"),
    ]:
        broker.refused(fault, words, "RegisterPublisher", inside)

    past = "<wsnt:TerminationTime>-PT1S</wsnt:TerminationTime>"
    negative = "<wsnt:MaximumNumber>-1</wsnt:MaximumNumber>"
    broker.refused("UnacceptableTerminationTimeFault", "future", "Renew", past, address)
    broker.refused(None, "needs a TerminationTime", "Renew", "", address)
    broker.refused("UnableToGetMessagesFault", "whole number", "GetMessages", negative, point)
    broker.refused(UNKNOWN, "names no pull point", "GetMessages", to=address)
    broker.refused(UNKNOWN, "names no subscription", "Unsubscribe")
    return point, address


def test_each_mistake_gets_the_fault_that_the_specification_has_for_it(broker, subscriber):
    provoke_faults(broker, subscriber.url)


@pytest.mark.parametrize("version", soap.ENVELOPE)
def test_answers_and_faults_are_valid_against_the_schemas(broker, subscriber, corpus, version):
    broker.version = version
    point, address = provoke_faults(broker, subscriber.url)
    broker.subscribe(point)
    broker.node.publish("auth", "text")
    notify = subscriber.wait_for_posts(1)[0].body  # Before Unsubscribe, which would drop it.
    broker.get_messages(point)
    broker.call("GetCurrentMessage", wsn.topic("auth", tag="wsnt:Topic"))
    broker.renew(address, "")
    for operation in ("PauseSubscription", "ResumeSubscription", "Unsubscribe"):
        broker.call(operation, to=address)
    broker.call("DestroyPullPoint", to=point)
    broker.call("DestroyRegistration", to=broker.address("RegisterPublisher"))
    for envelope in broker.answers + [notify]:
        corpus.assert_valid(envelope)


def test_a_request_may_sign_in_by_username_token_and_come_in_utf16(broker, node):
    def create(header, encoding="utf-8", expect=200):
        request = soap.envelope("<wsnt:CreatePullPoint/>", "1.1", header, wsn.DECLARATIONS)
        body = request.encode(encoding)
        return node.post(wsn.BROKER, body, "text/xml", token=None, expect=expect).body

    token = soap.username_token("alice", broker.token)
    assert b"/pullpoints/" in create(token, "utf-16")
    digest = token.replace("<wsse:Password>", '<wsse:Password Type="urn:x#PasswordDigest">')
    assert b"PasswordText" in create(digest, expect=401)
    assert b"no credential" in create("", expect=401)


# What each recorded message gets: the response's name, None for 202, or a fault and its words.
RECORDED = {
    "local-jaxws-strict-RegisterPublisher": "RegisterPublisherResponse",
    "local-jaxws-strict-Subscribe": "SubscribeResponse",
    "local-monowcf-Renew": "RenewResponse",
    "local-node-svc-any-Notify": None,
    "local-node-svc-any-Subscribe": "SubscribeResponse",
    "local-npmonvif-Renew": "RenewResponse",
    "local-npmonvif-Subscribe": "SubscribeResponse",
    "local-npmonvif-Unsubscribe": "UnsubscribeResponse",
    "local-php-strict-Notify": (None, "Topic is missing or empty"),
    "local-php-strict-Subscribe": ("InvalidFilterFault", "Filter is empty"),
    "local-php-svc-any-GetMessages": "GetMessagesResponse",
    "local-php-svc-any-Notify": None,
    "local-zeep-svc-any-GetMessages": "GetMessagesResponse",
    "local-zeep-svc-any-Notify": None,
    "local-zeep-svc-any-Subscribe": "SubscribeResponse",
    "muse-qman-PauseSubscription": "PauseSubscriptionResponse",
    "muse-qman-ResumeSubscription": "ResumeSubscriptionResponse",
    "muse-qman-Subscribe": "SubscribeResponse",
    "ogc-pubsub-GetCurrentMessage": ("TopicExpressionDialectUnknownFault", "subscriptionId"),
    "ogc-pubsub-Notify": (None, "Topic is missing or empty"),
    "ogc-pubsub-Renew": "RenewResponse",
    "ogc-pubsub-Subscribe": ("InvalidMessageContentExpressionFault", "fes/2.0"),
    "ogc-sps-Notify": None,
    "okse-Subscribe": ("InvalidFilterFault", "one TopicExpression"),
    "onvif-pelco-PullMessagesResponse": (None, "PullMessagesResponse is not served"),
    "onvif-trendnet-PullMessagesResponse": (None, "PullMessagesResponse is not served"),
    "reolinkaio-Renew": "RenewResponse",
    "reolinkaio-Subscribe": "SubscribeResponse",
    "reolinkaio-Unsubscribe": "UnsubscribeResponse",
}


def test_every_recorded_message_gets_its_answer_or_a_fault(node, subscriber, corpus):
    files = sorted((corpus.folder / "wsn/wire").glob("*.xml"))
    assert {file.stem for file in files} == set(RECORDED)
    node.create_topic("site")
    node.create_topic("TaskEvent")
    admin = wsn.Client(node)
    point = admin.address("CreatePullPoint")

    for file in files:
        # Every address becomes the test's own, so nothing is sent to a host that a message names.
        address = rb"(<(?:\w+:)?Address\b[^>]*>)[^<]*"
        body = re.sub(address, rb"\1" + subscriber.url.encode(), file.read_bytes())
        assert set(etree.fromstring(body).xpath("//*[local-name() = 'Address']/text()")) <= {
            subscriber.url
        }
        operation, wanted = file.stem.rpartition("-")[2], RECORDED[file.stem]
        path = wsn.BROKER
        if operation == "GetMessages":
            path = point.removeprefix(node.url)
        if operation in ("Renew", "Unsubscribe", "PauseSubscription", "ResumeSubscription"):
            path = admin.subscribe(point, None).removeprefix(node.url)
        version = "1.2" if etree.fromstring(body).tag.startswith("{http://www.w3") else "1.1"

        def send(**options):
            return node.post(path, body, soap.CONTENT_TYPE[version], expect=None, **options)

        if b"PasswordDigest" in body:
            assert "as PasswordText" in wsn.read_fault(send(token=None).body)[1]
        reply = send()
        if wanted is None:
            assert reply.status == 202, (file, reply.body)
            continue
        corpus.assert_valid(reply.body)
        root = etree.fromstring(reply.body)
        assert etree.QName(root).namespace == soap.ENVELOPE[version]
        if isinstance(wanted, str):
            assert etree.QName(root[-1][0]).localname == wanted, (file, reply.body)
        else:
            fault, reason = wsn.read_fault(reply.body)
            assert fault == wanted[0] and wanted[1] in reason, (file, reply.body)
