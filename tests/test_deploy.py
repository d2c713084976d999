"""The files of deploy/ must keep up with the commands and the versions that they name."""

import platform
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import onscreen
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
    (ray,) = (Requirement(each) for each in PROJECT["dependencies"] if each.startswith("ray>"))
    assert Requirement(re.search(r'"(ray\[.*?)"', text_of("Dockerfile"))[1]).specifier == ray.specifier
    assert re.search(r'rayVersion: "(.*)"', text_of("rayjob.yaml"))[1] in ray.specifier
    for name in ("Dockerfile", "compose.yaml", "rayjob.yaml"):
        assert set(re.findall(r"onscreen:(\d\S*)", text_of(name))) == {PROJECT["version"]}


def test_a_node_can_tell_its_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"onscreen {PROJECT['version']}\n"


@pytest.mark.parametrize(
    ("python", "system", "machine", "release", "lack", "has_ray"),
    [
        ((3, 11), "Linux", "x86_64", ("glibc", "2.36"), None, True),
        ((3, 14), "Windows", "AMD64", ("", ""), None, True),
        ((3, 14), "Windows", "ARM64", ("", ""), None, False),
        ((3, 14), "Darwin", "arm64", ("15.1",), None, True),
        ((3, 13), "Darwin", "x86_64", ("14.0",), None, False),
        ((3, 14), "Darwin", "x86_64", ("14.0",), "3.13 on an Intel Mac", False),
        ((3, 12), "Darwin", "arm64", ("13.6",), "macOS 14", True),
        ((3, 12), "Linux", "x86_64", ("musl", "1.2"), "glibc", True),
        ((3, 15), "Linux", "x86_64", ("glibc", "2.36"), "Python 3.11 to 3.14, and this is 3.15", True),
    ],
)
def test_each_platform_installs_or_is_told_why_not(
    monkeypatch, python, system, machine, release, lack, has_ray
):
    why_unsupported = runpy.run_path(str(ROOT / "deploy/platforms.py"))["why_unsupported"]
    with monkeypatch.context() as pretend:
        pretend.setattr(sys, "version_info", python)
        for name, answer in {
            "system": system,
            "machine": machine,
            "libc_ver": release,
            "mac_ver": release,
        }.items():
            pretend.setattr(platform, name, lambda answer=answer: answer)
        cause = why_unsupported()
    assert lack in cause if lack else cause is None
    (ray,) = (Requirement(each) for each in PROJECT["dependencies"] if each.startswith("ray>"))
    sys_platform = {"Windows": "win32"}.get(system, system.lower())
    assert ray.marker.evaluate({"sys_platform": sys_platform, "platform_machine": machine}) == has_ray


def test_importing_changes_no_setting_of_ray():
    program = (
        "import os, onscreen; onscreen.name, onscreen.Live; print(*(n for n in os.environ if 'RAY' in n))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], env={}, text=True).strip() == ""


def test_without_ray_the_inline_engine_serves(demo_scene, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("onscreen.actors.engines.opening.find_spec", lambda _: None)
    assert main(["name", str(demo_scene.video), "--engine", "ray", "--out", str(tmp_path)]) == 2
    assert "Ray is not installed" in capsys.readouterr().err
    with onscreen.Live(demo_scene.video, speed=100) as live:
        assert any(event.kind == "faces" for event in live)
