"""What an engine needs of a stage, and a base for the stages that look at one run after another."""

from collections.abc import Iterable, Iterator
from typing import Generic, Protocol, TypeVar, cast

from ..protocol.messages import Failure, Findings, Message, Settings
from ..protocol.records.analysis import Observation

State = TypeVar("State")


class Stage(Protocol):
    """A plain object that knows nothing of sockets or Ray.

    It yields unchanged any message that is not its own, and keeps its state per span, from the
    span's first run to the one that ends it or to its `Failure`. Arrays are shared, not copied:
    those it is fed are read-only, and it must not change one after yielding it. It may simply raise,
    and is then fed the `Failure` that the engine makes of that.
    """

    def __init__(self, settings: Settings) -> None: ...

    def feed(self, message: Message) -> Iterator[Message]: ...


class RunStage(Generic[State]):
    """A stage that adds to each run's findings. Write `observe`, and `new_state` if it needs a memory."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._states: dict[str | None, State | None] = {}

    def new_state(self) -> State | None:
        """What the stage remembers of one span. It is dropped when the span ends or fails."""
        return None

    def observe(self, findings: Findings, state: State) -> Iterable[Observation]:
        """Gets a span's runs in order, with their tracks numbered.

        A stage that needs whole frames is the exception. It runs in whichever shard takes the run, before
        there are tracks, and its state is None.
        """
        raise NotImplementedError

    def feed(self, message: Message) -> Iterator[Message]:
        if isinstance(message, Findings):
            span = message.info.span
            if span not in self._states:
                self._states[span] = self.new_state()
            state = self._states.pop(span) if message.info.ends_span else self._states[span]
            message.observations = [*message.observations, *self.observe(message, cast(State, state))]
        elif isinstance(message, Failure):
            self._states.pop(message.span, None)
        yield message
