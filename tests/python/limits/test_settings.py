"""docs/limits.md lists exactly the settings that the library reads."""

import re

from limits.page import ROOT

# These are the names of statuses.
NOT_SETTINGS = {"KEEL_TIMEOUT", "KEEL_UNKNOWN_STATUS"}


def test_the_page_and_the_source_name_the_same_settings():
    sources = [path for path in (ROOT / "src").rglob("*") if path.suffix in (".cpp", ".h")]
    read = {name for path in sources for name in re.findall(r'"(KEEL_\w+)"', path.read_text("utf-8"))}
    section = (ROOT / "docs/limits.md").read_text("utf-8").partition("\n## Settings")[2]
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE))
    assert set(re.findall(r"KEEL_\w+", first_cells)) == read - NOT_SETTINGS
