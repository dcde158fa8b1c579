import type { FieldSchema } from '../../../state/schema.js';
import { type Aggregators, aggregators, type FieldSpec } from '../../aggregators.js';
import { type Probe, type Read, readOf, WHOLE_RECORD } from '../kind.js';
import { isFunction, isObject, type OptionReader } from '../option-reader.js';

export type Field = FieldSpec & { name: string };

export function defineFields(read: OptionReader): Field[] {
  const specs = read.fn<(a: Aggregators<unknown>) => unknown>('fields')(aggregators);
  if (!isObject(specs)) read.fail('fields must return an object, like (a) => ({ total: a.count() }).');
  return Object.entries(specs as Record<string, FieldSpec | undefined>).map(([name, spec]) => {
    if (!spec || !(Object.hasOwn(aggregators, spec.kind) || spec.kind === 'countWhere'))
      read.fail(`field "${name}" is not an aggregate like a.count().`);
    const problem = problemWith(spec);
    if (problem) read.fail(`field "${name}": ${problem}.`);
    if ('of' in spec && typeof spec.of === 'string') read.field(`field "${name}"`, spec.of);
    return { ...spec, name };
  });
}

function problemWith(spec: FieldSpec): string | undefined {
  if (spec.kind === 'countWhere' && !isFunction(spec.where)) {
    return 'a.count() takes nothing, or a function that says whether a record counts';
  }
  if (spec.kind === 'fold' && !(isFunction(spec.init) && isFunction(spec.add))) {
    return 'a.fold() takes the functions init and add';
  }
  if (spec.kind === 'top' && !(Number.isSafeInteger(spec.n) && spec.n >= 1)) {
    return "a.top() takes a whole number of records, 1 or more, and then what to rank them by, like a.top(10, 'bytes')";
  }
  if (spec.kind === 'percentile' && !(typeof spec.p === 'number' && spec.p >= 0 && spec.p <= 100)) {
    return "a.percentile() takes what to measure and then a number from 0 to 100, like a.percentile('ms', 95)";
  }
  const hasBadSelector = 'of' in spec && typeof spec.of !== 'string' && !isFunction(spec.of);
  return hasBadSelector ? `a.${spec.kind}() takes a field name or a function` : undefined;
}

/** A top's `n` is part of its kind, because a stored top three cannot become a top ten. */
export const schemaOfField = (field: Field): FieldSchema => [
  field.name,
  field.kind === 'top' ? `top${field.n}` : field.kind,
  'of' in field && typeof field.of === 'string' ? field.of : null,
];

export function readsOf(field: Field): Read[] {
  if (field.kind === 'fold') return [{ fn: field.add, parameter: 1 }];
  if (field.kind === 'countWhere') return [readOf(field.where)];
  if (field.kind === 'top') return [readOf(field.of), WHOLE_RECORD];
  return 'of' in field ? [readOf(field.of)] : [];
}

export function instrumented(field: Field, probe: Probe): Field {
  if ('of' in field && typeof field.of === 'function') return { ...field, of: probe.returning(field.of) };
  if (field.kind === 'countWhere') return { ...field, where: probe.returning(field.where, Boolean) };
  if (field.kind !== 'fold') return field;
  const { init, add, result } = field;
  return { ...field, init: probe.returning(init), add: probe.folding(add), result: result && probe.finishing(result) };
}
