"""`calls.sqlite`: every request and reply, and the money that is spent or reserved."""

import asyncio
import json
import sqlite3
import threading
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...environments.arrays import Floats
from ...environments.errors import RunStopped
from .calls import Reply, Request, Usage

_TABLES = """
CREATE TABLE IF NOT EXISTS calls (
    key TEXT UNIQUE,  -- null once the reply is set aside, to be asked again
    model TEXT, purpose TEXT, seed INTEGER, round INTEGER, agent TEXT, step INTEGER, reask INTEGER,
    prompt_tokens INTEGER, completion_tokens INTEGER, cost_usd REAL,
    kept INTEGER DEFAULT 0,  -- 1: invalid, and a round went on from that failure
    truncated INTEGER, reply TEXT, sent TEXT, prompt TEXT, schema TEXT
);
CREATE TABLE IF NOT EXISTS reservations (id INTEGER PRIMARY KEY, usd REAL);
CREATE TABLE IF NOT EXISTS embeddings (text TEXT PRIMARY KEY, vector BLOB);
CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer TEXT);  -- of a ranker behind HTTP
"""


class ReplyStore:
    def __init__(self, path: Path | None) -> None:
        """With no path, replies last as long as the process."""
        self._path, self._lock = path, threading.RLock()
        self._broken: RunStopped | None = None
        try:
            self._db = sqlite3.connect(path or ":memory:", check_same_thread=False)
            self._db.executescript(f"PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; {_TABLES}")
        except sqlite3.Error as error:
            raise RunStopped(f"Cannot open {path}: {error}.") from error

    def reply(self, key: str) -> Reply | None:
        columns = "reply, truncated, prompt_tokens, completion_tokens, cost_usd"
        rows = self._rows(f"SELECT {columns} FROM calls WHERE key = ?", key)
        return Reply(*rows[0]) if rows else None

    def add(self, request: Request, reply: Reply) -> None:
        asked = (request.purpose, request.seed, request.round, request.agent, request.step, request.reask)
        used = (reply.prompt_tokens, reply.completion_tokens, reply.cost_usd, 0, reply.truncated)
        texts = (reply.text, json.dumps(reply.sent), request.prompt, json.dumps(request.schema))
        row = (request.key, request.model.model, *asked, *used, *texts)
        self._execute(f"INSERT INTO calls VALUES ({', '.join('?' * len(row))})", *row)

    def reserve(self, usd: float) -> int | None:
        return self._execute("INSERT INTO reservations (usd) VALUES (?)", usd).lastrowid

    def release(self, reservation: int | None) -> None:
        self._execute("DELETE FROM reservations WHERE id = ?", reservation)

    def keep(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._execute("UPDATE calls SET kept = 1 WHERE key = ?", key)
        self.commit()

    def is_kept(self, key: str) -> bool:
        return bool(self._rows("SELECT 1 FROM calls WHERE key = ? AND kept", key))

    def count_set_aside(self) -> int:
        return self._rows("SELECT count(*) FROM calls WHERE key IS NULL")[0][0]

    def set_aside(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._execute("UPDATE calls SET key = NULL WHERE key = ? AND NOT kept", key)
        self.commit()

    def embedding(self, text: str) -> Floats | None:
        rows = self._rows("SELECT vector FROM embeddings WHERE text = ?", text)
        return np.frombuffer(rows[0][0], np.float32) if rows else None

    def add_embedding(self, text: str, vector: Floats) -> None:
        self._execute("INSERT OR IGNORE INTO embeddings VALUES (?, ?)", text, vector.tobytes())

    def answer(self, key: str) -> str | None:
        rows = self._rows("SELECT answer FROM answers WHERE key = ?", key)
        return rows[0][0] if rows else None

    def add_answer(self, key: str, answer: str) -> None:
        self._execute("INSERT OR IGNORE INTO answers VALUES (?, ?)", key, answer)
        self.commit()

    def usage(self) -> Usage:
        totals = "count(*), total(prompt_tokens), total(completion_tokens), total(cost_usd)"
        calls, prompt, completion, cost = self._rows(f"SELECT {totals} FROM calls")[0]
        (unconfirmed,) = self._rows("SELECT total(usd) FROM reservations")[0]
        return Usage(calls, int(prompt), int(completion), cost, unconfirmed)

    async def flush(self) -> None:
        """Return once all writes are on disk. Tasks that wrote in the same turn share one sync."""
        await asyncio.sleep(0)
        self.commit()

    def commit(self) -> None:
        with self._lock:
            if self._db.in_transaction or self._broken:
                self._execute("COMMIT")

    def close(self) -> None:
        with suppress(RunStopped):  # a full disk: what was committed is safe in the journal
            self.commit()
            self._execute("PRAGMA journal_mode=DELETE")  # one file, which opens from read-only media too
        self._db.close()

    def _rows(self, statement: str, *values: Any) -> list[Any]:
        with self._lock:  # until the last row: threads share the connection's compiled statements
            return self._execute(statement, *values).fetchall()

    def _execute(self, statement: str, *values: Any) -> sqlite3.Cursor:
        with self._lock:
            if self._broken:
                raise self._broken
            try:
                return self._db.execute(statement, values)
            except sqlite3.Error as error:
                if statement.startswith("PRAGMA"):  # someone is reading the file
                    return self._db.cursor()
                # Earlier writes may have been rolled back with this one, so none may pass for stored.
                self._broken = RunStopped(f"Cannot write to {self._path}: {error}.")
                raise self._broken from error


def copy_store(source: Path, target: Path) -> None:
    with (
        closing(sqlite3.connect(f"{source.resolve().as_uri()}?mode=ro", uri=True)) as old,
        closing(sqlite3.connect(target)) as new,
    ):
        old.backup(new)
