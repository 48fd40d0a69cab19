// The parts that every view is made of.

import { el, fill } from "./dom.js";
import { whole } from "./format.js";

export function card(title, { about, controls }, ...contents) {
  const heading = el("div", el("h2", title), about && el("p.muted.small", about));
  return el("section.card", el("div.spread", heading, controls && el("div.controls", controls)), contents);
}

export function notice(title, ...text) {
  return card(title, {}, el("p.muted", text));
}

/** `figures` are [name, value, detail]; a false one is skipped. */
export function stats(figures, size = "normal") {
  const entry = ([name, value, detail]) =>
    el("div", el("dt", name), el("dd", value, detail && el("small", detail)));
  return el(`dl.stats.${size}`, figures.filter(Boolean).map(entry));
}

/** `columns` are [heading, row => cell]. The first `textColumns` are left-aligned. */
export function table(label, columns, rows, textColumns = 1) {
  const kind = (index) => (index < textColumns ? ".text" : "");
  const headings = columns.map(([heading], index) => el(`th${kind(index)}`, { scope: "col" }, heading));
  const line = (row) =>
    el(
      "tr",
      columns.map(([, cell], index) =>
        el(`${index ? "td" : "th"}${kind(index)}`, { scope: !index && "row" }, cell(row)),
      ),
    );
  const grid = el("table", el("thead", el("tr", headings)), el("tbody", rows.map(line)));
  return el("div.scroll", { role: "region", "aria-label": label, tabindex: 0 }, grid);
}

/** Draws the first `most` items, with a button for the rest. */
export function shortened(items, most, draw) {
  const holder = el("div.stack", { tabindex: -1 });
  const showAll = () => fill(holder, draw(items)).focus({ preventScroll: true });
  const button = items.length > most && el("button", { onclick: showAll }, `Show all ${whole(items.length)}`);
  return fill(holder, draw(items.slice(0, most)), button);
}

/** Built when first opened. */
export function disclosure(label, draw) {
  const details = el("details", el("summary", label));
  details.addEventListener("toggle", () => details.append(draw()), { once: true });
  return details;
}

/** `options` are [value, text]. The id lets the focus come back after a redraw. */
export function choice(id, label, options, current, onChoose) {
  const items = options.map(([value, text]) => el("option", { selected: value === current }, text));
  const onchange = (event) => onChoose(options[event.target.selectedIndex][0]);
  return el("label", label, el("select", { id, onchange }, items));
}

export function badge(text, tone = "muted") {
  return el(`span.badge.${tone}`, text);
}

export function swatch(colour, text) {
  return el("span", el("span.dot", { style: { background: colour } }), text);
}

export function link(text, href) {
  return href ? el("a", { href }, text) : text;
}

export function cautions(warnings) {
  const item = (warning) => el(warning.doctor ? "li.weakened" : "li", withCode(warning.message));
  return warnings.length > 0 && el("ul.notes", warnings.map(item));
}

/** Sentences written for the terminal put commands between backticks. */
export function withCode(text) {
  const parts = text.split("`");
  return parts.length % 2 ? parts.map((part, index) => (index % 2 ? el("code", part) : part)) : text;
}
