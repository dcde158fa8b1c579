import { describeType, fieldOf, isRecord } from '../../../base/keys.js';
import { encodeValue } from '../../../base/values/codec.js';
import { settled } from '../checks.js';
import type { RecordFunction } from '../kind.js';
import { hashOf } from './approx-distinct.js';
import type { Field } from './fields.js';

const NUMERIC = new Set(['sum', 'min', 'max', 'mean', 'percentile', 'top']);

/** Reads what one aggregate takes from a record, and throws if the aggregate could not take it. */
export function inputOf(field: Field, onMissing: () => void): RecordFunction {
  if (field.kind === 'count') return () => null;
  if (field.kind === 'countWhere') {
    const { where } = field;
    return (record) => Boolean(settled(where(record)));
  }
  if (field.kind === 'fold') return (record) => record;

  const { of, kind, name } = field;
  const isNumeric = NUMERIC.has(kind);
  const refuse = (given: string): never => {
    throw new TypeError(`field "${name}": ${kind} needs numbers, but was given ${given}`);
  };
  const select: RecordFunction = (record) => {
    const input =
      (typeof of !== 'string' ? settled(of(record)) : isRecord(record) ? fieldOf(record, of) : null) ?? null;
    if (typeof input === 'number' || typeof input === 'bigint') return input;
    if (input === null) {
      onMissing();
      return null;
    }
    if (isNumeric) refuse(describeType(input));
    // Encoded, so that equal objects are one entry in a Set and no string is mistaken for one.
    return kind === 'countDistinct' ? encodeValue(input) : input;
  };
  if (kind !== 'percentile' && kind !== 'top' && kind !== 'approxDistinct') return select;

  return (record) => {
    const input = select(record);
    if (input === null) return null;
    if (kind === 'approxDistinct') return hashOf(input);
    if (Number.isNaN(input)) refuse('NaN, which has no rank');
    if (kind === 'top') return [input, record];
    const number = Number(input) + 0;
    return typeof input === 'bigint' && !Number.isFinite(number) ? refuse('a bigint too large to be one') : number;
  };
}
