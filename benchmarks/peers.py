"""What a user would otherwise run. Each takes a share of the video, so that several can use the cores.

python benchmarks/peers.py PEER VIDEO YUNET EMBEDDER WORKERS SHARES
"""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import av

import onscreen  # noqa: F401  (switches off ONNX Runtime's telemetry)


def frames(video: str, share: int, shares: int) -> Iterator[av.VideoFrame]:
    with av.open(video) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        start, length = container.start_time or 0, container.duration or 0
        low, high = (start + length * part // shares for part in (share, share + 1))
        if share:
            container.seek(low)
        for frame in container.decode(stream):
            if share < shares - 1 and frame.time * av.time_base >= high:
                return
            if not share or frame.time * av.time_base >= low:
                yield frame


def decode(pictures: Iterator[av.VideoFrame], yunet: str, embedder: str) -> None:
    for _ in pictures:
        pass


def opencv(pictures: Iterator[av.VideoFrame], yunet: str, embedder: str, every: int = 1) -> None:
    """OpenCV's YuNet at the size that onscreen searches, and onscreen's own embedder."""
    import cv2

    from onscreen.vision.embedding import Embedder

    cv2.setNumThreads(1)
    detector, embed = cv2.FaceDetectorYN.create(yunet, "", (640, 360), 0.7), Embedder(embedder).embed
    for number, frame in enumerate(pictures):
        if number % every == 0:
            picture = frame.to_ndarray(format="bgr24", width=640, height=360)
            faces = detector.detect(picture)[1]
            if faces is not None:
                embed([picture] * len(faces), list(faces[:, 4:14].reshape(-1, 5, 2)))


def dlib(pictures: Iterator[av.VideoFrame], yunet: str, embedder: str) -> None:
    """`face_recognition` at the same size, with its default upsampling, which it needs for small faces."""
    import face_recognition

    for frame in pictures:
        face_recognition.face_encodings(frame.to_ndarray(format="rgb24", width=640, height=360))


PEERS: dict[str, Callable[..., None]] = {
    "decode": decode,
    "opencv": opencv,
    "opencv6": partial(opencv, every=6),
    "dlib": dlib,
}


def work(peer: str, video: str, yunet: str, embedder: str, shares: int, share: int) -> None:
    PEERS[peer](frames(video, share, shares), yunet, embedder)


if __name__ == "__main__":
    workers, shares = map(int, sys.argv[5:7])
    with ProcessPoolExecutor(workers) as pool:
        # With more shares than workers, those that are done lie evenly through the video.
        chosen = [(2 * worker + 1) * shares // (2 * workers) for worker in range(workers)]
        list(pool.map(partial(work, *sys.argv[1:5], shares), chosen))
