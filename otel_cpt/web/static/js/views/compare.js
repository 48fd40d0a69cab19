// Two configs side by side.

import { change } from "../address.js";
import { awaiting, el } from "../dom.js";
import {
  UNKNOWN,
  atLeast,
  between,
  counted,
  dollars,
  percent,
  percentagePoints,
  signed,
  whole,
} from "../format.js";
import { ask } from "../source.js";
import { card, cautions, choice, link, notice, stats, table, withCode } from "../widgets.js";
import { cleanupCard } from "./cleanup.js";

const MOVERS = 5;

export function compareView(scope) {
  if (scope.configs.length < 2) {
    return notice(
      "There is only one config",
      withCode("Set `cpt.config` to tell models, prompts or releases apart."),
    );
  }
  const names = sidesOf(scope);
  return awaiting([ask("compare", { ...scope.params, ...names })], ({ groups: [group], warnings }) => [
    el("div.columns.halves", verdictCard(group, names, warnings), sidesCard(scope, group, names)),
    cleanupCard(scope, group, names),
    group.movers.length > 0 && moversCard(scope, group.movers.slice(0, MOVERS), names),
  ]);
}

/** Unless the URL says, the newest config against the one before it. */
function sidesOf({ asked, newest }) {
  const candidate = asked.candidate ?? newest(asked.baseline);
  return { baseline: asked.baseline ?? newest(candidate), candidate };
}

export function sideControls(scope) {
  const { baseline, candidate } = sidesOf(scope);
  const options = [...new Set([...scope.offered, baseline, candidate])].map((config) => [config, config]);
  const choose = (sides) => change({ ...sides, baseline_leak: null, candidate_leak: null });
  // Choosing the other side's config swaps the two.
  const onBaseline = (name) =>
    choose({ baseline: name, candidate: name === candidate ? baseline : candidate });
  const onCandidate = (name) =>
    choose({ baseline: name === baseline ? candidate : baseline, candidate: name });
  return [
    choice("baseline", "Baseline", options, baseline, onBaseline),
    choice("candidate", "Candidate", options, candidate, onCandidate),
  ];
}

/** 1 or -1 where the interval leaves out zero, 0 where it holds it, and null where there is none. */
function direction(interval) {
  return interval && (interval[0] > 0 ? 1 : interval[1] < 0 ? -1 : 0);
}

function verdictCard(group, { baseline, candidate }, warnings) {
  const [cost, success] = [group.cpt_change_ci ?? group.cpt_difference_ci, group.success_difference_ci].map(
    direction,
  );
  const finding = (sign, figure) => {
    if (sign == null) return `too little data to compare ${figure}`;
    return sign ? `a ${sign > 0 ? "higher" : "lower"} ${figure}` : `no clear difference in ${figure}`;
  };
  const findings = `${finding(cost, "cost per solved task")} and ${finding(success, "success rate")}`;
  const toned = (text, better) => el(better ? `span.${better > 0 ? "good" : "bad"}` : "span", text);
  const moved = (name, key, show, better) => [
    name,
    toned(signed(show)(group[key]), better),
    between(group[`${key}_ci`], signed(show)),
  ];
  const leftOut = Object.entries(group.left_out)
    .filter(([, tasks]) => tasks.count)
    .map(([side, tasks]) => ({
      message: `${counted(tasks.count, "task")} left out, as only the ${side} ran them`,
    }));
  return card(
    "The difference",
    {
      about: `${group.paired ? `Paired on ${counted(group.shared_tasks, "task")}` : "Unpaired"}, with 95% intervals.`,
    },
    el("p.lead", "Against ", el("strong", baseline), ", ", el("strong", candidate), ` has ${findings}.`),
    stats(
      [
        moved("CPT", "cpt_change", percent, -cost),
        moved("CPT in dollars", "cpt_difference", dollars, -cost),
        moved("Success rate", "success_difference", percentagePoints, success),
      ],
      "large",
    ),
    cautions([...group.warnings, ...leftOut, ...warnings]),
  );
}

function sidesCard(scope, group, names) {
  const rows = [
    ["Cost per solved task", (side) => dollars(side.cpt)],
    ["Success rate", (side) => percent(side.success_rate)],
    ["Attempts", (side) => whole(side.attempts)],
    ["Agent spend", (side) => atLeast(side.agent_cost, side.uncosted)],
    ["Judge spend", (side) => dollars(side.judge_cost || null)],
    ["Cache hit rate", (side) => percent(side.setup.cache_hit_rate)],
    [
      "Models",
      (side) => (side.setup.models.length ? side.setup.models.map((model) => el("div", model)) : UNKNOWN),
    ],
  ];
  const column = (side) => [
    link(scope.named(names[side]), scope.to("attempts", { config: names[side] })),
    ([, cell]) => cell(group[side]),
  ];
  return el(
    "section.card",
    table("Both sides", [["Figure", ([name]) => name], column("baseline"), column("candidate")], rows),
  );
}

function moversCard(scope, movers, names) {
  const fared = (side) => [
    scope.named(names[side]),
    ({ [side]: task }) => [
      `${task.passed} of ${task.attempts} passed`,
      el("div.muted.small", `${dollars(task.attempt_cost_mean)} a try`),
    ],
  ];
  const columns = [
    ["Task", (task) => link(task.task_id, scope.to("attempts", { task: task.task_id }))],
    fared("baseline"),
    fared("candidate"),
    ["Effect on CPT", (task) => signed(dollars)(task.cpt_difference)],
  ];
  return card("The tasks that moved it most", {}, table("Tasks that moved most", columns, movers));
}
