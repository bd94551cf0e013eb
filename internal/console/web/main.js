// The frame around the pages, and the way between them.
import { draw, find, h } from './dom.js';
import { href, sentence, time } from './format.js';
import { connectors, isUnwell, live, poll } from './live.js';
import { connectorPage, queryPage } from './pages/actor.js';
import { connectorsPage } from './pages/connectors.js';
import { deadLettersPage, lettersPage } from './pages/dead-letters.js';
import { editPage, newPage } from './pages/form.js';
import { mapPage } from './pages/map.js';
import { pluginsPage } from './pages/plugins.js';
import { sqlPage } from './pages/sql.js';
import { topicPage, topicsPage } from './pages/topics.js';
import { button, empty, loading, notice } from './widgets.js';

/** @import {Page} from './types.js' */

/** By the first part of the address: the tab, the page, and the page for a subject. @type {Map<string, {tab: string, all?: Page, one?: Page}>} */
const routes = new Map([
  ['', { tab: 'Map', all: mapPage }],
  ['connectors', { tab: 'Connectors', all: connectorsPage, one: connectorPage }],
  ['topics', { tab: 'Topics', all: topicsPage, one: topicPage }],
  ['dead-letters', { tab: 'Dead letters', all: deadLettersPage, one: lettersPage }],
  ['sql', { tab: 'SQL', all: sqlPage }],
  ['new', { tab: 'Connectors', all: pluginsPage, one: newPage }],
  ['edit', { tab: 'Connectors', one: editPage }],
  ['queries', { tab: 'SQL', one: queryPage }],
]);
const tabs = [...routes].slice(0, 5);
const themes = ['auto', 'light', 'dark'];
const main = find('main');

/** @type {Page} */
const missingPage = () => () => empty('There is no such page', 'The address may be from another release.', h('a.button', { href: '#/' }, 'Go to the map'));

let stay = new AbortController();
let tab = '';
/** @type {ReturnType<Page>} */
let view = loading;
let due = false;

// It runs before the next key is handled, so a field is never drawn with an older value than it holds.
function redraw() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    drawFrame();
    draw(main, view());
  });
}

function drawFrame() {
  const { now, worker, version, trouble } = live.overview;
  const unwell = connectors().filter(isUnwell).length;
  draw(find('#bar'),
    h('a.brand', { href: '#/' }, h('img', { src: 'logo.svg', alt: '', width: 26, height: 26 }), 'Millrace'),
    h('nav', { 'aria-label': 'Pages' }, tabs.map(([page, route]) => h('a', { href: href(page), 'aria-current': route.tab === tab && 'page' },
      route.tab, page === 'connectors' && unwell > 0 && h('span.alarm', { 'aria-label': `${unwell} unwell` }, unwell)))),
    h('span.worker', { title: `Millrace ${version}` }, worker),
    button(`Theme: ${document.documentElement.dataset.theme}`, nextTheme, { look: 'quiet' }));
  document.body.classList.toggle('stale', live.error !== '');
  draw(find('#trouble'),
    live.error && notice('bad', sentence(live.error), h('p', {}, now ? `The figures are those of ${time(now)}. ` : '', 'The console keeps trying.')),
    trouble && notice('warn', 'This worker can run nothing for now', h('p.reason', {}, sentence(trouble))));
}

/** Runs f on the browser's storage, which the user may have switched off. @param {(storage: Storage) => string | null | void} f */
function stored(f) {
  try {
    return f(localStorage);
  } catch {
    return null;
  }
}

function nextTheme() {
  const { dataset } = document.documentElement;
  const theme = themes[themes.indexOf(dataset.theme ?? '') + 1] ?? 'auto';
  dataset.theme = theme;
  stored((storage) => storage.setItem('millrace.theme', theme));
  redraw();
}

function readAddress() {
  const [, page = '', subject = '', query = ''] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  try {
    return { route: routes.get(page), subject: decodeURIComponent(subject), query: new URLSearchParams(query) };
  } catch {
    return { route: undefined, subject: '', query: new URLSearchParams() };
  }
}

function visit() {
  const { route, subject, query } = readAddress();
  stay.abort();
  stay = new AbortController();
  tab = route?.tab ?? '';
  document.title = [subject, tab, 'Millrace'].filter(Boolean).join(' · ');
  view = ((subject ? route?.one : route?.all) ?? missingPage)({ subject, query, signal: stay.signal, redraw });
  draw(main);
  redraw();
}

document.documentElement.dataset.theme = stored((storage) => storage.getItem('millrace.theme')) ?? 'auto';
find('#skip').onclick = () => main.focus();
addEventListener('resize', redraw);
addEventListener('keydown', (event) => {
  const search = main.querySelector('input[type=search]');
  if (event.key === '/' && search instanceof HTMLElement && !document.activeElement?.matches('input, textarea, select')) {
    event.preventDefault();
    search.focus();
  }
});

// The pages can count on an overview, since none is visited before the first.
live.changed = () => {
  if (live.overview.now) {
    live.changed = () => document.hidden || redraw();
    addEventListener('visibilitychange', redraw);
    addEventListener('hashchange', () => {
      visit();
      scrollTo(0, 0);
      main.focus({ preventScroll: true });
    });
    visit();
  }
  redraw();
};
redraw();
poll();
