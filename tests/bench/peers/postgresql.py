"""A PostgreSQL server, for a node's persistent tier and for the bare COPY of postgresql.c.

It is the tests' server, with its small settings raised to suit a load. Commits are synced.
"""

import contextlib
import subprocess
import sys
import types
from pathlib import Path

import ends
import events
import throughput
from harness import Postgres
from peers import find

SETTINGS = {"shared_buffers": "512MB", "max_wal_size": "4GB", "min_wal_size": "80MB"}
WAL_SEGMENT_MB = 16  # PostgreSQL's own default.
ROWS = 100


@contextlib.contextmanager
def running(rig):
    """Gives the `url` of an empty database, the server's `pid`, and `sql`."""
    tools = Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
    reset = find(tools, "pg_resetwal")
    with contextlib.closing(Postgres()) as server:
        data = Path(server.folder, "data")
        if data.stat().st_dev != rig.folder.stat().st_dev:
            print(f"warning: {data} is on another volume than {rig.folder}", file=sys.stderr)
        for name, value in SETTINGS.items():
            server.sql(f"ALTER SYSTEM SET {name} = '{value}'")
        server.stop()
        command = [reset, f"--wal-segsize={WAL_SEGMENT_MB}", data]
        subprocess.run(command, user=data.owner(), cwd="/", stdout=subprocess.DEVNULL, check=True)
        server.start()
        url, pid = server.create_database(), int((data / "postmaster.pid").read_text().split()[0])
        yield types.SimpleNamespace(url=url, pid=pid, sql=lambda text: server.sql(text, url))


def copy(options):
    with ends.rigged(options) as rig, running(rig) as database:
        database.sql("CREATE TABLE events (serial bigint PRIMARY KEY, payload bytea NOT NULL)")
        reports = []

        def collect(report):
            reports.append(report)
            return [{"last": report.last}]

        sender = rig.send("peers/postgresql", events.xml(), url=database.url, rows=ROWS)
        figures = throughput.measure(rig, [database.pid], sender, collect)
        # Afterwards, or counting would be charged to the server. The key rules out repeats.
        count, end = database.sql("SELECT count(*), max(serial) + 1 FROM events").split("|")
        ends.check({"events": int(count), "end": int(end), "repeats": 0}, reports[0].sent)
        return figures
