"""One layer of changes to settings, and what a mind must then forget."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from functools import reduce
from typing import Any

from ..agents.minds.embedding import FITTED
from ..agents.minds.llm_config import not_inherited
from ..environments.config import overridden

Block = dict[str, Any]
CHANGED = ", then changed"


def with_changes(values: Mapping[str, Any], changes: Mapping[str, Any]) -> Block:
    changed, given = deepcopy(overridden(values, changes)), overridden({}, changes)
    for path in (["mind"], ["recommender", "mind"]):
        old, new, stated = (reduce(_block, path, dict(layer)) for layer in (values, changed, given))
        _forget_models(old, new, stated)
        if "position" in stated:  # which earlier slots would hide
            _forget(new, stated, ["slots"])
        if new.get("calibrated_to") and "calibrated_to" not in stated and stated.keys() & FITTED:
            new["calibrated_to"] = str(new["calibrated_to"]).removesuffix(CHANGED) + CHANGED
    return changed


def _forget_models(old: Block, new: Block, stated: Block) -> None:
    """A mind or role that is given another model keeps nothing that belonged to the old one."""
    _forget(new, stated, not_inherited(old.get("model"), new.get("model")))
    for role, own in _block(new, "roles").items():
        if isinstance(own, dict):
            was, said = (_block(_block(mind, "roles"), role) for mind in (old, stated))
            now = new["roles"][role] = was | own
            _forget(now, said, not_inherited(was.get("model", old.get("model")), now.get("model", new.get("model"))))


def _forget(block: Block, stated: Block, names: Iterable[str]) -> None:
    for name in set(names) - set(stated):
        block.pop(name, None)


def _block(values: Block, key: str) -> Block:
    return block if isinstance(block := values.get(key), dict) else {}
