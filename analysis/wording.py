"""Numbers and lists as they stand in sentences and tables."""

import math
from collections.abc import Sequence
from typing import Any


def number(value: float, signed: bool = False, like: float | None = None) -> str:
    """Three significant digits of `like`, which is the value itself by default."""
    size = abs(value if like is None else like)
    decimals = 0 if size == 0 else min(6, max(0, 2 - math.floor(math.log10(size))))
    return f"{round(value, decimals) + 0.0:{'+' if signed and value else ''},.{decimals}f}"


def with_interval(row: Any, signed: bool = False) -> str:
    """`0.42 (0.39 to 0.45)`, from `mean`, `low` and `high`."""
    if math.isnan(row["low"]):
        return number(row["mean"], signed)
    size = max(abs(row["low"]), abs(row["high"]))
    mean, low, high = (number(row[key], signed, size) for key in ("mean", "low", "high"))
    return f"{mean} ({low} to {high})"


def listed(words: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
