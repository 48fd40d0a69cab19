"""The output of `claude -p --output-format json` or `stream-json`. One process is one attempt.

Streamed messages carry placeholder output counts, and a result's `usage` leaves sub-agents out,
so the tokens come from the result's usage by model.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from pydantic import AliasPath, Field

from otel_cpt.importers.choices import Imported
from otel_cpt.importers.logs.records import Attempt, Call, Usage
from otel_cpt.importers.logs.shapes import Count, Dollars, Shape, Time, dig, fingerprint, parse


class _ModelUsage(Shape):
    fresh: Count = Field(0, alias="inputTokens")
    output: Count = Field(0, alias="outputTokens")
    read: Count = Field(0, alias="cacheReadInputTokens")
    written: Count = Field(0, alias="cacheCreationInputTokens")
    thinking: Count = Field(0, alias="thinkingTokens")
    written_1h: Count = Field(0, alias="cacheCreationEphemeral1hInputTokens")
    searches: Count = Field(0, alias="webSearchRequests")
    cost: Dollars = Field(0, alias="costUSD")

    def less(self, earlier: "_ModelUsage") -> "_ModelUsage":
        return self.model_copy(update={name: max(n - getattr(earlier, name), 0) for name, n in self})


class _MainUsage(Shape):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    written_1h: Count = Field(0, validation_alias=AliasPath("cache_creation", "ephemeral_1h_input_tokens"))
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None


class _Message(Shape):
    type: str
    session_id: str | None = None
    uuid: str | None = None
    timestamp: Time | None = None
    model: str | None = None
    claude_code_version: str | None = None
    answer_id: str | None = Field(None, validation_alias=AliasPath("message", "id"))
    answered_by: str | None = Field(None, validation_alias=AliasPath("message", "model"))


class _Result(Shape):
    is_error: bool = False
    subtype: str = "success"
    result_index: int | None = None
    written_at: Time | None = None
    duration_ms: float = Field(0, ge=0, le=1e11)
    total_cost_usd: Dollars | None = None
    usage: _MainUsage = Field(default_factory=lambda: _MainUsage.model_validate({}))
    so_far: dict[str, _ModelUsage] = Field({}, alias="modelUsage")
    model_usage_since_last_result: dict[str, _ModelUsage] | None = None


@dataclass
class _Session:
    id: str
    model: str | None = None
    version: str = ""
    start: Time | None = None
    answers: dict[str, str | None] = field(default_factory=dict)
    """The model of each response since the last result."""
    so_far: dict[str, _ModelUsage] = field(default_factory=dict)
    attempt: Attempt | None = None


def recognises(first: Any) -> bool:
    kinds = ("system", "assistant", "user", "result", "stream_event", "rate_limit_event")
    return dig(first, "type") in kinds and isinstance(dig(first, "session_id"), str)


def read(items: Iterable[tuple[str, Any]], file: Imported) -> list[Attempt]:
    sessions: dict[str, _Session] = {}
    attempts: list[Attempt] = []
    for place, item in items:
        message = parse(_Message, item, place)
        if not message.session_id:
            continue
        session = sessions.setdefault(message.session_id, _Session(message.session_id))
        session.model = message.model or session.model
        session.version = message.claude_code_version or session.version
        session.start = session.start or message.timestamp
        if message.type == "assistant" and message.answer_id and message.answered_by != "<synthetic>":
            session.answers[message.answer_id] = message.answered_by
        elif message.type == "result":
            attempts += _finish(session, message.uuid or fingerprint(item), parse(_Result, item, place))
    for session in sessions.values():
        if session.answers or not session.attempt:
            file.notes.append(f"{file.path}: the output ends before its result, so the cost is unknown")
            if not session.attempt:
                attempts.append(_opened(session, next(iter(session.answers), ""), session.model))
            unfinished = session.attempt or attempts[-1]
            unfinished.calls += [Call(name, model, None) for name, model in session.answers.items()]
    return attempts


def _opened(session: _Session, name: str, model: str | None) -> Attempt:
    labels = {"task_id": session.id, "harness_version": f"claude-code {session.version}".strip()}
    labels["config"] = "/".join(filter(None, ("claude-code", model)))
    return Attempt(f"claude-code/{session.id}/{name}", labels, [], graded_by="self", start=session.start)


def _finish(session: _Session, name: str, result: _Result) -> Iterator[Attempt]:
    """Add a result to its attempt, and yield the attempt if this result opens it."""
    continues = _continues(session, result)
    by_model = result.model_usage_since_last_result
    if by_model is None:
        earlier = session.so_far if continues else {}
        by_model = {m: used.less(earlier[m]) if m in earlier else used for m, used in result.so_far.items()}
    main = max(by_model, key=lambda model: by_model[model].cost, default=session.model)
    if not (session.attempt and continues):
        session.attempt = _opened(session, name, session.model or main)
        yield session.attempt
    attempt = session.attempt
    attempt.calls += [
        _call(name, model, used, model == main, session, result) for model, used in by_model.items()
    ]
    if not by_model and result.model_usage_since_last_result is None:
        attempt.calls.append(_call(name, main, _from_main_usage(result), True, session, result))
    attempt.outcome = "fail" if result.is_error or result.subtype != "success" else "pass"
    attempt.seconds += result.duration_ms / 1000
    if result.written_at:
        attempt.end = result.written_at
        if len(attempt.calls) <= len(by_model):
            attempt.start = result.written_at - timedelta(milliseconds=result.duration_ms)
    session.so_far, session.answers, session.start = result.so_far, {}, None


def _continues(session: _Session, result: _Result) -> bool:
    """Whether the process that wrote the last result also wrote this one, adding to its totals."""
    if result.result_index is not None:
        return result.result_index > 0
    before, now = (sum(used.output for used in each.values()) for each in (session.so_far, result.so_far))
    return bool(session.so_far) and now >= before + result.usage.output_tokens


def _from_main_usage(result: _Result) -> _ModelUsage:
    usage = result.usage
    return _ModelUsage.model_construct(
        fresh=usage.input_tokens,
        output=usage.output_tokens,
        read=usage.cache_read_input_tokens,
        written=usage.cache_creation_input_tokens,
        cost=result.total_cost_usd or 0,
    )


def _call(
    name: str, model: str | None, used: _ModelUsage, main: bool, session: _Session, result: _Result
) -> Call:
    hour = used.written_1h or min(result.usage.written_1h * main, used.written)
    processed = used.fresh + used.read + used.written
    usage = Usage(processed, used.output, used.read, used.written, used.thinking, hour, used.searches)
    served = result.usage
    details = {"service_tier": served.service_tier, "region": served.inference_geo or None}
    details["speed"] = served.speed if main else None
    requests = sum(answered_by == model for answered_by in session.answers.values())
    return Call(f"{name}/{model}", model, usage, requests, used.cost or None, details=details)
