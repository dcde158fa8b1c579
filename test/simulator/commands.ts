import type { Ports } from '../../dist/functions/ports.js';
import { erase } from '../../dist/operations/erase.js';
import type { Found } from '../../dist/operations/find.js';
import { type ReplayOptions, replay } from '../../dist/operations/replay.js';
import { holdsText } from '../support/stored-text.js';
import { FakeFunction } from './lambda.js';
import { Interrupted, type Simulation } from './simulation.js';
import { wire } from './wire.js';

const MAX_COMMAND_MS = 30 * 60_000;

/** Runs a command once, in a process that meets the same faults as the functions. Rejects if it fails or crashes. */
async function command<T>(simulation: Simulation, work: (ports: Ports) => Promise<T>): Promise<T> {
  const { world, topology } = simulation;
  let outcome: PromiseSettledResult<T> | undefined;
  let ended = false;
  new FakeFunction(world, 'operator', () => null, MAX_COMMAND_MS).invoke(
    async () => {
      [outcome] = await Promise.allSettled([work(wire(world, world.aws.services(topology.plan)))]);
    },
    () => {
      ended = true;
    },
  );
  await simulation.run(2 * MAX_COMMAND_MS, () => ended);
  if (outcome?.status === 'fulfilled') return outcome.value;
  throw outcome?.reason ?? new Interrupted();
}

export const eraseIn = (simulation: Simulation, key: Record<string, unknown>, timeoutMs?: number) =>
  command(simulation, (ports) => erase(ports, key, { timeoutMs }));

/** `leftOut` has the reason for each letter that was not sent. No letter may need its input read from the stream. */
export async function replayIn(simulation: Simulation, options: Partial<ReplayOptions> = {}) {
  const leftOut: string[] = [];
  let sent = 0;
  const { stopped } = await command(simulation, (store) =>
    replay({ store } as unknown as Found, simulation.topology.graph, {
      allowRepeats: false,
      dryRun: false,
      onLetter: (_, whyNot) => (whyNot ? leftOut.push(whyNot) : sent++),
      onGap() {},
      ...options,
    }),
  );
  return { sent, leftOut, stopped };
}

/** The table's items and the bucket's objects that hold the text. */
export function placesOf({ world: { aws } }: Simulation, text: string): string[] {
  const items = [...aws.table.items].map(([key, { data }]) => [key, data] as const);
  return [...items, ...aws.blobs.objects].flatMap(([name, bytes]) => (holdsText(bytes, text) ? name : []));
}
