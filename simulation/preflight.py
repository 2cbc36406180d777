"""What is checked before a run starts, whatever its protocol: plug-ins, and memory."""

from collections.abc import Iterator

import psutil

from ..agents.minds import Mind
from ..environments.errors import InputError
from ..environments.plugins import is_plugin, load_plugin
from ..environments.ranking import Ranker
from ..environments.ranking.rerankers import Reranker
from .settings import Settings

# Bytes, from the peak memory of runs with 10,000 to 1,000,000 users, analysis included.
BASE, PER_USER, PER_ITEM, PER_INTERACTION, PER_SLOT, PER_VISIT = 3e8, 2000, 3000, 60, 100, 150


def plugins(settings: Settings) -> Iterator[tuple[str, type]]:
    """Each plug-in that a world will use, and the class that it must extend."""
    for phase in settings.phases:
        recommender = phase.recommender
        named = [(recommender.ranker, Ranker), (recommender.rerank or "", Reranker), (phase.mind.kind, Mind)]
        yield from ((name, base) for name, base in named if is_plugin(name))


def check_plugins(settings: Settings) -> None:
    for name, base in plugins(settings):
        load_plugin(name, base)


def check_memory(settings: Settings, users: int, items: int, interactions: int, worlds_at_once: int) -> None:
    slate, rounds = getattr(settings.protocol, "slate", 1), getattr(settings.protocol, "rounds", 1)
    visits = min(users, getattr(settings.protocol, "batch", None) or users)
    world = users * PER_USER + items * PER_ITEM + interactions * PER_INTERACTION
    needed = BASE + worlds_at_once * (world + visits * slate * PER_SLOT) + visits * rounds * PER_VISIT
    if needed > (installed := psutil.virtual_memory().total):
        raise InputError(
            f"{users:,} users and {items:,} items need about {needed / 1e9:,.0f} GB of memory, and this machine has "
            f"{installed / 1e9:.0f} GB. Lower data.users{', or run fewer worlds at once' * (worlds_at_once > 1)}."
        )
