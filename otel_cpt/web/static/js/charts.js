// Chart.js, dressed in the page's colours, with the few marks that it lacks.

import { el, printable } from "./dom.js";

export function themed(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

export function faded(colour, opacity) {
  return Chart.helpers.color(colour).alpha(opacity).rgbString();
}

/** Frees the charts of the last view, and takes up the colours now in force. */
export function resetCharts() {
  Object.values(Chart.instances).forEach((each) => each.destroy());
  const { defaults } = Chart;
  Object.assign(defaults, {
    animation: false,
    maintainAspectRatio: false,
    color: themed("muted"),
    locale: "en-US",
  });
  defaults.font.family = getComputedStyle(document.body).fontFamily;
  defaults.plugins.legend.display = false;
  Object.assign(defaults.plugins.tooltip, { padding: 10, boxPadding: 4, backgroundColor: "#161b26f2" });
}

/** A canvas says nothing to a screen reader, so `label` describes it and a table stands beside it. */
export function chart(label, size, config) {
  const canvas = el("canvas", { role: "img", "aria-label": label });
  const holder = el(`div.chart.${size}`, canvas);
  new Chart(canvas, config);
  return holder;
}

export function axis(show, { title, grid = true, ticks, ...more } = {}) {
  return {
    type: "linear",
    border: { display: false },
    grid: { display: grid, color: themed("grid"), drawTicks: false },
    title: { display: Boolean(title), text: title },
    ticks: { callback: show, maxTicksLimit: 6, maxRotation: 0, padding: 8, ...ticks },
    ...more,
  };
}

export function legend(...keys) {
  return el("div.legend", keys);
}

/** A legend's entry for a kind of line: solid, dashed or band. */
export function lineKey(kind, text) {
  return el("span", el(`span.key.${kind}`), text);
}

/** A plugin that draws a labelled line at each {x, label, colour} of `marks()`, shaded up to any `until`. */
export function verticalMarks(marks) {
  function afterDatasetsDraw({ ctx, chartArea: area, scales }) {
    const labels = labeller(ctx, area);
    for (const mark of marks()) {
      const x = scales.x.getPixelForValue(mark.x);
      if (!(x >= area.left - 1 && x <= area.right + 1)) continue;
      if (mark.until)
        shade(ctx, mark.colour, area, x, Math.min(scales.x.getPixelForValue(mark.until), area.right));
      stroke(ctx, { strokeStyle: mark.colour, dashes: [3, 3] }, [x, area.top], [x, area.bottom]);
      labels(mark.label, mark.colour, x, [area.top + 8, area.top + 26]);
    }
  }
  return { id: "verticalMarks", afterDatasetsDraw };
}

function shade(ctx, colour, area, left, right) {
  ctx.save();
  ctx.fillStyle = faded(colour, 0.06);
  ctx.fillRect(left, area.top, right - left, area.height);
  ctx.restore();
}

/** `style` is that of a canvas, with any `dashes`. */
export function stroke(ctx, { dashes = [], ...style }, from, to) {
  ctx.save();
  Object.assign(ctx, { lineWidth: 1.5, ...style });
  ctx.setLineDash(dashes);
  ctx.beginPath();
  ctx.moveTo(...from);
  ctx.lineTo(...to);
  ctx.stroke();
  ctx.restore();
}

/** Writes each label beside `x`, at one of `heights`, wherever it covers no other and none of `dots`. */
export function labeller(ctx, area, dots = []) {
  const taken = dots.map(({ x, y }) => ({ left: x - 3, right: x + 3, y }));
  const overlap = (a, b) => Math.abs(a.y - b.y) < 14 && a.left < b.right + 4 && b.left < a.right + 4;
  const free = (box) =>
    box.left >= area.left && box.right <= area.right && !taken.some((other) => overlap(box, other));
  const font = `600 12px ${Chart.defaults.font.family}`;
  return (label, colour, x, heights) => {
    const text = printable(label.length > 38 ? `${label.slice(0, 24)}…${label.slice(-13)}` : label);
    ctx.save();
    Object.assign(ctx, { font, textBaseline: "middle", lineJoin: "round" });
    Object.assign(ctx, { fillStyle: colour, strokeStyle: themed("card"), lineWidth: 4 });
    const { width } = ctx.measureText(text);
    const places = heights.flatMap((y) =>
      [x + 8, x - 8 - width].map((left) => ({ left, right: left + width, y })),
    );
    const place = places.find(free);
    if (place) {
      taken.push(place);
      ctx.strokeText(text, place.left, place.y);
      ctx.fillText(text, place.left, place.y);
    }
    ctx.restore();
  };
}
