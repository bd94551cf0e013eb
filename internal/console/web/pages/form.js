// The form for a new connector, and for editing one.
import { connectorPath, json, messageOf, Remote, request } from '../api.js';
import { find, h, valueOf } from '../dom.js';
import { href, matches, plural, sentence, shortClass } from '../format.js';
import { refresh } from '../live.js';
import { Folds, glimpse } from '../records.js';
import { button, failure, heading, input, Listing, loading, notice, panel, toast } from '../widgets.js';
import { brief, field, parseConfig, undeclared } from './fields.js';

/** @import {Config, Option, Page, Preview, Visit} from '../types.js' */

const classKey = 'connector.class';

/** @type {Page} */
export function newPage(visit) {
  const form = new Form(visit, { [classKey]: visit.subject }, '');
  return () => form.view();
}

/** @type {Page} */
export function editPage(visit) {
  const form = new Remote(visit, async (signal) => new Form(visit, await json(`${connectorPath(visit.subject)}/config`, { signal }), visit.subject));
  form.load();
  return () => form.value?.view() ?? (failure('The config cannot be read', form.error) || loading());
}

/** Puts a group such as "Transforms: mask" right after "Transforms". @param {Option[]} options */
function groupsOf(options) {
  const families = Map.groupBy(options, (option) => option.group.split(':')[0]);
  return [...Map.groupBy([...families.values()].flat(), (option) => option.group)];
}

class Form {
  /** The text of the JSON view while that is shown. @type {string | undefined} */
  source;
  sourceError = '';
  newKey = '';

  /** @param {Visit} visit @param {Config} config @param {string} existing The connector's name, unless it is new. */
  constructor(visit, config, existing) {
    this.visit = visit;
    this.config = config;
    this.existing = existing;
    /** Keys that are shown on top, since the config came with them. */
    this.given = new Set(Object.keys(config));
    this.listing = new Listing(visit, Infinity);
    this.folds = new Folds(visit);
    /** @type {Remote<Option[]>} */
    this.options = new Remote(visit, (signal) => json('api/options', { body: this.config, signal }));
    /** @type {Remote<Record<string, string[]>>} */
    this.faults = new Remote(visit, (signal) => json('api/validate', { body: this.config, signal }));
    /** @type {Remote<Preview>} */
    this.preview = new Remote(visit, (signal) => json('api/preview', { body: this.config, signal }));
    this.saving = new Remote(visit, () => this.#send());
    this.options.load();
  }

  /** Results are about the config that was sent, so they go when it changes. Faults stay until their own field does. @param {string} [key] */
  #changed(key) {
    const { value: faults, busy } = this.faults;
    if (key && faults && !busy) delete faults[key];
    if (!key || busy || Object.keys(faults ?? {}).length === 0) this.faults.clear();
    this.preview.clear();
    this.saving.error = '';
    this.visit.redraw();
  }

  /** @param {string} key @param {string} value */
  #edit(key, value) {
    if (value === '') delete this.config[key];
    else this.config[key] = value;
    this.#changed(key);
  }

  /** @param {string} source */
  #editSource(source) {
    this.source = source;
    try {
      this.config = { [classKey]: this.config[classKey] ?? '', ...parseConfig(source), ...(this.existing && { name: this.existing }) };
      this.given = new Set(Object.keys(this.config));
      this.sourceError = '';
    } catch (error) {
      this.sourceError = messageOf(error);
    }
    this.#changed();
  }

  /** @param {boolean} asJSON */
  #switchView(asJSON) {
    this.source = asJSON ? this.source ?? JSON.stringify(this.config, null, 2) : undefined;
    this.sourceError = asJSON ? this.sourceError : '';
    this.options.load();
  }

  /** Reports whether the config has no fault, and otherwise leads to the first. @param {string} [spared] A key whose faults do not count. */
  async #validate(spared = '') {
    this.listing.text = '';
    this.faults.clear();
    await Promise.all([this.faults.load(), this.options.load()]);
    const faults = this.faults.value;
    if (faults) delete faults[spared];
    this.visit.redraw();
    if (faults && Object.keys(faults).length === 0) return true;
    queueMicrotask(() => find('[aria-invalid=true]')?.focus());
    return false;
  }

  async #send() {
    const name = this.existing || (this.config.name ?? '').trim();
    if (this.existing) await request(`${connectorPath(name)}/config`, { method: 'PUT', body: this.config });
    else await request('../connectors', { body: { name, config: this.config } });
    await refresh();
    toast(`${this.existing ? 'Saved' : 'Created'} ${name}`);
    if (!this.visit.signal.aborted) location.hash = href('connectors', name);
  }

  view() {
    const asJSON = this.source !== undefined;
    return [
      heading(this.existing ? `Edit ${this.existing}` : 'New connector', shortClass(this.config[classKey] ?? ''),
        !asJSON && this.listing.box('Find an option'),
        h('div.tabs', {}, button('Form', () => this.#switchView(false), { pressed: !asJSON }), button('JSON', () => this.#switchView(true), { pressed: asJSON })),
        h('a.button', { href: href('connectors', this.existing) }, 'Cancel')),
      h('div.editor', {}, h('div.stack', {}, asJSON ? this.#sourceView() : this.#fieldsView()), h('aside.stack', {}, this.#sideView())),
    ];
  }

  #sourceView() {
    const oninput = (/** @type {Event} */ event) => this.#editSource(valueOf(event));
    return [
      h('textarea.source', { 'aria-label': 'The config as JSON', rows: 24, spellcheck: 'false', value: this.source, oninput }),
      failure('This is not a config yet', this.sourceError),
    ];
  }

  #fieldsView() {
    if (!this.options.value) return [failure('The options cannot be listed', this.options.error) || loading()];
    const faults = new Map(Object.entries(this.faults.value ?? {}));
    const declared = new Set(this.options.value.map((option) => option.key));
    const others = [...new Set([...this.given, ...Object.keys(this.config), ...faults.keys()])].filter((key) => !declared.has(key));
    const options = [...this.options.value, ...others.map(undeclared)]
      .filter((option) => (option.key !== classKey || faults.has(classKey)) && matches(this.listing.text, option.key, option.doc));
    /** @param {Option} option */
    const view = (option) => field(option, this.config[option.key] ?? '', faults.get(option.key) ?? [], {
      edit: (value) => this.#edit(option.key, value), commit: () => this.options.load(), fixed: option.key === 'name' && this.existing !== '',
    });
    if (this.listing.text) return [panel('Matching options', options.map(view), options.length === 0 && h('p.muted', {}, 'There is none.'))];

    // A transform's options stay under the list that names it.
    const isMain = (/** @type {Option} */ { key, required, important }) => this.given.has(key) || ((required || important) && !/^(transforms|predicates|\w+\.converter)\b/.test(key));
    // After the name comes the group with the most to fill in, which is the connection's.
    const required = Map.groupBy(options.filter((option) => option.required), (option) => option.group);
    const weight = (/** @type {Option} */ { key, group }) => (key === 'name' ? options.length : required.get(group)?.length ?? 0);
    return [
      panel('Main options', options.filter(isMain).sort((a, b) => weight(b) - weight(a)).map(view)),
      h('div.panel.groups', {}, groupsOf(options.filter((option) => !isMain(option))).map(([group, members]) => {
        const open = members.some((option) => faults.has(option.key) || (option.required && !this.config[option.key]));
        const set = members.filter((option) => this.config[option.key]).length;
        return h('details.group', { key: group, open, 'data-unfold': open },
          h('summary', {}, group, h('span.muted', {}, plural(members.length, 'option'), set > 0 && `, ${set} set`)), members.map(view));
      })),
      this.#addView(),
    ];
  }

  #addView() {
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      const key = this.newKey.trim();
      if (key) this.given.add(key);
      this.newKey = '';
      this.visit.redraw();
      queueMicrotask(() => document.getElementsByName(key)[0]?.focus());
    };
    return h('form.actions', { onsubmit },
      input({
        value: this.newKey, size: 38, 'aria-label': 'The key of another option', placeholder: 'Another key, such as producer.override.linger.ms',
        oninput: (/** @type {Event} */ event) => (this.newKey = valueOf(event)),
      }),
      h('button.button', {}, 'Add'));
  }

  #sideView() {
    const busy = this.faults.busy || this.preview.busy || this.saving.busy || this.sourceError !== '';
    const save = this.existing ? 'Save' : 'Create';
    const faults = this.faults.value && Object.entries(this.faults.value);
    return [
      h('div.panel.padded', {},
        h('div.actions', {},
          button(save, async () => (await this.#validate()) && this.saving.load(), { look: 'primary', busy }),
          button('Validate', () => this.#validate(), { busy }),
          button('Preview', async () => (await this.#validate('name')) && this.preview.load(), { busy })),
        h('p.muted', {}, 'Validate connects and checks. Preview shows the first records after the transforms. Neither changes anything.',
          this.existing && ' A masked secret keeps its value.')),
      (this.faults.busy || this.preview.busy) && h('p.loading', { role: 'status' }, this.faults.busy ? 'Checking…' : 'Reading…'),
      failure('It could not be checked', this.faults.error),
      failure('It was not saved', this.saving.error),
      failure('There is no preview', this.preview.error),
      faults && (faults.length === 0 ? notice('good', 'No faults found') : h('div.notice.bad', { role: 'alert' },
        h('strong', {}, `${plural(faults.length, 'option')} to mend`),
        faults.map(([key, messages]) => h('p.reason', {}, h('code', {}, key), ' ', messages.map(brief).join('; '))),
        // A database may be down for now, and the worker still refuses a config that it cannot read.
        !faults.some(([, messages]) => messages.map(brief).includes('is required')) && button(`${save} anyway`, () => this.saving.load(), { busy }))),
      this.preview.value && this.#previewView(this.preview.value),
    ];
  }

  /** @param {Preview} preview */
  #previewView({ records, dropped, note }) {
    const summary = [plural(records.length, 'record'), dropped > 0 && `${dropped} dropped by the transforms`, note].filter(Boolean).join('; ');
    return h('section.panel.preview', {}, h('div.padded', {}, h('h2', {}, 'Preview'), h('p.muted', {}, summary)),
      records.map((record, i) => this.folds.row(String(i), record,
        h('span.muted.clip', {}, record.topic), record.error ? h('span.fault', {}, sentence(record.error)) : h('span.mono.clip', {}, glimpse(record.value)))));
  }
}
