"""Render a short scene with subtitles, a script and a lower third, and name its cast.

Example:
  onscreen demo
"""

import argparse
import logging

from .. import options

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_options(parser, "out", "models", "engine")


def run(args: argparse.Namespace) -> None:
    from ...drivers.rendering.demo import DEMO_WITH_GUEST
    from ...drivers.rendering.scene import render_scene
    from ...store.results import check_writable
    from ..api import name

    check_writable(args.out / "demo")
    folder = args.out / "demo-scene"
    log.info("Rendering a scene, with subtitles and a script, in %s", folder)
    scene = render_scene(DEMO_WITH_GUEST, folder)
    result = name(
        scene.video.replace(scene.video.with_stem("demo")),
        subtitles=scene.subtitles,
        script=scene.script,
        out=args.out,
        models=args.models,
        engine=args.engine,
        progress=True,
    )
    print(result.summary())
    print(f"Report: {result.report}")
