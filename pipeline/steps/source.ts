import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { ColumnType } from '../../formats/format.js';
import { FORMAT_NAMES, type FormatName } from '../../formats/registry.js';
import { OUT, type RecordFunction, readOf, STATELESS, type StepKind, WHOLE_RECORD } from './kind.js';
import { isFunction, isObject } from './option-reader.js';

export interface Source {
  format?: FormatName;
  columns?: Readonly<Record<string, ColumnType>>;
  parse?: RecordFunction;
  schema?: StandardSchemaV1;
  eventTime?: string | RecordFunction;
  timeUnit: 'ms' | 's';
  latenessMs: number;
}

const isColumns = (value: unknown) =>
  isObject(value) && Object.values(value).every((type) => ['number', 'boolean', 'string'].includes(type as string));

export const source: StepKind<Source> = {
  define: (read) => ({
    format: read.oneOf('format', FORMAT_NAMES),
    columns: read.optional('columns', (key) => read.take(key, "like { mag: 'number', ok: 'boolean' }", isColumns)),
    parse: read.optional('parse', read.fn<RecordFunction>),
    schema: read.optional('schema', (key) => read.take(key, 'a Standard Schema', (it) => '~standard' in Object(it))),
    eventTime: read.optional('eventTime', (key) =>
      read.take<string>(key, 'a field name or a function', (it) => typeof it === 'string' || isFunction(it)),
    ),
    timeUnit: read.oneOf('timeUnit', ['ms', 's']) ?? 'ms',
    latenessMs: read.optional('lateness', (key) => read.duration(key, 0)) ?? 0,
  }),
  traits: ({ parse, schema, eventTime }) => ({
    ...STATELESS,
    selectivity: parse ? 'at-most-one' : 'exactly-one',
    reads: parse || schema ? [WHOLE_RECORD] : eventTime === undefined ? [] : [readOf(eventTime)],
    passesOn: parse || schema ? [] : [OUT],
  }),
  // `parse` may change its raw value, so it and the schema are watched from outside, as one call.
  instrument: ({ eventTime }, probe) =>
    typeof eventTime === 'function' ? { eventTime: probe.returning(eventTime) } : {},
  create: null,
};
