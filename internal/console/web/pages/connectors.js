import { h } from '../dom.js';
import { count, href, matches, sentence, shortClass } from '../format.js';
import { connectors, idOf, isUnwell } from '../live.js';
import { actorHref, badge, button, empty, heading, lagText, lettersNote, Listing, rateText, table } from '../widgets.js';

/** @import {Actor, Page} from '../types.js' */

/** @type {Map<string, (actor: Actor) => boolean>} */
const filters = new Map([
  ['All', () => true],
  ['Unwell', isUnwell],
  ['Sources', (/** @type {Actor} */ actor) => actor.kind === 'source'],
  ['Sinks', (/** @type {Actor} */ actor) => actor.kind === 'sink'],
]);

/** @type {Page} */
export function connectorsPage(visit) {
  const listing = new Listing(visit, 100);
  let chosen = visit.query.get('show') ?? 'All';
  return () => {
    const all = connectors();
    const add = h('a.button.primary', { href: href('new') }, 'New connector');
    if (all.length === 0) {
      return [heading('Connectors'), h('div.panel', {}, empty('No connectors yet', 'Fill in a form, or paste a config from Kafka Connect.', add))];
    }
    const found = all
      .filter((actor) => (filters.get(chosen)?.(actor) ?? true) && matches(listing.text, actor.name, actor.class, actor.state))
      .sort((a, b) => Number(isUnwell(b)) - Number(isUnwell(a)));
    return [
      heading('Connectors', null, listing.box('Find a connector'), add),
      h('div.tabs', {}, [...filters].map(([name, test]) => button(`${name} ${count(all.filter(test).length)}`, () => {
        chosen = name;
        visit.redraw();
      }, { pressed: name === chosen }))),
      h('div.panel', {},
        found.length > 0 ? actorTable(found.slice(0, listing.limit)) : empty('Nothing matches', 'Search by name, class or state.'),
        listing.more(found.length)),
    ];
  };
}

/** @param {Actor[]} actors */
export function actorTable(actors) {
  return h('div.actors', {}, table(['Name', 'State', 'Type', '#Tasks', '#Rate', '#Lag'], actors.map((actor) => h('tr', { key: idOf(actor) },
    h('td.lead', {}, h('a', { href: actorHref(actor) }, actor.name), actor.reason && h('p.clip.muted', {}, sentence(actor.reason))),
    h('td', {}, h('span.chips', {}, badge(actor.state), lettersNote(actor))),
    h('td', {}, h(`span.kind.${actor.kind}`, {}, actor.kind), ' ', h('span.muted', {}, shortClass(actor.class ?? ''))),
    h('td.number', {}, actor.tasks.length),
    h('td.number', {}, rateText(actor)),
    h('td.number', {}, lagText(actor) || '–')))));
}
