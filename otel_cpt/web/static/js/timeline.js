// A chart of one figure over time: a line for each config, its interval, and the alerts.

import { axis, chart, faded, stroke, themed, verticalMarks } from "./charts.js";
import { printable } from "./dom.js";
import { when } from "./format.js";

const MOST_DOTTED_WINDOWS = 45;

/**
 * `plot` has the scope, the series, and the configs to draw: `coloured` in full, `grey` as bare lines.
 * `figure` has the `name` of a point's field, any `dashed` one beside it, and how to show them.
 */
export function timeline(plot, figure, alerts) {
  const { scope, series, coloured, grey } = plot;
  const { name, dashed, label, size, y, describe } = figure;
  const x = timeAxis(series, scope.zone);
  const marks = alertMarks(alerts, x);
  const datasets = [
    ...coloured.flatMap((config) => [
      ...band(plot, config, name),
      mainLine(plot, config, name, 2.25),
      ...(dashed ? [dashedLine(plot, config, dashed)] : []),
    ]),
    ...grey.map((config) => mainLine(plot, config, name, 1.25)),
  ];
  const tooltip = {
    filter: ({ dataset, raw }) => dataset.config != null && raw.y != null,
    callbacks: {
      title: ([item]) => item && windowName(item.raw.point, series.by, scope.zone),
      label: ({ dataset, raw }) => `${printable(dataset.config)}: ${describe(raw.point)}`,
    },
  };
  const interaction = { mode: "nearest", axis: "x", intersect: false };
  return chart(`${label} by ${series.by}. The same figures are in the table under the first chart.`, size, {
    type: "line",
    data: { datasets },
    options: { scales: { x, y }, interaction, plugins: { tooltip } },
    plugins: [loneIntervals(name), verticalMarks(() => marks)],
  });
}

export function windowName(point, unit, zone) {
  const name = when(point.start, { hour: "minute", month: "month" }[unit] ?? "date", zone);
  return `${unit === "week" ? "Week of " : ""}${name}${point.provisional ? " (provisional)" : ""}`;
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
  data.forEach((at, index) => (at.alone = data[index - 1]?.y == null && data[index + 1]?.y == null));
  const colour = scope.colourOf(config);
  return { data, borderColor: colour, backgroundColor: colour, clip: 6 };
}

function mainLine(plot, config, name, borderWidth) {
  const plain = line(plot, config, (point) => point[name]);
  const few = new Set(plot.series.points.map((point) => point.start)).size <= MOST_DOTTED_WINDOWS;
  return {
    ...plain,
    config,
    borderWidth,
    pointRadius: ({ raw }) => (few || raw?.alone || raw?.point?.provisional ? 3 : 0),
    pointHoverRadius: 5,
    pointBorderWidth: 1.5,
    pointBackgroundColor: ({ raw }) => (raw?.point?.provisional ? themed("card") : plain.borderColor),
  };
}

function dashedLine(plot, config, name) {
  const radius = ({ raw }) => (raw?.alone ? 6 : 0);
  const style = { borderDash: [5, 4], borderWidth: 1.25, pointStyle: "line" };
  return {
    ...line(plot, config, (point) => point[name]),
    ...style,
    pointRadius: radius,
    pointHoverRadius: radius,
  };
}

function band(plot, config, name) {
  const style = { borderWidth: 0, pointStyle: false, order: 1 };
  const [low, high] = [0, 1].map((end) => line(plot, config, (point) => point[`${name}_ci`]?.[end]));
  return [
    { ...low, ...style },
    { ...high, ...style, fill: "-1", backgroundColor: faded(high.borderColor, 0.16) },
  ];
}

/** A band needs two windows in a row. One that stands alone, as an eval run does, gets a bar. */
function loneIntervals(name) {
  function beforeDatasetsDraw({ ctx, data, scales: { x, y } }) {
    for (const dataset of data.datasets.filter((each) => each.fill)) {
      for (const at of dataset.data.filter((each) => each.alone && each.y != null)) {
        const ends = at.point[`${name}_ci`].map((end) => [
          x.getPixelForValue(at.x),
          y.getPixelForValue(Math.min(end, y.max)),
        ]);
        stroke(ctx, { strokeStyle: faded(dataset.borderColor, 0.25), lineWidth: 8 }, ...ends);
      }
    }
  }
  return { id: "loneIntervals", beforeDatasetsDraw };
}

/** From when each change began to when its alert ended. Alerts that began together share a mark. */
function alertMarks(alerts, { min, max }) {
  const began = (alert) => Math.min(Math.max(Date.parse(alert.started_at), min), max);
  const ended = (alert) => (alert.resolved_at ? Date.parse(alert.resolved_at) : max);
  const clusters = [];
  for (const alert of [...alerts].sort((a, b) => began(a) - began(b))) {
    const last = clusters.at(-1);
    if (last && began(alert) - began(last[0]) < (max - min) / 50) last.push(alert);
    else clusters.push([alert]);
  }
  return clusters.map((cluster) => ({
    x: began(cluster[0]),
    until: Math.max(began(cluster[0]), ...cluster.map(ended)),
    label: cluster.length > 1 ? `${cluster.length} alerts` : `Alert: ${cluster[0].title}`,
    colour: themed("bad"),
  }));
}

/** Ticks stand under the middles of windows, where the points are. */
function timeAxis({ points, by }, zone) {
  const starts = new Map(points.map((point) => [middle(point), point.start]));
  const middles = [...starts.keys()].sort((a, b) => a - b);
  const min = Date.parse(starts.get(middles[0]));
  const max = Date.parse(points.find((point) => middle(point) === middles.at(-1)).end);
  const afterBuildTicks = (scale) => {
    const gap = ((max - min) * (by === "hour" ? 130 : 80)) / scale.chart.width;
    scale.ticks = [];
    for (const value of middles) {
      if (!scale.ticks.length || value - scale.ticks.at(-1).value >= gap) scale.ticks.push({ value });
    }
  };
  const label = (value) => when(starts.get(value), by, zone);
  return axis(label, { min, max, grid: false, afterBuildTicks, ticks: { autoSkip: false } });
}
