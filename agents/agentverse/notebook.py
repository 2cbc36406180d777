"""What an agent item or the recommender remembers: one bounded note on each user."""

from dataclasses import dataclass
from typing import Any, Literal

from .messages import Words

Page = Literal["notes", "confidences"]


@dataclass(frozen=True, kw_only=True)
class Note(Words):
    version: int


class Notebook:
    """`notes` may be passed on, and `confidences` not. Every rewrite of either is a version of the memory."""

    def __init__(self, users: int) -> None:
        self._users, self.version = users, 0
        self.pages: dict[Page, dict[int, Note]] = {"notes": {}, "confidences": {}}

    def on(self, user: int, page: Page = "notes") -> list[Note]:
        """The note, if there is one."""
        return [self.pages[page][user]] if user in self.pages[page] else []

    def write(self, user: int, words: Words, page: Page = "notes") -> Note:
        """On a full page, the note that has gone longest without a rewrite is forgotten."""
        self.version += 1
        notes = self.pages[page]
        notes.pop(user, None)
        notes[user] = Note(words.text, words.derived_from, version=self.version)
        if len(notes) > self._users:
            del notes[next(iter(notes))]
        return notes[user]

    def state(self) -> dict[str, Any]:
        return {"version": self.version} | {
            page: [(user, note.text, sorted(note.derived_from), note.version) for user, note in notes.items()]
            for page, notes in self.pages.items()
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.version = state["version"]
        for page in self.pages:
            self.pages[page] = {
                user: Note(text, frozenset(sources), version=version) for user, text, sources, version in state[page]
            }
