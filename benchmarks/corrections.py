"""What an editor's answers do on labelled programmes: how much they mend, and how seldom they do harm.

    python benchmarks/corrections.py RESULT=LABELS...

RESULT is one video's result folder, and LABELS its `faces.csv`. An error is a labelled face that was found,
and has a wrong name or, if it is one of the cast's, none. The simulated editor answers the first question,
ten times over, and first ticks the faces that are one person. It leaves a track without a label alone.

For harm, each right answer is given alone: every question's, and for every track its true name, or "not this
person" or "an extra". An answer does harm if another track that had its right name no longer has it.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from scenes import header, row

from onscreen import Review
from onscreen.app.results.score import comparable, match_faces, read_truth
from onscreen.naming.review_queue import Question

ANSWERS = 10


class Editor:
    def __init__(self, review: Review, labels: Path) -> None:
        self.review, faces = review, read_truth(labels)
        self.faces: dict[int, Counter[str]] = {}  # An extra's are under "".
        for face, match in zip(faces, match_faces(review.result().folder, faces), strict=True):
            if match:
                self.faces.setdefault(int(match.track), Counter())["" if face.extra else face.person] += 1
        self.truth = {track: each.most_common(1)[0][0] for track, each in self.faces.items()}
        self._unlabelled: list[int] = []

    def answer_first(self) -> int:
        """Returns how many faces it was shown. One without a label is shown only once."""
        while questions := self.review.state().questions_without(self._unlabelled):
            if self.answer(questions[0]):
                return len(questions[0].tracks + questions[0].maybe)
        return 0

    def names(self) -> list[str]:
        return [comparable(label.name or "") for label in self.review.result().labels.tracks]

    def errors(self) -> int:
        names = self.names()
        return sum(each.total() - each[names[track]] for track, each in self.faces.items())

    def answer(self, question: Question) -> bool:
        """False if none of its faces is labelled."""
        shown = [*question.tracks, *question.maybe]
        known = [track for track in shown if track in self.truth]
        self._unlabelled += [track for track in shown if track not in self.truth]
        if not known:
            return False
        votes = Counter(self.truth[track] for track in known if self.truth[track])
        who = max(
            votes, key=lambda each: (votes[each], each == comparable(question.suggestion or "")), default=""
        )
        right = [track for track in known if self.truth[track] == who]
        if who:
            self.review.name(right, who, but=set(known) - set(right))
        else:
            self.review.not_in_cast(right)
        return True

    def right_answers(self) -> Iterator[Callable[[], object]]:
        review, names = self.review, self.names()
        for question in review.questions():
            if self.truth.keys() & {*question.tracks, *question.maybe}:
                yield lambda question=question: self.answer(question)
        for track, who in self.truth.items():
            yield lambda t=track, who=who: review.name([t], who) if who else review.not_in_cast([t])
            if names[track] not in ("", who):
                yield lambda t=track: review.not_this_person([t], names[t])

    def harm(self) -> tuple[int, int]:
        """How many right answers do harm, of how many."""
        named = [track for track, name in enumerate(self.names()) if name and self.truth.get(track) == name]
        harmful, answers = 0, list(self.right_answers())
        for answer in answers:
            answer()
            names = self.names()
            harmful += any(names[track] != self.truth[track] for track in named)
            self.review.undo()
        self._unlabelled.clear()
        return harmful, len(answers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pairs", nargs="+", metavar="RESULT=LABELS")
    parser.add_argument("--no-harm", action="store_true", help="only the ten answers, which is quicker")
    args = parser.parse_args()
    header("Result", "Errors", "After ten answers", "Removed", "Faces shown", "Right answers that do harm")
    for result, labels in (pair.split("=") for pair in args.pairs):
        with (
            tempfile.TemporaryDirectory() as scratch,
            Review(shutil.copytree(result, Path(scratch, "one"))) as review,
        ):
            editor = Editor(review, Path(labels))
            harmful, answers = (0, 0) if args.no_harm else editor.harm()
            before = editor.errors()
            shown = sum(editor.answer_first() for _ in range(ANSWERS))
            after = editor.errors()
        row(result, before, after, f"{1 - after / max(before, 1):.0%}", shown, f"{harmful} of {answers}")


if __name__ == "__main__":
    main()
