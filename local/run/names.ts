import { UsageError } from '../../base/errors.js';

/** The place of the source or sink with this name. */
export function findNamed(kind: 'source' | 'sink', name: string, steps: readonly { name: string }[]): number {
  const place = steps.findIndex((step) => step.name === name);
  if (place >= 0) return place;
  const names = steps.map((step) => `"${step.name}"`).join(', ');
  throw new UsageError(`The pipeline has no ${kind} "${name}". It has ${names || 'none'}.`);
}
