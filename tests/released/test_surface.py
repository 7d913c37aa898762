"""Only additions pass: to the C ABI, to the API description, and to the command."""

import platform
import re
import shutil
import subprocess

import abi
import baseline
import pytest
from command import BUILD, ROOT
from generator import parse
from surface import api_facts


def test_all_that_was_released_is_still_offered():
    assert sorted(baseline.released_facts() - baseline.current_facts()) == []


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        ("    tenant   string   Only", "    owner    string   Only", True),
        ("    argv        [string]!", "    argv        string!", True),
        (
            "    cwd         string ",
            "    shell       string  A shell.\n    cwd         string ",
            True,
        ),
        ("    writable   bool ", "    writable   bool! ", True),
        ("    stdout   Standard output.\n", "", True),
        ("op Sandbox.destroy\n", "op Sandbox.destroy\n    now   bool   At once.\n", True),
        ("Standard error.\n", "Standard error.\n    third   Another.\n", False),
        ("may change it.\n", "may change it.\n    fast   bool   Another.\n", False),
    ],
)
def test_a_change_to_the_description_is_judged(tmp_path, old, new, breaks):
    folder = shutil.copytree(ROOT / "bindings" / "api", tmp_path / "api")
    before = set(api_facts(parse.read(folder)))
    text = (folder / "sandbox.api").read_text()
    assert old in text
    (folder / "sandbox.api").write_text(text.replace(old, new))
    assert bool(before - set(api_facts(parse.read(folder)))) == breaks


def test_the_library_has_a_soname_and_only_versioned_symbols():
    assert "[libmoorage.so.1]" in subprocess.check_output(
        ["readelf", "-d", baseline.LIBRARY], text=True
    )
    versions = baseline.symbol_versions()
    assert versions["moor_client_open"] == "MOORAGE_0.1.0"
    assert [name for name in versions if not name.startswith("moor_") or not versions[name]] == []


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the ABI baseline is for x86-64")
def test_the_abi_has_only_grown():
    released, current = baseline.ABI.read_text(), abi.describe(baseline.LIBRARY)
    assert abi.breaks(released, current) == ""

    # It notices a function that has gone and a field that has moved, but not a new last field.
    assert "moor_sandbox_eggs" in abi.breaks(
        released.replace("sandbox_exec", "sandbox_eggs"), current
    )
    assert "offset changed" in abi.breaks(
        released.replace("in-bits='192'>", "in-bits='200'>"), current
    )
    last = r"<data-member[^>]*>\s*<var-decl name='writable'.*?</data-member>"
    shorter = re.sub(
        f"(class-decl name='moor_mount' .*?){last}", r"\1", released, count=1, flags=re.DOTALL
    )
    assert shorter != released and abi.breaks(shorter, current) == ""
    assert "deletion" in abi.breaks(released, shorter)


def test_the_manual_page_has_every_command():
    page = (BUILD / "moorage.1").read_text().replace("\\-", "-")
    for fact in baseline.current_facts():
        if fact.startswith("moorage ") and " needs " in fact:
            assert f".SS \\&\\fB{fact[8:].partition(' needs ')[0]}\\fR" in page
