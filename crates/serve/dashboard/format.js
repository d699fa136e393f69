// Numbers, times and the contracts' words, for people.

const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const SIGNED = new Intl.NumberFormat("en", { maximumFractionDigits: 3, signDisplay: "exceptZero" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

/** @param {number} value */
export const whole = (value) => WHOLE.format(Math.round(value));

/** @param {number} value */
export const decimal = (value) => SHORT.format(value).replace("-", "−");

/** @param {number} value */
export const signed = (value) => SIGNED.format(value).replace("-", "−");

/** @param {number} share */
export const percent = (share) => `${decimal(Math.round(share * 1000) / 10)}%`;

/** A difference of two shares, in percentage points. @param {number} change */
export const points = (change) => signed(Math.round(change * 1000) / 10);

/** @param {number} amount @param {string} one @param {string} many */
export const count = (amount, one, many = `${one}s`) => `${whole(amount)} ${amount === 1 ? one : many}`;

const BYTES_A_TOKEN = 4;

/** An estimate of what so many bytes of text cost a model. @param {number} bytes */
export const tokens = (bytes) => count(Math.round(bytes / BYTES_A_TOKEN), "token");

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 999_950 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** @param {string} timestamp */
export const moment = (timestamp) => MOMENT.format(new Date(timestamp));

/** @param {string} timestamp */
export const day = (timestamp) => DAY.format(new Date(timestamp));

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** `rolled_back` as "Rolled back". @param {string} word */
export const label = (word) => capital(word.replaceAll("_", " "));

/** @param {string} digest */
export const short = (digest) => digest.slice(0, 12);
