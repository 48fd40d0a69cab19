// The distribution of attempt costs, and the attempts in any part of it.

import { change } from "../address.js";
import { axis, chart, faded, legend, themed, verticalMarks } from "../charts.js";
import { awaiting, el } from "../dom.js";
import { atLeast, compact, counted, dollars, roundDollars, when, whole } from "../format.js";
import { ask, file } from "../source.js";
import { card, cautions, choice, disclosure, link, stats, swatch, table } from "../widgets.js";
import { attemptAddress, outcomeBadge } from "./attempt.js";
import { nothingInPeriod } from "./overview.js";

const COUNTS = ["passed", "failed", "unverified"];
const OUTCOMES = [
  [undefined, "Any"],
  ["pass", "Passed"],
  ["fail", "Failed"],
  ["unverified", "Unverified"],
];

export function attemptsView(scope) {
  const { task, outcome, min_cost, max_cost } = scope.asked;
  const params = { ...scope.params, config: scope.config };
  const list = ask("attempts", { ...params, task, outcome, min_cost, max_cost });
  if (task != null) return awaiting([list], (found) => listCard(scope, found, []));
  const spread = ask("distribution", params);
  return awaiting([spread, list], (found, listed) =>
    found.attempts
      ? [distributionCard(scope, found), listCard(scope, listed, found.bins)]
      : nothingInPeriod(),
  );
}

function binName(bin) {
  return `${roundDollars(bin.min_cost)} to ${roundDollars(bin.max_cost)}`;
}

function chosenBin({ asked }, bins) {
  return bins.find(
    (bin) => bin.min_cost === Number(asked.min_cost) && bin.max_cost === Number(asked.max_cost),
  );
}

function chooseBin(bin) {
  change({ min_cost: bin?.min_cost, max_cost: bin?.max_cost });
}

function distributionCard(scope, { attempts, uncosted, median, p90, p99, bins }) {
  const figures = [
    ["Attempts", whole(attempts)],
    ["Median cost", dollars(median)],
    ["P90", dollars(p90)],
    ["P99", dollars(p99)],
  ];
  const columns = [["Cost", binName], ...COUNTS.map((name) => [name, (bin) => whole(bin[name])])];
  return card(
    "What one attempt costs",
    {
      about: `On a logarithmic scale, without judge spend.${file ? "" : " Choose a bar to list its attempts."}`,
    },
    stats(figures, "large"),
    bins.length > 0 && [
      histogram(scope, bins, { Median: median, P90: p90 }),
      legend(COUNTS.map((name) => swatch(themed(name), name))),
      disclosure("Show the figures as a table", () => table("Attempts by cost", columns, bins)),
    ],
    cautions(
      uncosted ? [{ message: `${counted(uncosted, "attempt")} uncosted and not drawn`, doctor: true }] : [],
    ),
  );
}

/** Bin i spans i to i + 1 on the axis, so that ticks fall on the edges. */
function histogram(scope, bins, percentiles) {
  const chosen = chosenBin(scope, bins);
  const datasets = COUNTS.map((name) => ({
    label: name,
    data: bins.map((bin, index) => ({ x: index + 0.5, y: bin[name] || null })),
    minBarLength: 2,
    backgroundColor: bins.map((bin) => faded(themed(name), !chosen || bin === chosen ? 1 : 0.3)),
    categoryPercentage: 1,
    barPercentage: 0.92,
  }));
  const edge = (index) => roundDollars(bins[index]?.min_cost ?? bins.at(-1).max_cost);
  const ticks = { stepSize: 1, maxTicksLimit: bins.length + 1, autoSkipPadding: 24 };
  const x = axis(edge, { min: 0, max: bins.length, offset: false, stacked: true, grid: false, ticks });
  const y = axis(compact, { title: "Attempts", stacked: true, grace: "10%", ticks: { precision: 0 } });
  const marks = Object.entries(percentiles).map(([label, cost]) => ({
    x: placeIn(bins, cost),
    label,
    colour: themed("text"),
  }));
  const onClick = (_, [bar]) =>
    bar && !file && chooseBin(bins[bar.index] === chosen ? null : bins[bar.index]);
  const tooltip = {
    filter: ({ raw }) => raw.y,
    callbacks: { title: ([item]) => item && binName(bins[item.dataIndex]) },
  };
  return chart("Attempts by cost and outcome. The same figures are in the table below.", "normal", {
    type: "bar",
    data: { datasets },
    options: {
      scales: { x, y },
      interaction: { mode: "index", intersect: false },
      onClick,
      plugins: { tooltip },
    },
    plugins: [verticalMarks(() => marks)],
  });
}

function placeIn(bins, cost) {
  const index = bins.findLastIndex((bin) => bin.min_cost <= cost);
  const { min_cost: low, max_cost: high } = bins[index];
  return index + (low ? Math.log(cost / low) / Math.log(high / low) : cost / high);
}

function listCard(scope, { attempts, more }, bins) {
  const { task, min_cost, max_cost } = scope.asked;
  const columns = [
    ["Task", (attempt) => link(attempt.task_id, attemptAddress(attempt.id))],
    ["Config", (attempt) => scope.named(attempt.config)],
    ["Outcome", (attempt) => outcomeBadge(attempt.outcome)],
    ["Try", (attempt) => whole(attempt.attempt)],
    ["Started", (attempt) => when(attempt.started_at, "minute", scope.zone)],
    ["Model calls", (attempt) => whole(attempt.model_calls || null)],
    ["Cost", (attempt) => atLeast(attempt.agent_cost, !attempt.costed)],
  ];
  const range = [min_cost && `from $${min_cost}`, max_cost && `under $${max_cost}`]
    .filter(Boolean)
    .join(" and ");
  const about = `${more ? `The ${attempts.length} dearest` : "All with a cost"}${range && ` ${range}`}. Open one to see it call by call.`;
  const body = attempts.length
    ? table("Attempts", columns, attempts, 3)
    : el("p.muted", "No attempt with a cost matches.");
  return card(
    task == null ? "The dearest attempts" : `Attempts at ${task}`,
    { about, controls: !file && listControls(scope, bins) },
    body,
  );
}

function listControls(scope, bins) {
  const filled = bins.filter((bin) => COUNTS.some((name) => bin[name]));
  const ranges = [[undefined, "Any"], ...filled.map((bin) => [bin, binName(bin)])];
  const onchange = (event) => change({ task: event.target.value || null, min_cost: null, max_cost: null });
  return [
    el("label", "Task id", el("input", { id: "task", type: "search", value: scope.asked.task, onchange })),
    bins.length > 0 && choice("cost", "Cost", ranges, chosenBin(scope, bins), chooseBin),
    choice("outcome", "Outcome", OUTCOMES, scope.asked.outcome, (outcome) => change({ outcome })),
  ];
}
