"""Writes dashboards/otel-cpt.json with Grafana's Foundation SDK: `python deploy/grafana/generate.py`."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Self

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models.common import (
    BigValueColorMode,
    BigValueGraphMode,
    DataSourceRef,
    GraphDrawStyle,
    StackingMode,
)
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DynamicConfigValue,
    VariableOption,
    VariableRefresh,
)

OUTPUT = Path(__file__).parent / "dashboards" / "otel-cpt.json"
SNAPSHOT = DataSourceRef(type_val="motherduck-duckdb-datasource", uid="otel-cpt-duckdb")
PROMETHEUS = DataSourceRef(type_val="prometheus", uid="otel-cpt-prometheus")
USD, SHARE = "currencyUSD", "percentunit"
Panel = stat.Panel | table.Panel | timeseries.Panel

# A variable's value is the hex of a name, so that no quote or $ in telemetry reaches Grafana's templating.
LABELS = {"task_type": "task_type", "environment": "coalesce(environment, '(none)')", "config": "config"}
IS = {name: f"hex({column}) IN (${{{name}:sqlstring}})" for name, column in LABELS.items()}
STRATA = " AND ".join(IS.values())
HOURS = f"FROM cpt_hourly WHERE $__timeFilter(window_start) AND {STRATA}"
SPEND = f"FROM spend_hourly WHERE $__timeFilter(window_start) AND {IS['environment']}"
TIME = "time_bucket(to_hours(greatest(1, $__interval_ms // 3600000)), window_start) AS time"

# Ratios are taken of sums, never averaged across windows. No costed pass gives NULL.
FLOOR = "sum(floor_cost) / nullif(sum(weighted_passed), 0)"
CPT = f"CASE WHEN sum(costed_passed) > 0 THEN greatest(sum(costed_cost) / sum(costed_passed), {FLOOR}) END"
SUCCESS = "sum(weighted_passed) / sum(weighted_attempts)"


@dataclass
class Sql(Dataquery, Builder[Dataquery]):
    """A query for the DuckDB plugin, for which the SDK has no builder."""

    text: str
    series: bool = False

    def build(self) -> Self:
        return self

    def to_json(self) -> dict[str, object]:
        query = {"refId": "A", "datasource": SNAPSHOT, "editorMode": "code", "rawQuery": True}
        return query | {
            "rawSql": "\n".join(map(str.strip, self.text.strip().splitlines())),
            "format": 0 if self.series else 1,
        }


def chart(title: str, unit: str) -> timeseries.Panel:
    return (
        timeseries.Panel().title(title).unit(unit).min(0).legend(common.VizLegendOptions().show_legend(True))
    )


def over_time(title: str, description: str, unit: str, sql: str) -> timeseries.Panel:
    """`sql` gives a time, a name and a value."""
    panel = chart(title, unit).description(description).span(12).height(8)
    return panel.datasource(SNAPSHOT).interval("1h").max_data_points(120).with_target(Sql(sql, series=True))


def by_config(title: str, description: str, unit: str, figure: str) -> timeseries.Panel:
    sql = f"SELECT {TIME}, config, {figure} AS value {HOURS} GROUP BY 1, 2 ORDER BY 1, 2"
    return over_time(title, description, unit, sql).display_name("${__field.labels.config}")


def stacked(title: str, description: str, unit: str, sql: str) -> timeseries.Panel:
    bars = over_time(title, description, unit, sql).draw_style(GraphDrawStyle.BARS).fill_opacity(70)
    return bars.stacking(common.StackingConfig().mode(StackingMode.NORMAL))


def listing(title: str, description: str, sql: str, units: dict[str, str]) -> table.Panel:
    panel = table.Panel().title(title).description(description).span(24).height(7).no_value("-")
    for column, unit in units.items():
        panel.override_by_name(column, [DynamicConfigValue(id_val="unit", value=unit)])
    return panel.datasource(SNAPSHOT).with_target(Sql(sql))


def figure(title: str, description: str, unit: str, sql: str) -> stat.Panel:
    panel = stat.Panel().title(title).description(description).unit(unit).span(6).height(4).no_value("-")
    plain = panel.color_mode(BigValueColorMode.NONE).graph_mode(BigValueGraphMode.NONE)
    last = common.ReduceDataOptions().calcs(["last"])
    return plain.reduce_options(last).datasource(SNAPSHOT).with_target(Sql(sql))


def health(title: str, unit: str, expression: str, legend: str) -> timeseries.Panel:
    query = prometheus.Dataquery().ref_id("A").expr(expression).legend_format(legend)
    return chart(title, unit).span(8).height(7).datasource(PROMETHEUS).with_target(query)


def variable(name: str, within: str = "true") -> dashboard.QueryVariable:
    column = LABELS[name]
    choices = f"{column} AS __text, hex({column}) AS __value"
    sql = f"SELECT DISTINCT {choices} FROM cpt_daily WHERE {within} ORDER BY 1"
    chooser = dashboard.QueryVariable(name).label(name.replace("_", " ").capitalize()).datasource(SNAPSHOT)
    return chooser.query(sql).allow_custom_value(False).refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)


def cost_panels() -> list[Panel]:
    return [
        listing(
            "Cost per solved task, by config",
            "Failed and unverified spend is in CPT. Uncosted attempts are left out; the floor counts all "
            "known spend over all passes. Provisional figures still await verdicts.",
            f"""
            SELECT config AS "Config", {CPT} AS "CPT",
                   CASE WHEN sum(uncosted) > 0 AND sum(floor_cost) > 0 THEN {FLOOR} END AS "Floor",
                   {SUCCESS} AS "Success", sum(attempts)::DOUBLE AS "Attempts",
                   sum(unverified)::DOUBLE AS "Unverified", sum(uncosted)::DOUBLE AS "Uncosted",
                   sum(agent_cost) AS "Known agent spend", sum(judge_cost) AS "Judge spend",
                   bool_or(provisional) AS "Provisional"
            {HOURS} GROUP BY 1 ORDER BY 1""",
            {"CPT": USD, "Floor": USD, "Success": SHARE, "Known agent spend": USD, "Judge spend": USD},
        ),
        by_config(
            "Cost per solved task",
            "A gap means no costed pass. Recent points move as verdicts arrive.",
            USD,
            CPT,
        ),
        over_time(
            "P90 cost per solved task, by UTC day",
            "Percentiles do not add up, so this panel keeps to whole days.",
            USD,
            f"""SELECT window_start AS time, config, cpt_p90 AS value FROM cpt_daily
            WHERE $__timeFilter(window_start) AND {STRATA} ORDER BY 1, 2""",
        ).display_name("${__field.labels.config}"),
        by_config("Success rate", "Passes over attempts, unverified ones included.", SHARE, SUCCESS),
        over_time(
            "What weakens these figures",
            "Shares of attempts. `otel-cpt doctor` says how to fix the first two.",
            SHARE,
            f"""
            SELECT {TIME}, sum(uncosted) / sum(attempts) AS "Uncosted",
                   sum(unverified) / sum(attempts) AS "Unverified",
                   sum(attempts * provisional::INTEGER) / sum(attempts) AS "Provisional"
            {HOURS} GROUP BY 1 ORDER BY 1""",
        ),
        listing(
            "Costliest attempts",
            "By known spend.",
            f"""
            SELECT started_at AS "Started", config AS "Config", task_id AS "Task", outcome AS "Outcome",
                   agent_cost_usd::DOUBLE AS "Known cost", model_calls::DOUBLE AS "Calls", trace_id AS "Trace"
            FROM attempts WHERE NOT control AND $__timeFilter(started_at) AND {STRATA}
            ORDER BY agent_cost_usd DESC NULLS LAST LIMIT 20""",
            {"Known cost": USD},
        ),
    ]


def spend_panels() -> list[Panel]:
    return [
        figure(
            "Known spend", "Every role, with or without a task.", USD, f"SELECT sum(cost_usd)::DOUBLE {SPEND}"
        ),
        figure(
            "Unpriced calls",
            "Their cost is in no figure.",
            "short",
            f"SELECT sum(unpriced_calls)::DOUBLE {SPEND}",
        ),
        figure(
            "Calls without usage",
            "Requests that reported no tokens.",
            "short",
            f"SELECT sum(calls_without_usage)::DOUBLE {SPEND}",
        ),
        figure(
            "Snapshot published",
            "A snapshot is replaced only when the store has changed.",
            "dateTimeFromNow",
            "SELECT epoch_ms(published_at)::DOUBLE FROM snapshot",
        ),
        stacked(
            "Spend by model",
            "Non-token costs appear under their kind.",
            USD,
            f"""SELECT {TIME}, coalesce(model, kind) AS name, sum(cost_usd)::DOUBLE AS value
            {SPEND} AND cost_usd IS NOT NULL GROUP BY 1, 2 ORDER BY 1, 2""",
        ).display_name("${__field.labels.name}"),
        stacked(
            "Spend by role",
            "Unattributed is agent spend with no task.",
            USD,
            f"""
            SELECT {TIME},
                   CASE WHEN role = 'agent' AND NOT attributed THEN 'unattributed' ELSE role END AS name,
                   sum(cost_usd)::DOUBLE AS value
            {SPEND} GROUP BY 1, 2 ORDER BY 1, 2""",
        ).display_name("${__field.labels.name}"),
        listing(
            "Today's rates",
            "Standard rates of the pinned table, in dollars per million tokens.",
            """
            SELECT provider AS "Provider", model AS "Model", input_usd_per_mtok AS "Input",
                   cache_read_usd_per_mtok AS "Cache read", cache_write_usd_per_mtok AS "Cache write",
                   output_usd_per_mtok AS "Output", price_version AS "Table"
            FROM prices JOIN snapshot USING (price_version)
            WHERE coalesce(valid_from <= published_at, true) AND coalesce(published_at < valid_until, true)
            ORDER BY 1, 2""",
            {},
        ),
    ]


def alert_panels() -> list[Panel]:
    return [
        listing(
            "Alerts",
            "All that fire now, and those that resolved in this period.",
            """
            SELECT state AS "State", kind AS "Kind", task_type AS "Task type", config AS "Config",
                   environment AS "Environment", fired_at AS "Fired", summary AS "What", cause AS "Why",
                   extra_usd_per_day AS "Extra a day", id AS "Id"
            FROM alerts WHERE state = 'firing' OR (fired_at IS NOT NULL AND $__timeFilter(resolved_at))
            ORDER BY state, fired_at DESC""",
            {"Extra a day": USD},
        )
    ]


def health_panels() -> list[Panel]:
    rate = "sum by ({0}) (rate(cpt_receiver_{1}_total[$__rate_interval]))"
    return [
        health("Records accepted", "cps", rate.format("signal", "accepted"), "{{signal}}"),
        health("Requests refused", "cps", rate.format("reason", "refused"), "{{reason}}"),
        health(
            "Undelivered alerts", "short", "sum by (hook) (cpt_outbox_messages) or on() vector(0)", "{{hook}}"
        ),
    ]


def render() -> str:
    everything = VariableOption(text="All", value="$__all")
    configs = variable("config", f"{IS['task_type']} AND {IS['environment']}")
    board = (
        dashboard.Dashboard("Cost per solved task")
        .uid("otel-cpt")
        .tags(["otel-cpt"])
        .time("now-7d/d", "now")
        .timezone("utc")
        .refresh("1m")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        # One task type and one environment at a time: figures are never pooled across them.
        .with_variable(variable("task_type"))
        .with_variable(variable("environment", IS["task_type"]))
        .with_variable(configs.multi(True).include_all(True).current(everything))
    )
    rows = {
        "Alerts, all task types": alert_panels(),
        "The chosen task type": cost_panels(),
        "Spend in the chosen environment, all task types": spend_panels(),
        "otel-cpt itself": health_panels(),
    }
    ids = count(1)
    for title, panels in rows.items():
        board.with_row(dashboard.Row(title).id(next(ids)))
        for panel in panels:
            board.with_panel(panel.id(next(ids)))
    return JSONEncoder(sort_keys=True, indent=2).encode(board.build()) + "\n"


if __name__ == "__main__":
    OUTPUT.write_text(render(), encoding="utf-8")
