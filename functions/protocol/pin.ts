import { pack, unpack } from '../../base/container.js';
import type { Item, Ports } from '../ports.js';

const PINS = 'pin:';
/** How long a command that was killed holds up collection. */
export const PIN_MS = 60_000;

/**
 * Runs `work` while collection removes no blob. The pin runs out unless `work` calls `renew` now and then, so `work`
 * must still notice a blob that has gone.
 */
export async function withPin<T>(
  { table, clock }: Pick<Ports, 'table' | 'clock'>,
  work: (renew: () => Promise<void>) => Promise<T>,
): Promise<T> {
  const key = PINS + clock.nonce();
  const versionNow = async () => (await table.read([key]))[0]?.version ?? 0;
  let untilMs = 0;
  const renew = async () => {
    if (untilMs - clock.nowMs() > 0.75 * PIN_MS) return;
    const version = untilMs === 0 ? 0 : await versionNow();
    untilMs = clock.nowMs() + PIN_MS;
    await table.write(key, version, version + 1, pack('pin', { untilMs }));
  };
  await renew();
  try {
    return await work(renew);
  } finally {
    // If this fails, the pin runs out by itself.
    await Promise.allSettled([versionNow().then((version) => table.remove(key, version))]);
  }
}

export function pinsAmong(items: Map<string, Item>, nowMs: number) {
  return [...items]
    .filter(([key]) => key.startsWith(PINS))
    .map(([key, { version, data }]) => ({
      key,
      version,
      holds: unpack<{ untilMs: number }>('pin', data).untilMs > nowMs,
    }));
}
