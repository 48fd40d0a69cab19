// Building elements. Strings only ever become text nodes, so names from telemetry stay text.

const UNPRINTABLE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** Spells out control characters, which could otherwise reverse the figures beside a name. */
export function printable(text) {
  return String(text).replace(
    UNPRINTABLE,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** `el("p.muted", {id: "x", onclick, style: {color}}, ...children)`. The attributes may be left out. */
export function el(selector, ...contents) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = contents[0]?.constructor === Object ? contents.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  return fill(element, contents);
}

/** Replaces the children. Lists are flattened; null, undefined and false are skipped. */
export function fill(element, ...contents) {
  const shown = contents.flat(Infinity).filter((each) => each != null && each !== false);
  element.replaceChildren(...shown.map((each) => (each instanceof Node ? each : printable(each))));
  return element;
}

/** A placeholder that becomes `draw(...answers)`, or says what went wrong. */
export function awaiting(promises, draw) {
  const slot = el("div.stack", { "aria-busy": "true" });
  Promise.all(promises)
    .then((answers) => slot.isConnected && fill(slot, draw(...answers)))
    .catch((error) => fill(slot, failure(error)))
    .finally(() => slot.removeAttribute("aria-busy"));
  return slot;
}

export function failure(error) {
  return el(
    "section.card",
    { role: "alert" },
    el("h2", "This cannot be shown"),
    el("p.muted", error.message),
  );
}
