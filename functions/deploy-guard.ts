import { UsageError } from '../base/errors.js';
import { answerCloudFormation, type ResourceEvent } from './aws/cloudformation.js';
import type { ItemStore } from './ports.js';
import { claimPlan, readControl, setHold } from './protocol/control.js';

const KEY = 'deployed';
const FORMAT = 1;

/** What the stored heads depend on, though the plan's id does not cover it. */
export interface Identity {
  name: string;
  /** Each source's name and its stream's. */
  streams: [string, string][];
}

/** Each property is JSON text, because CloudFormation turns a nested number into a string. */
export interface GuardProperties {
  Layout: string;
  Identity: string;
}

/** `request` is the id of the last Create request, by which a repeat of that request is recognized. */
type Deployed = Identity & { format: number; request: string };

function refuseChange(was: Deployed, now: Identity): void {
  if (was.format > FORMAT) {
    throw new UsageError('A newer Shardline made this deployment. Update the shardline package, then deploy again.');
  }
  if (was.name !== now.name) {
    throw new UsageError(
      `This deployment is named "${was.name}". Naming it "${now.name}" would replace streams that hold records. ` +
        `Set deploymentName to "${was.name}", or deploy the new name as another stack.`,
    );
  }
  const streams = new Map(was.streams);
  for (const [source, stream] of now.streams) {
    if ((streams.get(source) ?? stream) === stream) continue;
    throw new UsageError(
      `Source "${source}" has been reading ${streams.get(source)}, so records of ${stream} could be taken for ` +
        'duplicates. To change streams, also rename the source, and run "shardline upgrade" before deploying.',
    );
  }
}

type GuardEvent = ResourceEvent & { ResourceProperties: GuardProperties };

/**
 * The custom resource that a deploy must pass before anything else changes. Each plan has a resource of its own,
 * so the plan is checked on creation only: a rollback then never meets a check that it could fail.
 */
export function guardHandler(openTable: () => ItemStore) {
  return (event: GuardEvent): Promise<void> =>
    answerCloudFormation(event, () => (event.RequestType === 'Delete' ? release : admit)(openTable(), event));
}

async function admit(table: ItemStore, event: GuardEvent): Promise<void> {
  const identity: Identity = JSON.parse(event.ResourceProperties.Identity);
  const [item] = await table.read([KEY]);
  const was: Deployed | undefined = item && JSON.parse(Buffer.from(item.data).toString());
  if (was) refuseChange(was, identity);
  if (event.RequestType !== 'Create') return;
  const { since } = await claimPlan(table, JSON.parse(event.ResourceProperties.Layout));
  // A request that comes again after its deploy has ended must not hold the plan.
  if (was?.request === event.RequestId) return;
  // A rollback would delete the new plan's streams, so they must stay empty for as long as one can happen.
  if (was && since.generation > 0) await setHold(table, event.LogicalResourceId);
  // Only this resource writes the item, so a refusal means that the SDK resent a write that had succeeded.
  const version = item?.version ?? 0;
  const deployed: Deployed = { format: FORMAT, ...identity, request: event.RequestId };
  await table.write(KEY, version, version + 1, Buffer.from(JSON.stringify(deployed)));
}

/** CloudFormation deletes the old plan's resource once the update cannot roll back, and the new plan's if it does. */
async function release(table: ItemStore, { LogicalResourceId }: GuardEvent): Promise<void> {
  if ((await readControl(table))?.heldBy !== LogicalResourceId) await setHold(table, null);
}
