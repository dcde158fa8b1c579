import { UsageError } from '../../base/errors.js';

/**
 * Shares `maxRunners` among functions that could use `lanes[i]` invocations each; null is an unknown number.
 * Every function gets one, so that none can starve another. Undefined when the cap cannot be reached anyway,
 * because reserving concurrency fails in accounts with a low quota.
 */
export function shareRunners(maxRunners: number, lanes: (number | null)[]): number[] | undefined {
  const wanted = lanes.map((count) => count ?? maxRunners);
  if (maxRunners === 0 || wanted.reduce((sum, count) => sum + count) <= maxRunners) return undefined;
  if (maxRunners < lanes.length) {
    throw new UsageError(
      `max_runners is ${maxRunners}, but this plan has ${lanes.length} functions, counting the tick, and each needs ` +
        `one runner. Raise it to ${lanes.length}, or set it to 0 for no cap.`,
    );
  }
  const shares = lanes.map(() => 1);
  for (let left = maxRunners - lanes.length; left > 0; left--) {
    // A function with an unknown number of lanes is given as many as the widest stage, and then whatever is left over.
    const widest = Math.max(...lanes.map((count) => count ?? 1));
    const need = lanes.map((count, i) => (shares[i] === count ? 0 : (count ?? widest) / shares[i]));
    shares[need.indexOf(Math.max(...need))]++;
  }
  return shares;
}
