"""Finding items by title, whatever the case, accents and punctuation. A title that is merely near finds nothing."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

_YEAR = re.compile(r"\((1[89]\d\d|20\d\d)\)\s*$")
_BRACKETS = re.compile(r"\([^()]*\)")
_ARTICLE_LAST = re.compile(r"^(.*), (the|an?|l[ae']|les|il|el|der|die|das)\s*$", re.IGNORECASE)
_UNSPOKEN = re.compile(r"[\u0300-\u036f'\u2019]")
_WORD = re.compile(r"[^\s!-*,-/:-@\[-`{-~\u2010-\u2027\u3001\u3002]+")


def year_of(title: str) -> int | None:
    found = _YEAR.search(title)
    return int(found[1]) if found else None


def plain(text: str) -> str:
    """The words alone, in lower case."""
    bare = _UNSPOKEN.sub("", unicodedata.normalize("NFKD", text).casefold())
    return " ".join(_WORD.findall(bare.replace("&", " and ")))


def _name(text: str) -> str:
    """`Godfather, The` and `The Godfather` are both `godfather`."""
    return plain(_ARTICLE_LAST.sub(r"\2 \1", text.strip().replace(", L'", ", L"))).removeprefix("the ")


def _names(title: str) -> list[str]:
    """Without the year: the whole title, then the title less its brackets."""
    undated = _YEAR.sub("", title)
    main = _name(_BRACKETS.sub("", undated)) if "(" in undated else ""
    whole = f"{main} {plain(' '.join(_BRACKETS.findall(undated)))}" if main else _name(undated)
    return [name for name in (whole, main) if name]


class TitleIndex:
    def __init__(self, titles: Sequence[str], items: Iterable[int]) -> None:
        self._titles = titles
        self._whole: dict[str, list[int]] = defaultdict(list)
        self._main: dict[str, list[int]] = defaultdict(list)
        for item in items:
            for index, name in zip((self._whole, self._main), _names(titles[item]) or [titles[item]], strict=False):
                index[name].append(item)

    def find(self, title: str) -> list[int]:
        """The items with this title, in the order given at the start. A year may be left out, but not be wrong."""
        name, year = (_names(title) or [title])[0], year_of(title)
        for index in (self._whole, self._main):
            found = [item for item in index.get(name, ()) if not year or year_of(self._titles[item]) in (year, None)]
            if found:
                return [item for item in found if self._titles[item] == title] or found
        return []


def gives_away(text: str, title: str, others: Sequence[str] = ()) -> bool:
    """Whether a text names a title or its part before a colon, other than inside one of `others`.

    A name of several words counts when slightly misspelt too.
    """
    names = {*_names(title), *_names(title.partition(": ")[0])}
    said = f" {plain(text)} "
    for other in (name for known in others for name in _names(known)):
        if any(f" {name} " in f" {other} " for name in names) and other not in names:
            said = said.replace(f" {other} ", " ")
    words = said.split()
    for name in names:
        size = len(name.split())
        spans = [" ".join(words[start : start + size]) for start in range(len(words) - size + 1)]
        if name in spans or (not name.isascii() and name in said):  # some scripts have no spaces
            return True
        if size > 1 and any(SequenceMatcher(None, name, span).ratio() >= 0.9 for span in spans):
            return True
    return False
