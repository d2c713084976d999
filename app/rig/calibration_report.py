"""A fit as JSON, as a plot and in words."""

import logging
import sys
from argparse import Namespace
from pathlib import Path

import jinja2
import numpy as np

from ...protocol.whole_file import save_whole
from ...store.calibrations import calibration_json
from ...viewsphere.rig.calibrating import Fit

log = logging.getLogger(__name__)

_PAGES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parents[1] / "pages"), autoescape=True
)
_PLOT_WIDTH = 640
_WEAK_DOUBT = 0.015


def summary(fit: Fit) -> str:
    words = (
        f"Focal length {fit.calibration.focal_px:.1f} px (±{fit.focal_doubt:.1%}), "
        f"error {fit.calibration.rms_px:.2f} px RMS, {fit.kept.sum()} points"
    )
    return words + (f", {(~fit.kept).sum()} left out" if not fit.kept.all() else "")


def plot(fit: Fit) -> str:
    """SVG: each point where it was marked, with its error drawn larger."""
    width, height = fit.calibration.size
    scale = _PLOT_WIDTH / width
    times = float(f"{12 / scale / max(fit.calibration.rms_px, 0.01):.1g}")
    marks = fit.pixels * scale
    ends = marks + fit.errors_px * scale * np.where(fit.kept, times, 1)[:, None]
    points = zip(marks.round(1).tolist(), ends.round(1).tolist(), fit.kept.tolist(), strict=True)
    return _PAGES.get_template("calibration_plot.xml").render(
        width=_PLOT_WIDTH,
        height=round(height * scale),
        points=points,
        times=f"{times:g}",
        summary=summary(fit),
    )


def report(fit: Fit, args: Namespace) -> None:
    content = calibration_json(
        fit.calibration,
        focal_x_px=fit.calibration.focal_px * fit.calibration.aspect,
        focal_doubt=fit.focal_doubt,
        coplanar=fit.coplanar,
        points=int(fit.kept.sum()),
        left_out=(np.flatnonzero(~fit.kept) + 1).tolist(),
        max_px=float(np.linalg.norm(fit.errors_px[fit.kept], axis=1).max()),
    )
    log.info("%s.", summary(fit))
    if fit.focal_doubt > _WEAK_DOUBT:
        log.warning("The focal length is weakly fixed: add points nearer and farther.")
    if args.out:
        save_whole(args.out, content)
        log.info("Saved %s", args.out)
    else:
        sys.stdout.write(content.decode())
    if path := args.plot or (args.out and args.out.with_name(f"{args.out.stem}-errors.svg")):
        save_whole(path, plot(fit).encode())
        log.info("Plot: %s", path)
