import type { Random } from '../../examples/random.js';

/** A step apart from its place in the graph. Its functions take any value, and mostly give `{ a, b, v }`. */
export interface Drawn {
  args: string;
  /** Ports that must be read; by default the main one. */
  ports?: string[];
  hasLate?: boolean;
  /** How many streams it reads; by default one. */
  arity?: number;
  /** About how many outputs each input gives; by default one. */
  growth?: number;
  needsTime?: boolean;
  isGlobal?: boolean;
  keyedBy?: string[];
}

export const KEYS = [['a'], ['a'], ['a'], ['b'], ['b'], ['a', 'b'], ['b', 'a'], ['a.x', 'b']];
export const json = JSON.stringify;
export const ms = (random: Random, ...choices: number[]) => `'${random.pick(choices)}ms'`;
export const maybe = (random: Random, probability: number, text: string) => (random.chance(probability) ? text : '');

/** `value`, as an expression that in some pipelines throws for some records. */
export function risky(random: Random, value: string, of = 'r'): string {
  return random.chance(0.3) ? `unless(digest(${of}) % ${random.pick([5, 13, 41])} === 0, ${value})` : value;
}

export function keyed(random: Random) {
  const key = random.chance(0.12) ? [] : random.pick(KEYS);
  return { key, isGlobal: key.length === 0, option: key.length > 0 ? `partitionBy: ${json(key)}, ` : '' };
}
