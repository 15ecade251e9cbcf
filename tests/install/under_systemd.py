"""Installs the package under a real systemd, in a container that has only its own loopback.

`./dev test systemd` runs this as root. SIGNALBOX_CONTAINER names a Debian system with systemd and the
package's dependencies. Each test boots a copy of it.
"""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import wait_for

SETTINGS = "/etc/signalbox/signalbox.yaml"
CLIENT = "runuser -u signalbox -- signalbox"


class Container:
    def __init__(self, folder, init):
        self.folder, self.init = folder, init

    def run(self, script, expect=0):
        done = subprocess.run(
            ["nsenter", "--target", self.init, "--all", "bash", "-ec", script],
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"},
            text=True,
            capture_output=True,
            timeout=120,
        )
        assert expect in (None, done.returncode), f"{script}: {done.stdout}{done.stderr}"
        return done.stdout.strip()

    def unit(self, name):
        return self.run(f"systemctl show --value --property {name} signalbox")

    def status(self):
        return json.loads(self.run(f"{CLIENT} status --json"))

    def stored(self):
        return {t["name"]: t["tiers"]["durable"]["events"] for t in self.status()["topics"]}

    def journal(self):
        return self.run("journalctl --unit signalbox --output cat")


@pytest.fixture
def container(tmp_path):
    folder = tmp_path / "signalbox-test"
    subprocess.run(["cp", "-a", os.environ["SIGNALBOX_CONTAINER"], folder], check=True)
    shutil.copy(os.environ["SIGNALBOX_PACKAGE"], folder / "signalbox.deb")
    flags = ["--boot", "--private-network", "--register=no", "--keep-unit", "--link-journal=no"]
    with subprocess.Popen(
        ["systemd-nspawn", "--directory", folder, "--console=read-only", *flags],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    ) as nspawn:

        def init():
            assert nspawn.poll() is None, "the container has not started"
            children = Path(f"/proc/{nspawn.pid}/task/{nspawn.pid}/children").read_text().split()
            booted = (
                pid for pid in children if Path(f"/proc/{pid}/root/run/systemd/private").exists()
            )
            return next(
                (p for p in booted if Path(f"/proc/{p}/comm").read_text() == "systemd\n"), None
            )

        try:
            box = Container(folder, wait_for(init, "the container's systemd"))
            box.run("systemctl is-system-running --wait", expect=None)
            box.run("dpkg -i /signalbox.deb")
            yield box
            print(box.journal())  # Shown on failure.
        finally:
            nspawn.send_signal(signal.SIGTERM)  # This shuts the container down.
    shutil.rmtree(folder)


def test_the_service_starts_reloads_restarts_and_is_purged(container):
    box = container
    assert (box.unit("ActiveState"), box.unit("UnitFileState")) == ("inactive", "disabled")

    # The start returns only when the node is ready.
    box.run(f"systemctl enable --now signalbox; {CLIENT} topic create auth")
    box.run(f"echo kept | {CLIENT} publish auth")
    pid = box.unit("MainPID")
    sandbox = box.run(f"cat /proc/{pid}/status")
    assert "Seccomp:\t2" in sandbox and "CapEff:\t0000000000000400" in sandbox
    box.run(f"nsenter --target {pid} --mount touch /etc/written", expect=1)

    box.run(f"echo 'log-format: json' >> {SETTINGS}; echo 'nonsense: 1' >> {SETTINGS}")
    box.run("systemctl reload signalbox", expect=1)
    box.run(f"sed -i /nonsense/d {SETTINGS}; echo 'disk-limit: 1GiB' >> {SETTINGS}")
    box.run("systemctl reload signalbox")
    wait_for(lambda: box.status()["disk"]["limit_bytes"] == 2**30, "the new setting")
    assert box.unit("MainPID") == pid

    box.run(f"kill -9 {pid}")
    wait_for(lambda: box.unit("NRestarts") == "1" and box.unit("SubState") == "running")
    assert box.stored()["auth"] == 1

    # The manual has root do this, and the service must then own the files.
    box.run(
        f"""
        signalbox backup /var/backups/monday --config {SETTINGS}
        systemctl stop signalbox
        mv /var/lib/signalbox /var/lib/signalbox.old
        signalbox restore /var/backups/monday --config {SETTINGS}
        systemctl start signalbox
        """
    )
    assert box.stored()["auth"] == 1

    # dpkg runs the scripts of an upgrade for the same version too.
    pid = box.unit("MainPID")
    box.run("dpkg -i /signalbox.deb")
    assert box.unit("MainPID") not in (pid, "0") and box.stored()["auth"] == 1
    assert "disk-limit" in box.run(f"cat {SETTINGS}")

    box.run("systemctl stop signalbox; dpkg -i /signalbox.deb")
    assert (box.unit("ActiveState"), box.unit("Result")) == ("inactive", "success")

    box.run("systemctl start signalbox; dpkg --purge signalbox")
    box.run("pgrep --uid signalbox", expect=1)
    assert box.run("find /etc /lib/systemd -name 'signalbox*'") == ""
    box.run("dpkg -i /signalbox.deb; systemctl start signalbox")
    assert box.stored()["auth"] == 1


def test_a_site_works_within_the_sandbox(container):
    """It joins by TLS, renews its key, listens on port 514, and follows a file."""
    box = container
    root = "SIGNALBOX_URL=https://localhost:7400 SIGNALBOX_TLS_CA=/root/ca.pem"
    root += " SIGNALBOX_TOKEN=$(cat /root/data/admin.token) signalbox"
    box.run(
        f"""
        cd /root
        signalbox cert ca
        signalbox cert node root --hosts localhost
        systemd-run --service-type notify --same-dir signalbox serve --data data \\
            --listen 127.0.0.1:7400 --tls-cert root.pem --tls-key root.key \\
            --tls-ca ca.pem --tls-ca-key ca.key
        {root} principal create sensor
        {root} topic create net --publishers sensor
        {root} topic create app --publishers sensor
        {root} join-token create shops --lifetime 15s > shops.token
        install -m 640 -g signalbox shops.token /etc/signalbox/
        echo one > /var/log/app.log
        chown root:adm /var/log/app.log
        chmod 640 /var/log/app.log
        mkdir /etc/systemd/system/signalbox.service.d
        printf '[Service]\\nSupplementaryGroups=adm\\n' > /etc/systemd/system/signalbox.service.d/adm.conf
        printf '%s\\n' 'name: shop' 'parent: https://localhost:7400' 'pin: [net, app]' \\
            'token-file: /etc/signalbox/shops.token' 'file-allow: /var/log' \\
            'syslog: ["udp://127.0.0.1:514/net?principal=sensor"]' >> {SETTINGS}
        systemctl daemon-reload
        systemctl start signalbox
        {root} source create app file:/var/log/app.log --path app --home shop --publisher sensor
        """
    )
    credentials = box.folder / "var/lib/signalbox/credentials.json"
    first = credentials.read_text()
    wait_for(lambda: box.stored().get("app") == 1 and "net" in box.stored(), box.journal)
    box.run("echo '<13>a message' > /dev/udp/127.0.0.1/514")
    box.run("mv /var/log/app.log{,.1}; echo two > /var/log/app.log")
    wait_for(lambda: (box.stored()["app"], box.stored()["net"]) == (2, 1), box.journal)

    wait_for(lambda: credentials.read_text() != first, "a renewal")
    box.run("systemctl restart signalbox")
    wait_for(lambda: box.status()["links"][0]["connected"], box.journal)


def test_the_manuals_overrides_let_a_source_read_hidden_logs(container):
    box = container
    folders = ["/var/log/pods", "/home/ann/logs", "/tmp/logs"]
    box.run(
        f"""
        mkdir -p {" ".join(folders)} /etc/systemd/system/signalbox.service.d
        chmod 700 /var/log/pods
        printf '%s\\n' '[Service]' AmbientCapabilities=CAP_DAC_READ_SEARCH \\
            CapabilityBoundingSet=CAP_DAC_READ_SEARCH ProtectHome=tmpfs \\
            BindReadOnlyPaths=/home/ann/logs BindReadOnlyPaths=/tmp/logs \\
            > /etc/systemd/system/signalbox.service.d/logs.conf
        echo 'file-allow: {",".join(folders)}' >> {SETTINGS}
        systemctl daemon-reload
        systemctl start signalbox
        {CLIENT} principal create sensor
        {CLIENT} topic create app --publishers sensor
        """
    )
    for n, folder in enumerate(folders):
        box.run(f"echo line {n} > {folder}/a.log")
        box.run(f"{CLIENT} source create s{n} file:{folder}/a.log --path app --publisher sensor")
    wait_for(lambda: box.stored()["app"] == len(folders), box.journal)


def test_tls_files_are_read_again_on_a_reload(container):
    box = container
    install = "signalbox cert ca; signalbox cert node root --hosts localhost;"
    install += " install -m 640 -g signalbox root.pem root.key ca.pem /etc/signalbox/"
    box.run(f"cd $(mktemp -d); {install}")
    for setting, file in {"cert": "root.pem", "key": "root.key", "ca": "ca.pem"}.items():
        box.run(f"echo 'tls-{setting}: /etc/signalbox/{file}' >> {SETTINGS}")
    box.run("systemctl start signalbox")
    client = "SIGNALBOX_TOKEN=$(cat /var/lib/signalbox/admin.token) signalbox status"
    client += " --url https://localhost:7420 --tls-ca /etc/signalbox/ca.pem"
    box.run(client)

    box.run(f"cd $(mktemp -d); {install}; systemctl reload signalbox")
    wait_for(lambda: box.run(client, expect=None), "the new certificate")
