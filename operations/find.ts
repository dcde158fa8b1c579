import { GetFunctionConfigurationCommand } from '@aws-sdk/client-lambda';
import { RunError, UsageError } from '../base/errors.js';
import { type Clients, type Connection, makeClients } from '../connectors/aws/clients.js';
import type { Deployment } from '../connectors/aws/deployment.js';
import { storePorts } from '../functions/aws/ports.js';
import { entryFunctionName, readEnvironment } from '../functions/deployment.js';
import { readLayout } from '../functions/protocol/control.js';
import type { Plan } from '../planner/plan.js';

/** A deployed or emulated pipeline, and the means to reach it. */
export interface Found {
  clients: Clients;
  deployment: Deployment;
  store: ReturnType<typeof storePorts>;
  /** The plan in the functions' code. Between `upgrade` and the next deploy, it is not the table's. */
  deployedPlanId: string;
}

/** The split function has a fixed name, and its environment names everything else. */
export async function findDeployment(name: string, connection: Connection): Promise<Found> {
  const clients = makeClients(connection);
  const FunctionName = entryFunctionName(name);
  const { Environment } = await clients.lambda
    .send(new GetFunctionConfigurationCommand({ FunctionName }))
    .catch(async (error: Error) => {
      if (error.name !== 'ResourceNotFoundException') throw error;
      const where = connection.endpoint ? `at ${connection.endpoint}` : `in ${await clients.lambda.config.region()}`;
      throw new UsageError(
        `no deployment is named "${name}" ${where}: there is no function ${FunctionName}. ` +
          "Check the account and --region, or pass --name; it is the DeploymentName output of the pipeline's stack.",
      );
    });
  if (Environment?.Error) {
    throw new RunError(`the environment of ${FunctionName} cannot be read: ${Environment.Error.Message}`);
  }
  const { deployment, planId } = readEnvironment(Environment?.Variables ?? {});
  return { clients, deployment, store: storePorts(clients, deployment), deployedPlanId: planId };
}

/** The plan that the deployment's table runs, which need not be the one that the local config gives. */
export async function activePlan(found: Found): Promise<Plan> {
  const layout = await readLayout(found.store.table);
  if (!layout) throw noPlanYet(found);
  return layout.plan;
}

export const noPlanYet = ({ deployment }: Found): RunError =>
  new RunError(`"${deployment.name}" has not recorded its plan yet. Its first tick does; try again in a minute.`);
