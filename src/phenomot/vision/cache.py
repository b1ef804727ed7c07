"""Keeps what was worked out from each frame, so that no frame is worked on twice."""

import hashlib
import json
import sqlite3
import time
import zlib
from pathlib import Path
from typing import Self

import numpy as np

from phenomot.vision.detectors.base import Found

_FORMAT = 2
_SAVE_EVERY = 2.0  # seconds of work that an interruption can lose


class Cache:
    """Bytes by key, in `folder`; without one, in a temporary file. For use by one thread."""

    def __init__(self, folder: Path | None = None) -> None:
        path = folder / f"frames-v{_FORMAT}.sqlite" if folder else None
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            for older in range(1, _FORMAT):
                path.with_name(f"frames-v{older}.sqlite").unlink(missing_ok=True)
        try:
            self._store = _connect(path)
        except sqlite3.DatabaseError as error:
            if not path or isinstance(error, sqlite3.OperationalError):
                raise OSError(f"{path}: {error}") from error
            path.unlink()  # damaged, and nothing in it is lost for good
            self._store = _connect(path)
        self._saved = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.commit()
        self._store.close()

    def __contains__(self, key: str) -> bool:
        return bool(self._store.execute("SELECT 1 FROM items WHERE key = ?", [key]).fetchone())

    def get(self, key: str) -> bytes | None:
        """Return what was put under a key, if anything."""
        row = self._store.execute("SELECT value FROM items WHERE key = ?", [key]).fetchone()
        return row[0] if row else None

    def put(self, key: str, value: bytes) -> None:
        """Keep bytes under a key."""
        self._store.execute("INSERT OR REPLACE INTO items VALUES (?, ?)", [key, value])
        if time.monotonic() > self._saved + _SAVE_EVERY:
            self._store.commit()
            self._saved = time.monotonic()


def _connect(path: Path | None) -> sqlite3.Connection:
    store = sqlite3.connect(path or "")
    try:
        store.execute("PRAGMA page_size = 32768")  # a frame's objects would leave 4 KB half empty
        store.execute("CREATE TABLE IF NOT EXISTS items (key TEXT PRIMARY KEY, value BLOB)")
        if store.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            raise sqlite3.DatabaseError("the file is damaged")
    except sqlite3.DatabaseError:
        store.close()
        raise
    return store


def key_of(*parts: object) -> str:
    """Return a short key for everything that a result depends on."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()


def pack(found: Found) -> bytes:
    """Return the objects of a frame as bytes."""
    texts = [None if part is None else list(part) for part in (found.classes, found.masks)]
    vectors = [] if found.embeddings is None else [found.embeddings.astype(float).round(4).tolist()]
    parts = [found.boxes.tolist(), found.scores.tolist(), *texts, *vectors]
    return zlib.compress(json.dumps(parts, separators=(",", ":")).encode())


def unpack(content: bytes) -> Found:
    """Return the objects that `pack` was given."""
    boxes, scores, classes, masks, *vectors = json.loads(zlib.decompress(content))
    return Found(
        np.array(boxes, float).reshape(-1, 4),
        np.array(scores, float),
        classes,
        masks,
        np.array(vectors[0], np.float32) if vectors else None,
    )
