"""Each defence in the threat model names tests, and they exist."""

import re
from pathlib import Path

TOP = Path(__file__).parents[2]


def test_every_defence_names_tests_that_exist():
    page = (TOP / "docs/internals/security.md").read_text()
    tables = re.findall(r"(?m)^\| Tries to .*\n.*\n((?:\|.*\n)+)", page)
    rows = "".join(tables).splitlines()
    assert len(rows) > 20
    for row in rows:
        for group in row.split("|")[3].split(";"):
            file, *names = re.findall(r"`([\w.]+)`", group)
            folder, prefix = (
                ("unit", "void ") if file.endswith(".c") else ("scenarios", "def test_")
            )
            source = next((TOP / "tests" / folder).rglob(file)).read_text()
            assert names and all(f"{prefix}{name}(" in source for name in names), row
