"""Takes a result into an archive that did not make it: one of 0.1, or one from another gallery's folder."""

from pathlib import Path

from msgspec.structs import replace

from ...naming import season
from ...protocol.names import folded
from ...protocol.records.decisions import Decision
from ...store import gallery_edits
from ...store.corrections import read_corrections
from ...store.gallery import GalleryFile
from .automatic_names import name_together, number_the_rest
from .corrections import ABOUT_FACES, anchor
from .derivation import Derivation
from .folder import JOINT, LIVE


def import_decisions(gallery: GalleryFile, folder: Path) -> None:
    """Takes into the log what a result of 0.1, or from another gallery's archive, brings with it."""
    if not (brought := read_corrections(folder)):
        return
    stranger = Derivation.read(folder)
    shown, decisions = stranger.names.corrected or stranger.names, []
    heard = {folded(line.speaker) for line in stranger.names.dialogue.lines if line.speaker}
    scope = {"video": stranger.basis.key, "duration_s": stranger.analysis.video.duration_s}
    for each in brought:
        # Another gallery's numbers mean nothing here.
        tracks = [t for t, label in zip(stranger.analysis.tracks, shown.labels.tracks, strict=True)
                  if label.person == each.person]  # fmt: skip
        if each.kind == "call" and tracks:
            decisions.append(replace(each, kind="name", person=0, faces=list(map(anchor, tracks)), **scope))
        elif each.kind in (*ABOUT_FACES, "erased", "rename") or each.digests:
            merges = each.merges or (each.everywhere and {folded(each.name), folded(each.old_name)} <= heard)
            decisions.append(replace(each, video=each.video and stranger.basis.key, person=0, merges=merges))
    with gallery.writing():
        new = gallery.log.adopt(decisions)
        gallery_edits.take_back_renames(gallery, [each for each in new if each.everywhere])


def adopt(gallery: GalleryFile, stranger: Derivation, *, keeps_text: bool) -> None:
    """Gives a result that was made elsewhere this gallery's numbers. Its names stay as they are."""
    names, basis, last = stranger.names, stranger.basis, gallery.last_number
    if basis.method != LIVE:
        names = replace(names, labels=season.one_name_each(names.labels))
    records = dict(names.corrected.records) if names.corrected else {}
    was = (names.corrected or names).labels.tracks
    stranger.basis = basis = replace(basis, gallery=gallery.log.id, inputs="", learnt=basis.method == JOINT)
    # A number can stay if the gallery has never given it out, or if the result was named with this gallery.
    people, known = set(names.labels.people), gallery.people_in(basis.key)
    own = known if 2 * len(people & known) > len(people | known) else set()
    fresh = names.labels.renumbered({person: person * (person > last or person in own) for person in people})
    if basis.method == JOINT:
        stranger.names = replace(names, labels=fresh, adopted=names.labels, corrected=None, basis=None)
        name_together(gallery, [stranger], keeps_text=keeps_text)
    else:
        gallery.reserve_up_to(max(fresh.people, default=0))
        numbers = number_the_rest(gallery, [names.labels], {n: n for n in fresh.people}, by_name=True)
        stranger.names = replace(names, labels=names.labels.renumbered(numbers), corrected=None, basis=None)
        stranger.basis = replace(basis, standings=[], taught=[])
    now = (stranger.names.corrected or stranger.names).labels.tracks
    numbers = {old.person: new.person for old, new in zip(was, now, strict=True)}
    for person, fields in records.items():
        if person in numbers and numbers[person] not in gallery.log.ledger.records:
            gallery.log.add([Decision(kind="record", person=numbers[person], fields=fields)])
