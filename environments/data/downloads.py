"""Data sets known by name: downloaded once, checked against their hash, and cached."""

import os
from pathlib import Path

from ..errors import InputError

HOME = "https://files.grouplens.org/datasets/movielens"
DOWNLOADS = {
    "movielens-100k": ("ml-100k", "md5:0e33842e24a9c977be4e0107933c0723"),
    "movielens-1m": ("ml-1m", "md5:c4d9eecfca2ab87c1945afe126590906"),
}


def download(name: str) -> Path:
    """The unpacked folder. `RECDRIFT_CACHE` moves the cache, and `RECDRIFT_MIRROR` names another server."""
    import pooch

    folder, digest = DOWNLOADS[name]
    cache = Path(os.environ.get("RECDRIFT_CACHE") or pooch.os_cache("recdrift"))
    url = f"{os.environ.get('RECDRIFT_MIRROR', HOME).rstrip('/')}/{folder}.zip"
    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(url, digest, f"{folder}.zip", cache, processor=pooch.Unzip(extract_dir=name))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not download {name} from {url}: {error}\n"
            "Download and unpack it yourself, and pass the folder with --data."
        ) from error
    return cache / name / folder
