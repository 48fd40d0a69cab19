"""otel-cpt.toml: one validated file for every setting."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import BaseModel, Field, ValidationError

from otel_cpt.alerting.hook_settings import Hook, Hooks
from otel_cpt.alerting.settings import AlertSettings
from otel_cpt.dashboards.settings import PublishSettings
from otel_cpt.errors import UsageError
from otel_cpt.processor.rules import Costs, Dialect, Evaluation, Labels, Rules, builtin_dialects
from otel_cpt.server.settings import ServerSettings
from otel_cpt.settings import Section


class Config(Section):
    server: ServerSettings = Field(default_factory=ServerSettings)
    labels: Labels = Labels()
    evaluations: dict[str, Evaluation] = Field(default_factory=dict)
    costs: Costs = Costs()
    dialects: tuple[Dialect, ...] = ()
    alerts: AlertSettings = AlertSettings()
    hooks: Hooks = ()
    publish: PublishSettings = Field(default_factory=PublishSettings)

    def rules(self) -> Rules:
        dialects = (*self.dialects, *builtin_dialects())
        return Rules(dialects=dialects, labels=self.labels, evaluations=self.evaluations, costs=self.costs)

    def with_webhook(self, url: str) -> Self:
        try:
            return self.model_copy(update={"hooks": (*self.hooks, Hook.model_validate({"url": url}))})
        except ValidationError as error:
            raise UsageError(f"--webhook: {error.errors()[0]['msg']}") from None


def load_config(path: Path | None) -> Config:
    """With no file, the defaults and what the environment overrides."""
    try:
        return Config.model_validate(
            {"server": {}} | (tomllib.loads(path.read_text("utf-8-sig")) if path else {})
        )
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except ValidationError as error:
        faults = (_describe(fault["loc"], fault["type"], fault["msg"]) for fault in error.errors())
        raise UsageError(f"{path or 'settings'}: {'; '.join(faults)}") from None
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from error


def _describe(location: tuple[int | str, ...], kind: str, message: str) -> str:
    key = "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in location).lstrip(".")
    if kind != "extra_forbidden":
        return f"{key}: {message.removeprefix('Value error, ')}"
    section: type[BaseModel] = Config
    for step in location[:-1]:
        if step in section.model_fields:
            section = _section_in(section.model_fields[str(step)].annotation) or section
    close = difflib.get_close_matches(str(location[-1]), section.model_fields, n=1)
    hint = f"did you mean {close[0]}?" if close else f"the keys here are {', '.join(section.model_fields)}"
    return f"unknown key {key}; {hint}"


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)
