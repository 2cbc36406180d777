"""A ranker behind an HTTP endpoint, for auditing one whose code you do not have."""

import hashlib
import json
import os
from collections.abc import Sequence
from typing import Any

import urllib3
from scipy import sparse

from ..environments.errors import InputError, RunStopped
from ..environments.ranking.lists import ListRanker, Visit
from .gateway import Gateway

TIMEOUT_SECONDS = 300
_RETRIES = urllib3.Retry(
    4, redirect=False, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504), allowed_methods=None
)


class BlackBox(ListRanker):
    """Its answers are stored with the run, so that resuming and replaying never ask it twice."""

    fitted = ("log", "model")
    gateway: Gateway
    config: Any
    _trained = ""

    @property
    def name(self) -> str:
        return f"The ranker at {self.config.url}"

    def fit(self, log: sparse.csr_array, round: int) -> None:
        # Named by its content, so that one server can keep apart the models of all arms and seeds.
        content = b"".join(part.tobytes() for part in (log.indptr, log.indices, log.data))
        self.log, self.model = log, hashlib.sha256(self.dataset.digest.encode() + content).hexdigest()[:16]

    def recommend(self, visits: Sequence[Visit], count: int) -> Sequence[Sequence[str]]:
        users = [{"user": v.user, "history": v.history, "exclude": sorted(v.exclude)} for v in visits]
        request = {"model": self.model, "seed": self.draws.seed, "round": self.round, "count": count, "users": users}

        def fetch() -> str:
            if self.config.train_url and self._trained != self.model:
                interactions = self.interactions(self.log).to_dict("records")
                self._post(self.config.train_url, {"model": self.model, "interactions": interactions})
                self._trained = self.model
            try:
                slates = json.loads(self._post(self.config.url, request))["slates"]
            except (ValueError, KeyError, TypeError):
                raise InputError(f'{self.name} must answer with JSON such as {{"slates": [["item", ...]]}}.') from None
            self.checked(visits, slates, count)  # a wrong answer is not kept
            return json.dumps(slates)

        return json.loads(self.gateway.remembered(json.dumps([self.config.url, self.draws.luck, request]), fetch))

    def _post(self, url: str, content: dict[str, Any]) -> bytes:
        token = os.environ.get("RECDRIFT_RANKER_TOKEN", "").strip()
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            response = urllib3.request(
                "POST", url, json=content, headers=headers, retries=_RETRIES, timeout=TIMEOUT_SECONDS
            )
        except urllib3.exceptions.HTTPError as error:
            raise RunStopped(f"The ranker at {url} gave no answer: {getattr(error, 'reason', error)}") from None
        if response.status >= 300:
            raise RunStopped(f"The ranker at {url} answered with HTTP status {response.status}.")
        return response.data
