"""What a process and its descendants use, and a peer's server from its start to its end."""

import collections
import contextlib
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

from harness import peak_memory, wait_for

# 127.0.0.1 and ::1, as /proc/net/tcp writes them.
LOOPBACK, LOOPBACK_6 = f"{socket.htonl(0x7F000001):08X}", f"{socket.htonl(1):032X}"
LISTENING = "0A"


def stat(pid):
    """The fields from the third on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def family(*pids):
    """Those processes, and then their descendants."""
    children = collections.defaultdict(list)
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            children[int(stat(folder.name)[1])].append(int(folder.name))
    found = list(pids)
    for pid in found:
        found += children[pid]
    return found


def total(measure, pids):
    amount = 0
    for pid in family(*pids):
        with contextlib.suppress(OSError, TypeError):  # A helper has ended, or is ending.
            amount += measure(pid)
    return amount


def cpu_seconds(*pids):
    """It includes descendants that have ended."""
    return total(lambda pid: sum(map(int, stat(pid)[11:15])), pids) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(*pids):
    """The sum of each one's resident peak, so pages that they share count more than once."""
    return total(peak_memory, pids) / 1e6


def proportional_megabytes(*pids):
    """What they have resident now. A page that several share is divided among them."""

    def kilobytes(pid):
        return int(re.search(r"Pss:\s*(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1])

    return total(kilobytes, pids) * 1024 / 1e6


def free_ports(count):
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def listeners(pid):
    """The (address, port) of each TCP socket on which the process or a descendant listens."""
    files = set()
    for member in family(pid):
        with contextlib.suppress(OSError):
            files.update(map(os.readlink, Path(f"/proc/{member}/fd").iterdir()))
    tables = Path("/proc/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    own = [
        row[1].split(":") for row in rows if row[3] == LISTENING and f"socket:[{row[9]}]" in files
    ]
    return {(address, int(port, 16)) for address, port in own}


@contextlib.contextmanager
def daemon(command, folder, port, environment=None):
    """Gives its pid, once the port is its own. It must listen only on loopback."""
    log = folder / f"{Path(command[0]).name}.log"
    environment = {"PATH": os.environ["PATH"], "HOME": folder, **(environment or {})}
    with open(log, "w") as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={name: str(value) for name, value in environment.items()},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )

    def listens():
        assert process.poll() is None, f"{command[0]} did not start:\n{log.read_text()}"
        return (LOOPBACK, port) in listeners(process.pid)

    try:
        wait_for(listens, lambda: f"{command[0]} to listen:\n{log.read_text()}")
        others = {address for address, _ in listeners(process.pid)} - {LOOPBACK, LOOPBACK_6}
        assert not others, f"{command[0]} listens on {others}"
        yield process.pid
    finally:
        if process.returncode is None:
            for pid in family(process.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            process.wait()
