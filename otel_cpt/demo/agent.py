"""A simulated support agent. No model is called: token counts and verdicts are drawn from a seed.

`python -m otel_cpt.demo.agent` sends its history to OTEL_EXPORTER_OTLP_ENDPOINT. It writes plain
attributes with OpenTelemetry's own SDK, which lets it date its spans in the past.
"""

import random
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.util.types import AnyValue

from otel_cpt import attributes as cpt
from otel_cpt.demo.scenario import CONFIGS, JUDGE, TASK_TYPE, TOOLS, AgentConfig, Model, Ticket, tickets

SYSTEM_PROMPT_TOKENS = 9_000
MAX_ATTEMPTS = 3


class Attempt:
    """One try at a ticket. It keeps its own clock, and the conversation's length in tokens."""

    def __init__(
        self, tracer: trace.Tracer, rng: random.Random, ticket: Ticket, config: AgentConfig, clock: float
    ) -> None:
        self.tracer, self.rng, self.ticket, self.config, self.clock = tracer, rng, ticket, config, clock
        self.regressed = ticket.after_release and config.regresses
        self.cached = SYSTEM_PROMPT_TOKENS
        self.context = SYSTEM_PROMPT_TOKENS + self.about(600 * ticket.difficulty)

    def run(self, number: int) -> bool:
        with self.span("resolve ticket", self.labels(number)) as root:
            agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support"}
            with self.span("invoke_agent support", agent):
                self.work()
            passed: bool = self.rng.random() < self.config.success**self.ticket.difficulty
            claimed = "pass" if passed or self.rng.random() < 0.7 else "fail"
            root.add_event(cpt.VERDICT_EVENT, {cpt.OUTCOME: claimed, cpt.GRADED_BY: "self"}, self.nanos())
            verdict = {cpt.OUTCOME: "pass" if passed else "fail", cpt.GRADED_BY: "judge"}
            with self.span("grade", {cpt.ROLE: "judge", cpt.STAGE: "grade", **verdict}):
                self.chat(JUDGE, self.about(2_200), self.about(120))
        return passed

    def labels(self, number: int) -> dict[str, AnyValue]:
        return {
            cpt.TASK_ID: self.ticket.id,
            cpt.TASK_TYPE: TASK_TYPE,
            cpt.CONFIG: self.config.name,
            cpt.ATTEMPT: number,
            cpt.ATTEMPT_OPENS: True,
            cpt.PROMPT_VERSION: "v8" if self.regressed else "v7",
            cpt.HARNESS_VERSION: "simulated",
            cpt.VERIFIER: "simulated-rubric",
            f"{cpt.DIM_PREFIX}team": self.ticket.team,
            f"{cpt.DIM_PREFIX}plan": self.ticket.plan,
            **({cpt.RETRY_REASON: "rejected"} if number > 1 else {}),
        }

    def work(self) -> None:
        self.turn("triage", 150)
        steps = self.config.steps * self.ticket.difficulty * self.rng.uniform(0.6, 1.4)
        for _ in range(min(8, max(1, round(steps)))):
            self.use_tool()
            self.turn("research", 120)
        self.turn("reply", 420)

    def use_tool(self) -> None:
        tool = self.rng.choice(TOOLS)
        attributes: dict[str, AnyValue] = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool.name,
            cpt.STAGE: "research",
            **({cpt.COST_AMOUNT: tool.usd, cpt.COST_KIND: "tool"} if tool.usd else {}),
        }
        with self.span(f"execute_tool {tool.name}", attributes):
            self.clock += self.rng.uniform(0.2, 1.5)
        self.context += self.about(tool.output_tokens)

    def turn(self, stage: str, output: int) -> None:
        visible, reasoning = self.about(output), self.about(self.config.reasoning * self.ticket.difficulty)
        # The regression: prompt v8 opens with a clock, and whenever that has ticked the cache misses.
        read = 0 if self.regressed and self.rng.random() < 0.6 else self.cached
        details: dict[str, AnyValue] = {
            cpt.STAGE: stage,
            "gen_ai.usage.cache_read.input_tokens": read,
            "gen_ai.usage.cache_write.input_tokens": self.context - read,
            cpt.USAGE_CACHE_WRITE_1H_INPUT_TOKENS: 0,
            "gen_ai.usage.reasoning.output_tokens": reasoning,
        }
        self.chat(self.config.model, self.context + self.about(60), visible + reasoning, details)
        self.cached = self.context
        self.context += visible

    def chat(
        self, model: Model, tokens_in: int, tokens_out: int, more: Mapping[str, AnyValue] | None = None
    ) -> None:
        attributes: dict[str, AnyValue] = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": model.provider,
            "gen_ai.request.model": model.name,
            "gen_ai.usage.input_tokens": tokens_in,
            "gen_ai.usage.output_tokens": tokens_out,
            **(more or {}),
        }
        with self.span(f"chat {model.name}", attributes):
            self.clock += 0.5 + tokens_out / 150

    @contextmanager
    def span(self, name: str, attributes: Mapping[str, AnyValue]) -> Iterator[trace.Span]:
        span = self.tracer.start_span(name, attributes=attributes, start_time=self.nanos())
        with trace.use_span(span):
            yield span
        span.end(self.nanos())
        self.clock += 0.01

    def about(self, tokens: float) -> int:
        return round(tokens * self.rng.lognormvariate(0, 0.35))

    def nanos(self) -> int:
        return round(self.clock * 1e9)


def simulate(tracer: trace.Tracer, now: float) -> None:
    rng = random.Random(7)
    for ticket in tickets(rng, now):
        for config in CONFIGS:
            clock = ticket.opened_at
            for number in range(1, MAX_ATTEMPTS + 1):
                attempt = Attempt(tracer, rng, ticket, config, clock)
                if attempt.run(number):
                    break
                clock = attempt.clock + 2


def main() -> None:
    resource = Resource(
        {"service.name": "simulated-support-agent", "deployment.environment.name": "simulated"}
    )
    provider = TracerProvider(resource=resource)
    # The queue holds the whole history, so that a slow receiver cannot make it drop spans.
    provider.add_span_processor(
        BatchSpanProcessor(OTLPSpanExporter(timeout=30), max_queue_size=200_000, max_export_batch_size=4096)
    )
    simulate(provider.get_tracer("otel_cpt.demo"), time.time())
    provider.force_flush()
    provider.shutdown()


if __name__ == "__main__":
    main()
