// Numbers as words.
const NONE = "–";

export const count = (number) => number.toLocaleString("en");

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const amount = (number) =>
  number?.toLocaleString("en", { maximumSignificantDigits: 3 }) ?? NONE;

export const percent = (share) =>
  share === null ? NONE : `${(100 * share).toFixed(share > 0 && share < 0.01 ? 2 : 1)}%`;

export const change = (lift) =>
  lift === null ? NONE : `${lift < 0 ? "−" : "+"}${percent(Math.abs(lift))}`;

// An end is null while the data put no bound there.
export function interval(low, high) {
  if (high === null) return low === null ? "no interval yet" : `${change(low)} or more`;
  return `${change(low ?? -1)} to ${change(high)}`;
}

export function duration(seconds) {
  const units = [[86400, "day"], [3600, "hour"], [60, "minute"]];
  const [length, unit] = units.find(([length]) => seconds >= 2 * length) ?? [1, "second"];
  return counted(Number((seconds / length).toPrecision(3)), unit);
}

export const policyName = (policy) => policy?.type ?? policy ?? "";
