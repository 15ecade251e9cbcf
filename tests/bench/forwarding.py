"""Windows machines that forward to a node, each with its own certificate, in UTF-16 and SLDC."""

import contextlib
import urllib.parse

import ends
import events
import setups
import throughput
from harness import windows
from harness.tls import Authority

EVENT_SIZE = 1024  # As it is stored, in UTF-8. A real logon event is larger still.
DATA = {
    "SubjectUserSid": "S-1-5-18",
    "SubjectLogonId": "0x3e7",
    "TargetDomainName": "CORP",
    "Status": "0xc000006d",
    "LogonType": "3",
    "WorkstationName": "BASTION",
    "IpAddress": "203.0.113.7",
    "IpPort": "51822",
}


def event(number):
    """The serial is on the root, where it makes no field, and so is delivered once."""
    data = "".join(f"<Data Name='{name}'>{value}</Data>" for name, value in DATA.items())
    text = windows.event(149000 + number, more=f"{data}<Data Name='Text'>|</Data>")
    start, end = text.replace(">", f" serial='{events.SERIAL}'>", 1).split("|")
    return events.padded(start, end, EVENT_SIZE)


def request(path, count):
    message = windows.utf16(windows.batch(map(event, range(count)), count))
    body = windows.sldc(message, events.SERIAL.encode("utf-16-le")).decode("latin-1")
    return (
        f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: {windows.SOAP}\r\n"
        f"Content-Encoding: SLDC\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    )


def measure(options, count, **arguments):
    """Each batch has `count` events. The arguments go to the sender."""
    with ends.rigged(options) as rig:
        authority = Authority(rig.folder / "certificates")
        cert, key = authority.issue("node", "collector")
        listener = f"wef://127.0.0.1:0?ca={authority.file}&cert={cert}&key={key}"
        patience = "--header-timeout", "2m"  # The first machine waits until all have connected.
        with setups.alone(rig, ["--input", listener, *patience]) as server:
            (inlet,) = server.node.status()["inlets"]
            port = urllib.parse.urlsplit(inlet["name"]).port
            flags = "--path", f"{rig.topics[0]}/{events.PATH}", "--publisher", "sensor"
            server.node.run("source", "create", "windows", "wef", *flags)
            context = authority.context(authority.issue("client", "first"))
            with contextlib.closing(windows.CertifiedMachine(port, context)) as machine:
                path = machine.enumerate()["windows"].path
            sender = rig.send(
                "load",
                request(path, count),
                requests=1,
                ports=port,
                ca=authority.file,
                ca_key=authority.folder / "ca.key",
                **arguments,
            )
            return throughput.measure(rig, server.pids, sender)


def at_full_speed(options):
    return measure(options, 100, connections=options.connections)


def with_many_machines(options):
    """All stay connected, and each sends one batch, as 5,000 do in the default linger of 10 s."""
    machines = options.machines
    return measure(options, 10, connections=machines, rate=500, events=10 * machines)
