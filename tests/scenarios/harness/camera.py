"""A mock ONVIF device on loopback, with a clock of its own, that can be rebooted.

It is as strict as the specification allows: about the digest and its time, nonces, actions,
reference parameters and leases. The addresses that it gives out name a host that does not exist.
"""

import base64
import contextlib
import dataclasses
import datetime
import hashlib
import http.client
import http.server
import re
import secrets
import threading
import time
import urllib.parse
import urllib.request

from lxml import etree

from . import soap
from .waiting import wait_for

SCHEMA = "http://www.onvif.org/ver10/schema"
INSIDE = "http://camera.invalid:8000"
DECLARATIONS = f'xmlns:wsnt="{soap.WSNT}" xmlns:wsa="{soap.WSA}" xmlns:tt="{SCHEMA}"'


def motion(number, topic="tns1:VideoSource/MotionAlarm"):
    return soap.message(topic, f'<tt:Message><tt:Data N="{number}"/></tt:Message>')


def health(node, name="gate"):
    return node.json("source", "show", name).get("status", {})


def wait_for_health(node, name="gate", **wanted):
    wait_for(lambda: wanted.items() <= health(node, name).items(), lambda: health(node, name))


def numbers(subscriber, count):
    return [int(re.search(rb'N="(\d+)"', e.payload)[1]) for e in subscriber.wait_for_events(count)]


class Refusal(Exception):
    def __init__(self, reason, subcode="InvalidArgVal", detail=""):
        super().__init__(reason)
        self.fault = soap.envelope(
            "<s:Fault><s:Code><s:Value>s:Sender</s:Value>"
            f"<s:Subcode><s:Value>ter:{subcode}</s:Value></s:Subcode></s:Code>"
            f"<s:Reason><s:Text>{reason}</s:Text></s:Reason><s:Detail>{detail}</s:Detail></s:Fault>",
            "1.2",
        )


@dataclasses.dataclass
class Subscription:
    ends: float
    consumer: str = None
    queue: list = dataclasses.field(default_factory=list)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        camera = self.server.camera
        envelope = etree.fromstring(self.rfile.read(int(self.headers["Content-Length"])))
        status, headers = 200, {}
        try:
            body = camera.serve(self.path, self.headers, envelope, self.server.server_port)
        except PermissionError:
            challenge = f'Digest realm="camera", qop="auth", nonce="{camera.challenge}"'
            status, body, headers = 401, "", {"WWW-Authenticate": challenge}
        except Refusal as refusal:
            status, body = 400, refusal.fault
        except ConnectionAbortedError:
            body = None
        except FileNotFoundError:
            status, body = 404, ""
        if body is None:
            self.close_connection = True
            return
        body = camera.encode(body) if isinstance(body, str) else body
        with contextlib.suppress(ConnectionError):
            self.send_response_only(status)
            headers["Content-Type"] = f"application/soap+xml; charset={camera.charset}"
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)


class Camera:
    """`auth` is "token" or "http". `skew` is how far its clock is ahead, in seconds.

    calls     the name of each operation that it has served
    answers   whole PullMessages responses, which are replayed before anything else
    lapsed    how many subscriptions ran out
    hang_ups  how many of the next pulls it hangs up on
    charset   what it says that its answers are in, and `encoding` what they are in
    refuses   an operation that it refuses, quoting the request
    quirk     sees each operation's name, request and port first, and may raise a Refusal, or
              FileNotFoundError for a 404, or ConnectionAbortedError to hang up
    spoil     changes the text of each answer and Notify
    inside    the address that it gives out; and `events_inside`, that for its subscriptions
    sign_ins  how many credentials it has been shown
    pushes    the status with which the node answered each Notify
    """

    password = "pass word&<"

    def __init__(self, auth="token", skew=0, longest_lease=3600, tls=None):
        self.auth, self.skew, self.longest_lease = auth, skew, longest_lease
        self.calls, self.answers, self.filters = [], [], []
        self.subscriptions, self.nonces = {}, set()
        self.lapsed = self.hang_ups = 0
        self.charset = self.encoding = "utf-8"
        self.refuses = None
        self.challenge = secrets.token_hex(8)
        self._changed = threading.Condition()
        self.quirk, self.spoil = lambda name, request, port: None, lambda text: text
        self.inside, self.events_inside = INSIDE, None
        self.pulls_extend = self.wants_dates = False
        self.sign_ins, self.pushes = 0, []
        self._tls, self._servers = tls, []
        self.origin = self.listen()
        self.url = f"{self.origin}/onvif/device_service"

    def listen(self):
        """On one more port. Returns its URL."""
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.camera = self
        if self._tls:
            server.socket = self._tls.wrap_socket(server.socket, server_side=True)
        self._servers.append(server)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{server.server_port}"

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def encode(self, text):
        return self.spoil(text).encode(self.encoding, "surrogateescape")

    def reboot(self, skew):
        with self._changed:
            self.subscriptions.clear()
            self.skew = skew
            self._changed.notify_all()

    def see(self, *messages):
        with self._changed:
            live = [s for s in self.subscriptions.values() if s.ends >= time.monotonic()]
            consumers = [s.consumer for s in live if s.consumer]
            for subscription in live:
                subscription.queue += messages
            self._changed.notify_all()
        for url in map(urllib.parse.urlsplit, consumers):
            assert url.hostname == "127.0.0.1"
            body = soap.notify(*messages, version="1.2", declarations=DECLARATIONS)
            with contextlib.closing(http.client.HTTPConnection(url.netloc)) as node:
                media = f"application/soap+xml; charset={self.charset}"
                node.request("POST", url.path, self.encode(body), {"Content-Type": media})
                self.pushes.append(node.getresponse().status)

    def now(self, ahead=0):
        return datetime.datetime.fromtimestamp(time.time() + self.skew + ahead, datetime.UTC)

    def serve(self, path, headers, envelope, port):
        (request,) = envelope.find(f"{{{soap.ENVELOPE['1.2']}}}Body")
        name = etree.QName(request).localname
        action = envelope.findtext(f".//{{{soap.WSA}}}Action")
        if name not in action or action not in headers["Content-Type"]:
            raise Refusal("the action is wrong")
        if name == self.refuses:
            raise Refusal("cannot do " + " ".join(request.itertext()))
        signed = "Authorization" in headers or envelope.find(".//{*}UsernameToken") is not None
        self.sign_ins += signed
        self.quirk(name, request, port)
        with self._changed:
            if name != "GetSystemDateAndTime":
                self._check_http(path, headers) if self.auth == "http" else self._check(envelope)
            answer = self._answer(path, name, request, envelope)
            self.calls.append(name)
        if not isinstance(answer, str):
            return answer
        body = f'<r:{name}Response xmlns:r="{etree.QName(request).namespace}">{answer}</r:{name}Response>'
        return soap.envelope(body, "1.2", declarations=DECLARATIONS)

    def _check(self, envelope):
        name, digest, nonce, created = (
            envelope.findtext(f".//{{*}}{part}") or ""
            for part in ("Username", "Password", "Nonce", "Created")
        )
        seed = base64.b64decode(nonce) + (created + self.password).encode()
        if name != "viewer" or base64.b64decode(digest) != hashlib.sha1(seed).digest():
            raise Refusal("Sender not authorized", "NotAuthorized")
        age = self.now() - datetime.datetime.fromisoformat(created)
        if abs(age.total_seconds()) > 10 or nonce in self.nonces:
            raise Refusal("the token is stale", "NotAuthorized")
        self.nonces.add(nonce)

    def _check_http(self, path, headers):
        def md5(*parts):
            return hashlib.md5(":".join(parts).encode()).hexdigest()

        given = headers.get("Authorization", "").removeprefix("Digest ")
        f = urllib.request.parse_keqv_list(urllib.request.parse_http_list(given))
        secret = md5("viewer", "camera", self.password)
        if not f or f["response"] != md5(
            secret, self.challenge, f["nc"], f["cnonce"], "auth", md5("POST", path)
        ):
            raise PermissionError

    def _answer(self, path, name, request, envelope):
        if path == "/onvif/device_service" and name == "GetSystemDateAndTime":
            now = self.now()
            parts = "Year Month Day Hour Minute Second".split()
            numbers = "".join(f"<tt:{p}>{getattr(now, p.lower())}</tt:{p}>" for p in parts)
            local = "<tt:LocalDateTime><tt:Year>1999</tt:Year></tt:LocalDateTime>"
            return f"<tt:UTCDateTime>{numbers}</tt:UTCDateTime>{local}"
        if path == "/onvif/device_service" and name == "GetCapabilities":
            services = {"Device": "device_service", "Events": "events", "Media": "media"}
            return "".join(
                f"<tt:{k}><tt:XAddr>{self.inside}/onvif/{v}</tt:XAddr></tt:{k}>"
                for k, v in services.items()
            )
        if path == "/onvif/events" and name in ("Subscribe", "CreatePullPointSubscription"):
            return self._subscribe(request)
        key = envelope.findtext("{*}Header/{urn:camera}Id")
        if path != "/onvif/subscription?n=1" or key not in self.subscriptions:
            raise Refusal("no such subscription")
        subscription = self.subscriptions[key]
        if subscription.ends < time.monotonic():
            self.lapsed += 1
            del self.subscriptions[key]
            raise Refusal("the subscription has run out")
        if name == "Unsubscribe":
            del self.subscriptions[key]
            return ""
        if name == "Renew":
            return self._lease(subscription, request.findtext("{*}TerminationTime"))
        return self._pull(subscription, request)

    def _seconds(self, wanted):
        if wanted.startswith("P") == self.wants_dates:
            raise Refusal("bad time")
        if self.wants_dates:
            return (datetime.datetime.fromisoformat(wanted) - self.now()).total_seconds()
        return int(re.fullmatch(r"PT(\d+)S", wanted)[1])

    def _lease(self, subscription, wanted=None):
        if wanted:
            subscription.ends = time.monotonic() + min(self._seconds(wanted), self.longest_lease)
        ends = self.now(subscription.ends - time.monotonic())
        return (
            f"<wsnt:CurrentTime>{self.now().isoformat()}</wsnt:CurrentTime>"
            f"<wsnt:TerminationTime>{ends.isoformat()}</wsnt:TerminationTime>"
        )

    def _subscribe(self, request):
        self._seconds(request.findtext("{*}InitialTerminationTime"))
        key = secrets.token_hex(4)
        self.filters.append(request.findtext(".//{*}TopicExpression"))
        self.subscriptions[key] = Subscription(0, request.findtext(".//{*}Address"))
        inside = self.events_inside or self.inside
        return (
            f"<r:SubscriptionReference><wsa:Address>{inside}/onvif/subscription?n=1</wsa:Address>"
            f'<wsa:ReferenceParameters><c:Id xmlns:c="urn:camera">{key}</c:Id></wsa:ReferenceParameters>'
            "</r:SubscriptionReference>"
        ) + self._lease(self.subscriptions[key], request.findtext("{*}InitialTerminationTime"))

    def _pull(self, subscription, request):
        timeout = int(re.fullmatch(r"PT(\d+)S", request.findtext("{*}Timeout"))[1])
        if self.answers:
            return self.answers.pop(0)
        if self.pulls_extend:
            subscription.ends = max(subscription.ends, time.monotonic() + timeout)
        self._changed.wait_for(
            lambda: subscription.queue or subscription not in self.subscriptions.values(), timeout
        )
        if self.hang_ups:
            self.hang_ups -= 1
            return None
        if self.pulls_extend:
            subscription.ends = max(subscription.ends, time.monotonic() + timeout)
        limit = int(request.findtext("{*}MessageLimit"))
        messages, subscription.queue = subscription.queue[:limit], subscription.queue[limit:]
        return self._lease(subscription) + "".join(messages)
