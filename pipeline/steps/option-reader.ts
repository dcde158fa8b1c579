import { PipelineError } from '../../base/errors.js';
import { durationMs, parseDuration } from '../duration.js';

type Options = Record<string, unknown>;

/** Reads the options of one step. JavaScript callers have no compiler, so everything is checked here. */
export class OptionReader {
  readonly #known: Set<string>;
  /** What its errors begin with. */
  readonly #subject: string;

  constructor(
    private readonly step: string,
    private readonly options: Options,
    part?: string,
  ) {
    this.#known = new Set(part ? [] : ['stateless']);
    this.#subject = `step "${step}"${part ? `, ${part}` : ''}`;
  }

  /** A reader for an object inside the options. `name` says in errors where that is. */
  part(name: string, options: Options): OptionReader {
    return new OptionReader(this.step, options, name);
  }

  fail(problem: string): never {
    throw new PipelineError([`${this.#subject}: ${problem}`]);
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
      `${this.#subject}: ${key}`,
      leastMs,
    );

  /** `[from, to]`, of which either may be negative. */
  range = (key: string): { fromMs: number; toMs: number } => {
    const isRange = (ends: unknown) =>
      Array.isArray(ends) && ends.length === 2 && [...ends].every((end) => signedMs(end) !== undefined);
    const [from, to] = this.take<unknown[]>(key, "two durations in whole milliseconds, like ['-5m', '30m']", isRange);
    const [fromMs, toMs] = [signedMs(from), signedMs(to)] as number[];
    if (fromMs > toMs)
      this.fail(`${key} goes from ${from} back to ${to}, so nothing is in it. Put the lower end first.`);
    return { fromMs, toMs };
  };

  count(key: string, least: number): number | undefined {
    const accepts = (value: unknown) => Number.isSafeInteger(value) && (value as number) >= least;
    return this.optional(key, () => this.take<number>(key, `a whole number, ${least} or more`, accepts));
  }

  oneOf<T extends string>(key: string, choices: readonly T[]): T | undefined {
    const expected = `one of ${choices.map((choice) => `'${choice}'`).join(', ')}`;
    return this.optional(key, () => this.take<T>(key, expected, (value) => choices.includes(value as T)));
  }

  /** Fails if what was given for fields is a function, or has one in it. */
  refuseFunction(key: string, given: unknown): void {
    if (![given].flat().some(isFunction)) return;
    this.fail(
      `${key} must be a field name or a list of them, not a function, because the planner compares keys by name. ` +
        'Compute the value in a map before this step, and name its field here.',
    );
  }

  names(key: string): string[] {
    this.refuseFunction(key, this.options[key]);
    const given = this.optional(key, () => this.take<string[]>(key, 'a field name or a list of them', isNames));
    return [...new Set([given ?? []].flat())].map((name) => this.field(key, name));
  }

  /** A field's own name can be any text, so only what is plainly a mistyped path is refused. */
  field(key: string, name: string): string {
    if (/^\w[\w.]*\.\.[\w.]*\w$/.test(name))
      this.fail(`${key}: the path '${name}' has an empty name between two dots.`);
    return name;
  }

  refuseOthers(): void {
    const other = Object.keys(this.options).find((key) => !this.#known.has(key));
    if (other) this.fail(`there is no option "${other}". It takes ${[...this.#known].sort().join(', ')}.`);
  }
}

function signedMs(duration: unknown): number | undefined {
  const isNegative = typeof duration === 'number' ? duration < 0 : typeof duration === 'string' && duration[0] === '-';
  const ms = parseDuration(
    !isNegative ? duration : typeof duration === 'string' ? duration.slice(1) : -Number(duration),
  );
  // Adding to 0 turns -0 into 0.
  return ms === undefined ? undefined : 0 + (isNegative ? -ms : ms);
}

export const isFunction = (value: unknown) => typeof value === 'function';
export const isObject = (value: unknown): value is Options => typeof value === 'object' && value !== null;
export const isNames = (value: unknown) => [value].flat().every((name) => typeof name === 'string');
