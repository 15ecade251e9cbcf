"""A node on a PostgreSQL that others have set up: publications, settings, encodings and TLS."""

import contextlib
import shutil
import socket
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest

from harness import Postgres, wait_for
from harness.folders import offline, place, pull, refusal, verdict
from harness.stored import StoredTree
from harness.tls import Authority

PUBLISH_ALL = "SET client_min_messages = error; CREATE PUBLICATION everything FOR ALL TABLES"
WITHOUT_IDENTITY = """SELECT relname FROM pg_class c
    WHERE relkind = 'r' AND relname LIKE 'sb%' AND relreplident <> 'f'
    AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)"""
TEXTS = ["Tür 日本 \\x00 'quoted'", "日本 🔑"]


def subscribe(node):
    node.create_topic("auth")
    node.run("subscribe", "auth//.", "pull", "--name", "sub", "--where", "text ~ 日本")


def assert_keeps_events(node):
    """Across a crash, with the routing table read back from the server."""
    node.publish(f"auth/{quote('日本')}", ["unwanted", *TEXTS], priority="high")
    node.kill()
    shutil.rmtree(node.data)
    node.start()
    wait_for(lambda: node.request("GET", "/readyz").status == 200, "the node to be ready")
    node.token = (node.data / "admin.token").read_text().strip()
    assert pull(node, "sub", len(TEXTS)) == TEXTS
    node.wait_for_subscription(queued=0, dropped=0)
    assert " error: " not in node.log


def wait_for_renewals(postgres, url):
    def beat():
        return int(postgres.sql("SELECT beat FROM sb_failover", url))

    before = beat()
    wait_for(lambda: beat() > before, "the lease to be renewed")


@contextlib.contextmanager
def session(url, statements):
    """Another client, which has run the statements and stays connected."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", url]
    with subprocess.Popen(command, text=True, **pipes) as psql:
        print(f"{statements}; SELECT 'done';", file=psql.stdin, flush=True)
        assert psql.stdout.readline() == "done\n"
        yield


# Publications.


@pytest.mark.parametrize("published", ["before the first start", "while it runs"])
def test_a_node_that_fails_over_runs_with_all_tables_published(make_node, postgres, published):
    url = postgres.create_database()
    if published == "before the first start":
        postgres.sql(PUBLISH_ALL, url)
    node = make_node("--failover", database=url)
    if published == "while it runs":
        postgres.sql(PUBLISH_ALL, url)

    assert postgres.sql(WITHOUT_IDENTITY, url) == ""
    wait_for_renewals(postgres, url)
    subscribe(node)
    node.publish("auth", TEXTS, priority="high")
    assert pull(node.restart(), "sub", len(TEXTS)) == TEXTS


def test_databases_of_version_1_open_whole_though_already_published(make_node, postgres, tmp_path):
    old = StoredTree("postgresql", tmp_path / "old", make_node)
    old.load_dumps(postgres)
    for node in old.nodes.values():
        assert "sb_events_schema" in postgres.sql(WITHOUT_IDENTITY, node.database)
        postgres.sql(PUBLISH_ALL, node.database)
    old.assert_whole()
    assert postgres.sql(WITHOUT_IDENTITY, old.root.database) == ""


def remove_identities(postgres, url):
    """As the first release left them."""
    for table in postgres.sql("SELECT relname FROM pg_class WHERE relreplident = 'f'", url).split():
        postgres.sql(f"ALTER TABLE {table} REPLICA IDENTITY DEFAULT", url)


def test_a_lease_of_version_1_is_taken_though_already_published(make_node, postgres):
    node = make_node("--failover", database=postgres.create_database())
    node.stop()
    remove_identities(postgres, node.database)
    postgres.sql(PUBLISH_ALL, node.database)
    node.start().create_topic("auth")
    wait_for_renewals(postgres, node.database)


def test_a_dump_that_is_under_way_does_not_hold_up_a_start(make_node, postgres):
    node = make_node(database=postgres.create_database())
    node.stop()
    remove_identities(postgres, node.database)
    with session(node.database, "BEGIN; LOCK sb_node IN ACCESS SHARE MODE"):
        node.start().create_topic("auth")
        node.publish("auth", "stored", priority="high")
    assert postgres.sql(WITHOUT_IDENTITY, node.restart().database) == ""


def test_a_backup_is_restored_into_a_published_database(node, make_node, postgres, tmp_path):
    subscribe(node)
    node.publish("auth", TEXTS, priority="high")
    offline("backup", tmp_path / "backup", *place(node))
    restored = make_node(database=postgres.create_database(), start=False)
    postgres.sql(PUBLISH_ALL, restored.database)
    offline("restore", tmp_path / "backup", *place(restored))
    assert pull(restored.start(), "sub", len(TEXTS)) == TEXTS


# Settings.

SETTINGS = {
    "strings": dict(
        standard_conforming_strings="off",
        backslash_quote="off",
        bytea_output="escape",
        client_encoding="SJIS",
        quote_all_identifiers="on",
        transform_null_equals="on",
        array_nulls="off",
    ),
    "times": dict(DateStyle="'German, DMY'", IntervalStyle="sql_standard", TimeZone="'Asia/Tokyo'"),
    "transactions": dict(
        default_transaction_isolation="serializable",
        default_transaction_deferrable="on",
        synchronous_commit="off",
        row_security="off",
    ),
    "plans": dict(plan_cache_mode="force_generic_plan", work_mem="'64kB'", temp_file_limit=0),
    "no schema": dict(search_path="''"),
    "latin-1": dict(options="TEMPLATE template0 ENCODING 'LATIN1'"),
    "no encoding": dict(options="TEMPLATE template0 ENCODING 'SQL_ASCII'"),
    "collation": dict(options="TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'tr'"),
}


@pytest.mark.parametrize("kind", SETTINGS)
def test_a_node_keeps_its_events_whatever_the_database_sets(make_node, postgres, kind):
    node = make_node(database=postgres.create_database(**SETTINGS[kind]))
    subscribe(node)
    assert_keeps_events(node)
    node.stop()
    assert verdict(*place(node))["sound"]


def test_the_servers_time_outs_end_no_session_and_no_wait(make_node, postgres):
    timeouts = ("statement", "lock", "idle_session", "idle_in_transaction_session")
    url = postgres.create_database(**{f"{name}_timeout": "'1s'" for name in timeouts})
    patient = url + "&options=" + "%20".join(f"-c{name}_timeout%3D0" for name in timeouts)
    node = make_node(database=url)
    subscribe(node)
    ours = f"FROM pg_stat_activity WHERE application_name = 'signalbox' AND '{url}' ~ (datname || '\\?')"
    for_long = "AND state_change < now() - interval '1.5 s'"

    with session(patient, "BEGIN; LOCK sb_events IN SHARE MODE"):
        publisher = node.spawn("publish", "auth", "--priority", "high", stdin=subprocess.PIPE)
        publisher.stdin.write(f"{TEXTS[0]}\n")
        publisher.stdin.close()
        for state in "wait_event_type = 'Lock'", "state = 'idle'":
            wait_for(lambda: postgres.sql(f"SELECT pid {ours} AND {state} {for_long}"), state)
    assert pull(node, "sub", 1) == TEXTS[:1]
    assert "timeout" not in node.log and "lost the connection" not in node.log


def test_a_renewal_waits_for_another_writer_whatever_the_isolation(make_node, postgres):
    url = postgres.create_database(default_transaction_isolation="'repeatable read'")
    node = make_node("--failover", database=url)
    waiting = "FROM pg_locks WHERE NOT granted"
    postgres.sql(
        f"""BEGIN ISOLATION LEVEL READ COMMITTED; UPDATE sb_failover SET beat = beat;
        DO $$ BEGIN FOR i IN 1..3000 LOOP
            EXIT WHEN EXISTS (SELECT {waiting}); PERFORM pg_sleep(0.01);
        END LOOP; END $$; COMMIT""",
        url,
    )
    wait_for_renewals(postgres, url)
    assert "out of reach" not in node.log


def test_tables_are_made_where_search_path_says_and_found_when_it_changes(make_node, postgres):
    url = postgres.create_database(search_path='"Our own", public')
    postgres.sql('CREATE SCHEMA "Our own"', url)
    node = make_node(database=url)
    subscribe(node)
    name = postgres.sql("SELECT current_database()", url)
    postgres.sql(f"ALTER DATABASE {name} RESET search_path")
    assert_keeps_events(node)
    schemas = "SELECT DISTINCT schemaname FROM pg_tables WHERE tablename LIKE 'sb%'"
    assert postgres.sql(schemas, url) == "Our own"


def test_nodes_whose_urls_name_different_schemas_do_not_share_tables(make_node, postgres):
    url = postgres.create_database()
    for schema in "east", "west":
        postgres.sql(f"CREATE SCHEMA {schema}", url)
        node = make_node(database=f"{url}&options=-csearch_path%3D{schema}")
        subscribe(node)
        node.stop()
    schemas = "SELECT schemaname FROM pg_tables WHERE tablename = 'sb_events' ORDER BY 1"
    assert postgres.sql(schemas, url).split() == ["east", "west"]


# TLS.


@pytest.fixture(scope="module")
def on_tcp(tmp_path_factory):
    """A server on loopback, with a certificate for db.example. `ca` is its authority's file."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with contextlib.closing(Postgres(listen_addresses="'127.0.0.1'", port=port)) as server:
        authority = Authority(tmp_path_factory.mktemp("certs"))
        files = authority.issue("node", "db", "--hosts", "db.example")
        data = Path(server.folder, "data")
        for file, name in zip(files, ("server.crt", "server.key")):
            shutil.chown(shutil.copy(file, data / name), data.owner())
        server.sql("ALTER ROLE signalbox PASSWORD 'hush'")
        server.port, server.ca = port, authority.file
        yield server


def tcp_url(server, tls, host, parameters=""):
    """Of a new database. Whatever the host is called, the address is the server's."""
    server.sql(f"ALTER SYSTEM SET ssl = {tls}")
    server.sql("SELECT pg_reload_conf()")
    wait_for(lambda: server.sql("SHOW ssl") == tls)
    name = server.sql("SELECT current_database()", server.create_database())
    where = f"hostaddr=127.0.0.1&port={server.port}"
    return f"postgresql://signalbox:hush@{host}/{name}?{where}{parameters}"


def test_a_server_beyond_loopback_is_refused_unless_it_is_verified(make_node, on_tcp, tmp_path):
    ours, other = f"&sslrootcert={on_tcp.ca}", f"&sslrootcert={Authority(tmp_path / 'ca').file}"
    node = make_node(start=False)
    for tls, host, parameters, words in [
        ("off", "db.example", ours, "does not support SSL"),
        ("on", "db.example", f"&sslrootcert={tmp_path}/none", "does not exist"),
        ("on", "db.example", other, "certificate verify failed"),
        ("on", "db.example", other + "&sslmode=", "certificate verify failed"),
        ("on", "other.example", ours, "does not match host name"),
    ]:
        node.database = tcp_url(on_tcp, tls, host, parameters)
        said = refusal("serve", *place(node), "--listen", "127.0.0.1:0")
        assert words in said and "sslrootcert=FILE" in said and "hush" not in said

    node.database = tcp_url(on_tcp, "on", "db.example", ours)
    node.start().create_topic("auth")
    node.publish("auth", "stored", priority="high")


def test_the_environment_neither_hides_a_host_nor_lifts_verification(make_node, on_tcp):
    node = make_node(database=tcp_url(on_tcp, "off", ""), start=False)
    node.environment |= {"PGHOST": "db.example", "PGSSLMODE": "disable"}
    with pytest.raises(AssertionError, match="does not support SSL"):
        node.start()


@pytest.mark.parametrize(
    "host, parameters", [("localhost", ""), ("127.0.0.1", ""), ("db.example", "&sslmode=disable")]
)
def test_loopback_and_a_url_that_says_so_need_no_tls(make_node, on_tcp, host, parameters):
    node = make_node(database=tcp_url(on_tcp, "off", host, parameters))
    node.create_topic("auth")
    node.publish("auth", "stored", priority="high")
