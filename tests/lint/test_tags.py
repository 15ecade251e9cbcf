"""A search for a shared type finds one definition."""

import collections
import re
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
DEFINITION = re.compile(r"\b(?:struct|union|enum)\s+(sb_\w+)\s*\{")


def test_no_tag_is_defined_twice():
    files = collections.defaultdict(list)
    for folder in "routing", "src":
        for path in (TOP / folder).rglob("*.[ch]"):
            for tag in DEFINITION.findall(path.read_text()):
                files[tag].append(str(path.relative_to(TOP)))
    assert "sb_entity" in files
    assert {tag: found for tag, found in files.items() if len(found) > 1} == {}
