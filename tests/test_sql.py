import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recdrift.environments import sql
from recdrift.environments.sql import GuardedTable, QueryError

FRAME = pd.DataFrame({"id": range(300), "title": [f"Film {n}" for n in range(300)], "year": range(1700, 2000)})
EVERYTHING = list(FRAME.itertuples(index=False, name=None))


@pytest.fixture(scope="module")
def table():
    return GuardedTable(FRAME)


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT year FROM items WHERE title = 'FILM 7';", [(1707,)]),
        ("select COUNT(*) from ITEMS", [(300,)]),
        ("WITH late AS (SELECT * FROM items WHERE year > 1997) SELECT count(*) FROM late", [(2,)]),
        ("WITH late AS (SELECT DISTINCT year FROM items WHERE year > 1997) SELECT count(*) FROM late", [(2,)]),
        ("SELECT id FROM items WHERE year = (SELECT max(year) FROM items) -- the newest", [(299,)]),
        ("SELECT b.id FROM items a JOIN items b ON b.year = a.year + 1 WHERE a.id = 4", [(5,)]),
        ("SELECT id FROM items WHERE title = 'x''; DROP TABLE items; --'", []),
    ],
)
def test_a_select_is_answered(table, query, rows):
    assert table.select(query, 10).rows == rows


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM items RETURNING id",
        "WITH x AS (SELECT 1) UPDATE items SET year = 0",
        "DROP TABLE items",
        "CREATE TEMP TABLE copy AS SELECT * FROM items",
        "SELECT 1; DELETE FROM items",
        "PRAGMA query_only = OFF",
        "BEGIN",
        "REINDEX",
        "SELECT * FROM sqlite_master",
        "SELECT count(*) FROM sqlite_master",
        "SELECT * FROM pragma_database_list",
        "SELECT count(*) FROM pragma_function_list",
        "SELECT count(*) FROM dbstat",
        "SELECT count(*) FROM sqlite_stmt",
        "SELECT id FROM items ORDER BY random()",
        "SELECT date('now')",
        "SELECT current_timestamp",
        "SELECT zeroblob(1000000000)",
        "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT max(x) FROM n",
        "SELECT group_concat(a.title) FROM items a, items b",
        "SELECT " + "(" * 500 + "1" + ")" * 500,
        "SELECT 1" + " " * 3000,
        "SELECT 1\0",
        "SELECT '\ud800'",
        "",
    ],
    ids=lambda query: ascii(query[:40]),
)
def test_anything_else_is_refused_and_changes_nothing(table, query):
    with pytest.raises(QueryError):
        table.select(query, 10)
    assert table.select("SELECT * FROM items", 300).rows == EVERYTHING


def test_no_file_is_read_or_written(table, tmp_path):
    other = tmp_path / "other.db"
    with closing(sqlite3.connect(other)) as db:
        db.execute("CREATE TABLE notes (text)")
    for query in (f"ATTACH '{other}' AS o", f"VACUUM INTO '{tmp_path}/copy.db'", f"SELECT load_extension('{other}')"):
        with pytest.raises(QueryError, match=r"only one SELECT|not available"):
            table.select(query, 10)
    assert list(tmp_path.iterdir()) == [other]


def test_rows_and_steps_are_limited(table):
    endless = table.select("SELECT a.id FROM items a, items b, items c, items d", 7)
    assert len(endless.rows) == 7 and endless.more
    with pytest.raises(QueryError, match="too much time"):
        table.select("SELECT count(*) FROM items a, items b, items c, items d WHERE a.id + b.id > c.id * d.id", 7)


def test_memory_is_limited_even_while_compiling():
    """In a process of its own, because SQLite's heap limit can be lowered but never raised again."""
    script = """
import pandas as pd
from recdrift.environments import sql
sql.MAX_BYTES = 20 << 20
table = sql.GuardedTable(pd.DataFrame({"id": range(300), "title": "x" * 3000}))
doubling = ", ".join(f"t{n + 1} AS (SELECT a.x FROM t{n} a, t{n} b)" for n in range(30))
sorting = "SELECT * FROM items a, items b ORDER BY a.id + b.id"
for query in f"WITH t0 AS (SELECT 1 x), {doubling} SELECT * FROM t30", sorting:
    try:
        raise SystemExit(table.select(query, 1))
    except sql.QueryError as error:
        assert "memory" in str(error)
assert table.select("SELECT count(*) FROM items", 1).rows == [(300,)]
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_costly_steps_meet_the_backstop(table, monkeypatch):
    monkeypatch.setattr(sql, "MAX_CPU_SECONDS", 0)
    with pytest.raises(QueryError, match="too much time"):
        table.select("SELECT count(*) FROM items a, items b WHERE a.title < b.title", 1)


def test_a_value_stays_a_value(table):
    assert table.select("SELECT id FROM items WHERE title = $step1", 5, {"step1": "x' OR 1 --"}).rows == []


WORDS = "SELECT * id FROM items WHERE ; ( ) , 1 = DELETE INSERT INTO VALUES UPDATE SET DROP TABLE WITH AS ' --"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=9))
def test_any_text_gives_rows_or_a_query_error(table, words):
    with suppress(QueryError):
        assert len(table.select(" ".join(words), 3).rows) <= 3
    assert table.select("SELECT * FROM items", 300).rows == EVERYTHING
