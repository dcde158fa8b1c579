import { UsageError } from '../../base/errors.js';
import { type KeyId, keyObjectOf } from '../../base/keys.js';
import { groupsOfSlices, SLICES, sliceOf } from '../../engine/savepoint/slices.js';
import type { Graph } from '../../pipeline/graph.js';
import { EntryWriter } from '../../state/entry-writer.js';
import { type Copy, copyOf, holdersOf, type InspectOptions, UNROUTED_GROUP } from './copies.js';
import type { StoredState } from './stored-state.js';

export interface KeySize {
  step: string;
  key: Record<string, unknown>;
  /** What its state takes when it is saved, before any compression. */
  bytes: number;
}

/** A key's place in a listing: its step, its slice of the key groups, and the text that it is sorted by there. */
type Place = [step: string, slice: number, key: string];

/** The keys of one slice of one step. */
export interface Page {
  keys: KeySize[];
  /** The text to give as `after` for a listing that goes on behind `keys[at]`. */
  cursorAt(at: number): string;
}

const PAGE_KEYS = 4096;

/** Every key, in an order that stays the same for as long as the plan does. It holds one slice of one step at a time. */
export async function* pagesOfKeys(
  graph: Graph,
  stored: StoredState,
  options: InspectOptions & { after?: string | undefined },
): AsyncGenerator<Page> {
  const holders = holdersOf(graph, stored, options);
  const after = options.after === undefined ? undefined : placeOf(options.after);
  const first = after ? holders.findIndex(({ name }) => name === after[0]) : 0;
  if (first < 0) throw badCursor();
  for (const holder of holders.slice(first)) {
    const { name, schema } = holder;
    const step = stored.of(name);
    const [, firstSlice, lastText] = after?.[0] === name ? after : [name, 0, undefined];
    for (let slice = firstSlice; step && slice < SLICES; slice++) {
      if (step.routedBy.length === 0 && slice !== sliceOf(UNROUTED_GROUP)) continue;
      const isNew = ({ text }: Sized) => slice > firstSlice || lastText === undefined || text > lastText;
      const sizes = sizesIn(await copyOf(holder, step, groupsOfSlices(slice))).filter(isNew);
      sizes.sort((a, b) => (a.text < b.text ? -1 : 1));
      for (let start = 0; start < sizes.length; start += PAGE_KEYS) {
        const page = sizes.slice(start, start + PAGE_KEYS);
        yield {
          keys: page.map(({ id, bytes }) => ({ step: name, key: keyObjectOf(id, schema.keys[0]), bytes })),
          cursorAt: (at) => Buffer.from(JSON.stringify([name, slice, page[at].text])).toString('base64url'),
        };
      }
    }
  }
}

interface Sized {
  id: KeyId;
  /** Differs for any two keys. */
  text: string;
  bytes: number;
}

function sizesIn({ store }: Copy): Sized[] {
  const sizes = new Map<KeyId, Sized>();
  const writer = new EntryWriter();
  for (const [name, part] of store.parts) {
    for (const entry of part.entries(true)) {
      const [id] = entry;
      if (id === undefined) continue;
      writer.length = 0;
      writer.add(undefined, name, entry, part.hasOwnArrays ?? false);
      const known = sizes.get(id);
      if (known) known.bytes += writer.length;
      else sizes.set(id, { id, text: `${id} ${typeof id}`, bytes: writer.length });
    }
  }
  return [...sizes.values()];
}

const badCursor = () => new UsageError('The place to go on after is not one that a listing of these steps gave.');

function placeOf(cursor: string): Place {
  try {
    const [step, slice, key] = JSON.parse(Buffer.from(cursor, 'base64url').toString());
    if (Number.isInteger(slice) && slice >= 0 && slice < SLICES && typeof key === 'string') return [step, slice, key];
  } catch {
    // It is refused below, like any other text that is no cursor.
  }
  throw badCursor();
}
