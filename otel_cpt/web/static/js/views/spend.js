// Spend by stage, model and the other labels of `otel-cpt explain`.

import { awaiting, el } from "../dom.js";
import { atLeast, counted, percent, spaced, whole } from "../format.js";
import { ask } from "../source.js";
import { card, cautions, shortened, stats, table } from "../widgets.js";
import { nothingInPeriod } from "./overview.js";

const SPEND_LABELS = {
  stage: "Stage",
  model: "Model",
  token_class: "Token class",
  kind: "Kind of cost",
  agent: "Agent",
  tool: "Tool",
};

export function spendView(scope) {
  return awaiting([ask("spend", { ...scope.params, config: scope.config })], (spend) => {
    if (!spend.tables.stage.length) return nothingInPeriod();
    const labelled = Object.keys(SPEND_LABELS).filter((label) =>
      spend.tables[label].some((row) => row[label] != null),
    );
    return [
      totalCard(spend),
      el(
        "div.columns.halves",
        labelled.map((label) => breakdownCard(label, spend.tables[label])),
      ),
    ];
  });
}

function unknownCalls(part) {
  return part.unpriced_calls + part.calls_without_usage;
}

function totalCard(spend) {
  const [dearest] = spend.tables.stage;
  const figures = [
    ["Known spend", atLeast(spend.total, unknownCalls(spend)), "agent, judge and simulator"],
    ["Model calls", whole(spend.calls || null)],
    dearest.stage != null && ["Dearest stage", dearest.stage, `${percent(dearest.share)} of spend`],
  ];
  const gaps = [
    spend.unpriced_calls && `${counted(spend.unpriced_calls, "call")} unpriced and not in spend`,
    spend.calls_without_usage &&
      `${counted(spend.calls_without_usage, "call")} without usage and not in spend`,
  ];
  return el(
    "section.card",
    stats(figures, "large"),
    cautions(gaps.filter(Boolean).map((message) => ({ message, doctor: true }))),
  );
}

function breakdownCard(label, rows) {
  const name = (value) =>
    value == null ? el("span.muted", "(none)") : label === "token_class" ? spaced(value) : value;
  const bar = ({ share }) =>
    el("span.track", share > 0 && el("span.bar", { style: { width: `${share * 100}%` } }));
  const columns = [
    [SPEND_LABELS[label], (row) => name(row[label])],
    ["", bar],
    ["Share", (row) => percent(row.share)],
    ["Spend", (row) => atLeast(row.cost, unknownCalls(row))],
  ];
  const title = `By ${SPEND_LABELS[label].toLowerCase()}`;
  return card(
    title,
    {},
    shortened(rows, 8, (some) => table(title, columns, some)),
  );
}
