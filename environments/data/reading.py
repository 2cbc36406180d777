"""From files to a `Dataset`."""

import re
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field, field_validator

from ..arrays import Bools
from ..config import PathText
from ..dataset import Dataset
from ..errors import InputError
from .assembly import Tally, assemble, friend_pairs
from .cells import MISSING, Column, Spelling
from .columns import FRIENDSHIPS, INTERACTIONS, ITEMS, NOUNS, USERS, Columns, Kind, plain
from .files import File, MissingColumn, Table, read_table
from .layouts import Layout, file_at, layout_of

MADE_UP_USERS = 20
IDS = ("user", "item", "friend")


class Reading(Spelling):
    """Which files there are beside the source, and what their columns mean."""

    item_file: PathText | None = Field(None, description="Item ids with titles, categories and descriptions.")
    user_file: PathText | None = Field(None, description="User ids with profiles and activity rates.")
    friendships: PathText | None = Field(None, description="A file with two columns of user ids.")
    columns: Columns = Field(default_factory=Columns, description="Columns that do not have a usual name.")
    header: list[str] | None = Field(None, min_length=2, description="The columns of a log with no header line.")
    rating_scale: list[float] | None = Field(
        None, min_length=2, max_length=2, description="The lowest and highest rating; by default, those that occur."
    )

    @field_validator("rating_scale")
    @classmethod
    def _ascending(cls, scale: list[float] | None) -> list[float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("the lowest rating comes first, as in [1, 5]")
        return scale


def read_files(path: Path, reading: Reading, made_up_users: int | None = None) -> Dataset:
    """`made_up_users` are for a catalogue that comes with neither a log nor users."""
    try:
        layout = layout_of(path)
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    return Reader(reading, layout).dataset(made_up_users or MADE_UP_USERS)


def with_friendships(dataset: Dataset, reading: Reading) -> Dataset:
    """For a data set that `read_files` did not read."""
    reader = Reader(reading, Layout({}))
    friendships = reader.friendships()
    if friendships is None:
        return dataset
    pairs = friend_pairs(friendships, dataset.users["user"], reader.tally)
    return replace(dataset, friendships=pairs, notes=(*dataset.notes, *reader.tally.notes))


class Reader:
    """Reads the files of one data set, and keeps the notes on them."""

    def __init__(self, reading: Reading, layout: Layout) -> None:
        self.reading, self.noun = reading, layout.noun
        self.columns = Columns.model_validate(layout.columns | reading.columns.model_dump(exclude_none=True))
        named = {"items": reading.item_file, "users": reading.user_file, "friendships": reading.friendships}
        files = layout.files | {role: file_at(Path(path)) for role, path in named.items() if path}
        self.files = files
        self.seen: dict[str, None] = {}
        self.id_names: dict[str, str] = {}
        unread = [name for name in layout.unread if name not in {file.path.name for file in files.values()}]
        self.tally = Tally([f"Not read: {', '.join(unread[:10])}."] * bool(unread))

    def dataset(self, made_up_users: int) -> Dataset:
        log, items = self._log_and_items()
        users = self.read(self.files["users"], USERS) if "users" in self.files else None
        friendships = self.friendships()
        self._check_named_columns()
        if log is None:
            log, named = pd.DataFrame(columns=["user", "item"]), self.files.get("items") or self.files["interactions"]
            self.noun = "assistant" if named.path.name.startswith("agents.") else self.noun
            self.tally.notes.append("This is a catalogue with no log, so nobody has a history.")
            made_up = pd.DataFrame({"user": [f"u{number + 1}" for number in range(made_up_users)]})
            users = made_up if users is None else users
        scale, notes = self.reading.rating_scale, self.tally.notes
        return assemble(log, items, users, friendships, noun=self.noun or "item", scale=scale, notes=notes)

    def friendships(self) -> pd.DataFrame | None:
        if not (file := self.files.get("friendships")):
            return None
        try:
            return self.read(file, FRIENDSHIPS)
        except MissingColumn:
            return self.read(replace(file, header=FRIENDSHIPS.needed), FRIENDSHIPS)

    def _log_and_items(self) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
        log = items = None
        if file := self.files.get("interactions"):
            try:
                log = self.read(replace(file, header=self.reading.header or file.header), INTERACTIONS)
            except MissingColumn as no_log:
                return None, self._catalogue_alone(file, no_log)
        if "items" in self.files:
            items = self.read(self.files["items"], ITEMS)
        if log is None:
            return None, items
        texts = [role for role in ("title", "categories") if role in log]
        if items is None and texts:
            items = log[["item", *texts]].dropna(subset="item").drop_duplicates()
            # A review's own title or tags are not the item's.
            if varying := [role for role in texts if (items.groupby("item")[role].nunique() > 1).any()]:
                self.tally.notes.append(f"Not used, as it differs between rows of one item: {', '.join(varying)}.")
            items = items.drop(columns=varying).groupby("item", as_index=False).first()
        return log.drop(columns=texts), items

    def _catalogue_alone(self, file: File, no_log: MissingColumn) -> pd.DataFrame:
        """A file without users is a catalogue if it describes each item once. Otherwise it is a faulty log."""
        if "items" in self.files or self.columns.user:
            raise no_log
        try:
            items = self.read(file, ITEMS)
        except MissingColumn:
            raise no_log from None
        if items["item"].duplicated().any() or not {"title", "description"} & set(items):
            raise no_log
        return items

    def read(self, file: File, kind: Kind) -> pd.DataFrame:
        if not file.path.exists():
            raise InputError(f"The data file {file.path} does not exist.")
        file = replace(
            file, encoding=self.reading.encoding or file.encoding, quoted=file.quoted and self.reading.quoted
        )
        table = read_table(file, kind.preferring(self.id_names), self.columns)
        if kind is INTERACTIONS:  # a table of tracks may have `id`, `track_id` and `artist_id`: the log's name wins
            self.id_names = {role: table.header[table.roles[role][0]] for role in kind.needed}
        self.seen |= dict.fromkeys(filter(None, table.header))
        self._describe(table)
        table = self._without_filler(table)
        if table.cells.empty and kind is not FRIENDSHIPS:
            raise InputError(f"{file.path} has no rows under its header.")
        for place in table.roles.get("item", []) + table.roles.get("title", []):
            self.noun = self.noun or NOUNS.get(re.sub("(id|title|name)$", "", plain(table.header[place])))
        return pd.DataFrame({role: self._checked(table, role) for role in table.roles}, copy=False)

    def _checked(self, table: Table, role: str) -> pd.Series:
        try:
            return self._values(table, role)
        except pa.ArrowException as error:
            name = table.header[table.roles[role][0]]
            raise InputError(f"{table.file.path}: store '{name}' as text or as numbers ({error}).") from None

    def _without_filler(self, table: Table) -> Table:
        """Without rows of blanks or dashes, and without the headers of files that were joined into one."""
        if not table.separator:
            return table
        cells, name = table.cells, f"rows of {table.file.path.name}"
        blank = _rows_where(cells, lambda place, texts: texts.str.strip(" \t\u00a0-").fillna("") == "")
        cells = self.tally.keep(cells, ~blank, name, "they are empty")
        header = _rows_where(cells, lambda place, texts: texts == table.header[place])
        return replace(table, cells=self.tally.keep(cells, ~header, name, "they repeat the header"))

    def _values(self, table: Table, role: str) -> pd.Series:
        column, *_ = columns = [Column(table, place, self.reading) for place in table.roles[role]]
        if isinstance(getattr(self.columns, role, None), list):
            return _flagged(columns) if role == "categories" else _described(columns)
        if len(columns) > 1:
            return _joined(columns)
        if role in ("rating", "count", "activity"):
            numbers = column.numbers(large=role == "count")
            if role == "count":
                column.refuse(numbers < 0, "is a negative count. If these are ratings, set data.columns.rating.")
            if role == "activity":
                column.refuse((numbers < 0) | (numbers > 1), "is not a chance from 0 to 1.")
            return numbers
        if role in IDS:
            ids = column.ids()
            if odd := [repr(id) for id in ids.cat.categories[ids.cat.categories.str.lower().isin(MISSING)]]:
                self.tally.notes.append(f"In '{column.name}', {' and '.join(odd)} counts as an id like any other.")
            return ids
        if role == "title" and table.separator and (long := column.ids().str.contains("\n", na=False).sum()):
            self.tally.notes.append(
                f"Titles that span lines: {long:,}. If a stray quote has swallowed rows, use data.quoted=false."
            )
        return {"time": column.times, "categories": column.categories}.get(role, column.texts)()

    def _describe(self, table: Table) -> None:
        if table.file.header and not (self.reading.header or table.title_lines):
            return
        names = {role: [table.header[place] for place in places] for role, places in table.roles.items()}
        used = [role if own == [role] else f"{role} from '{', '.join(own)}'" for role, own in names.items()]
        unused = [f"'{name[:40]}'" for place, name in enumerate(table.header) if name and place not in table.cells]
        self.tally.notes.append(
            f"{table.file.path.name}: {', '.join(used)}"
            + (f"; not used: {', '.join(unused[:20])}" if unused else "")
            + (f"; lines skipped at the top: {table.title_lines}." if table.title_lines else ".")
        )

    def _check_named_columns(self) -> None:
        seen = {plain(name) for name in self.seen}
        for role in Columns.model_fields:
            if absent := [name for name in self.reading.columns.named(role) if plain(name) not in seen]:
                raise InputError(
                    f"data.columns.{role} names '{absent[0]}', which no file has. They have: {', '.join(self.seen)}."
                )


def _rows_where(cells: pd.DataFrame, holds: Callable[[int, pd.Series], pd.Series]) -> Bools:
    """Where something holds in every column."""
    rows = np.ones(len(cells), bool)
    for place, texts in cells.items():
        rows[rows] = holds(place, texts if rows.all() else texts[rows]).to_numpy(bool, na_value=False)
    return rows


def _flagged(columns: list[Column]) -> pd.Series:
    """The names of the columns that are set, joined by `|`."""
    flags = pd.DataFrame({column.name: column.numbers() > 0 for column in columns})
    return pd.Series(["|".join(flags.columns[row]) for row in flags.to_numpy()], flags.index)


def _joined(columns: list[Column]) -> pd.Series:
    """The categories of all the columns, each once."""
    parts = pd.concat([column.categories() for column in columns], axis=1)
    names = (filter(None, "|".join(row).split("|")) for row in parts.to_numpy())
    return pd.Series(["|".join(dict.fromkeys(row)) for row in names], parts.index)


def _described(columns: list[Column]) -> pd.Series:
    """`age: 24; occupation: writer`."""
    parts = [(column.name.partition(":")[0] + ": " + column.texts() + "; ").fillna("") for column in columns]
    return sum(parts[1:], parts[0]).str.removesuffix("; ")
