import { type Aggregators, aggregators, type FieldSpec } from './aggregators.js';
import { durationMs } from './duration.js';
import { PipelineError } from './errors.js';
import type { Definition, StepKind } from './step.js';
import type { Window } from './windows.js';

type Options = Record<string, unknown>;

/** Reads the options of one step. JavaScript callers have no compiler, so everything is checked here. */
class OptionReader {
  readonly #known = new Set(['stateless']);

  constructor(
    private readonly step: string,
    private readonly options: Options,
  ) {}

  fail(problem: string): never {
    throw new PipelineError([`step "${this.step}": ${problem}`]);
  }

  take<T>(key: string, expected: string, accepts: (value: unknown) => boolean): T {
    this.#known.add(key);
    if (!accepts(this.options[key])) this.fail(`${key} must be ${expected}.`);
    return this.options[key] as T;
  }

  optional<T>(key: string, read: (key: string) => T): T | undefined {
    this.#known.add(key);
    return this.options[key] === undefined ? undefined : read(key);
  }

  fn = <F>(key: string): F => this.take(key, 'a function', isFunction);

  duration = (key: string, leastMs = 1): number =>
    durationMs(
      this.take(key, 'given', (value) => value !== undefined),
      `step "${this.step}": ${key}`,
      leastMs,
    );

  count(key: string, least: number): number | undefined {
    const accepts = (value: unknown) => Number.isSafeInteger(value) && (value as number) >= least;
    return this.optional(key, () => this.take<number>(key, `a whole number, ${least} or more`, accepts));
  }

  oneOf<T extends string>(key: string, choices: readonly T[]): T | undefined {
    const expected = `one of ${choices.map((choice) => `'${choice}'`).join(', ')}`;
    return this.optional(key, () => this.take<T>(key, expected, (value) => choices.includes(value as T)));
  }

  names(key: string): string[] {
    const given = this.optional(key, () => this.take<string[]>(key, 'a field name or a list of them', isNames));
    return [...new Set([given ?? []].flat())];
  }

  refuseOthers(): void {
    const other = Object.keys(this.options).find((key) => !this.#known.has(key));
    if (other) this.fail(`there is no option "${other}". It takes ${[...this.#known].sort().join(', ')}.`);
  }
}

const isFunction = (value: unknown) => typeof value === 'function';
const isObject = (value: unknown): value is Options => typeof value === 'object' && value !== null;
const isNames = (value: unknown) => [value].flat().every((name) => typeof name === 'string');
const isColumns = (value: unknown) =>
  isObject(value) && Object.values(value).every((type) => ['number', 'boolean', 'string'].includes(type as string));

function fields(read: OptionReader): (FieldSpec & { name: string })[] {
  const specs = read.fn<(a: Aggregators<unknown>) => unknown>('fields')(aggregators);
  if (!isObject(specs)) read.fail('fields must return an object, like (a) => ({ total: a.count() }).');
  return Object.entries(specs as Record<string, FieldSpec | undefined>).map(([name, spec]) => {
    if (!spec || !Object.hasOwn(aggregators, spec.kind))
      read.fail(`field "${name}" is not an aggregate like a.count().`);
    if ('of' in spec && typeof spec.of !== 'string' && !isFunction(spec.of)) {
      read.fail(`field "${name}": a.${spec.kind}() takes a field name or a function.`);
    }
    if (spec.kind === 'fold' && !(isFunction(spec.init) && isFunction(spec.add))) {
      read.fail(`field "${name}": a.fold() takes the functions init and add.`);
    }
    return { ...spec, name };
  });
}

function pairing(read: OptionReader): Pick<Definition<'lookup'>, 'on' | 'combine'> {
  const on = read.take<Options>('on', 'field names, or { left, right }', (value) => value !== undefined);
  const [left, right] = (isNames(on) ? [on, on] : [on?.left, on?.right]).map((side) => [side].flat() as string[]);
  if (!isNames(left) || !isNames(right) || left.length === 0 || left.length !== right.length) {
    read.fail('on must be field names, or { left, right } with equally many on each side.');
  }
  return { on: [left, right], combine: read.fn('combine') };
}

type Body<K extends StepKind> = Omit<Definition<K>, 'kind'>;
const forwarding = (read: OptionReader): Body<'map'> => ({ fn: read.fn('fn'), forwards: read.names('forwards') });
const keyed = (read: OptionReader) => ({
  partitionBy: read.names('partitionBy'),
  ttlMs: read.optional('ttl', read.duration),
});

const BODIES: { [K in StepKind]: (read: OptionReader) => Body<K> } = {
  source: (read) => ({
    format: read.oneOf('format', ['jsonl', 'csv', 'text']),
    columns: read.optional('columns', (key) => read.take(key, "like { mag: 'number', ok: 'boolean' }", isColumns)),
    parse: read.optional('parse', read.fn<() => unknown>),
    schema: read.optional('schema', (key) => read.take(key, 'a Standard Schema', (it) => '~standard' in Object(it))),
    eventTime: read.optional('eventTime', (key) =>
      read.take<string>(key, 'a field name or a function', (it) => typeof it === 'string' || isFunction(it)),
    ),
    timeUnit: read.oneOf('timeUnit', ['ms', 's']) ?? 'ms',
    latenessMs: read.optional('lateness', (key) => read.duration(key, 0)) ?? 0,
  }),
  map: forwarding,
  flatMap: forwarding,
  filter: (read) => ({ fn: read.fn('fn') }),
  mapAsync: (read) => ({
    ...forwarding(read),
    concurrency: read.count('concurrency', 1) ?? 8,
    retries: read.count('retries', 0) ?? 0,
  }),
  route: (read) => {
    const branches = read.names('branches');
    return branches.length > 0 ? { fn: read.fn('fn'), branches } : read.fail('it needs a list of branch names.');
  },
  union: () => ({}),
  scan: (read) => ({ ...keyed(read), init: read.fn('init'), step: read.fn('step'), forwards: read.names('forwards') }),
  process: (read) => ({
    ...keyed(read),
    init: read.fn('init'),
    onRecord: read.fn('onRecord'),
    onTimer: read.optional('onTimer', read.fn<() => unknown>),
    forwards: read.names('forwards'),
  }),
  aggregate: (read) => ({
    partitionBy: read.names('partitionBy'),
    window: read.take<Window>('window', "a window, like tumbling('5s')", (it) => isObject(it) && 'kind' in it),
    fields: fields(read),
  }),
  distinct: (read) => {
    const body = keyed(read);
    return body.partitionBy.length > 0
      ? body
      : read.fail('partitionBy must name the fields that make a record distinct.');
  },
  batch: (read) => {
    const body = { size: read.count('size', 1), timeMs: read.optional('time', read.duration) };
    return body.size || body.timeMs ? body : read.fail('it needs a size, a time or both.');
  },
  join: (read) => ({ ...pairing(read), withinMs: read.duration('within', 0) }),
  lookup: pairing,
  sink: () => ({}),
  forEach: (read) => ({ fn: read.fn('fn'), retries: read.count('retries', 0) ?? 2 }),
};

/** Checks what the user wrote for a step and puts it in the one form that the engine reads. */
export function define(kind: StepKind, name: string, options: object = {}): Definition {
  const read = new OptionReader(name, options as Options);
  const body = BODIES[kind](read);
  read.refuseOthers();
  return { ...body, kind, stateless: (options as Options).stateless === true } as Definition;
}
