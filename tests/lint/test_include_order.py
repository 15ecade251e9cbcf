"""The check of the include order catches what it should, and only that."""

import subprocess
import sys
from pathlib import Path

import pytest


def check(folder, path, line):
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / path).write_text(f"/* A file. */\n{line}\n")
    script = Path(__file__).with_name("include_order.py")
    return subprocess.run(
        [sys.executable, script, path], cwd=folder, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    "path, line",
    [
        ("src/bus/a.c", '#include "event/event.h"'),
        ("src/bus/a.c", '#include "routing/model/table.h"'),
        ("src/store/journal/a.c", '#include "store/tier.h"'),
        ("src/api/a.c", '#include "gen/soapH.h"'),
        ("src/net/http/a.c", '#include "net/tls/keys.h"'),
        ("src/net/a.c", '#include "net/http/head.h"'),
        ("src/output/novel/a.c", '#include "output/format/fill.h"'),
        ("src/net/a.c", "#include <sys/socket.h>"),
        ("routing/a.c", 'snprintf(out, size, "x");'),
    ],
)
def test_allows(tmp_path, path, line):
    done = check(tmp_path, path, line)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    "path, line, complaint",
    [
        ("src/base/a.h", '#include "event/event.h"', "a.h:2: base may not include event"),
        ("routing/a.c", "#  include <event/event.h>", "routing may not include event"),
        ("src/store/journal/a.c", '#include "net/http/server.h"', "store may not include net"),
        ("src/output/a.c", '#include "input/http/http.h"', "output may not include input"),
        ("src/bus/a.c", '#include "gen/soapH.h"', "bus may not include wire"),
        ("src/bus/a.c", '#include "base/../node/node.h"', "by its folder"),
        ("src/bus/a.c", '#include "src/node/node.h"', "by its folder"),
        ("src/net/tls/a.c", '#include "net/http/head.h"', "net/tls may not include net/http"),
        ("src/net/http/a.c", '#include "net/client/dial.h"', "net/http may not include net/client"),
        ("src/output/one/a.c", '#include "output/two/b.h"', "may not include output/two"),
        ("src/net/novel/a.c", "", "has no place in the order"),
        ("src/novel/a.c", "", "has no place in the order"),
        ("routing/a.c", '#include "base/file.h"', "routing does no I/O"),
        ("src/content/a.c", 'file = fopen(name, "r");', "content does no I/O"),
    ],
)
def test_refuses(tmp_path, path, line, complaint):
    done = check(tmp_path, path, line)
    assert done.returncode == 1
    assert complaint in done.stderr


def test_sees_through_a_header_at_the_top_of_a_folder(tmp_path):
    check(tmp_path, "src/net/all.h", '#include "net/http/head.h"')
    done = check(tmp_path, "src/net/tls/a.c", '#include "net/all.h"')
    assert "net/tls may not include net/http, as net/all.h does" in done.stderr
