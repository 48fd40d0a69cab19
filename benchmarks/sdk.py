"""What the SDK adds to each span and to each task: `python -m benchmarks.sdk`.

Both sides use OpenTelemetry's own tracer with no exporter. They take turns, and the quickest
round of each counts.
"""

import time
from collections.abc import Callable

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import Tracer

import otel_cpt

ROUNDS = 40
CALL = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": "gpt-5"}


def micros(work: Callable[[], None], count: int) -> float:
    start = time.thread_time()
    for _ in range(count):
        work()
    return (time.thread_time() - start) / count * 1e6


def spans(tracer: Tracer) -> float:
    return micros(lambda: tracer.start_span("chat", attributes=CALL).end(), 1000)


def task() -> None:
    with otel_cpt.task("ticket-1", type="support", config="v1") as attempt:
        attempt.verify(True)


def main() -> None:
    bare, stamped = TracerProvider().get_tracer("bare"), TracerProvider()
    otel_cpt.use(stamped)
    ours = stamped.get_tracer("stamped")
    print(f"{'span':32}{'bare µs':>9}{'stamped':>9}{'added':>8}{'ratio':>8}")
    with ours.start_as_current_span("request"):
        compare("outside any task", bare, ours)
    with otel_cpt.task("t", type="a", config="b"):
        compare("id, type and config", bare, ours)
    every = otel_cpt.task("t", type="a", config="b", environment="c", run="d", repeat=1, attempt=1)
    with every, otel_cpt.stage("review"), otel_cpt.judge():
        compare("every stamped label", bare, ours)
    print(f"a task and its verdict: {min(micros(task, 200) for _ in range(ROUNDS)):.0f} µs")


def compare(name: str, bare: Tracer, ours: Tracer) -> None:
    before, after = map(min, zip(*((spans(bare), spans(ours)) for _ in range(ROUNDS)), strict=True))
    print(f"{name:32}{before:9.1f}{after:9.1f}{after - before:8.1f}{after / before:8.2f}")


if __name__ == "__main__":
    main()
