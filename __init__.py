"""onscreen says who is on screen. The API loads on first use, so importing it starts nothing heavy."""

import importlib
import os
from typing import TYPE_CHECKING, Any

# These libraries report their use to outside hosts unless told otherwise before they are imported, and
# every module of ours is imported through this one. Ray is set up in the processes that import it.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

if TYPE_CHECKING:
    from .app.api import name as name
    from .app.api import name_all as name_all
    from .app.api import pair as pair
    from .app.batch.season import Season as Season
    from .app.exports.export import export as export
    from .app.live.session import Live as Live
    from .app.results.forgetting import forget as forget
    from .app.results.result import Result as Result
    from .app.results.result import load as load
    from .app.results.result import load_all as load_all
    from .app.results.score import Score as Score
    from .app.results.score import score as score
    from .app.results.search import SearchMatch as SearchMatch
    from .app.results.search import find as find
    from .app.review.review import Review as Review
    from .protocol.errors import InputError as InputError
    from .protocol.subscriber import AsyncSubscriber as AsyncSubscriber
    from .protocol.subscriber import Subscriber as Subscriber

_HOMES = {
    "name": ".app.api",
    "name_all": ".app.api",
    "pair": ".app.api",
    "Season": ".app.batch.season",
    "load": ".app.results.result",
    "load_all": ".app.results.result",
    "export": ".app.exports.export",
    "find": ".app.results.search",
    "SearchMatch": ".app.results.search",
    "forget": ".app.results.forgetting",
    "Review": ".app.review.review",
    "Live": ".app.live.session",
    "Subscriber": ".protocol.subscriber",
    "AsyncSubscriber": ".protocol.subscriber",
    "Result": ".app.results.result",
    "score": ".app.results.score",
    "Score": ".app.results.score",
    "InputError": ".protocol.errors",
}


def __getattr__(attribute: str) -> Any:
    if attribute not in _HOMES:
        raise AttributeError(f"module 'onscreen' has no attribute {attribute!r}")
    return getattr(importlib.import_module(_HOMES[attribute], __name__), attribute)


def __dir__() -> list[str]:
    return sorted(_HOMES)
