import { type Connection, makeClients } from '../../connectors/aws/clients.js';
import { storageAt } from '../../functions/savepoints/storage.js';
import { graphOf, type Pipeline } from '../../pipeline/pipeline.js';
import { givenKey } from '../../state/key-match.js';
import type { Erased } from '../erase.js';
import { eraseDeployed, type Holder } from '../erase-deployed.js';
import { eraseInSavepoint } from '../erase-stored.js';
import { findDeployment } from '../find.js';

export interface EraseOptions extends Connection {
  /** Some or all fields of the key. */
  key: Record<string, unknown>;
  /** The deployment's name, when it is not the pipeline's. */
  name?: string;
  /** A folder or an `s3://` URL, to erase in place of the deployment. */
  savepoint?: string;
  /** How long each wait for the pipeline may take. Default 300,000. */
  timeoutMs?: number;
}

export interface EraseResult extends Erased {
  /** What may still hold the key. */
  holders: Holder[];
}

/** Resolves when the steps have forgotten the key, and its bytes have left the stored state and the dead letters. */
export async function eraseState(pipeline: Pipeline, options: EraseOptions): Promise<EraseResult> {
  const [graph, key] = [graphOf(pipeline, { live: true }), givenKey(options.key)];
  const { name = graph.name, savepoint, timeoutMs } = options;
  if (savepoint === undefined) return eraseDeployed(await findDeployment(name, options), key, { timeoutMs });
  const erased = await eraseInSavepoint(storageAt(savepoint, makeClients(options)), graph, key);
  return { ...erased, deadLetters: 0, otherLetters: 0, holders: [] };
}
