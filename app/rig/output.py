"""Samples, frames and statuses as the commands print them."""

import json
import logging
from typing import Any

from ...protocol.rig import RigStatus, Sample

log = logging.getLogger(__name__)


def print_json(**fields: Any) -> None:
    print(json.dumps(fields), flush=True)


def print_sample(sample: Sample) -> None:
    print_json(
        station=sample.station,
        position_cm=[round(value, 4) for value in sample.position_cm],
        quaternion=[round(value, 6) for value in sample.quaternion],
        time_s=round(sample.time_s, 4),
    )


def log_status(status: RigStatus) -> None:
    log.log(logging.INFO if status.working else logging.WARNING, "%s", status.detail)
