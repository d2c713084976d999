from fractions import Fraction

import av
import pytest
from av.stream import Disposition
from hypothesis import given
from hypothesis import strategies as st
from made_videos import write_video

from onscreen.drivers import text_tracks
from onscreen.drivers.captions import Captions, caption_data
from onscreen.drivers.text_tracks import read_text_track
from onscreen.drivers.video import probe
from onscreen.drivers.video_decoding import Decoder
from onscreen.protocol.errors import InputError

ASS_HEADER = b"[Script Info]\nScriptType: v4.00+\n\n[V4+ Styles]\n\n[Events]\n"
LOAD, SHOW, ERASE, ROLL_UP, RETURN, ROW = (
    b"\x14\x20",
    b"\x14\x2f",
    b"\x14\x2c",
    b"\x14\x25",
    b"\x14\x2d",
    b"\x14\x70",
)


def with_tracks(path, *tracks, start_s=0, **how):
    """Each track is a codec, a language, a disposition, and a packet for each second from the first."""

    def prepare(container, _):
        packets = []
        for codec, language, disposition, payloads in tracks:
            stream = container.add_stream(codec)
            stream.codec_context.subtitle_header = ASS_HEADER
            stream.metadata["language"], stream.disposition = language, disposition
            stream.time_base = Fraction(1, 1000)
            for index, payload in enumerate(payloads):
                packet = av.Packet(payload)
                packet.stream, packet.time_base, packet.duration = stream, Fraction(1, 1000), 500
                packet.pts = packet.dts = 1000 * (start_s + index + 1)
                packets.append(packet)
        return packets

    return probe(write_video(path, **{"prepare": prepare, "sounds": [], "start_s": start_s} | how))


def lines(language, count, disposition=0):
    return "subrip", language, disposition, [f"{language} {count}".encode()] * count


def triples(pairs, field=0):
    odd = bytes(byte | (byte.bit_count() % 2 == 0) << 7 for byte in pairs)
    return [bytes([0xFC | field]) + odd[index : index + 2] for index in range(0, len(odd), 2)]


def with_captions(path, pairs, count=100, **how):
    """One pair in each frame, as an H.264 SEI message."""
    sent, first = triples(pairs), how.get("start_s", 0) * 25

    def edit(packet):
        index = packet.pts - first
        body = (
            b"\xb5\x00\x31GA94\x03\x41\xff"
            + (sent[index] if index < len(sent) else b"\xfc\x80\x80")
            + b"\xff"
        )
        edited = av.Packet(b"\0\0\0\1\x06\x04" + bytes([len(body)]) + body + b"\x80" + bytes(packet))
        for field in ("stream", "time_base", "pts", "dts", "is_keyframe"):
            setattr(edited, field, getattr(packet, field))
        return edited

    return probe(write_video(path, count=count, edit=edit, sounds=[], **how))


def decoded(pairs, channel=1, field=0):
    captions = Captions(channel)
    cues = [cue for index, data in enumerate(triples(pairs, field)) for cue in captions.feed(data, index)]
    return cues + captions.flush()


@pytest.mark.parametrize(
    ("name", "codec", "payload", "text"),
    [
        ("v.mkv", "subrip", "<i>Ça va,</i>\r\nOdile?".encode(), "<i>Ça va,</i>\nOdile?"),
        ("v.mkv", "webvtt", b"<v Odile>Yes.", "<v Odile>Yes."),
        ("v.mkv", "ass", rb"0,0,Default,Odile,0,0,0,,{\i1}Yes,\Nthanks.", "<v Odile>{\\i1}Yes,\nthanks."),
        ("v.mp4", "mov_text", b"\0\x0bYes, thanks", "Yes, thanks"),
    ],
)
def test_text_tracks(tmp_path, name, codec, payload, text):
    track = read_text_track(with_tracks(tmp_path / name, (codec, "fre", 0, [payload])))
    assert track.cues == [(1, 1.5, text)]
    assert track.description == "subtitle track 1 (fr)"


def test_cues_count_from_a_late_start(tmp_path):
    video = with_tracks(tmp_path / "v.mkv", lines("eng", 1), start_s=700)
    assert read_text_track(video).cues == [(1, 1.5, "eng 1")]


def test_the_choice_of_track(tmp_path):
    tracks = [
        lines("eng", 1, Disposition.forced | Disposition.default),
        lines("eng", 6, Disposition.comment),
        lines("eng", 4),
        lines("ger", 5),
        lines("spa", 1, Disposition.forced),
    ]
    video = with_tracks(tmp_path / "v.mkv", *tracks, sounds=[{"language": "eng"}])
    for language, text in [(None, "eng 4"), ("en-GB", "eng 4"), ("de", "ger 5"), ("deu", "ger 5")]:
        assert read_text_track(video, language).cues[0].text == text
    assert read_text_track(video, "es").forced
    with pytest.raises(InputError, match="no subtitles in fi, only in de, en, es"):
        read_text_track(video, "fi")
    with pytest.raises(InputError, match="not a language code"):
        read_text_track(video, "the usual")


def test_a_full_untagged_track_beats_a_forced_one(tmp_path):
    video = with_tracks(tmp_path / "v.mkv", lines("eng", 2, Disposition.forced), lines("und", 4))
    assert read_text_track(video, "en").cues[0].text == "und 4"


def test_text_is_preferred_to_pictures(tmp_path):
    bitmaps = "dvdsub", "eng", 0, [bytes(200)] * 3
    assert read_text_track(with_tracks(tmp_path / "w.mkv", bitmaps, lines("eng", 2))).cues


def test_no_picture_is_decoded_to_find_nothing(tmp_path, monkeypatch):
    video = probe(write_video(tmp_path / "video.ts"))
    monkeypatch.setattr(Decoder, "feed", None)
    assert read_text_track(video) is None


@pytest.mark.parametrize(("name", "start_s"), [("v.ts", 0), ("v.ts", 95442), ("v.mp4", 0), ("v.mkv", 0)])
def test_captions_in_reordered_frames(tmp_path, name, start_s):
    pairs = LOAD + ROW + b"The tide turned." + SHOW + bytes(2 * 39) + ERASE
    track = read_text_track(with_captions(tmp_path / name, pairs, start_s=start_s))
    assert track.description == "closed captions (CC1)"
    assert track.cues == [(pytest.approx(0.4, abs=0.001), pytest.approx(2, abs=0.001), "The tide turned.")]


def test_a_large_file_is_only_sampled(tmp_path, monkeypatch):
    monkeypatch.setattr(text_tracks, "_SAMPLED_FROM_BYTES", 0)
    assert read_text_track(with_captions(tmp_path / "with.ts", LOAD + ROW + b"Ahoy" + SHOW, count=400)).cues
    monkeypatch.setattr(text_tracks, "_timed_caption_data", None)
    assert read_text_track(probe(write_video(tmp_path / "without.ts", count=400, sounds=[]))) is None


def test_each_line_of_roll_up_comes_once():
    pairs = ROLL_UP + ROW + b"Gale" + RETURN + b"warnings" + RETURN + b"soon" + RETURN + ERASE
    assert decoded(pairs) == [(2, 5, "Gale"), (5, 10, "warnings"), (10, 13, "soon")]


def test_pop_on_captions_that_start_alike_stay_apart():
    pairs = LOAD + ROW + b"Aye." + SHOW + LOAD + ROW + b"Aye, sir" + SHOW + ERASE
    assert decoded(pairs) == [(4, 11, "Aye."), (11, 12, "Aye, sir")]


def test_channels_stay_apart():
    pairs = LOAD + ROW + b"Left" + b"\x1c\x20\x1c\x70" + b"Gauche" + b"\x1c\x2f" + SHOW
    assert [[cue.text for cue in decoded(pairs, channel)] for channel in (1, 2, 3)] == [
        ["Left"],
        ["Gauche"],
        [],
    ]
    assert [cue.text for cue in decoded(pairs, channel=3, field=1)] == ["Left"]


@given(st.lists(st.binary(max_size=40) | st.sampled_from(triples(LOAD + SHOW + ROLL_UP + RETURN + b"ab"))))
def test_any_bytes_give_ordered_cues(chunks):
    captions, cues = Captions(), []
    for index, chunk in enumerate(chunks):
        cues += captions.feed(caption_data(av.Packet(b"GA94\x03\x5f\xff" + chunk)), index)
    times_s = [time_s for cue in cues + captions.flush() for time_s in cue[:2]]
    assert times_s == sorted(times_s)


def test_real_captions_against_a_reference_decoder(data):
    path = data / "broadcast/BigBuckBunny_256x144-24fps.ts"
    rows = path.with_name(f"{path.stem}-C1.608").read_text().splitlines()
    shown_s = [int(row[6:8]) + int(row[9:12]) / 1000 for row in rows if "{EOC}" in row]
    cues = read_text_track(probe(path)).cues
    assert len(cues) == 13
    assert all(min(abs(cue.start_s - time_s) for time_s in shown_s) < 0.05 for cue in cues)


def test_real_channels_and_bitmaps(data):
    video = probe(data / "broadcast/multi-channel-608-captions.ts")
    first, third = ({cue.text for cue in read_text_track(video, channel).cues} for channel in ("CC1", "cc3"))
    assert len(first) >= 3 and len(third) >= 3 and not first & third
    with pytest.raises(InputError, match="pictures, but their tracks are empty"):
        read_text_track(probe(data / "broadcast/tsduck-026.ts"))
