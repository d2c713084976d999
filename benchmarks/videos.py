"""Long videos made from short ones."""

from pathlib import Path

import av


def looped(source: Path, target: Path, duration_s: float) -> Path:
    """Repeats the packets of a clip, so that decoding costs what the clip's own does."""
    with av.open(str(target), "w") as output:
        copies, last_dts, offset_s = {}, {}, 0.0
        while offset_s < duration_s:
            with av.open(str(source)) as clip:
                streams = [*clip.streams.video[:1], *clip.streams.audio[:1]]
                copies = copies or {each.index: output.add_stream_from_template(each) for each in streams}
                for packet in clip.demux(streams):
                    if packet.pts is not None:
                        shift = round(offset_s / packet.time_base)
                        packet.pts += shift
                        # Matroska stores no decoding times, so a clip's first packets come without.
                        index = packet.stream.index
                        guess = last_dts.get(index, packet.pts - 100) + 1
                        packet.dts = last_dts[index] = max(guess, (packet.dts or -(2**40)) + shift)
                        packet.stream = copies[index]
                        output.mux(packet)
                offset_s += clip.duration / av.time_base + 0.04
    return target
