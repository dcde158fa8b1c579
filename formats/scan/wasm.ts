import { BINARY } from './binary.js';
import { ENDS, INPUT, MAX_LINES, MAX_SLOTS, MEMORY_BYTES, SLOTS } from './layout.js';

/** The exports of `assembly/index.ts`. Each function's first parameter is the length of the input. */
interface Exports {
  countLineFeeds(length: number): number;
  findLines(length: number): number;
  scanJson(length: number, mostLines: number, width: number, exact: boolean): number;
  countPlainRows(length: number, delimiter: number, isPadded: boolean): number;
  scanCsv(
    length: number,
    mostLines: number,
    width: number,
    named: number,
    columns: number,
    delimiter: number,
    isPadded: boolean,
    takesComma: boolean,
    doubtsPoint: boolean,
  ): number;
  othersEnd: { value: number };
}

// Node's types leave this to the DOM's, which the rest of the code must not see.
declare const WebAssembly: {
  Memory: new (limits: { initial: number; maximum: number }) => { buffer: ArrayBuffer };
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { exports: Exports };
};

const PAGE_BYTES = 64 * 1024;

/** This thread's instance of the scanner. All callers share its memory, so each copies its results out. */
export class Wasm {
  readonly exports: Exports;
  readonly memory: Buffer;
  readonly ends: Int32Array;
  /** Each slot as two halves, because copying a NaN as a number may lose its reference. */
  readonly slots: Int32Array;

  constructor() {
    const pages = Math.ceil(MEMORY_BYTES / PAGE_BYTES);
    const memory = new WebAssembly.Memory({ initial: pages, maximum: pages });
    const module = new WebAssembly.Module(Buffer.from(BINARY, 'base64'));
    this.exports = new WebAssembly.Instance(module, { env: { memory } }).exports;
    this.memory = Buffer.from(memory.buffer);
    this.ends = new Int32Array(memory.buffer, ENDS, MAX_LINES);
    this.slots = new Int32Array(memory.buffer, SLOTS, 2 * MAX_SLOTS);
  }

  /** Copies in at most `WINDOW_BYTES`, and returns their length. */
  load(bytes: Buffer): number {
    // This is a plain memcpy, where `set` would copy from shared memory a word at a time.
    this.memory.fill(bytes, INPUT, INPUT + bytes.length);
    return bytes.length;
  }
}

let instance: Wasm | null | undefined;

/** Null where WebAssembly cannot run, as under `--jitless` or `ulimit -v`. The plain decoders then read everything. */
export function wasm(): Wasm | null {
  if (instance === undefined) {
    try {
      instance = new Wasm();
    } catch {
      instance = null;
    }
  }
  return instance;
}
