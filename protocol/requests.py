"""What subscribers ask on the port above the publisher's, and what they are told."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from .events import SCHEMA

REQUEST_BYTES = 2**17


class Request(Struct, kw_only=True):
    request: Literal["state", "since"]
    # Prefixes.
    topics: Annotated[list[str], Meta(max_length=256)] = field(default_factory=lambda: [""])
    epoch: int | None = None  # The epoch that `after` counts in.
    after: dict[str, Annotated[int, Meta(ge=0)]] = {}  # The last `seq` seen in each topic.
    follow: bool = False  # Asks to be sent the rest, unasked, when the publisher ends.


class Reply(Struct, kw_only=True):
    """The first frame of an answer. A topic frame and a map follow for each event."""

    schema: int = SCHEMA
    epoch: int
    request: Literal["state", "since"] | None = None
    latest: dict[str, int] = {}  # The last `seq` published in each topic that was asked for.
    more: bool = False  # The answer was cut short: ask again.
    ended: bool = False  # Nothing more will be published in this epoch.
    error: str | None = None
