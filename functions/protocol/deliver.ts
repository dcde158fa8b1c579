import type { Delivery } from '../../connectors/connector.js';
import { objectName } from '../../connectors/lines.js';
import { clientOf, sinkConnector } from '../../connectors/registry.js';
import { parseJson } from '../../formats/json/parse.js';
import { toJson } from '../../formats/json/stringify.js';
import type { SinkPlan } from '../../planner/plan.js';
import type { Ports } from '../ports.js';

/** Dead letters are blobs of JSON lines under this prefix. Only `dead_letter_retention` removes them. */
export const DEAD_LETTERS = 'dead-letters/';

/** Where a sink's lines go, in the order in which they are written. */
export const destinationsOf = (sink: SinkPlan): SinkPlan[] => (sink.copy ? [sink.copy, sink] : [sink]);

/** Hands the lines to the sink's connector, and makes dead letters of those that it can never take. */
export async function deliver(ports: Ports, sink: SinkPlan, delivery: Delivery): Promise<void> {
  const rejected = await sinkConnector(sink).deliver(clientOf(ports.sinks, sink), sink, delivery, ports.clock);
  if (rejected.length === 0) return;
  const letters = rejected
    .sort((a, b) => a.line.seq - b.line.seq)
    .map(({ line, reason }) => ({
      step: sink.name,
      code: 'error',
      reason,
      origin: null,
      record: parseJson(line.json),
    }));
  const text = letters.map((letter) => `${toJson(letter)}\n`).join('');
  const name = objectName(delivery.series, delivery.first);
  await ports.blobs.put(`${DEAD_LETTERS}sinks/${encodeURIComponent(sink.name)}/${name}`, Buffer.from(text));
  ports.telemetry.warn(`sink "${sink.name}" cannot take ${letters.length} of its records; they are dead letters.`);
}
