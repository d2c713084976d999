"""The facts of a capture: each sitting's frames with their sensor samples, and every zero that it has had.

Nothing here is changed or deleted, except with its subject. A sitting only points at one of its zeros, and
each zero at the one that it replaced. The views are derived from these by `actors.sitting`.
"""

from collections.abc import Iterator
from typing import TypeVar

import cv2
import msgspec
import numpy as np

from ..protocol.errors import InputError
from ..protocol.rig import Calibration, RigFrame, SensorPose, Zero
from .spheres import SphereDatabase

T = TypeVar("T")

_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95)


class SittingLog:
    """One sitting in a database. `number` is unique in the file, and `of` lists a subject's in order."""

    def __init__(self, database: SphereDatabase, number: int) -> None:
        self.database, self.number = database, number
        query = "SELECT name, calibration FROM sittings JOIN subjects ON subject = subjects.id"
        [(self.subject, calibration)] = database.rows(f"{query} WHERE sittings.id = ?", number)
        self.calibration = self._decoded(calibration, Calibration)

    @classmethod
    def begin(cls, database: SphereDatabase, name: str, calibration: Calibration) -> "SittingLog":
        """Call it while `writing`, and add the first zero before the commit."""
        query = "INSERT INTO sittings (subject, calibration) VALUES (?, ?) RETURNING id"
        return cls(database, database.rows(query, database.subject_id(name), _encoded(calibration))[0][0])

    @classmethod
    def of(cls, database: SphereDatabase, name: str) -> list["SittingLog"]:
        query = "SELECT sittings.id FROM sittings JOIN subjects ON subject = subjects.id WHERE name = ?"
        return [cls(database, number) for (number,) in database.rows(f"{query} ORDER BY 1", name)]

    def keep(self, frame: RigFrame, sequence: int | None = None) -> RigFrame:
        """Keeps a frame for a cell or a sequence. Returns it as it will be read back."""
        return self.frame(self._keep(frame, cv2.imencode(".jpg", frame.picture, _JPEG)[1], sequence, False))

    def keep_for_zero(self, frame: RigFrame) -> int:
        """Without loss, since the marks' depth is measured in it."""
        return self._keep(frame, cv2.imencode(".png", frame.picture)[1], None, True)

    def frame(self, number: int) -> RigFrame:
        [(time_s, sensor, encoded)] = self._rows(
            "SELECT time_s, sensor, picture FROM kept_frames WHERE sitting = ? AND id = ?", number
        )
        picture = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR) if encoded else None
        if picture is None:
            raise InputError(self.database.path, f"is damaged: its frame {number} cannot be read")
        times = {"time_s": time_s, "arrived_s": time_s, "wall_s": 0.0, "delay_s": None}
        return RigFrame(picture=picture, sensor=self._decoded(sensor, SensorPose), **times)

    def frames(self) -> Iterator[tuple[int | None, RigFrame]]:
        """Each with the number of its sequence, one picture in memory at a time."""
        query = "SELECT id, sequence FROM kept_frames WHERE sitting = ? AND NOT for_zero ORDER BY id"
        for number, sequence in self.database.rows(query, self.number):
            yield sequence, self.frame(number)

    @property
    def zero(self) -> Zero:
        query = "SELECT record FROM zeros WHERE id = (SELECT zero FROM sittings WHERE id = ?)"
        return self._decoded(self._rows(query)[0][0], Zero)

    def zeros(self) -> list[Zero]:
        return [
            self._decoded(row, Zero) for (row,) in self._rows("SELECT record FROM zeros WHERE sitting = ?")
        ]

    def add_zero(self, zero: Zero) -> None:
        query = (
            "INSERT INTO zeros (sitting, replaces, record) SELECT id, zero, ?2 FROM sittings WHERE id = ?1"
        )
        self.use_zero(self._rows(f"{query} RETURNING id", _encoded(zero))[0][0])

    def use_zero(self, number: int) -> None:
        self._rows("UPDATE sittings SET zero = ?2 WHERE id = ?1 RETURNING id", number)

    @property
    def earlier_zero(self) -> int | None:
        """The number of the one that the present zero replaced."""
        return self._rows("SELECT replaces FROM zeros WHERE id = (SELECT zero FROM sittings WHERE id = ?)")[
            0
        ][0]

    @property
    def later_zero(self) -> int | None:
        """The number of the one that was last taken back from here."""
        query = "SELECT max(id) FROM zeros WHERE replaces = (SELECT zero FROM sittings WHERE id = ?)"
        return self._rows(query)[0][0]

    def _keep(self, frame: RigFrame, encoded: np.ndarray, sequence: int | None, for_zero: bool) -> int:
        query = """INSERT INTO kept_frames (sitting, sequence, for_zero, time_s, sensor, picture)
            SELECT id, ?2, ?3, ?4, ?5, ?6 FROM sittings WHERE id = ?1 RETURNING id"""
        values = sequence, for_zero, float(frame.time_s), _encoded(frame.sensor), encoded.tobytes()
        return self._rows(query, *values)[0][0]

    def _rows(self, query: str, *values: object) -> list[tuple]:
        """For a query that starts from this sitting, and finds something as long as the sitting exists."""
        if rows := self.database.rows(query, self.number, *values):
            return rows
        raise InputError(self.database.path, "no longer has the subject of this sitting")

    def _decoded(self, record: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(record, type=kind)
        except msgspec.DecodeError as error:
            raise InputError(self.database.path, f"is damaged: a sitting cannot be read ({error})") from error


def _encoded(record: object) -> bytes:
    return msgspec.json.encode(record, enc_hook=float)  # NumPy's numbers.
