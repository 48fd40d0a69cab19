"""One gap in the telemetry."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    kind: str
    title: str
    dollars: float | None
    """The spend that is missing from a figure, or misplaced in it. None if nothing gives an estimate."""
    fix: str
    snippet: str | None = None
    """Settings or code to copy."""
    estimated: bool = False


def toml_text(text: str) -> str:
    """A name from telemetry as a TOML string, whose escapes are JSON's."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
