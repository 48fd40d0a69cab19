"""The demo's story: two configs answer the same tickets for some days, then a release breaks one."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

TASK_TYPE = "support"
DAYS = 4
TICKETS = 1_000
RELEASE_HOURS_AGO = 20


@dataclass(frozen=True)
class Model:
    provider: str
    name: str


@dataclass(frozen=True)
class AgentConfig:
    name: str
    model: Model
    success: float
    """The chance of a pass on a ticket of difficulty 1."""
    steps: float
    reasoning: int
    """Tokens in each call."""
    regresses: bool = False


@dataclass(frozen=True)
class Tool:
    name: str
    output_tokens: int
    usd: float = 0


@dataclass(frozen=True)
class Ticket:
    id: str
    opened_at: float
    difficulty: float
    team: str
    plan: str
    after_release: bool


CONFIGS = (
    AgentConfig("careful", Model("anthropic", "claude-sonnet-5"), 0.86, 2.2, 260, regresses=True),
    AgentConfig("quick", Model("openai", "gpt-5.6-terra"), 0.58, 1.5, 60),
)
JUDGE = Model("anthropic", "claude-haiku-4-5")
TOOLS = (Tool("search_docs", 2_400, 0.002), Tool("get_order", 350), Tool("read_history", 1_100))
TEAMS = {"billing": 1.25, "shipping": 0.8, "accounts": 1.0}
"""How hard each one's tickets are."""


def tickets(rng: random.Random, now: float) -> Iterator[Ticket]:
    # The last ticket leaves time for its attempts to finish before the present.
    first, last = now - DAYS * 86_400, now - 300
    for index in range(TICKETS):
        opened_at = first + (last - first) * (index + rng.random()) / TICKETS
        team = rng.choice(list(TEAMS))
        yield Ticket(
            id=f"ticket-{index + 1:04}",
            opened_at=opened_at,
            difficulty=TEAMS[team] * rng.lognormvariate(0, 0.4),
            team=team,
            plan=rng.choices(("free", "pro", "enterprise"), (5, 3, 1))[0],
            after_release=opened_at > now - RELEASE_HOURS_AGO * 3_600,
        )
