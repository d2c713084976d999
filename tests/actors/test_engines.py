import os
import subprocess
import sys

import psutil
import pytest
from processes import title
from toy_stages import CHAIN, SETTINGS, span_job

from onscreen.actors.engines.opening import open_engine, open_pipeline
from onscreen.actors.engines.pipeline import HostedStage, Layout, Link
from onscreen.actors.file_pipeline import Engine
from onscreen.protocol.messages import Failure, Progress, SpanAnalysis
from onscreen.protocol.transport import encoding


@pytest.fixture(scope="module", params=["inline", "processes", "ray"])
def engine(request):
    with open_engine(request.param, SETTINGS, CHAIN) as engine:
        yield engine


def endings(reports):
    ends = [report for report in reports if not isinstance(report, Progress)]
    assert len({end.span for end in ends}) == len(ends)
    return {end.span: end for end in ends}


def test_results_are_those_of_the_stages_called_in_turn(engine):
    jobs = [span_job(f"span {index}", runs=1 + 9 * index) for index in range(8)]
    reports = list(engine.analyse(jobs))
    expected = jobs
    for link in CHAIN:
        stage = HostedStage(link, SETTINGS).stage
        expected = [made for message in expected for made in stage.feed(message)]
    assert sorted([bytes(frame) for frame in encoding.encode(report)] for report in reports) == sorted(
        [bytes(frame) for frame in encoding.encode(report)] for report in expected
    )


def test_an_exception_fails_its_own_span_only(engine):
    paths = ["truncated", "bug", "good", "mistyped"]
    ends = endings(engine.analyse(span_job(path, path) for path in paths))
    assert ends["truncated"] == Failure(span="truncated", subject="truncated", cause="it breaks off")
    assert ends["bug"] == Failure(span="bug", subject=None, cause="Shard failed: ZeroDivisionError: no faces")
    assert "tracklets" in ends["mistyped"].cause
    assert isinstance(ends["good"], SpanAnalysis)
    assert isinstance(endings(engine.analyse([span_job("bug", "good")]))["bug"], SpanAnalysis)


def test_two_spans_under_way_cannot_share_a_name():
    layout = Layout(chain=CHAIN, sources=2)
    with open_pipeline("inline", layout, SETTINGS) as pipeline, pytest.raises(ValueError, match="own name"):
        list(Engine(pipeline).analyse([span_job("twin"), span_job("twin")]))


def test_jobs_are_drawn_as_sources_come_free(engine):
    jobs = (span_job(f"drawn {index}", runs=100) for index in range(50))
    assert isinstance(next(engine.analyse(jobs)), Progress)
    assert len(list(jobs)) >= 46
    # What was left under way neither blocks nor leaks into later work.
    assert {report.span for report in engine.analyse([span_job("later")])} == {"later"}


def test_a_stage_that_cannot_be_built_fails_spans():
    with open_engine("inline", SETTINGS, (Link("absent:Source"), *CHAIN)) as engine:
        assert "No module named 'absent'" in endings(engine.analyse([span_job("a")]))["a"].cause


@pytest.mark.parametrize("kind", ["inline", "processes"])
def test_a_span_that_never_ends_is_not_lost_in_silence(kind):
    with open_engine(kind, SETTINGS, CHAIN) as engine:
        assert "unfinished" in endings(engine.analyse([span_job("a", runs=0)]))["a"].cause


def test_the_inline_engine_uses_one_thread_and_no_ray():
    program = """if True:
        import sys, cv2, threadpoolctl, toy_stages as toy
        from onscreen.actors.engines.opening import open_engine
        cv2.setNumThreads(3)
        with open_engine("inline", toy.SETTINGS, toy.CHAIN) as engine:
            list(engine.analyse([toy.span_job("a")]))
            import scipy.linalg
            print(cv2.getNumThreads(), {pool["num_threads"] for pool in threadpoolctl.threadpool_info()})
        print(cv2.getNumThreads(), "ray" in sys.modules)
    """
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", program], env=env, text=True) == "1 {1}\n3 False\n"


def test_the_local_ray_is_private_and_leaves_nothing(monkeypatch, tmp_path, capfd):
    # The user's own Ray settings, and modules in the current folder, must not reach the private Ray.
    monkeypatch.setenv("RAY_ADDRESS", "no address at all")
    monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", str(tmp_path / "absent"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    monkeypatch.chdir(tmp_path)
    (tmp_path / "zmq.py").write_text("raise SystemExit")
    before = set(psutil.Process().children(recursive=True))
    with open_engine("ray", SETTINGS, CHAIN) as engine:
        started = set(psutil.Process().children(recursive=True)) - before
        names = {title(process).partition(".")[0].strip() for process in started}
        assert {"ray::Source", "ray::Shard", "ray::Gatherer"} <= names
        assert isinstance(endings(engine.analyse([span_job("a")]))["a"], SpanAnalysis)
    assert not [process for process in started if process.is_running()]
    assert [path.name for path in tmp_path.iterdir()] == ["zmq.py"]
    assert capfd.readouterr() == ("", "")
