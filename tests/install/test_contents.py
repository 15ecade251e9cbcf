"""What is installed beside the program: the man page, completion, examples, and the unit."""

import json
import re
import shlex
import shutil

import pytest

# Installing it for a test could change how the machine starts.
needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="no systemd")


def test_the_man_page_is_clean_and_has_every_command_and_flag(prefix, shell):
    page = shell(f"zcat -f {prefix}/share/man/man1/signalbox.1* | groff -man -ww -Tutf8 -P-cbou")
    assert "warning:" not in page
    commands = re.findall(r"(?m)^  ([a-z].{32})", shell("signalbox --help"))
    assert len(commands) > 50
    for command in commands:
        assert f"\n   {command.strip()}" in page
    helps = shell("signalbox help subscribe; signalbox help serve")
    for flag in re.findall(r"(?m)^  --(\S+)", helps):
        assert re.search(rf"(?m)^ +(--)?{flag}\b", page), flag


@pytest.mark.parametrize(
    "words, offered",
    [
        ("subscri", "subscribe subscription"),
        ("help dead-letters d", "drop"),
        ("--url http : //a : 1 topic cr", "create"),
        ("--json topic create x --ret", "--retention"),
        ("topic create x --tier = d", "durable"),
        ("publish x --priority =", "low normal high"),
        ("serve --allow-plaintext --log-f", "--log-format"),
        ("serve --log-format ''", "text json"),
        ("serve --downl", ""),
        ("cert ca --ur", ""),
        ("publish auth ''", ""),
        ("nonsense ''", ""),
    ],
)
def test_bash_completes(prefix, shell, words, offered):
    line = f""". {prefix}/share/bash-completion/completions/signalbox
        COMP_WORDS=(signalbox {words}) COMP_CWORD={len(shlex.split(words))}
        $(complete -p signalbox | sed 's/.*-F //') && echo "${{COMPREPLY[*]}}" """
    assert shell(line) == offered + "\n"


def test_the_example_settings_are_valid(prefix, shell):
    examples = prefix / "share/doc/signalbox/examples/settings"
    for name in "signalbox", "root", "branch":
        shell(f"signalbox check --config {examples}/{name}.yaml")


def test_the_package_names_its_libraries_and_keeps_its_settings(package, shell):
    control = (package / "DEBIAN/control").read_text()
    assert re.search(r"Depends: .*libgsoap.*libssl.*adduser", control)
    assert f"Version: {shell('signalbox --version').split()[1]}\n" in control
    (settings,) = (package / "DEBIAN/conffiles").read_text().split()
    shell(f"signalbox check --config {package}{settings}")
    shell(f"cd {package} && md5sum --quiet --check DEBIAN/md5sums")
    unit = (package / "lib/systemd/system/signalbox.service").read_text()
    assert f"\nExecStart=/usr/bin/signalbox serve --config {settings}\n" in unit


def test_the_package_has_or_depends_on_each_program_that_its_unit_runs(package, shell):
    unit = (package / "lib/systemd/system/signalbox.service").read_text()
    depends = re.search(r"(?m)^Depends: (.*)", (package / "DEBIAN/control").read_text())[1]
    programs = set(re.findall(r"(?m)^Exec\w+=(\S+)", unit))
    assert "/usr/bin/signalbox" in programs
    for program in programs - {"/usr/bin/signalbox"}:
        assert shell(f"dpkg-query --search {program}").partition(":")[0] in depends.split(", ")


@needs_systemd
def test_systemd_finds_the_unit_sound_and_confined(package, shell, tmp_path):
    unit = (package / "lib/systemd/system/signalbox.service").read_text()
    (tmp_path / "signalbox.service").write_text(unit.replace("=/usr/bin/", f"={package}/usr/bin/"))
    assert shell("systemd-analyze verify --man=no ./signalbox.service") == ""
    report = shell("systemd-analyze security --offline=yes --threshold=20 --json=short ./*.service")
    passed = {check["name"] for check in json.loads(report) if check["set"]}
    assert {"User=/DynamicUser=", "NoNewPrivileges=", "ProtectSystem="} <= passed


@needs_systemd
def test_the_units_filter_allows_every_call_that_a_node_makes(package, shell, tmp_path):
    groups = {}
    for block in re.findall(r"(?m)^@.*\n(?: .*\n)+", shell("systemd-analyze syscall-filter 2>&1")):
        name, *members = re.findall(r"(?m)^ *([@\w-]+)$", block)
        groups[name] = members

    def calls(words):
        return set().union(*(calls(groups[w]) if w in groups else {w} for w in words))

    unit = (package / "lib/systemd/system/signalbox.service").read_text()
    allowed, denied = re.findall(r"SystemCallFilter=~?(.*)", unit)
    shell(
        """
        mkfifo output && signalbox cert ca && signalbox cert node root || exit
        strace -f -qq -o trace sh -c 'echo $$ >pid; exec "$@"' sh signalbox serve --data data \\
            --listen 127.0.0.1:0 --disk-limit 1GiB --tls-cert root.pem --tls-key root.key \\
            --syslog udp://127.0.0.1:0/auth >output 2>log &
        exec <output && read -r && trap 'kill $(<pid); wait' EXIT && set -e
        signalbox topic create auth
        signalbox subscribe auth archive:kept
        signalbox subscribe auth "https://localhost:${REPLY##*:}/" --name named
        echo one | signalbox publish auth
        echo two | signalbox publish auth --priority high
        signalbox subscription test named || true
        kill -HUP $(<pid)
        signalbox status"""
    )
    trace = (tmp_path / "trace").read_text()
    made = set(re.findall(r"(?m)^\d+ +(\w+)\(", trace))
    assert {"fdatasync", "connect", "bind"} <= made
    # SQLite gives its files away only when it runs as root, and the service does not.
    assert made - {"fchown"} <= calls(allowed.split()) - calls(denied.split())
    families = re.search(r"RestrictAddressFamilies=(.*)", unit)[1].split()
    assert set(re.findall(r"socket(?:pair)?\((AF_\w+)", trace)) <= set(families)
    # Only a receiver beyond loopback leads to this call, so the trace cannot have it.
    if b"getifaddrs" in (package / "usr/bin/signalbox").read_bytes():
        assert "AF_NETLINK" in families
    assert "PROT_WRITE|PROT_EXEC" not in trace
