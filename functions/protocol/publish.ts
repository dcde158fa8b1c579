import { turnOf } from '../../engine/turns.js';
import type { HandlerOptions, Ports } from '../ports.js';
import { mapConcurrently } from './concurrent.js';
import { DEAD_LETTERS, objectName } from './dead-letters.js';
import { recordOf } from './frame.js';
import { changeHead, type Head, seriesOf } from './head.js';
import type { Layout, Place, StageLayout } from './layout.js';
import type { Outbox } from './outbox.js';
import { putAll } from './put.js';
import { deliver, showsRepeats } from './sinks/deliver.js';
import { awaitTurn } from './turns.js';

/** Followed by the sink's place in the plan, and then the name that an S3 sink would use. */
export const OUTPUT_COPIES = 'output/';

export interface Publisher extends Pick<HandlerOptions, 'copyOutputs'> {
  ports: Ports;
  layout: Layout;
}

export interface Publication {
  place: Place;
  head: Head;
  outbox: Outbox;
  /** The epoch that a split lane drew for it; 0 for other lanes, whose outboxes name their own. */
  drawn: number;
  /** Somebody may have published it before. */
  repeat: boolean;
}

/**
 * Sends a committed outbox on its way, and returns the head as it then stands. A lane that has written to sinks
 * empties its outbox, so that they see a repeat only after a fault. A split lane has spent that write on its draw.
 */
export async function publish(publisher: Publisher, publication: Publication): Promise<Head> {
  const { place, head } = publication;
  if (publisher.copyOutputs && head.unsettled) await awaitTurn(publisher.ports, publisher.layout, place, head);
  const sends = [...frameSends(publisher, publication), ...sinkSends(publisher, publication)];
  await mapConcurrently(sends, (send) => send());
  if (!head.unsettled || place.draws) return head;
  const settled = { outbox: null, unsettled: false, after: publication.outbox.lastEpoch };
  return (await changeHead(publisher.ports.table, place.key, head, settled)) ?? head;
}

/** A split lane addresses its frames as for epoch 0, and so they move on with the epoch that it draws. */
function receiverOf({ routing, lanes }: StageLayout, lane: number, drawn: number): number {
  const moves = routing === 'round-robin' ? drawn : routing === 'turns' ? turnOf(drawn) : 0;
  return (lane + moves) % lanes;
}

function frameSends({ ports, layout: { plan, stages } }: Publisher, { place, outbox, drawn }: Publication) {
  const from = { stage: place.stage, lane: place.lane };
  return stages[place.stage].outputs.map((stage) => () => {
    const { name, lanes } = stages[stage];
    const records = outbox.frames
      .filter((frame) => frame.to.stage === stage)
      .map(({ to, first, last, body }) => {
        const lane = receiverOf(stages[stage], to.lane, drawn);
        return recordOf(
          { plan: plan.id, from, to: { stage, lane }, first: first + drawn, last: last + drawn, body },
          lanes,
        );
      });
    return putAll(ports, { stage: name }, records);
  });
}

function sinkSends(
  { ports, layout: { plan }, copyOutputs }: Publisher,
  { place, head, outbox, drawn, repeat }: Publication,
) {
  const series = plan.ordering === 'none' ? seriesOf(place, head) : undefined;
  const sends = outbox.outputs.map(({ sink: name, ...lines }) => async () => {
    const number = plan.sinks.findIndex((sink) => sink.name === name);
    const sink = plan.sinks[number];
    if (copyOutputs) await ports.blobs.put(`${OUTPUT_COPIES}${number}/${objectName(series, lines.first)}`, lines.bytes);
    if (copyOutputs === 'instead') return;
    if (repeat && showsRepeats(sink) && plan.rules.delivery === 'at_most_once') return;
    await deliver(ports, sink, { ...lines, series, epoch: outbox.lastEpoch + drawn });
  });
  const letters = outbox.deadLetters;
  if (letters) sends.push(() => ports.blobs.put(DEAD_LETTERS + objectName(series, letters.first), letters.bytes));
  return sends;
}
