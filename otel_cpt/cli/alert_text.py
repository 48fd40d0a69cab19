"""Alerts and strata in the terminal."""

import shutil
import sys
import textwrap
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any

from otel_cpt.alerting.alert import Alert
from otel_cpt.cli.blocks import print_table
from otel_cpt.cli.output import plain
from otel_cpt.wording import counted, dollars


def print_alerts(alerts: Sequence[Alert], otherwise: str, zone: tzinfo = UTC) -> None:
    if not alerts:
        print(otherwise)
    for index, alert in enumerate(alerts):
        if index:
            print()
        labels = " / ".join(filter(None, (alert.task_type, alert.config, alert.environment)))
        print(plain(f"{alert.state.upper()}  {alert.kind}  {labels or 'all spend'}  [{alert.id}]"))
        for line in filter(None, _lines(alert, zone)):
            width = shutil.get_terminal_size().columns
            print(textwrap.fill(plain(line), width, initial_indent="  ", subsequent_indent="  "))


def print_strata(strata: Sequence[Mapping[str, Any]], zone: tzinfo = UTC) -> None:
    active = [row for row in strata if row["status"] != "retired"]
    if not active:
        return
    print()
    print_table(
        ("Task type", "Config", "Status", "Baseline", "Attempts"),
        (
            (
                row["task_type"] + (f" ({row['environment']})" if row["environment"] else ""),
                row["config"],
                "pinned" if row["pinned"] and row["baseline_since"] else row["status"].replace("_", " "),
                row["baseline_since"]
                and f"{_time(row['baseline_since'], zone)[:10]} to {_time(row['baseline_until'], zone)[:10]}",
                f"{row['attempts']:,}",
            )
            for row in active
        ),
        text_columns=4,
    )
    if any(row["status"] == "warming_up" for row in active):
        print("Warming up takes 24 hours and 200 attempts.")
    if retired := len(strata) - len(active):
        print(f"Not shown: {counted(retired, 'retired config')}.")


def print_failures(failures: Mapping[str, str]) -> None:
    for hook, reason in failures.items():
        print(plain(f"otel-cpt: messages for hook {hook} are still queued: {reason}"), file=sys.stderr)


def _lines(alert: Alert, zone: tzinfo) -> list[str]:
    events = {
        "Began": alert.started_at,
        "fired": alert.fired_at,
        "acknowledged": alert.acknowledged_at,
        alert.resolution: alert.resolved_at,
    }
    parts = [
        f"{name.replace('_', ' ')} {'+' if amount > 0 else ''}{dollars(amount)}"
        for name, amount in sorted(alert.parts.items(), key=lambda part: -part[1])
        if abs(amount) >= 5e-7
    ]
    return [
        alert.summary,
        alert.cause,
        f"Per solved task: {', '.join(parts)}." if len(parts) > 1 else "",
        f"Traces: {' '.join(alert.example_traces)}" if alert.example_traces else "",
        ", ".join(f"{name} {_time(time, zone)}" for name, time in events.items() if time) + f" ({zone}).",
    ]


def _time(time: datetime, zone: tzinfo) -> str:
    return f"{time.replace(tzinfo=time.tzinfo or UTC).astimezone(zone):%Y-%m-%d %H:%M}"
