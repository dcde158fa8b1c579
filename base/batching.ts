export function inGroupsOf<T>(size: number, items: T[]): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
}

/** Cuts a list into runs of at most `maxBytes`, or of one item if that alone is more. */
export function inRuns<T>(items: T[], bytesOf: (item: T) => number, maxBytes: number, maxItems = Infinity): T[][] {
  const runs: T[][] = [];
  let room = -1;
  for (const item of items) {
    if (bytesOf(item) > room || runs[runs.length - 1].length === maxItems) {
      runs.push([]);
      room = maxBytes;
    }
    runs[runs.length - 1].push(item);
    room -= bytesOf(item);
  }
  return runs;
}
