import type { KeyId } from '../base/keys.js';
import type { Order } from '../base/order.js';
import type { Entry } from './part.js';
import type { StateSchema } from './schema.js';

// Version 1 of saved state had numbered parts, and one cell for each key that held all of the key's lists and timers.
// This file turns its entries into today's. It must go on describing that version, whatever becomes of the steps.

type Timer = { due: number; order: Order };
type Held = { time: number; order: Order; value: unknown; origin: unknown };
type Session = { start: number; log: { order: Order; inputs: unknown[] }[] };
type Batch = { records: unknown[]; time: number; due: number };

/** For each of today's parts that the old cell fed, how to get its content from that cell. */
type Conversion = Record<string, (cell: never) => unknown[]>;

const asItIs = (cell: unknown) => [cell];

/** Epochs start at 1, so these stamps keep the records' order and come before every real one. */
const side = (slot: number) => (cell: [number, unknown][][]) => [
  cell[slot].map(([time, record], at) => [time, [0, at], record]),
];

const TIMERS: Conversion = {
  timers: (cell: Timer | Map<number, Timer>) =>
    (cell instanceof Map ? [...cell.values()] : [cell]).map(({ due, order }) => [due, order]),
};

const SESSIONS: Conversion = {
  sessions: (cell: Session[]) => [cell.map(({ log: _log, ...session }) => session)],
  // The records' own times were not kept. Any time within their session serves.
  log: (cell: Session[]) => [cell.flatMap(({ start, log }) => log.map(({ order, inputs }) => [start, order, inputs]))],
};

const HELD: Conversion = {
  held: (cell: Held[]) => [cell.map(({ time, order, value, origin }) => [time, order, value, origin])],
};

function conversionOf({ kind, options }: StateSchema, part: number): Conversion {
  if (kind === 'join') return { left: side(0), right: side(1) };
  if (kind === 'lookup') return part === 0 ? HELD : { versions: asItIs };
  if (kind === 'batch') return { batch: ({ records, time, due }: Batch) => [records.map((it) => [due, time, it])] };
  if (kind !== 'aggregate') return part === 0 ? { states: asItIs } : TIMERS;
  if (options?.kind === 'fixed') return { windows: (cell) => [part, cell] };
  return options?.kind === 'session' ? SESSIONS : { counting: asItIs };
}

/** An old entry is `[part, key, cell]`, and has no cell when the key was deleted. */
export function fromVersion1(schema: StateSchema, old: unknown[]): [part: string, ...Entry][] {
  const [part, key, cell] = old as [number, KeyId, never];
  return Object.entries(conversionOf(schema, part)).map(([name, convert]) => [
    name,
    key,
    ...(old.length === 3 ? convert(cell) : []),
  ]);
}

/** Only fixed windows dropped parts, and each was numbered by its window's end. */
export const droppedPartFromVersion1 = (end: number): [part: string, ...Entry] => ['windows', undefined, end];
