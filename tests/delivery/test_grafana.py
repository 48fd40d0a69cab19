"""Grafana itself is not started: these tests expand its macros and run each query on a real snapshot."""

import json
import re
import runpy

import duckdb
import pytest
import yaml

from tests.delivery.traffic import AWKWARD, LATER, publisher_of, random_attempts, reported, run_rules
from tests.support import ROOT

GRAFANA = ROOT / "deploy" / "grafana"
TEXT = (GRAFANA / "dashboards" / "otel-cpt.json").read_text()
DASHBOARD = json.loads(TEXT)
TARGETS = {panel["title"]: panel["targets"][0] for panel in DASHBOARD["panels"] if "targets" in panel}
SUMMARY = "Cost per solved task, by config"


class Viewer:
    """Chooses from the dashboard's menus, by the text shown, or else everything."""

    def __init__(self, connection, task_type, interval_hours=1):
        self.connection, self.values = connection, {"$__interval_ms": str(interval_hours * 3_600_000)}
        for variable in DASHBOARD["templating"]["list"]:
            menu = {row["__text"]: row["__value"] for row in self.run(variable["query"]).to_pylist()}
            chosen = [menu[task_type]] if variable["name"] == "task_type" else menu.values()
            self.values[f"${{{variable['name']}:sqlstring}}"] = ",".join(f"'{value}'" for value in chosen)

    def run(self, sql):
        for name, value in self.values.items():
            sql = sql.replace(name, value)
        period = r"\1 >= '2026-12-10T00:00:00Z' AND \1 <= '2026-12-11T00:00:00Z'"
        return self.connection.sql(re.sub(r"\$__timeFilter\((\w+)\)", period, sql)).to_arrow_table()

    def panel(self, title):
        return self.run(TARGETS[title]["rawSql"]).to_pylist()


@pytest.fixture(scope="module")
def snapshot(published):
    with duckdb.connect(published, read_only=True) as connection:
        yield connection


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")  # Grafana 11 reads only the first schema.
def test_the_dashboard_is_what_the_generator_writes():
    assert runpy.run_path(str(GRAFANA / "generate.py"))["render"]() == TEXT


def test_every_data_source_is_provisioned():
    sources = yaml.safe_load((GRAFANA / "provisioning" / "datasources" / "otel-cpt.yaml").read_text())
    used = {tuple(panel["datasource"].values()) for panel in DASHBOARD["panels"] if "targets" in panel}
    assert used == {(source["type"], source["uid"]) for source in sources["datasources"]}


@pytest.mark.parametrize("title", [title for title, target in TARGETS.items() if "rawSql" in target])
def test_each_panel_has_rows_in_types_that_the_plugin_reads(snapshot, title):
    rows = Viewer(snapshot, "support").run(TARGETS[title]["rawSql"])
    assert rows.num_rows
    assert set(map(str, rows.schema.types)) <= {"string", "double", "bool", "timestamp[us]"}
    if TARGETS[title]["format"] == 0:
        assert rows["time"].to_pylist() == sorted(rows["time"].to_pylist())


def test_cpt_is_aggregated_from_sums_at_any_zoom(snapshot):
    def line(hours):
        rows = Viewer(snapshot, "support", hours).panel("Cost per solved task")
        return [row["value"] for row in rows if row["config"] == "v1"]

    assert line(1) == [pytest.approx(0.03), pytest.approx(0.24), None]
    assert line(24) == [pytest.approx(0.15)]


def test_an_awkward_name_can_be_chosen_and_has_no_cpt_without_a_pass(snapshot):
    (row,) = Viewer(snapshot, AWKWARD).panel(SUMMARY)
    assert (row["Attempts"], row["CPT"], row["Success"]) == (1, None, 0)


def test_the_summary_equals_the_report_under_sampling(store):
    random_attempts(store, 200, sampled=True)
    run_rules(store)
    publisher = publisher_of(store)
    publisher.run(LATER)
    with duckdb.connect(publisher.path, read_only=True) as connection:
        rows = Viewer(connection, "default").panel(SUMMARY)
    expected = [(group["cpt"], group["success_rate"], group["agent_cost"]) for group in reported(store)]
    assert [(row["CPT"], row["Success"], row["Known agent spend"]) for row in rows] == [
        pytest.approx(figures) for figures in expected
    ]
