// The fields of a connector's form, made from the options' declarations.
import { h, valueOf } from '../dom.js';
import { sentence } from '../format.js';
import { input } from '../widgets.js';

/** @import {Config, Option} from '../types.js' */

/** Sets what the docs put in backticks as code. @param {string} doc */
export const docView = (doc) => doc.split('`').map((text, i) => (i % 2 ? h('code', {}, text) : text));

/** Leaves out the option's doc, which the field shows anyway. @param {string} fault */
export const brief = (fault) => fault.replace(/^is required\. .*/s, 'is required');

/** Stands in for a key that nothing declares, such as a Kafka client's. @param {string} key @returns {Option} */
export function undeclared(key) {
  const type = /password|secret|token|jaas|credential|user\.info/i.test(key) ? 'PASSWORD' : 'STRING';
  return { key, type, doc: '', group: 'Other options', default: '', required: false, important: false };
}

/**
 * @param {Option} option @param {string} value @param {string[]} faults
 * @param {{edit: (value: string) => void, commit: () => void, fixed: boolean}} control
 */
export function field(option, value, faults, { edit, commit, fixed }) {
  const id = `option-${encodeURIComponent(option.key)}`;
  const shared = {
    id, name: option.key, value, readonly: fixed, 'aria-required': String(option.required), 'aria-invalid': String(faults.length > 0), 'aria-describedby': `${id}-about`,
    oninput: (/** @type {Event} */ event) => edit(valueOf(event)), onchange: commit,
  };
  return h('div.field', { key: option.key },
    h('label', { for: id }, option.key, option.required && h('span.required', {}, 'required')),
    control(option, shared),
    h('div.about', { id: `${id}-about` }, faults.map((fault) => h('p.fault', {}, sentence(brief(fault)))), option.doc && h('p.muted', {}, docView(option.doc))));
}

/** @param {Option} option @param {import('../dom.js').Attributes & {id: string, value: string}} shared */
function control(option, shared) {
  const choices = option.type === 'BOOLEAN' ? ['true', 'false'] : option.choices;
  if (choices && option.type !== 'LIST') {
    // A config may have a value in another spelling, or a reference to a provider.
    const offered = new Set([...choices, shared.value].filter(Boolean));
    return h('select', shared, h('option', { value: '' }, option.default ? `Default: ${option.default}` : 'Not set'), [...offered].map((choice) => h('option', { value: choice }, choice)));
  }
  // A field of one line would drop the line breaks of a query or a certificate.
  if (shared.value.includes('\n') || option.key === 'query') return h('textarea', { ...shared, rows: 4, spellcheck: 'false' });
  if (option.type === 'PASSWORD') return input({ ...shared, type: 'password', autocomplete: 'new-password' });
  return input({ ...shared, placeholder: option.default });
}

/** Reads a config in JSON, bare or as the body of POST /connectors. @param {string} text @returns {Config} */
export function parseConfig(text) {
  const body = JSON.parse(text.trim(), (_, value, /** @type {{source?: string} | undefined} */ context = undefined) => (
    typeof value === 'number' ? context?.source ?? String(value) : value));
  const config = body?.config && typeof body.config === 'object' ? { ...(body.name && { name: body.name }), ...body.config } : body;
  if (!config || typeof config !== 'object' || Array.isArray(config)) throw new Error('it must be an object of options');
  return Object.fromEntries(Object.entries(config).filter(([, value]) => value !== null).map(([key, value]) => {
    if (typeof value === 'object') throw new Error(`${key} must be a string, a number or a boolean`);
    return [key, String(value)];
  }));
}
