"""Users' own files, as they are really saved."""

import bz2
import gzip
import json
import lzma
import zipfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recdrift.environments.data import DataConfig, DataSource, as_source, files
from recdrift.environments.data.assembly import assemble
from recdrift.environments.errors import InputError

CLEAN = "user,item,rating,time\n007,b,4.5,30\n7,a,2.5,10\n007,a,0.5,20\n"
EXPECTED = [("7", "a", 0.5), ("007", "a", 0), ("007", "b", 1)]
FRAME = pd.DataFrame(
    {"user": ["007", "7", "007"], "item": list("baa"), "rating": [4.5, 2.5, 0.5], "time": [30, 10, 20]}
)


def read(source, **keys):
    return DataSource(DataConfig(source=str(source), **keys)).sample(0)


def saved(content, name="log.csv"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def rows(dataset):
    users, items, history = dataset.users["user"], dataset.items["item"], dataset.history
    return [(users[u], items[i], None if np.isnan(x) else x) for u, i, x in history.itertuples(index=False)]


def told(dataset):
    return " ".join(dataset.notes)


SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "padded": CLEAN.replace(",", " , "),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "other names": CLEAN.replace("user,item,rating,time", "Customer ID,ITEM-ID,Stars,Created At"),
    "title": "User item ratings, 2024\nsep=,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("30\n", "30\n\n,,,\n  \n-,-,-,-\n") + "\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "joined files": CLEAN.replace("30\n", "30\nuser,item,rating,time\n"),
    "quoted": FRAME.to_csv(quoting=1),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(way):
    assert rows(read(saved(SAVED_AS[way]))) == EXPECTED


def _zipped(name):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/my log.csv", CLEAN)


FORMATS = {
    "log.csv.gz": lambda name: saved(gzip.compress(CLEAN.encode()), name),
    "log.csv.bz2": lambda name: saved(bz2.compress(CLEAN.encode()), name),
    "log.csv.xz": lambda name: saved(lzma.compress(CLEAN.encode()), name),
    "log.csv.zst": lambda name: saved(pa.compress(CLEAN.encode(), "zstd", asbytes=True), name),
    "log.zip": _zipped,
    "log.jsonl.gz": lambda name: FRAME.to_json(name, orient="records", lines=True),
    "log.json": lambda name: FRAME.to_json(name, orient="records", indent=2),
    "log.parquet": lambda name: FRAME.astype({"user": "category", "time": "datetime64[s]"}).to_parquet(name),
    "log.inter": lambda name: FRAME.to_csv(
        name, sep="\t", index=False, header=["user_id:token", "item_id:token", "rating:float", "timestamp:float"]
    ),
    "it's [a] *log*.CSV": lambda name: saved(CLEAN, name),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_history(name):
    FORMATS[name](name)
    assert rows(read(name)) == EXPECTED


def test_duckdb_may_not_fetch_or_load_extensions(monkeypatch):
    allowed, connect = [], duckdb.connect

    def watched(**options):
        database = connect(**options)
        query = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%known_extensions'"
        allowed.extend(database.sql(query).fetchall())
        return database

    monkeypatch.setattr(duckdb, "connect", watched)
    assert rows(read(saved(CLEAN.encode("gbk")), encoding="gbk")) == EXPECTED
    assert allowed == [("false",), ("false",)]


@pytest.mark.parametrize(
    "times",
    [
        ["2024-03-01T00:30:00+01:00", "2024-02-29 23:45:00Z"],
        ["2024-01-01 09:00:00 UTC", "2024-01-01 09:00:00.5 UTC"],
        ["1/13/2024 11:00 AM", "1/13/2024 1:00 PM"],
        ["2023/12/31", "2024/01/02"],
        ["13/01/2024", "01/02/2024"],
        ["01/13/2024", "02/01/2024"],
        ["31.12.2023 09:00", "01.01.2024 08:00"],
        ["9 May 2024", "1 Jun 2024"],
        ["999999999", "1000000000"],
        ["", "5"],
    ],
)
def test_times_put_a_history_in_order(times):
    dataset = read(saved(f"user,item,date\nu,a,{times[1]}\nu,b,{times[0]}\n"))
    assert [item for _, item, _ in rows(dataset)] == ["b", "a"]
    assert dataset.timed


@pytest.mark.parametrize(
    ("content", "message", "fix", "order"),
    [
        (
            "user,item,date\nu,a,01/02/2024\nu,b,02/01/2024\n",
            "line 2.*two ways.*time_format",
            {"time_format": "%d/%m/%Y"},
            "ba",
        ),
        ('user,item,plays\nu,a,56\n\nu,b,"1,234"\n', "line 4.*two ways.*data.decimal", {"decimal": "point"}, "ab"),
        ("user,item,plays\nu,a,56\nu,b,1.234\n", "line 3.*two ways.*data.decimal", {"decimal": "comma"}, "ab"),
        ("user,item\nu,a\nu,é\n".encode("cp1252"), "line 3.*not utf-8.*data.encoding", {"encoding": "cp1252"}, "aé"),
        ("user,item\nu,a\n".encode("utf-16"), "line 1.*data.encoding", {"encoding": "utf-16"}, "a"),
        ('user\titem\nu\ta\nu\t"b" c\n', "line 3.*data.quoted", {"quoted": False}, 'a"b" c'),
        ("u,a,5\nu,b,3\n", "no user column.*data.header", {"header": ["user", "item", "rating"]}, "ab"),
        (
            "who,item,title\nu,a,A\nv,a,A\n",
            "no user column.*'who'.*data.columns.user",
            {"columns": {"user": "who"}},
            "aa",
        ),
    ],
)
def test_an_unclear_file_is_refused_with_a_fix_that_works(content, message, fix, order):
    with pytest.raises(InputError, match=f"log.csv.*{message}"):
        read(saved(content))
    assert "".join(item for _, item, _ in rows(read("log.csv", **fix))) == order


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("log.csv", 'Export\nuser,item,note,rating\nu,a,"two\nlines",1\n\nu,b,,good\n', "line 6: 'good' in 'rating'"),
        ("log.csv", 'user,item,rating\nu,"a\na",1\n\nu,b,4,5\n', "line 5: .* more than the 3 columns"),
        ("log.csv", "user,item,rating,time\nu,a,1,5\nu,b,1700000000\n", "line 3: .* fewer than the 4 columns"),
        ("log.csv", 'user,item\nu,a\nu,"b\nv,c\n', "line 3: .* stray quote"),
        ("log.csv", "user,item,rating\nu,a,inf\n", "line 2: 'inf'"),
        ("log.csv", "user,item,rating\nu,a,４\n", "line 2: .* not a number"),
        ("log.csv", "user,item,plays\nu,a,-1\n", "line 2: .* negative"),
        ("log.csv", "user,item,date\nu,a,2024-01-02\nu,b,soon\n", "line 3: 'soon'"),
        ("log.csv", "user,item,rating,Rating\nu,a,1,2\n", "more than one column"),
        ("log.csv", "user,item\n", "no rows"),
        ("log.csv", "user,item\nu,\n", "No interaction is left"),
        ("log.csv", "", "is empty"),
        ("log.jsonl", '{"user": 1, "item": 2}\n\n{"user": 1,\n', "line 3: JSON Lines"),
        ("log.jsonl", '{"user": 1, "item": 2}\n\n{"user": 1, "item": 3, "rating": "x"}\n', "line 3: 'x'"),
        ("log.csv.gz", gzip.compress(CLEAN.encode())[:-12], "Cannot read"),
        ("log.zip", "no archive", "Cannot read"),
        ("log.parquet", "no table", "Cannot read"),
        ("log.xlsx", "PK", "Save the sheet as CSV"),
    ],
)
def test_a_faulty_file_is_refused_by_name_and_line(name, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content, name))


def test_sizes_have_limits(monkeypatch):
    with pytest.raises(InputError, match="2 MB"):
        read(saved(f"user,item\nu,a\nu,{'b' * (files.MAX_LINE + 9)}\n"))
    monkeypatch.setattr(files, "MAX_TEXT", 1000)
    with pytest.raises(InputError, match="Convert it to Parquet"):
        read(saved(gzip.compress(CLEAN.encode() * 100), "log.csv.gz"))


def test_every_row_left_out_is_counted():
    dataset = read(saved("user,item,clicks\nu,a,1\nu,a,4\nu,b,3\nu,c,0\n,d,1\n,,\nNULL,a,1\n"))
    assert rows(dataset) == [("NULL", "a", 1), ("u", "b", 0.75), ("u", "a", 1)]
    for note in ("1 of 7 rows of log.csv: they are empty", "1 of 6 interactions: an id is empty", "'NULL' counts"):
        assert note in told(dataset)
    assert "1 of 5 interactions: the count is 0" in told(dataset) and "Merged 1 of 4" in told(dataset)


def test_ratings_on_any_scale_and_bare_clicks():
    saved("user,item,rating\nu,a,4\nu,b,5\nu,c,n/a\n")
    assert [liking for *_, liking in rows(read("log.csv"))] == [0, 1, None]
    assert [liking for *_, liking in rows(read("log.csv", rating_scale=[1, 5]))] == [0.75, 1, None]
    assert [liking for *_, liking in rows(read("log.csv", columns={"rating": ""}))] == [None] * 3
    with pytest.raises(InputError, match="beyond the scale of 0 to 4"):
        read("log.csv", rating_scale=[0, 4])
    with pytest.raises(InputError, match=r"data\.columns\.rating names 'grade'"):
        read("log.csv", columns={"rating": "grade"})
    clicks = read(saved("user,item,rating,time\nu,b,1,\nu,a,1,\n"))
    assert rows(clicks) == [("u", "b", None), ("u", "a", None)] and not clicks.timed


def test_a_folder_brings_items_users_and_friends():
    saved("user_id,track_id\n1,10\n2,10\n3,11\n", "d/plays.csv")
    saved(
        "id,artist_id,track_id,name,genres\n1,11,10,Café,\"['Pop', 'R|B']\"\n2,10,12,=1+1,Jazz; Soul\n", "d/tracks.csv"
    )
    saved("id,bio,activity,age\n1,Likes jazz,0.5,30\n2,,,41\n9,Absent,1,50\n", "d/users.csv")
    saved("2 1\n1 2\n3 3\n1 9\n", "d/friends.txt")
    saved("a,b\n", "d/notes.csv")
    dataset = read("d")
    assert dataset.items.to_numpy().tolist() == [
        ["10", "Café", "Pop|R/B", ""],
        ["11", "", "", ""],
        ["12", "=1+1", "Jazz|Soul", ""],
    ]
    assert dataset.users.to_numpy().tolist() == [["1", "Likes jazz", 0.5], ["2", "", 1], ["3", "", 1]]
    assert dataset.friendships.to_numpy().tolist() == [[0, 1]] and dataset.noun == "track"
    assert "Not read: notes.csv" in told(dataset) and "lacks 1 of the 2 items" in told(dataset)
    assert read("d", columns={"profile": ["bio", "age"]}).users["profile"].tolist() == [
        "bio: Likes jazz; age: 30",
        "age: 41",
        "",
    ]
    named = {"item_file": "d/tracks.csv", "user_file": "d/users.csv", "friendships": "d/friends.txt"}
    assert read("d/plays.csv", **named).digest == dataset.digest


def test_files_that_share_no_ids_are_refused():
    saved("user,item\n1,7\n2,7\n")
    with pytest.raises(InputError, match="none of the log's ids"):
        read("log.csv", item_file=saved("item,title\n007,Spy\n", "items.csv"))
    with pytest.raises(InputError, match="No friendship is between two users"):
        read("log.csv", friendships=saved("1.0,2.0\n", "friends.csv"))
    with pytest.raises(InputError, match=r"gone\.csv does not exist"):
        read("log.csv", friendships="gone.csv")
    saved(CLEAN, "d/train.csv"), saved(CLEAN, "d/test.csv")
    with pytest.raises(InputError, match=r"Cannot tell which file.*test\.csv, train\.csv"):
        read("d")


def test_titles_in_the_log_count_only_if_they_are_the_items_own():
    assert read(saved("user,item,title\nu,a,Up\nv,a,Up\n")).titles == ["Up"]
    assert read(saved("user,item,title\nu,a,Great!\nv,a,Awful\n")).titles == ["item a"]


def test_rows_swallowed_by_stray_quotes_are_pointed_out():
    saved('item\ttitle\na\t"Open\nb\tSingle 12"\n', "items.tsv")
    assert "span lines: 1" in told(read(saved(CLEAN), item_file="items.tsv"))
    assert read("log.csv", item_file="items.tsv", quoted=False).titles == ['"Open', 'Single 12"']


def test_a_catalogue_without_a_log_gets_made_up_users():
    agents = [{"identifier": name, "title": name.title(), "description": "Helps.", "tags": ["x", "y"]} for name in "ab"]
    saved("\n".join(map(json.dumps, agents)), "d/agents.jsonl")
    folder, file = read("d"), read("d/agents.jsonl", users=11)
    assert folder.shape == (20, 2) and folder.history.empty and folder.noun == file.noun == "assistant"
    assert file.users["user"].tolist()[-3:] == ["u9", "u10", "u11"] and file.categories == [["x", "y"]] * 2


def test_an_items_tags_follow_its_category():
    saved('item,title,tags,category\na,A,"tea,food",food\nb,B,rail,\nc,C,,home\n', "items.csv")
    assert read("items.csv").categories == [["food", "tea"], ["rail"], ["home"]]
    assert read("items.csv", columns={"categories": "category"}).categories == [["food"], [], ["home"]]
    assert ["travel", "trains", "ferries", "tickets"] in read("demo-agents").categories


def test_dataframes_are_saved_under_their_content(monkeypatch, tmp_path):
    monkeypatch.setenv("RECDRIFT_CACHE", str(tmp_path / "cache"))
    assert as_source("demo") == "demo" and as_source(Path("a/b")) == str(Path("a/b"))
    assert as_source(FRAME) == as_source({"interactions": FRAME.copy()}) != as_source(FRAME.head(2))
    assert rows(read(as_source(FRAME))) == EXPECTED
    log = pd.DataFrame({"user": [1, "x", 1], "item": [10, 11, None], "date": pd.date_range("2024", periods=3).date})
    items = pd.DataFrame({"title": ["Ten", "Eleven"], "genres": [["a", "b"], []]}, pd.Index([10, 11], name="item"))
    dataset = read(as_source({"interactions": log, "items": items}))
    assert rows(dataset) == [("1", "10", None), ("x", "11", None)] and dataset.timed
    assert dataset.titles == ["Ten", "Eleven"] and dataset.categories == [["a", "b"], []]
    friends = pd.DataFrame([("7", "007")])
    assert len(read(as_source({"interactions": FRAME, "friendships": friends})).friendships) == 1
    with pytest.raises(InputError, match="did you mean 'items'"):
        as_source({"interactions": log, "item": items})
    with pytest.raises(InputError, match=r"row 1: .* lost digits"):
        read(as_source(log.assign(item=2.0**60)))
    with pytest.raises(InputError, match="store 'item' as text"):
        read(as_source(log.assign(item=b"\xff")))


WORDS = st.text("aB07é中 ,;|\t\n\"'", min_size=1, max_size=5).map(lambda text: f"x{text}x")


@settings(max_examples=20)
@given(pairs=st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=6), separator=st.sampled_from(",;\t|"))
def test_any_ids_survive_a_csv_file(tmp_path_factory, pairs, separator):
    file = tmp_path_factory.mktemp("ids") / "log.csv"
    pd.DataFrame(pairs, columns=["user", "item"]).to_csv(file, sep=separator, index=False)
    assert sorted((user, item) for user, item, _ in rows(read(file))) == sorted(set(pairs))


@settings(max_examples=30)
@given(
    st.lists(st.tuples(*[st.sampled_from("123")] * 2, st.integers(0, 4), st.integers(0, 3)), min_size=1, max_size=15)
)
def test_a_history_holds_each_pairs_latest_rating_in_order(log):
    latest = {(user, item): (time, rating) for user, item, rating, time in sorted(log, key=lambda row: row[3])}
    expected = sorted((user, time, item, rating / 4) for (user, item), (time, rating) in latest.items())
    dataset = assemble(pd.DataFrame(log, columns=["user", "item", "rating", "time"]), scale=(0, 4))
    assert sorted(rows(dataset)) == sorted((user, item, liking) for user, _, item, liking in expected)
    assert [(user, latest[user, item][0]) for user, item, _ in rows(dataset)] == [row[:2] for row in expected]


@pytest.mark.parametrize("column", ["time", "count"])
def test_ties_favour_no_item_and_depend_on_the_ids_alone(column):
    log = pd.DataFrame([(str(u), str(i), 1 + (i > 0)) for u in range(800) for i in range(5)])
    log = log.set_axis(["user", "item", column], axis=1)
    order = np.reshape([item for _, item, _ in rows(assemble(log))], (800, 5))
    assert set(order[:, 0]) == {"0"} and all(160 < (order[:, -1] == item).sum() < 240 for item in "1234")
    assert rows(assemble(log.sample(frac=1, random_state=0))) == rows(assemble(log))
    alone = assemble(log.query("user == '7' and item != '0'"))
    assert [item for _, item, _ in rows(alone)] == order[7, 1:].tolist()
    assert ["".join(row) for row in order[:3]] == [
        "01243",
        "04213",
        "04321",
    ]  # the same with any version of any library
