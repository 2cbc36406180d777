"""Sessions as the tables `cases`, `turns`, `recommendations` and `tool_steps`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from ...agents.interecagent.assistant import Turn
from ...agents.interecagent.seeker import Case
from ..recorder import Recorder


@dataclass(frozen=True)
class Session:
    case: Case
    turns: list[tuple[str, Turn]] = field(default_factory=list)
    status: str = "miss"
    """Or `hit`; or else `failed` or `leaked`, which are neither."""


def record_sessions(recorder: Recorder, sessions: Sequence[Session]) -> None:
    tables: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for session in sessions:
        for table, row in _rows(session):
            tables[table].append({"user": session.case.user} | row)
    for table, rows in tables.items():
        columns: dict[str, Any] = {name: [row[name] for row in rows] for name in rows[0]}
        if table == "cases":
            columns["rank"] = pa.array(columns["rank"], pa.int64())  # typed even where nothing was hit
        recorder.add(table, **columns)


def _rows(session: Session) -> Iterator[tuple[str, dict[str, Any]]]:
    target = session.case.target
    rank = list(session.turns[-1][1].answer.items).index(target) + 1 if session.status == "hit" else None
    yield "cases", {"item": target, "status": session.status, "turns": len(session.turns), "rank": rank}
    for number, (message, turn) in enumerate(session.turns, 1):
        answer, at = turn.answer, {"turn": number}
        said = {"message": message, "reply": answer.reply, "unknown": "\n".join(answer.unknown), "error": answer.error}
        yield "turns", at | said | {"attempts": len(turn.attempts), "calls": turn.calls}
        for slot, item in enumerate(answer.items, 1):
            yield "recommendations", at | {"slot": slot, "item": item}
        for tried, attempt in enumerate(turn.attempts, 1):
            for place, row in enumerate(attempt.tracker, 1):
                step = {"tool": row.step.tool, "input": row.step.input, "titles": "\n".join(row.step.titles)}
                result = {"outcome": row.outcome, "ok": row.ok, "advice": attempt.advice}
                yield "tool_steps", at | {"attempt": tried, "step": place} | step | result
