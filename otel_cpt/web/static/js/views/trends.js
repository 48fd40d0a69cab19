// CPT, success rate and judge spend over time.

import { change } from "../address.js";
import { axis, legend, lineKey, themed } from "../charts.js";
import { el } from "../dom.js";
import { between, counted, dollars, percent, roundDollars, whole } from "../format.js";
import { file } from "../source.js";
import { timeline, windowName } from "../timeline.js";
import { card, choice, disclosure, notice, shortened, swatch, table } from "../widgets.js";

const MOST_GREY = 50;
const SUCCESS_ALERTS = ["success_rate", "unverified"];
const JUDGE_ALERTS = ["judge_spend"];

export function trendCards(scope, series, alerts) {
  const windows = new Set(series.points.map((point) => point.start)).size;
  if (!windows)
    return series.undated > 0 && notice("No course over time", "These attempts have no start times.");
  if (windows === 1 && series.by === "hour" && !scope.asked.by) {
    return notice("No course over time yet", "All these attempts began within one hour.");
  }
  const plot = plotOf(scope, series);
  const of = (kinds) => alerts.filter((alert) => kinds.includes(alert.kind));
  const others = alerts.filter((alert) => ![...SUCCESS_ALERTS, ...JUDGE_ALERTS].includes(alert.kind));
  const judged = series.points.some((point) => point.judge_cost);
  return [
    cptCard(plot, others),
    el(
      "div.columns.halves",
      successCard(plot, of(SUCCESS_ALERTS)),
      judged && judgeCard(plot, of(JUDGE_ALERTS)),
    ),
  ];
}

function plotOf(scope, series) {
  const seen = new Set(series.points.map((point) => point.config));
  const present = scope.configs.filter((config) => seen.has(config));
  const coloured = present.filter((config) => present.length === 1 || scope.featured.includes(config));
  const rest = present.filter((config) => !coloured.includes(config));
  return {
    scope,
    series,
    coloured,
    grey: rest.slice(-MOST_GREY),
    leftOut: Math.max(0, rest.length - MOST_GREY),
  };
}

function cptCard(plot, alerts) {
  const { scope, series, coloured, grey, leftOut } = plot;
  const about = [
    "All agent spend, failures included, over the tasks solved.",
    series.points.some((point) => point.provisional) &&
      "Hollow points are provisional: verdicts may still arrive.",
    series.points.some((point) => point.cpt == null) && "A gap means no pass with a known cost.",
    series.undated > 0 && `Not drawn: ${counted(series.undated, "attempt")} with no time.`,
    leftOut > 0 && `Not drawn: the ${counted(leftOut, "oldest config")}.`,
  ];
  const figure = {
    name: "cpt",
    dashed: "cpt_p90",
    label: "Cost per solved task",
    size: "normal",
    y: costAxis(series.points),
    describe: (point) =>
      `${dollars(point.cpt)} (${between(point.cpt_ci, dollars)}), P90 ${dollars(point.cpt_p90)}`,
  };
  const kinds = [lineKey("solid", "CPT"), lineKey("band", "95% interval"), lineKey("dashed", "P90")];
  return card(
    `${figure.label}, by ${series.by}`,
    { about: about.filter(Boolean).join(" "), controls: !file && unitChoice(series) },
    timeline(plot, figure, alerts),
    legend(coloured.map(scope.named), grey.length > 0 && swatch(themed("other"), "earlier configs"), kinds),
    disclosure("Show the figures as a table", () => pointsTable(plot)),
  );
}

function unitChoice(series) {
  const units = series.units.map((unit) => [unit, unit]);
  const control = choice("by", "By", units, series.by, (by) => change({ by }));
  control.classList.add("inline");
  return control;
}

/** The interval of one thin window can be enormous. It runs off the top rather than flatten every line. */
function costAxis(points) {
  const ceiling = 1.5 * points.reduce((most, point) => Math.max(most, point.cpt, point.cpt_p90), 0);
  const max = points.some((point) => point.cpt_ci?.[1] > ceiling) ? ceiling : undefined;
  return axis(roundDollars, { min: 0, max, grace: "10%", ticks: { includeBounds: false } });
}

function successCard(plot, alerts) {
  const figure = {
    name: "success_rate",
    label: "Success rate",
    size: "short",
    y: axis((share) => `${Math.round(share * 100)}%`, { min: 0, max: 1, ticks: { stepSize: 0.25 } }),
    describe: (point) => `${percent(point.success_rate)} of ${counted(point.attempts, "attempt")}`,
  };
  const about = "Passed attempts over all attempts, with the 95% interval.";
  return card(figure.label, { about }, timeline(plot, figure, alerts));
}

function judgeCard(plot, alerts) {
  const figure = {
    name: "judge_cost",
    label: "Judge spend",
    size: "short",
    y: axis(roundDollars, { min: 0, ticks: { maxTicksLimit: 5 } }),
    describe: (point) => dollars(point.judge_cost),
  };
  return card(
    figure.label,
    { about: `What grading cost each ${plot.series.by}.` },
    timeline(plot, figure, alerts),
  );
}

function pointsTable({ scope, series }) {
  const columns = [
    ["When", (point) => windowName(point, series.by, scope.zone)],
    ["Config", (point) => point.config],
    ["CPT", (point) => dollars(point.cpt)],
    ["95% interval", (point) => between(point.cpt_ci, dollars)],
    ["P90 CPT", (point) => dollars(point.cpt_p90)],
    ["Success", (point) => percent(point.success_rate)],
    ["Attempts", (point) => whole(point.attempts)],
    ["Unverified", (point) => whole(point.unverified)],
    ["Uncosted", (point) => whole(point.uncosted)],
    ["Judge spend", (point) => dollars(point.judge_cost || null)],
  ];
  return shortened(series.points, 200, (some) => table("Figures over time", columns, some, 2));
}
