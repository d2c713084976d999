"""The files of deploy/ must keep up with the commands and the versions that they name."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

from onscreen.app.cli import build_parser, main

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def text_of(name):
    return (ROOT / "deploy" / name).read_text()


@pytest.mark.parametrize("name", ["compose.yaml", "rayjob.yaml", "onscreen-live.service"])
def test_its_command_is_one_that_exists(name):
    (words,) = re.findall(r"[ /]onscreen ((?:name|live) .*)", text_of(name))
    build_parser().parse_args(shlex.split(words))


def test_versions_are_those_of_the_package():
    (ray,) = (each.removeprefix("ray") for each in PROJECT["dependencies"] if each.startswith("ray>"))
    assert f"ray[default]{ray}" in text_of("Dockerfile")
    assert f'rayVersion: "{ray.removeprefix(">=").partition(",")[0]}.' in text_of("rayjob.yaml")
    for name in ("Dockerfile", "compose.yaml", "rayjob.yaml"):
        assert set(re.findall(r"onscreen:(\d\S*)", text_of(name))) == {PROJECT["version"]}


def test_a_node_can_tell_its_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"onscreen {PROJECT['version']}\n"
