"""The manual's table of capabilities comes from the code. Run this file to rewrite it."""

import json
import re
import subprocess
import tempfile

from pages import ROOT

PAGE = ROOT / "docs" / "providers.md"
TABLE = re.compile(r"(?<=<!-- capabilities -->\n).*?(?=<!-- end -->)", re.DOTALL)


def table():
    with tempfile.TemporaryDirectory() as home:
        line = [ROOT / "build" / "dev" / "moorage", "providers", "--json"]
        output = subprocess.check_output(line, env={"MOORAGE_HOME": home})
    can = {row["name"]: row["capabilities"] for row in map(json.loads, output.splitlines())}
    rows = [["", *can], ["---"] * (len(can) + 1)]
    for name in dict.fromkeys(name for names in can.values() for name in names):
        rows.append([f"`{name}`", *("✓" if name in names else "" for names in can.values())])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def test_the_table_is_current():
    assert TABLE.search(PAGE.read_text())[0] == table(), f"run {__file__}"


if __name__ == "__main__":
    PAGE.write_text(TABLE.sub(table(), PAGE.read_text()))
