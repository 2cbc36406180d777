"""Data sets known by name: downloaded once, checked against their hash, and cached."""

import os
from pathlib import Path

from ..errors import InputError

HOME = "https://files.grouplens.org/datasets/movielens"
DOWNLOADS = {
    "movielens-100k": ("ml-100k.zip", "md5:0e33842e24a9c977be4e0107933c0723"),
    "movielens-1m": ("ml-1m.zip", "md5:c4d9eecfca2ab87c1945afe126590906"),
}


def cache_folder() -> Path:
    import pooch

    return Path(os.environ.get("RECDRIFT_CACHE") or pooch.os_cache("recdrift")).expanduser().resolve()


def download(name: str) -> Path:
    """The archive, which is read as it is, so every use checks it. `RECDRIFT_MIRROR` names another server."""
    import pooch

    archive, digest = DOWNLOADS[name]
    url = f"{(os.environ.get('RECDRIFT_MIRROR') or HOME).rstrip('/')}/{archive}"
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(url, digest, archive, cache_folder(), downloader=pooch.HTTPDownloader(timeout=30)))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not download {name} from {url}: {_cause(error)}. "
            f"Try again, or get {archive} yourself and pass it with --data."
        ) from error


def _cause(error: BaseException) -> str:
    if "does not match the known hash" in str(error):
        return "the file that came is not the published one (its checksum differs)"
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return str(getattr(error, "strerror", None) or error).partition(" for url")[0].rstrip(".")
