"""The numbers of the default method, as one record. `parameters.json` holds those that ship."""

from functools import cache
from pathlib import Path

import msgspec


class DescriptorPrior(msgspec.Struct, frozen=True):
    """What is assumed of a descriptor until a programme shows otherwise. Ratios are of squared distances."""

    within: float  # Of one track's faces, over two people's.
    same: float  # Of two good sub-clusters of one person, over two people's.
    scatter: float  # Of the logarithm of two people's distance.
    looseness: float  # How much more one person's scatters, for each unit that it lies lower.
    frailty: float  # How fast its noise grows as faces get small, turned or blurred.
    trust: float  # Under 1 where it repeats what another kind says.
    say: float  # Its weight in whether two tracks are near copies.
    apart: float | None  # Of two people. Only a model's own descriptor has unknown units.


class Parameters(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    weights: dict[str, float]  # Of each term. One that is not listed has the weight 1.
    descriptors: dict[str, DescriptorPrior]

    # Which face speaks a line (`association.py`)
    # That the speaker is off screen, against a face whose lips say nothing either way.
    off_screen_odds: float
    voice_over_odds: float  # The same, for a line that is marked as heard from elsewhere.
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

    # Score calibration (`appearance.py`)
    good_quality: float  # A face of this quality counts as one face.
    prior_pairs: float  # What an assumed distance is worth against pairs that were seen,
    usual_worth: float  # and the usual distance between two people,
    guess_worth: float  # and a guess at it from the spread within tracks.
    noise_floor: float  # The share of a sub-cluster's noise that no averaging removes.
    poor_alike: float  # How much closer two people lie when both faces are as poor as can be.
    shrink: float  # Means of many sub-clusters lie closer together than their noise explains,
    two_averaged: float  # and their distances scatter more, for two people
    one_averaged: float  # and for one.
    tails: float  # The degrees of freedom of the distances' Student's t.

    # Sub-clusters (`chunk.py`), on the scale of `ScoreCalibration.similarity`
    same_subcluster: float  # The least for tracks of one sub-cluster,
    same_clothes: float  # and for their clothes alone.
    recall_from: float  # From here a sub-cluster begins to recall one of a known person's,
    recall: float  # with this log-likelihood ratio for each unit beyond,
    max_recall: float  # up to this,
    recalled_clothes: float  # if their clothes are at least this alike. Light differs between videos.
    bare_doubt: float  # How much more alike they must be with neither clothes nor an embedding to compare.
    one_scene_s: float  # Tracks this near in time are taken to be in one scene,
    costume_s: float  # and a person's clothes to last about this long.

    # Whether two clusters are one person (`clustering.py`)
    new_person_odds: float  # Against a sub-cluster's being a given person who has only one other.
    fame: float  # How much likelier a person gets for the sub-clusters that they already have.
    two_groups: float  # One person's sub-clusters seldom form two large clusters.
    absent: float  # Log-odds against a face's being a given person who is known only from elsewhere.
    max_absent_similarity: float  # The most that HOG, hair and skin say for that. Their means are much alike.
    max_agreement: float  # Lines can be wrong together, and one person can have two names.
    together: float  # Against, for each pair of tracks on screen together. Mirrors are the exception.
    never_together: float  # For, when they share scenes and yet never the screen.
    clothes: float  # The weight of the clothes' mean ratio.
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


@cache
def shipped_parameters() -> Parameters:
    return msgspec.json.decode(Path(__file__).with_name("parameters.json").read_bytes(), type=Parameters)
