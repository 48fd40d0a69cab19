// What needs attention: alerts, and what doctor found.

import { el } from "../dom.js";
import { dollars, when } from "../format.js";
import { file } from "../source.js";
import { badge, card, link, shortened, withCode } from "../widgets.js";
import { attemptAddress } from "./attempt.js";

const FIRST_SHOWN = 3;

function entries(items, draw) {
  return shortened(items, FIRST_SHOWN, (some) =>
    el(
      "ul.entries",
      some.map((item) => el("li", draw(item))),
    ),
  );
}

function byUrgency(alerts) {
  const urgency = (alert) => (alert.state === "firing" ? 1 + (alert.kind === "cpt") : 0);
  return [...alerts].sort((a, b) => urgency(b) - urgency(a));
}

/** The most urgent alert that nobody has acknowledged, for the top of the page. */
export function alertBanner(alerts) {
  const open = (alert) => alert.state === "firing" && alert.severity === "warning" && !alert.acknowledged_at;
  const [alert] = byUrgency(alerts.filter(open));
  return (
    alert &&
    el(
      "section.card.banner",
      el("h2.bad", alert.config && `${alert.config}: `, alert.summary),
      el("p", alert.cause),
    )
  );
}

export function alertsCard(scope, alerts, watched) {
  const body = alerts.length
    ? entries(byUrgency(alerts), (alert) => alertEntry(scope, alert))
    : el("p.muted", silence(watched));
  return card("Alerts", {}, body);
}

/** No alert is good news only if something was watching. */
function silence(watched) {
  if (watched.some((each) => each.status === "watching")) return "None fired in this period.";
  if (watched.some((each) => each.status === "warming_up"))
    return "None yet: the rules are still learning a baseline.";
  if (watched.length) return "None fired, and no config is active enough to be watched.";
  return withCode(
    "The alert rules have not run on these attempts. `otel-cpt serve` and `otel-cpt drift` run them.",
  );
}

function alertEntry(scope, alert) {
  const time = (instant) => when(instant, "minute", scope.zone);
  const state =
    alert.state === "firing"
      ? badge(alert.acknowledged_at ? "acknowledged" : "firing", "bad")
      : badge(alert.resolution ?? alert.state);
  const example = alert.example_traces.map(attemptAddress).find(Boolean);
  return [
    el("div.spread", el("h3", alert.title, alert.config && ` · ${alert.config}`), state),
    el("p", `${alert.summary} ${alert.cause}`),
    el(
      "p.muted.small",
      `Began ${time(alert.started_at)} · fired ${time(alert.fired_at)}`,
      alert.resolved_at && ` · ended ${time(alert.resolved_at)}`,
      example && [" · ", link("an example", example)],
    ),
  ];
}

function stake({ dollars: amount, estimated }) {
  if (amount == null) return badge("unknown amount at stake");
  return amount > 0 && badge(`${estimated ? "about " : ""}${dollars(amount)} at stake`);
}

export function doctorCard({ findings }) {
  const entry = (finding) => [
    el("div.spread", el("h3", withCode(finding.title)), stake(finding)),
    el("p.muted", withCode(finding.fix)),
    finding.snippet && el("pre", { tabindex: 0 }, finding.snippet),
  ];
  const body = findings.length
    ? entries(findings, entry)
    : el("p.muted", "Nothing to fix in the telemetry of this period.");
  return card(
    "What doctor found",
    { about: `Gaps in the telemetry${file ? "" : " of all task types"}, by the dollars at stake.` },
    body,
  );
}
