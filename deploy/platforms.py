"""Where PyAV, ONNX Runtime and OpenCV all have wheels. Any Python may import this file."""

import platform
import sys
import sysconfig

OLDEST_PYTHON, NEWEST_PYTHON = (3, 11), (3, 14)


def why_unsupported():
    """One line that says what onscreen needs and this machine lacks, or None."""
    python, system, machine = sys.version_info[:2], platform.system(), platform.machine().lower()
    if not OLDEST_PYTHON <= python <= NEWEST_PYTHON:
        needs = "Python {}.{} to {}.{}, and this is {}.{}".format(*(OLDEST_PYTHON + NEWEST_PYTHON + python))
    elif platform.python_implementation() != "CPython" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        needs = "the ordinary build of CPython"
    elif sys.maxsize < 2**32 or machine not in ("x86_64", "amd64", "arm64", "aarch64"):
        needs = "a 64-bit Python on an x86 or Arm processor"
    elif system not in ("Linux", "Darwin", "Windows"):
        needs = "Linux, macOS or Windows"
    elif system == "Linux" and (
        platform.libc_ver()[0] != "glibc" or _release(platform.libc_ver()[1]) < [2, 28]
    ):
        needs = "a Linux with glibc 2.28 or later, which Alpine lacks"
    elif system == "Darwin" and _release(platform.mac_ver()[0]) < [14] and platform.mac_ver()[0] != "10.16":
        needs = "macOS 14 or later"  # A Python built for older systems sees every newer one as 10.16.
    elif system == "Darwin" and machine == "x86_64" and python > (3, 13):
        needs = "Python 3.11 to 3.13 on an Intel Mac"
    else:
        return None
    return "onscreen needs " + needs


def _release(text):
    return [int(part) for part in text.split(".") if part.isdigit()]
