"""nginx as a proxy to the sink. Its settings are in nginx.conf."""

import contextlib
from pathlib import Path

import processes
from peers import find
from servers import Server


@contextlib.contextmanager
def proxy(rig, workers="1"):
    program = find(rig.options.peers, "nginx/usr/sbin/nginx")
    (port,) = processes.free_ports(1)
    settings = Path(__file__).with_name("nginx.conf").read_text().replace("@WORKERS@", workers)
    settings = settings.replace("@PORT@", str(port)).replace("@SINK@", str(rig.sink.port))
    (rig.folder / "nginx.conf").write_text(settings)
    command = [program, "-e", "stderr", "-p", rig.folder, "-c", "nginx.conf"]
    with processes.daemon(command, rig.folder, port) as pid:
        yield Server([port], [pid])
