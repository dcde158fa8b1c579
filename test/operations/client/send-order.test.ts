import { Producer, readSink } from 'shardline/client';
import { beforeAll, describe, expect, test } from 'vitest';
import { findDeployment } from '../../../dist/operations/find.js';
import { readStatus } from '../../../dist/operations/status.js';
import { jsonl, until } from '../../support/cli.js';
import { emulated } from '../emulated.js';

const PIPELINE = `
import { Pipeline, tumbling } from 'shardline';
const pipeline = new Pipeline('sorted');
const counts = pipeline
  .source('events', { eventTime: 't', lateness: '30s' })
  .aggregate('counts', { partitionBy: 'k', window: tumbling('1m'), fields: (a) => ({ n: a.count() }) });
counts.sink('rows');
counts.late.sink('late');
export default pipeline;`;

const KEYS = 50;
const MINUTES = 20;
const EVENTS_A_MINUTE = 500;
const MINUTE_MS = 60_000;

/** 10,000 sorted events, and then a much later one for each key, which closes their windows on every shard. */
function eventsFrom(startMs: number) {
  const event = (n: number, t: number) => ({ k: `key-${n % KEYS}`, t });
  return [
    ...Array.from({ length: MINUTES * EVENTS_A_MINUTE }, (_, n) =>
      event(n, startMs + (n * MINUTE_MS) / EVENTS_A_MINUTE),
    ),
    ...Array.from({ length: KEYS }, (_, n) => event(n, startMs + 2 * MINUTES * MINUTE_MS)),
  ];
}

type Served = Awaited<ReturnType<typeof emulated>>;
type Row = { k: string; windowStart: number; n: number };
type Events = ReturnType<typeof eventsFrom>;

const SENDERS = {
  'put --partition-by': (served: Served, events: Events) =>
    served.ok(['put', 'p.ts', '--partition-by', 'k'], jsonl(events)),
  async 'a Producer with partitionBy'({ endpoint }: Served, events: Events) {
    const producer = new Producer({ endpoint, stream: 'sorted-events', partitionBy: 'k' });
    for (const event of events) await producer.send(event);
    await producer.flush();
  },
};

describe.each([1, 4])('on a source of %i shards', (shards) => {
  let served: Served;
  beforeAll(async () => {
    const steps_config = { events: { parallelism: shards } };
    // Without idle ticks, only the events move the clock, however slow the machine.
    const config = { pipeline: { parallelism: 1, runner_idle_time: -1, segments: [{ steps_config }] } };
    served = await emulated({ 'p.ts': PIPELINE, 'p.yaml': JSON.stringify(config) });
    return () => void served.emulator.child.kill('SIGTERM');
  });

  test.each(Object.keys(SENDERS).map((name, day) => [name, day] as const))(
    'no sorted event is late when sent by %s',
    async (name, day) => {
      const { endpoint } = served;
      const { store } = await findDeployment('sorted', { endpoint });
      const before = (await readStatus(store)).nextOutput;
      const startMs = Date.UTC(2026, 0, 1 + day);
      await SENDERS[name](served, eventsFrom(startMs));

      // Each key's last event of an earlier test is in a window that only now closes.
      const from = before.rows + (before.rows > 0 ? KEYS : 0);
      const status = await until(async () => {
        const now = await readStatus(store);
        return (now.nextOutput.rows >= from + KEYS * MINUTES || now.nextOutput.late > 0) && now;
      });
      expect(status.nextOutput).toEqual({ rows: from + KEYS * MINUTES, late: 0 });
      expect(status.shards.filter(({ records }) => records > 0)).toHaveLength(shards);

      const rows: string[] = [];
      for await (const { data } of readSink<Row>({ endpoint, stream: 'sorted-rows', from })) {
        if (rows.push(`${data.k} ${data.windowStart} ${data.n}`) === KEYS * MINUTES) break;
      }
      const expected = Array.from({ length: KEYS * MINUTES }, (_, n) => {
        return `key-${n % KEYS} ${startMs + Math.floor(n / KEYS) * MINUTE_MS} ${EVENTS_A_MINUTE / KEYS}`;
      });
      expect(rows.sort()).toEqual(expected.sort());
    },
  );
});
