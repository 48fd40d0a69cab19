// The only figures that the page works out itself, because they follow a slider, in a file too.
// They are those of otel_cpt/analysis/risk.py, and a browser test holds them to `otel-cpt compare`.

export function riskAdjustedCpt({ cpt, leak }, cleanupCost) {
  return cpt + leak * cleanupCost;
}

/** Null when the sides leak alike. Zero or less when one of them wins at any cleanup cost. */
export function breakEven(a, b) {
  return a.leak === b.leak ? null : (b.cpt - a.cpt) / (a.leak - b.leak);
}

/** The same equation, solved for the difference in leak rates. */
export function breakEvenLeakGap(a, b, cleanupCost) {
  return Math.abs(b.cpt - a.cpt) / cleanupCost;
}
