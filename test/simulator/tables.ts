import assert from 'node:assert/strict';
import { markerOf } from '../../dist/connectors/kinesis/snapshot-part.js';
import type { Random } from '../../examples/random.js';
import type { Simulation } from './simulation.js';

let versions = 0;

/** Replaces a table's S3 object. */
export function putObject({ world }: Simulation, table: string, content: string | Buffer): void {
  world.aws.tableObjects.set(table, { version: String(++versions), bytes: Buffer.from(content) });
}

/** The Kinesis records of one snapshot, as `put` makes them, with this many lines in each. */
export function partsOf(id: string, lines: string[], size: number): string[] {
  const count = Math.max(1, Math.ceil(lines.length / size));
  return Array.from(
    { length: count },
    (_, part) =>
      `${markerOf({ id, part, isLast: part === count - 1 })}${lines.slice(part * size, (part + 1) * size).join('\n')}\n`,
  );
}

/** Spreads the lines over a few snapshots, of which some have a part twice or lack one. */
export function scheduleSnapshots(
  simulation: Simulation,
  random: Random,
  table: string,
  lines: string[],
  inputMs: number,
) {
  const records = [0, 1, 2].flatMap((third) =>
    partsOf(`s${third}`, lines.slice(10 * third, 10 * third + random.int(0, 10)), random.int(1, 4)),
  );
  for (const [at, record] of records.entries()) {
    for (let copies = random.pick([0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2]); copies > 0; copies--) {
      simulation.world.scheduler.after((inputMs * at) / records.length, () => simulation.put(table, record));
    }
  }
}

/** The object is there from the start. Later versions may be damaged, missing, or replaced before they are read. */
export function scheduleObjects(
  simulation: Simulation,
  random: Random,
  table: string,
  lines: string[],
  inputMs: number,
) {
  const { scheduler, aws } = simulation.world;
  const good = (third: number) => lines.slice(10 * third, 10 * third + 10).filter((line) => line.startsWith('{"'));
  putObject(simulation, table, good(0).join('\n'));
  for (const third of [1, 2]) {
    const text = random.chance(0.2) ? '{oops' : good(third).join('\n');
    const change = random.chance(0.15)
      ? () => aws.tableObjects.delete(table)
      : () => putObject(simulation, table, text);
    scheduler.after(random.int(0, 3 * inputMs), change);
  }
}

/** Once faults have stopped: ticks until each object has been read. One that cannot be is replaced by an empty one. */
export async function settleObjects(simulation: Simulation): Promise<void> {
  const tables = simulation.topology.plan.sources.filter(({ object }) => object);
  for (let ticks = 0; tables.length > 0; ticks++) {
    // There is no status until some invocation has got as far as storing the plan.
    const objects = (await simulation.status())?.objects;
    if (objects?.every(({ isLoaded, isLoading }) => isLoaded && !isLoading)) return;
    assert(ticks < 50, 'an object was never read');
    for (const { table, problem } of objects ?? []) if (problem) putObject(simulation, table, '');
    simulation.tick();
    await simulation.run(simulation.world.timing.timeoutMs);
  }
}

/** An object's lines were sequenced in order from its first, each once, and all before any stream's record. */
export function checkObjects({ topology: { plan, graph }, input }: Simulation): void {
  const chunks = input.epochs.flat();
  for (const [source, { name, object }] of plan.sources.entries()) {
    if (!object) continue;
    let last = 0;
    for (const chunk of chunks.filter((it) => it.source === source)) {
      for (const { origin } of chunk.kind === 'entries' ? chunk.entries : []) {
        const line = Number(String(origin).split(':').at(-1));
        assert(line === last + 1 || line === 1, `line ${line} of "${name}" came after line ${last}`);
        last = line;
      }
    }
    if (!graph.sources[source].table?.snapshots) continue;
    const closed = chunks.findIndex((it) => it.source === source && it.kind === 'signal' && it.signal.kind === 'close');
    const first = chunks.findIndex((it) => !graph.sources[it.source].table && it.kind !== 'signal');
    assert(first < 0 || (closed >= 0 && closed < first), `a stream did not wait for "${name}"`);
  }
}
