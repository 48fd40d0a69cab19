// The filters above every view.

import { addressOf, change } from "./address.js";
import { el } from "./dom.js";
import { file } from "./source.js";
import { choice } from "./widgets.js";

const PERIODS = [
  [undefined, "All time"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
  ["90d", "Last 90 days"],
];
const BETWEEN_DATES = "dates";

export function filterControls(scope, view, refresh) {
  return el(
    "div.controls",
    { role: "group", "aria-label": "Filters" },
    stratumChoice(scope, view),
    scope.configs.length > 1 && view.controls?.(scope),
    !file && [
      periodControls(scope),
      zoneChoice(scope),
      el("button", { id: "refresh", onclick: refresh }, "Refresh"),
    ],
  );
}

export function stratumName({ task_type, environment }) {
  return environment ? `${task_type} (${environment})` : task_type;
}

export function periodName({ period }) {
  const { since, until } = file ?? period;
  const preset = until == null && PERIODS.find(([value]) => value === (since ?? undefined));
  return preset ? preset[1].toLowerCase() : "in the period";
}

function stratumChoice({ catalogue, stratum }, view) {
  const options = catalogue.strata.map((each) => [each, stratumName(each)]);
  const open = ({ task_type, environment }) => {
    location.hash = addressOf(view.name, { task_type, environment: environment ?? "", config: null });
  };
  return options.length > 1 && choice("stratum", "Task type", options, stratum, open);
}

export function configChoice({ offered, config }) {
  const options = [[undefined, "All configs"], ...offered.map((name) => [name, name])];
  return choice("config", "Config", options, config, (name) => change({ config: name }));
}

function periodControls({ period: { since, until }, stratum }) {
  const preset = until == null && PERIODS.some(([value]) => value === since);
  const firstDay = (stratum.configs[0].first_at ?? new Date().toISOString()).slice(0, 10);
  const choose = (value) => change({ since: value === BETWEEN_DATES ? firstDay : value, until: null });
  const options = [...PERIODS, [BETWEEN_DATES, "Between dates"]];
  return [
    choice("period", "Period", options, preset ? since : BETWEEN_DATES, choose),
    !preset && [timeInput("since", "From", since), timeInput("until", "Before", until)],
  ];
}

/** Text, not a date picker, because the API also takes times and ages, as the commands do. */
function timeInput(name, label, value) {
  const onchange = (event) => change({ [name]: event.target.value.trim() || null });
  return el(
    "label",
    label,
    el("input", { id: name, type: "search", size: 12, placeholder: "YYYY-MM-DD", value, onchange }),
  );
}

function zoneChoice({ zone }) {
  const zones = [...new Set(["UTC", Intl.DateTimeFormat().resolvedOptions().timeZone, zone])];
  const options = zones.map((name) => [name, name]);
  return (
    zones.length > 1 && choice("timezone", "Time zone", options, zone, (timezone) => change({ timezone }))
  );
}
