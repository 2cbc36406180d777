"""Which column of a table holds what."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from ..config import Config

NOUNS = {"movie": "film"} | {
    noun: noun for noun in ("film", "product", "book", "track", "song", "album", "artist", "game", "video", "article")
}
"""What prompts call an item, by the name of its id or title column."""


def _ids(*kinds: str) -> tuple[str, ...]:
    return *(f"{kind}id" for kind in kinds), *kinds


_USER = (*_ids("user"), *_ids("customer", "visitor", "reviewer", "member", "account", "person"), "uid", "username")
_ITEM = (*_ids("item"), *_ids(*NOUNS), "parentasin", "asin", "isbn", "sku", "iid", "businessid", "contentid")
_TITLE = ("title", *(f"{kind}{word}" for kind in ("item", *NOUNS) for word in ("title", "name")))
_CATEGORIES = ("categories", "category", "genres", "genre", "class", "tags")
_TIME = ("timestamp", "time", "datetime", "ts", "unixreviewtime", "eventtime", "createdat", "ratedat", "date")
_COUNT = ("count", "playcount", "plays", "listencount", "listens", "weight", "clicks", "click", "clicked", "label")


@dataclass(frozen=True, eq=False)
class Kind:
    """A kind of table: the usual names for each role, the best first, and the roles that it cannot do without."""

    usual: Mapping[str, tuple[str, ...]]
    needed: tuple[str, ...]
    joined: tuple[str, ...] = ()
    """Names that fill their role together, where a table has them all."""

    def preferring(self, names: Mapping[str, str]) -> "Kind":
        """With these names for their roles before the usual ones."""
        first = {role: (plain(name), *self.usual[role]) for role, name in names.items() if role in self.usual}
        return replace(self, usual={**self.usual, **first})


INTERACTIONS = Kind(
    {
        "user": _USER,
        "item": (*_ITEM, *_TITLE),
        "rating": ("rating", "ratings", "stars", "score", "overall", "userrating", "bookrating"),
        "count": _COUNT,
        "time": _TIME,
        "title": _TITLE,
        "categories": _CATEGORIES,
    },
    ("user", "item"),
)
ITEMS = Kind(
    {
        "item": (*_ids("item"), "id", "identifier", *_ITEM, *_TITLE),
        "title": ("title", "name", *_TITLE),
        "categories": _CATEGORIES,
        "description": ("description", "overview", "summary", "synopsis", "plot", "abstract", "text"),
    },
    ("item",),
    joined=("category", "tags"),  # not in a log, whose tags are a review's
)
USERS = Kind({"user": (*_USER, "id"), "profile": ("profile", "persona", "bio"), "activity": ("activity",)}, ("user",))
FRIENDSHIPS = Kind(
    {
        "user": (*_USER, *_ids("source", "from", "follower", "usera")),
        "friend": _ids("friend", "target", "to", "followee", "userb"),
    },
    ("user", "friend"),
)


class Columns(Config):
    """Names other than the usual ones. An empty name leaves that role without a column."""

    user: str | None = Field(default=None, description="The column of user ids.")
    item: str | None = Field(default=None, description="The column of item ids.")
    rating: str | None = Field(default=None, description="Ratings, on any scale.")
    count: str | None = Field(default=None, description="Plays or clicks; a row with 0 is no interaction.")
    time: str | None = Field(default=None, description="When, as a number or a date.")
    title: str | None = Field(default=None, description="An item's title.")
    categories: str | list[str] | None = Field(default=None, description="Its categories, or a list of 0/1 columns.")
    description: str | None = Field(default=None, description="Its description.")
    profile: str | list[str] | None = Field(
        default=None, description="Text about a user, or a list of columns to describe."
    )
    activity: str | None = Field(default=None, description="A user's chance of being active in a round, from 0 to 1.")
    friend: str | None = Field(default=None, description="The second user of a friendship.")

    def find(self, kind: Kind, header: Sequence[str]) -> dict[str, list[int]]:
        """The places in the header of each role that has a column there."""
        names = [plain(name) for name in header]
        given = {role: self.named(role) for role in kind.usual if getattr(self, role, None) is not None}
        found = {
            role: [header.index(name) if name in header else names.index(plain(name)) for name in wanted]
            for role, wanted in given.items()
            if wanted and all(plain(name) in names for name in wanted)
        }
        taken = {place for places in found.values() for place in places}
        for role, usual in kind.usual.items():
            # An id column may have another name in each file, so the usual names still count for it.
            if role not in found and (role not in given or role in kind.needed):
                places = (names.index(name) for name in usual if name in names)
                free = [place for place in places if place not in taken or role == "title"]
                joined = tuple(names[place] for place in free) == kind.joined
                found |= {role: free if joined else free[:1]} if free else {}
        return found

    def named(self, role: str) -> list[str]:
        names = getattr(self, role, None) or []
        return [names] if isinstance(names, str) else names


def plain(name: str) -> str:
    """A column's name without letter case, spacing, punctuation or RecBole's `:type`."""
    return re.sub(r":(token|float)([_ ]seq)?$|[\W_]", "", name.strip().casefold()) or name.strip()
