"""Jobs without end, and actors that die."""

import time
from collections import Counter

import psutil
import pytest
from processes import actors_called, wait_until
from toy_stages import CHAIN, ENDLESS, SETTINGS, Ask, EndlessSettings, Tick, Watch, span_job

from onscreen.actors.engines.opening import open_engine, open_pipeline
from onscreen.actors.engines.pipeline import Restart
from onscreen.protocol.messages import Failure, Progress, SpanAnalysis

OWN_SETTINGS = EndlessSettings(detector_path="", embedder_path=None, text="tick")


def kill(stage):
    wait_until(lambda: actors_called(stage, psutil.Process().children(recursive=True)), stage)[0].kill()


def next_of(pipeline, kind, span=None):
    def find():
        while (message := pipeline.receive(0)) is not None:
            if isinstance(message, kind) and span in (None, getattr(message, "span", None)):
                return message
        return None

    return wait_until(find, kind.__name__)


def remembered(pipeline):
    pipeline.tell(Ask())
    return next_of(pipeline, Ask).spans


@pytest.mark.parametrize("kind", ["inline", "ray"])
def test_endless_jobs_run_side_by_side_until_they_are_ended(kind):
    with open_pipeline(kind, ENDLESS, OWN_SETTINGS) as pipeline:
        assert pipeline.receive(0.01) is None
        for span in ("a", "bug", "b", "c", "d"):
            pipeline.submit(Watch(span=span))
        assert "ZeroDivisionError" in next_of(pipeline, Failure, "bug").cause
        assert [next_of(pipeline, Tick, span).text for span in "cab"] == ["tick"] * 3
        assert not pipeline.has_room()
        pipeline.cancel("a")
        next_of(pipeline, Tick, "d")
        wait_until(lambda: remembered(pipeline) == ["b", "c", "d"], "the last stage to forget")
        closing_s = time.monotonic()
    assert time.monotonic() - closing_s < 30


def test_a_restart_names_its_stage_and_only_the_spans_that_it_cost():
    with open_pipeline("ray", ENDLESS, OWN_SETTINGS) as pipeline:
        spans = {"a", "b", "c"}
        fresh = spans
        for stage, cost in (("Ticker", 1), ("Relay", 3), ("Listener", 3), (None, 0)):
            for span in fresh:
                pipeline.submit(Watch(span=span))
            wait_until(lambda spans=spans: set(remembered(pipeline)) == spans, "every span to flow")
            if stage:
                kill(stage)
                restart = next_of(pipeline, Restart)
                assert (restart.stage, len(restart.lost), restart.last) == (stage, cost, stage == "Listener")
                fresh = {f"{span}+" for span in restart.lost}
                spans = spans - set(restart.lost) | fresh


@pytest.fixture(scope="module")
def engine():
    with open_engine("ray", SETTINGS, CHAIN) as engine:
        yield engine


def test_killed_actors_cost_no_report_and_repeat_none(engine, caplog):
    jobs = [span_job(str(index), runs=60) for index in range(8)]
    victims = {20: "Source", 170: "Shard", 320: "Gatherer"}
    seconds, ends = Counter(), []
    for count, report in enumerate(engine.analyse(jobs)):
        if count in victims:
            kill(victims[count])
        if isinstance(report, Progress):
            seconds[report.span] += report.seconds
        else:
            ends.append((report.span, report.stretch.frame_times_s.tolist()))
    assert seconds == {job.span: 60 for job in jobs}
    with open_engine("inline", SETTINGS, CHAIN) as inline:
        *_, expected = inline.analyse(jobs[:1])
    assert sorted(ends) == [(job.span, expected.stretch.frame_times_s.tolist()) for job in jobs]
    assert "Shard died and is replaced" in caplog.text


def test_a_span_that_always_kills_its_actor_fails_alone(engine):
    jobs = [span_job("before", runs=200), span_job("deadly", "crash"), span_job("after", runs=200)]
    ends = {report.span: report for report in engine.analyse(jobs)}
    assert "its Shard died at every attempt" in ends.pop("deadly").cause
    assert [type(end) for end in ends.values()] == [SpanAnalysis] * 2


def test_a_span_that_always_kills_its_worker_process_fails_alone():
    jobs = [span_job("before", runs=200), span_job("deadly", "crash"), span_job("after", runs=200)]
    with open_engine("processes", SETTINGS, CHAIN) as engine:
        reports = list(engine.analyse(jobs))
    assert sum(isinstance(report, Progress) and report.span == "deadly" for report in reports) == 5
    ends = {report.span: report for report in reports}
    assert "its worker process died at every attempt" in ends.pop("deadly").cause
    assert [type(end) for end in ends.values()] == [SpanAnalysis] * 2
