const whole = new Intl.NumberFormat("en");
const twoDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

export const count = (number) => whole.format(number);
export const counted = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
export const fits = (nodes, unsure) => `fits ${nodes && unsure ? "up to " : ""}${nodes ? count(nodes) : "none"}`;
export const shortId = (id) => id.slice(0, 8);
export const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB");

/** Rounded down, so that 100% means no miss at all. */
export const percent = (share) => `${Math.floor(share * 1000 + 1e-9) / 10}%`;

export const duration = (seconds) =>
  seconds < 1 ? `${twoDigits.format(seconds * 1000)} ms` : `${twoDigits.format(seconds)} s`;

export function age(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(Math.max(0, seconds) / size)} ${unit}`;
}
