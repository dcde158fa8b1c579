import { parseJson } from '../json/parse.js';
import { FIXED_OTHERS, type Projection } from '../projection.js';
import { MAX_LINES, MAX_SLOTS, OTHERS } from './layout.js';
import type { Scanned } from './scanner.js';
import type { Wasm } from './wasm.js';

const LEAD = Buffer.from(JSON.stringify(FIXED_OTHERS).slice(0, -1));
const CLOSE_ARRAY = 93;

/** One scanner's copy of what the module made of its last window. */
export class Batch implements Scanned {
  count = 0;
  ends = new Int32Array(0);
  numbers = new Float64Array(0);
  refs = new Int32Array(0);
  others: unknown[] = [];
  readonly width: number;
  readonly timeSlot: number;

  constructor(
    readonly projection: Projection,
    readonly isWhole: boolean,
    timeField: string | undefined,
  ) {
    const projected = projection.fields.find(({ name }) => name === timeField);
    this.timeSlot = projected?.slot ?? projection.width;
    this.width = projection.width + (projected || timeField === undefined ? 1 : 2);
  }

  /** How many lines the module has room for. */
  get mostLines(): number {
    return Math.min(MAX_LINES, Math.floor(MAX_SLOTS / this.width));
  }

  /** Takes the results of a call that went through `count` lines. */
  collect({ exports, memory, ends, slots }: Wasm, count: number): this {
    if (count > this.ends.length) {
      this.ends = new Int32Array(2 * count);
      this.numbers = new Float64Array(2 * count * this.width);
      this.refs = new Int32Array(this.numbers.buffer);
    }
    this.count = count;
    this.ends.set(ends.subarray(0, count));
    this.refs.set(slots.subarray(0, 2 * count * this.width));
    // One call makes all the strings, arrays and long numbers, and none of them keeps the window's text alive. The
    // lead overwrites the last slots, which have been copied.
    const end = exports.othersEnd.value;
    memory.set(LEAD, OTHERS - LEAD.length);
    memory[end] = CLOSE_ARRAY;
    this.others = parseJson(memory.toString('utf8', OTHERS - LEAD.length, end + 1)) as unknown[];
    for (const [ref, value] of FIXED_OTHERS.entries()) this.others[ref] = value;
    return this;
  }
}
