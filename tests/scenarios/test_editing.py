"""What a management application needs: safe edits, errors by field, and answers in parts."""

from lxml import etree

from harness.platform import call, text_in


def blamed(reply):
    return etree.fromstring(reply.body).findtext(".//{*}Field")


def stamp_in(reply):
    return "<Epoch>%s</Epoch><Counter>%s</Counter>" % (
        text_in(reply, "Epoch"),
        text_in(reply, "Counter"),
    )


def names(reply, element):
    found = etree.fromstring(reply.body).iterfind(f".//{{*}}{element}/{{*}}Name")
    return [name.text for name in found]


def test_a_stale_stamp_is_refused_and_a_fault_names_its_field_across_the_tree(tree):
    office = tree.add("office", trusted=True)

    def ask(operation, expect=200, **fields):
        return call(office, tree.root.token, operation, expect, **fields)

    action = "<Name>a</Name><Url>http://127.0.0.1:9/</Url>"
    for kind, create, new, change in [
        ("Topic", "CreateTopic", {}, {"Weight": 2}),
        ("Subscription", "CreateSubscription", {"Expression": "x", "Url": "pull"}, {"Batch": 2}),
        ("Principal", "CreatePrincipal", {}, {"Role": "viewer"}),
        ("Service", "CreateService", {"Action": action}, {"TimeoutSeconds": 2}),
        ("Source", "CreateSource", {"Path": "auth"}, {"Priority": "high"}),
        ("Node", "AddNode", {}, {"Trusted": "true"}),
    ]:
        old = stamp_in(ask(create, Name="x", **new))
        now = stamp_in(ask("Set" + kind, Name="x", **change, IfStamp=old))
        table = tree.root.table()
        assert blamed(ask("Set" + kind, 409, Name="x", **change, IfStamp=old)) == "IfStamp"
        assert blamed(ask("Delete" + kind, 409, Name="x", IfStamp=old)) == "IfStamp"
        if kind == "Topic":
            ask("AddRule", 409, Topic="x", Name="r", Priority="high", IfStamp=old)
            ask("AddHold", 409, Topic="x", IfStamp=old)
            ask("CreateTopic", 400, Name="y", IfStamp=now)
            ask("DeleteTopic", 400, Name="x", IfStamp="<Epoch>e</Epoch><Counter>1</Counter>")
        assert tree.root.table() == table
        if kind == "Node":  # It has not joined, so it cannot be asked what it holds.
            ask("DeleteNode", Name="x", IfStamp=now, Discard="true")
        elif kind != "Topic":
            ask("Delete" + kind, Name="x", IfStamp=now)

    pulled = {"Expression": "x", "Url": "pull"}
    for field, operation, fields in [
        ("Name", "CreateTopic", {"Name": "a b"}),
        ("QuotaBytes", "SetTopic", {"Name": "x", "QuotaBytes": 1}),
        ("Subscribers", "SetTopic", {"Name": "x", "Subscribers": "<Entry>a b</Entry>"}),
        ("Where", "AddRule", {"Topic": "x", "Name": "r", "Where": "((", "XPath": "/a"}),
        ("XPath", "CreateSubscription", {**pulled, "Where": "text ~ 'a'", "XPath": "//["}),
        ("Url", "CreateSubscription", {"Expression": "x", "Url": "nowhere"}),
        ("Setting/bandwidth", "SetNode", {"Name": "office", "Setting": "bandwidth=fast"}),
        ("Setting/", "SetNode", {"Name": "office", "Setting": "&lt;b>=1"}),
        (None, "DeleteTopic", {}),
    ]:
        assert blamed(ask(operation, 400, **fields)) == field


def test_the_matrix_comes_in_pages_and_a_summary_lists_only_topics_short_of_space(tree):
    root = tree.root
    for name in "door", "dns", "edge":
        call(root, root.token, "CreateTopic", Name=name, QuotaBytes=1 << 20)
    site = tree.add("site", None, "--pin", "door,edge")
    tree.settle()
    tree.cut(site)
    call(root, root.token, "SetTopic", Name="edge", Weight=2)

    def rows(**fields):
        reply = call(root, root.token, "GetMatrix", **fields)
        assert text_in(reply, "Stale") == "1"  # The child's count, whatever the page.
        return names(reply, "Row"), int(text_in(reply, "Count"))

    assert rows(Kind="topic", Offset=1, Limit=2) == (["dns", "door"], 4)
    assert rows(Kind="topic", Containing="E") == (["edge"], 1)
    assert rows(OnlyStale="true") == (["edge"], 1)
    assert rows(Kind="topic", Limit=0) == ([], 4)
    call(root, root.token, "GetMatrix", 400, Limit=-1)

    call(root, root.token, "CreateSubscription", Expression="dns", Url="pull")
    root.publish("dns", ["x" * 900_000])
    assert names(call(root, root.token, "GetSummary"), "Topic") == ["dns"]
