"""What an assistant remembers of a conversation: its latest exchanges, and a profile of the user."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from ...environments.titles import plain
from ..memory import clipped
from ..prompts import quote

MAX_ENTRIES = 40
ENTRY_WORDS = 20


@dataclass(frozen=True)
class Profile:
    """Titles and traits, oldest first. `expect` is the request of the moment."""

    like: tuple[str, ...] = ()
    dislike: tuple[str, ...] = ()
    expect: str = ""

    @classmethod
    def read(cls, fields: Mapping[str, Any]) -> "Profile":
        return cls(_distinct(fields["like"]), _distinct(fields["dislike"]), clipped(fields["expect"], 30))

    def then(self, later: "Profile") -> "Profile":
        """A new like takes its entry out of the dislikes, and the reverse."""
        restated = {plain(entry) for entry in (*later.like, *later.dislike)}

        def merged(old: tuple[str, ...], new: tuple[str, ...]) -> tuple[str, ...]:
            return _distinct([*(entry for entry in old if plain(entry) not in restated), *new])

        return Profile(merged(self.like, later.like), merged(self.dislike, later.dislike), later.expect or self.expect)


def _distinct(entries: Iterable[str]) -> tuple[str, ...]:
    return tuple({plain(entry): clipped(entry, ENTRY_WORDS) for entry in entries if entry}.values())[-MAX_ENTRIES:]


@dataclass(frozen=True)
class Exchange:
    message: str
    reply: str = ""
    shown: tuple[str, ...] = ()
    profile: Profile = field(default_factory=Profile)
    """What this message added."""


def transcript(exchanges: Iterable[Exchange]) -> list[str]:
    """Lines for a prompt."""
    lines = []
    for exchange in exchanges:
        lines.append(f"User: {quote(exchange.message)}")
        lines += [f"Assistant: {quote(exchange.reply)}"] * bool(exchange.reply)
        lines += [f"Shown: {', '.join(map(quote, exchange.shown))}"] * bool(exchange.shown)
    return lines


class Dialogue:
    """Exchanges that leave the window join the long-term profile, which keeps no `expect`."""

    def __init__(self, window: int, long_term: bool) -> None:
        self._window, self._keeps_long_term = window, long_term
        self.recent: list[Exchange] = []
        self.long_term = Profile()

    @property
    def short_term(self) -> Profile:
        return reduce(Profile.then, (exchange.profile for exchange in self.recent), Profile())

    @property
    def profile(self) -> Profile:
        return self.long_term.then(self.short_term)

    def add(self, exchange: Exchange) -> None:
        self.recent.append(exchange)
        if len(self.recent) > self._window:
            self.remember(self.recent.pop(0).profile)

    def remember(self, profile: Profile) -> None:
        if self._keeps_long_term:
            self.long_term = self.long_term.then(Profile(profile.like, profile.dislike))
