import { h, svg } from './dom.js';
import { duration } from './format.js';
import { historyMillis, live } from './live.js';

/** @import {Sample} from './live.js' */

/** Rounds up to 1, 2, 4 or 10 times a power of ten, whose half is round too. @param {number} n */
function ceiling(n) {
  const power = 10 ** Math.floor(Math.log10(n));
  return power * ([1, 2, 4].find((step) => step * power >= n) ?? 10);
}

/**
 * Draws one measure over time. The line breaks where it was not known.
 * @param {{title: string, samples: Sample[], pick: (sample: Sample) => number | undefined, show: (n: number) => string, least: number, none: string}} chart
 */
export function chart({ title, samples, pick, show, least, none }) {
  const { now } = live.overview;
  const span = Math.min(historyMillis, Math.ceil(Math.max(1, now - (samples[0]?.at ?? now)) / 60_000) * 60_000);
  const peak = Math.max(0, ...samples.map((sample) => pick(sample) ?? 0));
  const top = ceiling(Math.max(least, peak));
  /** @type {[number, number][][]} */
  const runs = [[]];
  for (const sample of samples) {
    const value = pick(sample);
    if (value === undefined) runs.push([]);
    else runs.at(-1)?.push([100 - ((now - sample.at) / span) * 100, 100 - (value / top) * 100]);
  }
  const drawn = runs.filter((run) => run.length > 1);
  const last = samples.at(-1);
  const current = last && pick(last);
  const shown = current === undefined ? '–' : show(current);
  return h('section.panel.padded.chart', { key: title },
    h('div.spread', {}, h('h2', {}, title), h('b', {}, shown)),
    h('div.plot', { role: 'img', 'aria-label': `${title}: ${shown} now, at most ${show(peak)}` },
      h('div.scale', {}, [top, top / 2, 0].map((n) => h('span', {}, show(n)))),
      svg('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none' },
        svg('path.grid', { d: 'M0 0H100M0 50H100M0 100H100' }),
        drawn.map((run) => [
          svg('path.area', { d: `M${run[0]?.[0]},100L${run.join(' ')}V100Z` }),
          svg('path.line', { d: `M${run.join(' ')}` }),
        ])),
      drawn.length === 0 && h('p.none', {}, samples.length < 4 ? 'Measuring…' : none),
      h('div.spread.axis', {}, h('span', {}, `${duration(span / 1000)} ago`), h('span', {}, 'now'))));
}
