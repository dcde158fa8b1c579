import { RunError, UsageError } from '../../base/errors.js';
import type { Blobs } from '../../connectors/s3/blobs.js';
import type { SavedClocks } from '../../engine/clocks.js';
import { Lane } from '../../engine/lane.js';
import type { Savepoint } from '../../engine/savepoint/reader.js';
import type { Topology } from '../../engine/topology.js';
import type { ClockState } from '../../pipeline/clock.js';
import { restoreState, saveState } from '../../state/saved-state.js';
import type { Ports } from '../ports.js';
import { BlobCache, CommitBlob, isInline, LANE_BLOBS } from '../protocol/blobs.js';
import { emptyHead, type Head } from '../protocol/head.js';
import { fixedLanes, layoutOf } from '../protocol/layout.js';
import { loadSaves, pieceOf, type StatePiece, snapshotOf } from '../protocol/state-chain.js';
import { spill } from '../protocol/transaction.js';

/**
 * The head that will point to this state has no version yet. Any version will do that no cached lane can be below, and
 * a lane that was cached before the restore is of another generation.
 */
const VERSION = 1;

/**
 * Makes each lane's state from a savepoint, one lane at a time, and stores it where no head points to it yet. The
 * caller must hold a pin. `rewound` are the sources that go on in the stream that the savepoint has read.
 */
export async function stageState(
  topology: Topology,
  ports: Ports,
  savepoint: Savepoint,
  rewound: string[],
  renewPin: () => Promise<void>,
): Promise<{ states: StatePiece[][]; notes: string[] }> {
  const states: StatePiece[][] = [];
  const notes: string[] = [];
  for (const { stage, lane: number, key } of fixedLanes(layoutOf(topology))) {
    const lane = new Lane(topology, { stage, lane: number }, { onFailure: 'throw' });
    let state: StatePiece[];
    try {
      await lane.state.restoreSavepoint(savepoint, clocksOf(savepoint, rewound));
      notes.push(...(lane.migrationNotes ?? []));
      state = snapshotOf(lane, VERSION);
    } catch (error) {
      throw error instanceof RunError ? new UsageError(`${error.message}\nNothing has been changed.`) : error;
    }
    await renewPin();
    const blob = new CommitBlob({ key, version: 0, after: 0 }, ports.clock.nonce());
    states.push(spill({ ...emptyHead(), state }, blob).state);
    await new BlobCache(ports.blobs).store(blob);
  }
  return { states, notes };
}

/** A shard that was idle may have records to read again, so it must hold the clock until a tick has looked at it. */
function clocksOf({ manifest, clocksForOtherInput }: Savepoint, rewound: string[]): SavedClocks {
  const awake = (clock: ClockState): ClockState => {
    for (const shard of clock.shards.values()) if (shard.status === 'idle') shard.status = 'active';
    return clock;
  };
  const { sources, steps } = structuredClone(clocksForOtherInput);
  for (const [name, clock] of manifest.clocks.sources) {
    if (rewound.includes(name)) sources.set(name, awake(structuredClone(clock)));
  }
  return { sources, steps };
}

/** Throws if the pin ran out and collection took a blob. Once the input is stopped, nothing is collected. */
export async function requireStaged(blobs: Blobs, states: StatePiece[][]): Promise<void> {
  const names = new Set(await blobs.list(LANE_BLOBS));
  if (states.flat().every(({ ref }) => isInline(ref) || names.has(ref.blob))) return;
  throw new RunError('the command was held up for so long that its work was removed. Run it again.');
}

/** A `forEach` keeps its next number in the lane's state. This adds the head's, so that no number is used again. */
export async function withNumbersOf(blobs: Blobs, head: Head, lane: number, state: StatePiece[]) {
  const last = (await loadSaves(new BlobCache(blobs), head.state.slice(-1))).at(-1);
  if (!last) return state;
  const { numbers } = restoreState<{ numbers: Map<string, number> }>(last.bytes, [], () => false);
  const clocks: SavedClocks = { sources: new Map(), steps: new Map() };
  const bytes = saveState([], false, { lane, clocks, numbers }, true) as Uint8Array;
  return [...state, pieceOf([{ version: VERSION, bytes }], 0)];
}
