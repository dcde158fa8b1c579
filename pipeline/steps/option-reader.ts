import { PipelineError } from '../../base/errors.js';
import { durationMs } from '../duration.js';

type Options = Record<string, unknown>;

/** Reads the options of one step. JavaScript callers have no compiler, so everything is checked here. */
export class OptionReader {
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

export const isFunction = (value: unknown) => typeof value === 'function';
export const isObject = (value: unknown): value is Options => typeof value === 'object' && value !== null;
export const isNames = (value: unknown) => [value].flat().every((name) => typeof name === 'string');
