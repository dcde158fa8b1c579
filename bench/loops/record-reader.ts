import { blocksOfLines } from './io.js';

/** Gives a function that returns the file's next record. */
export function recordReader<T>(path: string): () => T | undefined {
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
