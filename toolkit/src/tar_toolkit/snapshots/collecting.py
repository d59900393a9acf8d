"""Frees the stored contents that no kept run and no present file refers to."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from tarloop import CannotCheck

from .contents import digest_in, fits, parse_listing
from .store import size_of, turn_in

LISTING = "listing "
"""Before a pinned digest: the contents that this snapshot lists are needed too."""


def collect(store: Path, runs_dir: Path) -> bool:
    """Delete what no stored run needs from a store's file.

    Returns False if any process has it open: that may hold snapshots that are pinned nowhere.
    """
    try:
        with turn_in(store.parent):
            if not store.exists():
                return True
            with closing(sqlite3.connect(store, timeout=0)) as database:
                database.execute("PRAGMA locking_mode = EXCLUSIVE")
                database.execute("BEGIN EXCLUSIVE")
                needed = set()
                if database.execute("SELECT 1 FROM sqlite_master").fetchall():
                    needed = {*_pinned(database, runs_dir), *_present(database)}
                if needed:
                    stored = database.execute("SELECT digest FROM contents").fetchall()
                    unneeded = (row for row in stored if row[0] not in needed)
                    database.executemany("DELETE FROM contents WHERE digest=?", unneeded)
                    database.commit()
                    database.execute("REPLACE INTO facts VALUES ('size', ?)", (size_of(database),))
                    database.commit()
            if not needed:
                store.unlink()
    except (OSError, sqlite3.Error, ValueError) as error:
        if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
            return False
        raise CannotCheck(f"Cannot clean {store}: {error}.") from error
    return True


def _pinned(database: sqlite3.Connection, runs_dir: Path) -> Iterator[str]:
    """A link to a trace that was moved still counts, since the trace may be moved back."""
    kept = set(os.listdir(runs_dir)) if os.path.lexists(runs_dir) else set()
    runs = database.execute("SELECT DISTINCT run FROM pins").fetchall()
    gone = (row for row in runs if f"{row[0]}.jsonl" not in kept)
    database.executemany("DELETE FROM pins WHERE run=?", gone)
    for (pin,) in database.execute("SELECT DISTINCT digest FROM pins").fetchall():
        yield (digest := pin.removeprefix(LISTING))
        if digest != pin:
            for (data,) in database.execute("SELECT data FROM contents WHERE digest=?", (digest,)):
                yield from map(digest_in, parse_listing(data).values())


def _present(database: sqlite3.Connection) -> Iterator[str]:
    (root,) = database.execute("SELECT value FROM facts WHERE name='root'").fetchone()
    for path, stamp, content in database.execute("SELECT * FROM stamps").fetchall():
        if fits(os.path.join(root, path), stamp):
            yield digest_in(content)
        else:
            database.execute("DELETE FROM stamps WHERE path=?", (path,))
