"""The numbers of the default method, as one record. `parameters.json` holds those that ship."""

import os
from functools import cache
from pathlib import Path

import msgspec

from ..protocol.errors import InputError


class Grouping(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What is fitted twice: for faces that have an embedding, and for those that have none."""

    links: dict[str, float]  # The weight of each of `appearance.link_features`,
    merges: dict[str, float]  # and of `clustering.merge_features`.
    together: float  # Against one person, for each pair of tracks on screen together, as in a mirror.
    absent: float  # Log-odds against a face's being a given person who is known only from elsewhere.
    beyond_strangers: tuple[float, float]  # The cosines, in strangers' spreads, over which that fades.
    calibration: tuple[float, float]  # The slope and the offset from a name's raw log-odds to those reported.
    accepted: float  # From this confidence a name is given.


class Parameters(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    weights: dict[str, float]  # Of each term. One that is not listed has the weight 1.
    embedded: Grouping
    bare: Grouping

    # Which face speaks a line (`association.py`)
    # That the speaker is off screen, against a face whose lips say nothing either way.
    off_screen_odds: float
    voice_over_odds: float  # The same, for a line that is marked as heard from elsewhere.
    lips_scale: float  # The weight of the speaker detector's log-odds.
    sure_after_s: float  # Lips that are seen for less than this count for less.
    profile_odds: float  # That a face in full profile is the speaker, against one that faces the camera.

    # The lips' term
    mishap: float  # A wrong speaker, a mistimed cue or hidden lips.
    excused: float  # How far a face that has another name stops being a rival for a line.
    scene_s: float  # How long a scene is taken to last.

    # The presence term. Someone's chance of being in view is 1 during their line,
    presence_fade_s: float  # and fades over this time,
    presence_listed: float  # plus this in a scene where the script has them speak,
    presence_silent: float  # plus this anywhere.
    bit_part_lines: float  # Presence says less for a name with fewer lines than this.
    max_presence: float  # The most that presence can say of one person.

    # Whether two faces, or two clusters, are one person (`appearance.py`, `clustering.py`)
    # The kinds, each with the usual squared distance between two people. An embedding's is not known.
    descriptors: dict[str, float | None]
    within_track: float  # An embedding's squared distance within a track, over that between two people.
    subcluster_odds: float  # The least log-odds for the tracks of one sub-cluster,
    subcluster_cosine: float  # and the least cosine between their embeddings.
    pair_terms: float  # The weight of what terms say of pairs. A fit overrates it: voices err together.
    max_agreement: float  # Lines can be wrong together, and one person can have two names.
    cluster_temperature: float  # The odds between whole clusters are overconfident.

    # Whose each name is (`assignment.py`)
    cast_odds: float  # That a person has one of the names in play, before any evidence.
    other_name_odds: float  # That a new face has a name which is not in play here.
    has_name: float  # From this evidence, a known person is taken to have a name,
    established: float  # and from this (about ten lines spoken in view), to claim it in every video.
    unheard: float  # Log-odds against a name that is not in play here, unless a known person brings it.
    screen_time: float  # The odds of having a name grow as this power of the time on screen.
    never_in_view: float  # The factor on those odds for someone who is never in view when the name is given.
    # Few characters are seen for longer than this for each of their lines, and one more.
    seen_per_line_s: float

    def grouping(self, embedded: bool) -> Grouping:
        return self.embedded if embedded else self.bare


PARAMETERS_FILE = "parameters.json"  # In this package, or in a models folder.


def encoded(parameters: Parameters) -> bytes:
    return msgspec.json.format(msgspec.json.encode(parameters)) + b"\n"


def find_parameters(models: Path | None) -> Parameters:
    """Those that were fitted into this folder (or else `ONSCREEN_MODELS`), or the shipped ones."""
    folder = models or os.environ.get("ONSCREEN_MODELS")
    if not folder or not (path := Path(folder) / PARAMETERS_FILE).is_file():
        return shipped_parameters()
    try:
        return msgspec.json.decode(path.read_bytes(), type=Parameters)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(path, f"it is not as `onscreen train naming` writes it ({error})") from error


@cache
def shipped_parameters() -> Parameters:
    return msgspec.json.decode(Path(__file__).with_name(PARAMETERS_FILE).read_bytes(), type=Parameters)
