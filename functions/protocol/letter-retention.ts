import { pack, unpack } from '../../base/container.js';
import type { Item, Ports } from '../ports.js';
import { DEAD_LETTERS } from './deliver.js';
import { LETTER_INPUTS, listLetters } from './letters.js';

export const LETTER_AGES_KEY = 'letter-ages';

/** The letters are listed this often in one retention period, so one is kept for at most two such steps too long. */
const LISTINGS_PER_PERIOD = 24;

/** For each series, the first number of the last object that was stored at this time. */
interface Listing {
  atMs: number;
  last: [series: string, first: number][];
}

/**
 * Removes the dead letters that are older than the retention, and their inputs. An object's own date would not tell,
 * because redacting a letter writes it again. So a table item remembers how far the numbers had got at earlier times.
 */
export async function expireLetters({ table, blobs, clock }: Ports, item: Item | undefined, retentionMs: number) {
  const listings = item ? unpack<Listing[]>('ages', item.data) : [];
  const nowMs = clock.nowMs();
  if (nowMs - (listings.at(-1)?.atMs ?? -Infinity) < retentionMs / LISTINGS_PER_PERIOD) return;

  const objects = await listLetters(blobs);
  const listing: Listing = { atMs: clock.nowMs(), last: [...new Map(objects.map((it) => [it.series, it.first]))] };
  const isOld = ({ atMs }: Listing) => atMs + retentionMs <= nowMs;
  const expiredUpTo = new Map(listings.findLast(isOld)?.last);
  const expired = objects.filter(({ series, first }) => first <= (expiredUpTo.get(series) ?? -1));
  // The inputs go first, because they are found only by their letters' names.
  for (const prefix of expired.length > 0 ? [LETTER_INPUTS, DEAD_LETTERS] : []) {
    await blobs.remove(expired.map(({ name }) => prefix + name));
  }
  const version = item?.version ?? 0;
  // A tick that loses this race has done the same as the one that won.
  await table.write(
    LETTER_AGES_KEY,
    version,
    version + 1,
    pack('ages', [...listings.filter((it) => !isOld(it)), listing]),
  );
}
