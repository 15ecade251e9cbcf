#!/usr/bin/python3
"""Runs a root, a region and a branch with traffic, and lets you cut and restore their links.

Usage: demo.py SIGNALBOX FOLDER. The nodes' data goes inside FOLDER, and is removed at the end.
"""

import contextlib
import re
import signal
import sys
import tempfile
import time
from pathlib import Path

from network import Network
from node import Failure
from screen import Screen, write

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

HELP = """\
  cut NODE        cut the link from branch or region to its parent
  restore NODE    restore it
  status [NODE]   signalbox status, by default of the branch
  matrix [NODE]   signalbox matrix, by default of the region
  wait SECONDS    do nothing for a while, for scripts
  quit            let the last events arrive, and stop; Ctrl-C stops at once
"""


def obey(network: Network, words: list[str]) -> str:
    """Carries out a command, and returns what to say."""
    match words:
        case []:
            return ""
        case ["cut", name] if name in network.cables:
            network.cables[name].cut()
            return f"{name} is cut off from its parent, and keeps what it cannot send\n"
        case ["restore", name] if name in network.cables:
            network.cables[name].restore()
            return f"the link is restored, and {name} will dial again in a moment\n"
        case ["status"]:
            return obey(network, ["status", "branch"])
        case ["matrix"]:
            return obey(network, ["matrix", "region"])
        case ["status" | "matrix" as command, name] if name in network.nodes:
            return network.nodes[name].run(command)
        case ["wait", seconds] if re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", seconds):
            time.sleep(float(seconds))
            return ""
        case ["help"]:
            return HELP
    return f"cannot do {' '.join(words)!r}; the commands are:\n{HELP}"


def converse(network: Network) -> None:
    prompt = "> " if sys.stdin.isatty() else ""
    write("Publishers send to the branch, and a subscriber listens at the root.\n")
    write("".join(f"  {name:8}{node.url}\n" for name, node in network.nodes.items()))
    root = network.nodes["root"]
    write(f"The console is at {root.url}/ and takes the token in {root.token_file}\n")
    write(f"Try `cut branch`, watch its backlog grow, then `restore branch`.\n{HELP}{prompt}")
    for line in sys.stdin:
        words = line.lower().split()
        if words in (["quit"], ["exit"]):
            break
        write(obey(network, words) + prompt)


def run(program: Path, scratch: Path) -> None:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="demo.", dir=scratch))
        network = Network(program, Path(folder).resolve(), stack)
        with contextlib.closing(Screen(network)):
            converse(network)
            network.drain()
        write(f"In all: {network.tally()}\n")


def interrupt(*_: object) -> None:
    """Only the first signal counts, so that a second cannot cut the cleaning up short."""
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    for number in SIGNALS:
        signal.signal(number, interrupt)
    try:
        run(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
    except (KeyboardInterrupt, BrokenPipeError):
        pass
    except (Failure, OSError) as error:
        sys.exit(f"demo: {error}")


if __name__ == "__main__":
    main()
