import { json, Remote } from '../api.js';
import { h } from '../dom.js';
import { href, shortClass } from '../format.js';
import { failure, heading, loading } from '../widgets.js';
import { docView } from './fields.js';

/** @import {Page, Plugin} from '../types.js' */

/** The first step to a new connector. @type {Page} */
export function pluginsPage(visit) {
  /** @type {Remote<Plugin[]>} */
  const plugins = new Remote(visit, (signal) => json('api/plugins', { signal }));
  plugins.load();
  /** @param {string} kind @param {string} title */
  const group = (kind, title) => h('section.stack', {}, h('h2', {}, title), h('div.cards', {},
    plugins.value?.filter((plugin) => plugin.kind === kind).map((plugin) => h('a.panel.padded.card', { href: href('new', plugin.class) },
      h('b', {}, shortClass(plugin.class)), h('span.mono.muted.clip', {}, plugin.class), h('p', {}, docView(plugin.doc))))));
  return () => [
    heading('New connector', 'Choose what it connects to. In the next step you can fill in a form or paste a config.'),
    failure('The plugins cannot be listed', plugins.error),
    plugins.value ? [group('source', 'Sources: into Kafka'), group('sink', 'Sinks: out of Kafka')] : !plugins.error && loading(),
  ];
}
