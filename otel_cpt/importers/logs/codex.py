"""The output of `codex exec --json`. A thread is an attempt. It names no model and no time."""

from collections.abc import Iterable
from typing import Any

from otel_cpt.importers.choices import Choices, Imported
from otel_cpt.importers.logs.records import Attempt, Call, Usage
from otel_cpt.importers.logs.shapes import Count, Shape, parse


class _Usage(Shape):
    input_tokens: Count
    output_tokens: Count
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    reasoning_output_tokens: Count = 0


class _Event(Shape):
    type: str
    usage: _Usage | None = None


class _Thread(Shape):
    thread_id: str


def read(items: Iterable[tuple[str, Any]], file: Imported, choices: Choices) -> list[Attempt]:
    threads: dict[str, Attempt] = {}
    for place, item in items:
        event = parse(_Event, item, place)
        if event.type == "thread.started":
            name = parse(_Thread, item, place).thread_id
            labels = {"task_id": name, "config": "codex", "harness_version": "codex"}
            attempt = threads.setdefault(name, Attempt(f"codex/{name}", labels, [], graded_by="self"))
        elif event.type == "turn.failed":
            attempt.outcome = "fail"
        elif event.type == "turn.completed" and event.usage:
            usage = Usage(*event.usage.model_dump().values())
            attempt.calls = [
                Call("total", None, usage, 0, running_total=True, details={"provider": "openai"})
            ]
            attempt.outcome = "pass"
    if not choices.model:
        file.notes.append("Codex does not name its model, so its tokens have no price; import with --model")
    if not all(attempt.calls for attempt in threads.values()):
        file.notes.append(f"{file.path}: no turn was completed, so the cost is unknown")
    return list(threads.values())
