"""Calibration points from a table, and their fit as JSON, as a plot and in words."""

import logging
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np

from ...dialogue.files import decode, read_bytes, tidy
from ...protocol.errors import InputError
from ...protocol.records import Array
from ...protocol.whole_file import save_whole
from ...store.calibrations import calibration_json
from ...viewsphere.rig.calibration import Fit
from ..sheets import number, read_rows
from .plots import calibration_plot

log = logging.getLogger(__name__)

_WEAK_DOUBT = 0.015

_COLUMNS = ("x", "y", "z", "u", "v")
_LARGEST = 1e9


def summary(fit: Fit) -> str:
    words = (
        f"Focal length {fit.calibration.focal_px:.1f} px (±{fit.focal_doubt:.1%}), "
        f"error {fit.calibration.rms_px:.2f} px RMS, {fit.kept.sum()} points"
    )
    return words + (f", {(~fit.kept).sum()} left out" if not fit.kept.all() else "")


def weakness(fit: Fit) -> str:
    weak = fit.focal_doubt > _WEAK_DOUBT
    return "The focal length is weakly fixed: add points nearer and farther." if weak else ""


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
    if warning := weakness(fit):
        log.warning("%s", warning)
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


def read_points(path: Path, size: tuple[int, int]) -> list[tuple[Array, Array]]:
    """The points and pixels of each `view`."""
    lines = tidy(decode(path, read_bytes(path))).split("\n")
    first = next(line for line in lines if line.strip())
    # Calibration programs write numbers between spaces, with no header.
    delimiter = next((mark for mark in "\t;," if mark in first), None)
    if delimiter is None:
        lines = ["\t".join(line.split()) for line in lines]
    header = [] if any(map(str.isalpha, first.lower().replace("e", ""))) else [_COLUMNS]
    lines = [*map((delimiter or "\t").join, header), *lines]
    views: dict[str, list[list[float]]] = {}
    for row, (*cells, view) in read_rows(path, lines, _COLUMNS, ["view"]):
        line = row - len(header)
        numbers = [number(path, line, column, cell) for column, cell in zip(_COLUMNS, cells, strict=True)]
        if max(map(abs, numbers)) >= _LARGEST:
            raise InputError(path, f"line {line} has a number that is too large")
        views.setdefault(view.strip(), []).append(numbers)
    if not views:
        raise InputError(path, "lists no points")
    tables = [np.array(view) for view in views.values()]
    pixels = np.vstack(tables)[:, 3:]
    if ((pixels < -1) | (pixels > size)).any(axis=1).mean() > 0.3:
        log.warning("%s has many points outside a picture of %dx%d: check `--size`.", path, *size)
    return [(view[:, :3], view[:, 3:]) for view in tables]
