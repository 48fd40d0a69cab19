// Before any attempt has arrived.

import { awaiting, el } from "../dom.js";
import { ask, file } from "../source.js";
import { withCode } from "../widgets.js";
import { doctorCard } from "./findings.js";

export function welcomeView() {
  const endpoint = file ? "" : JSON.stringify(location.origin + location.pathname.replace(/\/$/, ""));
  const lines = [
    `import otel_cpt; otel_cpt.setup(${endpoint})`,
    'with otel_cpt.task("ticket-1", type="support") as t:',
    "    t.verify(True)  # Run your agent here. Did it solve the task?",
  ];
  const steps = el(
    "section.card.welcome",
    el("h1", "No attempts yet"),
    el(
      "p.muted",
      "Three lines of Python send the first one. Instrumented model calls made inside the task become its cost.",
    ),
    el("pre", { tabindex: 0 }, lines.join("\n")),
    el(
      "p.muted",
      withCode(
        "From any other language, export OTLP here and set `cpt.task.id` and `cpt.outcome` on a span.",
      ),
    ),
    el(
      "p.muted",
      withCode(
        "`otel-cpt import FILE` reads eval logs and tables, and `otel-cpt demo` shows this page with simulated data.",
      ),
    ),
    !file && el("p", { role: "status" }, "Listening. This page changes when an attempt arrives."),
  );
  return [steps, awaiting([ask("doctor")], (found) => found.model_calls > 0 && doctorCard(found))];
}
