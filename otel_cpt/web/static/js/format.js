// Figures as people read them. An unknown figure is a dash, never a zero.

export const UNKNOWN = "–";

function decimals(value, digits) {
  return value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

export function dollars(amount) {
  if (amount == null) return UNKNOWN;
  const size = Math.abs(amount);
  const digits =
    size >= 1 || size === 0 ? 2 : size >= 0.01 ? 4 : Math.max(6, 1 - Math.floor(Math.log10(size)));
  return `${amount < 0 ? "−" : ""}$${decimals(size, Math.min(digits, 13))}`;
}

/** For axes and the edges of bins, which are round numbers. */
export function roundDollars(amount) {
  const text = amount.toLocaleString("en-US", { maximumSignificantDigits: 6 });
  return `$${text}${/\.\d$/.test(text) ? "0" : ""}`;
}

/** Spend of which a part may be unknown. */
export function atLeast(amount, incomplete) {
  if (!incomplete) return dollars(amount);
  return amount ? `≥ ${dollars(amount)}` : UNKNOWN;
}

export function percent(share) {
  return share == null ? UNKNOWN : `${decimals(share * 100, 1)}%`;
}

export function percentagePoints(share) {
  return `${decimals(share * 100, 1)} pt`;
}

export function signed(show) {
  return (value) =>
    value == null ? UNKNOWN : (value < 0 ? "−" : value > 0 ? "+" : "") + show(Math.abs(value));
}

export function between(interval, show) {
  return interval ? `${show(interval[0])} to ${show(interval[1])}` : UNKNOWN;
}

export function whole(count) {
  return count == null ? UNKNOWN : decimals(count, 0);
}

export function compact(count) {
  return count.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 4 });
}

export function counted(count, noun) {
  return `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
}

const TIME_STYLES = {
  minute: { year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" },
  date: { year: "numeric", month: "short", day: "numeric" },
  hour: { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" },
  day: { month: "short", day: "numeric" },
  week: { month: "short", day: "numeric" },
  month: { year: "numeric", month: "short" },
};
const timeFormats = new Map();

export function when(time, style, timeZone) {
  // The ledger gives an attempt that has no time the start of 1970.
  if (!time || !new Date(time).getTime()) return UNKNOWN;
  const key = `${style} ${timeZone}`;
  if (!timeFormats.has(key)) {
    timeFormats.set(
      key,
      new Intl.DateTimeFormat("en-US", { ...TIME_STYLES[style], hourCycle: "h23", timeZone }),
    );
  }
  return timeFormats.get(key).format(new Date(time));
}

export function spaced(name) {
  return name.replaceAll("_", " ");
}
