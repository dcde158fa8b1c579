import { GetObjectCommand, ListObjectsV2Command, type S3Client } from '@aws-sdk/client-s3';
import { linesOf } from '../../connectors/lines.js';
import type { NextOf, Page } from './reorder.js';
import { readWithRetries } from './retry.js';

const OBJECT_NAME = /^(\d{16})\.jsonl$/;
const GETS_IN_FLIGHT = 8;

interface Listed {
  key: string;
  first: number;
  storedAtMs: number;
}

/**
 * Reads objects of JSON lines, named by their first number, for ever. Under `ordering: none` each lane has a folder
 * below the prefix. Objects that end before `nextOf(lane)` are not fetched. The lanes of a wide merge can store an
 * object before the one that precedes it, so a gap is passed only when the object after it is `gapTimeoutMs` old.
 */
export async function* objectPages(
  s3: S3Client,
  { bucket, prefix, gapTimeoutMs }: { bucket: string; prefix: string; gapTimeoutMs: number },
  nextOf: NextOf,
  signal?: AbortSignal,
): AsyncGenerator<Page> {
  const lastKeyIn = new Map<string, string | undefined>([[prefix, undefined]]);

  async function* list(folder: string): AsyncGenerator<Listed[]> {
    const query = { Bucket: bucket, Prefix: folder, Delimiter: '/', StartAfter: lastKeyIn.get(folder) };
    let token: string | undefined;
    do {
      const command = new ListObjectsV2Command({ ...query, ContinuationToken: token });
      const listing = await readWithRetries(() => s3.send(command, { abortSignal: signal }), signal);
      for (const { Prefix: below } of listing.CommonPrefixes ?? []) {
        if (below && !lastKeyIn.has(below)) lastKeyIn.set(below, undefined);
      }
      yield (listing.Contents ?? []).flatMap(({ Key: key = '', LastModified }) => {
        const match = OBJECT_NAME.exec(key.slice(folder.length));
        return match ? { key, first: Number(match[1]), storedAtMs: LastModified?.getTime() ?? 0 } : [];
      });
      token = listing.NextContinuationToken;
    } while (token);
  }

  async function get({ key, first }: Listed, lane: string | undefined) {
    const bytes = await readWithRetries(async () => {
      const { Body } = await s3.send(new GetObjectCommand({ Bucket: bucket, Key: key }), { abortSignal: signal });
      return (await Body?.transformToByteArray()) ?? new Uint8Array();
    }, signal);
    return linesOf({ first, bytes }, lane);
  }

  /** The number after the last line that was read from the prefix itself. */
  let end = 0;

  async function* read(folder: string): AsyncGenerator<Page> {
    const lane = folder === prefix ? undefined : folder.slice(prefix.length, -1);
    // Ages are as of the listing: a slow consumer may reach a gap long after it has been filled.
    const listedAtMs = Date.now();
    const isEarly = ({ first, storedAtMs }: Listed) =>
      lane === undefined && first > Math.max(end, nextOf(lane)) && listedAtMs - storedAtMs < gapTimeoutMs;
    for await (const listed of list(folder)) {
      const wanted = listed.filter((_, index) => (listed[index + 1]?.first ?? Infinity) > nextOf(lane));
      while (wanted.length > 0) {
        if (isEarly(wanted[0])) return;
        const objects = wanted.splice(0, GETS_IN_FLIGHT);
        const fetched = await Promise.all(objects.map((object) => get(object, lane)));
        for (const [at, object] of objects.entries()) {
          if (isEarly(object)) return;
          lastKeyIn.set(folder, object.key);
          if (lane === undefined) end = object.first + fetched[at].length;
          yield { lines: fetched[at], caughtUp: false, shards: 1 };
        }
      }
    }
  }

  for (;;) {
    // A folder found on the way joins this same pass.
    for (const folder of lastKeyIn.keys()) yield* read(folder);
    yield { lines: [], caughtUp: true, shards: 1 };
  }
}
