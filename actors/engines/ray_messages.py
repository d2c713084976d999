"""What the caller and Ray's driver tell each other: the plan as a file, and the rest over channels.

A replica is one whole chain of actors on one node.
"""

from pathlib import Path
from typing import TypeAlias, TypeVar

from msgspec import Struct

from ...protocol.messages import Tagged
from ...protocol.transport import encoding
from .pipeline import Layout, Packed

T = TypeVar("T", bound=Struct)


class Plan(Struct, kw_only=True):
    layout: Layout
    settings: Packed
    folder: str  # The private one, on the caller's machine.
    working_folder: str  # The caller's, where relative paths start.
    news: str  # The endpoint where the caller listens to the driver.
    # For a cluster
    cluster: str | None = None
    cores: int = 1  # As many as the job can use.
    version: str = ""
    models: dict[str, tuple[str, str]] = {}  # Path and SHA-256, by the name of their setting.
    # From `Start`
    reports: str = ""
    files: str = ""


class Hello(Tagged, kw_only=True):
    orders: str  # The endpoint where the driver listens.
    host: str  # This machine's address in the cluster.


class Refusal(Tagged, kw_only=True):
    """The cluster cannot be used."""

    cause: str


class Start(Tagged, kw_only=True):
    """The answer to `Hello`: where the caller listens to the last stages, and serves its files."""

    reports: str
    files: str = ""


class Admit(Tagged, kw_only=True):
    """The public keys of a replica's actors. They connect after `Proceed`."""

    replica: int
    keys: list[str]


class Ready(Tagged, kw_only=True):
    """A replica is wired, for the first time or again. These endpoints take jobs."""

    replica: int
    node: str
    sources: dict[int, str]  # By place.
    last: str


class Down(Tagged, kw_only=True):
    """An actor has died. It is replaced only after `Proceed`, so the new one never sees half a span."""

    replica: int
    stage: str
    source: int | None  # Its place among the sources, if it is one.
    last: bool
    cause: str = ""


class Gone(Tagged, kw_only=True):
    """A replica is no more: its node was lost, or else is unfit for this cause."""

    replica: int
    node: str
    cause: str


class Proceed(Tagged, kw_only=True):
    replica: int
    lost: list[str]


class Forget(Tagged, kw_only=True):
    replica: int
    spans: list[str]


class Replace(Tagged, kw_only=True):
    """The caller cannot reach the actor at this endpoint."""

    replica: int
    endpoint: str


class Resize(Tagged, kw_only=True):
    """The places of the sources that there are to be. A place is never used twice."""

    replica: int
    places: list[int]


News: TypeAlias = Hello | Refusal | Admit | Ready | Down | Gone
Order: TypeAlias = Start | Proceed | Forget | Replace | Resize
WINDOW = 900  # Of either. ZeroMQ queues 1,000.


def post(folder: Path, record: Struct) -> None:
    draft = folder / f"{type(record).__name__}.draft"
    draft.write_bytes(encoding.encode(record)[0])
    draft.replace(draft.with_suffix(""))


def collect(folder: Path, kind: type[T]) -> T:
    """Raises `FileNotFoundError` until the record is posted."""
    return encoding.decode([(folder / kind.__name__).read_bytes()], kind)
