"""A coordinator flat out, against workers that replay one recorded span. `cluster.py replay` runs it.

    python benchmarks/replay.py ADDRESS VIDEO [MODELS]

A coordinator with two real workers mostly sleeps, and pays for waking at each report. This measures what
a report costs when they pour in. It prints, for 10 and 100 episodes, its own CPU and the span's real
CPU, both in seconds per hour of video.
"""

import sys
import time
from pathlib import Path

from msgspec.structs import replace
from toy_stages import Recording

from onscreen.actors.engines.opening import open_engine
from onscreen.actors.engines.pipeline import Link
from onscreen.drivers.video import probe
from onscreen.protocol.messages import SpanAnalysis, SpanJob
from onscreen.store.checkpoints import Checkpoints
from onscreen.store.record_file import write_record
from onscreen.vision.models.finding import find_models

SPANS_PER_EPISODE = 5


def main(address: str, path: str, models: str | None = None) -> None:
    video, settings = probe(Path(path)), find_models(Path(models) if models else None).settings()
    job = SpanJob(span="recorded", video=video, start_s=None, end_s=None)
    with open_engine("inline", settings) as engine:
        for _ in range(2):  # The first loads the models.
            start_s = time.process_time()
            *progress, analysis = engine.analyse([job])
    work_s = time.process_time() - start_s
    write_record(Path("recording"), Recording(progress, analysis), 1)
    settings = replace(settings, detector_path="recording", embedder_path=None)
    with open_engine("ray", settings, (Link("toy_stages:Replayer"),), cluster=address) as engine:
        for episodes in (10, 100):
            spans, saved = episodes * SPANS_PER_EPISODE, Checkpoints(Path(f"replay{episodes}"), "replay")
            start_s = time.process_time()
            for report in engine.analyse(replace(job, span=str(number)) for number in range(spans)):
                if isinstance(report, SpanAnalysis):
                    saved[float(report.span), None] = report
            per_hour = 3600 / video.duration_s
            print(episodes, (time.process_time() - start_s) / spans * per_hour, work_s * per_hour)


if __name__ == "__main__":
    main(*sys.argv[1:])
