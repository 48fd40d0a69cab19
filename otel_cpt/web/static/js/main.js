// Draws the view that the URL names, again whenever the URL or the colour scheme changes.

import { addressOf, filters } from "./address.js";
import { resetCharts } from "./charts.js";
import { configChoice, filterControls, stratumName } from "./controls.js";
import { el, failure, fill } from "./dom.js";
import { when } from "./format.js";
import { scopeOf } from "./scope.js";
import { ask, file, forgetAnswers } from "./source.js";
import { attemptView } from "./views/attempt.js";
import { attemptsView } from "./views/attempts.js";
import { compareView, sideControls } from "./views/compare.js";
import { frontierView } from "./views/frontier.js";
import { overviewView } from "./views/overview.js";
import { reportView } from "./views/report.js";
import { savingsControls, savingsView } from "./views/savings.js";
import { spendView } from "./views/spend.js";
import { welcomeView } from "./views/welcome.js";
import { withCode } from "./widgets.js";

const VIEWS = [
  {
    name: "overview",
    tab: "Overview",
    title: "Cost per solved task",
    draw: overviewView,
    controls: configChoice,
  },
  { name: "frontier", tab: "Frontier", title: "The frontier of configs", draw: frontierView },
  {
    name: "compare",
    tab: "Compare",
    title: "Compare two configs",
    draw: compareView,
    controls: sideControls,
  },
  { name: "spend", tab: "Spend", title: "Where the money went", draw: spendView, controls: configChoice },
  { name: "savings", tab: "Savings", title: "What to change", draw: savingsView, controls: savingsControls },
  {
    name: "attempts",
    tab: "Attempts",
    title: "The cost of attempts",
    draw: attemptsView,
    controls: configChoice,
  },
  { name: "attempt", under: "attempts", title: "One attempt", draw: attemptView, unfiltered: true },
  ...(file
    ? [{ name: "report", tab: "Report", title: "The full report", draw: reportView, unfiltered: true }]
    : []),
];
const LISTENING_MS = 3000;

const main = document.querySelector("main");
let shownView,
  listening,
  draws = 0;

async function redraw() {
  const turn = ++draws;
  const view = VIEWS.find((each) => each.name === filters().view) ?? VIEWS[0];
  clearTimeout(listening);
  try {
    const catalogue = await ask("catalogue");
    if (turn !== draws) return;
    resetCharts();
    fill(document.querySelector("footer"), provenance(catalogue));
    if (catalogue.strata.length) present(view, scopeOf(catalogue));
    else welcome();
  } catch (error) {
    fill(
      main,
      failure(error),
      el("p", el("a", { href: "#", onclick: refresh }, "Start again from the overview")),
    );
  }
}

function refresh() {
  forgetAnswers();
  redraw();
}

function present(view, scope) {
  const focused = document.activeElement.id;
  const heading = el("div", el("h1", view.title), !view.unfiltered && el("p.muted", subtitle(scope)));
  // Holding the height keeps the scroll position while a view of the same kind loads.
  main.style.minHeight = view === shownView && scrollY ? `${scrollY + innerHeight}px` : "";
  document.title = `${view.tab ?? view.title} · ${stratumName(scope.stratum)} · otel-cpt`;
  fill(
    document.querySelector("nav"),
    VIEWS.filter((each) => each.tab).map((each) => tab(each, view)),
  );
  fill(
    main,
    el("div.spread", heading, !view.unfiltered && filterControls(scope, view, refresh)),
    view.draw(scope),
  );
  if (shownView && view !== shownView) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  } else if (focused) {
    refocus(focused);
  }
  shownView = view;
}

/** The control may be in a part that has yet to load. */
function refocus(id) {
  const control = document.getElementById(id);
  if (document.activeElement !== document.body) return;
  if (control) control.focus({ preventScroll: true });
  else if (main.querySelector("[aria-busy]")) requestAnimationFrame(() => refocus(id));
}

function tab(view, current) {
  const isCurrent = view.name === (current.under ?? current.name);
  return el(
    "a",
    { id: `tab-${view.name}`, href: addressOf(view.name), "aria-current": isCurrent && "page" },
    view.tab,
  );
}

function welcome() {
  fill(main, welcomeView(), file && reportView());
  fill(document.querySelector("footer"));
  if (!file) listen();
}

/** Redraws only once there are attempts, so that the lines can be selected and copied meanwhile. */
function listen() {
  listening = setTimeout(async () => {
    forgetAnswers();
    const catalogue = await ask("catalogue").catch(() => null);
    if (catalogue?.strata.length) redraw();
    else listen();
  }, LISTENING_MS);
}

function subtitle({ stratum, zone }) {
  const time = (instant) => when(instant, "minute", zone);
  const parts = [
    `Task type ${stratum.task_type}`,
    stratum.environment && `environment ${stratum.environment}`,
    file?.run && `run ${file.run}`,
    file?.since && `from ${time(file.since)}`,
    file?.until && `before ${time(file.until)}`,
    `times in ${zone}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

function provenance({ now, prices, interval }) {
  const repriced = prices.at ? `, at the rates of ${prices.at.slice(0, 10)}` : "";
  return [
    el(
      "p",
      `As of ${when(now, "minute", "UTC")} UTC. US dollars, priced with ${prices.version} of ${prices.date}${repriced}.`,
    ),
    el(
      "p",
      `Intervals are 95%: ${interval.method} for CPT, the delta method in charts over time, Wilson for rates.`,
    ),
    prices.repriced && el("p", "Alerts and doctor keep to the prices pinned in the store."),
    prices.stale && el("p", withCode(prices.stale)),
    file?.strata_left_out > 0 &&
      el("p", `${file.strata_left_out} smaller task types have no charts; they are under Report.`),
  ];
}

addEventListener("hashchange", redraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
redraw();
