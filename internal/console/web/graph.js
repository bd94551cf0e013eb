// Lays out actors and their topics in columns, so that records flow from left to right.
import { idOf } from './live.js';

/** @import {Actor} from './types.js' */
/**
 * @typedef {object} Box An actor, some topics, or with neither a lane that a long edge passes through.
 * @property {string} id
 * @property {Actor} [actor]
 * @property {string[]} [topics]
 * @property {Box[]} from
 * @property {Box[]} to
 * @property {number} column
 * @property {number} y Its middle.
 * @property {number} height
 */
/** @typedef {{actor: Actor, path: Box[]}} Edge */

const heights = { actor: 72, topic: 38, lane: 2 };
const rowGap = 22;
const groupGap = 36;
// More topics than this, with the same writers and readers, share one box.
const maxAlike = 4;

/** @param {string} id @param {number} height @param {Partial<Box>} [more] @returns {Box} */
const newBox = (id, height, more) => ({ id, height, from: [], to: [], column: -1, y: 0, ...more });

/** @param {Box} from @param {Box} to */
function join(from, to) {
  from.to.push(to);
  to.from.push(from);
}

/** Returns the actors' boxes, which lead to those of the topics. @param {Actor[]} actors */
function connect(actors) {
  const boxes = actors.map((actor) => newBox(idOf(actor), heights.actor, { actor }));
  const uses = boxes.flatMap((box) => [
    ...(box.actor?.writes ?? []).map((topic) => ({ topic, box, writes: true })),
    ...(box.actor?.reads ?? []).map((topic) => ({ topic, box, writes: false })),
  ]);
  const byTopic = Map.groupBy(uses, (use) => use.topic);
  const alike = Map.groupBy(byTopic.keys(), (topic) => JSON.stringify(byTopic.get(topic)?.map((use) => [use.box.id, use.writes])));
  for (const names of alike.values()) {
    for (const topics of names.length > maxAlike ? [names] : names.map((name) => [name])) {
      const box = newBox(`topic ${topics[0]}`, heights.topic, { topics });
      for (const use of byTopic.get(topics[0] ?? '') ?? []) {
        if (use.writes) join(use.box, box);
        else join(box, use.box);
      }
    }
  }
  return boxes;
}

/** Returns the sets of boxes that edges join. @param {Box[]} boxes */
function groupsOf(boxes) {
  const seen = new Set();
  return boxes.flatMap((first) => {
    if (seen.has(first)) return [];
    const group = new Set([first]);
    for (const box of group) {
      seen.add(box);
      for (const next of [...box.to, ...box.from]) group.add(next);
    }
    return [[...group]];
  });
}

/** Puts a box after all that feed it. In a circle, it counts as being in its first column meanwhile. @param {Box} box @returns {number} */
function columnOf(box) {
  if (box.column < 0) {
    box.column = box.topics ? 1 : box.actor?.kind === 'source' ? 0 : 2;
    box.column = Math.max(box.column, ...box.from.map((from) => columnOf(from) + 1));
  }
  return box.column;
}

/** Returns a group's edges, and adds a lane to it wherever one crosses a column. @param {Box[]} group */
function route(group) {
  const pairs = group.flatMap((from) => from.to.map((to) => ({ from, to })));
  for (const box of group) Object.assign(box, { from: [], to: [] });
  return pairs.map(({ from, to }) => {
    const path = [from];
    for (let column = from.column + 1; column < to.column; column++) path.push(newBox('', heights.lane, { column }));
    group.push(...path.slice(1));
    path.push(to);
    path.reduce((before, box) => (join(before, box), box));
    return { actor: /** @type {Actor} */ (from.actor ?? to.actor), path };
  });
}

/** Places a column's boxes as near to their neighbours on one side as they fit. @param {Box[]} column @param {'from' | 'to'} side */
function settle(column, side) {
  for (const box of column) {
    if (box[side].length > 0) box.y = box[side].reduce((sum, other) => sum + other.y, 0) / box[side].length;
  }
  column.sort((a, b) => a.y - b.y);
  let floor = -Infinity;
  let pushed = 0;
  for (const box of column) {
    const y = Math.max(box.y, floor + box.height / 2);
    pushed += y - box.y;
    box.y = y;
    floor = y + box.height / 2 + rowGap;
  }
  // In a tall column the neighbour stays at the top, where it is seen first.
  for (const box of column) box.y -= Math.min(pushed / column.length, 2 * heights.actor);
}

/** @param {Actor[]} actors The groups come in the order of their first actors. */
export function layOut(actors) {
  /** @type {Box[]} */
  const boxes = [];
  /** @type {Edge[]} */
  const edges = [];
  let height = 0;
  for (const group of groupsOf(connect(actors))) {
    group.forEach(columnOf);
    edges.push(...route(group));
    group.sort((a, b) => a.column - b.column);
    const columns = [...Map.groupBy(group, (box) => box.column).values()];
    for (const column of columns) settle(column, 'from');
    if (columns[0]) settle(columns[0], 'to');
    const top = Math.min(...group.map((box) => box.y - box.height / 2));
    for (const box of group) box.y += height - top;
    height = Math.max(...group.map((box) => box.y + box.height / 2)) + groupGap;
    boxes.push(...columns.flat());
  }
  const first = Math.min(...boxes.map((box) => box.column));
  for (const box of boxes) box.column -= first;
  return { boxes: boxes.filter((box) => box.id), edges, height: height - groupGap, columns: Math.max(...boxes.map((box) => box.column)) + 1 };
}
