"""A data file as a table of the columns that matter."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from ..errors import InputError
from .columns import Columns, Kind, plain

Location = Path | zipfile.Path

SEPARATORS = ("::", "\t", ";", ",", "|", " ")
UNPACKERS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda stream: pa.input_stream(stream, compression="zstd"),
}
PARQUET, JSON = (".parquet", ".pq"), (".jsonl", ".ndjson", ".json")
MAX_TITLE_LINES = 50
MAX_LINE = 2**21
MAX_TEXT = 16 * 2**30
_MAX_REJECTS = 10_000
# zipfile raises RuntimeError for a password or a compression that it lacks.
_UNREADABLE = (
    OSError,
    EOFError,
    RuntimeError,
    lzma.LZMAError,
    zlib.error,
    zipfile.BadZipFile,
    csv.Error,
    pa.ArrowException,
)


@dataclass(frozen=True)
class File:
    """A file, and what is known of its format. `header` names the columns of a file that does not."""

    path: Location
    header: Sequence[str] | None = None
    quoted: bool = True
    encoding: str = "utf-8"

    @property
    def format(self) -> str:
        return stem_and_format(self.path)[1]

    @contextmanager
    def text(self, errors: str = "strict") -> Iterator[IO[str]]:
        unpack = UNPACKERS.get(self.path.suffix.lower(), lambda stream: stream)
        encoding = "utf-8-sig" if plain(self.encoding) == "utf8" else self.encoding
        with self.path.open("rb") as stream, io.TextIOWrapper(unpack(stream), encoding, errors) as text:
            yield text


@dataclass(frozen=True)
class Table:
    """`cells` has the columns that `roles` lists, under their places in `header`."""

    file: File
    header: Sequence[str]
    roles: dict[str, list[int]]
    cells: pd.DataFrame
    separator: str = ""
    title_lines: int = 0

    def place(self, row: int) -> str:
        """Where a row of `cells` stands, for a message."""
        if self.file.format not in (*PARQUET, ".json"):
            with suppress(csv.Error, StopIteration):
                return f"{self.file.path}, line {self._line(row)}"
        return f"{self.file.path}, row {row + 1}"

    def _line(self, row: int) -> int:
        above = self.title_lines + bool(self.separator and not self.file.header)
        with self.file.text() as text:
            if self.separator:
                records = _records(islice(text, above, None), self.separator, self.file.quoted)
                filled = (records.line_num for cells in records if len(cells) >= len(self.header))
            else:
                filled = (number for number, line in enumerate(text, 1) if line.strip())
            return above + next(islice(filled, row, None))


def stem_and_format(path: Location) -> tuple[str, str]:
    name = Path(path.name.lower())
    name = Path(name.stem) if name.suffix in UNPACKERS else name
    return name.stem, name.suffix


class MissingColumn(InputError):
    """The file is not the kind of table that was asked for."""


def read_table(file: File, kind: Kind, columns: Columns) -> Table:
    import duckdb

    if file.format in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{file.path} is a workbook. Save the sheet as CSV in UTF-8, and give that file.")
    try:
        if file.format in PARQUET:
            return _read_parquet(file, kind, columns)
        with TemporaryDirectory() as folder:
            copy = _plain_copy(file, Path(folder))
            offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
            with duckdb.connect(config={**offline, "temp_directory": folder, "threads": 2}) as database:
                database.execute("SET enable_progress_bar = false; SET arrow_large_buffer_size = true")
                return (_read_json if file.format in JSON else _read_delimited)(file, copy, database, kind, columns)
    except UnicodeError:
        raise InputError(
            f"{file.path}, line {_undecodable_line(file)}: this is not {file.encoding} text. Save the file as UTF-8, "
            "or state its encoding, such as --set data.encoding=cp1252 (Windows) or data.encoding=utf-16."
        ) from None
    except _UNREADABLE as error:
        raise InputError(f"Cannot read {file.path}: {getattr(error, 'strerror', None) or error}") from None
    except duckdb.Error as error:
        if "Malformed JSON" in str(error) and file.format != ".json":
            place = f"{file.path}, line {_malformed_line(file)}"
            raise InputError(
                f"{place}: JSON Lines needs one whole object a line. Correct or delete this one."
            ) from None
        problem = re.sub(r'^[\w ]+Error: | in file "[^"]*"', "", str(error).splitlines()[0])
        raise InputError(f"Cannot read {file.path}: {problem}") from None


def _plain_copy(file: File, folder: Path) -> Path:
    """Unpacked, in UTF-8 and with one kind of line end: DuckDB needs extensions for the rest."""
    copy, size = folder / "table", 0
    with file.text() as text, copy.open("w", encoding="utf-8", newline="") as out:
        while chunk := text.read(MAX_LINE):
            size += out.write(chunk)
            if size > MAX_TEXT:
                raise InputError(f"{file.path} holds over {MAX_TEXT // 2**30} GB of text. Convert it to Parquet.")
    return copy


def _undecodable_line(file: File) -> int:
    try:
        with file.text("replace") as text:
            return next((number for number, line in enumerate(text, 1) if "\ufffd" in line), 1)
    except UnicodeError:
        return 1


def _malformed_line(file: File) -> int:
    """DuckDB's own line number can be one too high."""
    with file.text() as text:
        for number, line in enumerate(text, 1):
            try:
                json.loads(line.strip() or "{}")
            except (ValueError, RecursionError):
                return number
    return 1


def _roles(file: File, header: Sequence[str], kind: Kind, columns: Columns) -> dict[str, list[int]]:
    roles = columns.find(kind, file.header if file.header and len(file.header) == len(header) else header)
    if missing := [role for role in kind.needed if role not in roles]:
        if not any(header):
            raise InputError(f"{file.path} is empty.")
        headless = " If no line names the columns, list them: --set 'data.header=[user, item, rating, time]'."
        raise MissingColumn(
            f"{file.path} has no {missing[0]} column among: {', '.join(repr(name[:40]) for name in header[:20])}. "
            f"Say which it is with --set data.columns.{missing[0]}=NAME."
            + headless
            * (file.format not in PARQUET + JSON and kind.needed == ("user", "item"))
        )
    for role, (place, *_) in roles.items():
        twins = [name for name in header if plain(name) == plain(header[place])]
        if len(twins) > 1 and twins.count(getattr(columns, role)) != 1:
            raise InputError(f"{file.path} has more than one column named '{header[place]}'. Rename all but one.")
    return roles


def _places(roles: dict[str, list[int]]) -> list[int]:
    return sorted({place for places in roles.values() for place in places})


def _frame(table: pa.Table, places: list[int]) -> pd.DataFrame:
    return pd.DataFrame(
        {place: pd.arrays.ArrowExtensionArray(column) for place, column in zip(places, table.columns, strict=True)}
    )


def _read_parquet(file: File, kind: Kind, columns: Columns) -> Table:
    stored = parquet.ParquetDataset(file.path if isinstance(file.path, Path) else pa.py_buffer(file.path.read_bytes()))
    header = stored.schema.names
    roles = _roles(file, header, kind, columns)
    return Table(file, header, roles, _frame(stored.read([header[place] for place in _places(roles)]), _places(roles)))


def _read_json(file: File, copy: Path, database: Any, kind: Kind, columns: Columns) -> Table:
    from duckdb import ColumnExpression, ConstantExpression, FunctionExpression

    reader = "read_json_objects_auto" if file.format == ".json" else "read_ndjson_objects"
    objects = database.table_function(reader, [str(copy)])
    header = sorted(key for (key,) in objects.select("unnest(json_keys(json))").distinct().fetchall())
    roles = _roles(file, header, kind, columns)
    # By JSON pointer, so that a key is never read as a path.
    pointers = ["/" + header[place].replace("~", "~0").replace("/", "~1") for place in _places(roles)]
    cells = [
        FunctionExpression("json_extract_string", ColumnExpression("json"), ConstantExpression(pointer))
        for pointer in pointers
    ]
    return Table(file, header, roles, _frame(pa.table(objects.select(*cells)), _places(roles)))


def _read_delimited(file: File, copy: Path, database: Any, kind: Kind, columns: Columns) -> Table:
    with copy.open(encoding="utf-8") as text:
        lines = [text.readline(csv.field_size_limit() - 1) for _ in range(MAX_TITLE_LINES + 1)]
    title_lines, separator, header = _find_header(file, lines, kind, columns)
    roles = _roles(file, header, kind, columns)
    quote = '"' if file.quoted else ""
    relation = database.read_csv(
        str(copy),
        auto_detect=False,
        header=False,
        skiprows=title_lines + (not file.header),
        sep=separator,
        quotechar=quote,
        escapechar=quote,
        columns={f"c{place}": "VARCHAR" for place in range(len(header))},
        max_line_size=MAX_LINE,
        store_rejects=True,
        rejects_limit=_MAX_REJECTS,
    )
    table = pa.table(relation.select(*(f"c{place}" for place in _places(roles))))
    rejects = database.sql("SELECT line_byte_position, error_type, csv_line FROM reject_errors ORDER BY 1").fetchall()
    # A line of blanks is no fault, unless there are so many that a fault behind them would go unlisted.
    if faults := [row for row in rejects if row[2].strip(f"{separator} \t\n")] + rejects[_MAX_REJECTS - 1 :]:
        position, problem, line = faults[0]
        raise InputError(f"{file.path}, line {_line_at(copy, position)}: {_misfit(problem, line, separator, header)}")
    return Table(file, header, roles, _frame(table, _places(roles)), separator, title_lines)


def _find_header(file: File, lines: list[str], kind: Kind, columns: Columns) -> tuple[int, str, list[str]]:
    """The line and the separator that give the most columns a role; failing that, the most columns."""
    splits = [
        (number, separator, _cells(line, separator, file.quoted))
        for number, line in enumerate(lines)
        for separator in SEPARATORS
        if line.strip() and (separator != " " or not any(other in line for other in SEPARATORS[:-1]))
    ]
    if not splits:
        raise InputError(f"{file.path} is empty.")
    if names := file.header:
        for number, separator, cells in splits:
            if len(cells) >= len(names):
                return number, separator, [*names, *[""] * (len(cells) - len(names))]
        raise InputError(f"{file.path} should have {len(names)} columns: {', '.join(names)}.")

    def fit(split: tuple[int, str, list[str]]) -> tuple[bool, bool, int, int]:
        roles = columns.find(kind, split[2])
        return all(role in roles for role in kind.needed), split[1] != " ", len(roles), len(split[2]) > 1

    number, separator, cells = max(splits, key=fit)
    return number, separator, cells[: 1 + max((place for place, name in enumerate(cells) if name), default=0)]


def _records(lines: Any, separator: str, quoted: bool) -> Any:
    # The csv module takes a separator of one character only.
    lines = (line.replace(separator, "\x1f") for line in lines)
    return csv.reader(
        lines, delimiter="\x1f", skipinitialspace=True, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    )


def _cells(line: str, separator: str, quoted: bool) -> list[str]:
    return [cell.replace("\x1f", separator).strip() for cell in next(_records([line], separator, quoted))]


def _line_at(copy: Path, position: int) -> int:
    with copy.open("rb") as stream:
        before = sum(
            stream.read(min(MAX_LINE, position - start)).count(b"\n") for start in range(0, position, MAX_LINE)
        )
    return before + 1


def _misfit(problem: str, line: str, separator: str, header: Sequence[str]) -> str:
    found = f"{line.strip()[:60]!r}"
    if "COLUMNS" in problem:
        more = "MANY" in problem
        fix = f"Put quotes around a value that holds {separator!r}" if more else "Complete the line or delete it"
        return f"{found} has {'more' if more else 'fewer'} than the {len(header)} columns of the header. {fix}."
    if "QUOTE" in problem:
        return f"{found} has a stray quote. If quotes are plain text in this file, use --set data.quoted=false."
    return f"{found} cannot be read ({problem.lower()}). A line may have {MAX_LINE // 2**20} MB."
