import { Savepoint } from '../../dist/engine/savepoint/reader.js';
import { restoreSavepoint } from '../../dist/functions/savepoints/restore.js';
import { blobStorage } from '../../dist/functions/savepoints/storage.js';
import { takeSavepoint } from '../../dist/functions/savepoints/take.js';
import { eraseIn } from './commands.js';
import { ofKey, send, simulate, sums } from './pipelines.js';
import type { Simulation } from './simulation.js';

/** As `fixtureDeployment`, for a restore. */
export const rewindDeployment = (): Simulation => simulate(sums(), { parallelism: 2 }, { out: { type: 's3' } });

/** Leaves a restored sum of 1, with 10, an erasure and 100 to come again. The savepoint is under `saved/`. */
export async function runUntilFrozenRewind(simulation: Simulation): Promise<void> {
  const feed = async (n: number) => {
    send(simulation, ...ofKey('a', n));
    await simulation.drain();
  };
  await feed(1);
  await simulation.operate((ports) => takeSavepoint(ports, 'test', blobStorage(ports.blobs, 'saved/')));
  await feed(10);
  await eraseIn(simulation, { key: 'a' });
  await feed(100);
  simulation.stopTicks();
  await simulation.operate(async (ports) =>
    restoreSavepoint(simulation.topology, ports, await Savepoint.open(blobStorage(ports.blobs, 'saved/'))),
  );
}
