"""promptfoo results, from `eval -o` as .json or .jsonl. A provider with a prompt is a config."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import AliasPath, Field

from otel_cpt.importers.choices import Choices, Imported
from otel_cpt.importers.logs.records import Attempt, Call, Usage
from otel_cpt.importers.logs.shapes import Count, Dollars, Shape, Time, dig, fingerprint, parse

_PROVIDER = re.compile(r"([\w-]+):(?:(?:chat|messages|responses|completion|converse):)?([\w.][\w./:@-]*)")
_ERROR = 2
_LONGEST_NAME = 120


def _at(*keys: str, default: object = None) -> Any:
    return Field(default, validation_alias=AliasPath(*keys))


class _Tokens(Shape):
    total: Count = 0
    prompt: Count = 0
    completion: Count = 0
    cached: Count = 0
    requests: Count = _at("numRequests", default=1)
    read: Count = _at("completionDetails", "cacheReadInputTokens", default=0)
    written: Count = _at("completionDetails", "cacheCreationInputTokens", default=0)
    reasoning: Count = _at("completionDetails", "reasoning", default=0)

    def usage(self) -> Usage | None:
        # `cached` is promptfoo's own cache when it is the whole, and else the provider's.
        replayed = self.cached and self.cached >= self.total
        if replayed or not self.prompt + self.completion:
            return None
        read = self.read or self.cached
        return Usage.by_total(self.total, self.prompt, self.completion, read, self.written, self.reasoning)


class _Grade(Shape):
    reason: Any = None
    tokens: _Tokens | None = _at("tokensUsed")
    provider: Any = _at("assertion", "provider")
    parts: list["_Grade"] | None = _at("componentResults")


class _Result(Shape):
    id: str | None = None
    success: bool
    failure: int | None = _at("failureReason")
    cost: Dollars | None = None
    milliseconds: float | None = Field(None, alias="latencyMs", ge=0, le=1e11)
    test: int = _at("testIdx", default=0)
    column: int = _at("promptIdx", default=0)
    prompt_id: str | None = _at("promptId")
    prompt_label: Any = _at("prompt", "label")
    provider: str = _at("provider", "id", default="")
    provider_label: str | None = _at("provider", "label")
    tokens: _Tokens | None = _at("response", "tokenUsage")
    replayed: bool | None = _at("response", "cached")
    grade: _Grade | None = _at("gradingResult")
    description: str | None = _at("testCase", "description")
    judge: Any = _at("testCase", "options", "provider")
    checks: Any = _at("testCase", "assert")
    case_vars: dict[str, Any] | None = _at("testCase", "vars")
    vars: dict[str, Any] | None = None

    def case(self) -> str:
        """The test's variables are parts of a prompt, so only their hash may name it."""
        given = self.case_vars if self.case_vars is not None else self.vars or {}
        own = {name: value for name, value in given.items() if not name.startswith(("_", "sessionId"))}
        return fingerprint(own or self.checks)[:12]

    def prompt(self) -> str:
        return (self.prompt_id or fingerprint(self.prompt_label))[:12]


class _Eval(Shape):
    id: str | None = _at("evalId")
    timestamp: Time | None = _at("results", "timestamp")
    results: list[_Result] = _at("results", "results", default=[])


def recognises(first: Any) -> bool:
    whole = isinstance(dig(first, "results", "results"), list) and dig(first, "results", "version")
    return bool(whole) or None not in (dig(first, "promptIdx"), dig(first, "testIdx"))


def read(items: Iterable[tuple[str, Any]], file: Imported, choices: Choices) -> list[Attempt]:
    evals, lines = [], _Eval.model_validate({})
    for place, item in items:
        if dig(item, "results"):
            evals.append(parse(_Eval, item, place))
        else:
            lines.results.append(parse(_Result, item, place))
    if any(result.replayed for run in (*evals, lines) for result in run.results):
        file.notes.append("answers from promptfoo's cache have no cost; run `promptfoo eval --no-cache`")
    return [attempt for run in (*evals, lines) for attempt in _attempts(run, choices)]


def _attempts(run: _Eval, choices: Choices) -> Iterator[Attempt]:
    results = sorted(run.results, key=lambda result: (result.column, result.test))
    configs = _configs(results)
    cases = defaultdict(set)
    for result in results:
        cases[result.description].add(result.case())
    repeats: Counter[tuple[str, str]] = Counter()
    for result, config in zip(results, configs, strict=True):
        task, named = result.case(), result.description
        if named and len(named) <= _LONGEST_NAME:
            task = named if len(cases[named]) == 1 else f"{named} {task}"
        labels = {"task_id": task, "config": config, "run_id": run.id, "repeat": str(repeats[config, task])}
        labels |= {"prompt_version": result.prompt(), "harness_version": "promptfoo"}
        repeats[config, task] += 1
        judges = list(_judges(result, choices))
        unchecked = result.grade and result.grade.reason == "No assertions"
        yield Attempt(
            f"promptfoo/{result.id or fingerprint(run.timestamp, labels, result.milliseconds)}",
            labels,
            [_answer(result), *judges],
            outcome=None if unchecked else "pass" if result.success else "fail",
            graded_by="judge" if judges else "verifier",
            start=run.timestamp,
            seconds=(result.milliseconds or 0) / 1000,
        )


def _configs(results: list[_Result]) -> list[str]:
    """A name for each result's column. A prompt's label is often its text, so prompts go by number."""
    columns: dict[str, list[tuple[int, str]]] = defaultdict(list)
    names = []
    for result in results:
        # An address may hold a key.
        private = re.search(r"(?:https?|wss?)://", result.provider)
        names.append(
            result.provider_label
            or (f"http-{fingerprint(result.provider)[:8]}" if private else result.provider)
        )
        if (result.column, result.prompt()) not in columns[names[-1]]:
            columns[names[-1]].append((result.column, result.prompt()))
    return [
        f"{name}/prompt-{columns[name].index((result.column, result.prompt())) + 1}"
        if len(columns[name]) > 1
        else name
        for name, result in zip(names, results, strict=True)
    ]


def _answer(result: _Result) -> Call:
    tokens = None if result.replayed else result.tokens
    call = _call("answer", result.provider, tokens)
    call.cost = None if result.replayed else result.cost or None
    call.failed = result.failure == _ERROR
    return call


def _judges(result: _Result, choices: Choices) -> Iterator[Call]:
    grades = (result.grade.parts or [result.grade]) if result.grade else []
    for number, grade in enumerate(grades):
        # A set of assertions repeats the tokens of its members, which are listed after it.
        if grade.tokens and grade.tokens.total and not grade.parts:
            provider = grade.provider or result.judge
            provider = dig(provider, "text") or provider
            call = _call(f"judge/{number}", str(dig(provider, "id") or provider), grade.tokens)
            call.model = call.model or choices.judge_model
            call.details["role"] = "judge"
            yield call


def _call(name: str, provider: str, tokens: _Tokens | None) -> Call:
    host, model = named.groups() if (named := _PROVIDER.fullmatch(provider)) else (None, None)
    if host in ("exec", "python", "golang", "ruby"):
        host = model = None
    usage = tokens.usage() if tokens else None
    return Call(name, model, usage, tokens.requests if tokens else 1, details={"provider": host})
