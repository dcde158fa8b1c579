import { chainBytes } from '../../state/chain.js';
import type { Ports } from '../ports.js';
import { pack, unpack } from './container.js';
import type { TableSnapshot } from './table-snapshot.js';

const PROGRESS_KEY = 'progress';

/** The epoch that was last done when a tick found others in flight, and when it first did. */
interface Stall {
  done: number;
  sinceMs: number;
}

export async function reportHealth({ table, clock, telemetry }: Ports, { items, fixed, epoch, done }: TableSnapshot) {
  const item = items.get(PROGRESS_KEY);
  const noted = item && unpack<Stall>('progress', item.data);
  const nowMs = clock.nowMs();
  const inFlight = epoch > done;
  const stalled = inFlight && noted?.done === done;
  telemetry.health({
    epochsInFlight: epoch - done,
    stalledMs: stalled ? nowMs - noted.sinceMs : 0,
    largestStateBytes: Math.max(0, ...fixed.map(({ head }) => chainBytes(head.state))),
  });
  if (!inFlight || stalled) return;
  const version = item?.version ?? 0;
  await table.write(PROGRESS_KEY, version, version + 1, pack('progress', { done, sinceMs: nowMs }));
}
