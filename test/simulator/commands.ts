import { erase } from '../../dist/operations/erase.js';
import type { Found } from '../../dist/operations/find.js';
import { type ReplayOptions, replay } from '../../dist/operations/replay.js';
import { holdsText } from '../support/stored-text.js';
import type { Simulation } from './simulation.js';

export const eraseIn = (simulation: Simulation, key: Record<string, unknown>, timeoutMs?: number) =>
  simulation.operate((ports) => erase(ports, key, { timeoutMs }));

/** `leftOut` has the reason for each letter that was not sent. No letter may need its input read from the stream. */
export async function replayIn(simulation: Simulation, options: Partial<ReplayOptions> = {}) {
  const leftOut: string[] = [];
  let sent = 0;
  const { stopped } = await simulation.operate((store) =>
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
