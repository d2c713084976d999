"""The plots of a calibration's errors and of the tracker's, as SVG."""

from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
import numpy as np

from ...protocol.records import Array

if TYPE_CHECKING:
    from ...viewsphere.rig.calibration import Fit

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parents[1] / "pages"), autoescape=True
)
_CALIBRATION_WIDTH = 640
_MOST_PLOTTED, _PANEL_SIZE = 2000, (900, 180)


def calibration_plot(fit: "Fit", summary: str) -> str:
    """Each point where it was marked, with its error drawn larger."""
    width, height = fit.calibration.size
    scale = _CALIBRATION_WIDTH / width
    times = float(f"{12 / scale / max(fit.calibration.rms_px, 0.01):.1g}")
    marks = fit.pixels * scale
    ends = marks + fit.errors_px * scale * np.where(fit.kept, times, 1)[:, None]
    points = zip(marks.round(1).tolist(), ends.round(1).tolist(), fit.kept.tolist(), strict=True)
    return _TEMPLATES.get_template("calibration_plot.xml").render(
        width=_CALIBRATION_WIDTH,
        height=round(height * scale),
        points=points,
        times=f"{times:g}",
        summary=summary,
    )


def tracking_plot(times_s: Array, tracked: Array, measured: Array, summary: str, detail: str) -> str:
    (width, height), shown = _PANEL_SIZE, slice(None, None, -(-len(times_s) // _MOST_PLOTTED))
    length_s = max(times_s[-1] - times_s[0], 1e-3)
    across = (times_s[shown] - times_s[0]) / length_s * width

    def panel(title: str, reach_deg: int, *curves: tuple[str, Array]) -> dict[str, object]:
        lines = []
        for kind, angles_deg in curves:
            down = height / 2 * (1 - np.clip(angles_deg[shown] / reach_deg, -1.05, 1.05))
            lines.append((kind, " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, down, strict=True))))
        return {"title": title, "reach": reach_deg, "lines": lines}

    panels = [
        panel("Yaw", 90, ("sensor", measured[:, 0]), ("yaw", tracked[:, 0])),
        panel("Tilt", 45, ("sensor", measured[:, 1]), ("tilt", tracked[:, 1])),
        panel("Error", 20, *zip(("yaw", "tilt"), (tracked - measured).T, strict=True)),
    ]
    facts = {"summary": summary, "detail": detail, "start_s": times_s[0], "length_s": length_s}
    return _TEMPLATES.get_template("track_errors.xml").render(
        width=width, height=height, panels=panels, **facts
    )
