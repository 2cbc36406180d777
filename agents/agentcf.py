"""AgentCF (Zhang et al., 2024): a user and an item learn from one real interaction, by choosing and reflecting."""

from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from ..environments.config import Config
from .decisions import Choose, Interaction, Option, Reflect, Rewrite, ask, text_field
from .memory import AgentKind, Memory


class Learning(Config):
    variant: Literal["lean", "paper"] = Field(
        "lean", description="`paper`: the authors' calls. `lean`: stop once right, and reflect in one call."
    )
    sweeps: int = Field(5, ge=1, le=1000, description="Each user trains on so many of their latest items, one a sweep.")
    attempts: int = Field(2, ge=1, le=10, description="Choices between the same two items in one step.")
    pair_order: Literal["random", "negative_first"] = Field(
        "random", description="The authors list the negative first, which gives the answer away."
    )
    ablation: Literal["no_selection", "no_user", "no_item"] | None = Field(
        None, description="Leave out the choice, the user's memory or the item's memory."
    )
    user_words: int = Field(180, ge=5, le=500, description="Limit of a user's memory.")
    item_words: int = Field(50, ge=5, le=200, description="Limit of an item's memory.")
    reason_words: int = Field(60, ge=1, le=200, description="Limit of the explanation of a choice.")
    user_rate: float = Field(0.8, ge=0, description="Embedding mind: how far the real item moves a user.")
    contrast: float = Field(0.25, ge=0, description="Embedding mind: a wrongly chosen item repels, as a ratio of that.")
    item_rate: float = Field(0.3, ge=0, description="Embedding mind: how far a user moves the real item.")


@dataclass(frozen=True)
class Lesson:
    """What a step leaves. A memory that did not change is the same object as before."""

    taste: Memory
    item: Memory
    right: list[bool | None]
    """For each choice: whether it was the real item, or None if it failed."""


class Step:
    """One user, the item that they really had, and one that they did not."""

    def __init__(
        self,
        config: Learning,
        sweep: int,
        ids: tuple[str, str],
        taste: Memory,
        pair: tuple[Option, Option],
        first: bool,
    ) -> None:
        """`ids` are the user's and the real item's. `pair` starts with the real item; `first` shows it first."""
        self._config, self._sweep, self._first = config, sweep, first
        self._ids: dict[AgentKind, str] = {"user": ids[0], "item": ids[1]}
        self._taste, (self._liked, self._other) = taste, pair
        self._number, self._right, self._reason = (sweep - 1) * config.attempts, None, ""

    def run(self) -> Interaction[Lesson]:
        """A failed choice ends the step, and a failed reflection changes no memory."""
        config, choices = self._config, []
        if config.ablation == "no_selection":
            yield from self._reflect(user=True)
            return Lesson(self._taste, self._liked.memory, choices)
        for attempt in range(config.attempts):
            right = yield from self._choose(again=attempt > 0)
            choices.append(right)
            if right is None:
                break
            news = not (right and attempt)
            if news or config.variant == "paper":
                yield from self._reflect(user=news)
            if right and config.variant == "lean":
                break
            self._number += 1
        return Lesson(self._taste, self._liked.memory, choices)

    def _choose(self, again: bool) -> Interaction[bool | None]:
        choice = yield from ask(
            Choose(
                purpose="agentcf_choose_again" if again else "agentcf_choose",
                template="agentcf_choose",
                kind="user",
                agent=self._ids["user"],
                round=self._sweep,
                step=self._number,
                taste=self._taste,
                options=[self._liked, self._other] if self._first else [self._other, self._liked],
                before={"reason": text_field(self._config.reason_words)},
                context={"words": self._config.reason_words},
            )
        )
        if choice:
            self._right, self._reason = (choice.value == 0) == self._first, choice.said.get("reason", "")
        return self._right if choice else None

    def _reflect(self, user: bool) -> Interaction[None]:
        config = self._config
        user, item = user and config.ablation != "no_user", config.ablation != "no_item"
        if config.variant == "lean":
            yield from self._rewrite("agentcf_reflect", "user", ["user"] * user + ["liked"] * item)
        else:  # the items hear the user's new memory; the other item's new text is asked for, and not kept
            yield from self._rewrite("agentcf_reflect_user", "user", ["user"] * user)
            yield from self._rewrite("agentcf_reflect_items", "item", ["other", "liked"] * item)

    def _rewrite(self, purpose: str, kind: AgentKind, names: list[str]) -> Interaction[None]:
        if not names:
            return
        config, liked, other = self._config, self._liked, self._other
        repulsion = config.contrast * config.user_rate * (self._right is False)
        rewrites = {
            "user": Rewrite(
                self._taste, config.user_words, [(liked.memory, config.user_rate), (other.memory, -repulsion)]
            ),
            "liked": Rewrite(liked.memory, config.item_words, [(self._taste, config.item_rate)]),
            "other": Rewrite(other.memory, config.item_words),
        }
        reason = "" if kind == "item" and self._right else self._reason
        labels = {"liked": "A", "other": "B"} if self._first else {"other": "A", "liked": "B"}
        new = yield from ask(
            Reflect(
                purpose=purpose,
                template="agentcf_reflect",
                kind=kind,
                agent=self._ids[kind],
                round=self._sweep,
                step=self._number,
                rewrites={name: rewrites[name] for name in names},
                context={"taste": self._taste, "liked": liked, "other": other, "labels": labels}
                | {"right": self._right, "reason": reason},
            )
        )
        if new:
            self._taste = new.value.get("user", self._taste)
            self._liked = replace(liked, memory=new.value.get("liked", liked.memory))
