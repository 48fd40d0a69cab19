// CPT, success rate and judge spend over time.

import { change } from "../address.js";
import { axis, chart, faded, legend, lineKey, themed, verticalMarks } from "../charts.js";
import { el, printable } from "../dom.js";
import { between, counted, dollars, percent, roundDollars, when, whole } from "../format.js";
import { file } from "../source.js";
import { card, choice, disclosure, notice, shortened, table } from "../widgets.js";

const MOST_LINES = 6;
const MOST_DOTS = 45;
const COST_ALERTS = [
  "cpt",
  "cpt_p90",
  "attempt_cost_p90",
  "runaway",
  "price_change",
  "budget",
  "unpriced",
  "no_data",
];

export function trendCards(scope, series, alerts) {
  if (!series.points.length) {
    return series.undated > 0 && notice("Nothing to draw over time", "These attempts have no start times.");
  }
  const present = new Set(series.points.map((point) => point.config));
  const configs = present.size > MOST_LINES ? scope.featured : scope.configs;
  const plot = { scope, series, configs: configs.filter((config) => present.has(config)) };
  const of = (kinds) => alerts.filter((alert) => kinds.includes(alert.kind));
  const success = card(
    "Success rate",
    { about: "Passed attempts over all attempts, with the 95% interval." },
    successChart(plot, of(["success_rate", "unverified"])),
  );
  const judged = series.points.some((point) => point.judge_cost);
  const judge = judged
    ? judgeChart(plot, of(["judge_spend"]))
    : el("p.muted", "No priced judge calls in this period.");
  return [
    cptCard(plot, of(COST_ALERTS), present.size),
    el(
      "div.columns.halves",
      success,
      card("Judge spend", { about: `What grading cost each ${series.by}.` }, judge),
    ),
  ];
}

function cptCard(plot, alerts, configCount) {
  const { scope, series, configs } = plot;
  const units = series.units.map((unit) => [unit, unit[0].toUpperCase() + unit.slice(1)]);
  const controls = !file && choice("by", "By", units, series.by, (by) => change({ by }));
  if (controls) controls.classList.add("inline");
  const datasets = configs.flatMap((config) => [
    ...lineWithBand(plot, config, "cpt"),
    {
      ...line(plot, config, (point) => point.cpt_p90),
      borderDash: [5, 4],
      borderWidth: 1.25,
      pointStyle: "line",
    },
  ]);
  const describe = (point) =>
    `${dollars(point.cpt)} (${between(point.cpt_ci, dollars)}), P90 ${dollars(point.cpt_p90)}`;
  const remarks = [
    series.points.some((point) => point.provisional) &&
      "Hollow points are provisional: verdicts may still arrive.",
    series.points.some((point) => point.cpt == null) && "A gap means no pass with a known cost.",
    series.undated > 0 && `Not drawn: ${counted(series.undated, "attempt")} with no time.`,
    configCount > configs.length && `Drawn: the ${configs.length} configs last active, of ${configCount}.`,
  ];
  return card(
    `Cost per solved task, by ${series.by}`,
    {
      about: ["All spend, failures included, over the tasks solved.", ...remarks].filter(Boolean).join(" "),
      controls,
    },
    timeChart(
      plot,
      "Cost per solved task",
      "normal",
      datasets,
      costAxis(series.points.filter((point) => configs.includes(point.config))),
      describe,
      alerts,
    ),
    legend(
      configs.map(scope.named),
      lineKey("solid", "CPT"),
      lineKey("band", "95% interval"),
      lineKey("dashed", "P90"),
    ),
    disclosure("Show the figures as a table", () => pointsTable(plot)),
  );
}

/** The interval of one thin window can be enormous. It runs off the top rather than flatten every line. */
function costAxis(points) {
  const highest = Math.max(...points.flatMap((point) => [point.cpt, point.cpt_p90]));
  const runsOff = points.some((point) => point.cpt_ci?.[1] > 1.5 * highest);
  return axis(roundDollars, {
    min: 0,
    grace: "10%",
    max: runsOff ? 1.5 * highest : undefined,
    ticks: { includeBounds: false },
  });
}

function successChart(plot, alerts) {
  const datasets = plot.configs.flatMap((config) => lineWithBand(plot, config, "success_rate"));
  const describe = (point) => `${percent(point.success_rate)} of ${counted(point.attempts, "attempt")}`;
  const shares = axis((share) => `${Math.round(share * 100)}%`, {
    min: 0,
    max: 1,
    ticks: { stepSize: 0.25 },
  });
  return timeChart(plot, "Success rate", "short", datasets, shares, describe, alerts);
}

function judgeChart(plot, alerts) {
  const datasets = plot.configs.map((config) => mainLine(plot, config, "judge_cost"));
  const amounts = axis(roundDollars, { min: 0, ticks: { maxTicksLimit: 5 } });
  return timeChart(
    plot,
    "Judge spend",
    "short",
    datasets,
    amounts,
    (point) => dollars(point.judge_cost),
    alerts,
  );
}

function middle(point) {
  return (Date.parse(point.start) + Date.parse(point.end)) / 2;
}

/** Broken wherever a window has no attempts, so that nothing is drawn that was not measured. */
function line({ scope, series }, config, valueOf) {
  const own = series.points.filter((point) => point.config === config);
  const data = own.flatMap((point, index) => [
    ...(index && own[index - 1].end !== point.start ? [{ x: Date.parse(point.start), y: null }] : []),
    { x: middle(point), y: valueOf(point) ?? null, point },
  ]);
  const colour = scope.colourOf(config);
  const alone = (index) => data[index - 1]?.y == null && data[index + 1]?.y == null;
  const pointRadius = ({ dataIndex }) => (alone(dataIndex) ? 5 : 0);
  return {
    data,
    borderColor: colour,
    backgroundColor: colour,
    pointRadius,
    pointHoverRadius: pointRadius,
    clip: 8,
  };
}

function mainLine(plot, config, name) {
  const plain = line(plot, config, (point) => point[name]);
  const dotted = (context) =>
    plain.data.length <= MOST_DOTS || plain.pointRadius(context) || context.raw?.point?.provisional;
  return {
    ...plain,
    config,
    borderWidth: 2.25,
    pointRadius: (context) => (dotted(context) ? 3 : 0),
    pointHoverRadius: 5,
    pointBorderWidth: 1.5,
    pointBackgroundColor: ({ raw }) => (raw?.point?.provisional ? themed("card") : plain.borderColor),
  };
}

function lineWithBand(plot, config, name) {
  const edge = (side) => ({
    ...line(plot, config, (point) => point[`${name}_ci`]?.[side]),
    borderWidth: 0,
    pointStyle: "line",
    order: 1,
  });
  const backgroundColor = faded(plot.scope.colourOf(config), 0.16);
  return [edge(0), { ...edge(1), fill: "-1", backgroundColor }, mainLine(plot, config, name)];
}

function timeChart({ scope, series }, label, size, datasets, yAxis, describe, alerts) {
  const x = timeAxis(series, scope.zone);
  const marks = alertMarks(alerts, x);
  const tooltip = {
    filter: ({ dataset, raw }) => dataset.config != null && raw.y != null,
    callbacks: {
      title: ([item]) => item && windowName(item.raw.point, series.by, scope.zone),
      label: ({ dataset, raw }) => `${printable(dataset.config)}: ${describe(raw.point)}`,
    },
  };
  return chart(`${label} by ${series.by}. The same figures are in the table under the first chart.`, size, {
    type: "line",
    data: { datasets },
    options: {
      scales: { x, y: yAxis },
      interaction: { mode: "nearest", axis: "x", intersect: false },
      plugins: { tooltip },
    },
    plugins: [verticalMarks(() => marks)],
  });
}

/** From when each change began to when its alert ended. Alerts that began together share a mark. */
function alertMarks(alerts, { min, max }) {
  const began = (alert) => Math.min(Math.max(Date.parse(alert.started_at), min), max);
  const ended = (alert) => (alert.resolved_at ? Date.parse(alert.resolved_at) : max);
  const clusters = [];
  for (const alert of [...alerts].sort((a, b) => began(a) - began(b))) {
    if (clusters.length && began(alert) - began(clusters.at(-1)[0]) < (max - min) / 50)
      clusters.at(-1).push(alert);
    else clusters.push([alert]);
  }
  return clusters.map((cluster) => ({
    x: began(cluster[0]),
    until: Math.max(...cluster.map(ended)),
    label: cluster.length > 1 ? `${cluster.length} alerts` : `Alert: ${cluster[0].title}`,
    colour: themed("bad"),
  }));
}

/** Ticks stand under the middles of windows, where the points are. */
function timeAxis({ points, by }, zone) {
  const middles = [...new Set(points.map(middle))].sort((a, b) => a - b);
  const starts = new Map(points.map((point) => [middle(point), point.start]));
  const min = Math.min(...points.map((point) => Date.parse(point.start)));
  const max = Math.max(...points.map((point) => Date.parse(point.end)));
  const afterBuildTicks = (scale) => {
    const gap = ((max - min) * (by === "hour" ? 130 : 80)) / scale.chart.width;
    scale.ticks = [];
    for (const value of middles) {
      if (!scale.ticks.length || value - scale.ticks.at(-1).value >= gap) scale.ticks.push({ value });
    }
  };
  const ticks = { autoSkip: false, maxTicksLimit: undefined };
  return axis((value) => when(starts.get(value), by, zone), {
    min,
    max,
    grid: false,
    afterBuildTicks,
    ticks,
  });
}

function windowName(point, unit, zone) {
  const name = when(point.start, { hour: "minute", month: "month" }[unit] ?? "date", zone);
  return `${unit === "week" ? "Week of " : ""}${name}${point.provisional ? " (provisional)" : ""}`;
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
