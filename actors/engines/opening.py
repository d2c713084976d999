"""Opens an engine, or a bare pipeline, by its name.

Everything that either starts has ended when its block is left, however that happens.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from typing import Literal, TypeAlias

from msgspec import Struct

from ...protocol.errors import InputError
from ...protocol.messages import Settings
from ..file_pipeline import Engine, file_chain
from .inline import InlinePipeline
from .pipeline import Chain, Layout, Pipeline
from .processes import ProcessPipeline
from .threads import one_thread

Kind: TypeAlias = Literal["inline", "processes", "ray"]


def has_ray() -> bool:
    """Ray has no wheel for some platforms, where onscreen installs without it."""
    return find_spec("ray") is not None


@contextmanager
def open_engine(
    kind: Kind, settings: Settings, chain: Chain | None = None, *, cluster: str | None = None, cores: int = 1
) -> Iterator[Engine]:
    """`cluster` is the HOST:PORT of a Ray cluster's head. Without it, Ray is a private, local one.

    The cluster's autoscaler is asked for `cores`.
    """
    with open_pipeline(
        kind, Layout(chain=chain or file_chain(settings)), settings, cluster=cluster, cores=cores
    ) as pipeline:
        yield Engine(pipeline)


@contextmanager
def open_pipeline(
    kind: Kind, layout: Layout, settings: Struct, *, cluster: str | None = None, cores: int = 1
) -> Iterator[Pipeline]:
    """Every stage is built from `settings`. The ordinary ones need a `Settings`, or a subclass."""
    if cluster is not None and kind != "ray":
        raise InputError(cluster, "a cluster needs the ray engine")
    if kind == "inline":
        with one_thread(), closing(InlinePipeline(layout, settings)) as pipeline:
            yield pipeline
    elif kind == "processes":
        with closing(ProcessPipeline(layout, settings)) as pipeline:
            yield pipeline
    elif kind == "ray":
        if not has_ray():
            raise InputError("the ray engine", "Ray is not installed on this machine: use --engine inline")
        from .ray_client import open_ray_pipeline

        with open_ray_pipeline(layout, settings, cluster, cores) as pipeline:
            yield pipeline
    else:
        raise ValueError(f"no engine is called {kind!r}")
