"""`live --config`: channels that come and go as their file is saved."""

import threading
from itertools import pairwise

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from on_air import on_air
from processes import actors_called, wait_until
from stream_servers import clip, folder_server, mjpeg_server, tcp_server

from onscreen.actors import live_pipeline
from onscreen.app.cli import main
from onscreen.app.live.channels import read_channels
from onscreen.app.options import LiveOptions
from onscreen.app.results.result import load_all
from onscreen.protocol.errors import InputError


def save(path, **channels):
    tables = (f"[sources.{name}]\n{text}\n" for name, text in channels.items())
    (draft := path.with_suffix(".draft")).write_text("".join(tables) or "[sources]\n")
    return draft.replace(path)


@pytest.mark.parametrize("engine", ["inline", "ray"])
def test_saving_adds_changes_and_removes_channels_and_leaves_the_others_alone(engine, tmp_path, monkeypatch):
    def sources():
        return actors_called("LiveSource", psutil.Process().children(recursive=True))

    monkeypatch.setattr(live_pipeline, "_SPARE_S", 0.2)
    (tmp_path / "bars.ts").write_bytes(clip(1))
    (tmp_path / "news.srt").write_text("1\n00:00:00,200 --> 00:00:00,700\nINES: Good evening.\n")
    config = tmp_path / "channels.toml"
    with mjpeg_server(rate=5) as steady, tcp_server([clip(2), threading.Event()]) as guest:
        kept = {"steady": f'url = "{steady}"'}
        with on_air(config=save(config, **kept), engine=engine, out=tmp_path / "log") as desk:
            desk.await_event("faces.steady.")
            save(config, **kept, guest=f'url = "{guest}"')
            desk.await_event("faces.guest.")
            assert len(sources()) == 2 * (engine == "ray")

            save(config, steady="url =")
            assert "line 2" in desk.await_event("status.steady.", state="misconfigured").detail
            health = desk.ask("/health")[1]
            assert (list(health["sources"]), bool(health["config_error"])) == (["guest", "steady"], True)

            save(config, **kept, guest='url = "bars.ts"\nsubtitles = "news.srt"')
            assert desk.await_event("speech.guest.").speaker == "Ines"
            desk.await_event("status.guest.", state="ended")
            save(config, steady=kept["steady"] + "\nleast_confidence = 0.9")
            desk.await_event("status.guest.", state="removed")
            wait_until(lambda: list(desk.ask("/health")[1]["sources"]) == ["steady"], "the removal")
            assert desk.ask("/health")[1]["config_error"] is None
            wait_until(lambda: len(sources()) == (engine == "ray"), "the spare actor to end")
            desk.await_event("faces.steady.", len(desk.events))
            save(config)
            desk.await_event("status.steady.", state="removed")
            mark = len(desk.events)
            save(config, guest='url = "bars.ts"')
            desk.await_event("status.guest.", mark, state="ended")
    states = [event.state for event in desk.of("status.steady.")]
    assert (states.count("connected"), states.count("restarting")) == (1, 0)
    assert all(b.shot == a.shot + 1 for a, b in pairwise(desk.of("shot.guest.")))
    logged = [result.folder.name.partition("-")[0] for result in load_all(tmp_path / "log")]
    assert sorted(logged) == ["guest"] * 3 + ["steady"]


def test_a_channel_that_failed_is_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr(live_pipeline, "_GIVEN_UP_S", 0.2)
    with (
        folder_server(tmp_path) as url,
        on_air(config=save(tmp_path / "c.toml", a=f'url = "{url}/a.ts"')) as desk,
    ):
        desk.await_event("status.a.", state="failed")
        (tmp_path / "draft").write_bytes(clip(1))
        (tmp_path / "draft").rename(tmp_path / "a.ts")
        desk.await_event("faces.a.")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_channel_has_its_own_settings_and_the_commands_for_the_rest(tmp_path, encoding):
    text = '[sources."Zürich"]\nurl = 0\nlanguage = "de-CH"\nleast-confidence = 1\n'
    text += 'script = "Drehbuch für heute.txt"\n'
    text += '[sources.b]\nurl = "rtsp://127.0.0.1/b"\nscript = ""\n'
    (path := tmp_path / "c.toml").write_text(text, encoding, newline="\r\n")
    first, second = read_channels(path, LiveOptions(script=tmp_path / "all.txt", language="en")).values()
    assert (first.source.name, first.source.kind, first.language) == ("Zürich", "camera", "de-CH")
    assert (first.least_confidence, first.text[1]) == (1, tmp_path / "Drehbuch für heute.txt")
    assert (second.language, second.least_confidence, second.text[1]) == ("en", 0, None)


URL = 'url = "rtsp://desk:s3cret@127.0.0.1:1/a"'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (f"[source.a]\n{URL}", "[sources.NAME]"),
        (f'[sources."a.b"]\n{URL}', "letters, digits"),
        (f"[sources.a]\n{URL[:-1]}", "not TOML"),
        (f"[sources.a]\n{URL.replace('://', ':/')}", "[sources.a]: the source: no such file"),
        ("[sources.a]\nscript = 'a.txt'", "url"),
        ('[sources.a]\nurl = "C:\\Users\\a.ts"', "single quotes"),
        ('[sources.a]\nurl = "D:\\tapes\\news.ts"', "single quotes"),
        (f"[sources.a]\n{URL}\nmin_confidence = 0.9", "use least_confidence"),
        (f"[sources.a]\n{URL}\nleast_confidence = 90", "least_confidence"),
        (f"[sources.a]\n{URL}\nlanguage = 'English (UK)'", "a code such as"),
        (f"[sources.a]\n{URL}\nscript = 'gone.txt'", "gone.txt"),
    ],
)
def test_a_file_that_is_broken_at_the_start_is_refused_without_its_password(text, cause, tmp_path, capsys):
    (path := tmp_path / "channels.toml").write_text(text)
    assert main(["live", "--config", str(path), "--publish", "off"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert "channels.toml" in line
    assert "s3cret" not in line


@given(
    st.sampled_from(["url", "script", "language", "caption_channel", "x"]),
    st.text("'\"\\u0[]{}=.~/a1 ", max_size=12),
)
def test_any_value_gives_channels_or_a_clear_error(tmp_path_factory, key, value):
    path = tmp_path_factory.getbasetemp() / "any.toml"
    for written in (value, f'"{value}"'):
        save(path, a=f"{URL * (key != 'url')}\n{key} = {written}")
        try:
            assert list(read_channels(path, LiveOptions())) == ["a"]
        except InputError as error:
            assert error.subject == str(path)
