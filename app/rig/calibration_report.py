"""A fit as JSON, as a plot and in words."""

import logging
import sys
from argparse import Namespace

import numpy as np

from ...protocol.errors import InputError
from ...protocol.whole_file import save_whole
from ...store.calibrations import calibration_json
from ...viewsphere.rig.calibrating import Fit
from .plots import calibration_plot

log = logging.getLogger(__name__)

_WEAK_DOUBT = 0.015


def summary(fit: Fit) -> str:
    words = (
        f"Focal length {fit.calibration.focal_px:.1f} px (±{fit.focal_doubt:.1%}), "
        f"error {fit.calibration.rms_px:.2f} px RMS, {fit.kept.sum()} points"
    )
    return words + (f", {(~fit.kept).sum()} left out" if not fit.kept.all() else "")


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
        try:
            save_whole(args.out, content, ", so the calibration went to standard output")
        except InputError:  # The marks of a live calibration are in no file.
            sys.stdout.write(content.decode())
            raise
        log.info("Saved %s", args.out)
    else:
        sys.stdout.write(content.decode())
    if path := args.plot or (args.out and args.out.with_name(f"{args.out.stem}-errors.svg")):
        save_whole(path, calibration_plot(fit, summary(fit)).encode())
        log.info("Plot: %s", path)
