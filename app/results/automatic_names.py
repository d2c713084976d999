"""The first step of a derivation: what the namer makes of some videos, and what the gallery learns."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from ...naming import season
from ...naming.corrections import respelt_labels, unmerged
from ...naming.straps import offers_names
from ...protocol.records.decisions import Ledger
from ...protocol.records.identities import Gallery, Labels, Programme, sights_of, speller
from ...store.gallery import GalleryFile
from ...store.gallery_shortlist import shortlist
from .derivation import Derivation
from .erasure import faceless
from .folder import JOINT


def name_together(gallery: GalleryFile, group: Sequence[Derivation], *, keeps_text: bool) -> None:
    """Runs the namer on videos of one method and one set of models, and saves what the gallery learns.

    With `keeps_text`, a video that is seen again without its text keeps what that once showed.
    """
    log, method, models = gallery.log, group[0].basis.method, group[0].analysis.models
    clock, ledger, spelt, last = log.clock, log.ledger, speller(gallery.spellings()), gallery.last_number
    programmes, earlier = [], []
    for each in group:
        gone = each.decider.resolver.erased(log.read(each.basis.key))
        analysis = faceless(each.analysis, gone, Ledger()) if gone else each.analysis
        # Only the case of a name follows the gallery here. Renames come with the decisions.
        dialogue = each.names.dialogue.respelt(
            lambda name: spelt(name) if ledger.shown(name) == name else name
        )
        each.change(analysis, replace(each.names, dialogue=dialogue))
        programmes.append(Programme.of(analysis, dialogue, each.basis.key).respelt(spelt))
        earlier.append(each.names.labels)
    keys = {programme.key for programme in programmes}
    held = before = Gallery()
    withdrawn: Collection[str] = ()
    learns = method == JOINT and all(each.basis.learnt for each in group)
    if method == JOINT:
        heard = {line.speaker for each in programmes for line in each.dialogue.lines}
        heard |= {seen.name for each in programmes for seen in each.observations}
        people = {person for labels in earlier for person in labels.people}
        rows = shortlist(gallery, models, keys, season.sample_faces(programmes), filter(None, heard), people)
        held = before = gallery.load(models, rows)
        kept = [each for each in programmes if not offers_names(each) and season.has_heard(held, each.key)]
        if kept and keeps_text and len(group) > 1:  # The namer learns nothing from such a video.
            for each in group:
                name_together(gallery, [each], keeps_text=keeps_text)
            return
        learns &= not (kept and keeps_text)
        if withdrawn := keys if learns or all(map(offers_names, programmes)) else ():
            before = season.without_videos(held, keys, gallery.enrolled())

    def barred(number: int) -> bool:
        if ledger.heir(number) != number:
            return ledger.heir(number) is None
        return gallery.seen_elsewhere(number, withdrawn)

    labels, after, numbers = season.name_group(
        programmes, earlier, before, group[0].decider.namer, method, barred
    )
    with gallery.writing():
        gallery.reserve_up_to(max(numbers.values(), default=0))
        if learns:
            had = {key: gallery.people_in(key) for key in keys}
            called = [season.names_of(each) for each in labels]
            claims = {}
            for programme, names in zip(programmes, called, strict=True):
                claims |= season.claims_of(after, programme.key, names)
            sights = [sights_of(p.tracks, each.tracks) for p, each in zip(programmes, labels, strict=True)]
            everyone = {person: sight for each in sights for person, sight in each.items()}
            numbers |= gallery.save(held, after, models, everyone, numbers, claims, last)
            for programme, shown in zip(programmes, sights, strict=True):
                pictures = {numbers[own]: sight for own, sight in shown.items() if own in numbers}
                gallery.picture(programme.key, pictures, had[programme.key])
        numbers = number_the_rest(gallery, labels, numbers, by_name=method != JOINT)
        standings = gallery.standings()
        for each, own in zip(group, labels, strict=True):
            own = unmerged(respelt_labels(own.renumbered(numbers), ledger.stored), each.names.labels, ledger)
            if adopted := each.names.adopted:
                speakers = {line.speaker for line in each.names.dialogue.lines if line.speaker}
                own, adopted = season.overlaid(adopted, own, speakers, gallery.spare_number)
            corrected = each.names.corrected and replace(each.names.corrected, steps=[-1])
            each.names = replace(each.names, labels=own, corrected=corrected, adopted=adopted)
            each.basis = replace(each.basis, gallery=log.id, named_at=clock, learnt=learns)
            each.basis.taught, each.basis.taught_at = [], clock
            each.basis.standings = [(person, standings.get(person, "")) for person in sorted(set(own.people))]
    for each in group:
        each.decide(gallery)
        is_other = each.names.adopted or any(ledger.heir(n) != n for n in each.names.labels.people)
        each.teach(gallery, anyway=learns and bool(is_other))  # Other than the namer had it.


def number_the_rest(
    gallery: GalleryFile, labels: Iterable[Labels], numbers: dict[int, int], *, by_name: bool
) -> dict[int, int]:
    """Numbers for those whom the gallery has not learnt."""
    numbers = dict(numbers)
    for each in labels:
        for person, name in season.names_of(each).items() if by_name else ():
            if len(found := gallery.numbers_named(name)) == 1:
                numbers[person] = found[0]
        numbers |= {
            person: gallery.spare_number() for person in dict.fromkeys(each.people) if person not in numbers
        }
    return numbers
