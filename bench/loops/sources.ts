import type { Entry } from '../inputs/logs.js';
import { inputPaths } from './io.js';
import { recordReader } from './record-reader.js';
import { add, finish } from './user-windows.js';

const [nextEven, nextOdd] = inputPaths.map((path) => recordReader<Entry>(path));
let even = nextEven();
let odd = nextOdd();

// The earlier entry goes first, and a tie goes to the first file.
while (even || odd) {
  if (even && (!odd || even.ts <= odd.ts)) {
    add(even.ts, even.uid, even.bytes);
    even = nextEven();
  } else if (odd) {
    add(odd.ts, odd.uid, odd.bytes);
    odd = nextOdd();
  }
}
finish();
