"""An archive's files have signed manifests, and `verify` needs only the public key to check them."""

import base64
import hashlib
import json
import os
import shutil
import subprocess

from harness import numbered, wait_for
from harness.evidence import manifests, public_key, verify


def files_of(folder):
    return sorted(folder.glob("*.zst"))


def write_files(node, count, *flags):
    """Subscribes archive:all, and has it finish so many files."""
    small = ["--rotate-size", "1KiB", "--batch", 1]
    node.run("subscribe", "auth", "archive:all", "--name", "sub", *small, *flags)
    add_files(node, count)
    return node.data / "archive/all"


def add_files(node, count):
    node.publish("auth", [os.urandom(1500).hex() for _ in range(count)])
    node.wait_for_subscription(queued=0)


def rewrite(path, change):
    path.chmod(0o600)
    path.write_bytes(change(path.read_bytes()))
    path.chmod(0o400)


def swap(a, b):
    a.rename(a.with_name("swapped"))
    b.rename(a)
    a.with_name("swapped").rename(b)


def test_verify_finds_every_kind_of_tampering(to, make_node, tmp_path):
    node = to.node
    archive = write_files(node, 5)
    sound = verify(node, archive)
    assert (sound["files"], sound["findings"]) == (5, [])
    (chain,) = sound["chains"]
    assert (chain["number"], chain["location"]) == (5, "archive:all")
    assert chain["sha256"] == hashlib.sha256(manifests(archive)[-1].read_bytes()).hexdigest()

    # A chain of the same node's, whose signatures are good.
    node.run("subscription", "set", "sub", "archive:other")
    add_files(node, 3)
    other = manifests(node.data / "archive/other")

    cases = [
        ("was changed after", lambda f, m: rewrite(f[1], lambda old: old[:-1] + b"\0\0")),
        ("was changed after", lambda f, m: swap(f[1], f[2])),
        ("was removed after", lambda f, m: f[4].unlink()),
        ("is in no sound manifest", lambda f, m: shutil.copy(f[0], f[0].with_name("forged.zst"))),
        ("is in no sound manifest", lambda f, m: m[4].unlink()),
        ("manifest 3 of key", lambda f, m: (f[2].unlink(), m[2].unlink())),
        ("manifests 1 to 2 of key", lambda f, m: [each.unlink() for each in f[:2] + m[:2]]),
        ("is out of order", lambda f, m: swap(m[1], m[2])),
        ("signature is wrong", lambda f, m: rewrite(m[4], lambda old: old.replace(b"T", b"t", 1))),
        ("signature is wrong", lambda f, m: rewrite(m[0], lambda old: b"")),
        ("from another chain", lambda f, m: shutil.copy(other[2], m[2])),
        ("no sound manifest", lambda f, m: [each.unlink() for each in f + m]),
    ]
    for number, (words, tamper) in enumerate(cases):
        copy = shutil.copytree(archive, tmp_path / f"copy{number}")
        tamper(files_of(copy), manifests(copy))
        assert words in " ".join(verify(node, copy, expect=1)["damage"]), number

    copy = shutil.copytree(archive, tmp_path / "cut")
    files_of(copy)[4].unlink()
    assert verify(node, copy, "--since", "2999-01-01")["deleted"] == 1
    assert verify(node, copy, "--until", "1h")["sound"]
    assert verify(node, copy, "--since", "1h", "--until", "2999-01-01", expect=1)["damage"]
    manifests(copy)[4].unlink()
    assert verify(node, copy)["chains"][0]["number"] == 4
    assert verify(node, copy, "--expect", chain["sha256"], expect=1)["damage"]
    assert verify(node, archive, "--expect", chain["sha256"])["sound"]

    strange = public_key(make_node())
    assert "which is not in" in verify(node, archive, key=strange, expect=1)["damage"][0]
    both = to.file("both.pem", strange.read_text() + public_key(node).read_text())
    assert verify(node, archive, key=both)["sound"]
    private = node.run("verify", archive, "--public-key", node.data / "signing.key", expect=1)
    assert "holds no Ed25519 public key" in private.stderr

    line, signature = manifests(archive)[0].read_bytes().splitlines(keepends=True)
    command = ["openssl", "pkeyutl", "-verify", "-pubin", "-inkey", public_key(node), "-rawin"]
    command += ["-in", to.file("line", line), "-sigfile", to.file("s", base64.b64decode(signature))]
    subprocess.run(command, check=True)
    digest = hashlib.sha256(files_of(archive)[0].read_bytes()).hexdigest()
    assert json.loads(line)["sha256"] == digest


def test_the_chain_survives_a_crash_at_each_step_of_finishing_a_file(to):
    node = to.node
    archive = write_files(node, 2)
    node.publish("auth", "open at the crash")
    node.wait_for_subscription(delivered=3)
    result = verify(node, archive)
    assert result["unverified"] == 1 and "is not verified" in result["findings"][0]["text"]
    node.restart(kill=True)
    wait_for(lambda: verify(node, archive)["files"] == 3, "the open file to be signed")

    for is_signed in True, False:
        node.publish("auth", "finished by the stop")
        node.wait_for_subscription(queued=0)
        announcement = archive / ".manifests" / manifests(archive)[0].parent.name
        announcement /= files_of(archive)[-1].name + ".announced"
        announced = announcement.read_bytes()
        node.stop()
        announcement.write_bytes(announced)
        files_of(archive)[-1].chmod(0o600)
        if not is_signed:
            manifests(archive)[-1].unlink()
        node.start()
        wait_for(lambda: not files_of(archive)[-1].stat().st_mode & 0o200, "it to be finished")
    add_files(node, 1)
    assert verify(node, archive)["files"] == len(manifests(archive)) == len(files_of(archive))
    assert not list(archive.glob(".manifests/*/*.announced"))


def test_an_added_file_is_never_excused_and_a_restart_does_not_sign_it(to):
    node = to.node
    archive = write_files(node, 1)
    node.publish("auth", "in the open file")
    node.wait_for_subscription(delivered=2)
    added = archive / "all-29990101T000000.000000Z.ndjson.zst"
    added.write_bytes(files_of(archive)[0].read_bytes())
    added.chmod(0o600)
    damage = [f"{added.name} is in no sound manifest"]
    assert verify(node, archive, expect=1)["damage"] == damage

    (announcement,) = archive.glob(".manifests/*/*.announced")
    shutil.copy(announcement, announcement.with_name(f"{added.name}.announced"))
    assert verify(node, archive, expect=1)["damage"] == damage

    node.restart(kill=True)
    add_files(node, 1)
    result = verify(node, archive, expect=1)
    assert (result["damage"], result["files"], result["unverified"]) == (damage, 3, 0)


def test_retention_deletes_the_oldest_files_and_verify_can_tell(to):
    node = to.node
    archive = write_files(node, 6)
    written = files_of(archive)
    node.run("subscribe", "auth/never", "archive:all", "--name", "keeper", "--retention", "1d")
    node.run("subscription", "set", "sub", "--retention", "1h", "--retention-size", "4KiB")
    for file, hours in zip(written, (25, 2)):
        os.utime(file, (0, file.stat().st_mtime - hours * 3600))
    wait_for(lambda: not written[0].exists(), "the longest retention to pass")
    assert files_of(archive) == written[1:]

    node.run("subscription", "delete", "keeper")
    wait_for(lambda: files_of(archive) == written[4:], "the size to be kept to")
    result = verify(node, archive)
    assert (result["files"], result["deleted"]) == (2, 4)
    written[4].unlink()
    assert written[4].name in verify(node, archive, expect=1)["damage"][0]


def test_archives_count_toward_the_disk_limit(make_node):
    node = make_node(disk_limit="8MiB")
    node.create_topic("auth")
    node.run("subscribe", "auth", "archive:all", "--name", "sub", "--rotate-size", "1MiB")

    def refusal():
        reply = node.publish("auth", [os.urandom(30000).hex() for _ in range(4)], expect=None)
        return reply.status != 202 and b"archives take" in reply.body

    def is_full():
        return refusal() and node.wait_for_subscription(queued=0) and refusal()

    wait_for(is_full, "the archive to fill the disk limit")
    assert sum(file.stat().st_size for file in files_of(node.data / "archive/all")) > 4 << 20
    assert node.log.count("archives take more than half of the node's disk limit") == 1
    node.run("subscription", "set", "sub", "--retention-size", "1MiB")
    wait_for(lambda: node.publish("auth", "again", expect=None).status == 202, "space")


def test_an_archive_of_the_last_release_is_kept_whole_and_signed(make_node, release):
    node = make_node(program=release)
    node.create_topic("auth")
    archive = write_files(node, 3)
    node.stop()
    before = {file: file.read_bytes() for file in files_of(archive)}
    for file in before:
        os.utime(file, (0, 0))

    node.program = None
    node.start()
    add_files(node, 1)
    result = verify(node, archive)
    assert result["files"] == 4 and len(result["findings"]) == 3
    assert {file: file.read_bytes() for file in before} == before


def test_a_large_archive_of_the_last_release_does_not_use_up_the_disk_limit(make_node, release):
    node = make_node(program=release, disk_limit="8MiB")
    node.create_topic("auth")
    archive = write_files(node, 3)
    node.stop()
    rewrite(files_of(archive)[0], lambda old: old * 8000)

    node.program = None
    old = files_of(archive)
    node.start()
    add_files(node, 1)
    node.restart()

    def grow():
        node.publish("auth", [os.urandom(30000).hex() for _ in range(4)], expect=None)
        node.wait_for_subscription(queued=0)
        return "archives take more than half" in node.log

    wait_for(grow, "new files to take half of the limit")
    assert sum(file.stat().st_size for file in files_of(archive) if file not in old) > 3 << 20


def test_a_node_of_the_last_release_gains_a_key_as_its_standby_is_upgraded(
    make_node, release, postgres
):
    old = make_node("--failover", program=release, database=postgres.create_database())
    old.create_topic("auth")
    write_files(old, 1)
    standby = make_node("--failover", database=old.database, start=False)
    standby.token = old.token
    standby.start()
    old.run("subscription", "pause", "sub")
    old.publish("auth", os.urandom(1500).hex())

    old.stop()
    wait_for(lambda: standby.request("GET", "/readyz").status == 200, "the takeover")
    standby.run("subscription", "resume", "sub")
    standby.wait_for_subscription(queued=0)
    assert verify(standby, standby.data / "archive/all")["files"] == 1
    key = (standby.data / "signing.key").read_text()
    assert key.strip() in postgres.sql("SELECT pem FROM sb_signing_key", old.database)


def test_the_key_is_in_a_backup_and_survives_a_failover(make_node, postgres, tmp_path):
    first = make_node(database=postgres.create_database())
    key = public_key(first).read_text()
    assert (first.data / "signing.key").stat().st_mode & 0o777 == 0o600
    first.arguments = ["--failover"]
    first.restart().create_topic("auth")
    first.run("subscribe", "auth", "archive:all", "--name", "sub", "--rotate-age", "1s")
    standby = make_node("--failover", database=first.database, start=False)
    standby.token = first.token
    standby.start()

    standby.run("backup", tmp_path / "backup", "--data", standby.data, "--database", first.database)
    standby.run("restore", tmp_path / "backup", "--data", tmp_path / "restored")
    assert standby.run("public-key", "--data", tmp_path / "restored").stdout == key

    first.stop()
    wait_for(lambda: standby.request("GET", "/readyz").status == 200, "the takeover")
    standby.publish("auth", numbered(1))
    wait_for(lambda: manifests(standby.data / "archive/all"), "a file to be signed")
    assert verify(standby, standby.data / "archive/all", key=first.folder / "public.pem")["sound"]
