"""Holds the package to its layout: who may import whom, and what gets installed."""

import ast
import re
import subprocess
import sys
import tomllib
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import onscreen
from onscreen.app.cli import main

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "app": {"actors", "naming", "viewsphere", "vision", "dialogue", "drivers", "store", "protocol"},
    "actors": {"naming", "viewsphere", "vision", "dialogue", "drivers", "store", "protocol"},
    "naming": {"vision", "dialogue", "protocol"},
    "viewsphere": {"vision", "protocol"},
    "vision": {"protocol"},
    "dialogue": {"protocol"},
    "drivers": {"protocol"},
    "store": {"protocol"},
    "protocol": set(),
}
ONLY_IN = {"ray": "actors", "zmq": "protocol", "pickle": None}


def package_of(path):
    return ".".join(("onscreen", *path.parent.relative_to(ROOT).parts))


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package_of(path))
            yield from ([*module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_imports_only_the_floors_below(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for top, *rest in imports_of(path):
            assert ONLY_IN.get(top, folder) == folder, f"{path} imports {top}"
            if top == "onscreen":
                assert rest[0] in MAY_IMPORT[folder] | {folder}, f"{path} imports {rest[0]}"


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {package_of(path) for folder in MAY_IMPORT for path in (ROOT / folder).rglob("*.py")}
    assert set(listed) == found | {"onscreen"}


def test_importing_and_asking_for_help_load_nothing_heavy():
    program = (
        "import sys, onscreen.app.cli; onscreen.app.cli.build_parser().format_help();"
        "print(*{'ray', 'cv2', 'numpy', 'av', 'zmq'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""


def test_the_public_names_all_load():
    assert all(callable(getattr(onscreen, name)) for name in dir(onscreen))


def test_every_command_shows_an_example(capsys):
    for path in (ROOT / "app/commands").glob("[a-z]*.py"):
        with pytest.raises(SystemExit, match="0"):
            main([path.stem, "--help"])
        assert f"  onscreen {path.stem}" in capsys.readouterr().out.partition("\n\n")[2]


def test_no_two_public_classes_share_a_name():
    trees = (
        ast.parse(path.read_text(encoding="utf-8"))
        for folder in MAY_IMPORT
        for path in (ROOT / folder).rglob("*.py")
    )
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []


def test_sql_stays_in_the_store():
    for path in (path for folder in MAY_IMPORT.keys() - {"store"} for path in (ROOT / folder).rglob("*.py")):
        assert not re.search(r"\b(SELECT|UPDATE|DELETE FROM|PRAGMA) ", path.read_text(encoding="utf-8")), path
