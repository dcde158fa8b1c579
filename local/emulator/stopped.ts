import { UsageError } from '../../base/errors.js';
import { makeClients } from '../../connectors/aws/clients.js';
import { EMULATOR_CREDENTIALS, EMULATOR_REGION } from '../../connectors/aws/endpoints.js';
import { storePorts } from '../../functions/aws/ports.js';
import { openGateway } from './gateway.js';
import { emulatedDeployment } from './resources.js';
import { embeddedBackend } from './services/backend.js';
import { openStoppedFolder } from './state.js';

/** Serves the table and the bucket in an emulator's state directory, with no functions, for as long as `use` takes. */
export async function withStoppedEmulator(
  directory: string,
  use: (stores: ReturnType<typeof storePorts>) => Promise<void>,
): Promise<void> {
  const { state, close } = await openStoppedFolder(directory);
  const closers: (() => unknown)[] = [close];
  try {
    const { endpoint } = state.identity;
    if (endpoint !== null) {
      throw new UsageError(
        `The state of ${directory} is kept at ${endpoint}. Pass that as --endpoint, with --name ${state.name}.`,
      );
    }
    const backend = embeddedBackend(directory, true, { bytesPerStream: Infinity, mayDrop: () => false });
    closers.unshift(backend.close);
    const gateway = await openGateway(backend.service, 0);
    closers.unshift(gateway.close);
    const clients = makeClients({
      endpoint: gateway.url,
      region: EMULATOR_REGION,
      credentials: { ...EMULATOR_CREDENTIALS },
    });
    await use(storePorts(clients, emulatedDeployment(state.name)));
  } finally {
    for (const closer of closers) await closer();
  }
}
