import { draw, find, h, valueOf } from './dom.js';
import { compact, count, duration, href, plural, rate, sentence } from './format.js';
import { isElsewhere, isShared, lagOf, live, rateOf, tasksElsewhere, total } from './live.js';

/** @import {Attributes, Child} from './dom.js' */
/** @import {Actor, Condition, Snapshot, Visit} from './types.js' */

/** @param {Child} title @param {Child} [subtitle] @param {...Child} actions */
export function heading(title, subtitle, ...actions) {
  return h('div.heading', {},
    h('div.titles', {}, h('h1', {}, title), subtitle ? h('p.muted', {}, subtitle) : null),
    h('div.actions', {}, ...actions));
}

/**
 * A button that is busy stays in the order of the Tab key, so that focus is not lost.
 * @param {string} label @param {() => unknown} onclick @param {{look?: string, busy?: boolean, pressed?: boolean}} [options]
 */
export function button(label, onclick, { look = '', busy = false, pressed } = {}) {
  return h(`button.button.${look}`, {
    type: 'button', 'aria-disabled': busy && 'true', 'aria-pressed': pressed === undefined ? undefined : String(pressed), onclick: () => busy || onclick(),
  }, label);
}

/** @param {string} title @param {...Child} children */
export const panel = (title, ...children) => h('section.panel.padded', { key: title }, h('h2', {}, title), ...children);

/** @param {'bad' | 'warn' | 'good' | 'info'} tone @param {string} title @param {...Child} children */
export function notice(tone, title, ...children) {
  return h(`div.notice.${tone}`, { role: tone === 'good' ? 'status' : undefined }, h('strong', {}, title), ...children);
}

/** Shows an error, if there is one. @param {string} title @param {string} error */
export const failure = (title, error) => error && h('div.notice.bad', { role: 'alert' }, h('strong', {}, title), h('p.reason', {}, sentence(error)));

/** @param {string} title @param {Child} text @param {...Child} actions */
export const empty = (title, text, ...actions) => h('div.empty', {}, h('h2', {}, title), h('p.muted', {}, text), ...actions);

export const loading = () => h('p.loading', { role: 'status' }, 'Loading…');

/** @param {string} state */
export const badge = (state) => h(`span.badge.${state}`, {}, sentence(state));

/** @param {string} label @param {Child} value @param {Child} [note] @param {string} [tone] */
export const stat = (label, value, note, tone = '') => h(`div.stat.${tone}`, {}, h('span.label', {}, label), h('b', {}, value), h('span.note', {}, note));

/** A heading that starts with # is that of a column of numbers. @param {string[]} headings @param {Node[]} rows */
export function table(headings, rows) {
  const head = headings.map((text) => h(text.startsWith('#') ? 'th.number' : 'th', { scope: 'col' }, text.replace(/^#/, '')));
  return h('div.scroll', {}, h('table', {}, h('thead', {}, h('tr', {}, head)), h('tbody', {}, rows)));
}

/** @param {Attributes} attributes */
export const input = (attributes) => h('input', { autocomplete: 'off', spellcheck: 'false', autocapitalize: 'off', ...attributes });

/** The search of a page, and how many of its results are shown. */
export class Listing {
  text = '';

  /** @param {Visit} visit @param {number} step */
  constructor(visit, step) {
    this.visit = visit;
    this.step = step;
    this.limit = step;
  }

  /** @param {string} label */
  box(label) {
    const oninput = (/** @type {Event} */ event) => {
      this.text = valueOf(event);
      this.limit = this.step;
      this.visit.redraw();
    };
    return input({ type: 'search', key: 'search', placeholder: label, 'aria-label': label, 'aria-keyshortcuts': '/', value: this.text, oninput });
  }

  /** @param {number} all */
  more(all) {
    const extend = () => {
      this.limit += this.step;
      this.visit.redraw();
    };
    return all > this.limit && h('div.more', {}, h('span.muted', {}, `${count(this.limit)} of ${count(all)} shown`), button('Show more', extend));
  }
}

/** @param {Actor} actor */
export const actorHref = (actor) => href(actor.kind === 'query' ? 'queries' : 'connectors', actor.name);

/** @param {Actor} actor */
export function rateText(actor) {
  if (isElsewhere(actor)) return 'on another worker';
  return rate(rateOf(actor)) + (isShared(actor) ? ' here' : '');
}

/** @param {Actor} actor */
export function lagText(actor) {
  const lag = lagOf(actor);
  if (lag === undefined) return '';
  if (lag < 0.1) return 'caught up';
  return `${actor.kind === 'source' ? duration(lag) : compact(lag)} behind`;
}

/** A connector that sets every record aside is running and caught up, so this must show beside that. @param {Actor} actor */
export function lettersNote(actor) {
  const letters = total(actor, 'deadLetters');
  return letters > 0 && h('span.caution', {}, `${compact(letters)} dead ${letters === 1 ? 'letter' : 'letters'}`);
}

/** @param {Condition} condition */
export const sinceText = ({ since }) => (since ? ` for ${duration(Math.max(1, Math.round((live.overview.now - since) / 1000)))}` : '');

/** @param {Snapshot} snapshot */
export function progress({ name, done, total, unit }) {
  const amount = total > 0 ? `${count(done)} of about ${count(total)} ${unit}` : `${count(done)} ${unit}`;
  return h('div.snapshot', {},
    h('div.spread', {}, h('span', {}, name), h('span.muted', {}, amount)),
    h('progress', { 'aria-label': `Snapshot of ${name}`, ...(total > 0 && { max: 1, value: Math.min(done / total, 0.99) }) }));
}

/** @param {Actor} actor */
export function elsewhereNotice(actor) {
  const away = tasksElsewhere(actor);
  const title = isElsewhere(actor) ? 'It runs on other workers'
    : away > 0 ? `Other workers run ${count(away)} of its ${plural(actor.tasks.length, 'task')}` : 'The workers of the cluster share this query';
  return isShared(actor) && notice('info', title, h('p', {}, 'Rates, lag and counts cover only the work of this worker. Open the console of another for its share.'));
}

let toastTimer = 0;

/** Says briefly that something is done. @param {string} text */
export function toast(text) {
  draw(find('#toast'), h('p', {}, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => draw(find('#toast')), 4000);
}

/** Asks before a step that cannot be undone. @param {string} title @param {string} text @param {string} verb @returns {Promise<boolean>} */
export function confirmed(title, text, verb) {
  const dialog = document.body.appendChild(document.createElement('dialog'));
  dialog.setAttribute('aria-label', title);
  draw(dialog, h('h2', {}, title), h('p', {}, text),
    h('div.actions', {}, button('Cancel', () => dialog.close()), button(verb, () => dialog.close('yes'), { look: verb === 'Delete' ? 'danger' : 'primary' })));
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener('close', () => {
    dialog.remove();
    resolve(dialog.returnValue === 'yes');
  }));
}
