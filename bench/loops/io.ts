import { openSync, readSync, writeFileSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';
import type { Entry } from '../inputs/logs.js';

const BUFFER_BYTES = 1 << 16;

const [inputPath, outputPath] = process.argv.slice(2);
const output = openSync(outputPath, 'w');
let pending = '';

export function forEachEntry(use: (entry: Entry) => void): void {
  const input = openSync(inputPath, 'r');
  const buffer = Buffer.allocUnsafe(BUFFER_BYTES);
  const decoder = new StringDecoder();
  let rest = '';
  for (let size = readSync(input, buffer); size > 0; size = readSync(input, buffer)) {
    const lines = (rest + decoder.write(buffer.subarray(0, size))).split('\n');
    rest = lines.pop() as string;
    for (const line of lines) use(JSON.parse(line));
  }
}

export function write(record: object): void {
  pending += `${JSON.stringify(record)}\n`;
  if (pending.length >= BUFFER_BYTES) flush();
}

export function flush(): void {
  writeFileSync(output, pending);
  pending = '';
}
