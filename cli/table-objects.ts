import { messageOf, UsageError } from '../base/errors.js';
import type { Input } from '../connectors/file/input.js';
import type { WholeInput } from '../connectors/file/whole-input.js';
import type { Config } from '../planner/config/config.js';
import { type ObjectAddress, objectUrl } from '../planner/plan.js';

/** Where a run over files may read the S3 objects that the config names. `howToName` is how a user gives an endpoint. */
export interface ObjectAccess {
  config: Config;
  endpoint: string | undefined;
  howToName: string;
}

/** The input of a table that has an object in the config. A local run asks only an endpoint that the user has named. */
export function objectInput(source: number, name: string, access: ObjectAccess): Input | undefined {
  const address = access.config.steps.get(name)?.source?.object;
  if (!address) return undefined;
  const path = objectUrl(address);
  if (access.endpoint) return { source, path, object: objectAt(access.endpoint, address) };
  throw new UsageError(
    `Table "${name}" is read from ${path}, and a local run calls no AWS service unasked. ` +
      `Add --input ${name}=FILE, or name an S3 endpoint with ${access.howToName}.`,
  );
}

/** The SDK is slow to load, so that waits until it is needed. */
function objectAt(endpoint: string, address: ObjectAddress): WholeInput {
  const open = async () => {
    const { makeClients } = await import('../connectors/aws/clients.js');
    const { tableObject } = await import('../connectors/s3/table-object.js');
    return tableObject(makeClients({ endpoint }), address);
  };
  let opened: Promise<WholeInput> | undefined;
  return {
    async read(known) {
      opened ??= open();
      return (await opened).read(known).catch((error) => ({ missing: `${messageOf(error)}.` }));
    },
  };
}
