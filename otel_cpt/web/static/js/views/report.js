// In a file: the tables and sentences that `otel-cpt report` prints.

import { el } from "../dom.js";
import { UNKNOWN } from "../format.js";
import { file } from "../source.js";
import { table, withCode } from "../widgets.js";

const BLOCKS = {
  heading: ({ text }) => el("h2", text),
  text: ({ text }) => el("p", withCode(text)),
  bullets: ({ items }) =>
    items.length > 0 &&
    el(
      "ul.muted",
      items.map((item) => el("li", withCode(item))),
    ),
  table: ({ headers, rows }) =>
    rows.length > 0 &&
    table(
      headers.join(", "),
      headers.map((header, index) => [header, (row) => row[index] ?? UNKNOWN]),
      rows,
    ),
};

export function reportView() {
  const sections = [];
  for (const block of file.report) {
    if (block.kind === "heading" || !sections.length) sections.push([]);
    sections.at(-1).push(BLOCKS[block.kind](block));
  }
  return sections.map((blocks) => el("section.card", blocks));
}
