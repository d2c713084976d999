"""The error letters and distortion levels of data records, in words."""

_CLASSIC = {
    "abcdefg": "self-calibration failed",
    "j": "the signal is too strong: move the sensor away from the transmitter",
    "k": "the signal is too weak: move the sensor toward the transmitter",
    "l": "part of the signal is missing",
    "mw": "its memory has failed",
    "s": "the position was reset",
    "t": "the compensation map is bad",
    "u": "the sensor is outside the compensated area",
    "v": "there is no sync signal",
    "x": "the sensor is outside the motion box",
    "y": "the sensor is outside the angle limits",
}
_MODERN = {
    "abcdefg": "a coil of the transmitter has failed",
    "i": "the start-up test failed",
    "u": "the sensor is outside the mapped area",
}


def describe_fault(modern: bool, flag: bytes, distortion: int) -> str:
    letter = flag.decode()
    if not letter.isalpha():
        return f"distortion level {distortion}: move metal and electronics away"
    meanings = _MODERN if modern else _CLASSIC
    words = next((words for letters, words in meanings.items() if letter.lower() in letters), "unknown")
    return f"error {letter}: {words}"
