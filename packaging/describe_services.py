#!/usr/bin/python3
"""Prints docs/reference/services.md, from the WSDL, its schemas and the rules of access."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from platform_wsdl import operations

TOP = Path(__file__).resolve().parents[1]
SERVICES = {
    "platform": "guides/operations/platform.md",
    "broker": "guides/inputs/ws-notification.md",
    "routing": "internals/protocol.md",
}
OTHERS = {"SB_ONLY": "", "SB_OWNER_OR": "owner", "SB_PRINCIPALS": "by ACL", "SB_CHILDREN": "child"}
RANKS = {
    "SB_VIEWERS": "viewer",
    "SB_OPERATORS": "operator",
    "SB_ADMINISTRATORS": "administrator",
    "SB_TREE_ADMINISTRATORS": "administrator of the tree",
}


def callers() -> dict[tuple[str, str], str]:
    """By service and operation."""
    row = r'\{SB_INTERFACE_(\w+), "(\w+)", (\w+), (\w+),'
    rules = re.findall(row, (TOP / "routing/access/access_rule.c").read_text())
    rules += [("platform", o.name, o.who, o.rank) for o in operations()]
    return {
        (service.lower(), name): ", ".join(filter(None, [OTHERS[who], RANKS.get(rank)]))
        for service, name, who, rank in rules
    }


def words(element: Element) -> str:
    text = element.findtext("{*}documentation") or element.findtext("*/{*}documentation") or ""
    return re.sub(r"([\\`*_\[<|])", r"\\\1", " ".join(text.split()))


def link(name: str) -> str:
    prefix, local = name.split(":")
    return local if prefix == "xs" else f"[{local}](#{local.lower()})"


def schemas_of(contract: Element) -> Iterator[Element]:
    """Its own, and those that they include."""
    waiting, seen = contract.findall("{*}types/{*}schema"), set()
    while waiting:
        yield (schema := waiting.pop(0))
        for include in schema.iterfind("{*}include"):
            if (name := Path(include.attrib["schemaLocation"]).name) not in seen:
                seen.add(name)
                waiting.append(ElementTree.parse(TOP / "schemas" / name).getroot())


def describe_service(service: str, contract: Element) -> Iterator[str]:
    """Messages are given only for the platform. The others' are the standard's, or for nodes."""
    who, typed = callers(), service == "platform"
    types = {e.get("name"): e.get("type", "") for e in contract.iterfind("*/{*}schema/{*}element")}
    yield f"\n## {service.capitalize()}\n"
    yield f"`POST /soap/{service}`; see [its guide](../{SERVICES[service]}).\n"
    yield f"{words(contract)}\n"
    yield "| Operation | Caller |" + " Request | Response |" * typed + " |"
    yield "|---" * (3 + 2 * typed) + "|"
    for operation in contract.iterfind("{*}portType/{*}operation"):
        name = operation.attrib["name"]
        messages = [link(types[name]), link(types[name + "Response"])] if typed else []
        cells = [f"`{name}`", who[service, name], *messages, words(operation)]
        yield f"| {' | '.join(cells)} |"


def describe_type(definition: Element) -> Iterator[str]:
    yield f"\n### {definition.attrib['name']}\n"
    if words(definition):
        yield f"{words(definition)}\n"
    parts = [f"those of {link(e.attrib['base'])}" for e in definition.iterfind(".//{*}extension")]
    for element in definition.iterfind(".//{*}element"):
        marks = {(True, False): "?", (True, True): "*", (False, True): "+", (False, False): ""}
        mark = marks[element.get("minOccurs") == "0", element.get("maxOccurs", "1") != "1"]
        parts.append(f"`{element.attrib['name']}{mark}` {link(element.attrib['type'])}")
    yield f"Elements: {', '.join(parts) or 'none'}."
    if explained := [e for e in definition.iterfind(".//{*}element") if words(e)]:
        yield ""
        yield from (f"- `{element.attrib['name']}`: {words(element)}" for element in explained)


def page() -> Iterator[str]:
    contracts = {name: ElementTree.parse(TOP / f"wsdl/{name}.wsdl").getroot() for name in SERVICES}
    yield "# Services\n"
    yield "`./dev reference` makes this page from the [contracts](../../wsdl/), which a node"
    yield "serves at `/soap/NAME?wsdl`."
    yield "[Roles](../guides/operations/access.md#roles) explains the callers."
    for service, contract in contracts.items():
        yield from describe_service(service, contract)
    yield "\n## The platform's types\n"
    yield "Elements are in order. `?` is optional, `*` any number, and `+` one or more."
    types = [t for s in schemas_of(contracts["platform"]) for t in s.iterfind("{*}complexType")]
    for definition in sorted(types, key=lambda definition: definition.attrib["name"]):
        yield from describe_type(definition)


if __name__ == "__main__":
    print("\n".join(page()))
