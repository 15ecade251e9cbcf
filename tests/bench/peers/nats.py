"""NATS with JetStream. The stream and its consumer are made by nats.c."""

import contextlib
import secrets

import processes
from peers import find
from servers import Server


@contextlib.contextmanager
def jetstream(rig):
    program = find(rig.options.peers, "nats/usr/*bin/nats-server")
    (port,), token = processes.free_ports(1), secrets.token_hex()
    command = [program, "--addr", "127.0.0.1", "--port", str(port), "--auth", token]
    command += ["--jetstream", "--store_dir", rig.folder]
    with processes.daemon(command, rig.folder, port) as pid:
        yield Server([port], [pid], token)
