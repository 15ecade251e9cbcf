"""Platform services: the contract, who may call what, and what a change does."""

import contextlib

import pytest
import requests
import zeep
from lxml import etree
from zeep.wsse.username import UsernameToken

from harness import soap, wait_for

PLATFORM = "urn:signalbox:platform:1"
# Parts of operations' names.
OPEN_TO_ALL = ("Subscription", "DeadLetters", "Tail", "SetRate", "Replay", "ReportStatus")
OPEN_TO_ALL += ("GetCaller", "TestDestination", "GetTemplate", "Search")


def call(node, operation, inside="", version="1.1", **options):
    body = soap.envelope(f'<{operation} xmlns="{PLATFORM}">{inside}</{operation}>', version)
    options.setdefault("expect", 200)
    return node.post("/soap/platform", body, soap.CONTENT_TYPE[version], **options)


def reason(reply):
    return soap.read_fault(reply.body)[2]


def contract(node, name="platform", **options):
    reply = node.request("GET", f"/soap/{name}?wsdl", token=None, expect=200, **options)
    return etree.fromstring(reply.body)


def operations(node):
    names = [found.get("name") for found in contract(node).iterfind("{*}portType/{*}operation")]
    assert len(names) >= 23
    return names


class Validator(zeep.Plugin):
    """Checks each response against the schema that the node serves."""

    def __init__(self, node):
        self.schema = etree.XMLSchema(
            etree.fromstring(etree.tostring(contract(node).find(".//{*}schema")))
        )
        self.seen = set()

    def ingress(self, envelope, http_headers, operation):
        (element,) = envelope.find("{*}Body")
        if etree.QName(element).localname != "Fault":
            self.schema.assertValid(element)
            self.seen.add(operation.name)
        return envelope, http_headers


def service(node, name, port, **options):
    """A zeep client that knows nothing but the node's ?wsdl."""
    session = requests.Session()
    session.trust_env = False
    client = zeep.Client(
        f"{node.url}/soap/{name}?wsdl",
        transport=zeep.Transport(session=session),
        wsse=UsernameToken("admin", node.token),
        **options,
    )
    return client.bind(port_name=port)


def stamp(node, topic):
    return node.json("topic", "show", topic)["stamp"]["counter"]


def test_every_operation_is_served_and_needs_a_credential(node):
    plain = node.create_principal("plain")
    for number, operation in enumerate(operations(node)):
        call(node, operation, token=None, expect=401)
        with contextlib.closing(node.connect()) as link:
            link.source_address = (f"127.0.1.{number + 1}", 0)  # One address would be throttled.
            call(node, operation, token=plain[:-4] + "zzzz", expect=401, over=link)

        reply = call(node, operation, expect=None)
        assert reply.status == 200 or f"{operation} lacks the element" in reason(reply)

        reply = call(node, operation, token=plain, expect=None)
        assert (reply.status != 403) == any(part in operation for part in OPEN_TO_ALL), operation


@pytest.mark.parametrize("port", ["Soap11", "Soap12"])
def test_zeep_calls_every_operation_from_the_wsdl_alone(node, subscriber, port):
    validator = Validator(node)
    platform = service(node, "platform", port, plugins=[validator])
    subscriber.answer = lambda post: 400 if b"Bad" in post.body else 200

    made = platform.CreateTopic(Name="auth", Publishers={"Entry": ["door"]}, QuotaBytes=1 << 40)
    assert (made.Node, made.Topic.QuotaBytes) == ("root", 1 << 40) and "door" in made.Hint[0]
    platform.SetTopic(Name="auth", Publishers={"Entry": []})
    assert node.json("topic", "show", "auth")["publishers"] == []

    assert platform.GetCaller().Principal.Role == "administrator"
    first = platform.CreatePrincipal(Name="door").Token
    assert platform.ReplaceToken(Name="door").Token != first
    assert [p.Name for p in platform.ListPrincipals().Principal] == ["admin", "door"]

    headers = {"Header": ["X-Key: k"]}
    platform.CreateSubscription(
        Name="sub", Expression="auth//.", Url=subscriber.url, Headers=headers
    )
    assert platform.SetSubscription(Name="sub", Batch=7).Subscription.HeaderName == ["X-Key"]
    platform.PauseSubscription(Name="sub")
    tail = platform.OpenTail(Expression="auth/good").Tail

    service(node, "broker", port).Notify(
        NotificationMessage=[
            {"Topic": f"auth/{name.lower()}", "Message": {"_value_1": etree.Element(name)}}
            for name in ("Bad", "Good")
        ]
    )
    (event,) = platform.ReadTail(Tail=tail, CloudEvents=True).Event
    assert (event.Path, etree.fromstring(event.Payload).tag) == ("auth/good", "Good")
    assert platform.ReadTail(Tail=tail, WaitSeconds=0).Event == []
    platform.CloseTail(Tail=tail)
    search = platform.StartSearch(Expression="auth/good", Since="1h").Search
    assert wait_for(lambda: platform.ReadSearch(Search=search).Event)[0].Id == event.Id
    platform.EndSearch(Search=platform.StartSearch(Expression="auth//.").Search)

    assert platform.GetSubscription(Name="sub").Subscription.Status.State == "paused"
    platform.ResumeSubscription(Name="sub")
    node.wait_for_subscription(delivered=1, dead_letters=1)
    (letter,) = platform.ListDeadLetters(Name="sub").DeadLetter
    assert (letter.Event.Path, letter.Status) == ("auth/bad", 400)
    assert platform.DropDeadLetters(Name="sub").Count == 1
    assert platform.RetryDeadLetters(Name="sub").Count == 0
    assert platform.BuryDeadLetters(Name="sub").Count == 0

    assert sum(period.Events for period in platform.GetHistory(Topic="auth").Period) >= 2
    assert platform.ListSenders(Topic="auth").Sender[0].Events == 2
    assert platform.ForgetSenders(Topic="auth", Name="127.0.0.1").Count == 1

    assert platform.GetTopic(Name="auth").Topic.Status.Accepted == 2
    assert platform.ListTopics().Topic[0].Subscription == ["sub"]
    assert platform.ListSubscriptions().Subscription[0].Batch == 7
    assert platform.GetStatus().Subscription[0].Delivered == 1
    slow = platform.SetSubscription(Name="sub", Option=[{"Name": "timeout", "Value": "1m"}])
    assert slow.Subscription.Option[0].Value == "1m"
    assert platform.TestSubscription(Name="sub").Step[1].Passed
    assert platform.TestDestination(Name="sub").Step[1].Passed
    assert platform.GetTemplate(Name="sub").Template is None

    rule = {"Topic": "auth", "Name": "alarm"}
    platform.AddRule(**rule, Where="text ~ x", Priority="high", Keep={"Tier": ["durable"]})
    (changed,) = platform.SetRule(**rule, Priority="").Topic.Rule
    assert (changed.Where, changed.Priority, changed.Keep.Tier) == ("text ~ x", None, ["durable"])
    assert platform.DeleteRule(**rule).Topic.Rule == []
    assert platform.AddHold(Topic="auth").Topic.Hold == ["hold"]
    assert platform.ReleaseHold(Topic="auth").Topic.Hold == []
    platform.SetRate(Name="sub", EventsPerHour=7200)
    platform.ReportStatus(Name="sub", State="degraded", Detail="disk")
    status = platform.GetSubscription(Name="sub").Subscription.Status
    assert (status.EventsPerHour, status.Reported.State) == (7200, "degraded")
    assert platform.Replay(Name="sub", Since="1h").Count == 2
    assert platform.GetReplay(Name="sub").Part[0].Node == "root"
    assert platform.CancelReplay(Name="sub").Count in (0, 1)
    assert platform.GetStatus().Meter[0].Budget == 0
    assert platform.PurgeTopic(Name="auth").Count >= 2

    action = {"Name": "Ping", "Url": subscriber.url}
    platform.CreateService(Name="pki", Action=[action], Callers={"Entry": ["door"]})
    assert platform.SetService(Name="pki", TimeoutSeconds=5).Service.Action[0].Name == "Ping"
    assert platform.GetService(Name="pki").Service.TimeoutSeconds == 5
    assert [s.Name for s in platform.ListServices().Service] == ["pki"]
    assert platform.TestService(Name="pki").Endpoint[0].Step[0].Name == "dns"
    platform.DeleteService(Name="pki")

    address = platform.CreateSource(Name="gate", Path="auth/gate").PublishPath
    assert platform.ReplaceSourceSecret(Name="gate").PublishPath != address
    assert platform.SetSource(Name="gate", Priority="high").Source.Priority == "high"
    assert platform.GetSource(Name="gate").Source.Path == "auth/gate"
    assert [s.Name for s in platform.ListSources().Source] == ["gate"]
    platform.DeleteSource(Name="gate")

    platform.CreateGroup(Name="shops", Setting=["pin=auth"])
    assert platform.SetGroup(Name="shops", Fallback="root").Group.Setting == ["pin=auth"]
    assert platform.GetGroup(Name="shops").Group.Fallback == "root"
    assert [g.Name for g in platform.ListGroups().Group] == ["shops"]
    platform.DeleteGroup(Name="shops")

    assert platform.CreateJoinToken(Name="shops", Uses=3).Token.startswith("sb_")
    assert [(t.Name, t.Used) for t in platform.ListJoinTokens().JoinToken] == [("shops", 0)]
    platform.DeleteJoinToken(Name="shops")

    added = platform.AddNode(Name="north", Setting=["pin=auth"])
    assert added.ParentUrl == node.url
    assert platform.ReplaceNodeToken(Name="north").Token != added.Token
    assert platform.SetNode(Name="north", Trusted=True).TreeNode.Setting == ["pin=auth"]
    assert platform.GetNode(Name="north").TreeNode.Trusted
    assert [n.Name for n in platform.ListNodes(At="root").TreeNode] == ["north"]
    assert [(c.Name, c.Reported) for c in platform.GetMatrix().Child] == [("north", False)]
    assert platform.GetStatus().Link[0].Queue.Name == "north"
    assert platform.GetSummary().Topic == []
    assert platform.DropOrphans().Count == 0
    assert platform.RevokeNodeTokens(Name="north").TreeNode.Tokens.TokenInfo == []
    platform.DeleteNode(Name="north", Discard=True)

    token = platform.ReplaceToken(Name="door", LifetimeSeconds=3600).Token
    call(node, "CreateSubscription", "<Expression>*//.</Expression><Url>pull</Url>", token=token)
    assert platform.SetPrincipal(Name="door", Role="viewer").Principal.Tokens.TokenInfo[0].Expires
    platform.RevokeTokens(Name="door")
    assert platform.ReinstateSubscription(Name="all").Subscription.Owner == "door"

    exported = platform.ExportConfiguration()
    assert exported.SecretFile == [
        "secrets/subscription-sub.url",
        "secrets/subscription-sub.header",
    ]
    (differs,) = platform.ApplyConfiguration(
        Document=exported.Document.encode(),
        File=[{"Name": exported.SecretFile[1], "Contents": b"X-Key: another"}],
    ).Difference
    assert (differs.Name, differs.Field[0].After) == ("sub", "(another secret)")
    explained = platform.Explain(Path="auth/ssh", Type="json", Body=b"{}")
    assert [(s.Name, s.Gets) for s in explained.Subscription] == [("all", "no"), ("sub", "yes")]

    platform.DeleteSubscription(Name="sub")
    platform.DeletePrincipal(Name="door")
    platform.DeleteTopic(Name="auth")
    with pytest.raises(zeep.exceptions.Fault, match='unknown topic "auth"'):
        platform.GetTopic(Name="auth")
    assert validator.seen == set(operations(node))


@pytest.mark.parametrize("name", ["platform", "broker"])
def test_a_contract_stands_alone_and_has_the_address_that_was_asked(node, name):
    for host, origin in [("box.invalid:81", "http://box.invalid:81"), ('a"><b', node.url)]:
        wsdl = contract(node, name, headers={"Host": host})
        assert wsdl.xpath("//@schemaLocation") == []
        assert wsdl.xpath("//@location") == [f"{origin}/soap/{name}"] * 2
    node.request("GET", f"/soap/{name}s?wsdl", token=None, expect=404)


@pytest.mark.parametrize("version", ["1.1", "1.2"])
def test_a_bad_request_gets_a_fault_that_names_the_cause(node, version):
    node.create_topic("auth")
    url = "<Expression>auth//.</Expression><Url>%s</Url>"
    for operation, inside, status, cause in [
        ("CreateTopics", "", 400, 'unknown operation "CreateTopics"'),
        ("CreateTopic", "<Name>auth</Name>", 409, "already exists"),
        ("CreateTopic", "<Name>a</Name><QuotaBytes>big</QuotaBytes>", 400, "QuotaBytes"),
        ("CreateTopic", "<Name>a</Name><Colour>1</Colour>", 400, "Colour"),
        ("CreateTopic", "<Name>a&#10;&#x9b;]]&gt;</Name>", 400, "not a valid topic name"),
        ("CreateTopic", f"<Name>x{'é' * 100}</Name>", 400, "not a valid topic name"),
        ("CreateTopic", f"<Name>{'a' * (1 << 20)}</Name>", 413, "at most 1048576 bytes"),
        ("GetTopic", "<Name>auht</Name>", 404, 'closest is "auth"'),
        ("CreateSubscription", "<Expression>auth</Expression>", 400, "Url"),
        ("CreateSubscription", url % "ftp://host.invalid/", 400, "http://"),
        ("CreateSubscription", url % "http:///path.invalid", 400, "no host"),
        ("CreateSubscription", url % "http://host.invalid:/", 400, "no port"),
        ("CreateSubscription", url % "http://host.invalid:port/", 400, "not valid"),
        ("CreateSubscription", url % "http://host.invalid/a&#10;b", 400, "not valid"),
        ("ListDeadLetters", "<Name>a</Name><Limit>0</Limit>", 400, "Limit"),
        ("ReadTail", f"<Tail>{'1' * 16}</Tail><WaitSeconds>26</WaitSeconds>", 400, "WaitSeconds"),
        ("ReadTail", f"<Tail>{'1' * 16}</Tail>", 404, "tail"),
    ]:
        reply = call(node, operation, inside, version, expect=status)
        assert soap.read_fault(reply.body)[0] == version
        assert cause in reason(reply)

    foreign = soap.envelope('<ListTopics xmlns="urn:other"/>', version)
    reply = node.post("/soap/platform", foreign, soap.CONTENT_TYPE[version], expect=400)
    assert "{urn:other}ListTopics" in reason(reply)
    node.post("/soap/platform", "{}", "application/json", expect=415)
    assert [topic["name"] for topic in node.json("topic", "list")] == ["auth"]
    assert node.json("subscription", "list") == []


def test_a_change_to_an_acl_or_a_token_is_in_force_when_it_returns(node):
    node.create_topic("auth")
    token = node.create_principal("sshd")
    node.publish("auth", "x", token=token, expect=403)
    node.run("topic", "set", "auth", "--publishers", "sshd")
    node.publish("auth", "x", token=token)

    fresh = node.run("principal", "rotate", "sshd").stdout.strip()
    node.publish("auth", "x", token=token, expect=401)
    node.publish("auth", "x", token=fresh)

    node.run("topic", "set", "auth", "--publishers", "")
    node.publish("auth", "x", token=fresh, expect=403)
    node.run("principal", "delete", "sshd")
    node.publish("auth", "x", token=fresh, expect=401)
    assert token not in node.log and fresh not in node.log


def test_one_principal_cannot_hold_all_the_tails(node):
    node.create_topic("auth", subscribers="alice,bob,carol")

    def open_all(name):
        token, expression = node.create_principal(name), "<Expression>auth</Expression>"
        for count in range(101):
            reply = call(node, "OpenTail", expression, token=token, expect=None)
            if reply.status != 200:
                assert f"already has {count} tails open".encode() in reply.body
                return count

    assert [open_all(name) for name in ("alice", "bob", "carol")] == [50, 25, 13]


def test_subscriptions_and_tails_are_their_owners(node, subscriber):
    alice, bob = node.create_principal("alice"), node.create_principal("bob")
    node.create_topic("auth", subscribers="alice")
    for command in (["subscribe", "auth//.", subscriber.url], ["tail", "auth//."]):
        assert "not among the subscribers" in node.run(*command, token=bob, expect=1).stderr
    assert node.subscribe("auth//.", subscriber, token=alice)["owner"] == "alice"

    commands = [["dead-letters", verb, "sub"] for verb in ("list", "retry", "drop")]
    commands += [["subscription", "set", "sub", "--batch=1"]]
    commands += [["subscription", verb, "sub"] for verb in ("show", "pause", "resume", "delete")]
    lists = [node.json("subscription", "list", token=who) for who in (alice, bob, node.token)]
    assert [len(found) for found in lists] == [1, 0, 1]
    for command in commands:
        assert "another principal" in node.run(*command, token=bob, expect=1).stderr
        node.run(*command, token=alice)

    opened = call(node, "OpenTail", "<Expression>auth//.</Expression>", token=alice)
    tail = f"<Tail>{etree.fromstring(opened.body).findtext('.//{*}Tail')}</Tail>"
    call(node, "ReadTail", tail, token=bob, expect=404)
    call(node, "CloseTail", tail, token=bob, expect=404)
    call(node, "CloseTail", tail, token=alice)
    call(node, "ReadTail", tail, token=alice, expect=404)


def test_a_subscription_stamps_the_topics_that_it_names(node, subscriber):
    first, other = (node.create_topic(name)["stamp"]["counter"] for name in ("auth", "fw"))
    node.subscribe("*//.", subscriber, name="all")
    assert stamp(node, "auth") == first < other

    made = node.subscribe("auth//.", subscriber)
    second = stamp(node, "auth")
    assert second > other
    assert node.json("subscription", "pause", "sub")["stamp"] == made["stamp"]

    node.run("subscription", "delete", "sub")
    assert node.status()["stamp"]["counter"] >= stamp(node, "auth") > second
    assert stamp(node, "fw") == other


def test_set_keeps_the_backlog_and_shows_no_secret(node, make_subscriber):
    old, new = make_subscriber(dead=True), make_subscriber()
    node.create_topic("auth")
    node.subscribe("auth//.", old, header="X-Old: hush-1")
    node.publish("auth", ["one", "two"])

    url = new.url.replace("//", "//user:hush-2@")
    changed = node.json("subscription", "set", "sub", url, "--format=raw", "--header=X-Key: hush-3")
    assert changed["url"] == url.replace("hush-2", "***").replace("events", "***")
    assert changed["headers"] == ["X-Key"]
    posts = new.wait_for_posts(2)
    assert [post.body for post in posts] == [b"one", b"two"]
    assert (posts[0].headers["X-Key"], posts[0].headers["X-Old"]) == ("hush-3", None)

    shown = [node.run("subscription", "show", "sub").stdout, node.run("status").stdout, node.log]
    assert "hush" not in "".join(shown)
    assert node.json("subscription", "set", "sub", "--header", "")["headers"] == []


def test_a_deleted_topic_loses_its_events_and_keeps_its_subscriptions(node, subscriber):
    first = node.create_topic("auth")
    node.subscribe("auth//.", subscriber)
    node.run("subscription", "pause", "sub")
    node.publish("auth", "old")
    assert 'hint: subscription "sub"' in node.run("topic", "delete", "auth", "--discard").stderr
    node.publish("auth", "none", expect=404)

    assert node.create_topic("auth")["id"] != first["id"]
    node.publish("auth", "new")
    node.run("subscription", "resume", "sub")
    node.wait_for_subscription(queued=0, delivered=1, dropped=1)
    assert subscriber.texts == ["new"]


def test_a_deleted_principal_loses_its_subscriptions(node, subscriber):
    node.subscribe("*//.", subscriber, token=node.create_principal("alice"))
    assert '"sub" is deleted too' in node.run("principal", "delete", "alice").stderr
    assert node.status()["subscriptions"] == []
    assert "cannot be deleted" in node.run("principal", "delete", "admin", expect=1).stderr
    assert "admin.token" in node.run("principal", "rotate", "admin", expect=1).stderr


def test_entities_and_pauses_survive_a_kill(make_node, database, subscriber):
    node = make_node(database=database)
    token = node.create_principal("sshd")
    node.create_topic("auth", publishers="sshd,node:root", retention="7d", quota="1GiB")
    node.create_topic("gone")
    node.run("topic", "delete", "gone")
    node.subscribe("auth//.", subscriber, batch=3, format="soap", header="K: v", on_full="skip")
    node.run("subscription", "pause", "sub")

    def table():
        return [node.json(kind, "list") for kind in ("topic", "subscription", "principal")]

    before = table()
    node.restart(kill=True)
    assert table() == before

    node.publish("auth", "x", token=token)
    node.wait_for_subscription(state="paused", queued=1)
    node.run("subscription", "resume", "sub")
    assert subscriber.wait_for_posts(1)[0].headers["K"] == "v"
    assert node.create_topic("later")["stamp"]["counter"] > before[1][0]["stamp"]["counter"]


def test_changes_are_refused_while_the_database_is_away(make_node, postgres):
    node = make_node(database=postgres.create_database())
    node.create_topic("before")
    postgres.stop()
    call(node, "CreateTopic", "<Name>during</Name>", expect=503)
    assert [topic["name"] for topic in node.json("topic", "list")] == ["before"]

    postgres.start()
    wait_for(lambda: node.run("topic", "create", "during", expect=None).returncode == 0)
