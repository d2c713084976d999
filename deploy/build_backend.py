"""Builds with setuptools, but first refuses a platform that lacks a wheel of a dependency.

pip would otherwise try to compile FFmpeg's bindings or OpenCV, and fail with pages of output.
"""

import sys

from platforms import why_unsupported

if cause := why_unsupported():
    sys.exit(cause)

from setuptools.build_meta import *  # noqa: F403
