import { literalOf, unboxed } from '../base/values/object-maker.js';

/** The packed values that are not numbers, and the index of the next one to unpack. */
export interface Unread {
  others: readonly unknown[];
  next: number;
}

/**
 * The fields of a record that a pipeline reads, packed side by side in an array of numbers. A field that is not a
 * number is marked there with NaN, which JSON cannot hold, and its value is kept in `others`.
 */
export interface Projection {
  fields: readonly string[];
  /** Builds a record that was just scanned. Here `others` has the same indexes as `fields`. */
  record(numbers: Float64Array, others: readonly unknown[]): Record<string, unknown>;
  pack(record: unknown, numbers: Float64Array, start: number, others: unknown[]): void;
  unpack(numbers: Float64Array, start: number, unread: Unread): Record<string, unknown>;
}

/** This holds at most one projection for each source. */
const projections = new Map<string, Projection>();

/** The same object for equal fields, so that rows from another thread can be packed with this one's. */
export function projectionOf(fields: readonly string[]): Projection {
  const id = JSON.stringify(fields);
  const projection = projections.get(id) ?? { fields, ...compile(fields) };
  projections.set(id, projection);
  return projection;
}

/** Generates separate code for each field, so that V8 can optimise it for the one type that the field has. */
function compile(fields: readonly string[]): Omit<Projection, 'fields'> {
  const recordFrom = (start: string, other: (at: number) => string) =>
    literalOf(fields, (at) => `(held = numbers[${start} + ${at}]) === held ? unboxed(held) : ${other(at)}`);
  const stores = fields.map(
    (field, at) => `if (typeof (held = record[${JSON.stringify(field)}]) === 'number') numbers[start + ${at}] = held;
      else { numbers[start + ${at}] = NaN; others.push(held); }`,
  );
  const source = `return {
    record(numbers, others) { let held; return ${recordFrom('0', (at) => `others[${at}]`)}; },
    unpack(numbers, start, unread) { let held; return ${recordFrom('start', () => 'unread.others[unread.next++]')}; },
    pack(record, numbers, start, others) { let held; ${stores.join('\n')} },
  };`;
  return new Function('unboxed', source)(unboxed);
}
