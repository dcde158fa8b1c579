import type { Slots } from '../formats/projection.js';
import { FIRST_REF, REF_FALSE, REF_TRUE } from '../formats/scan/layout.js';
import type { Graph } from '../pipeline/graph.js';
import { keyFieldsOf, type Step } from '../pipeline/step.js';
import { type Combining, LATE } from '../pipeline/steps/kind.js';
import { FIELDS_FROM, type Groups, PARTIALS_FROM, type PackedRows } from './packed-rows.js';

/** With rows and addends this small, no partial sum comes near to being rounded. */
const MAX_ROWS = 2 ** 20;
const isSmallInteger = (number: number) => (number | 0) === number;
/** Combining a row costs about half as much as a step takes for it, and the step takes longer for a group. */
const MAX_GROUPS_PER_ROW = 0.25;
const MIN_ROWS = 8;
const MAX_REST = 256;
const HOW = { count: 0, sum: 1, min: 2, max: 3, first: 4, last: 5 };

/** Undefined if the step cannot take groups. Rows that leave by `late` must stay in their order. */
export function combinerFor(step: Step, graph: Graph): Combiner | undefined {
  const { combines } = step.traits;
  const isSafe = step.inputs.length === 1 && graph.edgesFrom(step, LATE).length === 0;
  return combines && isSafe ? new Combiner(keyFieldsOf(step), combines) : undefined;
}

/**
 * Combines an edge's rows. Between threads the sender does it, which also takes work off the lane of a hot key. On
 * Lambda the receiver does, because the groups would only add to what is stored.
 */
export class Combiner {
  readonly #how: Uint8Array;
  /** How many lists to pass over, because the last was not worth combining. It doubles while that goes on. */
  #rest = 0;
  #nextRest = 1;

  constructor(
    private readonly keyFields: readonly string[],
    private readonly combining: Combining,
  ) {
    this.#how = Uint8Array.from(combining.fields, ({ how }) => HOW[how]);
  }

  /** `marks` are the indexes of the epoch's marks. */
  combine(rows: PackedRows, marks: ArrayLike<number>): Groups | undefined {
    if (rows.length < MIN_ROWS || rows.length > MAX_ROWS || this.#rest-- > 0) return undefined;
    const slotOf = (name: string | undefined) => {
      const field = rows.projection.fields.find((it) => it.name === name && it.fields.length === 0);
      return name === undefined ? 0 : field ? FIELDS_FROM + field.slot : -1;
    };
    const keys = Int32Array.from(this.keyFields, slotOf);
    const slots = Int32Array.from(this.combining.fields, ({ of }) => slotOf(of));
    if (keys.includes(-1) || slots.includes(-1)) return undefined;

    const groups = this.#group(rows, keyCodes(rows, keys), keys.length, slots, marks);
    const isWorthIt = groups.partials.length <= MAX_GROUPS_PER_ROW * rows.length * (PARTIALS_FROM + slots.length);
    this.#nextRest = isWorthIt ? 1 : Math.min(MAX_REST, 2 * this.#nextRest);
    this.#rest = this.#nextRest - 1;
    return isWorthIt ? groups : undefined;
  }

  #group(rows: PackedRows, codes: Float64Array, keys: number, slots: Int32Array, marks: ArrayLike<number>): Groups {
    const { length, numbers } = rows;
    const rowWidth = FIELDS_FROM + rows.projection.width;
    const width = PARTIALS_FROM + slots.length;
    const [how, { paneMs }] = [this.#how, this.combining];
    const partials = new Float64Array(length * width);
    const links = new Uint32Array(length);
    // An open-addressed table has each key's latest row, plus one. By row: its group, and the pane if that is still open.
    const latest = new Int32Array(2 << (32 - Math.clz32(length)));
    const groupOf = new Int32Array(length);
    const panes = new Float64Array(length);
    let [count, mark, firstSinceMark] = [0, 0, 0];
    for (let row = 0; row < length; row++) {
      const start = row * rowWidth;
      for (; mark < marks.length && marks[mark] < rows.indexAt(row); mark++) firstSinceMark = row;
      const entry = entryOf(latest, codes, keys, row);
      const before = entry < 0 ? -1 : latest[entry] - 1;
      if (entry >= 0) latest[entry] = row + 1;
      panes[row] = canCombine(rows, start, slots, how) ? Math.floor(numbers[start + 1] / paneMs) : Number.NaN;
      const joins = before >= firstSinceMark && panes[before] === panes[row];
      const at = joins ? groupOf[before] : width * count++;
      groupOf[row] = at;
      if (joins) links[before] = row;
      else partials[at] = row;
      partials[at + 1]++;
      for (let field = 0; field < slots.length; field++) {
        const partial = at + PARTIALS_FROM + field;
        const slot = start + slots[field];
        if (how[field] === HOW.sum) partials[partial] += numbers[slot];
        else if (!joins || beats(how[field], numbers[slot], numbers[partials[partial]])) partials[partial] = slot;
      }
    }
    return { partials: partials.subarray(0, width * count), links };
  }
}

/** The partial result of any field but a sum is the slot of the value that it picks. */
const beats = (how: number, value: number, best: number): boolean =>
  how === HOW.last || (how === HOW.min && value < best) || (how === HOW.max && value > best);

function canCombine({ numbers, refs }: Slots, start: number, slots: Int32Array, how: Uint8Array): boolean {
  for (let field = 0; field < slots.length; field++) {
    const slot = start + slots[field];
    if (how[field] === HOW.sum) {
      if (!isSmallInteger(numbers[slot])) return false;
    } else if (how[field] !== HOW.count && Number.isNaN(numbers[slot])) {
      // A missing value is left for the step to count, and one that is no number for it to refuse.
      const ref = refs[2 * slot];
      if (how[field] < HOW.first || !(ref >= FIRST_REF || ref === REF_TRUE || ref === REF_FALSE)) return false;
    }
  }
  return true;
}

/**
 * For each row and key field, a number that is equal just when the values are: a whole number is itself, and each string
 * gets a half. It is NaN for any other value, whose rows are never combined.
 */
function keyCodes({ length, numbers, refs, others, projection }: PackedRows, keys: Int32Array): Float64Array {
  const strings = new Map<string, number>();
  const otherCodes = others.map((value) => {
    if (typeof value !== 'string') return Number.isInteger(value) ? (value as number) : Number.NaN;
    if (!strings.has(value)) strings.set(value, strings.size + 0.5);
    return strings.get(value) as number;
  });
  const codes = new Float64Array(length * keys.length);
  for (let row = 0, at = 0; row < length; row++) {
    for (let key = 0; key < keys.length; key++) {
      const slot = row * (FIELDS_FROM + projection.width) + keys[key];
      const number = numbers[slot];
      codes[at++] = Number.isInteger(number) ? number : Number.isNaN(number) ? otherCodes[refs[2 * slot]] : Number.NaN;
    }
  }
  return codes;
}

/** Where the table has, or will have, the key of this row. It is -1 for a key without a code. */
function entryOf(table: Int32Array, codes: Float64Array, keys: number, row: number): number {
  let hash = 0;
  for (let key = 0; key < keys; key++) {
    const code = codes[row * keys + key];
    if (Number.isNaN(code)) return -1;
    hash = Math.imul((hash + code) ^ (code / 2 ** 32), 0x9e3779b1);
  }
  for (let entry = hash >>> Math.clz32(table.length - 1); ; entry = (entry + 1) & (table.length - 1)) {
    const other = table[entry] - 1;
    let same = 0;
    while (other >= 0 && same < keys && codes[other * keys + same] === codes[row * keys + same]) same++;
    if (other < 0 || same === keys) return entry;
  }
}
