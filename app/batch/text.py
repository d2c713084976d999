"""Settles which text is a video's, and reads it. Where several files fit, it asks and does not guess."""

from dataclasses import dataclass, field
from pathlib import Path

import langcodes
from msgspec.structs import replace

from ...actors.subtitle_pictures import read_pictures
from ...dialogue.alignment import Aligner
from ...dialogue.reading import dialogue_from_cues, load_aligner, read_dialogue
from ...dialogue.scripts import read_script
from ...dialogue.subtitles import read_cues
from ...drivers.text_tracks import picture_file, read_text_track
from ...drivers.video import video_timing
from ...protocol.errors import InputError, PictureSubtitlesError
from ...protocol.evidence import RECOGNISED, VOICE
from ...protocol.records.analysis import Analysis, VideoInfo
from ...protocol.records.dialogue import Dialogue, VideoTiming
from ..options import NameOptions
from .file_names import Role, language_in
from .pairing import Candidate, Episode

_CHANNELS = ("CC1", "CC2", "CC3", "CC4")
_MOST_LISTED = 4
_SAME_LANGUAGE = 9  # The most that `tag_distance` gives for two regions' forms of one language.


def is_channel(language: str | None) -> bool:
    return (language or "").upper() in _CHANNELS


@dataclass
class VideoText:
    subtitles: Path | None = None
    inside: str | None = None  # Which of the video's own tracks, when there is no file.
    script: Path | None = None
    dialogue: Dialogue = field(default_factory=Dialogue)
    listener: Aligner | None = None  # For lines that are still to be recognised in the sound.

    def completed(self, analysis: Analysis) -> Dialogue:
        """The dialogue, with what only the analysis can add."""
        kinds, notes = {each.kind for each in analysis.observations}, self.dialogue.notes
        if analysis.video.has_sound and "voice" in analysis.models and VOICE not in kinds:
            notes = [*notes, "No speech was heard in its sound, so voices were not used."]
        elif self.listener and "recogniser" in analysis.models and RECOGNISED not in kinds:
            notes = [*notes, "No speech was recognised in it."]
        if not (self.listener and RECOGNISED in kinds):
            return replace(self.dialogue, notes=notes)
        heard = self.listener.align(
            (o.start_s, o.end_s, o.text) for o in analysis.observations if o.kind == RECOGNISED
        )
        note = "Its lines were recognised from the sound, so some words and names are wrong."
        return replace(heard, recognised=True, cues=[], notes=[*notes, note, *heard.notes])


def read_text(episode: Episode, video: VideoInfo, options: NameOptions) -> VideoText:
    notes: list[str] = []
    timing = video_timing(video, options.frame_rate)
    script, unread = _choose(episode, "script", options, timing)
    notes += [f"Did not use {Path(error.subject).name} as its script: {error.cause}." for error in unread]
    subtitles, unread = _choose(episode, "subtitles", options, timing)
    text = VideoText(subtitles, None, script)

    track = None
    if subtitles and (pictures := picture_file(subtitles, options.language)):
        try:
            track = read_pictures(pictures)
        except PictureSubtitlesError as error:
            unread.append(error)
            text.subtitles = None
        subtitles = None
    if not (subtitles or track) and options.search and "subtitles" not in episode.given:
        try:
            track = read_text_track(video, options.language, read_pictures)
        except InputError as error:
            unread.append(error)
    if subtitles:
        text.dialogue = read_dialogue(
            subtitles, script, aliases=options.aliases, cast=options.cast, timing=timing
        )
    elif track:
        text.inside = None if text.subtitles else track.description
        text.dialogue = dialogue_from_cues(track.cues, script, aliases=options.aliases, cast=options.cast)
        if track.forced:
            notes.append("Its only subtitles are forced ones, which leave out most lines.")
    elif script and _has_times(script, timing):
        text.subtitles, text.script = script, None
        text.dialogue = read_dialogue(script, aliases=options.aliases, cast=options.cast, timing=timing)
    elif options.transcribe and video.has_sound:
        text.listener = load_aligner(script, aliases=options.aliases, cast=options.cast)
    else:
        _do_without(episode, script, unread, options)
        text.script = None
        if script:
            notes.append(f"Did not use {script.name}: a script has no times, and no subtitles were found.")
        if video.has_sound:
            notes.append("It has no subtitles. --transcribe would make lines from its speech.")
        elif options.transcribe:
            notes.append("It has no sound to transcribe.")
    notes += [f"Did not use the subtitles of {Path(error.subject).name}: {error.cause}." for error in unread]
    if text.dialogue.lines and not text.script and not any(line.speaker for line in text.dialogue.lines):
        notes.append("Its subtitles name no speakers, and it has no script.")
    text.dialogue.notes = notes + text.dialogue.notes
    return text


def _do_without(
    episode: Episode, script: Path | None, unread: list[InputError], options: NameOptions
) -> None:
    """Raises if subtitles are needed. Teletext and pictures that cannot be read only get a note."""
    for error in unread:
        if "subtitles" in episode.given or not isinstance(error, PictureSubtitlesError):
            raise error
    if unread:
        return
    if options.language and "subtitles" not in episode.given:
        raise InputError(episode.video, f"it has no subtitles in {options.language}, beside it or inside it")
    if script and "script" in episode.given:
        raise InputError(script, "a script has no times of its own: give the subtitles too, or --transcribe")


def _has_times(script: Path, timing: VideoTiming) -> bool:
    """An as-broadcast table may."""
    try:
        return bool(read_cues(script, timing))
    except InputError:
        return False


def _choose(
    episode: Episode, role: Role, options: NameOptions, timing: VideoTiming
) -> tuple[Path | None, list[InputError]]:
    """The one file that fits and can be read, and why others that fit cannot."""
    if role in episode.given:
        if role == "script" and (script := episode.given[role]):
            read_script(script)  # Its own fault comes before that of having no subtitles.
        return episode.given[role], []
    readable, unread, pictures = [], [], {}
    for candidate in _in_language(episode.found.get(role, []), role, options):
        try:
            if role == "subtitles" and (track := picture_file(candidate.path)):
                pictures[track.path] = candidate  # Once for both files of a DVD's pair.
                continue
            read_script(candidate.path) if role == "script" else read_cues(candidate.path, timing)
            readable.append(candidate)
        except InputError as error:
            unread.append(error)
    every = readable, list(pictures.values())
    full = ([candidate for candidate in each if "forced" not in candidate.tags] for each in every)
    readable = next(filter(None, (*full, *every)), [])
    advice = f"choose with --{role} or --manifest"
    if len(readable) > 1:
        if len({language_in(candidate.tags) for candidate in readable}) > 1 and not options.language:
            advice = f"choose with --language, --{role} or --manifest"
        names = ", ".join(candidate.path.name for candidate in readable[:_MOST_LISTED])
        names += ", ..." * (len(readable) > _MOST_LISTED)
        raise InputError(episode.video, f"{len(readable)} files could be its {role} ({names}): {advice}")
    if readable and readable[0].rival:
        cause = f"{readable[0].path.name} could be its {role} or that of {readable[0].rival}"
        raise InputError(episode.video, f"{cause}: {advice}")
    return (readable[0].path, []) if readable else (None, unread)


def _in_language(candidates: list[Candidate], role: Role, options: NameOptions) -> list[Candidate]:
    if is_channel(options.language):
        return [] if role == "subtitles" else candidates
    if not options.language:
        return candidates
    distances = {
        candidate: langcodes.tag_distance(options.language, language, ignore_script=True)
        for candidate in candidates
        if (language := language_in(candidate.tags))
    }
    nearest = min([_SAME_LANGUAGE, *distances.values()])
    fitting = [candidate for candidate, distance in distances.items() if distance <= nearest]
    return fitting or [candidate for candidate in candidates if candidate not in distances]
