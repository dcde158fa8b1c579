import { controlOf } from '../../dist/functions/protocol/control.js';
import type { LaneRef } from '../../dist/functions/protocol/layout.js';
import { SplitTransaction } from '../../dist/functions/protocol/split-transaction.js';
import type { Chunk } from '../../dist/pipeline/input.js';
import type { Process, World } from './world.js';

let watched: World | undefined;

// Ticks and batch boundaries are decided inside the handlers, so the input is noted where they hand it to a lane.
// A tick may be in several lanes at once.
const { run } = SplitTransaction.prototype;
SplitTransaction.prototype.run = function (chunks, ...rest) {
  const process = watched?.scheduler.current;
  const { key } = (this as unknown as { laneRef: LaneRef }).laneRef;
  if (process) process.chunks = (process.chunks ?? new Map()).set(key, chunks);
  return run.call(this, chunks, ...rest);
};

/** The input as it was sequenced: a split lane's batch counts once it is both committed and numbered. */
export class SequencedInput {
  readonly epochs: (readonly Chunk[])[] = [];
  /** Commits that wait for their epoch, by lane and version. */
  readonly #committed = new Map<string, readonly Chunk[]>();

  constructor(private readonly world: World) {
    world.watchWrite = (process, key, version) => this.#watch(process, key, version);
    world.aws.table.onWrite = (_key, item, lane) => {
      if (lane === undefined) return;
      const head = `${controlOf(item).plan}/0/${lane.slice(lane.indexOf(':') + 1)}`;
      this.epochs.push(this.#committed.get(`${head}@${item.allocations[lane].version}`) ?? []);
    };
  }

  /** Only one simulation runs at a time. */
  listen(): void {
    watched = this.world;
  }

  #watch(process: Process, key: string, version: number) {
    const chunks = process.chunks?.get(key);
    if (!chunks) return undefined;
    process.chunks?.delete(key);
    const isCollapsed = key.endsWith('/0/0');
    return () => {
      if (isCollapsed) this.epochs.push(chunks);
      else this.#committed.set(`${key}@${version}`, chunks);
    };
  }
}
