"""Who may call what: the manual's table, against the contracts, the routes and a running node."""

import re
from pathlib import Path

from lxml import etree

from harness import soap, wait_for, wsn
from harness.platform import call, envelope, principal, text_in

SOURCE = Path(__file__).parents[2]
ROLES = ["plain", "viewer", "operator", "administrator"]

# Written out, so that a slip in the list of operations cannot open one to other callers.
RELEASED_CALLERS = {
    "viewer": "ListTopics GetTopic ListPrincipals ListServices GetService "
    "ListSources GetSource ListNodes GetNode ListGroups GetGroup GetMatrix GetSummary "
    "ListJoinTokens GetStatus Explain",
    "administrator": "CreateTopic SetTopic DeleteTopic PurgeTopic AddRule SetRule "
    "DeleteRule AddHold ReleaseHold CreatePrincipal SetPrincipal "
    "ReplaceToken RevokeTokens DeletePrincipal CreateService SetService "
    "DeleteService CreateSource SetSource ReplaceSourceSecret "
    "DeleteSource AddNode SetNode ReplaceNodeToken RevokeNodeTokens "
    "CreateGroup SetGroup DeleteGroup CreateJoinToken DeleteJoinToken "
    "DeleteNode DropOrphans ExportConfiguration ApplyConfiguration",
    "any principal": "GetCaller",
    "by ACL": "CreateSubscription OpenTail",
    "owner or viewer": "GetReplay " "ListSubscriptions GetSubscription ListDeadLetters",
    "owner or operator": "PauseSubscription ResumeSubscription SetRate Replay CancelReplay "
    "TestSubscription RetryDeadLetters BuryDeadLetters",
    "owner or administrator": "SetSubscription DeleteSubscription ReinstateSubscription "
    "ReportStatus DropDeadLetters",
    "owner": "ReadTail CloseTail",
}


def platform_callers():
    """From the reference, in the words of the table in access.md."""
    page = (SOURCE / "docs/reference/services.md").read_text().split("## Broker")[0]
    words = {
        "by ACL": "any principal",
        "by ACL, administrator": "by ACL",
        "administrator of the tree": "administrator",
    }
    return {
        ("platform", name): words.get(caller, caller).replace(", ", " or ")
        for name, caller in re.findall(r"(?m)^\| `(\w+)` \| (.+?) \|", page)
    }


def documented():
    """{(service, operation): caller}"""
    table = (
        (SOURCE / "docs/guides/operations/access.md").read_text().split("| Service | Caller |")[1]
    )
    rows = re.findall(r"^\| (\w+) \| (.+) \| (.+) \|$", table.split("\n\n")[0], re.MULTILINE)
    return platform_callers() | {
        (service.lower(), name): caller
        for service, caller, names in rows
        for name in re.findall("`(.+?)`", names)
    }


def admitted(caller):
    """Of the roles, and of a plain "owner" whom every ACL lists, and of a "child"."""
    special = {"by ACL": "owner or administrator", "any principal": "owner or plain"}
    words = special.get(caller, caller).split(" or ")
    return set(words) | set(ROLES[ROLES.index(words[-1]) :] if words[-1] in ROLES else [])


def test_the_table_has_every_operation_and_route_and_no_other(node):
    served = set()
    for service in "platform", "broker", "routing":
        contract = etree.fromstring(node.request("GET", f"/soap/{service}?wsdl", expect=200).body)
        served |= {(service, o.get("name")) for o in contract.iterfind("{*}portType/{*}operation")}
    files = [SOURCE / "src/node/http_routes.c", *SOURCE.glob("src/input/*/*.c")]
    code = "".join(file.read_text() for file in files)
    # The table is for the main port. A listener signs in the callers of its own routes.
    code = re.sub(r"struct sb_http_listener_route \w+\[\] = .*?;", "", code, flags=re.DOTALL)
    routes = re.findall(r'\{"([A-Z]+)", "(/.*?)"', code)
    served |= {("http", " ".join(route)) for route in routes}

    rows = re.findall(
        r'\{SB_INTERFACE_(\w+), "(.+?)"', (SOURCE / "routing/access/access_rule.c").read_text()
    )
    assert sorted((door.lower(), name) for door, name in rows) == sorted(
        served - set(platform_callers())
    )
    assert set(documented()) == served


def test_released_operations_keep_their_callers():
    callers = platform_callers()
    for caller, names in RELEASED_CALLERS.items():
        for name in names.split():
            assert callers["platform", name] == caller, name


class Attempts:
    """Each method makes one call on something of the owner's, and says if it got past the checks."""

    def __init__(self, node, subscriber):
        self.node, self.url = node, subscriber.url
        self.tokens = {role: principal(node, role, role) for role in ROLES}
        self.owner = self.tokens["owner"] = principal(node, "owner")
        self.tokens["child"] = text_in(call(node, node.token, "AddNode", Name="child"), "Token")
        self.tokens["unauthenticated"] = None
        node.create_topic("auth", publishers="owner", subscribers="owner")
        node.run("service", "create", "door", "--action", f"a={self.url}", "--callers", "owner")
        call(node, self.owner, "CreateSubscription", Name="pulled", Expression="auth", Url="pull")

    def platform(self, operation, caller, who):
        node, token, fields = self.node, self.tokens[who], {}
        if operation == "ListSubscriptions":
            return b">pulled<" in call(node, token, operation, None).body
        if caller == "by ACL":
            url = self.url if "Test" in operation else "pull"
            has_url = operation not in ("OpenTail", "StartSearch")
            fields = {"Expression": "auth"} | ({"Url": url} if has_url else {})
        elif "Search" in operation:
            search = text_in(call(node, self.owner, "StartSearch", Expression="auth"), "Search")
            passed = call(node, token, operation, None, Search=search).status == 200
            call(node, self.owner, "EndSearch", None, Search=search)
            return passed
        elif "Tail" in operation:
            tail = text_in(call(node, self.owner, "OpenTail", Expression="auth"), "Tail")
            fields = {"Tail": tail} | ({"WaitSeconds": 0} if operation == "ReadTail" else {})
            return call(node, token, operation, None, **fields).status == 200
        elif caller.startswith("owner"):
            new = {"Name": "sub", "Expression": "auth", "Url": self.url}
            assert call(node, self.owner, "CreateSubscription", None, **new).status in (200, 409)
            fields = {"Name": "sub"} | {
                "SetRate": {"EventsPerHour": 0},
                "Replay": {"Since": "1s"},
                "ReportStatus": {"State": "fine"},
            }.get(operation, {})
        reply = call(node, token, operation, None, **fields)
        assert reply.status in (200, 401, 403, 409) or not fields, reply.body
        return reply.status not in (401, 403, 429)

    def broker(self, operation, caller, who):
        owner, to = wsn.Client(self.node, self.owner), wsn.BROKER
        inside = {
            "Notify": soap.message("auth", "<e/>"),
            "Subscribe": wsn.subscription(self.url),
            "GetCurrentMessage": wsn.topic("auth", tag="wsnt:Topic"),
            "RegisterPublisher": wsn.topic("auth", tag="br:Topic"),
            "Renew": "<wsnt:TerminationTime>PT1H</wsnt:TerminationTime>",
        }.get(operation, "")
        if operation == "DestroyRegistration":
            to = owner.address("RegisterPublisher")
        elif operation in ("GetMessages", "DestroyPullPoint"):
            to = owner.address("CreatePullPoint")
        elif caller.startswith("owner"):
            to = owner.subscribe(self.url)
        tag = ("br:" if "Regist" in operation else "wsnt:") + operation
        body = soap.envelope(f"<{tag}>{inside}</{tag}>", declarations=wsn.DECLARATIONS)
        return self.post(to[to.index(wsn.BROKER) :], body, who)

    def routing(self, operation, caller, who):
        return self.post("/soap/routing", envelope(operation, "urn:signalbox:routing:1"), who)

    def http(self, route, caller, who):
        method, path = route.split()
        rest = {"topics": "auth", "services": "door", "soap": "broker?wsdl"}
        rest["services"] += "?wsdl" if method == "GET" else ""
        rest["subscriptions"] = "pulled/events" if method == "GET" else "pulled/ack"
        path = path.replace("*", rest.get(path.split("/")[1], ""))
        headers = {"Signalbox-Wait": "0"} if method == "GET" else {"Signalbox-Receipt": "1" * 16}
        return self.post(path, envelope("Open") if method == "POST" else None, who, method, headers)

    def post(self, path, body, who, method="POST", headers=None):
        headers = {"Content-Type": "text/xml", **(headers or {})}
        reply = self.node.request(method, path, body, headers, self.tokens[who])
        return not re.search(rb'[">](forbidden|unauthenticated)["<]', reply.body[:2000])


def test_each_operation_and_route_admits_only_those_that_the_table_names(make_node, subscriber):
    attempts = Attempts(make_node("--metrics-allow", "none"), subscriber)
    for (service, name), caller in documented().items():
        if caller in ("by operation", "by the secret in the URL") or "join token" in caller:
            continue  # Tried as their operations, and in test_sources.py and test_joining.py.
        if "/sign-on/" in name:
            continue  # Tried in test_sign_on.py.
        attempt = getattr(attempts, service)
        passed = {who for who in attempts.tokens if attempt(name, caller, who)}
        assert passed == (set(attempts.tokens) if caller == "anyone" else admitted(caller)), name


def test_an_operator_manages_dead_letters_but_reads_no_event(node, make_subscriber):
    receiver = make_subscriber(answer=lambda post: 400 if b"classified" in post.body else 200)
    operator, plain = principal(node, "oncall", "operator"), principal(node, "plain")
    node.create_topic("auth")
    node.subscribe("auth", receiver)
    node.publish("auth", ["classified", "ordinary"])
    node.wait_for_subscription(dead_letters=1)

    (letter,) = node.json("dead-letters", "list", "sub", token=operator)
    assert (letter["status"], letter["payload"]) == (400, "")
    assert node.json("dead-letters", "list", "sub")[0]["payload"] == "classified"
    receiver.answer = 200
    call(node, operator, "RetryDeadLetters", Name="sub")
    receiver.wait_for_events(2)

    call(node, operator, "OpenTail", Expression="_status/_node")
    refusal = call(node, plain, "CreateSubscription", 403, Expression="_status/_node", Url="pull")
    assert b"may read _status/_node" in refusal.body


def test_leaving_an_acl_or_a_role_stops_delivery_across_the_tree(tree, make_subscriber):
    root, site = tree.root, tree.add("site")
    listed, demoted, witness = (make_subscriber() for _ in range(3))
    ann = principal(root, "ann", "administrator")
    site.subscribe("auth", listed, "listed", tree.sensor)
    root.subscribe("auth", demoted, "demoted", ann, home="site")
    root.subscribe("auth", witness, "witness", home="site")
    tree.settle()
    root.publish("auth", "before")
    for receiver in listed, demoted, witness:
        receiver.wait_for_events(1)
    call(root, root.token, "PauseSubscription", Name="listed")
    root.publish("auth", "queued")
    demoted.wait_for_events(2)
    tail = text_in(call(root, ann, "OpenTail", Expression="auth"), "Tail")

    root.run("topic", "set", "auth", "--subscribers", "", "--discard")
    root.run("principal", "set", "ann", "--role", "viewer")
    call(root, root.token, "ResumeSubscription", Name="listed")
    root.publish("auth", "after")
    witness.wait_for_events(3)
    status = site.subscription("listed")
    assert (status["dropped"], status["queued"], listed.texts) == (1, 0, ["before"])
    assert site.subscription("demoted")["offered"] == 2
    call(root, ann, "ReadTail", 404, Tail=tail, WaitSeconds=0)

    for verb in ["set", "--role", "viewer"], ["revoke"], ["delete"]:
        assert '"admin"' in root.run("principal", verb[0], "admin", *verb[1:], expect=1).stderr


def test_a_role_counts_only_at_trusted_nodes_but_reaches_the_others(tree, subscriber):
    root, site, office = tree.root, tree.add("site"), tree.add("office", trusted=True)
    site.subscribe("auth", subscriber, token=tree.sensor)
    tokens = {role: principal(root, role, role) for role in ("viewer", "operator")}
    for token in tokens.values():
        assert b"trusted nodes" in call(site, token, "GetStatus", 403).body
        assert text_in(call(office, token, "GetStatus", At="site"), "Node") == "site"

        # As the site would, were it stolen and had it seen the token.
        rpc = {"Kind": "platform", "From": "site", "Subject": "GetStatus", "Token": token}
        rpc |= {"Body": "", "Seconds": 5, "Changes": "false"}
        body = envelope("Run", "urn:signalbox:routing:1", **rpc)
        site_token = site.token_file.read_text().strip()
        reply = root.post("/soap/routing", body, "text/xml", token=site_token, expect=200)
        assert b"may not sign in" in reply.body

    call(office, tokens["viewer"], "PauseSubscription", 403, Name="sub", At="site")
    call(office, tokens["operator"], "PauseSubscription", Name="sub")
    assert site.subscription()["state"] == "paused"

    def publishing():
        return site.publish("auth", "x", token=tree.sensor, expect=None).status

    assert publishing() == 202
    call(root, root.token, "SetPrincipal", Name="sensor", Role="viewer")
    wait_for(lambda: publishing() == 403, "the site to lose the hash")

    listener = "tcp://127.0.0.1:0/auth?principal=admin"
    assert "not trusted" in root.run("node", "set", "site", "--syslog", listener, expect=1).stderr
