"""HLS as packagers and CDNs really serve it."""

import io

import av
import pytest
from Cryptodome.Cipher import AES
from Cryptodome.Util.Padding import pad
from playing import play
from stream_servers import certified, clip, site

from onscreen.protocol.errors import InputError

MAP = "WEBVTT\nX-TIMESTAMP-MAP=MPEGTS:900000,LOCAL:00:00:00.000\n\n"
CUES = ["00:00.200 --> 00:00.800\nOne.\n", "00:01.200 --> 00:01.800\nTwo.\n"]
HEARD = [(0.2, 0.8, "One."), (1.2, 1.8, "Two.")]
KEY = bytes(range(16))


def media(*segments, head=""):
    listed = "".join(f"#EXTINF:1.0,\n{segment}\n" for segment in segments)
    return f"#EXTM3U\n#EXT-X-VERSION:6\n#EXT-X-TARGETDURATION:1\n{head}{listed}#EXT-X-ENDLIST\n".encode()


def master(*renditions, variant="video", groups=',SUBTITLES="s"'):
    rows = [f"#EXT-X-MEDIA:{each}" for each in renditions]
    return "\n".join(["#EXTM3U", *rows, f"#EXT-X-STREAM-INF:BANDWIDTH=1{groups}", variant, ""]).encode()


def subtitles(uri, more=""):
    return f'TYPE=SUBTITLES,GROUP-ID="s",NAME="{uri}",URI="{uri}"{more}'


def fragmented(kind):
    """One stream of a clip, as fragmented MP4."""
    data, options = io.BytesIO(), {"movflags": "frag_keyframe+empty_moov+default_base_moof"}
    with (
        av.open(io.BytesIO(clip(2, start_s=0, form="mp4"))) as source,
        av.open(data, "w", "mp4", options) as out,
    ):
        copy = out.add_stream_from_template(stream := getattr(source.streams, kind)[0])
        for packet in source.demux(stream):
            if packet.size:
                packet.stream = copy
                out.mux(packet)
    whole = data.getvalue()
    return whole[: whole.index(b"moof") - 4], whole[whole.index(b"moof") - 4 :]


@pytest.fixture
def files():
    """No address has a file ending."""
    return {
        "master": master(subtitles("text")),
        "video": media("v0", "v1"),
        "text": media("t0", "t1"),
        **{f"v{n}": clip(1, start_s=10 + n, sound=False) for n in (0, 1)},
        **{f"t{n}": (MAP + CUES[n]).encode() for n in (0, 1)},
    }


def played(files, **options):
    with site(files, **options) as (url, asked):
        seen = play(f"{url}/master")
    assert (len(seen.pictures), seen.states[-1]) == (50, "ended")
    seen.asked = asked
    return seen


def test_addresses_need_no_file_ending_and_follow_redirects(files):
    moved = {f"cdn/{path}": body for path, body in files.items() if path != "master"}
    assert (
        played({"master": files["master"], "video": "/cdn/video", "text": "/cdn/text", **moved}).cues == HEARD
    )


def test_everything_gets_the_cookie_of_the_master(files):
    assert (
        played(files, needs=lambda ask: ask.path == "/master" or ask.headers["Cookie"] == "seat=7").cues
        == HEARD
    )


def test_everything_goes_through_the_proxy(files, monkeypatch):
    with site(files) as (proxy, _), site({}) as (origin, asked):
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "")
        assert play(f"{origin}/master").cues == HEARD
    assert asked == []


@pytest.mark.parametrize("stated_iv", [None, 77])
def test_pictures_and_subtitles_are_decrypted(files, stated_iv):
    for path in ("v0", "v1", "t0", "t1"):
        iv = (stated_iv or int(path[1])).to_bytes(16)
        files[path] = AES.new(KEY, AES.MODE_CBC, iv).encrypt(pad(files[path], 16))
    head = '#EXT-X-KEY:METHOD=AES-128,URI="key"' + (f",IV=0x{stated_iv:032x}\n" if stated_iv else "\n")
    files |= {"key": KEY, "video": media("v0", "v1", head=head), "text": media("t0", "t1", head=head)}
    assert played(files).cues == HEARD


def test_a_shared_header_and_byte_ranges(files):
    header, first, second = len(MAP), len(CUES[0]), len(CUES[1])
    files["all"] = (MAP + "".join(CUES)).encode()
    ranges = f"#EXT-X-BYTERANGE:{first}@{header}\nall", f"#EXT-X-BYTERANGE:{second}\nall"
    files["text"] = media(*ranges, head=f'#EXT-X-MAP:URI="all",BYTERANGE="{header}@0"\n')
    files["both"] = files["v0"] + files["v1"]
    files["video"] = media(*(f"#EXT-X-BYTERANGE:{len(files[path])}\nboth" for path in ("v0", "v1")))
    seen = played(files)
    assert seen.cues == HEARD
    assert [path for path, _ in seen.asked].count("all") == 3
    assert all(wanted for path, wanted in seen.asked if path in ("all", "both"))


def test_subtitles_are_in_the_language_of_the_sound(files):
    sound = 'TYPE=AUDIO,GROUP-ID="a",NAME="a",LANGUAGE="fr",DEFAULT=YES'
    others = subtitles("x", ',LANGUAGE="en"'), subtitles("y", ',LANGUAGE="fr",FORCED=YES')
    files["master"] = master(
        sound, *others, subtitles("text", ',LANGUAGE="fra"'), groups=',AUDIO="a",SUBTITLES="s"'
    )
    assert played(files).cues == HEARD


def test_fragmented_mp4_with_sound_apart_plays_and_says_that_its_subtitles_are_not_read():
    files = {
        "master": master(
            'TYPE=AUDIO,GROUP-ID="a",NAME="a",URI="audio"', subtitles("imsc"), groups=',AUDIO="a"'
        )
    }
    for kind in ("video", "audio"):
        files[f"{kind}-head"], files[f"{kind}-body"] = fragmented(kind)
        files[kind] = files["imsc"] = media(f"{kind}-body", head=f'#EXT-X-MAP:URI="{kind}-head"\n')
    seen = played(files)
    assert seen.sounds
    assert "IMSC1" in str(seen.notices)


@pytest.mark.parametrize("path", ["text", "t1"])
def test_subtitles_that_fail_are_a_notice(files, path):
    del files[path]
    assert "subtitles could not be read: the server answered 404" in str(played(files).notices)


@pytest.mark.parametrize(
    ("sizes", "chosen"),
    [
        (["3840x2160", "1920x1080", "1280x720", "640x360"], "1280x720"),
        (["1920x800", "1280x534", "640x266"], "1280x534"),
        (["416x234", "960x540"], "960x540"),
    ],
)
def test_only_the_smallest_variant_that_serves_is_fetched(files, sizes, chosen):
    variants = "".join(f"#EXT-X-STREAM-INF:BANDWIDTH=1,RESOLUTION={size}\n{size}\n" for size in sizes)
    files["master"] = f'#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=9,CODECS="mp4a.40.2"\nradio\n{variants}'.encode()
    seen = played(files | dict.fromkeys(sizes, files["video"]))
    assert [path for path, _ in seen.asked] == ["master", chosen, "v0", "v1"]


@pytest.mark.parametrize("moved", ["video", "v0", "v1"])
@pytest.mark.parametrize("fault", ["unknown signer", "another host"])
def test_every_certificate_is_checked(files, tmp_path, monkeypatch, moved, fault):
    (good, trusted), (bad, misnamed) = certified(tmp_path), certified(tmp_path, "DNS:elsewhere.invalid")
    if fault == "another host":
        trusted.write_bytes(trusted.read_bytes() + misnamed.read_bytes())
    monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
    assert played(files, tls=good).cues == HEARD
    with site(files, bad) as (cdn, asked):
        linked = {
            path: files[path].replace(f"\n{moved}\n".encode(), f"\n{cdn}/{moved}\n".encode())
            for path in ("master", "video")
        }
        with (
            site(files | linked, good) as (url, _),
            pytest.raises(Exception, match=r"certificate .* not trusted"),
        ):
            play(f"{url}/master")
    assert asked == []


def test_a_playlist_cannot_name_a_local_file(files, tmp_path):
    (tmp_path / "own.ts").write_bytes(files["v0"])
    with site({"master": media((tmp_path / "own.ts").as_uri())}) as (url, _), pytest.raises(InputError):
        play(f"{url}/master", wait=False)


def test_dash_is_named_as_what_is_not_read():
    manifest = b'<?xml version="1.0"?>\n<MPD xmlns="urn:mpeg:dash:schema:mpd:2011"/>'
    with site({"a": manifest}) as (url, _), pytest.raises(InputError, match="DASH"):
        play(f"{url}/a")
