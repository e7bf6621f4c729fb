// Numbers and times in words.
export const count = (n) => Math.round(n).toLocaleString("en");
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const rate = (n) => (n < 10 ? n.toFixed(1) : count(n));
export const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB");
export const capitalized = (text) => text[0].toUpperCase() + text.slice(1);

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds) {
  const [unit, length] = [["days", 86400], ["h", 3600], ["min", 60]].find(([, n]) => seconds >= 2 * n) ?? ["s", 1];
  return `${(seconds / length).toFixed(length > 1 ? 1 : 0)} ${unit}`;
}
