import { pack, unpack } from '../../base/container.js';
import { chainBytes } from '../../state/chain.js';
import type { Ports } from '../ports.js';
import type { TableSnapshot } from './table-snapshot.js';

const PROGRESS_KEY = 'progress';

/** The last epoch done when a tick found later ones in flight, and the time when a tick first found it so. */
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
