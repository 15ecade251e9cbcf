"""Each command's flags: their help, their completion, and those of the last release."""

import re
import subprocess

import pytest


def flags_in(text):
    """The flags that a help text lists, and for each whether it takes a value."""
    return {name: bool(value) for name, value in re.findall(r"(?m)^  (--\S+)( \S)?", text)}


def commands_in(text):
    return [name.split() for name in re.findall(r"(?m)^  ([a-z][a-z-]*(?: [a-z]+)?) ", text)]


def test_each_command_keeps_the_flags_of_the_last_release(node, release):
    def released_help(*words):
        return subprocess.run([release, "help", *words], capture_output=True, text=True).stdout

    commands = [
        words for words in commands_in(released_help()) if words[0] not in ("serve", "check")
    ]
    assert len(commands) > 50
    for words in commands:
        released = flags_in(released_help(*words))
        assert "--json" in released
        assert released.items() <= flags_in(node.run("help", *words, quick=True).stdout).items()


def test_a_flag_belongs_to_its_command(node):
    assert "no flag --timeout" in node.run("topic", "create", "a", "--timeout=1s", expect=2).stderr
    assert "(default: 365d)" in node.run("help", "cert", "node").stdout
    assert "(default: 3650d)" in node.run("help", "cert", "ca").stdout
    assert "usage: signalbox topic list" in node.run("topic", "list", "--batch", "1", "-h").stdout


def test_a_command_that_calls_no_node_accepts_the_flags_of_a_wrapper(node, tmp_path):
    node.run("--url", "http://127.0.0.1:1", "--url", node.url, "cert", "ca", "--dir", tmp_path)
    assert (tmp_path / "ca.pem").exists()


@pytest.mark.parametrize(
    "words, offered",
    [
        ("topic cr", "create"),
        ("help dead", "dead-letters"),
        ("--tier auto topic cr", "create"),
        ("topic create a --ret", "--retention"),
        ("subscribe a b --on-full=s", "--on-full=skip"),
        ("subscribe a b --framing n", "newline"),
        ("node set a --log-level w", "warning"),
        ("serve --failover --log-format j", "json"),
        ("topic create a --fram", ""),
    ],
)
def test_completion_offers_what_the_command_takes(node, words, offered):
    assert node.run("complete", "--", *words.split()).stdout.split() == offered.split()
