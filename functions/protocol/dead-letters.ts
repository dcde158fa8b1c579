/** Dead letters are blobs of JSON lines under this prefix. Nothing removes them. */
export const DEAD_LETTERS = 'dead-letters/';

/** Names sort as their first lines' numbers do, and a repeated write replaces an object with the same bytes. */
export function objectName(series: string | undefined, first: number): string {
  return `${series === undefined ? '' : `${series}/`}${String(first).padStart(16, '0')}.jsonl`;
}
