import { createReadStream } from 'node:fs';
import { createGunzip } from 'node:zlib';
import type { Entry } from '../inputs/logs.js';
import { BUFFER_BYTES, inputPaths, lineSplitter } from './io.js';
import { add, finish } from './user-windows.js';

const split = lineSplitter();

// Node inflates a stream on its thread pool, so this loop has some help from a second core.
for await (const block of createReadStream(inputPaths[0]).pipe(createGunzip({ chunkSize: BUFFER_BYTES }))) {
  for (const line of split(block)) {
    const { ts, uid, bytes }: Entry = JSON.parse(line);
    add(ts, uid, bytes);
  }
}
finish();
