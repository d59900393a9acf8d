"""One workspace's stored contents: a private SQLite file that several processes may share."""

import fcntl
import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from tarloop import CannotCheck

FORMAT = 2
STORE_SUFFIX = f".v{FORMAT}.sqlite"
_SETUP = """
    PRAGMA page_size = 8192;
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    BEGIN;
    CREATE TABLE IF NOT EXISTS contents (digest TEXT PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS stamps (path BLOB PRIMARY KEY, stamp TEXT, content TEXT)
        WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS pins (run TEXT, digest TEXT, PRIMARY KEY (run, digest))
        WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value);
"""
_LEAST_COLLECTED = 16 << 20


def digest_of(data: bytes) -> str:
    """The name under which a store keeps these bytes."""
    return hashlib.sha256(data).hexdigest()


class Damaged(CannotCheck):
    """The store was set aside, and the next use starts an empty one."""


@contextmanager
def turn_in(folder: Path) -> Iterator[None]:
    """Held while a store is opened, moved or collected. SQLite does not wait to switch to WAL."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


class Store:
    """One workspace's file contents, in an SQLite file in the state folder.

    `stamps` is a cache of what each path held. `pins` names what each run's undo needs.
    """

    def __init__(self, state_dir: Path, workspace: Path) -> None:
        self._workspace = os.fsencode(workspace)
        self.path = state_dir / "snapshots" / f"{digest_of(self._workspace)[:24]}{STORE_SUFFIX}"
        self.losses = 0
        """How often it was found damaged. What was put before the last time may be gone."""
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._inode = 0

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                try:
                    self._connection = self._connection or self._connect()
                    with self._connection:
                        yield self._connection
                except sqlite3.DatabaseError as error:
                    if type(error) is not sqlite3.DatabaseError:  # Its kinds are not about damage.
                        raise
                    raise self._set_aside(error) from error
        except (OSError, sqlite3.Error) as error:
            raise CannotCheck(
                f"Cannot use the snapshots in {self.path}: "
                f"{getattr(error, 'strerror', None) or error}. "
                "`tarloop clean` frees space, and TARLOOP_STATE_DIR names another folder."
            ) from error

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with turn_in(self.path.parent):
            if not self.path.exists():
                self.path.touch(0o600)
            self._inode = self.path.stat().st_ino
            connection = sqlite3.connect(self.path, timeout=60, check_same_thread=False)
            try:
                connection.execute("PRAGMA synchronous = NORMAL")
                if not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
                    connection.executescript(_SETUP)
                    connection.execute("INSERT INTO facts VALUES ('root', ?)", (self._workspace,))
                    connection.commit()
            except BaseException:
                connection.close()
                raise
            return connection

    def _set_aside(self, cause: Exception) -> Damaged:
        """It is kept, since it may hold the only copy of somebody's file."""
        self._disconnect()
        self.losses += 1
        aside = self.path.with_suffix(f".{self._inode}.damaged")
        with turn_in(self.path.parent), suppress(FileNotFoundError):
            if self.path.stat().st_ino == self._inode:  # Or another process was quicker.
                for end in ("", "-shm", "-wal"):
                    os.rename(f"{self.path}{end}", f"{aside}{end}")
        return Damaged(
            f"The snapshots were damaged ({cause}), and are now in {aside}. Earlier changes may "
            "not be undoable. Try again."
        )

    def put(
        self, contents: Mapping[str, bytes], stamps: Iterable[tuple[str, str, str]] = ()
    ) -> None:
        """Keep contents by digest, and the content id that each path had at a stamp."""
        rows = [(os.fsencode(path), stamp, content) for path, stamp, content in stamps]
        if contents or rows:
            with self._open() as database:
                database.executemany(
                    "INSERT OR IGNORE INTO contents VALUES (?,?)", contents.items()
                )
                database.executemany("INSERT OR REPLACE INTO stamps VALUES (?,?,?)", rows)

    def pin(self, run: str, digests: Iterable[str]) -> None:
        """Keep these for as long as the run's trace is kept."""
        if rows := [(run, digest) for digest in digests]:
            with self._open() as database:
                database.executemany("INSERT OR IGNORE INTO pins VALUES (?,?)", rows)

    def get(self, digest: str) -> bytes | None:
        """None also for bytes that have changed on the disk. They are copied anew when next met."""
        with self._open() as database:
            row = database.execute("SELECT data FROM contents WHERE digest=?", (digest,)).fetchone()
            if row and not (isinstance(row[0], bytes) and digest_of(row[0]) == digest):
                database.execute("DELETE FROM contents WHERE digest=?", (digest,))
                database.execute("DELETE FROM stamps WHERE content LIKE ?", (f"%:{digest}",))
                self.losses += 1
                return None
        return row[0] if row else None

    def stamps(self) -> dict[str, tuple[str, str]]:
        with self._open() as database:
            rows = database.execute("SELECT path, stamp, content FROM stamps")
            return {os.fsdecode(path): (stamp, content) for path, stamp, content in rows}

    def has_doubled(self) -> bool:
        """Whether it has grown enough, since its first snapshot or collection, to be collected."""
        if not self._connection:
            return False
        with self._open() as database:
            size = size_of(database)
            database.execute("INSERT OR IGNORE INTO facts VALUES ('size', ?)", (size,))
            (least,) = database.execute("SELECT value FROM facts WHERE name='size'").fetchone()
        return bool(size > max(2 * least, _LEAST_COLLECTED))

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def close(self) -> None:
        with self._lock:
            self._disconnect()


def size_of(database: sqlite3.Connection) -> int:
    query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    return int(database.execute(query).fetchone()[0])
