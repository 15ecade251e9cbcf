"""RabbitMQ, alone and without plug-ins. The quorum queue is made by rabbitmq.c."""

import contextlib
import os
import secrets

import processes
from peers import find
from servers import Server

SETTINGS = """listeners.tcp.1 = 127.0.0.1:{port}
default_user = bench
default_pass = {password}
log.console = true
log.file = false
"""
# If RabbitMQ started the distribution itself, it would first try the port on every address.
DISTRIBUTION = (
    "-sname bench@localhost -start_epmd false -kernel inet_dist_use_interface {{127,0,0,1}} "
    "inet_dist_listen_min {port} inet_dist_listen_max {port}"
)


@contextlib.contextmanager
def broker(rig):
    folder, peers = rig.folder, rig.options.peers
    find(rig.options.tools, "peers/rabbitmq")
    program = find(peers, "rabbitmq/usr/lib/rabbitmq/lib/*/sbin/rabbitmq-server")
    erlang = find(peers, "rabbitmq/usr/lib/erlang/erts-*/bin")
    port, epmd_port, cluster_port = processes.free_ports(3)
    password = "p" + secrets.token_hex()
    (folder / "rabbitmq.conf").write_text(SETTINGS.format(port=port, password=password))
    (folder / "plugins").write_text("[].")
    # Debian's erl is a script that looks in /usr. All that it does is set these and run erlexec.
    (folder / "erl").symlink_to(erlang / "erlexec")
    erl = {"ROOTDIR": erlang.parents[1], "BINDIR": erlang, "EMU": "beam", "PROGNAME": "erl"}
    environment = erl | {
        "PATH": f"{folder}:{os.environ['PATH']}",
        "LANG": "C.UTF-8",
        "RABBITMQ_SERVER_START_ARGS": DISTRIBUTION.format(port=cluster_port),
        "ERL_EPMD_PORT": epmd_port,
        "RABBITMQ_NODENAME": "bench@localhost",
        "RABBITMQ_DIST_PORT": cluster_port,
        "RABBITMQ_CONFIG_FILE": folder / "rabbitmq.conf",
        "RABBITMQ_ADVANCED_CONFIG_FILE": folder / "none.config",
        "RABBITMQ_CONF_ENV_FILE": folder / "none",
        "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "plugins",
        "RABBITMQ_MNESIA_BASE": folder / "data",
        "RABBITMQ_LOG_BASE": folder / "logs",
    }
    epmd = [erlang / "epmd", "-address", "127.0.0.1", "-port", str(epmd_port)]
    with processes.daemon(epmd, folder, epmd_port):
        with processes.daemon([program], folder, port, environment) as pid:
            yield Server([port], [pid], password)
