"""The baselines of the last release. `ci/freeze` runs this file to move them forward."""

import re
import subprocess
import sys
from pathlib import Path

import abi
from command import BUILD, ROOT
from generator import parse
from surface import api_facts, command_facts

FACTS = Path(__file__).with_name("surface.txt")
ABI = Path(__file__).with_name("libmoorage.abi")
VERSIONS = ROOT / "cmake" / "libmoorage.map"
LIBRARY = BUILD / "libmoorage.so"
UNRELEASED = "MOORAGE_UNRELEASED"


def current_facts() -> set[str]:
    return {*api_facts(parse.read(ROOT / "bindings" / "api")), *command_facts(BUILD / "moorage")}


def released_facts() -> set[str]:
    return set(FACTS.read_text().splitlines())


def symbol_versions() -> dict[str, str]:
    listing = subprocess.check_output(["nm", "-D", "--defined-only", LIBRARY], text=True)
    return dict(re.findall(r" [TDRB] (\w+)(?:@@(\S+))?", listing))


def version_new_symbols(version: str) -> None:
    new = sorted(name for name, node in symbol_versions().items() if node == UNRELEASED)
    node = "".join([f"MOORAGE_{version} {{\n", *(f"    {name};\n" for name in new), "};\n\n"])
    text = VERSIONS.read_text()
    if new and f"MOORAGE_{version} " in text:
        sys.exit(f"{version} has been released: raise MOOR_VERSION first")
    VERSIONS.write_text(text.replace(UNRELEASED + " {", node * bool(new) + UNRELEASED + " {"))


if __name__ == "__main__":
    version_new_symbols(
        subprocess.check_output([BUILD / "moorage", "--version"], text=True).split()[1]
    )
    subprocess.run(["cmake", "--build", BUILD, "--target", "libmoorage.so"], check=True)
    FACTS.write_text("".join(f"{fact}\n" for fact in sorted(current_facts())))
    ABI.write_text(abi.describe(LIBRARY))
