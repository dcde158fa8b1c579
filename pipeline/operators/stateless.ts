import { describeType } from '../keys.js';
import type { Step } from '../step.js';
import { checkForwards } from './forwards.js';
import { type Operator, type Outlet, settled } from './operator.js';

export function map({ fn, forwards }: Step<'map'>, outlet: Outlet): Operator {
  return {
    onRecord({ value, time, origin }) {
      const result = settled(fn(value));
      checkForwards(forwards, value, result);
      outlet.emit(result, time, origin);
    },
  };
}

export function flatMap({ fn, forwards }: Step<'flatMap'>, outlet: Outlet): Operator {
  return {
    many: true,
    onRecord({ value, time, origin }) {
      const results = settled(fn(value)) as Iterable<unknown> | undefined;
      if (typeof results?.[Symbol.iterator] !== 'function') {
        throw new TypeError(`flatMap's function returned ${describeType(results)} instead of an array`);
      }
      // None is passed on before the last is made, because a generator may still change one that it has yielded.
      const made: unknown[] = [];
      try {
        for (const result of results) {
          checkForwards(forwards, value, result);
          made.push(result);
        }
      } finally {
        for (const result of made) outlet.emit(result, time, origin);
      }
    },
  };
}

export function filter({ fn }: Step<'filter'>, outlet: Outlet): Operator {
  return {
    onRecord({ value, time, origin }) {
      if (settled(fn(value))) outlet.emit(value, time, origin);
    },
  };
}

export function route({ fn, branches }: Step<'route'>, outlet: Outlet): Operator {
  return {
    onRecord({ value, time, origin }) {
      const branch = settled(fn(value)) as string;
      if (!branches.includes(branch)) {
        const named = typeof branch === 'string' ? JSON.stringify(branch) : describeType(branch);
        throw new TypeError(`${named} is not one of the branches ${branches.join(', ')}`);
      }
      outlet.emit(value, time, origin, branch);
    },
  };
}

export function union(_step: Step<'union'>, outlet: Outlet): Operator {
  return { onRecord: ({ value, time, origin }) => outlet.emit(value, time, origin) };
}
