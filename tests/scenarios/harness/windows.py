"""A stand-in for a Windows machine that forwards its events, and the messages that it sends."""

import base64
import dataclasses
import http.client
import re
import struct
import urllib.parse
import uuid

from lxml import etree

from .waiting import PATIENCE

DMTF = "http://schemas.dmtf.org/wbem/wsman/1/wsman"
MICROSOFT = "http://schemas.microsoft.com/wbem/wsman/1"
NAMESPACES = {
    "s": "http://www.w3.org/2003/05/soap-envelope",
    "a": "http://schemas.xmlsoap.org/ws/2004/08/addressing",
    "e": "http://schemas.xmlsoap.org/ws/2004/08/eventing",
    "n": "http://schemas.xmlsoap.org/ws/2004/09/enumeration",
    "w": f"{DMTF}.xsd",
    "p": f"{MICROSOFT}/wsman.xsd",
    "m": f"{MICROSOFT}/subscription",
    "auth": f"{MICROSOFT}/authentication",
}
MANAGER = "/wsman/SubscriptionManager/WEC"
SOAP = "application/soap+xml;charset=UTF-16"
SERVICE_HOST = "wec.corp.test"  # It is only ever a name in tickets, and is not looked up.
BOUNDARY = b"--Encrypted Boundary"

# Messages.


def event(record, user="ann", computer="win10.corp.test", more=""):
    return (
        "<Event xmlns='http://schemas.microsoft.com/win/2004/08/events/event'><System>"
        "<Provider Name='Microsoft-Windows-Security-Auditing'/><EventID>4625</EventID>"
        "<Level>0</Level><TimeCreated SystemTime='2026-03-09T02:14:09.2041179Z'/>"
        f"<EventRecordID>{record}</EventRecordID><Channel>Security</Channel>"
        f"<Computer>{computer}</Computer></System>"
        f"<EventData><Data Name='TargetUserName'>{user}</Data>{more}</EventData></Event>"
    )


def envelope(action, headers="", body=""):
    declarations = "".join(f' xmlns:{p}="{NAMESPACES[p]}"' for p in "saenwp")
    return (
        f'<s:Envelope{declarations}><s:Header><a:Action s:mustUnderstand="true">{action}</a:Action>'
        f'<a:MessageID>uuid:{uuid.uuid4()}</a:MessageID><w:Locale xml:lang="en-US"/>'
        f"<p:OperationID>uuid:{uuid.uuid4()}</p:OperationID>{headers}</s:Header>"
        f"<s:Body>{body}</s:Body></s:Envelope>"
    )


def batch(events, last_record, more=""):
    mark = f'<Bookmark Channel="Security" RecordId="{last_record}" IsCurrent="true"/>'
    headers = f"<w:Bookmark><BookmarkList>{mark}</BookmarkList></w:Bookmark><w:AckRequested/>"
    items = "".join(f'<w:Event Action="{DMTF}/Event"><![CDATA[{e}]]></w:Event>' for e in events)
    return envelope(f"{DMTF}/Events", headers, f"<w:Events>{items}{more}</w:Events>")


def records(first, last, **options):
    return batch([event(number, **options) for number in range(first, last + 1)], last)


def heartbeat():
    return envelope(f"{DMTF}/Heartbeat", "<w:AckRequested/>", "<w:Events></w:Events>")


def utf16(text):
    return ("\ufeff" + text).encode("utf-16-le", "surrogatepass")


# SLDC.

SCHEME_1, SCHEME_2, END_OF_RECORD, RESET_1 = (f"{'1' * 9}{code:04b}" for code in (1, 2, 4, 5))


def sldc_copy(count, place):
    for prefix, width, least in ("1111", 8, 32), ("1110", 4, 16), ("110", 3, 8), ("10", 2, 4):
        if count >= least:
            return f"1{prefix}{count - least:0{width}b}{place % 1024:010b}"
    return f"10{count - 2}{place % 1024:010b}"


def sldc(data, plain=None):
    """Each occurrence of the bytes `plain` stays as it is, and no copy is made from it."""
    pieces = data.split(plain) if plain else [data]
    history = (b"\xff" * len(plain)).join(pieces) if plain else data
    bits, at = RESET_1, 0
    for piece in pieces:
        if at:
            bits += SCHEME_2
            while len(bits) % 8:
                bits += SCHEME_2
            bits += "".join(f"{byte:08b}" for byte in plain) + SCHEME_1
            at += len(plain)
        end = at + len(piece)
        while at < end:
            count, place = 1, None
            while count < min(271, end - at):
                found = history.rfind(data[at : at + count + 1], max(0, at - 1023), at + count)
                if found < 0:
                    break
                count, place = count + 1, found
            bits += f"0{data[at]:08b}" if place is None else sldc_copy(count, place)
            at += count
    bits += END_OF_RECORD
    bits += "0" * (-len(bits) % 32)
    return int(bits, 2).to_bytes(len(bits) // 8, "big")


# Machines.


def text_at(element, path):
    return element.findtext(path, namespaces=NAMESPACES)


@dataclasses.dataclass
class Answer:
    status: int
    body: bytes

    @property
    def xml(self):
        assert self.body.startswith(b"\xff\xfe"), self.body
        return etree.fromstring(self.body.decode("utf-16"))


@dataclasses.dataclass
class Subscription:
    xml: object

    def text(self, path):
        return text_at(self.xml, f".//{path}")

    @property
    def path(self):
        return urllib.parse.urlsplit(self.text("e:NotifyTo/a:Address")).path

    @property
    def record(self):
        """The number in its bookmark, or None."""
        mark = self.xml.find(".//w:Bookmark/BookmarkList/Bookmark", NAMESPACES)
        return None if mark is None else int(mark.get("RecordId"))


class Machine:
    """It has one connection, which it makes when it needs it."""

    def __init__(self, port):
        self.port, self.link = port, None

    def close(self):
        if self.link:
            self.link.close()
        self.link = None

    def move_to(self, port):
        self.close()
        self.port = port
        return self

    def wrap(self, body):
        return body, {"Content-Type": SOAP}

    def unwrap(self, response, body):
        assert response.headers["Content-Type"] == SOAP
        return body

    def begin(self, path, message, compress=True):
        """Sends a message, given as text or as the bytes to label SLDC, and does not wait."""
        if not self.link:
            self.connect()
        if isinstance(message, str):
            message = sldc(utf16(message)) if compress else utf16(message)
        body, headers = self.wrap(message)
        self.link.request(
            "POST", path, body, headers | ({"Content-Encoding": "SLDC"} if compress else {})
        )

    def answer(self):
        response = self.link.getresponse()
        body = response.read()
        return Answer(
            response.status, self.unwrap(response, body) if response.status == 200 else body
        )

    def post(self, path, message, expect=200, **options):
        self.begin(path, message, **options)
        answer = self.answer()
        assert expect in (None, answer.status), answer
        if answer.status == 200 and isinstance(message, str):
            assert (
                text_at(answer.xml, ".//a:RelatesTo") == re.search("MessageID>(.*?)<", message)[1]
            )
        return answer

    def enumerate(self):
        """Its subscriptions, by name."""
        request = envelope(f"{NAMESPACES['n']}/Enumerate", body="<n:Enumerate/>")
        items = self.post(MANAGER, request).xml.iterfind(".//m:Subscription", NAMESPACES)
        self.post(MANAGER, utf16(envelope(f"{MICROSOFT}/wsman/End")), expect=204)
        found = map(Subscription, items)
        return {one.text("w:Option[@Name='SubscriptionName']"): one for one in found}


class CertifiedMachine(Machine):
    def __init__(self, port, context):
        super().__init__(port)
        self.context = context

    def connect(self):
        self.link = http.client.HTTPSConnection(
            "127.0.0.1", self.port, timeout=PATIENCE, context=self.context
        )


class DomainMachine(Machine):
    """It signs in with Kerberos. `scheme` is Kerberos or Negotiate."""

    def __init__(self, port, keytab, scheme="Kerberos", service=f"HTTP/{SERVICE_HOST}"):
        import gssapi  # Only these tests need it.

        super().__init__(port)
        self.gssapi, self.scheme, self.service = gssapi, scheme, service
        self.store = {"client_keytab": str(keytab), "ccache": f"MEMORY:{uuid.uuid4()}"}
        kind = "SPNEGO" if scheme == "Negotiate" else "Kerberos"
        self.protocol = f"application/HTTP-{kind}-session-encrypted"
        self.type = f'multipart/encrypted;protocol="{self.protocol}";boundary="Encrypted Boundary"'

    def first_token(self):
        gssapi = self.gssapi
        spnego = gssapi.OID.from_int_seq("1.3.6.1.5.5.2")
        mechanism = spnego if self.scheme == "Negotiate" else gssapi.MechType.kerberos
        self.context = gssapi.SecurityContext(
            name=gssapi.Name(self.service, gssapi.NameType.kerberos_principal),
            creds=gssapi.Credentials(usage="initiate", store=self.store, mechs=[mechanism]),
            mech=mechanism,
        )
        return self.context.step()

    def offer(self, token):
        """Sends a token on a new connection, and returns the response."""
        self.close()
        self.link = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        credential = f"{self.scheme} {base64.b64encode(token).decode()}"
        self.link.request("POST", MANAGER, b"", {"Authorization": credential})
        response = self.link.getresponse()
        response.body = response.read()
        return response

    def connect(self):
        response = self.offer(self.first_token())
        assert response.status == 200, response.body
        scheme, token = response.headers["WWW-Authenticate"].split()
        self.context.step(base64.b64decode(token))
        assert scheme == self.scheme and self.context.complete

    def preamble(self, length):
        return (
            f"{BOUNDARY.decode()}\r\nContent-Type: {self.protocol}\r\n"
            f"OriginalContent: type={SOAP};Length={length}\r\n"
            f"{BOUNDARY.decode()}\r\nContent-Type: application/octet-stream\r\n"
        ).encode()

    def wrap(self, body):
        raw = self.gssapi.raw
        parts = raw.IOV(raw.IOVBufferType.header, body, std_layout=False)
        assert raw.wrap_iov(self.context, parts, confidential=True)
        sealed = struct.pack("<I", len(parts[0].value)) + parts[0].value + parts[1].value
        return self.preamble(len(body)) + sealed + BOUNDARY + b"--\r\n", {"Content-Type": self.type}

    def unwrap(self, response, body):
        raw = self.gssapi.raw
        length = int(re.search(rb"Length=(\d+)", body)[1])
        assert response.headers["Content-Type"] == self.type
        assert body.startswith(self.preamble(length)) and body.endswith(BOUNDARY + b"--\r\n")
        sealed = body[len(self.preamble(length)) : -len(BOUNDARY) - 4]
        data_at = 4 + struct.unpack_from("<I", sealed)[0]
        header = raw.IOVBufferType.header, False, sealed[4:data_at]
        parts = raw.IOV(header, sealed[data_at:], std_layout=False)
        assert raw.unwrap_iov(self.context, parts).encrypted and len(parts[1].value) == length
        return parts[1].value
