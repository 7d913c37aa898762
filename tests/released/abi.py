"""The C ABI, as libabigail describes it.

Its own filters are not used: they keep private types, and overlook a field that has moved.
"""

import re
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from command import ROOT

KEPT_WHEN_OPAQUE = ("name", "is-struct", "visibility", "id")


def hide_handles(corpus: Element) -> None:
    """A struct whose members no public header shows is only a name."""
    headers = "".join(path.read_text() for path in (ROOT / "include").rglob("*.h"))
    shown = set(re.findall(r"struct (moor_\w+) \{", headers))
    for struct in corpus.iter("class-decl"):
        if struct.get("name") not in shown:
            attributes = {name: struct.attrib[name] for name in KEPT_WHEN_OPAQUE}
            struct.clear()
            struct.attrib.update(attributes, **{"is-declaration-only": "yes"})


def keep_reachable(corpus: Element) -> None:
    """The exported functions and the types that they lead to, whichever files those were in."""
    units = corpus.findall("abi-instr")
    types = {each.get("id"): each for unit in units for each in unit if each.get("id")}
    functions = [each for unit in units for each in unit if each.get("elf-symbol-id")]
    reached, pending = {}, list(functions)
    while pending:
        for name in {part.get("type-id") for part in pending.pop().iter()} - {None, *reached}:
            reached[name] = types[name]
            pending.append(types[name])
    for unit in units:
        corpus.remove(unit)
    unit = ElementTree.SubElement(corpus, "abi-instr", {**units[0].attrib, "path": "moorage.h"})
    unit.extend(reached[name] for name in sorted(reached, key=str))
    unit.extend(sorted(functions, key=lambda function: function.attrib["name"]))


def describe(library: Path) -> str:
    flags = (
        "--no-show-locs --no-corpus-path --no-comp-dir-path --no-elf-needed --type-id-style hash"
    )
    corpus = ElementTree.fromstring(subprocess.check_output(["abidw", *flags.split(), library]))
    hide_handles(corpus)
    keep_reachable(corpus)
    ElementTree.indent(corpus)
    return ElementTree.tostring(corpus, "unicode").replace('"', "'") + "\n"


def without_growth(new: str, old: str) -> str:
    """A public struct begins with its size, so what it gained at its end is no change."""
    corpus = ElementTree.fromstring(new)
    before = {s.get("name"): s for s in ElementTree.fromstring(old).iter("class-decl") if len(s)}
    for struct in corpus.iter("class-decl"):
        earlier = before.get(struct.get("name"))
        if earlier is not None and len(struct) > len(earlier):
            del struct[len(earlier) :]
            struct.set("size-in-bits", earlier.attrib["size-in-bits"])
    return ElementTree.tostring(corpus, "unicode").replace('"', "'") + "\n"


def breaks(old: str, new: str) -> str:
    """What abidiff has against it, or nothing."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "old").write_text(old)
        Path(folder, "new").write_text(without_growth(new, old))
        line = ["abidiff", "--no-added-syms", "--no-default-suppression", "old", "new"]
        done = subprocess.run(line, cwd=folder, capture_output=True, text=True)
    return f"exit {done.returncode}: {done.stdout}{done.stderr}" if done.returncode else ""
