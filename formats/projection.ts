import { literalOf, unboxed } from '../base/values/object-maker.js';

/** Values that are no numbers, and the place of the first that has not been used. */
export interface Unread {
  others: readonly unknown[];
  next: number;
}

/**
 * The fields of a record that are read, when nothing uses the others. They are held as numbers, one after the other.
 * JSON has no NaN, so that stands for a field that is no number, whose value is kept apart.
 */
export interface Projection {
  fields: readonly string[];
  /** Each of `others` is at its field's place. */
  record(numbers: Float64Array, others: readonly unknown[]): Record<string, unknown>;
  pack(record: unknown, numbers: Float64Array, start: number, others: unknown[]): void;
  unpack(numbers: Float64Array, start: number, unread: Unread): Record<string, unknown>;
}

/** One for each source at most. */
const projections = new Map<string, Projection>();

/** The same object for equal fields, so that rows from another thread can be packed with this one's. */
export function projectionOf(fields: readonly string[]): Projection {
  const id = JSON.stringify(fields);
  const projection = projections.get(id) ?? { fields, ...compile(fields) };
  projections.set(id, projection);
  return projection;
}

/** Compiled, so that each field has code of its own, which meets one kind of value. */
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
