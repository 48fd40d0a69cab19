// One attempt: its calls down to tokens × rate, and how its context grew.

import { addressOf } from "../address.js";
import { axis, chart, legend, themed } from "../charts.js";
import { awaiting, el, printable } from "../dom.js";
import { UNKNOWN, atLeast, compact, counted, dollars, roundDollars, spaced, when, whole } from "../format.js";
import { ask, available } from "../source.js";
import { badge, card, cautions, link, shortened, stats, swatch, table } from "../widgets.js";

const INPUT_COLOURS = { cache_read: "series-1", cache_write: "series-2", fresh_input: "series-0" };

/** For an attempt's id or its trace's. */
export function attemptAddress(id) {
  return available("attempt", { id }) ? addressOf("attempt", { id }) : null;
}

export function outcomeBadge(outcome) {
  return badge(outcome, { pass: "good", fail: "bad" }[outcome]);
}

export function attemptView(scope) {
  return awaiting([ask("attempt", { id: scope.asked.id })], (attempt) => {
    const turns = attempt.calls.filter((call) => call.role === "agent" && call.processed_input);
    return [
      attemptCard(scope, attempt),
      turns.length > 0 && growthCard(turns),
      attempt.tools.length > 0 && toolsCard(attempt.tools),
      callsCard(attempt),
    ];
  });
}

function attemptCard(scope, attempt) {
  const { task_type, environment, task_id: task } = attempt;
  const facts = [
    `Task type ${task_type}`,
    environment && `environment ${environment}`,
    attempt.run_id && `run ${attempt.run_id}`,
    attempt.repeat && `repeat ${attempt.repeat}`,
    attempt.trace_id && `trace ${attempt.trace_id}`,
  ];
  const figures = [
    ["Cost", atLeast(attempt.agent_cost, !attempt.costed), !attempt.costed && "uncosted, so not in CPT"],
    [
      "Judge spend",
      dollars(attempt.judge_cost || null),
      attempt.graded_by && `graded by ${attempt.graded_by}`,
    ],
    ["Config", attempt.config],
    ["Try", whole(attempt.attempt), attempt.retry_reason],
    ["Model calls", whole(attempt.model_calls || null), "by the agent"],
  ];
  const siblings = scope.to("attempts", { task_type, environment: environment ?? "", task });
  const others = attempt.others_in_trace.map((id, index) => [
    " · ",
    link(`another in this trace (${index + 1})`, attemptAddress(id)),
  ]);
  return card(
    [task, " ", outcomeBadge(attempt.outcome)],
    { about: facts.filter(Boolean).join(" · ") },
    stats(figures, "large"),
    el(
      "p.muted.small",
      `Started ${when(attempt.started_at, "minute", scope.zone)} ${scope.zone}`,
      siblings && [" · ", link("all attempts at this task", siblings)],
      others,
    ),
  );
}

function growthCard(turns) {
  const tokens = (call, name) => call.charges.find((charge) => charge.token_class === name)?.tokens ?? 0;
  const datasets = Object.entries(INPUT_COLOURS).map(([name, colour]) => ({
    label: spaced(name),
    data: turns.map((call) => tokens(call, name)),
    backgroundColor: themed(colour),
    maxBarThickness: 56,
  }));
  const x = axis((index) => turns[index].number, {
    type: "category",
    title: "Call",
    stacked: true,
    grid: false,
    ticks: { maxTicksLimit: 30 },
  });
  const callbacks = {
    title: ([{ dataIndex }]) => `Call ${turns[dataIndex].number}: ${dollars(turns[dataIndex].cost)}`,
    footer: ([{ dataIndex }]) => printable(growthOf(turns[dataIndex]) ?? ""),
  };
  return card(
    "How the context grew",
    {
      about:
        "The input of each of the agent's calls. Whatever enters the context is paid for again by every later call.",
    },
    chart("Input tokens of each call. The same figures are in the table of calls.", "normal", {
      type: "bar",
      data: { labels: turns.map((call) => call.number), datasets },
      options: {
        scales: { x, y: axis(compact, { title: "Input tokens", stacked: true, ticks: { precision: 0 } }) },
        interaction: { mode: "index", intersect: false },
        plugins: { tooltip: { callbacks } },
      },
    }),
    legend(datasets.map((dataset) => swatch(dataset.backgroundColor, dataset.label))),
  );
}

function growthOf(call) {
  return call.added_input
    ? `+${whole(call.added_input)}${call.after_tool ? ` after ${call.after_tool}` : " new"}`
    : null;
}

function toolsCard(tools) {
  const columns = [
    ["Tool", (tool) => tool.tool],
    ["Results", (tool) => whole(tool.results)],
    ["Tokens returned", (tool) => whole(tool.output_tokens)],
    ["Tokens read again", (tool) => whole(tool.reread_tokens)],
    ["Cost of reading", (tool) => dollars(tool.cost)],
  ];
  const about = "Estimated from the growth of input between calls.";
  return card(
    "Whose output was read again",
    { about },
    shortened(tools, 5, (some) => table("Tool output", columns, some)),
  );
}

function callsCard({ calls, calls_left_out: leftOut }) {
  const detail = (...parts) => el("div.muted.small", parts.filter(Boolean).join(" · "));
  const what = (call) => [
    `${call.number}. ${call.kind === "model" ? (call.model ?? "unnamed model") : `${call.kind} cost`} `,
    call.failed && badge("failed", "bad"),
    detail(
      call.role !== "agent" && call.role,
      call.stage,
      call.agent,
      call.tool,
      call.requests > 1 && counted(call.requests, "request"),
    ),
  ];
  const columns = [
    ["Call", what],
    ["Cost", (call) => [dollars(call.cost), detail(costRemark(call))]],
    ["Input", (call) => [whole(call.processed_input), detail(growthOf(call))]],
    ["Tokens × rate per million", charges],
  ];
  const body = calls.length
    ? shortened(calls, 100, (some) => table("Calls", columns, some))
    : el("p.muted", "None were recorded.");
  const rest = leftOut
    ? [{ message: `${counted(leftOut, "later call")} not shown; \`otel-cpt explain --attempt\` lists all` }]
    : [];
  return card("Call by call", {}, body, cautions(rest));
}

function charges(call) {
  const priced = ({ cost, usd_per_million: rate }) =>
    cost == null ? "" : ` × ${roundDollars(rate)} = ${dollars(cost)}`;
  const lines = call.charges.map(
    (charge) => `${whole(charge.tokens)} ${spaced(charge.token_class)}${priced(charge)}`,
  );
  if (call.fees) lines.push(`fees ${dollars(call.fees)}`);
  return lines.length ? lines.map((text) => el("div.small", text)) : UNKNOWN;
}

function costRemark(call) {
  if (call.cost == null) return call.has_usage ? "unpriced" : "no usage";
  if (call.assumptions) return `assumed: ${spaced(call.assumptions)}`;
  return call.cost_source === "reported" && "as reported";
}
