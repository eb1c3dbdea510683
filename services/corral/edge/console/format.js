export const number = (value) => value.toLocaleString();
export const counted = (count, thing) => `${number(count)} ${thing}${count === 1 ? "" : "s"}`;
export const moment = (text) =>
  new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const between = (earlier, later) => Math.max(new Date(later) - new Date(earlier), 0) / 1000;
export const brief = (text, most = 90) => (text.length > most ? `${text.slice(0, most)}…` : text);
export const written = (call) => `${call.name}(${JSON.stringify(call.arguments)})`;
export const tokens = (usage) => `${number(usage.prompt_tokens)} in, ${number(usage.output_tokens)} out`;

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${number(Math.round(seconds / 360) / 10)} h`;
}
