// Which side is cheaper once wrong passes have to be cleaned up.

import { filters, record } from "../address.js";
import { axis, chart, legend, themed, verticalMarks } from "../charts.js";
import { el, fill } from "../dom.js";
import { counted, dollars, percent, roundDollars } from "../format.js";
import { breakEven, breakEvenLeakGap, riskAdjustedCpt } from "../risk.js";
import { file } from "../source.js";
import { card, notice, stats, withCode } from "../widgets.js";

const CLEANUP_TITLE = "When a wrong pass has a price";
const SLIDER_STEPS = 200;

export function cleanupCard(scope, group, names) {
  const sides = ["baseline", "candidate"].map((role) => sideOf(role, names[role], group[role]));
  if (sides.some((side) => side.cpt == null)) return notice(CLEANUP_TITLE, "This needs a CPT on both sides.");
  // Until a cost is chosen, the slider's range and its starting point follow the break-even.
  const state = {
    sides,
    chosen: numberIn(filters().cleanup_cost, 1e12) ?? file?.cleanup_cost,
    cost: 0,
    top: 0,
  };
  const slider = el("input", { id: "cleanup-cost", type: "range", min: 0 });
  const [amount, figures, plot] = [el("output"), el("div.stack", { "aria-live": "polite" }), el("div.stack")];

  function showCost() {
    fill(amount, roundDollars(state.cost));
    slider.setAttribute("aria-valuetext", roundDollars(state.cost));
    fill(figures, leaksKnown(sides) ? riskFigures(state) : leakMargin(state));
    Chart.getChart(plot.querySelector("canvas"))?.render();
  }
  function showLeaks() {
    state.top = sliderTop(state);
    state.cost = state.chosen ?? state.top / 5;
    Object.assign(slider, { max: state.top, step: state.top / SLIDER_STEPS, value: state.cost });
    Chart.getChart(plot.querySelector("canvas"))?.destroy();
    fill(
      plot,
      leaksKnown(sides) && [riskChart(scope, state), legend(sides.map((side) => scope.named(side.name)))],
    );
    showCost();
  }
  slider.oninput = () => {
    state.cost = state.chosen = slider.valueAsNumber;
    showCost();
  };
  slider.onchange = () => record({ cleanup_cost: state.cost });
  showLeaks();

  const about =
    "Some passes are wrong, and each costs something to clean up. Risk-adjusted CPT is CPT + leak rate × cleanup cost.";
  const cost = el("label.grow", el("span", "Cost of cleaning up one wrong pass: ", amount), slider);
  const controls = el(
    "div.controls",
    sides.map((side) => leakInput(side, showLeaks)),
    cost,
  );
  return card(CLEANUP_TITLE, { about }, controls, figures, plot);
}

function numberIn(text, most) {
  const number = text?.trim() ? Number(text) : NaN;
  return Number.isFinite(number) && number >= 0 && number <= most ? number : null;
}

/** A leak rate typed here, in percent, stands in for the one that came with the comparison. */
function sideOf(role, name, { cpt, leak: given }) {
  return stateLeak({ role, name, cpt, given }, filters()[`${role}_leak`]);
}

function stateLeak(side, text) {
  const typed = numberIn(text, 100);
  return Object.assign(side, { typed, leak: typed == null ? side.given?.rate : typed / 100 });
}

function leaksKnown(sides) {
  return sides.every((side) => side.leak != null);
}

function leakInput(side, onChange) {
  const oninput = (event) => {
    record({ [`${side.role}_leak`]: stateLeak(side, event.target.value).typed });
    onChange();
  };
  const placeholder = side.given ? percent(side.given.rate) : "unknown";
  const input = el("input", {
    id: `${side.role}-leak`,
    type: "number",
    min: 0,
    max: 100,
    step: "any",
    value: side.typed,
    placeholder,
    oninput,
  });
  return el("label", `Leak rate of ${side.name}, %`, input);
}

/** A round number that leaves room beyond the break-even, and holds the cost already chosen. */
function sliderTop({ sides, chosen }) {
  const even = leaksKnown(sides) && breakEven(...sides);
  const reach =
    Math.max(even > 0 ? 1.5 * even : 50 * Math.max(...sides.map((side) => side.cpt)), chosen ?? 0) || 1;
  const power = 10 ** Math.floor(Math.log10(reach));
  return [1, 2, 5, 10].map((step) => Number((step * power).toPrecision(1))).find((top) => top >= reach);
}

function leakMargin({ sides, cost }) {
  const [cheaper, dearer] = [...sides].sort((a, b) => a.cpt - b.cpt);
  const gap = breakEvenLeakGap(cheaper, dearer, cost);
  const points = (gap * 100).toLocaleString("en-US", { maximumSignificantDigits: 3 });
  const [winner, loser] = [cheaper, dearer].map((side) => el("strong", side.name));
  let sentence = [
    winner,
    ` stays cheaper unless its leak rate is over ${points} points above that of `,
    loser,
    ".",
  ];
  if (gap >= 1) sentence = [winner, " is cheaper whatever the leak rates are."];
  if (cheaper.cpt === dearer.cpt) sentence = "the side that leaks less is the cheaper.";
  return [
    el("p.lead", `At ${roundDollars(cost)} a cleanup, `, sentence),
    el(
      "p.muted",
      withCode("Type both leak rates to see the break-even, or measure them with `otel-cpt audit`."),
    ),
  ];
}

function riskFigures({ sides, cost }) {
  const even = breakEven(...sides);
  const adjusted = (side) => [
    ["Risk-adjusted CPT of ", side.name],
    dollars(riskAdjustedCpt(side, cost)),
    leakSource(side),
  ];
  return [
    el("p.lead", breakEvenSentence(sides, even)),
    stats([...sides.map(adjusted), even > 0 && ["Break-even cleanup cost", dollars(even)]], "large"),
  ];
}

function breakEvenSentence(sides, even) {
  const [safer, leakier] = [...sides]
    .sort((a, b) => a.leak - b.leak || a.cpt - b.cpt)
    .map((side) => el("strong", side.name));
  if (even > 0)
    return [
      "Above ",
      dollars(even),
      " a cleanup, ",
      safer,
      " is the cheaper choice; below that, ",
      leakier,
      " is.",
    ];
  if (even != null) return [safer, " costs no more and leaks less, so it wins at any cleanup cost."];
  if (sides[0].cpt === sides[1].cpt) return "The sides cost the same and leak alike.";
  return ["The sides leak alike, so ", safer, " is always cheaper."];
}

function leakSource({ leak, typed, given }) {
  if (typed != null || !given.audited) return `leak rate ${percent(leak)}, as stated`;
  return `leak rate ${percent(leak)} of ${counted(given.audited, "audit")}${given.trusted ? "" : ", not trusted"}`;
}

function riskChart(scope, state) {
  const even = breakEven(...state.sides);
  const datasets = state.sides.map((side, index) => ({
    data: [0, state.top].map((cost) => ({ x: cost, y: riskAdjustedCpt(side, cost) })),
    borderColor: scope.colourOf(side.name),
    borderDash: index && !scope.featured.includes(side.name) ? [6, 4] : [],
    borderWidth: 2.25,
    pointStyle: false,
  }));
  const marks = () => [
    ...(even > 0 ? [{ x: even, label: `Break-even ${dollars(even)}`, colour: themed("warn") }] : []),
    { x: state.cost, label: `Chosen ${roundDollars(state.cost)}`, colour: themed("muted") },
  ];
  const x = axis(roundDollars, {
    title: "Cost of cleaning up one wrong pass",
    min: 0,
    max: state.top,
    grid: false,
  });
  return chart(
    "Risk-adjusted CPT of both configs against the cleanup cost, as the text above describes.",
    "normal",
    {
      type: "line",
      data: { datasets },
      options: { events: [], scales: { x, y: axis(roundDollars, { title: "Risk-adjusted CPT" }) } },
      plugins: [verticalMarks(marks)],
    },
  );
}
