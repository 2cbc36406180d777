"""A part of the report, as an analysis hands it over."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd
from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Section:
    """All text is escaped when the page is written, except `html`."""

    title: str
    paragraphs: Sequence[str] = ()
    figures: Mapping[str, "Figure"] = field(default_factory=dict)
    """By file name, without its ending."""
    tables: Sequence[pd.DataFrame] = ()
    html: Markup = field(default_factory=Markup)
    """From `page.render`, which escapes what it is given."""
