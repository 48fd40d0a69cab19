// Configs by cost and success, and those that no other beats on both.

import { axis, chart, faded, labeller, legend, lineKey, stroke, themed } from "../charts.js";
import { awaiting, printable } from "../dom.js";
import { UNKNOWN, between, dollars, percent, roundDollars, whole } from "../format.js";
import { ask } from "../source.js";
import { badge, card, link, shortened, table } from "../widgets.js";
import { nothingInPeriod } from "./overview.js";

export function frontierView(scope) {
  return awaiting([ask("frontier", scope.params)], ({ configs }) => {
    if (!configs.length) return nothingInPeriod();
    const placed = configs.filter((point) => point.cpt != null);
    const uneven = new Set(configs.map((point) => point.tasks)).size > 1;
    const about =
      uneven &&
      "The configs ran different numbers of tasks; each is shown over its own. A comparison pairs them.";
    return [
      placed.length > 0 &&
        card(
          "Success rate against cost",
          {
            about:
              "Up and to the left is better. A config is on the frontier when no other is both cheaper and more successful.",
          },
          frontierChart(scope, placed),
          legend(
            lineKey("dashed", "The frontier"),
            lineKey("solid", "95% intervals"),
            "Hollow points are beaten by another config.",
          ),
        ),
      card(
        "Configs, cheapest first",
        { about },
        shortened(configs, 25, (some) => frontierTable(scope, some)),
      ),
    ];
  });
}

function frontierChart(scope, points) {
  const at = (point) => ({ x: point.cpt, y: point.success_rate, point });
  const colours = points.map((point) => scope.colourOf(point.config));
  const fills = points.map((point, index) => (point.on_frontier ? colours[index] : themed("card")));
  const dots = {
    data: points.map(at),
    borderColor: colours,
    backgroundColor: fills,
    borderWidth: 2,
    pointRadius: 7,
    pointHoverRadius: 9,
    clip: 12,
  };
  const front = points.filter((point) => point.on_frontier).map(at);
  const edge = {
    type: "line",
    data: front,
    borderColor: themed("other"),
    borderDash: [5, 4],
    borderWidth: 1.5,
    pointStyle: false,
  };
  const [costs, rates] = ["cpt", "success_rate"].map((name) =>
    points.flatMap((point) => point[`${name}_ci`] ?? point[name]),
  );
  const x = axis(roundDollars, {
    title: "Cost per solved task",
    min: 0,
    suggestedMax: Math.max(...costs) * 1.1,
    ticks: { maxTicksLimit: 8 },
  });
  const y = axis((share) => `${+(share * 100).toFixed(1)}%`, {
    title: "Success rate",
    suggestedMin: Math.max(0, Math.min(...rates) - 0.05),
    suggestedMax: Math.min(1, Math.max(...rates) + 0.05),
    beginAtZero: Math.min(...rates) < 0.1,
  });
  const label = ({ raw: { point } }) =>
    `${printable(point.config)}: ${dollars(point.cpt)}, ${percent(point.success_rate)}`;
  return chart(
    "Success rate against cost per solved task. The same figures are in the table below.",
    "tall",
    {
      type: "scatter",
      data: { datasets: [dots, edge] },
      options: {
        scales: { x, y },
        plugins: { tooltip: { filter: (item) => item.datasetIndex === 0, callbacks: { label } } },
      },
      plugins: [intervalsAndNames(points, colours)],
    },
  );
}

function intervalsAndNames(points, colours) {
  function beforeDatasetsDraw({ ctx, scales }) {
    const pixel = (cpt, rate) => [scales.x.getPixelForValue(cpt), scales.y.getPixelForValue(rate)];
    points.forEach((point, index) => {
      const style = { strokeStyle: faded(colours[index], 0.6) };
      if (point.cpt_ci) stroke(ctx, style, ...point.cpt_ci.map((cpt) => pixel(cpt, point.success_rate)));
      stroke(ctx, style, ...point.success_rate_ci.map((rate) => pixel(point.cpt, rate)));
    });
  }
  function afterDatasetsDraw(drawn) {
    const dots = drawn.getDatasetMeta(0).data.map(({ x, y }, index) => ({ x, y, point: points[index] }));
    const labels = labeller(drawn.ctx, drawn.chartArea, dots);
    // Where there is no room for every name, those on the frontier come first.
    for (const { x, y, point } of dots.sort((a, b) => b.point.on_frontier - a.point.on_frontier)) {
      labels(point.config, themed("text"), x, y > 22 ? [y - 15, y + 16] : [y + 16]);
    }
  }
  return { id: "intervalsAndNames", beforeDatasetsDraw, afterDatasetsDraw };
}

function frontierTable(scope, points) {
  const standing = (point) => {
    if (point.on_frontier) return badge("on the frontier", "good");
    return point.dominated_by == null ? "no CPT" : `beaten by ${point.dominated_by}`;
  };
  const comparison = (point) => {
    const nextCheaper = points.slice(0, points.indexOf(point)).findLast((other) => other.on_frontier);
    const baseline = point.dominated_by ?? nextCheaper?.config;
    const address = baseline != null && scope.to("compare", { baseline, candidate: point.config });
    return address ? link(`with ${baseline}`, address) : UNKNOWN;
  };
  const columns = [
    ["Config", (point) => scope.named(point.config)],
    ["Standing", standing],
    ["Compare", comparison],
    ["CPT", (point) => dollars(point.cpt)],
    ["95% interval", (point) => between(point.cpt_ci, dollars)],
    ["Success", (point) => percent(point.success_rate)],
    ["95% interval", (point) => between(point.success_rate_ci, percent)],
    ["Tasks", (point) => whole(point.tasks)],
  ];
  return table("Configs", columns, points, 3);
}
