"""One versioned SQLite file, whose commits survive a crash and whose deletions leave no trace."""

import os
import sqlite3
import stat
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

from ..protocol.errors import InputError, OnscreenError
from ..protocol.whole_file import check_creatable

_BUSY_WAIT_S = 30
_DAMAGED = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR}
_UNUSABLE = {sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM}


class Database:
    """A subclass sets the four constants, and works through `rows`, `writing` and `scrub`.

    Threads may share one object, and processes one file.
    """

    KIND: ClassVar[str]  # As in "is not a ...".
    APPLICATION_ID: ClassVar[bytes]  # Four letters, which tell our kinds of file apart.
    VERSION: ClassVar[int]
    MODE: ClassVar[int] = 0o600  # Of a new file. Faces are personal data.
    TABLES: ClassVar[Sequence[str]]  # The statements that make an empty file.
    # For each older format, what makes a file of the next. They run in one transaction, on opening.
    MIGRATIONS: ClassVar[Mapping[int, Callable[[Any], None]]] = {}

    def __init__(self, path: str | os.PathLike[str] | None, *, create: bool = False) -> None:
        """With no `path`, it lasts only until it is closed."""
        self.path = Path(path if path is not None else tempfile.gettempdir())
        self._lock = threading.RLock()
        try:
            if create and not self.path.exists():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.touch(mode=self.MODE)
            if path is not None and not stat.S_ISREG(self.path.stat().st_mode):
                raise InputError(self.path, f"is not a file, so it cannot be a {self.KIND}")
        except OSError as error:
            raise InputError(self.path, f"cannot be opened ({error.strerror})") from error
        with self._explained():
            self._connection = sqlite3.connect(
                "" if path is None else self.path.absolute(),
                timeout=_BUSY_WAIT_S,
                isolation_level=None,
                check_same_thread=False,
            )
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise

    @classmethod
    def check_writable(cls, path: str | os.PathLike[str]) -> None:
        """Raises now what saving would raise after all the work. It creates nothing."""
        path = Path(path)
        if os.path.exists(path):  # noqa: PTH110 (never raises)
            # SQLite opens a read-only file without complaint, and makes its journal only for a change.
            with cls(path, create=True) as database, database.writing() as connection:
                connection.execute(f"PRAGMA user_version = {cls.VERSION}")
                connection.rollback()
            return
        check_creatable(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def rows(self, query: str, *values: Any) -> list[Any]:
        with self._explained():
            return self._connection.execute(query, values).fetchall()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All of the block is on the disk when it ends, or none of it. An inner block joins the outer."""
        with self._explained():
            if self._connection.in_transaction:
                yield self._connection
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield self._connection

    def scrub(self) -> None:
        """Rewrites the file. Deleted rows are zeroed anyway, but moved ones can leave copies in a page."""
        self.rows("VACUUM")

    def _prepare(self, create: bool) -> None:
        # The default rollback journal keeps the database one file, with no log that outlives a deletion.
        # EXTRA also syncs the folder once the journal is gone, which is the moment of commit.
        for setting in (
            "synchronous = EXTRA",
            "secure_delete = ON",
            "foreign_keys = ON",
            "trusted_schema = OFF",
        ):
            self.rows(f"PRAGMA {setting}")
        application_id = int.from_bytes(self.APPLICATION_ID)
        if create and self._is_blank():
            with self.writing():
                if self._is_blank():  # Another process may have been first.
                    for statement in self.TABLES:
                        self.rows(statement)
                    self.rows(f"PRAGMA application_id = {application_id}")
                    self.rows(f"PRAGMA user_version = {self.VERSION}")
        if self.rows("PRAGMA application_id") != [(application_id,)]:
            raise InputError(self.path, f"is not a {self.KIND}")
        [(found,)] = self.rows("PRAGMA user_version")
        if found > self.VERSION:
            cause = f"was written by a newer onscreen (format {found}; this one reads {self.VERSION})"
            raise InputError(self.path, f"{cause}: upgrade")
        if found < self.VERSION and found not in self.MIGRATIONS:
            raise InputError(self.path, f"has format {found}, and this onscreen reads {self.VERSION}")
        if found < self.VERSION:
            if not all(os.access(each, os.W_OK) for each in (self.path, self.path.resolve().parent)):
                self._read_from_a_copy()
            else:
                self._migrate()

    def _migrate(self) -> None:
        with self.writing():
            [(found,)] = self.rows("PRAGMA user_version")  # Another process may have been first.
            for version in range(found, self.VERSION):
                self.MIGRATIONS[version](self)
            self.rows(f"PRAGMA user_version = {self.VERSION}")

    def _read_from_a_copy(self) -> None:
        """An old file that may not be written is migrated in memory, and refuses writes as the file would."""
        copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        with self._explained(), closing(self._connection):
            self._connection.backup(copy)
        self._connection = copy
        self._migrate()
        self.rows("PRAGMA query_only = ON")

    def _is_blank(self) -> bool:
        return not self.rows("SELECT 1 FROM sqlite_master") and self.rows("PRAGMA application_id") == [(0,)]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _DAMAGED:
                raise InputError(self.path, f"is damaged, or is not a {self.KIND} ({error})") from error
            if code in _UNUSABLE:
                raise InputError(self.path, f"cannot be used ({error}): check its permissions") from error
            if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                advice = "check the free space on its disk. What was saved before is safe"
                raise OnscreenError(f"{self.path}: {error}: {advice}") from error
            if code == sqlite3.SQLITE_BUSY:
                raise OnscreenError(f"{self.path}: another program has kept it locked") from error
            raise
