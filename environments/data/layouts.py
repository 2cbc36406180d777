"""Which files of a folder hold what: as public data sets are laid out, or else by the files' names."""

import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InputError
from .columns import NOUNS
from .files import JSON, PARQUET, File, Location, stem_and_format

RATINGS = ("user", "item", "rating", "time")
GENRES = (
    *("unknown", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary", "Drama"),
    *("Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller", "War", "Western"),
)
RECBOLE = {".inter": "interactions", ".item": "items", ".user": "users", ".net": "friendships"}
FORMATS = (".csv", ".tsv", ".txt", ".dat", *PARQUET, *JSON, *RECBOLE)
STEMS = {
    "interactions": ("interactions", "ratings", "log", "events", "clicks", "plays", "listens", "reviews", "purchases"),
    "items": ("items", "catalogue", "catalog", "agents", *(f"{noun}s" for noun in NOUNS)),
    "users": ("users", "people", "customers"),
    "friendships": ("friendships", "friends", "edges", "follows", "trust"),
}


@dataclass(frozen=True)
class Layout:
    files: dict[str, File]
    """By the keys of `STEMS`."""
    noun: str | None = None
    columns: dict[str, list[str]] = field(default_factory=dict)
    unread: tuple[str, ...] = ()


def layout_of(path: Path) -> Layout:
    """A folder or a zip archive; or one file, which comes alone unless it is a public layout's log."""
    if path.suffix.lower() == ".zip" and path.is_file():
        return _folder(_unwrapped(zipfile.Path(path)))
    if path.is_dir() and path.suffix not in PARQUET:
        return _folder(_unwrapped(path))
    public = _public(path.parent)
    if public and public.files["interactions"].path == path:
        return public
    if path.suffix == ".inter":
        return Layout(_present({role: file_at(path.with_suffix(suffix)) for suffix, role in RECBOLE.items()}))
    return Layout({"interactions": file_at(path)})


def file_at(path: Location) -> File:
    """RecBole's item files have bare quotes in their titles."""
    return File(path, quoted=stem_and_format(path)[1] != ".item")


def _entries(folder: Location) -> list[Location]:
    shown = (entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX", "~$")))
    return sorted(shown, key=str)


def _unwrapped(folder: Location) -> Location:
    """An archive often holds a single folder."""
    entries = _entries(folder)
    return entries[0] if len(entries) == 1 and entries[0].is_dir() and not entries[0].suffix else folder


def _present(files: dict[str, File]) -> dict[str, File]:
    return {role: file for role, file in files.items() if file.path.exists()}


def _public(folder: Location) -> Layout | None:
    if (folder / "u.data").exists():
        files = {
            "interactions": File(folder / "u.data", RATINGS),
            "items": File(folder / "u.item", ("item", "title", "released", "video", "url", *GENRES), False, "latin-1"),
            "users": File(folder / "u.user", ("user", "age", "gender", "occupation", "zip"), False),
        }
        return Layout(_present(files), "film", {"categories": list(GENRES[1:])} if "items" in _present(files) else {})
    if _fields(folder / "ratings.dat") == len(RATINGS):
        # MovieLens 1M is the one set in this layout that is Latin-1, and the one with demographics.
        encoding = "latin-1" if _fields(folder / "users.dat") == 5 else "utf-8"
        files = {
            "interactions": File(folder / "ratings.dat", RATINGS, False),
            "items": File(folder / "movies.dat", ("item", "title", "categories"), False, encoding),
        }
        return Layout(_present(files), "film")
    if (folder / "user_artists.dat").exists():
        names = {"interactions": "user_artists.dat", "items": "artists.dat", "friendships": "user_friends.dat"}
        return Layout(_present({role: File(folder / name, quoted=False) for role, name in names.items()}))
    return None


def _fields(path: Location) -> int:
    """How many fields the first line has in the `::` layout."""
    if not path.is_file():
        return 0
    with path.open("rb") as stream:
        return next(iter(stream.read(1000).lstrip().splitlines()), b"").count(b"::") + 1


def _folder(folder: Location) -> Layout:
    if public := _public(folder):
        return public
    found: dict[str | None, list[Location]] = {}
    for entry in _entries(folder):
        stem, format = stem_and_format(entry)
        if format in FORMATS and stem not in ("readme", "license", "licence"):
            role = RECBOLE.get(format) or next((role for role, stems in STEMS.items() if stem in stems), None)
            found.setdefault(role, []).append(entry)
    others = found.pop(None, [])
    if "interactions" not in found and (others or "items" not in found):
        found["interactions"], others = others, []
    for role, entries in found.items():
        if len(entries) != 1:
            names = ", ".join(entry.name for entry in entries[:10]) or "no CSV, TSV, Parquet, JSON or RecBole file"
            raise InputError(
                f"Cannot tell which file holds the {role} in {folder}, which has {names}. Give the file of "
                "interactions as the source, and any others as data.item_file, data.user_file and data.friendships."
            )
    files = {role: file_at(entries[0]) for role, entries in found.items() if role}
    return Layout(files, unread=tuple(entry.name for entry in others))
