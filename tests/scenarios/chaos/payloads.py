"""Payloads of each kind, with awkward characters, and the requests that carry them."""

import json

from harness import soap

KINDS = ["text", "json", "xml", "notify"]
WORDS = ["Failed password", "é€😀", '"quoted"', "back\\slash", "<a&b>", "]]>", "tab\there", "  "]


def write(dice, kind, level, serial):
    size = dice.randint(2000, 8000) if dice.random() < 0.005 else dice.randint(0, 60)
    words = " ".join([*dice.sample(WORDS, 3), dice.randbytes(size).hex(), "end"])
    if kind == "text":
        return f"#{serial}# level={level} {words}".encode() + b"\xff" * (level == 0)
    if kind == "json":
        value = {"serial": f"#{serial}#", "level": level, "more": [words, 1.5, None, 2**53 + 1]}
        return json.dumps(value, ensure_ascii=level % 2 == 0).encode()
    words = words.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    inside = f"#{serial}#<x:note xmlns:x='urn:chaos'>{words}</x:note ><empty/>"
    return f"<alarm  level='{level}'>{inside}</alarm>".encode()


def noise(dice, size, serial):
    return f"#{serial}# {dice.randbytes(size).hex()}".encode()


def syslog(serial):
    return f"<13>sshd: Authentication failed #{serial}# for é€😀 on the console".encode()


def request(events):
    """(path, content type, body) for events of one path and kind. Bare XML goes alone."""
    path, kind = events[0].path, events[0].kind
    if kind == "notify":
        messages = (soap.message(path, event.payload.decode()) for event in events)
        return "/soap/broker", soap.CONTENT_TYPE["1.1"], soap.notify(*messages).encode()
    content_type = {"text": "text/plain", "json": "application/x-ndjson", "xml": "application/xml"}
    return f"/topics/{path}", content_type[kind], b"\n".join(event.payload for event in events)
