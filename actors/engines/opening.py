"""Opens an engine by its name."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from ...protocol.messages import Settings
from .chain import CHAIN, Chain
from .engine import Engine
from .inline import InlineEngine
from .threads import one_thread


@contextmanager
def open_engine(kind: Literal["inline", "ray"], settings: Settings, chain: Chain = CHAIN) -> Iterator[Engine]:
    """Everything that the engine starts has ended when the block is left, however that happens."""
    if kind == "inline":
        with one_thread():
            yield InlineEngine(chain, settings)
    elif kind == "ray":
        from .ray_engine import open_ray_engine

        with open_ray_engine(chain, settings) as engine:
            yield engine
    else:
        raise ValueError(f"no engine is called {kind!r}")
