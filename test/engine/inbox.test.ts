import { expect, test } from 'vitest';
import { Inbox } from '../../dist/engine/inbox.js';
import { Random } from '../../examples/random.js';
import { Faults } from '../simulator/faults.js';
import { pipelineWith, summed } from '../simulator/pipelines.js';
import { topologyOf } from '../simulator/simulation.js';

/** Three keyed lanes feed two that take epochs in turn. */
const topology = topologyOf(
  pipelineWith((input) => summed(input).map('copy', (row) => row)),
  { parallelism: 3 },
  { copy: { starts_segment: true, parallelism: 2 } },
);

test('an inbox releases its epochs whole, once and in order, however their parts arrive', () => {
  const parts = [1, 2, 3, 4, 5, 6].flatMap((epoch) => [0, 1, 2].map((lane) => ({ epoch, lane })));
  for (let seed = 1; seed <= 50; seed++) {
    const inbox = new Inbox<string>(topology, { stage: 2, lane: 0 });
    const released: string[] = [];
    let accepted = 0;
    for (const { epoch, lane } of new Faults(new Random(seed), {}).shuffled([...parts, ...parts])) {
      if (inbox.accept({ stage: 1, lane }, epoch, `${epoch}.${lane}`)) accepted++;
      for (let ready = inbox.release(); ready; ready = inbox.release()) released.push(ready.items.join(' '));
    }
    expect([released, accepted, inbox.next], `seed ${seed}`).toEqual([
      ['2.0 2.1 2.2', '4.0 4.1 4.2', '6.0 6.1 6.2'],
      9,
      8,
    ]);
  }
});

test('an inbox names the senders that its next epoch waits for', () => {
  const inbox = new Inbox<null>(topology, { stage: 2, lane: 1 }, 4);
  inbox.accept({ stage: 1, lane: 1 }, 5, null);
  expect([inbox.next, inbox.missing().map(({ lane }) => lane), inbox.release()]).toEqual([5, [0, 2], undefined]);
});
