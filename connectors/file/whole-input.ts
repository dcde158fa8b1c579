import { readFileSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../base/errors.js';
import { whyNotJson } from '../../formats/json/parse.js';
import { MIB } from '../../formats/limits.js';
import { decodeBlock } from '../../formats/registry.js';
import type { Graph } from '../../pipeline/graph.js';
import type { Entry } from '../../pipeline/input.js';
import { SnapshotCheck } from '../../pipeline/snapshot-check.js';
import type { Step } from '../../pipeline/step.js';
import { EMPTY_PREFIX, extended } from './checksum.js';
import { FileReader } from './file-reader.js';
import { causeOf } from './system-error.js';

/** A file that is being written is read only once it has stayed the same for this long. */
const SETTLE_MS = 50;

/** A table's file or S3 object, which is read again from its start when it changes. */
export interface WholeInput {
  /** Undefined if it still has the version `known`. `missing` says why there is nothing to read. */
  read(known: string | undefined): Promise<{ version: string; bytes: Buffer } | { missing: string } | undefined>;
}

/** One version of a `WholeInput`. Its `name` may have an extension that gives the format. */
export interface Content {
  graph: Graph;
  source: Step<'source'>;
  name: string;
  bytes: Buffer;
}

export function wholeFile(path: string): WholeInput {
  const stampNow = () => {
    const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
    return stats ? `${stats.ino} ${stats.size} ${stats.ctimeNs}` : '';
  };
  let stamp: string | undefined;
  return {
    async read(known) {
      if (stamp === stampNow()) return undefined;
      for (const isFirst = stamp === undefined; stamp !== stampNow(); await sleep(SETTLE_MS)) {
        stamp = stampNow();
        if (isFirst) break;
      }
      try {
        const bytes = readFileSync(path);
        const version = `${bytes.length} ${extended(EMPTY_PREFIX, bytes).crc}`;
        return version === known ? undefined : { version, bytes };
      } catch (error) {
        return { missing: causeOf(error) };
      }
    },
  };
}

/** Its entries, a part at a time. Their origins are line numbers. */
export async function* entriesIn({ name, ...content }: Content): AsyncGenerator<Entry[]> {
  const reader = new FileReader(name, { ...content, number: 0, blockBytes: MIB, follow: false, checksummed: false });
  for await (const pieces of reader.pieces()) {
    yield pieces.flatMap((it) => ('count' in it ? decodeBlock(reader.format, it) : 'part' in it ? it.part : it));
  }
}

export const whyUnreadable = (entry: Entry): string | undefined =>
  'unreadable' in entry ? entry.unreadable : 'json' in entry ? whyNotJson(entry.json) : undefined;

/**
 * Why the content must not take the place of a table's rows, as a sentence; undefined if it may. A row that the table
 * refuses is only a dead letter, unless every row is refused.
 */
export async function damageIn(content: Content): Promise<string | undefined> {
  const check = new SnapshotCheck(content.source);
  try {
    for await (const entries of entriesIn(content)) {
      for (const entry of entries) {
        const why = whyUnreadable(entry);
        if (why) return `line ${entry.origin} cannot be read: ${why}.`;
        await check.see(entry);
      }
    }
  } catch (error) {
    return messageOf(error).replace(`Cannot read ${content.name}: `, '');
  }
  return check.refusal;
}
