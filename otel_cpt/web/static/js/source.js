// Where the figures come from: the server's API, or the answers saved in this file.

export const file = JSON.parse(document.getElementById("file").textContent);

const REUSE_MS = 30_000;
const saved = new Map(file?.answers.map(([name, params, answer]) => [pathOf(name, params), answer]));
const fetched = new Map();

function pathOf(name, params) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value != null));
  query.sort();
  return `api/${name}?${query}`;
}

/** A file holds only some of the answers, so links to the others are left out. */
export function available(name, params) {
  return !file || saved.has(pathOf(name, params));
}

export async function ask(name, params = {}) {
  const path = pathOf(name, params);
  if (file) {
    if (saved.has(path)) return saved.get(path);
    throw new Error("This file does not hold that view. The page of otel-cpt serve has them all.");
  }
  const earlier = fetched.get(path);
  if (earlier && Date.now() - earlier.at < REUSE_MS) return earlier.answer;
  const answer = await download(path);
  fetched.set(path, { answer, at: Date.now() });
  return answer;
}

export function forgetAnswers() {
  fetched.clear();
}

async function download(path) {
  // Resolved against a bare address: fetch refuses one that holds a user name.
  const response = await fetch(new URL(path, location.origin + location.pathname)).catch(() => {
    throw new Error("The server does not answer. Is otel-cpt serve still running?");
  });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `The server answered ${response.status} ${response.statusText}.`);
}
