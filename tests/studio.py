"""A live classifier on invented programmes, linked to a gallery that an editor also has open."""

from replays import SETTINGS, invented, runs_of

from onscreen.actors.live_classifier import LiveClassifier
from onscreen.app.live.gallery_link import GalleryLink
from onscreen.app.live.roster import Roster
from onscreen.protocol.live_messages import GalleryDelta, GalleryEdited, LiveReport, TrackQuestion
from onscreen.protocol.records.identities import Prototype, Sight
from onscreen.store import gallery_edits as edits

MODELS = {"embedding": "invented"}


class Studio:
    def __init__(self, gallery, editor=None):
        self.editor, self.labels, self.speech, self.roster = editor, {}, [], Roster()
        self.link = GalleryLink(gallery, MODELS)
        self.replace_classifier()

    @property
    def names(self):
        """Each track's so far."""
        return [label.name for label in self.labels.values()]

    def replace_classifier(self):
        self._classifier = LiveClassifier(SETTINGS)
        self._feed(self.link.load())

    def cue(self, *shots, **called):
        """The script gives the lines of those in `called` to someone else."""
        self.tracks, dialogue, cuts_s = invented(*shots)
        dialogue = dialogue.respelt(lambda name: called.get(name, name))
        self._runs, self.labels = list(runs_of(self.tracks, dialogue, cuts_s=cuts_s)), {}

    def play(self, until_s=float("inf")):
        while self._runs and self._runs[0].info.times_s[-1] < until_s:
            self._feed(self._runs.pop(0))
            self.settle()
        return self.names

    def settle(self, *, saving=True):
        if saving:
            self.link.save()
        while self.link.edits:
            self._feed(self.link.edits.popleft())

    def say(self, track, kind, name="", *, saving=True, whole=False):
        """As the desk does. Returns the decision's step, or None if it is refused."""
        question = TrackQuestion(number=0, source="studio", track=track, kind=kind, name=name, whole=whole)
        (answer,) = self._classifier.feed(question)
        if answer.refusal:
            return None
        step = self.link.decide(answer)
        self.settle(saving=False)
        self.settle(saving=saving)
        return step

    def undo(self, step):
        assert self.link.undo(step)
        self.settle()

    def enrol(self, name, track):
        face = self.tracks[track].faces[0]
        one = {"embedding": 1}
        prototype = Prototype(descriptors=face.descriptors, weights=one, counts=one, seconds=0, evidence={})
        return edits.enrol(self.editor, name, {str(track): (prototype, Sight(None, b"", 0))}, MODELS)

    def saved(self):
        return [(member.name, member.photos, member.videos) for member in edits.members(self.editor)]

    def _feed(self, message):
        for answer in self._classifier.feed(message):
            if isinstance(answer, GalleryDelta):
                self.link.learn(answer, self.roster.sights({person.id for person in answer.gallery.people}))
            elif isinstance(answer, GalleryEdited):
                self.roster.amend(answer.renamed, self.link.rulings)
            elif isinstance(answer, LiveReport):
                self.link.count(answer.next_person)
                self.roster.add("studio", answer)
                self.labels |= {label.track: label for label in answer.labels}
                self.speech += answer.speech
