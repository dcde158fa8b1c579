import { expect, test } from 'vitest';
import type { Ports } from '../../dist/functions/ports.js';
import { createHandlers } from '../../dist/functions/protocol/handlers.js';
import { batchFrom } from '../simulator/mapping.js';
import { ofKey, output, pause, pipelineWith, send, simulate, sums, sumsOf } from '../simulator/pipelines.js';
import { topologyOf } from '../simulator/simulation.js';

// Interleavings too narrow for a few hundred seeds to be sure of meeting them.

test("a collapsed lane's commit is neither lost nor repeated, whenever in an upgrade it lands", async () => {
  const wider = topologyOf(sums(), { parallelism: 2 });
  for (let delayMs = 0; delayMs < 400; delayMs += 20) {
    let holdsNextWrite = false;
    const latencyMs = (call: string) => {
      if (!holdsNextWrite || call !== 'table.write') return 20;
      holdsNextWrite = false;
      return delayMs;
    };
    const simulation = simulate(sums(), { parallelism: 1 }, {}, { timing: { latencyMs } });
    send(simulation, ...ofKey('a', 1));
    await simulation.drain();
    holdsNextWrite = true;
    send(simulation, ...ofKey('a', 2));
    await simulation.run(5000, () => !holdsNextWrite);
    await simulation.upgrade(wider);
    simulation.deploy(wider);
    send(simulation, ...ofKey('a', 3));
    await simulation.drain();
    expect(sumsOf(simulation), `landing after ${delayMs} ms`).toEqual([1, 3, 6]);
  }
});

test('an invocation publishes what an overlapping one committed between its transactions and then left', async () => {
  const simulation = simulate(sums(), { parallelism: 2 });
  const { topology, world } = simulation;
  pause(simulation, 'sum', 0);
  for (const n of [1, 2, 3]) {
    send(simulation, ...ofKey('a', n));
    await simulation.drain();
  }
  const services = world.aws.services(topology.plan);
  const [{ id: shard, records }] = world.aws.stream(`${topology.plan.id}/sum`).shards;
  let nonces = 0;
  const clock = { nowMs: () => 0, sleep: async () => {}, nonce: () => `own${++nonces}` };
  const telemetry = { commit() {}, health() {}, warn() {} };
  const invoke = (changed: Partial<Ports>) =>
    createHandlers(topology, { ...services, clock, telemetry, ...changed }).stage('sum', batchFrom(shard, records), {
      remainingMs: () => 60_000,
    });
  const tableWith = (changed: Partial<Ports['table']>): Ports['table'] => {
    const { table } = services;
    return Object.assign(Object.create(table), {
      read: table.read.bind(table),
      write: table.write.bind(table),
      ...changed,
    });
  };

  // After two failed starts the lane is traced, and takes one epoch to a transaction.
  const write: Ports['table']['write'] = (key, ...rest) =>
    key.startsWith('tries:') ? services.table.write(key, ...rest) : Promise.reject(new Error('down'));
  for (const _ of [1, 2]) await expect(invoke({ table: tableWith({ write }) })).rejects.toThrow('down');

  let [reads, puts] = [0, 0];
  const stream: Ports['stream'] = (stage) => ({
    put: (records) => (++puts === 1 ? services.stream(stage).put(records) : Promise.reject(new Error('died'))),
  });
  const read: Ports['table']['read'] = async (keys) => {
    if (++reads === 2) await expect(invoke({ stream })).rejects.toThrow('died');
    return services.table.read(keys);
  };
  await invoke({ table: tableWith({ read }) });
  await simulation.drain();
  expect([puts, sumsOf(simulation)]).toEqual([2, [1, 3, 6]]);
});

test('a container forgets the state that it has cached once another has cleared the last of it', async () => {
  const counting = pipelineWith((input) =>
    input.process('count', {
      partitionBy: 'key',
      init: () => 0,
      onRecord({ n }, context) {
        context.emit(++context.state);
        if (n === 0) context.clear();
      },
    }),
  );
  const simulation = simulate(counting, { parallelism: 2 });
  const { topology, world } = simulation;
  pause(simulation, 'count', 0);
  for (const n of [1, 0, 1]) {
    send(simulation, ...ofKey('a', n));
    await simulation.drain();
  }
  const [{ id: shard, records }] = world.aws.stream(`${topology.plan.id}/count`).shards;
  const clock = { nowMs: () => 0, sleep: async () => {}, nonce: () => 'unused' };
  const ports = { ...world.aws.services(topology.plan), clock, telemetry: { commit() {}, health() {}, warn() {} } };
  const [one, other] = [createHandlers(topology, ports), createHandlers(topology, ports)];
  for (const [at, container] of [one, other, one].entries()) {
    await container.stage('count', batchFrom(shard, [records[at]]), { remainingMs: () => 60_000 });
  }
  await simulation.drain();
  expect(output(simulation)).toEqual([1, 2, 1]);
});
