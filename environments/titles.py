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
_SUBTITLE = re.compile(r": | [-\u2013\u2014] ")
_ALIAS = re.compile(r"^(a\.k\.a\.?|aka) ", re.IGNORECASE)
_COINED = re.compile(r"[a-z]\d+[a-z]")
_STOCK = re.compile(
    r"an?|the|of|and|in|on|to|for|from|with|\d+|[ivx]+|one|two|three|part|vol|volume|episode|chapter|book|season|disc"
    r"|movie|film|motion|picture|tv|series|musical|novel|story|love|true|original|soundtrack|recording|album|live"
    r"|greatest|hits|very|best|bonus|tracks?|directors|cut|edition|version|special|deluxe|limited|expanded|remastered"
)
"""Words with which a subtitle or a bracket says what kind of thing an item is, and not which."""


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


def _further_names(title: str) -> set[str]:
    """Subtitles and bracketed titles, but for those that anyone might say, as `Impossible` or `The Motion Picture`."""
    undated = _YEAR.sub("", title)
    parts = _SUBTITLE.split(_BRACKETS.sub("", undated))[1:]
    parts += [_ALIAS.sub("", bracket[1:-1]) for bracket in _BRACKETS.findall(undated)]
    return {name for name in map(_name, parts) if _COINED.search(name) or _telling(name.split())}


def _telling(words: list[str]) -> bool:
    return sum(not _STOCK.fullmatch(word) for word in words) > 1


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
    """Whether a text names a title, its part before a colon or a further name of it, other than inside one of `others`.

    A name of several words counts when slightly misspelt too.
    """
    names = {*_names(title), *_names(title.partition(": ")[0])}
    names |= _further_names(title).difference(*({*_names(known), *_further_names(known)} for known in others))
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
