import { makeClients } from '../connectors/aws/clients.js';
import type { Deployment } from '../connectors/aws/deployment.js';
import { Savepoint } from '../engine/savepoint/reader.js';
import type { Topology } from '../engine/topology.js';
import { answerCloudFormation, type ResourceEvent } from './aws/cloudformation.js';
import { awsPorts } from './aws/ports.js';
import { startFrom } from './savepoints/restore.js';
import { storageAt } from './savepoints/storage.js';

/** The folder of the function's code that holds a savepoint from the user's disk. */
export const BUNDLED_SAVEPOINT = 'savepoint';

export interface StartFromProperties {
  /** An `s3://` URL. Left out for a bundled savepoint. */
  Url?: string;
  /** Of a bundled savepoint, so that another one is a change. */
  Checksum?: string;
}

/**
 * The custom resource behind the construct's `savepoint` prop. `load` runs the user's module, so it is called where its
 * failure is still answered.
 */
export function startFromHandler(load: () => Promise<Topology>, deployment: Deployment, bundledPath: string) {
  return (event: ResourceEvent & { ResourceProperties: StartFromProperties }): Promise<void> =>
    answerCloudFormation(event, async () => {
      if (event.RequestType === 'Delete') return;
      const [topology, clients] = [await load(), makeClients()];
      const savepoint = await Savepoint.open(storageAt(event.ResourceProperties.Url ?? bundledPath, clients));
      await startFrom(topology, awsPorts(clients, deployment, topology.plan), savepoint, { onNote: console.warn });
    });
}
