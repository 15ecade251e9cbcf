"""Checks that includes run one way, and that decisions stay apart from I/O.

Usage: include_order.py FILE..., from the top of the checkout.
"""

import functools
import re
import sys
from pathlib import Path

# A folder may include itself and those before it. Those joined by a comma may not include each
# other. Subfolders are ordered in the same way, and "*" stands for any that is not named.
FOLDERS = (
    "base content routing event store bus net,wire files,table input,output tree search api node"
)
FOLDERS += " maintenance cli"
SUBFOLDERS = {
    "content": "regex,json xml xpath,parse,mask,wsdl",
    "routing": "match transform model access tree change",
    "store": "memory,journal,sql",
    "bus": "meter,route queue space dedupe,dispatch senders admit,report manage",
    "net": "tls http,client kafka",
    "files": "read follow",
    "input": "listener http source *",
    "output": "evidence format retry *",
    "tree": "link rpc sync",
    "api": "rpc oidc history config,proxy,search,wsn replay fleet metrics platform",
    "cli": "framework client publish commands",
}

WITHOUT_IO = ["content", "routing"]
IO_HEADER = re.compile(
    r"(base/(file|log|loop)|unistd|fcntl|dirent|netdb|poll|sys/(socket|stat|mman|epoll)"
    r"|curl/.*|event2/.*|openssl/ssl|sqlite3|libpq-fe)\.h"
)
IO_CALL = re.compile(
    r"\b(fopen|popen|system|printf|fprintf|puts|fputs|fread|fwrite|getenv"
    r"|xmlReadFile|xmlParseFile|json_load_file)\("
)
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def level(order, name):
    levels = {each: n for n, group in enumerate(order.split()) for each in group.split(",")}
    return levels.get(name, levels.get("*"))


def may_include(order, own, other):
    return own == other or (level(order, other) or 0) < level(order, own)


def place(name):
    """The folder and the subfolder of a file, named as an include names it."""
    folder, subfolder, *_ = name.split("/")[:-1] + [None, None]
    if folder == "gen":  # The build makes the migrations for the store, and the rest from the WSDL.
        return "store" if re.search("sql|migration", name) else "wire", None
    return folder, subfolder


@functools.cache
def subfolders_reached(header):
    """A header at the top of a folder brings in the subfolders that it includes."""
    folder, subfolder = place(header)
    file = Path(header if folder == "routing" else f"src/{header}")
    if subfolder or not file.exists():
        return {subfolder} - {None}
    included = [match[2] for match in map(INCLUDE.match, file.read_text().splitlines()) if match]
    return set().union(*(subfolders_reached(h) for h in included if place(h)[0] == folder))


def check_include(name, quote, header):
    (folder, subfolder), target = place(name), place(header)[0]
    if folder in WITHOUT_IO and IO_HEADER.fullmatch(header):
        yield f"{folder} does no I/O, so it may not include {header}"
    elif ".." in header or (level(FOLDERS, target) is None and quote == '"'):
        yield f'name {header} by its folder, as in "base/buf.h"'
    elif level(FOLDERS, target) is not None and not may_include(FOLDERS, folder, target):
        yield f"{folder} may not include {target}"
    elif target == folder and subfolder:
        for other in sorted(subfolders_reached(header)):
            if not may_include(SUBFOLDERS[folder], subfolder, other):
                yield f"{folder}/{subfolder} may not include {folder}/{other}, as {header} does"


def check(file):
    name = file.removeprefix("src/")
    folder, subfolder = place(name)
    if level(FOLDERS, folder) is None or (
        subfolder and level(SUBFOLDERS.get(folder, ""), subfolder) is None
    ):
        yield f"{file}: its folder has no place in the order; see tests/lint/include_order.py"
        return
    for number, line in enumerate(Path(file).read_text().splitlines(), 1):
        if folder in WITHOUT_IO and IO_CALL.search(line):
            yield f"{file}:{number}: {folder} does no I/O"
        if match := INCLUDE.match(line):
            yield from (f"{file}:{number}: {why}" for why in check_include(name, *match.groups()))


if __name__ == "__main__":
    sys.exit("\n".join(complaint for file in sys.argv[1:] for complaint in check(file)) or None)
