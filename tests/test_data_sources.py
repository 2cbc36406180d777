"""Public layouts, downloads, sampling and the `data` command."""

import hashlib
import sys
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from recdrift.cli.main import main
from recdrift.environments.arrays import standardised
from recdrift.environments.data import DataConfig, DataSource, downloads
from recdrift.environments.embeddings import log_vectors
from recdrift.environments.errors import InputError
from test_data_files import read, rows, saved, told

ML_100K = {
    "u.data": b"5\t2\t1\t20\n5\t1\t5\t30\n6\t1\t3\t10\n",
    "u.item": b'1|"Caf\xe9" Days (1990)|||x|0|1|0|0|0|1' + b"|0" * 13 + b"\n2|Blank|||x|1" + b"|0" * 18 + b"\n",
    "u.user": b"5|31|F|pilot|00000\n6|52|M|baker|00001\n",
}
HISTORY = [("5", "2", 0), ("5", "1", 1), ("6", "1", 0.5)]


def folder(files, name="set"):
    for file, content in files.items():
        saved(content, f"{name}/{file}")
    return name


def test_the_three_movielens_layouts_agree():
    colons = {
        "ratings.dat": ML_100K["u.data"].replace(b"\t", b"::"),
        "movies.dat": '1::"Café" Days (1990)::Action|Comedy\n2::Blank::\n',
    }
    one_million = colons | {"movies.dat": colons["movies.dat"].encode("latin-1"), "users.dat": "5::F::25::3::00000\n"}
    commas = {
        "ratings.csv": b"userId,movieId,rating,timestamp\n" + ML_100K["u.data"].replace(b"\t", b","),
        "movies.csv": 'movieId,title,genres\n1,"""Café"" Days (1990)",Action|Comedy\n2,Blank,(no genres listed)\n',
        "tags.csv": "userId,movieId,tag,timestamp\n",
    }
    first = read(folder(ML_100K))
    assert rows(first) == HISTORY and first.noun == "film"
    assert first.titles == ['"Café" Days (1990)', "Blank"] and first.categories == [["Action", "Comedy"], []]
    others = [folder(files, f"set{n}") for n, files in enumerate((colons, one_million, commas))]
    assert {read(source).digest for source in (*others, "set/u.data")} == {first.digest}
    assert read("set", columns={"profile": ["age", "occupation"]}).users["profile"][0] == "age: 31; occupation: pilot"


def test_agentcfs_split_keeps_the_order_of_histories_and_negatives():
    files = {
        "CDs-x.test.inter": "user_id:token\titem_id_list:token_seq\titem_id:token\n9\t30 4\t10\n",
        "CDs-x.random": "9\t10 30 4\n",
        "CDs.item": "item_id:token\ttitle:token_seq\tcategory:token_seq\n"
        '4\tA &amp; B\tPop; New Wave\n10\t"C\tR&B\n30\tD\t\n',
    }
    dataset = read(folder(files))
    assert [item for _, item, _ in rows(dataset)] == ["30", "4", "10"] and dataset.noun == "CD"
    assert dataset.titles == ["A & B", '"C', "D"] and dataset.categories[0] == ["Pop", "New Wave"]
    assert dataset.extras["negatives"].to_numpy().tolist() == [[0, 1], [0, 2], [0, 0]]


def test_hetrec_has_counts_friends_and_bare_quotes():
    files = {
        "user_artists.dat": "userID\tartistID\tweight\n2\t1\t900\n2\t3\t8\n4\t1\t1\n",
        "artists.dat": 'id\tname\turl\n1\t"Odd Bob" Smith\tx\n3\tSix 6"\tx\n',
        "user_friends.dat": "userID\tfriendID\n2\t4\n4\t2\n",
    }
    dataset = read(folder(files))
    assert rows(dataset) == [("2", "3", 0.75), ("2", "1", 1), ("4", "1", 1)] and not dataset.timed
    assert dataset.titles == ['"Odd Bob" Smith', 'Six 6"'] and dataset.friendships.to_numpy().tolist() == [[0, 1]]


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server with a small stand-in for MovieLens 100K; yields the paths that were asked for."""
    (tmp_path / "served").mkdir()
    with zipfile.ZipFile(tmp_path / "served/ml-100k.zip", "w") as archive:
        for name, content in ML_100K.items():
            archive.writestr(f"ml-100k/{name}", content)
    digest = hashlib.md5((tmp_path / "served/ml-100k.zip").read_bytes()).hexdigest()
    monkeypatch.setitem(downloads.DOWNLOADS, "movielens-100k", ("ml-100k.zip", f"md5:{digest}"))
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if not Path("served/hang-up").exists():
                super().do_GET()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("RECDRIFT_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("RECDRIFT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield asked
        server.shutdown()


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["recdrift", *arguments])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    return run


def test_a_download_is_cached_and_a_damaged_copy_is_fetched_again(mirror):
    assert rows(read("movielens-100k")) == rows(read("movielens-100k")) == HISTORY
    assert mirror == ["/ml-100k.zip"]
    saved("damaged", "cache/ml-100k.zip")
    assert rows(read("movielens-100k")) == HISTORY and len(mirror) == 2


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda: saved("a sign-in page", "served/ml-100k.zip"), "checksum differs"),
        (lambda: Path("served/ml-100k.zip").unlink(), "404"),
        (lambda: saved("", "served/hang-up"), "closed connection"),
    ],
)
def test_a_failed_download_gives_one_message_and_leaves_nothing(mirror, command, fault, cause):
    fault()
    status, _, error = command("run", "quickstart", "--data", "movielens-100k")
    assert status == 2 and error.count("Error: Could not download movielens-100k") == 1
    assert cause in error.splitlines()[-1] and "--data" in error.splitlines()[-1]
    assert not list(Path("cache").iterdir()) and not Path("runs").exists()


def test_the_data_command_shows_what_was_understood(command):
    saved("Wer;Film;Note;Extra\nu;a;4,5;x\nu;b;1;y\n;c;2;z\n")
    status, out, _ = command("data", "log.csv", "--set", "columns.user=Wer", "--set", "data.columns.rating=Note")
    assert status == 0
    for part in ("Users: 1 ", "Items: 2 ", "rating from 'Note'", "not used: 'Extra'", "Left out 1 of 3", "1 to 4.5"):
        assert part in out
    saved("data: {source: ../log.csv, columns: {user: Wer}}\n", "study/mine.yaml")
    assert "Interactions: 2" in command("data", "study/mine.yaml")[1]
    assert "Interactions: 0" in command("data", "demo-agents")[1]
    status, _, error = command("data", "gone.csv")
    assert status == 2 and "gone.csv does not exist" in error


@pytest.fixture
def crowd():
    """200 users in a small world of friends, with five of 60 items each."""
    generator = np.random.default_rng(0)
    log = pd.DataFrame({"user": np.repeat(np.arange(200), 5), "item": (60 * generator.random(1000) ** 3).astype(int)})
    saved(log.to_csv(index=False), "crowd/log.csv")
    saved("".join(f"{a},{b}\n" for a, b in nx.watts_strogatz_graph(200, 6, 0.1, 0).edges), "crowd/friends.csv")
    return lambda **keys: DataSource(DataConfig(source="crowd", **keys))


def test_a_sample_keeps_its_users_connected(crowd):
    source = crowd(users=20)
    sample = source.sample(0)
    assert nx.is_connected(graph := nx.Graph(sample.friendships.to_numpy().tolist())) and len(graph) == 20
    assert len(sample.friendships) > 3 * len(crowd(users=20, follow_friends=False).sample(0).friendships)
    assert "against 6.0 in the whole" in told(sample) and "Popularity counts these users alone" in told(sample)
    assert source.sample(0).digest == sample.digest != source.sample(1).digest
    assert set(sample.users["user"]) < set(crowd(users=40).sample(0).users["user"])
    assert set(rows(sample)) == {row for row in rows(source.whole) if row[0] in set(sample.users["user"])}
    assert crowd(users=20, seed=0).sample(5).digest == sample.digest


def test_sampled_users_have_a_history_where_enough_do(crowd):
    sample = crowd(users=20, items=15, follow_friends=False).sample(0)
    assert sample.shape == (20, 15) and sample.history["user"].nunique() == 20
    used = crowd(users=5, unused_items="drop").sample(0)
    assert used.popularity.min() == 1 and rows(used) == rows(crowd(users=5).sample(0))


def test_asking_for_more_than_there_is_takes_all_and_says_so(crowd):
    sample = crowd(users=500).sample(0)
    assert sample.digest == crowd().whole.digest and "asks for 500, but there are only 200" in told(sample)


def test_the_core_is_networkxs_k_core(crowd):
    whole = nx.Graph((f"u{user}", f"i{item}") for user, item, _ in rows(crowd().whole))
    kept = nx.Graph((f"u{user}", f"i{item}") for user, item, _ in rows(crowd(min_per_user=4, min_per_item=4).sample(0)))
    assert 0 < len(kept) < len(whole) and nx.utils.edges_equal(kept.edges, nx.k_core(whole, 4).edges)
    with pytest.raises(InputError, match=r"Lower data\.min_per_user"):
        crowd(min_per_user=6).sample(0)


def test_the_public_view_and_a_held_out_split_give_nothing_away(crowd):
    demo = DataSource(DataConfig(users=20, items=30)).whole
    assert demo.public.tastes is None and np.array_equal(demo.public.appeal, standardised(np.log1p(demo.popularity)))
    assert demo.with_history(demo.history.iloc[::2]).vectors is demo.vectors
    whole = crowd().whole
    half = replace(whole, vectors=whole.item_vectors).with_history(whole.history.iloc[::2])
    assert np.array_equal(half.item_vectors, log_vectors(half.consumed)) and half.consumed.nnz < whole.consumed.nnz


def test_friendships_from_a_file_are_the_runs_graph(study):
    run = study({"data.friendships": saved("a,b\nu1,u2\nu30,u2\n", "friends.csv"), "protocol.rounds": 1, "seeds": 1})
    assert run.table("friendships")[["user", "friend"]].to_numpy().tolist() == [["u1", "u2"], ["u2", "u30"]]


def test_a_log_with_no_text_and_no_times_runs(crowd, study):
    run = study({"data": {"source": "crowd", "users": 30, "items": None}, "protocol.rounds": 2, "seeds": 1})
    assert run.table("impressions")["picked"].any()


@pytest.mark.parametrize(
    ("name", "users", "items", "interactions", "friendships", "title"),
    [
        ("ml-100k", 943, 1682, 100_000, 0, "é"),
        ("ml-100k-recbole", 943, 1682, 100_000, 0, "é"),
        ("ml-1m-sample", 331, 3883, 50_440, 0, "é"),
        ("movietweetings-100k", 16_554, 10_506, 100_000, 0, "é"),
        ("hetrec-lastfm-2k", 1892, 17_632, 92_834, 12_717, '"'),
        ("agentcf-cds-dense", 100, 269, 800, 0, " & "),
        ("agent-catalogue", 20, 503, 0, 0, "Expert"),
    ],
)
def test_real_data_has_its_published_counts(real_data, name, users, items, interactions, friendships, title):
    dataset = read(real_data / name)
    assert (*dataset.shape, len(dataset.history), len(dataset.friendships)) == (users, items, interactions, friendships)
    assert title in "".join(dataset.titles)


def test_both_layouts_of_movielens_100k_give_the_same_interactions(real_data):
    original, recbole = read(real_data / "ml-100k"), read(real_data / "ml-100k-recbole")
    assert original.history.equals(recbole.history) and original.users.equals(recbole.users)
    assert original.items[["item", "categories"]].equals(recbole.items[["item", "categories"]])
    raw = pd.read_table(real_data / "ml-100k/u.data", names=["user", "item", "liking", "time"])
    timed = (original.history * [1, 1, 4] + 1).astype(int).merge(raw)
    assert len(timed) == len(raw) and timed.set_index(["user", "time"]).index.is_monotonic_increasing
