import { afterAll } from 'vitest';
import { makeClients } from '../../../dist/connectors/aws/clients.js';
import { openGateway } from '../../../dist/local/emulator/gateway.js';
import { emulatedDeployment, Resources } from '../../../dist/local/emulator/resources.js';
import { embeddedBackend } from '../../../dist/local/emulator/services/backend.js';
import { call, type Service } from '../../../dist/local/emulator/services/service.js';
import { project, until } from '../../support/cli.js';

const opened: { close(): Promise<void> }[] = [];

afterAll(async () => {
  for (const part of opened.splice(0).reverse()) await part.close();
});

/** Serves `service` on a free port until the test file ends. */
export async function serve(service: Service) {
  const gateway = await openGateway(service, 0);
  opened.push(gateway);
  return { url: gateway.url, clients: makeClients({ endpoint: gateway.url }) };
}

/** The embedded services in this process, with a deployment's table and bucket. `around` sees the port's requests. */
export async function startServices(around = (service: Service) => service) {
  const backend = embeddedBackend(project(), false, { bytesPerStream: Infinity, mayDrop: () => false });
  opened.push(backend);
  const { service } = backend;
  const deployment = emulatedDeployment('test');
  const resources = new Resources(service, deployment);
  await resources.createStores();
  return { service, deployment, resources, ...(await serve(around(service))) };
}

/** Splits the first shard of a one-shard stream in the middle, and waits for its children. */
export async function splitShard(service: Service, StreamName: string): Promise<void> {
  const NewStartingHashKey = String(2n ** 127n);
  await call(service, 'kinesis', 'SplitShard', {
    StreamName,
    ShardToSplit: 'shardId-000000000000',
    NewStartingHashKey,
  });
  await until(
    async () => (await call<{ Shards: [] }>(service, 'kinesis', 'ListShards', { StreamName })).Shards.length > 1,
  );
}
