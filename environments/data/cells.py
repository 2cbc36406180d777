"""Cells as ids, texts, numbers and times. A value with two readings is refused, never guessed."""

import ast
import codecs
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format
from pydantic import Field, field_validator

from ..config import Config
from ..errors import InputError
from .files import Table

MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-", "?")
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_NO_CATEGORY = ("", "unknown", "(no genres listed)")


class Spelling(Config):
    """How a file writes its values."""

    encoding: str | None = Field(
        default=None, description="Of text files; UTF-8 by default, and MovieLens's own for it."
    )
    quoted: bool = Field(default=True, description="False if quotation marks in the files are plain text.")
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="The decimal mark, where `1,234` leaves it open."
    )
    time_format: str | None = Field(default=None, description="Such as `%d/%m/%Y`, where `01/02/2024` leaves it open.")
    category_separator: str | None = Field(
        default=None,
        min_length=1,
        description="Between an item's categories; by default a bar, a semicolon or a comma.",
    )

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str | None) -> str | None:
        try:
            return (encoding and "x".encode(encoding) and codecs.lookup(encoding).name) or None
        except LookupError:
            raise ValueError(f"'{encoding}' is not an encoding; usual ones are utf-8, cp1252 and utf-16") from None


@dataclass(frozen=True)
class Column:
    table: Table
    place: int
    spelling: Spelling

    @property
    def name(self) -> str:
        return self.table.header[self.place]

    @property
    def _cells(self) -> pd.Series:
        return self.table.cells[self.place]

    def texts(self) -> pd.Series:
        """Without spaces around them; NaN where empty."""
        return self.ids().astype("str")

    def ids(self) -> pd.Series:
        """The texts as a categorical. Each distinct value is handled once, which keeps a long log small."""
        cells = self._cells
        kind = cells.dtype.pyarrow_dtype
        if pa.types.is_nested(kind):
            cells = pd.Series([(cell and repr(cell)) or None for cell in pa.array(cells).to_pylist()], dtype="str")
        elif pa.types.is_floating(kind):  # one missing id turns a DataFrame's integers into floats
            self.refuse(cells.abs() >= 2**53, "has lost digits as a floating-point number. Store it as text.")
            cells = cells.where(cells == cells)
            with suppress(pa.ArrowInvalid):
                cells = cells.astype("int64[pyarrow]")
        rows, values = pd.factorize(cells)
        values = values.astype(pd.ArrowDtype(pa.large_string())).astype("str").str.strip()
        merged, values = pd.factorize(values.where(values != ""))
        return pd.Series(pd.Categorical.from_codes(np.append(merged, -1)[rows], values), self._cells.index)

    def numbers(self, large: bool = False) -> pd.Series:
        """`1.234` may be over a thousand in a column of `large` numbers, or in a file with semicolons."""
        decimal, separator = {"point": ".", "comma": ","}.get(self.spelling.decimal or ""), self.table.separator
        point = decimal == "." or not separator or not (decimal or large or separator == ";")
        with suppress(pa.ArrowException):
            cells = pa.array(self._cells) if point else pa.array(self._cells).cast(pa.int64())
            numbers = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            if not np.isinf(numbers).any():
                return pd.Series(numbers, self._cells.index)
        rows, texts = self._distinct()
        texts = texts.str.lower().replace(_TRUTHS).str.replace("\u2212", "-")
        readings = [_spelt_numbers(texts, mark) for mark in decimal or ".,"]
        if point and readings[0].count() == texts.count() and not texts.str.contains(",").any():
            readings = readings[:1]
        mark = "Give the decimal mark: --set data.decimal=point or --set data.decimal=comma."
        return self._only_reading(rows, texts, readings, "is not a number. Correct it, or leave it empty.", mark)

    def times(self) -> pd.Series:
        """As numbers, of which only the order matters."""
        kind = self._cells.dtype.pyarrow_dtype
        if pa.types.is_temporal(kind):
            return self._cells.astype(f"int{kind.bit_width}[pyarrow]").astype(float)
        first = self._cells.dropna().head(100).astype("str").str.strip()
        first = first[~first.str.lower().isin(MISSING)].head(1)
        if not self.spelling.time_format and (_is_number(first) if len(first) else not self._cells.count()):
            return self.numbers(large=True)
        for zone in () if self.spelling.time_format else (None, "UTC"):
            with suppress(pa.ArrowException):  # ISO 8601 throughout, read without a Python object for each
                return (
                    self._cells.astype(pd.ArrowDtype(pa.timestamp("us", zone))).astype("int64[pyarrow]").astype(float)
                )
        rows, texts = self._distinct()
        texts = texts if self.spelling.time_format else texts.str.removesuffix(" UTC")
        formats = [self.spelling.time_format] if self.spelling.time_format else _date_formats(texts.dropna())
        readings = [_seconds(texts, format) for format in formats]
        fix = "Give the format, such as --set 'data.time_format=\"%d/%m/%Y\"'."
        return self._only_reading(rows, texts, readings, f"is not a time in this column's format. {fix}", fix)

    def categories(self) -> pd.Series:
        """Joined by `|`."""
        rows, texts = pd.factorize(self.texts().fillna(""))
        marks = "|; " if self.name.endswith(":token_seq") else "|;,"
        bare = texts[~texts.str.startswith("[")]
        found = (mark for mark in marks if bare.str.contains(mark, regex=False).any())
        mark = self.spelling.category_separator or next(found, "|")
        names = ([name.strip().replace("|", "/") for name in _listed(text, mark)] for text in texts)
        joined = ["|".join(dict.fromkeys(name for name in row if name not in _NO_CATEGORY)) for row in names]
        return pd.Series(pd.array(joined, "str").take(rows), self._cells.index)

    def refuse(self, wrong: Any, problem: str) -> None:
        """Stop at the first row that is `wrong`."""
        wrong = pd.Series(wrong, self._cells.index).fillna(False).astype(bool)
        if wrong.any():
            row = int(wrong.idxmax())
            value = "an empty cell" if self._cells.isna()[row] else repr(str(self._cells[row])[:60])
            raise InputError(f"{self.table.place(row)}: {value} in '{self.name}' {problem}")

    def _distinct(self) -> tuple[Any, pd.Series]:
        """Each row's place among the distinct texts, which end with a NaN for the empty rows."""
        ids = self.ids().cat
        texts = pd.Series(ids.categories).reindex(range(len(ids.categories) + 1))
        return ids.codes.to_numpy(), texts.where(~texts.str.lower().isin(MISSING))

    def _only_reading(
        self, rows: Any, texts: pd.Series, readings: list[pd.Series], unreadable: str, fix: str
    ) -> pd.Series:
        best = max(readings, key=pd.Series.count)
        self.refuse((best.isna() & texts.notna()).to_numpy()[rows], unreadable)
        for other in readings:
            if other.count() == best.count():
                self.refuse(((other != best) & texts.notna()).to_numpy()[rows], f"can be read in two ways. {fix}")
        return pd.Series(best.to_numpy(float)[rows], self._cells.index)


def _spelt_numbers(texts: pd.Series, decimal: str) -> pd.Series:
    """NaN where a text is no number with this decimal mark."""
    grouping = "[ '\u2019\u00a0\u202f" + ",."[decimal == ","] + "]"
    whole = rf"\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+"
    fits = texts.str.fullmatch(
        rf"[-+]?(({whole})(\{decimal}\d*)?|\{decimal}\d+)([eE][-+]?\d\d?)?", flags=re.ASCII, na=False
    )
    bare = texts.where(fits).str.replace(grouping, "", regex=True).str.replace(",", ".").str.lstrip("+")
    return bare.astype("float64[pyarrow]").astype(float)


def _is_number(texts: pd.Series) -> bool:
    return any(_spelt_numbers(texts, mark).notna().all() for mark in ".,")


def _date_formats(texts: pd.Series) -> list[str]:
    """ISO 8601, or else what a few of the dates could be, with the month first and with the day first."""
    if texts.head(1).str.match(r"\d{4}[-/.]\d\d?[-/.]\d\d?($|[T ]\d\d:\d\d[\d:.]*( ?[-+][\d:]+|Z)?$)").all():
        return ["ISO8601"]
    some = texts.iloc[:: 1 + len(texts) // 20]
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(text, dayfirst) for text in some for dayfirst in (False, True)}
    return sorted(guess for guess in guesses if guess and not guess.startswith(("%Y-%d", "%Y/%d"))) or ["ISO8601"]


def _seconds(times: pd.Series, format: str) -> pd.Series:
    try:
        moments = pd.to_datetime(times, format=format, utc=True, errors="coerce")
    except ValueError as error:
        raise InputError(f"data.time_format cannot be used: {error}") from None
    return (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds().astype(float)


def _listed(text: str, mark: str) -> Iterator[str]:
    """The names in a list as JSON or Python writes it, or else between separators."""
    if text.startswith("["):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return _flattened(ast.literal_eval(text))
    return iter(text.split(mark))


def _flattened(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for part in value:
            yield from _flattened(part)
    elif value is not None:
        yield str(value.get("name", value) if isinstance(value, dict) else value)
