"""Reads the registry. `python -m semconv.render` rewrites the tables in docs/attributes.md from it."""

from pathlib import Path
from typing import Any

import yaml

REGISTRY = Path(__file__).parent
PAGE = REGISTRY.parent / "docs" / "attributes.md"
MARK = "<!-- From here on, written by `python -m semconv.render`. -->"

Entry = dict[str, Any]


def groups(kind: str) -> list[Entry]:
    files = (yaml.safe_load(path.read_text("utf-8")) for path in sorted(REGISTRY.glob("*.yaml")))
    return [group for file in files for group in file.get("groups", ()) if group["type"] == kind]


def page() -> str:
    lines = [PAGE.read_text("utf-8").partition(MARK)[0] + MARK]
    for group in groups("attribute_group"):
        rows = [(_name(entry), _type(entry), entry["brief"]) for entry in group["attributes"]]
        lines += ["", f"## {group['display_name']}", "", group["brief"], ""]
        lines += _table(("Attribute", "Type", "Meaning"), rows)
    events = [(f"`{event['name']}`", event["brief"], _refs(event)) for event in groups("event")]
    lines += ["", "## Events", "", *_table(("Event", "Meaning", "Attributes"), events)]
    metrics = [(f"`{m['metric_name']}`", m["instrument"], m["brief"], _refs(m)) for m in groups("metric")]
    lines += ["", "## Published metrics", "", *_table(("Metric", "Type", "Meaning", "Attributes"), metrics)]
    return "\n".join(lines) + "\n"


def _name(attribute: Entry) -> str:
    return f"`{attribute['id']}{'.<name>' if str(attribute['type']).startswith('template') else ''}`"


def _type(attribute: Entry) -> str:
    if isinstance(attribute["type"], str):
        return attribute["type"].removeprefix("template[").removesuffix("]")
    return ", ".join(f"`{member['value']}`" for member in attribute["type"]["members"])


def _refs(signal: Entry) -> str:
    return ", ".join(f"`{entry['ref']}`" for entry in signal.get("attributes", ()))


def _table(headers: tuple[str, ...], rows: list[Any]) -> list[str]:
    return [f"| {' | '.join(row)} |" for row in (headers, ["---"] * len(headers), *rows)]


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
