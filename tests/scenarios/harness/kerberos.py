"""A real MIT KDC on loopback, for one realm."""

import os
import socket
import subprocess
from pathlib import Path

import pytest

from .waiting import PATIENCE, wait_for

REALM = "CORP.TEST"
CONFIGURATION = """
[libdefaults]
default_realm = {realm}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
rdns = false
udp_preference_limit = 1
[kdcdefaults]
kdc_listen = ""
kdc_tcp_listen = 127.0.0.1:{port}
[realms]
{realm} = {{
  kdc = 127.0.0.1:{port}
  database_name = {folder}/principals
  key_stash_file = {folder}/stash
}}
[dbmodules]
db_module_dir = {libraries}/krb5/plugins/kdb
[logging]
kdc = FILE:{folder}/log
"""


class Kdc:
    """While it runs, this process's GSSAPI asks it for tickets."""

    def __init__(self, folder):
        if not os.environ.get("SIGNALBOX_KERBEROS"):
            pytest.skip("SIGNALBOX_KERBEROS does not name an unpacked KDC; ./dev test sets it")
        self.folder, self.usr = folder, Path(os.environ["SIGNALBOX_KERBEROS"]) / "usr"
        (libraries,) = self.usr.glob("lib/*-linux-*")
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        file = folder / "krb5.conf"
        file.write_text(
            CONFIGURATION.format(realm=REALM, port=port, folder=folder, libraries=libraries)
        )
        self.environment = {"KRB5_CONFIG": str(file), "KRB5_KDC_PROFILE": str(file)}
        self.environment["LD_LIBRARY_PATH"] = str(libraries)
        self._run("kdb5_util", "create", "-s", "-P", "master")
        self.process = subprocess.Popen([self.usr / "sbin/krb5kdc", "-n"], env=self.environment)
        os.environ["KRB5_CONFIG"] = str(file)

        def is_ready():
            assert self.process.poll() is None, (folder / "log").read_text()
            return "commencing operation" in (folder / "log").read_text()

        wait_for(lambda: (folder / "log").exists() and is_ready(), "the KDC to start")

    def _run(self, program, *arguments, **options):
        command = [self.usr / "sbin" / program, *arguments]
        options.update(env=self.environment, capture_output=True, text=True, timeout=PATIENCE)
        done = subprocess.run(command, **options)
        assert done.returncode == 0, done.stderr

    def keytab(self, *principals, name=None):
        """Gives the principals new keys, and returns a file that has only those."""
        file = self.folder / f"{name or principals[0].replace('/', '-')}.keytab"
        file.unlink(missing_ok=True)
        commands = "".join(f"addprinc -randkey {p}\nktadd -k {file} {p}\n" for p in principals)
        self._run("kadmin.local", "-p", "admin", input=commands)
        return file

    def close(self):
        del os.environ["KRB5_CONFIG"]
        with self.process:
            self.process.kill()
