import re

import pytest

from otel_cpt import attributes
from otel_cpt.dashboards import catalogue
from otel_cpt.sdk.labels import CHOICES, ENVIRONMENT
from semconv import render
from tests.support import ROOT

ATTRIBUTES = {
    entry["id"]: entry for group in render.groups("attribute_group") for entry in group["attributes"]
}
EVENTS = {group["name"]: group for group in render.groups("event")}
METRICS = {group["metric_name"]: group for group in render.groups("metric")}
NAMES = {*ATTRIBUTES, *EVENTS, *METRICS}


def test_the_constants_are_the_registered_names():
    constants = {name: value for name, value in vars(attributes).items() if name.isupper()}
    assert {constants.pop("VERDICT_EVENT")} == set(EVENTS)
    assert constants.pop("DIM_PREFIX") == "cpt.dim."
    assert all(name == key.removeprefix("cpt.").replace(".", "_").upper() for name, key in constants.items())
    assert {*constants.values(), "cpt.dim", *catalogue.ATTRIBUTES.values()} == {*ATTRIBUTES, ENVIRONMENT}


def test_the_published_metrics_are_the_registered_ones():
    published = {
        metric.name: (
            "counter" if metric.counter else "gauge",
            metric.unit,
            [catalogue.ATTRIBUTES[label] for label in metric.labels],
        )
        for metric in catalogue.METRICS
    }
    assert published == {
        name: (group["instrument"], group["unit"], [entry["ref"] for entry in group.get("attributes", ())])
        for name, group in METRICS.items()
    }


@pytest.mark.parametrize("key", sorted(set(CHOICES) - {attributes.ACCEPTANCE_LEVEL}))
def test_the_sdk_accepts_the_registered_values(key):
    assert set(CHOICES[key]) == {member["value"] for member in ATTRIBUTES[key]["type"]["members"]} - {"self"}


def test_the_docs_page_is_current():
    assert render.PAGE.read_text("utf-8") == render.page(), "run python -m semconv.render"


def test_code_and_docs_use_only_registered_names():
    # A name in quotes or backticks, or set with `=`. `cpt.TASK_ID` and `otel-cpt.toml` are not names.
    name = re.compile(r"""(?<=["'`])cpt\.[a-z0-9_.]+|(?<=[ =,])cpt\.[a-z0-9_.]+(?==)""")
    unknown = {
        (str(path.relative_to(ROOT)), found)
        for folder in ("otel_cpt", "docs", "collector_config", "deploy")
        for path in [*(ROOT / folder).rglob("*"), ROOT / "README.md"]
        if path.suffix in (".py", ".md", ".sql", ".toml", ".yaml", ".html", ".js")
        for found in name.findall(path.read_text("utf-8"))
        if not found.startswith("cpt.dim.")
        and not any(known == found or (found.endswith(".") and known.startswith(found)) for known in NAMES)
    }
    assert not unknown, "register it in semconv/, then run python -m semconv.render"


def test_entries_have_the_fields_that_weaver_requires():
    for entry in ATTRIBUTES.values():
        assert {"type", "brief", "stability"} <= set(entry), entry["id"]
        if "string" in entry["type"]:
            assert entry["examples"], entry["id"]
    for signal in (*EVENTS.values(), *METRICS.values()):
        assert {"id", "brief", "stability"} <= set(signal)
        assert {entry["ref"] for entry in signal.get("attributes", ())} <= {*ATTRIBUTES, ENVIRONMENT}
    assert len(ATTRIBUTES) == sum(len(group["attributes"]) for group in render.groups("attribute_group"))
