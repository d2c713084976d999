"""Running a command as a user would, and watching what it starts and where it connects."""

import ipaddress
import os
import re
import secrets
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

PATIENCE_S = 120
_MARK = "ONSCREEN_TEST_FAMILY"


def lacking(what):
    """Skips a test that this machine cannot run. In CI, where nothing may be lacking, it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return outcome


def title(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


def actors_called(stage, processes):
    return [each for each in processes if title(each).strip().partition(".")[0] == f"ray::{stage}"]


def _running(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Family:
    """A command in its own process group, as a shell starts it, and all that descends from it."""

    def __init__(self, command, env):
        self._mark = secrets.token_hex(8)
        self._seen = set()
        self.command = subprocess.Popen(
            [str(word) for word in command],
            env={**os.environ, **env, _MARK: self._mark},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def living(self):
        # An orphan is known by its environment, unless its title has overwritten that, as Ray's do.
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process in self._seen or process.environ().get(_MARK) == self._mark:
                    self._seen.update([process, *process.children(recursive=True)])
        return [process for process in self._seen if _running(process)]

    def await_process(self, text):
        def find():
            assert self.command.poll() is None, self.command.communicate()
            return next((process for process in self.living() if text in title(process)), None)

        return wait_until(find, text)

    def signal_group(self, number):
        self.living()
        os.killpg(self.command.pid, number)

    def finish(self):
        """The exit code, standard output and standard error."""
        out, err = self.command.communicate(timeout=PATIENCE_S)
        return self.command.returncode, out, err


@contextmanager
def started(command, env=None):
    family = Family(command, env or {})
    try:
        yield family
    finally:
        for process in family.living():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        family.command.wait()


def traced_offline(command, trace_path):
    """The command, in a network that has only loopback, with each address it uses written to a file."""
    for tool in ("unshare", "ip", "strace"):
        if not shutil.which(tool):
            lacking(f"{tool} is not installed")
    offline = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,bind,sendto", "-o", str(trace_path)]
    trial = subprocess.run([*offline, *trace, "true"], capture_output=True, text=True)
    if trial.returncode:
        lacking(f"cannot trace in a network namespace here: {trial.stderr.strip()}")
    return [*offline, *trace, *command]


def traced_addresses(trace_path):
    """Each (call, IP address, port) of a trace."""
    pattern = r'(connect|bind|sendto)\(.*sin6?_port=htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"([^"]+)"'
    found = set()
    for call, port, text in re.findall(pattern, trace_path.read_text()):
        address = ipaddress.ip_address(text)
        found.add((call, getattr(address, "ipv4_mapped", None) or address, int(port)))
    return found
