"""The example in CONTRIBUTING.md is the file that a unit test builds."""

from pathlib import Path

TOP = Path(__file__).resolve().parents[2]


def test_the_example_output_is_the_tested_one():
    example = (TOP / "tests/unit/output/null.c").read_text()
    assert f"```c\n{example}```" in (TOP / "CONTRIBUTING.md").read_text()
