"""docs/architecture.md has every file, and its packages are in the direction of every import."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
ORDER = re.findall(r"^\| `(\w+)", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
ENTRY_POINTS = {"__init__.py", "__main__.py"}


def imported(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("birdsurvey"):
            names = (f"{node.module}.{alias.name}".split(".")[1] for alias in node.names)
            yield from (name for name in names if name in ORDER)


def test_a_package_imports_only_those_below_it():
    files = {
        file.relative_to(ROOT / "birdsurvey"): file for file in ROOT.glob("birdsurvey/**/*.py")
    }
    upward = [
        (name.as_posix(), other)
        for name, file in files.items()
        if name.as_posix() not in ENTRY_POINTS
        for other in imported(file)
        if ORDER.index(other) < ORDER.index(name.parts[0].removesuffix(".py"))
    ]
    assert len(files) > 100
    assert upward == []


def test_the_list_of_files_has_every_module_once():
    text = (ROOT / "docs/architecture.md").read_text()
    listed = [
        f"{folder}{name}.py"
        for folder, names in re.findall(r"^- `([\w/]+)`:(.*(?:\n  .*)*)", text, re.MULTILINE)
        for name in re.findall(r"`(\w+)`", names)
    ]
    modules = [
        file.relative_to(ROOT / "birdsurvey").as_posix()
        for file in ROOT.glob("birdsurvey/*/**/*.py")
        if file.name not in ENTRY_POINTS
    ]
    assert sorted(set(modules) ^ set(listed)) == [], "in the code or in the list, but not in both"
    assert len(listed) == len(modules)
