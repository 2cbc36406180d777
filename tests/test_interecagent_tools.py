"""The tools, titles, profiles and demonstrations: all that needs no model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recdrift.agents.interecagent.catalogue import Catalogue
from recdrift.agents.interecagent.config import AssistantConfig
from recdrift.agents.interecagent.demonstrations import read_pool
from recdrift.agents.interecagent.generator import SHAPES, TOO_ALIKE, rouge_l
from recdrift.agents.interecagent.plans import TOOLS, Step
from recdrift.agents.interecagent.profiles import Dialogue, Exchange, Profile
from recdrift.agents.interecagent.tools import Bus, Shelf
from recdrift.environments.data import DataConfig, DataSource
from recdrift.environments.dataset import Dataset
from recdrift.environments.draws import Draws
from recdrift.environments.titles import TitleIndex, gives_away

FILMS = {
    "Harbour, The (1990)": "Drama",
    "Harbour, The (2005)": "Drama|Crime",
    "Léon's Café (1990)": "Comedy",
    "Nine (N1ne) (1995)": "Crime",
    "Kites & Crows (1999)": "Comedy|Crime",
    "Unseen (2001)": "Drama",
}
LOG = [[0, 1, 2], [0, 1, 3], [0, 2], [0, 4], [3, 4], [1]]


def shelf_of(dataset, ranker="item_knn"):
    config = AssistantConfig.model_validate({"ranker": {"kind": ranker}})
    return Shelf.whole(Catalogue(dataset, dataset.consumed), config, Draws(0))


def dataset_of(titles, categories, log):
    items = pd.DataFrame({"item": map(str, range(len(titles))), "title": titles, "categories": categories})
    history = pd.DataFrame([(user, item, 1.0) for user, own in enumerate(log) for item in own])
    users = pd.DataFrame({"user": map(str, range(len(log))), "profile": ""})
    history.columns = ["user", "item", "liking"]
    return Dataset(users, items.assign(description=""), history, vectors=np.ones((len(titles), 1), np.float32))


@pytest.fixture(scope="module")
def shelf():
    return shelf_of(dataset_of(list(FILMS), list(FILMS.values()), LOG))


def where(condition):
    return Step("hard_filter", f"SELECT id FROM items WHERE {condition}")


def ran(shelf, *steps):
    bus = Bus(shelf)
    bus.run(steps)
    bus.finish()
    return bus


@pytest.mark.parametrize(
    ("title", "items"),
    [
        ("the harbour", [0, 1]),
        ("The Harbour (2005)", [1]),
        ("Harbour (1991)", []),
        ("LEONS CAFE", [2]),
        ("Nine", [3]),
        ("Nine (N1ne)", [3]),
        ("Kites and Crows", [4]),
        ("Kites & Crows (1999) [Comedy, Crime]", [4]),
        ("Kites & Crows 2", []),
        ("Harbor", []),
        ("", []),
    ],
)
def test_a_title_is_found_or_unknown_but_never_near(shelf, title, items):
    assert shelf.catalogue.find(title) == items


@given(st.lists(st.text(max_size=12), min_size=1, max_size=6))
def test_every_title_finds_itself(titles):
    index = TitleIndex(titles, range(len(titles)))
    assert all(item in index.find(title) for item, title in enumerate(titles))


@pytest.mark.parametrize(
    ("text", "title", "leaks"),
    [
        ("Is it THE HARBOUR?", "Harbour, The (1990)", True),
        ("Something like kites and crow", "Kites & Crows (1999)", True),
        ("the first Moon Patrol film", "Moon Patrol: The Return (1980)", True),
        ("I want a good one for the theatre", "Heat (1995)", False),
        ("I enjoyed Harbour Lights", "Harbour, The (1990)", False),
        ("I want The Wrath of Khan", "Star Trek: The Wrath of Khan (1982)", True),
        ("Judgement Day, please", "Terminator 2: Judgment Day (1991)", True),
        ("the phantom menace", "Star Wars: Episode I - The Phantom Menace (1999)", True),
        ("I want Se7en", "Seven (Se7en) (1995)", True),
        ("Is it La Haine?", "Hate (Haine, La) (1995)", True),
        ("maybe Blue Moth", "Night Wings (a.k.a. Blue Moth) (1961)", True),
        ("about the return of a hero", "Moon Patrol: The Return (1980)", False),
        ("an impossible heist", "Mission: Impossible (1996)", False),
        ("the motion picture that I want", "Star Trek: The Motion Picture (1979)", False),
        ("it is a love story", "Enemies: A Love Story (1989)", False),
        ("a deluxe edition, live and in 3D", "Low Tide (Deluxe Edition) (Live) (3D)", False),
        ("I enjoyed Harbour Lights", "Ferry Tales: Harbour Lights (1960)", False),
    ],
)
def test_a_leak_is_a_whole_name(text, title, leaks):
    assert gives_away(text, title, ["Harbour Lights (1950)"]) == leaks


def test_similarity_is_the_cosine_of_co_occurrence(shelf):
    assert shelf.catalogue.similarity([0]) == pytest.approx([1, 2 / 12**0.5, 2 / 8**0.5, 1 / 8**0.5, 1 / 8**0.5, 0])


def test_a_hard_filter_after_a_soft_one_keeps_scores_with_their_items(shelf):
    similar = Step("soft_filter", titles=("The Harbour (1990)",))
    bus = ran(shelf, similar, where("year != 1995 ORDER BY year DESC"), Step("rank", "similarity"))
    assert bus.shown == [2, 1, 4]


def test_a_tool_may_be_used_twice_and_a_look_up_feeds_later_steps(shelf):
    assert ran(shelf, where("categories LIKE '%Crime%'"), where("year < 2000")).shown == [3, 4]
    year = Step("look_up", "SELECT year, title FROM items WHERE title LIKE 'L%'")
    assert ran(shelf, year, where("year = $step1")).shown == [0, 2]
    assert ran(shelf, year, Step("store", titles=("$step1", "Nine"))).shown == [2, 3]
    assert ran(shelf, where("year = 1995"), Step("map"), where("year > 2000"), Step("map", "1")).shown == [3, 1]
    assert ran(shelf, year).shown == []


def test_unknown_and_ambiguous_titles_are_reported(shelf):
    bus = ran(shelf, Step("store", titles=("Harbor Nights", "The Harbour")))
    assert bus.shown == [0] and bus.unknown == ["Harbor Nights"]
    assert "not in the catalogue: Harbor Nights" in bus.tracker[0].outcome
    assert "took Harbour, The (1990)" in bus.tracker[0].outcome


def test_unwanted_items_are_removed_for_good(shelf):
    bus = Bus(shelf)
    bus.remove([0, 3])
    bus.run([Step("store", titles=("Nine", "Unseen")), Step("map"), Step("rank"), Step("map", "20")])
    assert bus.shown == [5, 1, 2, 4]


@pytest.mark.parametrize(
    "bad",
    [
        where("director = 'X'"),
        where("year = $step4"),
        Step("hard_filter", "SELECT title FROM items"),
        Step("hard_filter", "SELECT year AS id FROM items"),
        Step("soft_filter", titles=("Harbor",)),
        Step("rank", "best"),
        Step("map", "-1"),
    ],
)
def test_a_failed_step_ends_the_plan_and_shows_nothing(shelf, bad):
    bus = ran(shelf, bad, Step("map"))
    assert bus.error.startswith(f"step 1 ({bad.tool}) failed") and not bus.shown and len(bus.tracker) == 1


INPUTS = st.sampled_from(["", "2", "99", "popularity", "SELECT * FROM items", where("year < 2000").input, "²"])
TITLES = st.lists(st.sampled_from([*FILMS, "$step1", "Other"]), max_size=3).map(tuple)


@given(st.lists(st.builds(Step, st.sampled_from(TOOLS), INPUTS, TITLES), max_size=6))
def test_any_plan_shows_distinct_items_from_the_shelf(shelf, steps):
    shown = ran(replace(shelf, items=np.array([4, 0, 2, 5]), most=3), *steps).shown
    assert len(set(shown)) == len(shown) <= 3 and set(shown) <= {4, 0, 2, 5}


@pytest.mark.parametrize("ranker", ["sequential", "item_knn", "als", "bpr", "content"])
def test_any_model_ranks_for_someone_outside_the_log(ranker):
    dataset = DataSource(DataConfig(users=300, items=150)).sample(0)
    comedies = [title for title, kinds in zip(dataset.titles, dataset.categories, strict=True) if kinds == ["Comedy"]]
    bus = ran(shelf_of(dataset, ranker), Step("rank", "popularity", tuple(comedies[:6])), Step("map", "10"))
    shown = {dataset.titles[item] for item in bus.shown}
    assert "by preference" in bus.tracker[0].outcome and not shown & set(comedies[:6])
    assert len(shown & set(comedies)) >= 2


def test_the_bus_loses_none_of_100_000_items():
    size = 100_000
    kinds = ["Odd" if n % 2 else "Even" for n in range(size)]
    log = [[size - 1, size - 3, 8], [size - 1, size - 3], [size - 1, 5]]
    shelf = shelf_of(dataset_of([f"Film {n}" for n in range(size)], kinds, log), "popularity")
    bus = Bus(shelf)
    bus.run([where("categories = 'Odd'"), Step("rank", "popularity")])
    assert bus.items[:4].tolist() == [size - 1, size - 3, 5, 1] and sorted(bus.items) == list(range(1, size, 2))
    assert ran(shelf, Step("soft_filter", titles=(f"Film {size - 1}",))).shown == [size - 3, 5, 8]


def test_profiles_merge_and_expect_is_not_kept_for_long():
    dialogue = Dialogue(window=1, long_term=True)
    dialogue.add(Exchange("", profile=Profile(("Nine", "Comedy"), ("Unseen",), "a comedy")))
    dialogue.add(Exchange("", profile=Profile(("unseen",), ("NINE",))))
    assert dialogue.long_term == Profile(("Nine", "Comedy"), ("Unseen",))
    assert dialogue.profile == Profile(("Comedy", "unseen"), ("NINE",))


def test_the_shipped_pool_is_valid_varied_and_covers_every_shape(shelf):
    pool, dataset = read_pool(), shelf.catalogue.dataset
    described = replace(dataset, items=dataset.items.assign(description="A film."))
    assert len(SHAPES) == 17 and set(SHAPES) <= {example.plan.tools for example in pool}
    complete = Catalogue(described, described.consumed)
    assert all(example.fits(complete) for example in pool)
    assert all(example.fits(shelf.catalogue) != ("description" in example.line) for example in pool)
    assert all(rouge_l(a.request, b.request) < TOO_ALIKE for place, a in enumerate(pool) for b in pool[:place])


def test_rouge_l():
    assert rouge_l("The police killed the gunman.", "the gunman, police killed") == pytest.approx(2 * 3 / 9)
    assert rouge_l("a b", "A, b!") == 1 and rouge_l("", "") == 0


def test_each_tool_on_movielens_against_the_raw_files(real_data):
    folder = real_data / "ml-100k"
    films = pd.read_csv(folder / "u.item", sep="|", header=None, encoding="latin-1", index_col=0)
    seen = pd.crosstab(*pd.read_csv(folder / "u.data", sep="\t", header=None)[[0, 1]].T.to_numpy())
    counts, year = seen.sum(), films[1].str.extract(r"\((\d{4})\)\s*$")[0].astype(float)
    horror, scifi = films[16] == 1, films[20] == 1
    dataset = DataSource(DataConfig(source=str(folder))).sample(0)
    shelf = shelf_of(dataset, "sequential")

    def ids(items):
        return dataset.items["item"].iloc[items].astype(int).tolist()

    def top(scores, count=5):
        return scores.sort_values(ascending=False, kind="stable").index[:count].tolist()

    facts = ran(shelf, Step("look_up", "SELECT year, popularity FROM items WHERE title LIKE 'Star Wars%'"))
    assert facts.tracker[0].outcome == "year: 1977, popularity: 583"
    twice = where("categories LIKE '%Horror%'"), where("year < 1980"), Step("rank", "popularity")
    assert ids(ran(shelf, *twice).shown) == top(counts[horror & (year < 1980)])
    cosine = (seen.T @ seen[50] / np.sqrt(counts * counts[50])).drop(50)
    similar, bus = Step("soft_filter", titles=("Star Wars",)), Bus(shelf)
    bus.run([similar])
    assert ids(bus.items) == top(cosine, 85) and ids(bus.items)[0] == 181  # Return of the Jedi
    bus = ran(shelf, similar, where("categories LIKE '%Sci-Fi%'"), Step("rank", "similarity"), Step("map", "3"))
    assert ids(bus.shown) == top(cosine[scifi], 3)
    offered = Step("store", titles=("Fargo", "The Godfather", "Toy Story 7", "Seven"))
    bus = ran(shelf, offered, Step("rank", "popularity"))
    assert ids(bus.shown) == top(counts[[100, 127, 11]]) and bus.unknown == ["Toy Story 7"]
    bus = ran(shelf, Step("rank", "preference", ("Star Trek: The Wrath of Khan", "Star Trek IV: The Voyage Home")))
    assert sum("Star Trek" in dataset.titles[item] for item in bus.shown) >= 2
