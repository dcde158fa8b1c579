const MAX_CONCURRENT_CALLS = 32;

/**
 * Maps with a bounded number of calls under way. After a failure it starts no more, but waits for the rest before it
 * throws: Lambda would freeze them, and let them go on during some later invocation.
 */
export async function mapConcurrently<T, R>(items: readonly T[], call: (item: T) => Promise<R>): Promise<R[]> {
  const results = new Array<R>(items.length);
  const failures: unknown[] = [];
  let next = 0;
  const work = async () => {
    while (next < items.length && failures.length === 0) {
      const index = next++;
      try {
        results[index] = await call(items[index]);
      } catch (error) {
        failures.push(error);
      }
    }
  };
  await Promise.all(Array.from({ length: Math.min(MAX_CONCURRENT_CALLS, items.length) }, work));
  if (failures.length > 0) throw failures[0];
  return results;
}
