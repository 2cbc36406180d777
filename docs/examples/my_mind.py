"""A mind of your own: the embedding mind, with a liking for the long tail."""

from recdrift.agents.minds import EmbeddingMind


class Contrarian(EmbeddingMind):
    def utility(self, likeness, users, items):
        bonus = self.config.options.get("tail_bonus", 1.0)
        return super().utility(likeness, users, items) + bonus * self.dataset.in_tail[items]
