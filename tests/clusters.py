"""A real Ray cluster on this machine, for tests and benchmarks.

Each node has its own network, mount and process namespaces. They meet on a bridge in one more
namespace, which leads nowhere else. None has a name, so all vanish with the process that made them.
"""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
from processes import actors_called, wait_until

_PORT = 6379
_HOLD = "echo ready; read line"  # Until our end of the pipe closes.
# Even when given its address, Ray looks up its route to a public one. The variable that stops this
# in its child processes also makes `ray start` refuse to join, so there it is undone.
_RAY = """if True:
    from ray._private import ray_constants, services
    from ray.scripts.scripts import main
    assert not ray_constants.ENABLE_RAY_CLUSTER and services.get_node_ip_address  # Or they are renamed.
    ray_constants.ENABLE_RAY_CLUSTER = True
    services.get_node_ip_address = lambda *_: "{ip}"
    main()
"""


def why_not():
    """What this machine lacks for making such a cluster, if anything."""
    if missing := [tool for tool in ("unshare", "nsenter", "ip", "taskset") if not shutil.which(tool)]:
        return f"{missing[0]} is not installed"
    trial = ["unshare", "-nmpf", "--mount-proc", "ip", "link", "add", "name", "switch", "type", "bridge"]
    return subprocess.run(trial, capture_output=True, text=True).stderr.strip()


class _Host:
    def __init__(self, setup):
        script = f"set -e; ip link set lo up; {setup}; {_HOLD}"
        command = ["unshare", "-nmpf", "--mount-proc", "--kill-child", "bash", "-c", script]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline() == b"ready\n"
        (self.init,) = psutil.Process(self._holder.pid).children()
        self.enter = ["nsenter", "-t", str(self.init.pid), "-n", "-m", "-p"]

    def shell(self, script):
        subprocess.run([*self.enter, "sh", "-ec", script], check=True)

    def end(self):
        """As if its power were cut, except that its connections are reset."""
        self._holder.communicate()


class Node(_Host):
    """It sees its own `folder` at the cluster's `root`, and so none of the others' files."""

    def __init__(self, cluster, number, shares, pin):
        self.ip = f"10.77.0.{number}"
        self.port = f"port{number}"
        self.folder = cluster.root / f"node{number}"
        self._ray = None
        self._options = ()
        for name in ("shared", "tmp"):
            (self.folder / name).mkdir(parents=True)
        # Ray's head asks cloud metadata services where it is, unless it finds this file.
        (self.folder / "ray_bootstrap_config.yaml").write_text("{}")
        (self.folder / "hosts").write_text(f"127.0.0.1 localhost\n{self.ip} {os.uname().nodename}\n")
        mounts = [
            f"mount --bind {self.folder}/hosts /etc/hosts",
            "mount --bind /dev/null /etc/resolv.conf",
            *([f"mount --bind {cluster.shared} {self.folder}/shared"] if shares else []),
            f"mount --rbind {self.folder} {cluster.root}",
        ]
        super().__init__("; ".join(mounts))
        environment = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": Path(__file__).parent,
            "HOME": cluster.root,
            "RAY_TMPDIR": cluster.root / "tmp",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": cluster.token,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
            # For a busy machine.
            "RAY_worker_niceness": "0",
            "RAY_gcs_server_port_wait_time_s": "300",
            "RAY_agent_register_timeout_ms": "300000",
            "RAY_worker_register_timeout_seconds": "300",
            "ORT_DISABLE_TELEMETRY": "1",
            "HF_HUB_OFFLINE": "1",
        }
        pinned = [] if pin is None else ["taskset", "-c", str(pin)]
        variables = [f"{name}={value}" for name, value in environment.items()]
        self.prefix = [*pinned, *self.enter, "env", "-i", "-C", str(cluster.root), *variables]

    def start_ray(self, *options):
        command = [
            *(sys.executable, "-c", _RAY.format(ip=self.ip), "start", "--block", "--disable-usage-stats"),
            *(f"--node-ip-address={self.ip}", "--num-gpus=0", "--object-store-memory=80000000", *options),
        ]
        self._options = options
        with (self.folder / "log").open("w") as log:
            self._ray = subprocess.Popen(
                [*self.prefix, "PYTHONUNBUFFERED=1", *command], stdout=log, stderr=log
            )

    def await_ray(self):
        def is_up():
            ended, log = self._ray.poll() is not None, (self.folder / "log").read_text()
            if ended:
                # Ray gives a node a fixed 30 s to start, which a very busy machine may miss.
                assert "timed out during startup" in log, log
                self.start_ray(*self._options)
            return "Ray runtime started" in log

        wait_until(is_up, f"Ray on {self.ip}")

    def processes(self):
        """Ray's, its actors included."""
        found = []
        for root in (self._ray.pid, self.init.pid):
            with suppress(psutil.Error):
                found += psutil.Process(root).children(recursive=True)
        return found

    def actors(self, *stages):
        processes = self.processes()
        return [actor for stage in stages for actor in actors_called(stage, processes)]

    def traffic(self):
        """Bytes that it has received and sent."""
        lines = Path(f"/proc/{self.init.pid}/net/dev").read_text().splitlines()
        counts = next(line for line in lines if "eth0:" in line).partition(":")[2].split()
        return int(counts[0]), int(counts[8])

    def attempts_to_leave(self):
        """How often it has tried an address beyond the bridge."""
        names, counts = Path(f"/proc/{self.init.pid}/net/snmp").read_text().splitlines()[:2]
        return int(dict(zip(names.split(), counts.split(), strict=True))["OutNoRoutes"])

    def end(self):
        if not self._holder.stdin.closed:
            super().end()
        if self._ray:
            self._ray.wait()


class Cluster:
    """The head has no CPUs to give. `root/shared` is one folder for all nodes that share it."""

    def __init__(self, root, own, dashboard):
        self.root = root
        self.shared = root / "common"
        self.shared.mkdir()
        self.token = secrets.token_hex(32)
        self.nodes = []
        self._own = own
        self._switch = _Host("ip link add name switch type bridge; ip link set switch up")
        own.callback(self._switch.end)
        self.head = self.add_machine(shares=True)
        self.address = f"{self.head.ip}:{_PORT}"
        self.head.start_ray("--head", f"--port={_PORT}", "--num-cpus=0", f"--include-dashboard={dashboard}")
        self.head.await_ray()

    def add_machine(self, shares=False, pin=None):
        node = Node(self, len(self.nodes) + 1, shares, pin)
        self.nodes.append(node)
        self._own.callback(node.end)
        cable = f"link add name {node.port} type veth peer name eth0 netns {node.init.pid}"
        subprocess.run(["nsenter", "-t", str(self._switch.init.pid), "-n", "ip", *cable.split()], check=True)
        self.plug(node)
        node.shell(f"ip address add {node.ip}/24 dev eth0; ip link set eth0 up")
        return node

    def add_worker(self, shares=False, pin=None, cpus=1):
        """It joins a little later: see `await_ray`."""
        node = self.add_machine(shares, pin)
        node.start_ray(f"--address={self.address}", f"--num-cpus={cpus}")
        return node

    def plug(self, node):
        self._switch.shell(f"ip link set {node.port} master switch up")

    def unplug(self, node):
        """Its packets vanish both ways, and nobody is told."""
        self._switch.shell(f"ip link set {node.port} nomaster")


@contextmanager
def open_cluster(dashboard=False):
    with ExitStack() as own:
        # Ray's sockets need a short path.
        root = own.enter_context(tempfile.TemporaryDirectory(prefix="c", dir="/tmp"))
        yield Cluster(Path(root), own, dashboard)
