// One task type at a glance.

import { periodName } from "../controls.js";
import { awaiting, el } from "../dom.js";
import { UNKNOWN, atLeast, between, counted, dollars, percent, whole } from "../format.js";
import { ask, file } from "../source.js";
import { badge, card, cautions, link, notice, shortened, stats, table } from "../widgets.js";
import { alertBanner, alertsCard, doctorCard } from "./findings.js";
import { trendCards } from "./trends.js";

const HEADLINES = 3;
const ONLY_FOR_EVALS = "few_repeats";

export function overviewView(scope) {
  const { params, config } = scope;
  // A file holds one answer for all configs, so the rows of one are picked out here.
  const narrowed = file ? params : { ...params, config };
  const own = (rows) => rows.filter((row) => config == null || [config, null].includes(row.config));
  const alerts = ask("alerts", narrowed);
  const summary = ask("summary", narrowed);
  const series = ask("series", { ...narrowed, by: file ? null : scope.asked.by });
  return [
    awaiting([summary, alerts], ({ groups }, fired) => [
      alertBanner(own(fired.alerts)),
      headlines(scope, own(groups), fired.alerts),
    ]),
    awaiting([series, alerts], (found, fired) =>
      trendCards(scope, { ...found, points: own(found.points) }, own(fired.alerts)),
    ),
    awaiting([summary], ({ groups }) => own(groups).length > HEADLINES && configsCard(scope, groups)),
    awaiting([alerts], (fired) => alertsCard(scope, own(fired.alerts), own(fired.watched))),
    awaiting([ask("doctor", scope.period)], doctorCard),
  ];
}

export function nothingInPeriod() {
  return notice("No attempts match", "Choose a longer period, or another config.");
}

function byAge(scope, groups) {
  const places = new Map(scope.configs.map((config, place) => [config, place]));
  return [...groups].sort((a, b) => places.get(a.config) - places.get(b.config));
}

/** Of the newest configs that are still active, or failing those, of the newest. */
function headlines(scope, groups, alerts) {
  if (!groups.length) return nothingInPeriod();
  const active = (group) => scope.featured.includes(group.config);
  const newest = byAge(scope, groups)
    .sort((a, b) => active(a) - active(b))
    .slice(-HEADLINES);
  return el(
    "div.columns",
    byAge(scope, newest).map((group) => headline(scope, group, alerts)),
  );
}

function headline(scope, group, alerts) {
  const firing = alerts.filter((alert) => alert.state === "firing" && alert.config === group.config).length;
  const interval = group.cpt_ci ? `95%: ${between(group.cpt_ci, dollars)}` : "too few passes for an interval";
  const cpt = el(
    "div",
    el("p.hero", dollars(group.cpt)),
    el("p.muted", `per solved task, ${periodName(scope)}`),
    el("p.muted.small", group.cpt == null ? "needs a pass with a known cost" : interval),
  );
  const figures = stats([
    ["Success rate", percent(group.success_rate), between(group.success_rate_ci, percent)],
    ["P90 per solved task", dollars(group.cpt_p90), `P90 attempt ${dollars(group.attempt_cost_p90)}`],
    ["Agent spend", agentSpend(group), counted(group.attempts, "attempt")],
    ["Judge spend", judgeSpend(group), "not part of CPT"],
  ]);
  return el(
    "section.card.config",
    el(
      "div.spread",
      el("h2", scope.named(group.config)),
      firing > 0 && badge(`${counted(firing, "alert")} firing`, "bad"),
    ),
    el("div.headline", cpt, figures),
    cautions(group.warnings.filter((warning) => warning.code !== ONLY_FOR_EVALS)),
  );
}

function agentSpend(group) {
  return atLeast(group.agent_cost, group.uncosted);
}

/** Zero here can also mean a judge that is unpriced or sends no telemetry. */
function judgeSpend(group) {
  return group.judge_cost ? dollars(group.judge_cost) : UNKNOWN;
}

function configsCard(scope, groups) {
  const columns = [
    [
      "Config",
      (group) => link(scope.named(group.config), scope.to("overview", { config: group.config }, "spend")),
    ],
    ["CPT", (group) => dollars(group.cpt)],
    ["95% interval", (group) => between(group.cpt_ci, dollars)],
    ["P90 CPT", (group) => dollars(group.cpt_p90)],
    ["Success", (group) => percent(group.success_rate)],
    ["Attempts", (group) => whole(group.attempts)],
    ["Unverified", (group) => whole(group.unverified)],
    ["Uncosted", (group) => whole(group.uncosted)],
    ["Agent spend", agentSpend],
    ["Judge spend", judgeSpend],
  ];
  return card(
    "All configs, newest first",
    {},
    shortened(byAge(scope, groups).reverse(), 25, (some) => table("All configs", columns, some)),
  );
}
