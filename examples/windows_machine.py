#!/usr/bin/env python3
"""Plays a Windows machine, to try a collector: asks for its subscriptions, and sends one event.

usage: windows_machine.py URL CA_FILE CERT_FILE KEY_FILE

URL is the part of the policy string that follows "Server=".
"""

import ssl
import sys
import urllib.request
import uuid
from xml.etree import ElementTree

WSMAN = "http://schemas.dmtf.org/wbem/wsman/1/wsman"
ENVELOPE = """<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope"
 xmlns:a="http://schemas.xmlsoap.org/ws/2004/08/addressing" xmlns:w="{}.xsd"><s:Header>
<a:Action>{}</a:Action><a:MessageID>uuid:{}</a:MessageID><w:AckRequested/>
</s:Header><s:Body>{}</s:Body></s:Envelope>"""
EVENT = (
    "<Event xmlns='http://schemas.microsoft.com/win/2004/08/events/event'><System>"
    "<EventID>4625</EventID><Channel>Security</Channel></System>"
    "<EventData><Data Name='TargetUserName'>test</Data></EventData></Event>"
)


def post(url: str, context: ssl.SSLContext, action: str, body: str = "") -> ElementTree.Element:
    message = "\ufeff" + ENVELOPE.format(WSMAN, action, uuid.uuid4(), body)
    headers = {"Content-Type": "application/soap+xml;charset=UTF-16"}
    request = urllib.request.Request(url, message.encode("utf-16-le"), headers)
    with urllib.request.urlopen(request, context=context) as response:
        return ElementTree.fromstring(response.read())


def main(url: str, ca: str, cert: str, key: str) -> None:
    context = ssl.create_default_context(cafile=ca)
    context.load_cert_chain(cert, key)
    offered = post(url, context, "http://schemas.xmlsoap.org/ws/2004/09/enumeration/Enumerate")
    for subscription in offered.iterfind(".//{*}Subscription"):
        address = subscription.findtext(".//{*}NotifyTo/{*}Address", "")
        events = f"<w:Events><w:Event><![CDATA[{EVENT}]]></w:Event></w:Events>"
        post(address, context, f"{WSMAN}/Events", events)
        print("sent an event to", subscription.findtext(".//{*}Option[@Name='SubscriptionName']"))


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
