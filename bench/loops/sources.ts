import type { Entry } from '../inputs/logs.js';
import { blocksOfLines, inputPaths } from './io.js';
import { add, finish } from './user-windows.js';

/** Gives a function that returns the file's next entry. */
function reader(path: string): () => Entry | undefined {
  const blocks = blocksOfLines(path);
  let lines: string[] | undefined = [];
  let at = 0;
  return () => {
    while (lines && at === lines.length) {
      lines = blocks.next().value;
      at = 0;
    }
    return lines && JSON.parse(lines[at++]);
  };
}

const [nextEven, nextOdd] = inputPaths.map(reader);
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
