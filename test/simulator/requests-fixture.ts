import { Savepoint } from '../../dist/engine/savepoint/reader.js';
import { withPin } from '../../dist/functions/protocol/pin.js';
import { restoreSavepoint } from '../../dist/functions/savepoints/restore.js';
import { blobStorage } from '../../dist/functions/savepoints/storage.js';
import { takeSavepoint } from '../../dist/functions/savepoints/take.js';
import { eraseIn, replayIn } from './commands.js';
import { ofKey, pause, pipelineWith, send, simulate, summed } from './pipelines.js';
import { type Simulation, topologyOf } from './simulation.js';

/** Until it is fixed, the step `check` throws at a negative sum. */
const checkedSums = (isFixed: boolean) =>
  pipelineWith((input) =>
    summed(input).map('check', (row) => {
      if (row.sum < 0 && !isFixed) throw new Error('negative');
      return row;
    }),
  );
const settings = (parallelism: number) => ({ parallelism, dead_letter_retention: '1h' });
const STEPS = { out: { type: 's3' } };

/** As `fixtureDeployment`, for erasures and replays. */
export const requestsDeployment = (isFixed: boolean, parallelism = 2): Simulation =>
  simulate(checkedSums(isFixed), settings(parallelism), STEPS);

/**
 * Takes a deployment of one lane through an upgrade and a rewind, which undoes dead letter 0. It leaves the erasure of
 * "gone" on its way to the workers, the replay of letter 1 in the queue, letter 2 in the merge's outbox, and a pin.
 */
export async function runUntilFrozenRequests(simulation: Simulation): Promise<void> {
  const { aws, faults } = simulation.world;
  const feed = async (key: string, n: number) => {
    send(simulation, ...ofKey(key, n));
    await simulation.run(70_000);
  };
  await feed('gone', 5);
  const wider = topologyOf(checkedSums(false), settings(2), STEPS);
  await simulation.upgrade(wider);
  simulation.deploy(wider);
  await feed('kept', 7);
  await simulation.operate((ports) => takeSavepoint(ports, 'test', blobStorage(ports.blobs, 'saved/')));
  await feed('a', -1);
  await simulation.operate(async (ports) =>
    restoreSavepoint(wider, ports, await Savepoint.open(blobStorage(ports.blobs, 'saved/'))),
  );
  await simulation.run(3 * 60_000);

  // Without ticks both commands give up waiting, and their requests stay in the queue.
  simulation.stopTicks();
  await Promise.allSettled([eraseIn(simulation, { key: 'gone' }, 1000)]);
  await Promise.allSettled([replayIn(simulation, { timeoutMs: 1000 })]);
  faults.force = (fault, call, fn) =>
    fault === 'throttling' && call === (fn === 'tick' ? 'blobs.get' : fn === 'merge' && 'blobs.put');
  await feed('b', -2);
  pause(simulation, 'sum', 0, 1);
  simulation.tick();
  await simulation.run(70_000);

  const whilePinned = await simulation.operate((ports) => withPin(ports, async () => [...aws.table.items]));
  for (const [key, item] of whilePinned) if (key.startsWith('pin:')) aws.table.items.set(key, item);
}
