"""Types the installed manual's walk-through into a shell, with other ports."""

import contextlib

from harness.terminal import Terminal, with_free_ports


def test_every_command_of_the_walkthrough_does_what_it_says(prefix, environment, tmp_path):
    manual = prefix / "share/doc/signalbox"
    (tmp_path / "tour").mkdir()
    environment["EXAMPLES"] = str(manual / "examples")
    terminal = Terminal(tmp_path / "tour", tmp_path / "screen", environment)
    with contextlib.closing(terminal):
        terminal.follow(
            with_free_ports((manual / "docs/getting-started/walkthrough.md").read_text())
        )
        assert terminal.text().count("] during the outage") == 1
        assert terminal.type("jobs -rp") == "TYPED\n"
        print(terminal.text())
