"""The manual's references are current, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import program

TOP = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("page", ["commands", "settings", "metrics", "services"])
def test_a_reference_is_what_its_source_gives(page):
    command = [program(), "reference", page]
    if page == "services":
        command = [sys.executable, TOP / "packaging/describe_services.py"]
    made = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    committed = (TOP / f"docs/reference/{page}.md").read_text()
    assert committed.splitlines() == made.splitlines(), "run ./dev reference"


def test_the_platform_contract_is_what_the_list_of_operations_gives():
    command = [sys.executable, TOP / "packaging/platform_wsdl.py"]
    made = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    committed = (TOP / "wsdl/platform.wsdl").read_text()
    assert committed.splitlines() == made.splitlines(), "run ./dev reference"


def test_the_schema_of_the_entities_is_what_the_tables_of_fields_give():
    command = [program(), "reference", "schema"]
    made = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    committed = (TOP / "schemas/entities.xsd").read_text()
    assert committed.splitlines() == made.splitlines(), "run ./dev reference"


def test_the_list_of_operations_knows_each_request_that_has_a_stamp_or_a_discard():
    """The node would ignore an IfStamp or a Discard that the row of its type leaves out."""
    schemas = [ElementTree.parse(TOP / f"schemas/{name}.xsd") for name in ("platform", "entities")]
    types = {f"sb:{t.get('name')}": t for each in schemas for t in each.iterfind("{*}complexType")}

    def elements(name):
        own = {each.get("name") for each in types[name].iterfind(".//{*}element")}
        bases = types[name].iterfind(".//{*}extension")
        return own.union(*(elements(base.get("base")) for base in bases))

    listing = (TOP / "src/wire/operation_list.h").read_text()
    rows = re.findall(r'(?m)^SB_REQUEST\((\w+),\s+"[^"]*",\s+(\w+),\s+(\w+)\)', listing)
    assert len(rows) == listing.count("\nSB_REQUEST(") > 0
    for name, stamp, discard in rows:
        found = elements(f"sb:{name}")
        assert (stamp != "NONE", discard != "NONE") == (
            "IfStamp" in found,
            "Discard" in found,
        ), name


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in [*TOP.glob("*.md"), *TOP.glob("docs/**/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_readme_links_every_page():
    pages = {str(page.relative_to(TOP)) for page in TOP.glob("docs/**/*.md")}
    assert pages and pages - set(re.findall(r"\]\(([^)#]*)", prose(TOP / "README.md"))) == set()


def test_the_runbook_covers_every_example_alert():
    alerts = re.findall(r"alert: (\w+)", (TOP / "examples/prometheus/alerts.yaml").read_text())
    runbook = (TOP / "docs/guides/operations/runbook.md").read_text()
    assert alerts and [alert for alert in alerts if f"`{alert}`" not in runbook] == []
