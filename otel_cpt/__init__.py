"""Cost per solved task for AI agents, from OpenTelemetry.

    with otel_cpt.task("ticket-1", type="support") as t:
        t.verify(check(agent()))

The SDK loads on first use, so that importing this package costs nothing.
"""

TYPE_CHECKING = False  # Importing `typing` for this would take longer than all the rest.
if TYPE_CHECKING:
    from otel_cpt.sdk.blocks import Block
    from otel_cpt.sdk.export import flush, setup, use
    from otel_cpt.sdk.propagation import child_env, headers, resume
    from otel_cpt.sdk.stamping import LabelProcessor
    from otel_cpt.sdk.tasks import claim, cost, judge, simulator, stage, task, verify
    from otel_cpt.sdk.threads import bind
    from otel_cpt.sdk.verdicts import verdict
else:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        globals()[name] = getattr(import_module(f"otel_cpt.sdk.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__})


_MODULES = {
    **dict.fromkeys(("claim", "cost", "judge", "simulator", "stage", "task", "verify"), "tasks"),
    **dict.fromkeys(("flush", "setup", "use"), "export"),
    **dict.fromkeys(("child_env", "headers", "resume"), "propagation"),
    "Block": "blocks",
    "LabelProcessor": "stamping",
    "bind": "threads",
    "verdict": "verdicts",
}

__all__ = [
    "Block",
    "LabelProcessor",
    "bind",
    "child_env",
    "claim",
    "cost",
    "flush",
    "headers",
    "judge",
    "resume",
    "setup",
    "simulator",
    "stage",
    "task",
    "use",
    "verdict",
    "verify",
]
