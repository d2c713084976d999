"""Starts a Ray node with only the parts that actors need.

Ray has no public switches for most of this. It relies on private names of the release that is pinned,
and is called in a process that exists for nothing else.
"""

import importlib
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ray
from ray._private import accelerators, services
from ray._private.node import Node

from .worker_forks import start_fork_server

_SMALLEST_OBJECT_STORE_BYTES = 75 * 2**20
_HOUR_MS = 3_600_000
_SYSTEM_CONFIG = {
    # Nothing reads Ray's metrics, events or dumps.
    "enable_metrics_collection": False,
    "enable_timeline": False,
    "event_stats": False,
    "task_events_report_interval_ms": 0,
    "debug_dump_period_milliseconds": 0,
    # One node with a few actors and no objects has nothing to schedule, balance, spill or collect.
    "automatic_object_spilling_enabled": False,
    "gcs_pull_resource_loads_period_milliseconds": _HOUR_MS,
    "raylet_report_resources_period_milliseconds": 1000,
    "raylet_check_gc_period_milliseconds": _HOUR_MS,
    "object_manager_timer_freq_ms": _HOUR_MS,
    "kill_idle_workers_interval_ms": 0,
    "local_fs_capacity_threshold": 1.0,
    "get_check_signal_interval_milliseconds": 60_000,
    # By default Ray kills actors when other programs fill the memory, and gives way to those programs.
    "memory_monitor_refresh_ms": 0,
    "worker_niceness": 0,
    # A busy or suspended machine is not a dead one.
    "health_check_period_ms": _HOUR_MS,
    "worker_register_timeout_seconds": 600,
    # All stay in one process group, and can be ended as one.
    "process_group_cleanup_enabled": False,
}


def start_node(folder: Path, actors: int, modules: Sequence[str] = ()) -> dict[str, subprocess.Popen[bytes]]:
    """Returns Ray's own processes by name. Its workers may start with these modules imported."""
    # The API server asks cloud metadata services where it is, and so does the search for TPUs.
    Node.start_api_server = _skip
    accelerators.get_all_accelerator_resource_names = set
    # The autoscaler and the log forwarder would each be one more Python process.
    Node.start_monitor = _skip
    Node.start_log_monitor = _skip
    # Forking a process that has loaded system libraries is safe on Linux alone.
    forking = start_fork_server(folder, modules) if sys.platform == "linux" else None
    start_process = services.start_ray_process
    processes: dict[str, subprocess.Popen[bytes]] = {}

    def start_lean_process(command: list[str], *args: Any, **options: Any) -> Any:
        if command[0] == services.RAYLET_EXECUTABLE:
            command = _without_agents(command)
            command = [_with_forks(word, forking) for word in command] if forking else command
        started = start_process(command, *args, **options)
        processes[Path(command[0]).name] = started.process
        return started

    services.start_ray_process = start_lean_process
    ray.init(
        address="local",
        num_cpus=actors,  # Ray then starts exactly this many workers, at once.
        num_gpus=0,
        object_store_memory=_SMALLEST_OBJECT_STORE_BYTES,
        include_dashboard=False,
        log_to_driver=False,
        _temp_dir=str(folder),
        _plasma_directory=str(folder),  # It stays empty, and containers have a small /dev/shm.
        _system_config=_SYSTEM_CONFIG,
    )
    return processes


def _skip(*_: Any, **__: Any) -> None:
    pass


def _with_forks(option: str, forking: list[str]) -> str:
    if not option.startswith("--python_worker_command="):
        return option
    # Python and a launcher come before the worker's own script.
    workers = Path(services.RAY_PATH, "_private", "workers")
    worker = subprocess.list2cmdline([workers / "default_worker.py"])
    arguments = option.partition(worker)[2]
    return f"--python_worker_command={subprocess.list2cmdline(forking)} {worker}{arguments}"


def _without_agents(command: list[str]) -> list[str]:
    """The raylet insists on two agents, for the dashboard and for runtime environments.

    It gets two processes that sleep, and is told that their ports are not in use.
    """
    core = importlib.import_module("ray._raylet")  # Its type stub is empty.
    options = {name: value for name, _, value in (word.partition("=") for word in command)}
    for port in (
        core.METRICS_AGENT_PORT_NAME,
        core.METRICS_EXPORT_PORT_NAME,
        core.DASHBOARD_AGENT_LISTEN_PORT_NAME,
        core.RUNTIME_ENV_AGENT_PORT_NAME,
    ):
        core.persist_port(options["--session_dir"], options["--node_id"], port, -1)
    sleeper = subprocess.list2cmdline([sys.executable, "-IS", "-c", "import time; time.sleep(1e9)"])
    agents = ("--dashboard_agent_command", "--runtime_env_agent_command")
    kept = [word for word in command if not word.startswith(agents)]
    return [*kept, *(f"{agent}={sleeper}" for agent in agents)]
