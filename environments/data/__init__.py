"""From a data source to the data set that one seed's worlds start from."""

from .frames import Source, as_source
from .source import DataConfig, DataSource

__all__ = ["DataConfig", "DataSource", "Source", "as_source"]
