const whole = new Intl.NumberFormat('en');
const brief = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n */
export const compact = (n) => brief.format(n);

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${n === 1 ? noun : noun.replace(/ry$/, 'rie') + 's'}`;

/** @param {number | undefined} perSecond */
export const rate = (perSecond) => (perSecond === undefined ? '–' : `${compact(perSecond)}/s`);

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, n)) / 3));
  return `${compact(n / 1000 ** power)} ${['B', 'kB', 'MB', 'GB', 'TB'][power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return `${Math.max(0, Math.round(seconds * 1000))} ms`;
  if (seconds < 120) return `${compact(seconds < 10 ? seconds : Math.round(seconds))} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

/** Gives the local time as 2026-03-01 14:05:09. @param {number} millis */
export const time = (millis) => (millis < 0 ? 'no time' : new Date(millis).toLocaleString('sv'));

/** @param {string} className */
export const shortClass = (className) => className.slice(className.lastIndexOf('.') + 1);

/** Gives a server's message a capital. @param {string} text */
export const sentence = (text) => text.replace(/^[a-z](?=[a-z]*( |$))/, (first) => first.toUpperCase());

/** Reports whether some text has each word of a search. @param {string} search @param {...(string | undefined)} texts */
export function matches(search, ...texts) {
  const all = texts.join(' ').toLowerCase();
  return search.toLowerCase().split(/\s+/).every((word) => all.includes(word));
}

/** Gives the address of a page. @param {string} page @param {string} [subject] @param {Record<string, string>} [query] */
export function href(page, subject, query) {
  return `#/${page}${subject ? '/' + encodeURIComponent(subject) : ''}${query ? '?' + new URLSearchParams(query) : ''}`;
}
