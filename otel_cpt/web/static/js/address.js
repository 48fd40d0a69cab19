// The view and its filters live in the URL's fragment, which works in a file too.

const KEPT_ACROSS_VIEWS = ["task_type", "environment", "config", "since", "until", "timezone"];

export function filters() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

function fragment(values) {
  return `#${new URLSearchParams(Object.entries(values).filter(([, value]) => value != null))}`;
}

/** The address of another view of the same attempts. */
export function addressOf(view, values = {}) {
  const current = filters();
  return fragment({
    view,
    ...Object.fromEntries(KEPT_ACROSS_VIEWS.map((name) => [name, current[name]])),
    ...values,
  });
}

/** Changes filters of this view. Null removes one. */
export function change(values) {
  location.hash = fragment({ ...filters(), ...values });
}

/** The same, with no redraw and no step in the history. */
export function record(values) {
  history.replaceState(null, "", fragment({ ...filters(), ...values }));
}
