"""The Ray engine on a real cluster: a head and workers, each with its own address and its own files."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from clusters import open_cluster, why_not
from processes import started, wait_until
from toy_stages import CHAIN, SETTINGS, SLOW_MARK

from onscreen.actors.engines.opening import open_engine
from onscreen.protocol.errors import InputError

TOYS = [link.name for link in CHAIN]
# It gives out jobs until its standard input has a line.
STEADY_RUN = """if True:
    import collections, itertools, json, select, sys, toy_stages as toy
    from onscreen.actors.engines.opening import open_engine
    from onscreen.protocol.messages import Progress
    numbers = itertools.takewhile(lambda _: not select.select([0], [], [], 0)[0], itertools.count())
    seconds, ends = collections.Counter(), []
    with open_engine("ray", toy.SETTINGS, toy.CHAIN, cluster=sys.argv[1]) as engine:
        for report in engine.analyse(toy.span_job(str(number), "slow") for number in numbers):
            if isinstance(report, Progress):
                seconds[report.span] += report.seconds
            else:
                ends.append((int(report.span), report.stretch.frame_times_s.tolist()))
    print(json.dumps([seconds, sorted(ends)]))
"""


@pytest.fixture(scope="module")
def cluster():
    if lack := why_not():
        pytest.skip(f"cannot make a cluster here: {lack}")
    with open_cluster() as cluster:
        cluster.add_worker().await_ray()
        yield cluster


def name_command(cluster, *options, video, node=None, env=()):
    command = [sys.executable, "-m", "onscreen", "name", video, *options]
    return [*(node or cluster.head).prefix, *env, *command]


@pytest.fixture(scope="module")
def scene(cluster, demo_scene):
    for source in (demo_scene.video, demo_scene.subtitles, demo_scene.script):
        shutil.copy(source, cluster.head.folder / f"scene{source.suffix}")
    return f"scene{demo_scene.video.suffix}"


def await_work(node):
    mark = node.folder / SLOW_MARK
    mark.unlink(missing_ok=True)
    wait_until(mark.exists, f"work on {node.ip}")


def test_a_node_with_other_files_at_the_same_paths_gives_the_inline_result(cluster, scene, demo_result):
    ours, theirs = cluster.head.folder / scene, cluster.nodes[1].folder / scene
    theirs.write_bytes(ours.read_bytes()[::-1])
    shutil.copystat(ours, theirs)
    with started(name_command(cluster, "--cluster", cluster.address, video=scene)) as family:
        code, _, err = family.finish()
    assert code == 0, err
    for table in ("faces.csv", "tracks.csv", "shots.csv"):
        made = cluster.head.folder / "onscreen-out" / "scene" / table
        assert made.read_text() == (demo_result.report.parent / table).read_text()
    # The video has crossed, and no frames have.
    received, sent = cluster.nodes[1].traffic()
    assert ours.stat().st_size < received < 2 * ours.stat().st_size + 3e6
    assert sent < 3e6
    assert [node.attempts_to_leave() for node in cluster.nodes] == [0, 0]


def test_a_wrong_token_or_machine_gets_one_line(cluster, scene):
    shutil.copy(cluster.head.folder / scene, cluster.shared)
    video = f"shared/{scene}"
    for choice, cause in (
        ({"env": ["RAY_AUTH_TOKEN=" + "0" * 64]}, "Ray's token is wrong or missing"),
        ({"node": cluster.add_machine(shares=True)}, "this machine is not a node of the cluster"),
    ):
        with started(name_command(cluster, "--cluster", cluster.address, video=video, **choice)) as family:
            code, _, err = family.finish()
        assert code == 2, err
        assert err.splitlines()[-1].startswith(f"onscreen: {cluster.address}: {cause}")
        assert "Traceback" not in err


def test_a_wrong_address_is_refused_before_ray_starts():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"127.0.0.1:{unused.getsockname()[1]}"
        for address, cause in (
            (closed, "no Ray head"),
            ("local", "HOST:PORT"),
            (f"ray://{closed}", "HOST:PORT"),
        ):
            with pytest.raises(InputError, match=cause), open_engine("ray", SETTINGS, CHAIN, cluster=address):
                pass


def test_a_node_that_lacks_a_stage_is_left_out(cluster):
    program = STEADY_RUN.replace("toy.CHAIN", "(toy.Link('absent:Source'),)")
    with started([*cluster.head.prefix, sys.executable, "-c", program, cluster.address]) as family:
        _, _, err = family.finish()
    assert f"Node {cluster.nodes[1].ip} is left out: Source: No module named 'absent'" in err
    assert "no node can do the work" in err.splitlines()[-1]


def test_a_killed_command_leaves_no_actors(cluster):
    worker = cluster.nodes[1]
    with started([*cluster.head.prefix, sys.executable, "-c", STEADY_RUN, cluster.address]) as family:
        await_work(worker)
        os.killpg(family.command.pid, signal.SIGKILL)
        wait_until(lambda: not worker.actors(*TOYS), "the actors to end")


def test_nodes_join_and_die_and_nothing_is_lost_or_counted_twice(cluster):
    first = cluster.nodes[1]
    with started([*cluster.head.prefix, sys.executable, "-c", STEADY_RUN, cluster.address]) as family:
        second = cluster.add_worker()
        await_work(first)
        first.actors("Gatherer")[0].kill()
        assert any(f"Gatherer on {first.ip} died" in line for line in family.command.stderr)
        await_work(second)
        first.end()
        assert any(f"Node {first.ip} was lost" in line for line in family.command.stderr)
        family.command.stdin.write("\n")
        code, out, err = family.finish()
    assert code == 0, err
    seconds, ends = json.loads(out)
    assert len(ends) > 1
    assert seconds == {str(number): 30 for number in range(len(ends))}
    assert ends == [[number, ends[0][1]] for number in range(len(ends))]


def test_a_submitted_job_asks_an_empty_cluster_for_cores_and_gives_them_back(demo_scene):
    if lack := why_not():
        pytest.skip(f"cannot make a cluster here: {lack}")
    with open_cluster(dashboard=True) as cluster:
        ray = [*cluster.head.prefix, str(Path(sys.executable).with_name("ray"))]

        def demands():
            status = subprocess.run(
                [*ray, "status", "--address", cluster.address], capture_output=True, text=True
            )
            return status.stdout.partition("Demands:")[2]

        for source in (demo_scene.video, demo_scene.subtitles, demo_scene.script):
            shutil.copy(source, cluster.head.folder / f"scene{source.suffix}")
        job = [sys.executable, "-m", "onscreen", "name", cluster.root / "scene.mp4", "--cluster", "auto"]
        job += ["--out", cluster.root / "out"]
        with started([*ray, "job", "submit", "--address=http://127.0.0.1:8265", "--", *job]) as family:
            wait_until(lambda: "'CPU': 1" in demands(), "the job to ask for a core")
            cluster.add_worker()  # As an autoscaler would.
            code, out, err = family.finish()
        assert code == 0, out + err
        assert "Marit" in (cluster.head.folder / "out" / "scene" / "tracks.csv").read_text()
        wait_until(lambda: "no resource demands" in demands(), "the demand to end")
        assert [node.attempts_to_leave() for node in cluster.nodes] == [0, 0]
