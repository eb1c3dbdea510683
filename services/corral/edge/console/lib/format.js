// Numbers, times and long texts, for people.

export const number = (value) => value.rawJSON ?? value.toLocaleString();
export const counted = (count, thing) => `${number(count)} ${thing}${count === 1 ? "" : "s"}`;
export const compact = (value) =>
  value.toLocaleString([], { notation: "compact", maximumSignificantDigits: 3 });
export const tokens = (usage) => `${number(usage.prompt_tokens)} in, ${number(usage.output_tokens)} out`;
export const brief = (text, most = 90) =>
  text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text;
export const sum = (items, field) => items.reduce((total, item) => total + item[field], 0);
export const secondsBetween = (earlier, later) => Math.max(new Date(later) - new Date(earlier), 0) / 1000;

// In the browser's time zone.
export const moment = (text, timeStyle = "short") =>
  new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle });

// With the zone's name. Without a zone, it is the browser's.
export function momentIn(text, timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone) {
  const date = new Date(text);
  const style = { dateStyle: "medium", timeStyle: date.getSeconds() ? "medium" : "short" };
  try {
    return `${date.toLocaleString([], { ...style, timeZone })} ${timeZone}`;
  } catch {
    return momentIn(text, "UTC"); // the browser does not know the zone
  }
}

const UNITS = Object.entries({ d: 86_400, h: 3600, min: 60, s: 1 });

// Nothing is rounded: 150 is "2 min 30 s".
export function exactDuration(seconds) {
  const parts = UNITS.map(([unit, size], index) => {
    const rest = index ? seconds % UNITS[index - 1][1] : seconds;
    return [size === 1 ? Number(rest.toFixed(6)) : Math.floor(rest / size), unit];
  });
  return parts.flatMap(([count, unit]) => (count ? `${number(count)} ${unit}` : [])).join(" ") || "0 s";
}

// For measured times.
export function duration(seconds) {
  if (seconds < 0.0005) return "0 s";
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${number(Number(seconds.toFixed(1)))} s`;
  if (seconds < 3600) return exactDuration(Math.round(seconds));
  return seconds < 36_000
    ? exactDuration(60 * Math.round(seconds / 60))
    : `${number(Math.round(seconds / 3600))} h`;
}
