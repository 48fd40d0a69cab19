// What makes up one config's CPT, and the changes that would save most.

import { change } from "../address.js";
import { awaiting, el } from "../dom.js";
import { atLeast, counted, dollars, percent } from "../format.js";
import { ask } from "../source.js";
import { card, choice, stats } from "../widgets.js";
import { nothingInPeriod } from "./overview.js";

function examined({ config, newest }) {
  return config ?? newest();
}

export function savingsControls(scope) {
  const options = scope.offered.map((name) => [name, name]);
  return choice("config", "Config", options, examined(scope), (config) => change({ config }));
}

export function savingsView(scope) {
  return awaiting([ask("savings", { ...scope.params, config: examined(scope) })], ({ groups: [group] }) =>
    group ? [anatomyCard(scope, group), savingsCard(group)] : nothingInPeriod(),
  );
}

function anatomyCard(scope, { config, cpt, uncosted, failures, retries, floor }) {
  const portion = (name, { cost, share, attempts }) => [
    name,
    atLeast(cost, uncosted),
    `${counted(attempts, "attempt")}${share == null ? "" : `, ${percent(share)} of agent spend`}`,
  ];
  const figures = [
    [
      "Cost per solved task",
      dollars(cpt),
      uncosted > 0 && `without ${counted(uncosted, "uncosted attempt")}`,
    ],
    floor && [
      "Its dearest stage alone",
      dollars(floor.per_solved_task),
      `${floor.stage}, ${percent(floor.share)}`,
    ],
    portion("Spent on failures", failures),
    portion("Spent on retries", retries),
  ];
  return card(scope.named(config), {}, stats(figures, "large"));
}

function savingsCard({ savings }) {
  const entry = ({ action, per_solved_task: amount, assumes }) =>
    el(
      "li",
      el(
        "div.spread",
        el("h3", action),
        el("p", el("strong.lead.good", `about ${dollars(amount)}`), " per solved task"),
      ),
      el("p.muted", `An estimate, assuming that ${assumes}.`),
    );
  const body = savings.length
    ? el("ul.entries", savings.map(entry))
    : el("p.muted", "None stands out. Finding them takes passes, and token counts for each call.");
  return card("The largest savings", { about: "They overlap, so they do not add up." }, body);
}
