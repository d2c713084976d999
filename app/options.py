"""The options of `name` and `live`, each declared once for the command line and for Python.

It also has the pieces that every command's parser shares. Importing it must stay quick, for `--help`.
"""

import argparse
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from ..protocol.errors import InputError
from ..protocol.transport.addresses import DEFAULT_ENDPOINT

if TYPE_CHECKING:
    from ..vision.models.finding import Models

PathLike: TypeAlias = str | os.PathLike[str]
Parser: TypeAlias = argparse._ActionsContainer  # A parser, or one of its groups.


def _option(
    value: Any, about: str, metavar: str | None = None, *, group: str = "", flag: str = "", **parsing: Any
) -> Any:
    """`value` is the default, and `parsing` goes to `add_argument`. One that is True has a flag `--no-…`."""
    switch = {"action": "store_false" if value else "store_true"}
    parsing |= switch if isinstance(value, bool) else {"metavar": metavar}
    return field(
        default=value, metadata={"group": group, "flag": flag, "parsing": {"help": about, **parsing}}
    )


def _path(about: str, metavar: str = "FILE", *, value: Path | None = None, group: str = "") -> Any:
    return _option(value, about, metavar, group=group, type=Path)


@dataclass(kw_only=True)
class _Options:
    gallery: Path | None = _path("people learnt before; it is made if need be, and extended")
    aliases: Path | None = _path("lines of `alias = name`", group="text")
    cast: Path | None = _path("the names to expect in the dialogue, one on each line", group="text")
    detector: Literal["auto", "yunet", "hog"] = _option(
        "auto",
        "hog is the paper's; auto takes YuNet where it can be had",
        group="work",
        choices=["auto", "yunet", "hog"],
    )
    models: Path | None = _path("a folder to look in first for model files", "DIR", group="work")
    engine: Literal["auto", "inline", "ray"] = _option(
        "auto", "one process, or a Ray actor for each stage", group="work", choices=["auto", "inline", "ray"]
    )
    voices: bool = _option(True, "do not tell people apart by their voices", group="work")
    lower_thirds: bool = _option(True, "do not read names that are written in the picture", group="work")
    keys: Path | None = _path("the server's folder from `onscreen keys`", "DIR", group="outputs")

    def __post_init__(self) -> None:
        """Python callers get the conversions and the checks that the command line has."""
        for option in fields(self):
            value, parsing = getattr(self, option.name), option.metadata["parsing"]
            if parsing.get("type") is Path:
                setattr(self, option.name, Path(value) if value else option.default)
            elif value not in parsing.get("choices", [value]):
                known = ", ".join(map(str, parsing["choices"]))
                raise InputError(str(value), f"no such {option.name.replace('_', ' ')}: choose from {known}")

    def find_models(self) -> "Models":
        """The models and the kinds of evidence that these options ask for."""
        import langcodes

        from ..protocol.evidence import EVIDENCE
        from ..vision.models.finding import find_models

        wanted = [kind for kind in EVIDENCE if not kind.option or getattr(self, kind.option, False)]
        language = getattr(self, "language", None) or ""
        is_spoken = langcodes.tag_is_valid(language)  # Or else it is none, or a channel of captions.
        spoken = langcodes.Language.get(language).language if is_spoken else None
        return find_models(self.models, self.detector, evidence=wanted, spoken_language=spoken)


@dataclass(kw_only=True)
class NameOptions(_Options):
    """What `onscreen.name`, `name_all` and `pair` take."""

    out: Path = _path("default: onscreen-out", "DIR", value=Path("onscreen-out"))
    subtitles: Path | None = _path("when each line is said; or a folder to look in", group="text")
    script: Path | None = _path("who says each line; or a folder to look in", group="text")
    language: str | None = _option(
        None, "of the subtitles: en, fre, pt-BR, or a channel from CC1 to CC4", "CODE", group="text"
    )
    frame_rate: float | None = _option(
        None, "for subtitles that count frames; default: the video's", "FPS", group="text", type=float
    )
    search: bool = _option(
        True, "use only the text that is given, and none beside or inside the video", group="text"
    )
    retime: bool = _option(True, "leave the subtitles' times as they are", group="text")
    transcribe: bool = _option(False, "recognise the speech of a video that has no subtitles", group="text")
    method: str = _option(
        "joint", "joint (default), or the paper's mkl, sum, cat, patch or nn", "M", group="work"
    )
    engine: Literal["auto", "inline", "processes", "ray"] = _option(  # pyright: ignore[reportIncompatibleVariableOverride]
        "auto",
        "one process, a process for each core, or a Ray actor for each stage",
        group="work",
        choices=["auto", "inline", "processes", "ray"],
    )
    cluster: str | None = _option(
        None,
        "HOST:PORT of a Ray cluster's head, or auto; run this on one of its nodes",
        "ADDRESS",
        group="work",
    )
    publish: str | None = _option(
        None, f"send the results as events, as on {DEFAULT_ENDPOINT}", "ENDPOINT", group="outputs"
    )
    progress: bool = field(default=False, metadata={"parsing": {}})  # The command always shows it.


@dataclass(kw_only=True)
class LiveOptions(_Options):
    """What `onscreen.Live` takes."""

    config: Path | None = _path("a TOML file of channels; saving it adds, changes or removes them")
    speed: float = _option(1.0, "play a file X times as fast; inf is as fast as it can", "X", type=float)
    subtitles: Path | None = _path("used in place of the stream's own captions", group="text")
    script: Path | None = _path("a script or running order: who says each line", group="text")
    language: str | None = _option(
        None, "of the stream's subtitles, as en or pt-BR; default: the sound's", "CODE", group="text"
    )
    caption_channel: int = _option(
        1, "the CEA-608 channel; default: 1", group="text", type=int, choices=[1, 2, 3, 4]
    )
    least_confidence: float = _option(
        0.0, "keep a name off air below this confidence, from 0 to 1", "P", group="outputs", type=float
    )
    max_gap_s: float = _option(
        1.0,
        "how long to wait for a lost face before its track ends; default: 1",
        "S",
        group="work",
        flag="--max-gap",
        type=float,
    )
    publish: str | None = _option(
        None,
        "or `off`; default: %(default)s",
        "ENDPOINT",
        group="outputs",
        default=DEFAULT_ENDPOINT,
        type=lambda endpoint: None if endpoint == "off" else endpoint,
    )
    web: int | str | None = _option(
        None, "serve a page, events, metrics and a health check", "[HOST:]PORT", group="outputs"
    )
    token_file: Path | None = _path(
        "keeps the page's token across restarts; made if need be", group="outputs"
    )
    allow_origin: str | list[str] | None = _option(
        None, "let pages from here read the events; may be repeated", "URL", group="outputs", action="append"
    )
    out: Path | None = _path("keep an as-run log here", "DIR", group="outputs")
    roll_s: float = _option(
        600.0,
        "seconds in each folder of the log; default: 600",
        "S",
        group="outputs",
        flag="--roll",
        type=float,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in (("speed", self.speed), ("roll time", self.roll_s), ("gap", self.max_gap_s)):
            if not value > 0:
                raise InputError(f"{value:g}", f"the {name} must be above zero")
        if not 0 <= self.least_confidence <= 1:
            raise InputError(f"{self.least_confidence:g}", "the least confidence must be from 0 to 1")
        if self.web is None and (self.token_file or self.allow_origin):
            raise InputError("live", "--token-file and --allow-origin are for the page: add --web PORT")


def add_options(parser: Parser, *names: str, of: type[_Options] = NameOptions) -> None:
    """These options, or else all of them in their groups."""
    groups: dict[str, Parser] = {"": parser}
    for option in fields(of):
        if option.name in names or (option.metadata["parsing"] and not names):
            group = "" if names else option.metadata["group"]
            if group not in groups:
                groups[group] = parser.add_argument_group(group)
            flag = (
                option.metadata["flag"]
                or f"--{'no-' * (option.default is True)}{option.name.replace('_', '-')}"
            )
            groups[group].add_argument(
                flag, dest=option.name, **{"default": option.default} | option.metadata["parsing"]
            )


def chosen_options(args: argparse.Namespace, of: type[_Options]) -> dict[str, Any]:
    return {option.name: getattr(args, option.name) for option in fields(of)}


def positive(text: str) -> float:
    if not 0 < _number(text) < math.inf:
        raise argparse.ArgumentTypeError("must be a number above zero")
    return float(text)


def not_negative(text: str) -> float:
    if not 0 <= _number(text) < math.inf:
        raise argparse.ArgumentTypeError("must be a number, zero or more")
    return float(text)


def whole(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"must be a whole number, {least} or more")
        return int(text)

    return whole_number


def add_action(
    actions: argparse._SubParsersAction, name: str, about: str, example: str
) -> argparse.ArgumentParser:
    """`example` is what follows the action's name on a command line."""
    return actions.add_parser(
        name,
        help=about,
        description=f"{about[0].upper()}{about[1:]}.\n\nExample:\n  %(prog)s {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
