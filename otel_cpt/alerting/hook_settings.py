"""The `[[hooks]]` sections of otel-cpt.toml."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, HttpUrl, Secret, SecretStr, field_validator, model_validator

from otel_cpt.alerting.alert import KINDS, NOTICES, Alert, known_kinds
from otel_cpt.errors import UsageError
from otel_cpt.settings import Section

_SIGNING_SECRET = re.compile(r"whsec_(?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2,4}={0,2}")


class Hook(Section):
    """Where alerts go. OTEL_CPT_HOOK_<NAME>_URL and OTEL_CPT_HOOK_<NAME>_SECRET override the file."""

    type: Literal["webhook", "alertmanager", "slack", "pagerduty"] = "webhook"
    name: str = Field("", pattern=r"^[A-Za-z0-9_-]{1,64}$")
    """The type, unless given. The outbox and the log know a hook by this alone."""
    url: Secret[HttpUrl] | None = None
    """Secret, because its path or user part often is a credential."""
    secret: SecretStr | None = Field(None, min_length=1)
    """A webhook's signing secret, Alertmanager's bearer token or PagerDuty's routing key."""
    kinds: frozenset[str] | None = None
    task_types: frozenset[str] | None = None
    environments: frozenset[str] | None = None
    timeout_s: float = Field(10, gt=0, le=60)

    @model_validator(mode="before")
    @classmethod
    def _with_environment(cls, values: object) -> object:
        if not isinstance(values, Mapping):
            return values
        name = values.get("name", values.get("type", "webhook"))
        found = {key: os.environ.get(_variable(str(name), key), "").strip() for key in ("url", "secret")}
        return {**values, "name": name, **{key: value for key, value in found.items() if value}}

    @field_validator("kinds")
    @classmethod
    def _known_kinds(cls, kinds: frozenset[str] | None) -> frozenset[str] | None:
        return kinds and known_kinds(kinds)

    @model_validator(mode="after")
    def _usable_secret(self) -> Self:
        if self.secret is None:
            return self
        secret = self.secret.get_secret_value()
        if self.type == "slack":
            raise ValueError("a slack hook takes no secret: its url is the credential")
        if self.type == "webhook" and not _SIGNING_SECRET.fullmatch(secret):
            raise ValueError(
                "a webhook's secret is whsec_ followed by base64, as from `openssl rand -base64 32`"
            )
        if not re.fullmatch(r"[!-~]+", secret):
            raise ValueError("a secret is printable ASCII without spaces")
        if self.type == "alertmanager" and self.url and self.url.get_secret_value().username:
            raise ValueError("give Alertmanager either a user in the url or a bearer token, not both")
        return self

    def check_complete(self) -> None:
        """Only a command that sends calls this, so the others run without the server's environment."""
        key = "secret" if self.type == "pagerduty" else "url"
        if getattr(self, key) is None:
            variable = _variable(self.name, key)
            raise UsageError(f"hook {self.name} has no {key}: set it in [[hooks]] or in {variable}")

    def wants(self, alert: Alert) -> bool:
        """An alert without a label, such as one on the whole budget, passes that label's filter."""
        kinds = self.kinds
        if kinds is None:
            kinds = frozenset(KINDS.keys() - NOTICES if self.type == "pagerduty" else KINDS)
        filters = ((alert.task_type, self.task_types), (alert.environment, self.environments))
        return alert.kind in kinds and all(
            label is None or allowed is None or label in allowed for label, allowed in filters
        )


def _variable(name: str, key: str) -> str:
    return f"OTEL_CPT_HOOK_{name}_{key}".upper().replace("-", "_")


def _distinct(hooks: tuple[Hook, ...]) -> tuple[Hook, ...]:
    uses = Counter(_variable(hook.name, "url") for hook in hooks)
    for hook in hooks:
        if uses[_variable(hook.name, "url")] > 1:
            raise ValueError(f"two hooks are called {hook.name}: give each its own name")
    return hooks


Hooks = Annotated[tuple[Hook, ...], AfterValidator(_distinct)]
