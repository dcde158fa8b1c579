import { RunError } from '../../base/errors.js';
import { laneOfGroup } from '../../base/key-groups.js';
import { statefulStep } from '../../engine/stateful-step.js';
import type { Ports } from '../../functions/ports.js';
import { BlobCache } from '../../functions/protocol/blobs.js';
import { readControl, readLayout } from '../../functions/protocol/control.js';
import { headOf } from '../../functions/protocol/head.js';
import { fixedLane, type Layout } from '../../functions/protocol/layout.js';
import { loadSaves } from '../../functions/protocol/state-chain.js';
import type { Graph } from '../../pipeline/graph.js';
import { KeyedStore } from '../../state/store.js';
import { checkOwner, type StoredState } from './stored-state.js';

type Stores = Pick<Ports, 'table' | 'blobs'>;

/** A lane that commits meanwhile may let go of a blob that its last head named. */
const TRIES = 4;

/** Reads each lane's last commit when its keys are asked for, and holds one lane's saves at a time. Nothing is stopped. */
export async function deployedState(stores: Stores, graph: Graph): Promise<StoredState> {
  const layout = await readLayout(stores.table);
  if (!layout) return { names: [], of: () => undefined };
  const { plan, stages } = layout;
  checkOwner('The deployment', plan.pipeline, graph.name);
  let last: { key: string; saves: Uint8Array[] } | undefined;
  return {
    names: layout.stateful,
    of(name) {
      // A table's rows are in the lanes of each step that reads it.
      const [holder] = graph.steps.flatMap((step) => {
        const segment = plan.segments.find(({ steps }) => steps.includes(step.name));
        const stateful = statefulStep(step, new KeyedStore(), plan);
        return segment && stateful?.name === name ? { segment, routedBy: stateful.routedBy } : [];
      });
      if (!holder || !layout.stateful.includes(name)) return undefined;
      const { segment, routedBy } = holder;
      const stage = stages.find((it) => it.name === segment.name) ?? stages[0];
      const laneOf = (group: number) => (routedBy.length > 0 ? laneOfGroup(group, stage.lanes) : 0);
      return {
        routedBy,
        async *saves([firstGroup, lastGroup]) {
          for (let lane = laneOf(firstGroup); lane <= laneOf(lastGroup); lane++) {
            const { key } = fixedLane(layout, stage.id, lane);
            if (last?.key !== key) last = { key, saves: await savesOfLane(stores, layout, key) };
            yield* last.saves;
          }
        },
      };
    },
  };
}

async function savesOfLane({ table, blobs }: Stores, layout: Layout, key: string): Promise<Uint8Array[]> {
  for (let tried = 1; ; tried++) {
    const [item] = await table.read([key]);
    // An upgrade empties the old plan's heads, which must not be taken for having no state.
    if ((await readControl(table))?.plan !== layout.plan.id)
      throw new RunError('the pipeline was upgraded while its state was being read. Run the command again.');
    try {
      return (await loadSaves(new BlobCache(blobs), headOf(item).state)).map(({ bytes }) => bytes);
    } catch (error) {
      if (!(error instanceof RunError) || tried === TRIES) throw error;
    }
  }
}
