"""Inspect AI logs, as .json or .eval. A sample's epoch is a repeat, and a scorer's calls are the judge's."""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from pydantic import AliasPath, Field, model_validator

from otel_cpt.errors import InputError, TooLargeError
from otel_cpt.importers.choices import Choices, Imported
from otel_cpt.importers.logs.records import Attempt, Call, Usage
from otel_cpt.importers.logs.shapes import Count, Dollars, Shape, Time, dig, parse
from otel_cpt.receiver.files import MAX_MESSAGE_BYTES

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

_SCORES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}
_ROLES = {"grader": "judge", "judge": "judge", "user": "simulator", "simulator": "simulator"}


class _Usage(Shape):
    total_tokens: Count = 0
    input_tokens: Count = 0
    output_tokens: Count = 0
    input_tokens_cache_read: Count = 0
    input_tokens_cache_write: Count = 0
    reasoning_tokens: Count = 0
    total_cost: Dollars | None = None

    def counts(self) -> dict[str, int]:
        return self.model_dump(exclude={"total_cost"})


class _Output(Shape):
    model: str | None = None
    usage: _Usage | None = None


class _Event(Shape):
    event: str
    timestamp: Time | None = None
    completed: Time | None = None
    id: str | None = None
    span_id: str | None = None
    parent_id: str | None = None
    type: str | None = None
    name: str | None = None
    action: str | None = None
    model: str | None = None
    role: str | None = None
    origin: str | None = None
    cache: str | None = None
    error: Any = None
    output: _Output | None = None
    config: Any = None
    served: Any = Field(None, validation_alias=AliasPath("call", "response", "usage"))
    tier: Any = Field(None, validation_alias=AliasPath("call", "response", "service_tier"))
    events: list["_Event"] = Field([])

    @model_validator(mode="before")
    @classmethod
    def _only_what_matters(cls, event: Any) -> Any:
        """Other kinds of event use the same keys for other things."""
        if not isinstance(event, dict) or event.get("event") in ("model", "span_begin", "step"):
            return event
        return {key: event[key] for key in ("event", "timestamp", "events") if event.get(key)}


class _Score(Shape):
    value: Any = None


class _Retry(Shape):
    events: list[_Event] | None = None


class _Sample(Shape):
    id: str
    epoch: int = 1
    uuid: str | None = None
    started_at: Time | None = None
    completed_at: Time | None = None
    scores: dict[str, _Score] | None = None
    error: Any = None
    error_retries: list[_Retry] | None = None
    events: list[_Event] = Field([])
    model_usage: dict[str, _Usage] = Field({})


class _Eval(Shape):
    task: str
    task_id: str = ""
    run_id: str | None = None
    created: Time
    model: str
    packages: dict[str, str] = Field({})


class _Log(Shape):
    eval: _Eval
    samples: list[_Sample] | None = None


def recognises(document: Any) -> bool:
    return bool(dig(document, "eval", "task") and dig(document, "eval", "model"))


def read(place: str, document: Any, file: Imported, choices: Choices) -> list[Attempt]:
    log = parse(_Log, document, place)
    return _attempts(log.eval, log.samples or [], file, choices)


def read_archive(file: Imported, choices: Choices) -> list[Attempt] | None:
    """None for a zip file that is something else."""
    try:
        with zipfile.ZipFile(file.path) as archive:
            # A sample that was written again appears twice; the later member stands.
            members = {member.filename: member for member in archive.infolist()}
            if not (header := members.get("header.json") or members.get("_journal/start.json")):
                return None
            if any(member.file_size > MAX_MESSAGE_BYTES for member in members.values()):
                raise TooLargeError(f"{file.path}: one sample is over {MAX_MESSAGE_BYTES >> 20} MiB")
            file.format = "Inspect AI log"
            log = parse(_Log, archive.read(header), f"{file.path}, {header.filename}")
            names = (name for name in members if name.startswith("samples/") and name.endswith(".json"))
            samples = (parse(_Sample, archive.read(name), f"{file.path}, {name}") for name in names)
            return _attempts(log.eval, samples, file, choices)
    except InputError:
        raise
    except Exception as error:  # each compression method has exceptions of its own
        raise InputError(f"{file.path}: a damaged archive: {error}") from error


def _attempts(run: _Eval, samples: Iterable[_Sample], file: Imported, choices: Choices) -> list[Attempt]:
    attempts: list[Attempt] = []
    scorers: dict[str, None] = {}
    for sample in samples:
        scores = _scores(sample)
        scorers |= dict.fromkeys(scores)
        attempts += _tries(run, sample, scores, file, choices)
    if not attempts:
        raise InputError(f"{file.path}: the log holds no samples; run Inspect without --no-log-samples")
    if choices.scorer and choices.scorer not in scorers:
        raise InputError(
            f"{file.path} has no scorer {choices.scorer}; it has: {', '.join(scorers) or 'none'}"
        )
    if len(scorers) > 1 and not choices.scorer:
        file.notes.append(f"verdicts are from the first of the scorers {', '.join(scorers)}; see --scorer")
    return attempts


def _tries(
    run: _Eval, sample: _Sample, scores: dict[str, Any], file: Imported, choices: Choices
) -> Iterator[Attempt]:
    """The tries that ended in an error and were retried, then the last one."""
    name = f"inspect/{sample.uuid or f'{run.task_id}/{sample.id}/{sample.epoch}'}"
    labels = {"task_id": sample.id, "task_type": run.task, "config": run.model, "run_id": run.run_id}
    labels |= {
        "repeat": str(sample.epoch),
        "harness_version": f"inspect_ai {run.packages.get('inspect_ai', '')}",
    }
    for number, retry in enumerate(sample.error_retries or []):
        events = list(_flattened(retry.events or []))
        start, end = _span(events, run)
        yield Attempt(f"{name}/{number}", labels, list(_calls(events)), "fail", start=start, end=end)
    events = list(_flattened(sample.events))
    calls = [*_calls(events), *_unlogged(sample, events)]
    if any(event.cache == "read" for event in events):
        file.notes.append(
            "answers from Inspect's own cache have no cost of their own; their attempts are uncosted"
        )
    scorer = choices.scorer or next(iter(scores), None)
    outcome = _outcome(scores[scorer], file, choices) if scorer in scores else None
    if not scores and sample.error and "CancelledError" not in str(dig(sample.error, "message")):
        outcome = "fail"
    judged = any(scorer and call.details.get("stage") == scorer.partition("/")[0] for call in calls)
    start, end = _span(events, run)
    start, end = sample.started_at or start, sample.completed_at or end
    graded_by = "judge" if judged else "verifier"
    yield Attempt(name, labels | {"verifier": scorer}, calls, outcome, graded_by, start, end)


def _span(events: list[_Event], run: _Eval) -> tuple[Time, Time]:
    times = [time for event in events for time in (event.timestamp, event.completed) if time]
    return min(times, default=run.created), max(times, default=run.created)


def _scores(sample: _Sample) -> dict[str, Any]:
    scores: dict[str, Any] = {}
    for name, score in (sample.scores or {}).items():
        parts = score.value.items() if isinstance(score.value, dict) else [(None, score.value)]
        scores |= {f"{name}/{key}" if key else name: value for key, value in parts}
    return scores


def _outcome(value: Any, file: Imported, choices: Choices) -> str | None:
    try:
        score = _SCORES[word] if (word := str(value).lower()) in _SCORES else float(value)
    except (TypeError, ValueError):
        score = float("nan")
    if math.isnan(score) or (choices.pass_score is None and not 0 <= score <= 1):
        file.notes.append("scores that are not grades or shares are left unverified; see --pass-score")
        return None
    return "pass" if score >= (1 if choices.pass_score is None else choices.pass_score) else "fail"


def _flattened(events: list[_Event]) -> Iterator[_Event]:
    for event in events:
        yield event
        yield from _flattened(event.events)


def _calls(events: list[_Event]) -> Iterator[Call]:
    scorer_of: dict[str | None, str | None] = {}
    for number, event in enumerate(events):
        if event.event == "span_begin":
            scorer_of[event.id] = event.name if event.type == "scorer" else scorer_of.get(event.parent_id)
        elif event.event == "step" and event.type == "scorer":
            # Older logs have steps in place of spans.
            scorer_of[None] = event.name if event.action == "begin" else None
        elif event.event == "model":
            yield _call(str(number), event, scorer_of.get(event.span_id) or scorer_of.get(None))


def _call(name: str, event: _Event, scorer: str | None) -> Call:
    output = event.output or _Output()
    billed = output.usage if event.cache != "read" else None
    usage = Usage.by_total(*billed.counts().values()) if billed else None
    if usage and isinstance(hour := dig(event.served, "cache_creation", "ephemeral_1h_input_tokens"), int):
        usage = replace(usage, cache_write_1h=hour)
    if usage and isinstance(searches := dig(event.served, "server_tool_use", "web_search_requests"), int):
        usage = replace(usage, web_searches=searches)
    texts = {
        "role": "judge" if scorer or event.origin == "scorer" else _ROLES.get(str(event.role)),
        "stage": scorer,
        "response_model": output.model,
        "effort": dig(event.config, "reasoning_effort"),
        "service_tier": "batch"
        if dig(event.config, "batch")
        else event.tier or dig(event.served, "service_tier"),
        "speed": dig(event.served, "speed"),
        "region": dig(event.served, "inference_geo"),
    }
    return Call(
        name,
        event.model,
        usage,
        cost=billed.total_cost if billed else None,
        start=event.timestamp,
        end=event.completed,
        failed=bool(event.error),
        details={key: text for key, text in texts.items() if text and isinstance(text, str)},
    )


def _unlogged(sample: _Sample, events: list[_Event]) -> Iterator[Call]:
    """Usage in the sample's totals that no event accounts for."""
    logged: dict[str, Counter[str]] = defaultdict(Counter)
    for event in events:
        if event.output and event.output.usage and event.cache != "read":
            logged[str(event.model)].update(event.output.usage.counts())
    for model, total in sample.model_usage.items():
        rest = [max(count - logged[model][name], 0) for name, count in total.counts().items()]
        if any(rest):
            cost = None if any(logged[model].values()) else total.total_cost
            yield Call(f"rest/{model}", model, Usage.by_total(*rest), requests=0, cost=cost)
