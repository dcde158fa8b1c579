// A loop is started as: node LOOP INPUT... OUTPUT
import { openSync, readSync, writeFileSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';

export const BUFFER_BYTES = 1 << 16;

export const inputPaths = process.argv.slice(2, -1);
const output = openSync(process.argv[process.argv.length - 1], 'w');
let pending = '';

/** Gives a function that takes each block of a file in turn, and returns the lines that end in it. */
export function lineSplitter(): (block: Buffer) => string[] {
  const decoder = new StringDecoder();
  let rest = '';
  return (block) => {
    const lines = (rest + decoder.write(block)).split('\n');
    rest = lines.pop() as string;
    return lines;
  };
}

export function* blocksOfLines(path: string): Generator<string[]> {
  const input = openSync(path, 'r');
  const buffer = Buffer.allocUnsafe(BUFFER_BYTES);
  const split = lineSplitter();
  for (let size = readSync(input, buffer); size > 0; size = readSync(input, buffer)) {
    yield split(buffer.subarray(0, size));
  }
}

export function forEachLine(use: (line: string) => void): void {
  for (const lines of blocksOfLines(inputPaths[0])) for (const line of lines) use(line);
}

export function forEachRecord<T>(use: (record: T) => void): void {
  forEachLine((line) => use(JSON.parse(line)));
}

export function write(record: object): void {
  pending += `${JSON.stringify(record)}\n`;
  if (pending.length >= BUFFER_BYTES) flush();
}

export function flush(): void {
  writeFileSync(output, pending);
  pending = '';
}
