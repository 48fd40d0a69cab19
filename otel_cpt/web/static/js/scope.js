// What the URL selects, as the views need it.

import { addressOf, filters } from "./address.js";
import { themed } from "./charts.js";
import { available, file } from "./source.js";
import { swatch } from "./widgets.js";

const COLOURS = 6;

export function scopeOf(catalogue) {
  const asked = filters();
  const stratum = stratumOf(catalogue.strata, asked);
  const configs = stratum.configs.map((each) => each.config);
  const featured = lastActive(stratum.configs);
  const period = file ? {} : { since: asked.since, until: asked.until, timezone: asked.timezone };
  const labels = { task_type: stratum.task_type, environment: stratum.environment ?? "" };
  // In a file, only some configs have views of their own.
  const offered = configs.filter((config) => available("savings", { ...labels, config }));
  const colourOf = (config) =>
    themed(featured.includes(config) ? `series-${featured.indexOf(config)}` : "other");
  return {
    asked,
    catalogue,
    stratum,
    configs,
    featured,
    offered,
    /** The config that a view takes when the URL names none. */
    newest: (other) => (file ? offered : featured).findLast((config) => config !== other),
    period,
    config: configs.length > 1 ? asked.config : undefined,
    params: { ...labels, ...period },
    zone: file?.timezone ?? asked.timezone ?? "UTC",
    colourOf,
    named: (config) => swatch(colourOf(config), config),
    /** The address of a view, or null where a file lacks the answer `name` that it needs. */
    to: (view, values, name = view) =>
      available(name, { ...labels, ...values })
        ? addressOf(view, { ...labels, config: null, ...values })
        : null,
  };
}

/** The busiest of those that match. A name that matches none is an error: others' figures would mislead. */
function stratumOf(strata, asked) {
  const attempts = (stratum) => stratum.configs.reduce((sum, each) => sum + each.attempts, 0);
  const matches = (stratum) =>
    ["task_type", "environment"].every((name) => [undefined, stratum[name] ?? ""].includes(asked[name]));
  const [found] = strata.filter(matches).sort((a, b) => attempts(b) - attempts(a));
  if (!found) throw new Error("There are no attempts of the task type and environment in this address.");
  if (asked.config != null && !found.configs.some((each) => each.config === asked.config)) {
    throw new Error(`The task type ${found.task_type} has no config ${asked.config}.`);
  }
  return found;
}

/** The configs that get a colour, in order of first appearance so that each keeps its own. */
function lastActive(configs) {
  const latest = [...configs].sort((a, b) => new Date(b.last_at) - new Date(a.last_at)).slice(0, COLOURS);
  return configs.filter((each) => latest.includes(each)).map((each) => each.config);
}
