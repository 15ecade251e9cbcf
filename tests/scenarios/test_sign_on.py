"""People sign in to the console through an OpenID Connect provider, and nobody else can."""

import concurrent.futures
import contextlib
import json
import os
import signal
import time

import pytest

from harness import wait_for
from harness.browser import Browser
from harness.oidc import CLIENT, SECRET, Key, MockProvider, RealProvider, encoded
from harness.platform import Trail
from harness.receivers import Proxy
from harness.tls import Authority, reload

CONSOLE = "https://signalbox.example/"
DISCOVERY = "/.well-known/openid-configuration"
ANN = "sso.ann_example.com"


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("certs"))
    authority.issue("node", "provider", "--hosts", "127.0.0.1")
    return authority


@pytest.fixture
def provider(authority):
    with contextlib.closing(MockProvider(*authority.files("provider"))) as provider:
        yield provider


def configure(node, provider, authority, secret=SECRET, **changes):
    """Writes the node's settings, and has them put in force if it runs. None leaves one out."""
    file, secret_file = node.folder / "node.yaml", node.folder / "oidc.secret"
    secret_file.write_text(secret + "\n")
    settings = {"issuer": provider.url, "client": CLIENT, "secret-file": str(secret_file)}
    settings |= {"ca": str(authority.file), "redirect": [CONSOLE]}
    settings |= {"role": ["admins=administrator", "ou=soc=operator", "staff=viewer"], **changes}
    file.write_text("".join(f"oidc-{k}: {json.dumps(v)}\n" for k, v in settings.items() if v))
    if file not in node.arguments:
        node.arguments += ["--config", file]
    if node.process:
        reload(node, "settings reloaded")
    return node


@pytest.fixture
def root(make_node, provider, authority):
    node = configure(make_node(start=False), provider, authority).start()
    node.wait_for_log("single sign-on is ready")
    return node


def step(node, name, expect=200, token=None, **request):
    reply = node.request(
        "POST", f"/sign-on/{name}", json.dumps(request), token=token, expect=expect
    )
    return json.loads(reply.body or "{}")


def visit(node, provider, name="ann@example.com", groups=("admins",), **claims):
    """Returns what the console would send, once the provider has sent it back."""
    begun = step(node, "begin", redirect=CONSOLE)
    return {
        "flow": begun["flow"],
        **provider.authorize(begun["url"], name, groups=groups, **claims),
    }


def sign_on(node, provider, *arguments, **claims):
    return step(node, "finish", **visit(node, provider, *arguments, **claims))["token"]


def refusal(node, provider, expect, **claims):
    return step(node, "finish", expect, **visit(node, provider, **claims))["detail"]


def works(node, token):
    status = node.request("GET", "/metrics", token=token, headers={"Forwarded": "x"}).status
    return {200: True, 401: False}[status]


def people(node):
    return {p["name"]: p["role"] for p in node.ask("principal", "list") if p.get("person")}


def metric(node, name):
    lines = node.request("GET", "/metrics", expect=200).body.decode().splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"signalbox_{name} "))


def test_a_person_signs_on_in_a_browser_at_a_real_provider(make_node, authority, tmp_path):
    with contextlib.ExitStack() as stack:
        real = stack.enter_context(contextlib.closing(RealProvider(*authority.files("provider"))))
        node = make_node(start=False)
        (node.folder / "node.yaml").touch()
        node.arguments += ["--config", node.folder / "node.yaml"]
        trail = Trail(node.start())
        real.start(node.url + "/", {"ann@example.com": ["staff", "admins"], "bob": ["sales"]})
        configure(node, real, authority, redirect=[node.url + "/"], scope="openid profile groups")
        node.wait_for_log("single sign-on is ready")
        browser = stack.enter_context(contextlib.closing(Browser(tmp_path / "profile")))
        browser.driver.execute_cdp_cmd("Security.setIgnoreCertificateErrors", {"ignore": True})

        def enter(name):
            browser.driver.execute_cdp_cmd("Network.clearBrowserCookies", {})
            browser.click("Sign in with single sign-on")
            wait_for(lambda: browser.driver.find_elements("name", "login"))[0].send_keys(name)
            browser.driver.find_element("name", "password").send_keys("any")
            browser.click("Sign-in")
            browser.click("Continue")

        browser.driver.get(node.url + "/#/topics")
        enter("ann@example.com")
        browser.sees("ann@example.com", "footer")
        assert browser.driver.current_url == node.url + "/#/topics"
        browser.click("New topic")
        browser.submit("Create", {"Name": "auth"})
        trail.wait_for(action="CreateTopic", who=ANN, role="administrator")

        token = browser.run("return sessionStorage.getItem('signalbox-token')")
        assert works(node, token)
        browser.click("Sign out")
        trail.wait_for(action="sign-out", who=ANN)
        assert not works(node, token)

        enter("bob")
        browser.sees('"bob" is in no group that has a role here', ".alert")
        browser.driver.get(node.url + "/?code=theirs&state=theirs")
        browser.sees("this tab did not begin that sign-on", ".alert")
        assert people(node) == {ANN: "administrator"}


def test_a_wrong_answer_signs_nobody_in(root, provider):
    trail, key, now = Trail(root), provider.keys[0], int(time.time())
    other, shared = Key(), Key("HS256")
    provider.keys.append(shared)

    reason = refusal(root, provider, 403, groups=["Admins", "ou"])
    assert '"ann@example.com" is in no group that has a role' in reason
    trail.wait_for(action="sign-on", cause="forbidden", reason=reason)

    def altered(claims):
        header, _, signature = key.sign(claims | {"groups": []}).split(".")
        return f"{header}.{encoded(claims)}.{signature}"

    for claims, reason in [
        ({"sign": altered}, "none of the provider's keys"),
        ({"sign": lambda c: other.sign(c, kid=key.public["kid"])}, "none of the provider's keys"),
        ({"sign": lambda c: other.sign(c, jwk=other.public)}, "none of the provider's keys"),
        ({"sign": lambda c: key.sign(c, alg="RS256")}, "none of the provider's keys"),
        ({"sign": lambda c: key.sign(c).rpartition(".")[0] + "."}, "none of the provider's keys"),
        ({"sign": lambda c: f"{encoded({'alg': 'none'})}.{encoded(c)}."}, 'algorithm is "none"'),
        ({"sign": shared.sign}, 'algorithm is "HS256"'),
        ({"sign": lambda c: key.sign(c, crit=["b64"])}, "extension"),
        ({"sign": lambda c: key.sign([c])}, "not a JSON object"),
        ({"sign": lambda c: None}, "not a signed"),
        ({"iss": provider.url + "/other"}, "issuer"),
        ({"aud": "other"}, "audience"),
        ({"aud": [CLIENT, "other"]}, "audience"),
        ({"azp": "other"}, "audience"),
        ({"nonce": "0" * 64}, "nonce"),
        ({"nonce": None}, "nonce"),
        ({"exp": now - 120}, "expired"),
        ({"exp": None}, "lacks the time"),
        ({"nbf": now + 3600}, "not valid yet"),
        ({"sub": None}, "subject"),
        ({"groups": None}, "about another person"),
    ]:
        assert reason in refusal(root, provider, 401, **claims), claims
    assert "oidc-name-claim" in refusal(root, provider, 403, preferred_username=7)

    for path in "/token", "/keys":
        for answer in (200, b"<html>"), (200, {"padding": "x" * 300_000}), (404, b""):
            provider.answers = {path: answer}
            assert "the provider's" in refusal(root, provider, 503)
    provider.answers = {}

    mine, theirs = visit(root, provider), visit(root, provider)
    assert (
        "another sign-on" in step(root, "finish", 401, **theirs | {"flow": mine["flow"]})["detail"]
    )
    assert "invalid_grant" in step(root, "finish", 401, **mine | {"code": theirs["code"]})["detail"]
    step(root, "finish", 401, **mine | {"flow": "AAAA" + mine["flow"][4:]})
    step(root, "finish", 400, flow=mine["flow"])
    step(root, "finish", 413, **mine | {"code": "x" * 20_000})
    assert "oidc-redirect" in step(root, "begin", 400, redirect=CONSOLE + "x/")["detail"]
    step(root, "end", 400, token=root.token)
    assert people(root) == {} and metric(root, "refused_sign_ons_total") == 32

    assert works(root, step(root, "finish", **mine)["token"])
    assert "has been used" in step(root, "finish", 401, **mine)["detail"]

    provider.keys = [Key("RS256"), Key()]
    assert works(root, sign_on(root, provider, aud=[CLIENT, "other"], azp=CLIENT))
    assert "none of the provider's keys" in refusal(root, provider, 401, sign=key.sign)
    assert (metric(root, "sign_ons_total"), metric(root, "sessions")) == (2, 2)


def test_sessions_are_bounded_expire_and_follow_the_groups(root, provider, authority, subscriber):
    first, *others = [sign_on(root, provider, groups=["staff", "admins"]) for _ in range(5)]
    assert not works(root, first) and all(works(root, token) for token in others)
    ann, bob = others[0], sign_on(root, provider, "bob", "ou=soc")
    namesake = sign_on(root, provider, groups=["staff"], sub="another")
    assert people(root) == {ANN: "administrator", f"{ANN}-2": "viewer", "sso.bob": "operator"}

    root.create_topic("auth", subscribers="sso.bob")
    root.subscribe("auth", subscriber, token=ann)
    for token, command, reason in [
        (bob, f"subscribe auth {subscriber.url}", "cannot own a subscription"),
        (ann, "principal set sso.bob --role administrator", "oidc-role"),
        (ann, f"principal rotate {ANN}", "only by single sign-on"),
    ]:
        assert reason in root.run(*command.split(), token=token, expect=1, quick=True).stderr
    assert ANN not in root.run("export", quick=True).stdout

    trail = Trail(root)
    configure(root, provider, authority, role=["staff=viewer"])
    record = trail.wait_for(action="reload")
    removed = set(record["before"]) - set(record["after"])
    assert removed == {"oidc-role=admins=administrator", "oidc-role=ou=soc=operator"}
    assert f"oidc-issuer={provider.url}" in record["after"] and SECRET not in str(record)
    assert people(root) == {ANN: "viewer", f"{ANN}-2": "viewer", "sso.bob": "plain"}
    assert works(root, ann) and not works(root, bob)
    root.run("topic", "create", "more", token=ann, expect=1, quick=True)
    root.publish("auth", "still delivered")
    root.wait_for_subscription(delivered=1)

    refusal(root, provider, 403, groups=["sales"], sub="another")
    assert not works(root, namesake)

    configure(root, provider, authority, session="1s")
    root.restart(kill=True)
    assert works(root, ann)
    wait_for(lambda: root.log.count("single sign-on is ready") == 2)
    brief = sign_on(root, provider, "cy")
    wait_for(lambda: not works(root, brief))
    assert "expir" not in root.log

    root.stop()
    (root.folder / "node.yaml").write_text("")
    assert not works(root.start(), ann) and step(root, "offer") == {"offered": False}


def test_a_new_person_gets_no_name_that_an_acl_lists(root, provider):
    sign_on(root, provider, "bob", ["staff"])
    root.create_topic("payroll", subscribers="sso.bob")
    root.run("principal", "delete", "sso.bob", quick=True)
    action = "Open=http://door.invalid/"
    root.run("service", "create", "door", "--callers", "sso.cy", "--action", action, quick=True)

    for name in "bob", "cy":
        sign_on(root, provider, name, ["staff"], sub=f"poses as {name}")
    assert people(root) == {"sso.bob-2": "viewer", "sso.cy-2": "viewer"}


def test_a_public_client_signs_on_through_a_proxy(root, provider, authority):
    provider.is_public = True
    with Proxy(provider.url) as proxy:
        through = f"http://me:proxy-password@{proxy.address}"
        configure(root, provider, authority, proxy=through, **{"secret-file": None})
        wait_for(lambda: proxy.heads)
        assert works(root, sign_on(root, provider))
        assert all("Proxy-Authorization: Basic " in head for head in proxy.heads)
        root.stop()
    assert "proxy-password" not in root.log


def test_a_few_senders_cannot_keep_others_from_signing_on(tree):
    site = tree.add("site", None, "--trusted-proxies", "127.0.0.1=x-forwarded-for")

    def offer(address):
        headers = {"X-Forwarded-For": address, "X-Forwarded-Proto": "https"}
        return site.request("POST", "/sign-on/offer", "{}", headers, token=None).status

    def send_one_too_many(addresses):
        sent = [pool.submit(offer, address) for address in addresses]
        assert next(concurrent.futures.as_completed(sent)).result() == 429
        return sent

    with concurrent.futures.ThreadPoolExecutor(70) as pool:
        tree.root.process.send_signal(signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, tree.root.process.pid, os.WSTOPPED | os.WNOWAIT)
            senders = [
                send_one_too_many(f"2001:db8:0:{network}::{host}" for host in range(9))
                for network in range(8)
            ]
            senders.append(send_one_too_many(["192.0.2.1"] * 2))
        finally:
            tree.root.process.send_signal(signal.SIGCONT)
    assert [[one.result() for one in sent].count(429) for sent in senders] == [1] * 9


def test_tokens_work_while_the_provider_is_away_or_wrong(make_node, provider, authority):
    provider.held = {DISCOVERY}
    node = configure(make_node(start=False), provider, authority).start()
    wait_for(lambda: provider.waiting)
    node.create_topic("auth")
    step(node, "begin", 503, redirect=CONSOLE)
    provider.release.set()
    node.wait_for_log("single sign-on is ready")
    ann = sign_on(node, provider)

    def fails(reason, **changes):
        configure(node, provider, authority, **changes)
        wait_for(lambda: reason in (node.status()["sign_on"]["error"] or ""), node.status)
        assert reason in step(node, "begin", 503, redirect=CONSOLE)["detail"]
        assert works(node, ann) and metric(node, "sign_on_failing") == 1

    fails("certificate", ca=None)
    provider.metadata["issuer"] += "/other"
    fails("calls itself")
    provider.metadata |= {"issuer": provider.url, "jwks_uri": "http://127.0.0.1:1/keys"}
    fails("no https:// URL")
    assert "single sign-on does not work" in node.run("status").stderr
    wait_for(lambda: "no https:// URL" in node.run("node", "list", "--problems", quick=True).stdout)
    provider.metadata["jwks_uri"] = provider.url + "/keys"
    wait_for(lambda: metric(node, "sign_on_failing") == 0)

    configure(node, provider, authority, secret="wrong")
    assert "oidc-secret-file is wrong" in refusal(node, provider, 503)
    assert metric(node, "sign_on_failing") == 1
    configure(node, provider, authority)

    visits = [visit(node, provider) for _ in range(9)]
    provider.held, provider.waiting = {"/token"}, []
    provider.release.clear()
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        hanging = [pool.submit(step, node, "finish", 503, **one) for one in visits[:8]]
        wait_for(lambda: len(provider.waiting) == 8)
        step(node, "finish", 429, **visits[8])
        node.publish("auth", "accepted", token=ann)
        assert all("cannot reach" in one.result()["detail"] for one in hanging)

        last = pool.submit(step, node, "finish", 503, **visit(node, provider))
        wait_for(lambda: len(provider.waiting) == 9)
        node.stop()
        assert "cannot reach" in last.result()["detail"]
    assert SECRET not in node.log


def test_only_a_trusted_site_offers_sign_on_and_the_root_names_the_person(
    tree, provider, authority, release
):
    root = tree.root
    root.stop()
    root.process = None
    configure(root, provider, authority).start().wait_for_log("single sign-on is ready")
    trail, region, shop = Trail(root), tree.add("region", trusted=True), tree.add("shop")

    ann = sign_on(region, provider)
    region.run("topic", "create", "doors", token=ann, quick=True)
    trail.wait_for(action="sign-on", who=ANN, at="region")
    trail.wait_for(action="CreateTopic", who=ANN, role="administrator", at="region")
    assert "another sign-on" in step(region, "finish", 401, **visit(root, provider))["detail"]

    assert [step(node, "offer")["offered"] for node in (root, region, shop)] == [True, True, False]
    assert "not trusted" in step(shop, "begin", 403, redirect=CONSOLE)["detail"]
    assert "not trusted" in step(shop, "finish", 403, **visit(root, provider))["detail"]
    assert "trusted" in shop.run("topic", "create", "x", token=ann, expect=1, quick=True).stderr

    old = tree.add("old", trusted=True, program=release)
    old.run("topic", "create", "alarms", token=ann)
    trail.wait_for(action="CreateTopic", who=ANN, at="old")

    step(region, "end", 204, token=ann)
    assert not works(region, ann) and not works(root, ann)


def test_bad_settings_are_refused_by_name(root, provider, authority):
    file = root.folder / "bad.yaml"
    file.write_text(
        "oidc-issuer: http://id.example\noidc-role: [admins=root]\noidc-scope: profile\n"
        "oidc-redirect: https://signalbox.example\noidc-session: 90d\n"
    )
    errors = root.run("check", "--config", file, expect=1).stderr.splitlines()
    for name in "issuer", "role", "scope", "redirect", "session":
        assert any(f"oidc-{name}" in line for line in errors), errors
    file.write_text("oidc-issuer: https://id.example\n")
    assert "needs oidc-client" in root.run("check", "--config", file, expect=1).stderr

    (root.folder / "oidc.secret").unlink()
    reload(root, "settings not reloaded: oidc-secret-file")
    assert works(root, sign_on(root, provider))
