import { mapConcurrently } from '../../base/concurrent.js';
import { RunError, UsageError } from '../../base/errors.js';
import { LETTERS } from '../../engine/lane-state.js';
import { checkSavepoint } from '../../engine/savepoint/check.js';
import type { Savepoint } from '../../engine/savepoint/reader.js';
import type { Topology } from '../../engine/topology.js';
import type { ItemStore, Ports } from '../ports.js';
import { type Control, changeControl, readControl } from '../protocol/control.js';
import { DEFAULT_DRAIN_TIMEOUT_MS, drain, overtaken, retireHeads, stopInput } from '../protocol/drain.js';
import { readErasures } from '../protocol/erasures.js';
import { changeHead, emptyHead, type Head, headOf, inputHeads, nextOutputOf } from '../protocol/head.js';
import { withPin } from '../protocol/pin.js';
import { readQueue } from '../protocol/request-queue.js';
import { nextReplayOf, noteRewind } from '../protocol/rewound-letters.js';
import { readTableSnapshot, type TableSnapshot } from '../protocol/table-snapshot.js';
import { nextErasureOf } from './erase-again.js';
import { type Positions, type Resumption, resumptionOf, shardsOf } from './positions.js';
import { requireStaged, stageState, withNumbersOf } from './staged-state.js';

export interface RestoreOptions {
  /** Steps that the pipeline lacks, and whose state in the savepoint may be left out. */
  dropState?: string[];
  drainTimeoutMs?: number;
  /** Stored with the switch; see `startFrom`. */
  startedFrom?: string;
  onProgress?(message: string): void;
  onNote?(message: string): void;
}

export interface Restored {
  /** The sources that went back to where the savepoint stands in their stream. */
  rewound: string[];
  /** How many shards have records to read again, and how many erasures are applied again. */
  rereads: number;
  erasures: number;
}

/**
 * Replaces the state of a running pipeline with a savepoint's. All that can refuse it comes first, while the pipeline
 * runs on: the checks, and the user's `migrate`. From the first head that is replaced there is no way back, but every
 * step can be done twice, so running it again finishes it. `topology` must have the running plan.
 */
export async function restoreSavepoint(
  topology: Topology,
  ports: Ports,
  savepoint: Savepoint,
  options: RestoreOptions = {},
): Promise<Restored> {
  const { table } = ports;
  const { id } = topology.plan;
  const { takenAtMs } = savepoint.manifest;
  const saved = savepoint.manifest.live as Positions | undefined;
  const notes = checkSavepoint(savepoint, topology.graph, options.dropState ?? []);
  const first = requirePlan(await readTableSnapshot(table), id);
  const { layout } = first;
  await savepoint.verify();
  const { rewound } = await resumptionOf(ports, first, saved, takenAtMs);

  return withPin(ports, async (renewPin) => {
    const staged = await stageState(topology, ports, savepoint, rewound, renewPin);
    const { control } = requirePlan(await readTableSnapshot(table), id);
    const generation = await stopInput(table, control, id);
    options.onProgress?.('Stopped the input. Waiting for the epochs in flight.');
    const drained = await drain({ ports, layout }, generation, options.drainTimeoutMs ?? DEFAULT_DRAIN_TIMEOUT_MS);
    let resumption: Resumption;
    try {
      await renewPin();
      await requireStaged(ports.blobs, staged.states);
      // An erasure is not on the list until it has left the queue.
      if (!drained.control.restoring && (await readQueue(table)).pending.length > 0) {
        throw new RunError('an erase or a replay is still under way. Nothing has been changed. Try again in a minute.');
      }
      resumption = await resumptionOf(ports, drained, saved, takenAtMs);
    } catch (error) {
      if (!drained.control.restoring) await changeControl(table, drained.control, { upgradingTo: null });
      throw error;
    }
    for (const note of new Set([...notes, ...staged.notes, ...resumption.notes])) options.onNote?.(note);

    // The state holds epoch numbers, so they go on from whichever is later.
    const epoch = Math.max(drained.epoch, savepoint.manifest.epoch);
    const isSameInput = saved !== undefined && resumption.rewound.length === saved.streams.length;
    // State from elsewhere may hold a key whenever that was erased here.
    const erasures = (await readErasures(ports.blobs)).filter(
      (it) => !isSameInput || it.atMs >= saved.erasedBeforeMs || it.epoch > savepoint.manifest.epoch,
    );
    const heads = new Map<string, Partial<Head>>();
    for (const [at, { laneRef, head }] of drained.fixed.entries()) {
      await renewPin();
      const isMerge = layout.plan.ordering === 'total' && laneRef.stage === layout.stages.length - 1;
      const numbers = isMerge && {
        nextOutput: isSameInput ? continuedNumbers(topology, head, savepoint) : head.nextOutput,
        nextLetter: head.nextLetter,
      };
      const hasForEach = topology.stages[laneRef.stage].steps.some(({ kind }) => kind === 'forEach');
      const state = hasForEach
        ? await withNumbersOf(ports.blobs, head, laneRef.lane, staged.states[at])
        : staged.states[at];
      heads.set(laneRef.key, { next: epoch + 1, state, ...numbers });
    }
    for (const { laneRef, ...input } of inputHeads(layout, resumption.shards, resumption.rereads)) {
      heads.set(laneRef.key, { ...heads.get(laneRef.key), ...input });
    }

    await changeWhileStopped(table, generation, () => ({ restoring: true }));
    if (isSameInput && layout.plan.ordering === 'total') {
      const nextLetter = savepoint.manifest.numbers.get(LETTERS) ?? 0;
      const { nextReplay = Infinity } = saved;
      if (nextReplay < Math.min(nextLetter, nextReplayOf(drained))) options.onNote?.(replaysUndone(nextReplay));
      await noteRewind(table, {
        generation,
        left: { epoch, nextLetter: drained.fixed[drained.fixed.length - 1].head.nextLetter },
        reached: { epoch: savepoint.manifest.epoch, nextLetter },
      });
    }
    const counts = new Map(
      [...drained.splits, ...drained.fixed].map(({ laneRef, head }) => [laneRef.key, head.counts]),
    );
    const start = { ...emptyHead(0, generation), sealed: generation, after: epoch, committedAtMs: ports.clock.nowMs() };
    await mapConcurrently([...heads], ([key, head]) =>
      replaceHead(table, key, { ...start, counts: counts.get(key) ?? {}, ...head }),
    );
    await changeWhileStopped(table, generation, ({ counter, startedFrom }) => ({
      upgradingTo: null,
      restoring: undefined,
      since: { generation, epoch, atMs: ports.clock.nowMs() },
      epochOffset: epoch - counter,
      nextErasure: nextErasureOf(erasures),
      startedFrom: options.startedFrom ?? startedFrom,
    }));
    await retireHeads(table, generation);
    return { rewound: resumption.rewound, rereads: resumption.rereads.length, erasures: erasures.length };
  });
}

/** The input behind a letter from before the savepoint is not read again, so only another replay brings its record back. */
const replaysUndone = (from: number) =>
  'dead letters from before the savepoint were replayed after it, and their records are not in the restored state. ' +
  `To send them again, run "shardline replay" with --from ${from} once the pipeline has caught up.`;

/** Gives a new deployment its first state. For one that has already started from this savepoint, it does nothing. */
export async function startFrom(topology: Topology, ports: Ports, savepoint: Savepoint, options: RestoreOptions = {}) {
  const { pipeline, epoch, takenAtMs } = savepoint.manifest;
  const startedFrom = `${pipeline}/${epoch}/${takenAtMs}`;
  const snapshot = await readTableSnapshot(ports.table);
  if (snapshot?.control.startedFrom === startedFrom) return;
  if (snapshot && !snapshot.control.restoring && shardsOf(snapshot).length > 0) {
    throw new UsageError(
      'the pipeline already has state that did not start from this savepoint. To replace it, use "shardline restore". ' +
        'Nothing has been changed.',
    );
  }
  await restoreSavepoint(topology, ports, savepoint, { ...options, startedFrom });
}

function requirePlan(snapshot: TableSnapshot | undefined, id: string): TableSnapshot {
  if (!snapshot) throw new RunError('the pipeline has not recorded its plan yet. Try again in a minute.');
  if (snapshot.control.plan !== id) throw overtaken();
  if ((snapshot.control.upgradingTo ?? id) === id) return snapshot;
  throw new UsageError('an upgrade is under way. Finish or cancel it first. Nothing has been changed.');
}

/**
 * A sink's numbers have no gaps and never repeat, so they go on from the head. A deployment that takes over another's
 * input may also write to its sinks, so a sink that it has not written yet goes on from the savepoint.
 */
function continuedNumbers({ plan }: Topology, head: Head, { manifest }: Savepoint): Head['nextOutput'] {
  const numbers = plan.sinks.map(({ name }) => [name, nextOutputOf(head, name) || (manifest.numbers.get(name) ?? 0)]);
  return { ...head.nextOutput, ...Object.fromEntries(numbers) };
}

async function changeWhileStopped(
  table: ItemStore,
  generation: number,
  change: (control: Control) => Partial<Control>,
) {
  const control = await readControl(table);
  if (control?.generation !== generation || control.upgradingTo === null) throw overtaken();
  if (await changeControl(table, control, change(control))) return;
  // The SDK resends a write whose reply was lost, and the second one fails its condition.
  const after = await readControl(table);
  if (after?.generation === generation && control.restoring && !after.restoring) return;
  await changeWhileStopped(table, generation, change);
}

/**
 * An invocation from before the stop may still commit to a split lane's head. Its commit has no epoch, and is dropped.
 */
async function replaceHead(table: ItemStore, key: string, head: Head): Promise<void> {
  for (;;) {
    const before = headOf((await table.read([key]))[0]);
    if (before.born > head.born) throw overtaken();
    if (before.born === head.born || (await changeHead(table, key, emptyHead(before.version), head))) return;
  }
}
