"""One table that untrusted SQL may read, within limits. The guard is SQLite's own: its authorizer and limits."""

import sqlite3
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .errors import InputError

TABLE = "items"
MAX_QUERY_CHARACTERS = 2000
MAX_ROW_BYTES = 8000
BASE_STEPS, STEPS_PER_ROW = 500_000, 200
"""The time limit, in steps of SQLite's virtual machine, so that a query ends alike on every computer."""
MAX_CPU_SECONDS = 5
"""A backstop for queries whose single steps are costly."""
MAX_BYTES = 1 << 30
"""For all of SQLite in this process. Only this bounds compiling, which nested queries can make exponential."""
_STEPS_PER_CHECK = 2000

# Nothing here reads a file, the clock or a random number.
FUNCTIONS = frozenset(
    {"abs", "avg", "coalesce", "count", "glob", "group_concat", "ifnull", "iif", "instr", "length", "like", "lower"}
    | {"max", "min", "nullif", "replace", "round", "substr", "substring", "sum", "total", "upper"}
    | {"dense_rank", "rank", "row_number"}
)
_LIMITS = {
    sqlite3.SQLITE_LIMIT_ATTACHED: 0,
    sqlite3.SQLITE_LIMIT_COLUMN: 100,
    sqlite3.SQLITE_LIMIT_COMPOUND_SELECT: 10,
    sqlite3.SQLITE_LIMIT_EXPR_DEPTH: 100,
    sqlite3.SQLITE_LIMIT_LENGTH: MAX_ROW_BYTES,
    sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH: 200,
}
_ONLY_SELECT = f"only one SELECT on the table {TABLE} is allowed"
_TOO_COSTLY = "the query needs too much time or memory"


class QueryError(Exception):
    """A query was refused, was malformed or ran past a limit."""


@dataclass(frozen=True)
class Rows:
    columns: list[str]
    rows: list[tuple[Any, ...]]
    more: bool
    """Whether the row limit cut the result short."""


class GuardedTable:
    """A copy in memory. One thread at a time may query it."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._steps = BASE_STEPS + STEPS_PER_ROW * len(table)
        # No statement cache: a reused statement carries its step count over, which would move the limit.
        self._db = sqlite3.connect(":memory:", check_same_thread=False, cached_statements=0)
        texts = dict.fromkeys(table.select_dtypes(exclude=["number", "bool"]), "TEXT COLLATE NOCASE")
        self._db.execute(f"PRAGMA hard_heap_limit = {MAX_BYTES}").close()
        try:
            table.to_sql(TABLE, self._db, index=False, dtype=texts)
        except MemoryError:
            raise InputError(
                f"The catalogues need over {MAX_BYTES >> 20:,} MB as SQL: use fewer items or worlds."
            ) from None
        self._db.executescript("PRAGMA temp_store = MEMORY; PRAGMA query_only = ON")
        for limit, value in _LIMITS.items():
            self._db.setlimit(limit, value)
        self._refusal, self._selects = "", False

    def select(self, query: str, limit: int, values: Mapping[str, Any] | None = None) -> Rows:
        """At most `limit` rows. `values` fills parameters such as `$name`."""
        if len(query) > MAX_QUERY_CHARACTERS:
            raise QueryError(f"the query is longer than {MAX_QUERY_CHARACTERS:,} characters")
        self._refusal, self._selects = "", False
        self._db.set_authorizer(self._authorize)
        self._db.set_progress_handler(self._watchdog(), _STEPS_PER_CHECK)
        cursor = self._db.cursor()
        try:
            rows = cursor.execute(query, dict(values or {})).fetchmany(limit + 1)
            if cursor.description is None or not self._selects:
                raise QueryError(_ONLY_SELECT)
            return Rows([column[0] for column in cursor.description], rows[:limit], len(rows) > limit)
        except MemoryError:
            raise QueryError(_TOO_COSTLY) from None
        except (sqlite3.Error, ValueError) as error:
            raise QueryError(self._refusal or str(error)) from None
        finally:
            cursor.close()
            self._db.set_authorizer(None)  # both refer to this object, and would keep the table alive
            self._db.set_progress_handler(None, 0)

    def _authorize(self, action: int, first: str | None, second: str | None, *place: str | None) -> int:
        if action == sqlite3.SQLITE_SELECT:
            self._selects = True
            return sqlite3.SQLITE_OK
        if action == sqlite3.SQLITE_FUNCTION:
            if str(second).lower() in FUNCTIONS:
                return sqlite3.SQLITE_OK
            self._refusal = f"the function {second} is not available"
        elif action == sqlite3.SQLITE_READ and str(first).lower() == TABLE:
            return sqlite3.SQLITE_OK
        elif action == sqlite3.SQLITE_READ and not second and not str(first).lower().startswith("sqlite_"):
            return sqlite3.SQLITE_OK  # count(*) over a WITH clause, which reads no column
        else:
            self._refusal = _ONLY_SELECT
        return sqlite3.SQLITE_DENY

    def _watchdog(self) -> Callable[[], bool]:
        started, steps = time.thread_time(), 0

        def past_a_limit() -> bool:
            nonlocal steps
            steps += _STEPS_PER_CHECK
            if steps > self._steps or time.thread_time() - started > MAX_CPU_SECONDS:
                self._refusal = _TOO_COSTLY
            return bool(self._refusal)

        return past_a_limit
