import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onscreen.drivers.streams.hls_text import segment_cues
from onscreen.drivers.streams.sources import parse_source, parse_sources
from onscreen.protocol.errors import InputError
from onscreen.protocol.events import SOURCE_NAME


@pytest.mark.parametrize(
    ("text", "name", "kind", "shown"),
    [
        ("news=rtmp://tv.example/live/KEY", "news", "network", "rtmp://tv.example"),
        ("https://a:b@tv.example:8443/x.m3u8?t=1", "tv-example", "network", "https://tv.example:8443"),
        ("udp://@:1234", "udp", "network", "udp://:1234"),
        ("2", "camera2", "camera", "camera 2"),
        ("door=/dev/video1", "door", "camera", "camera 1"),
        ("-", "stdin", "pipe", "standard input"),
        ("/dev/stdin", "stdin", "pipe", "standard input"),
    ],
)
def test_names_and_kinds(text, name, kind, shown, monkeypatch):
    monkeypatch.setattr(os, "isatty", lambda _: False)
    source = parse_source(text)
    assert (source.name, source.kind, source.shown) == (name, kind, shown)


def test_files_keep_their_equals_signs_and_get_distinct_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "e=mc2 v1.0.ts").touch()
    assert [s.name for s in parse_sources(["e=mc2 v1.0.ts"] * 2)] == ["e-mc2-v1-0", "e-mc2-v1-0-2"]


def test_several_named_pipes_can_be_sources(tmp_path):
    for name in "ab":
        os.mkfifo(tmp_path / name)
    assert [source.kind for source in parse_sources(str(tmp_path / name) for name in "ab")] == ["pipe"] * 2


def test_a_terminal_is_not_waited_on_for_video(monkeypatch):
    monkeypatch.setattr(os, "isatty", lambda descriptor: descriptor == 0)
    with pytest.raises(InputError, match="terminal"):
        parse_source("-")


@pytest.mark.parametrize("texts", [["gone.ts"], ["concat://a|b"], ["a.b=0"], ["-", "x=-"], [""]])
def test_bad_sources_are_refused(texts):
    with pytest.raises(InputError):
        parse_sources(texts)


@given(
    st.sampled_from(["rtsp://", "x=https://", "rtps://", "rtsp:/", ""]),
    st.sampled_from(["me:{}@tv.example/a", "me:{}@tv.example", "tv.example/live?key={}", "h:1/live/{}"]),
    st.lists(st.sampled_from([*"@/?#:=[] %1", "secret"]), max_size=5),
)
def test_no_secret_shows_however_it_is_written(start, form, pieces):
    try:
        source = parse_source(start + form.format("".join(pieces) + "secret"))
    except InputError as error:
        assert "secret" not in str(error)
    else:
        assert "secret" not in repr(source)
        assert SOURCE_NAME.fullmatch(source.name)


def test_a_timestamp_map_moves_cues_to_the_clock_of_the_pictures():
    data = (
        b"WEBVTT\r\nX-TIMESTAMP-MAP=LOCAL:00:10.000,MPEGTS:9000000\r\n\r\n00:11.000 --> 00:12.500\r\nAhoy\r\n"
    )
    assert segment_cues(data) == [(101.0, 102.5, "Ahoy")]
