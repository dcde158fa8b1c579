import { appendFileSync, createReadStream, writeFileSync } from 'node:fs';
import type { OriginInfo } from '../../base/origin.js';

/** The first difference between two outputs. A missing line is undefined. */
export interface Mismatch {
  /** Counts the expected lines from 1. */
  number: number;
  origin: OriginInfo;
  expected: string | undefined;
  actual: string | undefined;
}

/** Splits at LF only: readline would also split at the U+2028 that JSON leaves unescaped. */
async function* linesOf(path: string): AsyncGenerator<string, undefined> {
  let rest = '';
  for await (const text of createReadStream(path, 'utf8')) {
    const lines = (text as string).split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() as string;
    yield* lines;
  }
}

/** The lines that one output should have, each with its origin. They wait on disk, so the input may be any size. */
export class Transcript {
  #pending = '';

  constructor(private readonly path: string) {
    writeFileSync(path, '');
  }

  add(line: string, origin: OriginInfo): void {
    this.#pending += `${JSON.stringify([line, origin])}\n`;
  }

  flush(): void {
    if (this.#pending) appendFileSync(this.path, this.#pending);
    this.#pending = '';
  }

  async *#entries(): AsyncGenerator<{ number: number; expected: string; origin: OriginInfo }> {
    let number = 0;
    for await (const line of linesOf(this.path)) {
      const [expected, origin] = JSON.parse(line);
      yield { number: ++number, expected, origin };
    }
  }

  async compareInOrder(actualPath: string): Promise<Mismatch | undefined> {
    let number = 1;
    const lines = linesOf(actualPath);
    for await (const entry of this.#entries()) {
      const { value: actual } = await lines.next();
      if (actual !== entry.expected) return { ...entry, actual };
      number++;
    }
    const { value: actual } = await lines.next();
    return actual === undefined ? undefined : { number, origin: null, expected: undefined, actual };
  }

  /** Holds the distinct lines of the actual output in memory. */
  async compareInAnyOrder(actualPath: string): Promise<Mismatch | undefined> {
    const unmatched = new Map<string, number>();
    for await (const line of linesOf(actualPath)) unmatched.set(line, (unmatched.get(line) ?? 0) + 1);
    let number = 1;
    for await (const entry of this.#entries()) {
      const left = unmatched.get(entry.expected) ?? 0;
      if (left === 0) return { ...entry, actual: undefined };
      if (left === 1) unmatched.delete(entry.expected);
      else unmatched.set(entry.expected, left - 1);
      number++;
    }
    const [actual] = unmatched.keys();
    return actual === undefined ? undefined : { number, origin: null, expected: undefined, actual };
  }
}
