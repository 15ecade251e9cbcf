#!/usr/bin/python3
"""Prints wsdl/platform.wsdl, from the list of operations in src/wire/operation_list.h."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

LIST = Path(__file__).resolve().parents[1] / "src/wire/operation_list.h"

HEAD = """\
<?xml version="1.0" encoding="UTF-8"?>
<!-- Generated from src/wire/operation_list.h by ./dev reference. -->
<wsdl:definitions name="Platform" targetNamespace="urn:signalbox:platform:1"
                  xmlns:sb="urn:signalbox:platform:1"
                  xmlns:wsdl="http://schemas.xmlsoap.org/wsdl/"
                  xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/"
                  xmlns:soap12="http://schemas.xmlsoap.org/wsdl/soap12/"
                  xmlns:xs="http://www.w3.org/2001/XMLSchema">
  <wsdl:documentation>
    Signalbox's platform services: all the management of a node.

    Every operation needs a credential: a bearer token, or a principal's name and token by HTTP
    Basic or in a WS-Security UsernameToken. A refusal is a SOAP fault that names its cause. A
    change is in force by the time it is answered. The caller's role decides what it may call.

    A change or a deletion that has an IfStamp is refused as a conflict, unless that is the stamp of
    the entity; for a rule or a hold, of its topic.

    A change or a deletion that would throw away undelivered events is refused as a conflict, unless
    it has Discard. So is one that might, because a node cannot be asked. The fault gives the count,
    and its Field is Discard.

    A released operation works for ever. Later versions add operations, optional elements at the end
    of a type, and words to the lists of choices, which is why those are plain strings. A client
    should ignore what it does not know. A node refuses an element that it does not know, rather
    than do half of what was asked.
  </wsdl:documentation>

  <wsdl:types>
    <xs:schema targetNamespace="urn:signalbox:platform:1" elementFormDefault="qualified">
      <xs:include schemaLocation="../schemas/platform.xsd"/>
"""

ELEMENTS = """\
      <xs:element name="{0.name}" type="sb:{0.request}"/>
      <xs:element name="{0.name}Response" type="sb:{0.response}"/>"""

MESSAGES = """\
  <wsdl:message name="{0.name}Input">
    <wsdl:part name="parameters" element="sb:{0.name}"/>
  </wsdl:message>
  <wsdl:message name="{0.name}Output">
    <wsdl:part name="parameters" element="sb:{0.name}Response"/>
  </wsdl:message>"""

PORT_TYPE_OPERATION = """\
    <wsdl:operation name="{0.name}">
      <wsdl:documentation>
{text}
      </wsdl:documentation>
      <wsdl:input message="sb:{0.name}Input"/>
      <wsdl:output message="sb:{0.name}Output"/>
    </wsdl:operation>"""

BINDING = """
  <wsdl:binding name="Platform{port}" type="sb:Platform">
    <{soap}:binding style="document" transport="http://schemas.xmlsoap.org/soap/http"/>"""

BINDING_OPERATION = """\
    <wsdl:operation name="{0.name}">
      <{soap}:operation soapAction="urn:signalbox:platform:1:{0.name}"/>
      <wsdl:input><{soap}:body use="literal"/></wsdl:input>
      <wsdl:output><{soap}:body use="literal"/></wsdl:output>
    </wsdl:operation>"""

SERVICE = """
  <wsdl:service name="PlatformService">
    <wsdl:port name="Soap11" binding="sb:PlatformSoap11">
      <soap:address location="http://127.0.0.1:7420/soap/platform"/>
    </wsdl:port>
    <wsdl:port name="Soap12" binding="sb:PlatformSoap12">
      <soap12:address location="http://127.0.0.1:7420/soap/platform"/>
    </wsdl:port>
  </wsdl:service>
</wsdl:definitions>"""


class Operation(NamedTuple):
    name: str
    request: str
    response: str
    who: str
    rank: str
    description: str


def operations() -> Iterator[Operation]:
    row = r'(?m)^SB_OPERATION\(([^"]+)((?:"[^"]*"\s*)+)\)'
    for columns, literals in re.findall(row, LIST.read_text()):
        name, request, response, who, rank = re.findall(r"\w+", columns)[:5]
        description = "".join(re.findall('"(.*?)"', literals))
        yield Operation(name, request, response, who, rank, description)


def contract() -> Iterator[str]:
    rows, indent = list(operations()), " " * 8
    yield HEAD
    yield from map(ELEMENTS.format, rows)
    yield "    </xs:schema>\n  </wsdl:types>\n"
    yield from map(MESSAGES.format, rows)
    yield '\n  <wsdl:portType name="Platform">'
    for row in rows:
        text = textwrap.indent(textwrap.fill(escape(row.description), 100 - len(indent)), indent)
        yield PORT_TYPE_OPERATION.format(row, text=text)
    yield "  </wsdl:portType>"
    for port, soap in ("Soap11", "soap"), ("Soap12", "soap12"):
        yield BINDING.format(port=port, soap=soap)
        yield from (BINDING_OPERATION.format(row, soap=soap) for row in rows)
        yield "  </wsdl:binding>"
    yield SERVICE


if __name__ == "__main__":
    print("\n".join(contract()))
