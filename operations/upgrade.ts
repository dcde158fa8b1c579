import { mapConcurrently } from '../base/concurrent.js';
import { hasFormat } from '../base/container.js';
import { RunError, UsageError } from '../base/errors.js';
import { Waiting } from '../base/waiting.js';
import type { Topology } from '../engine/topology.js';
import type { ItemStore, Ports } from '../functions/ports.js';
import { BlobCache } from '../functions/protocol/blobs.js';
import { changeControl, claimPlan, readControl, storeLayout } from '../functions/protocol/control.js';
import { changeHead, emptyHead, headOf } from '../functions/protocol/head.js';
import { type Layout, layoutOf } from '../functions/protocol/layout.js';
import { unpackOutbox } from '../functions/protocol/outbox.js';
import { type Publisher, publish } from '../functions/protocol/publish.js';
import { allocatedEpoch } from '../functions/protocol/sequencer.js';
import { isDrained, readTableSnapshot, type TableSnapshot } from '../functions/protocol/table-snapshot.js';
import type { Plan } from '../planner/plan.js';
import { findHoldUp } from './hold-up.js';
import { redistributeState } from './redistribute.js';

export interface UpgradeOptions {
  /** Stateful steps that the new plan lacks, and whose state may be thrown away. */
  dropState?: string[];
  drainTimeoutMs?: number;
  /** Gives a plan the sources and sinks that its functions really have. The emulator's differ from the config's. */
  bindPlan?(plan: Plan): Plan;
  onProgress?(message: string): void;
  /** Hears how state was fitted to a step that has changed. */
  onNote?(message: string): void;
}

export interface UpgradeResult {
  /** Plan ids. `from` is null if nothing had run. */
  from: string | null;
  to: string;
  /** The last epoch before the new plan. */
  epoch: number;
  changed: boolean;
}

const DEFAULT_DRAIN_TIMEOUT_MS = 300_000;
const POLL_MS = 500;

/**
 * Moves a pipeline to a new plan at an epoch boundary. One write stops the input and one switches plans; all between
 * can be done twice, so an interrupted upgrade is finished by running it again. `portsFor` must reach the streams
 * and sinks of the plan it is given; without one, only the table, blobs and clock are used.
 */
export async function upgrade(
  topology: Topology,
  portsFor: (running: Plan | undefined) => Ports,
  options: UpgradeOptions = {},
): Promise<UpgradeResult> {
  const { table, clock } = portsFor(undefined);
  const bind = (layout: Layout): Layout => ({ ...layout, plan: options.bindPlan?.(layout.plan) ?? layout.plan });
  const layout = bind(layoutOf(topology));
  const to = layout.plan.id;
  const first = await readTableSnapshot(table);
  if (!first || first.control.plan === to) {
    await cancelUpgrade(table);
    // A stored layout says where the running functions write, so it is left for a deploy to replace.
    const { since } = first?.control ?? (await claimPlan(table, layout, clock.nowMs()));
    await retireHeads(table, since.generation);
    return { from: first ? to : null, to, epoch: since.epoch, changed: false };
  }

  refuseLosses(first.layout, layout, options.dropState ?? []);
  await storeLayout(table, layout);
  const resumed = first.control.upgradingTo === to;
  const generation = first.control.generation + (resumed ? 0 : 1);
  if (!resumed && !(await changeControl(table, first.control, { upgradingTo: to, generation }))) throw overtaken();
  options.onProgress?.('Stopped the input. Waiting for the epochs in flight.');

  const running = bind(first.layout);
  const ports = portsFor(running.plan);
  const drained = await drain(
    { ports, layout: running },
    generation,
    options.drainTimeoutMs ?? DEFAULT_DRAIN_TIMEOUT_MS,
  );
  const { control, epoch } = drained;
  options.onProgress?.(`Drained at epoch ${epoch}. Redistributing the state.`);
  try {
    for (const note of await redistributeState(ports, drained, topology)) options.onNote?.(note);
  } catch (error) {
    if (error instanceof Waiting) throw overtaken();
    if (!(error instanceof RunError || error instanceof UsageError)) throw error;
    if (!(await changeControl(table, control, { upgradingTo: null }))) throw overtaken();
    throw new UsageError(`${error.message}\nThe upgrade was called off, and the pipeline runs on under its old plan.`);
  }

  const since = { generation, epoch, atMs: clock.nowMs() };
  const switched = { plan: to, upgradingTo: null, heldBy: null, since, epochOffset: epoch - control.counter };
  if (!(await changeControl(table, control, switched))) throw overtaken();
  await retireHeads(table, generation);
  return { from: control.plan, to, epoch, changed: true };
}

/** Lets the old plan run on after an upgrade that has not switched plans. Returns whether there was one. */
export async function cancelUpgrade(table: ItemStore): Promise<boolean> {
  const control = await readControl(table);
  if (!control || control.upgradingTo === null) return false;
  if (!(await changeControl(table, control, { upgradingTo: null }))) throw overtaken();
  return true;
}

const overtaken = () => new RunError('something else changed the pipeline during the upgrade. Run the command again.');

function refuseLosses(old: Layout, next: Layout, dropState: string[]): void {
  if (old.plan.ordering !== next.plan.ordering) {
    throw new UsageError(
      `ordering cannot change from ${old.plan.ordering} to ${next.plan.ordering} in an upgrade, because the sinks' ` +
        'records are numbered differently. Deploy the new pipeline under another name.',
    );
  }
  const dropped = old.stateful.filter((name) => !next.stateful.includes(name));
  const unasked = dropped.find((name) => !dropState.includes(name));
  if (unasked !== undefined) {
    throw new UsageError(
      `step "${unasked}" keeps state, and the new pipeline has no stateful step of that name. State is found by name: ` +
        `keep the name, or pass --drop-state ${unasked} to throw the state away. Nothing has been changed.`,
    );
  }
  const kept = dropState.find((name) => !dropped.includes(name));
  if (kept !== undefined) {
    throw new UsageError(
      `--drop-state ${kept} does not name a stateful step that the new pipeline leaves out. To start a step afresh, ` +
        'rename it and drop the old name. Nothing has been changed.',
    );
  }
}

/** Waits until the old plan's functions have finished every epoch, and returns the heads that they leave. */
async function drain(publisher: Publisher, generation: number, timeoutMs: number): Promise<TableSnapshot> {
  const { table, clock } = publisher.ports;
  const deadlineMs = clock.nowMs() + timeoutMs;
  for (let published = false; ; await clock.sleep(POLL_MS)) {
    const snapshot = await readTableSnapshot(table);
    if (snapshot?.control.generation !== generation || snapshot.control.upgradingTo === null) throw overtaken();
    const [lane] = snapshot.fixed;
    if (snapshot.layout.plan.collapsed && lane.head.sealed < generation) {
      // A collapsed lane does not use the sequencer, so it has to be stopped at its head.
      await changeHead(table, lane.laneRef.key, lane.head, { sealed: generation });
    } else {
      // A collapsed lane's outbox shows whether it still needs publishing; a split lane's does not.
      if (!published || snapshot.layout.plan.collapsed) await publishSplits(publisher, snapshot);
      published = true;
      if (isDrained(snapshot)) return snapshot;
    }
    if (clock.nowMs() > deadlineMs) {
      throw new RunError(
        `the pipeline did not drain in ${timeoutMs / 1000} s: ${findHoldUp(snapshot, clock.nowMs())?.reason ?? 'it is busy.'}\n` +
          `The functions of plan ${snapshot.control.plan} must be deployed and running. The input stays stopped, and ` +
          'nothing is lost: run the upgrade again, or cancel it.',
      );
    }
  }
}

/** A split lane whose mapping is paused, or a tick, may not come back soon to finish publishing. */
async function publishSplits(publisher: Publisher, { control, splits, done }: TableSnapshot): Promise<void> {
  await mapConcurrently(splits, async ({ laneRef, head }) => {
    const allocated = laneRef.usesSequencer ? allocatedEpoch(control, laneRef, head) : 0;
    if (!head.outbox || allocated === undefined || (allocated <= done && !head.unsettled)) return;
    const outbox = unpackOutbox(await new BlobCache(publisher.ports.blobs).load(head.outbox));
    await publish(publisher, { laneRef, head, outbox, allocated, repeat: true });
  });
}

/** Empties the heads of earlier plans. Each keeps its next epoch, so a late repeat of a frame is still recognized. */
async function retireHeads(table: ItemStore, generation: number): Promise<void> {
  const items = [...(await table.scan())].filter(([, item]) => hasFormat('head', item.data));
  await mapConcurrently(items, async ([key, item]) => {
    const head = headOf(item);
    const { born, sealed, next } = head;
    if (born >= generation || head.committedAtMs === 0) return;
    await changeHead(table, key, head, { ...emptyHead(), born, sealed, next });
  });
}
