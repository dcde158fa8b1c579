import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Pipeline } from 'shardline';
import { run, UsageError } from 'shardline/local';
import { describe, expect, test } from 'vitest';
import { folderStorage } from '../../../dist/connectors/file/savepoint-folder.js';
import { Savepoint } from '../../../dist/engine/savepoint/reader.js';
import { SavepointWriter } from '../../../dist/engine/savepoint/writer.js';
import { graphOf } from '../../../dist/pipeline/pipeline.js';
import { DEFAULT_CONFIG } from '../../../dist/planner/config/config.js';
import { makePlan } from '../../../dist/planner/planner.js';
import shop from '../../fixtures/savepoint/v1/pipeline.js';
import { jsonl, parseJsonl, project, until } from '../../support/cli.js';

const FIXTURE = 'test/fixtures/savepoint/v1';

function counter(options = {}, name = 'counter', step = 'count') {
  const pipeline = new Pipeline(name);
  const defaults = { partitionBy: 'k', init: () => 0, step: (n, { k }) => [n + 1, `${k}${n + 1}`] };
  pipeline
    .source('in')
    .scan(step, { ...defaults, ...options })
    .sink('out');
  return pipeline;
}

const keyed = (keys: string) => [...keys].map((k) => ({ k }));
const feed = (pipeline, keys: string, options = {}) =>
  run(pipeline, { inputs: { in: { records: keyed(keys) } }, parallelism: 2, ...options }).wait();
const rowsOf = (result) => result.error?.message ?? parseJsonl(result.outputs.out).join(' ');
const contentOf = (folder: string) => readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))]);

async function savedAfter(keys: string, pipeline = counter()): Promise<string> {
  const savepoint = join(project(), 'savepoint');
  expect((await feed(pipeline, keys, { savepoint })).error).toBeUndefined();
  return savepoint;
}

test('a stored savepoint of version 1 goes on with its windows, timers, joins and table', async () => {
  const inputs = { sales: { records: [{ t: 150, shop: 'a', cents: 1 }] } };
  const { outputs } = await run(shop, { inputs, fromSavepoint: join(FIXTURE, 'savepoint'), parallelism: 3 }).wait();
  expect(parseJsonl(outputs.rows)).toEqual([
    { shop: 'a', windowStart: 100, windowEnd: 200, sales: 3, cents: 13 },
    { shop: 'b', windowStart: 100, windowEnd: 200, sales: 1, cents: 9 },
  ]);
  expect(parseJsonl(outputs.alerts)).toEqual(['b is quiet after 1', 'a is quiet after 4']);
  expect(parseJsonl(outputs.named)).toEqual(['Anna 1']);
  expect(parseJsonl(outputs.unrefunded)).toEqual([2, 5, 9, 7, 1]);
});

test('a source that is read to its end first goes on holding the clock, and forEach numbers go on', async () => {
  const seen: unknown[] = [];
  const pipeline = new Pipeline('two');
  const [left, right] = ['left', 'right'].map((name) => pipeline.source(name, { eventTime: 't' }));
  left
    .union('both', right)
    .reorder('ordered')
    .forEach('see', ({ t }, number) => void seen.push([number, t]));
  const at = (...times: number[]) => ({ records: times.map((t) => ({ t })) });
  const savepoint = join(project(), 'savepoint');
  await run(pipeline, { inputs: { left: at(1, 2), right: at(9) }, savepoint }).wait();
  expect(seen).toEqual([
    [0, 1],
    [1, 2],
  ]);
  await run(pipeline, { inputs: { left: at(3), right: at(10) }, fromSavepoint: savepoint }).wait();
  expect(seen.slice(2)).toEqual([
    [2, 3],
    [3, 9],
    [4, 10],
  ]);
});

describe('a savepoint is refused, and the output is left alone, when', () => {
  const flip = (path: string, at: number) => {
    const bytes = readFileSync(path);
    bytes[at] += 1;
    writeFileSync(path, bytes);
  };
  const piece = (folder: string) =>
    join(
      folder,
      readdirSync(folder).find((name) => name.startsWith('piece')),
    );
  test.each([
    ['it is not there', (it) => rmSync(it, { recursive: true }), counter(), /there is no savepoint there/],
    ['it was not finished', (it) => rmSync(join(it, 'manifest')), counter(), /never finished/],
    ['its manifest is damaged', (it) => flip(join(it, 'manifest'), 40), counter(), /manifest is damaged/],
    ['it is newer', (it) => flip(join(it, 'manifest'), 1), counter(), /version 2, .* newer release/],
    ['a piece is damaged', (it) => flip(piece(it), 60), counter(), /damaged: piece-.* fails its checksum/],
    ['a piece is missing', (it) => rmSync(piece(it)), counter(), /damaged: piece-.* is missing/],
    ['it is of another pipeline', () => {}, counter({}, 'other'), /belongs to the pipeline "counter"/],
    ['its step is gone', () => {}, counter({}, 'counter', 'tally'), /--drop-state count/],
    ['its step has another key', () => {}, counter({ partitionBy: 'j' }), /was \[scan by \(k\)\]/],
  ])('%s', async (_, damage, pipeline, message) => {
    const fromSavepoint = await savedAfter('ab');
    const out = join(project({ 'out.jsonl': 'earlier\n' }), 'out.jsonl');
    damage(fromSavepoint);
    const { error } = await feed(pipeline, 'a', { fromSavepoint, outputs: { out } });
    expect(error).toBeInstanceOf(UsageError);
    expect(error.message).toMatch(message);
    expect(readFileSync(out, 'utf8')).toBe('earlier\n');
  });
});

test("a step's state can be left behind by name", async () => {
  const options = { fromSavepoint: await savedAfter('a'), dropState: ['count'] };
  expect(rowsOf(await feed(counter({}, 'counter', 'tally'), 'a', options))).toBe('a1');
  expect(rowsOf(await feed(counter(), 'a', options))).toMatch(/a step that the pipeline still has/);
});

test("a savepoint is replaced only by its own pipeline's, and only once that is whole", async () => {
  const savepoint = await savedAfter('aa');
  const before = contentOf(savepoint);
  expect(rowsOf(await feed(counter({}, 'other'), 'a', { savepoint }))).toMatch(/holds one of the pipeline "counter"/);
  const failing = { savepoint, config: { pipeline: { on_error: 'fail' } } };
  expect(rowsOf(await feed(counter({ step: () => JSON.parse('{') }), 'a', failing))).toMatch(/step "count" failed/);
  expect(contentOf(savepoint)).toEqual(before);

  // This is what a run leaves that is killed just before it writes its manifest.
  const other = await savedAfter('aaaaa');
  cpSync(other, savepoint, { recursive: true, filter: (path) => !path.endsWith('manifest') });
  writeFileSync(join(savepoint, 'notes.txt'), 'mine');
  expect(rowsOf(await feed(counter(), 'a', { fromSavepoint: savepoint, savepoint }))).toBe('a3');
  expect(readdirSync(savepoint).sort()).toEqual(['manifest', 'notes.txt', expect.stringMatching(/^piece/)]);
});

test.each([{}, { sequential: true }])('state in a captured variable is refused a savepoint, with %j', async (how) => {
  let total = 0;
  const hiding = counter({ step: (n) => [n, ++total] });
  const result = await feed(hiding, 'a', { ...how, savepoint: join(project(), 'savepoint') });
  expect(rowsOf(result)).toMatch(/captured variable, which no savepoint can hold/);
});

test('a run that is stopped early writes no savepoint', async () => {
  const savepoint = join(project(), 'savepoint');
  async function* records() {
    yield { k: 'a' };
    await new Promise(() => {});
  }
  const running = run(counter(), { inputs: { in: { records: records() } }, savepoint });
  await until(() => running.counts().in?.in > 0);
  running.cancel();
  expect((await running.wait()).state).toBe('cancelled');
  expect(existsSync(join(savepoint, 'manifest'))).toBe(false);
});

test('with a state directory, the same run can be repeated, and one from elsewhere is refused', async () => {
  const cwd = project({ 'in.jsonl': jsonl(keyed('ab')) });
  const [input, out, stateDir, savepoint] = ['in.jsonl', 'out.jsonl', 'state', 'next'].map((name) => join(cwd, name));
  const options = { inputs: { in: input }, outputs: { out }, stateDir, fromSavepoint: await savedAfter('a') };
  for (const parallelism of [2, 3]) {
    rmSync(savepoint, { recursive: true, force: true });
    expect((await run(counter(), { ...options, savepoint, parallelism }).wait()).error).toBeUndefined();
    expect(parseJsonl(readFileSync(out, 'utf8'))).toEqual(['a2', 'b1']);
    expect(rowsOf(await feed(counter(), 'ab', { fromSavepoint: savepoint }))).toBe('a3 b2');
    expect((await Savepoint.open(folderStorage(savepoint))).manifest.counts.count.in).toBe(3);
  }
  const problemWith = async (more) => (await run(counter(), { ...options, ...more }).wait()).error?.message;
  expect(await problemWith({ fromSavepoint: savepoint })).toMatch(/did not start from the savepoint/);
  expect(await problemWith({})).toBeUndefined();
  expect(await problemWith({ savepoint })).toMatch(/has ended an input/);
});

test('a large state is cut into bounded pieces, of which a lane reads only its own', async () => {
  const savepoint = join(project(), 'savepoint');
  const big = counter({ init: () => '', step: (state) => [state || 'x'.repeat(20_000), state.length] });
  const inputs = { in: { records: Array.from({ length: 600 }, (_, k) => ({ k })) } };
  await run(big, { inputs, savepoint, parallelism: 1 }).wait();
  const saved = await Savepoint.open(folderStorage(savepoint));
  const bytesOf = (pieces) => pieces.reduce((sum, { bytes }) => sum + bytes, 0);
  expect(Math.max(...saved.manifest.pieces.map(({ bytes }) => bytes))).toBeLessThanOrEqual(2 ** 21 + 1000);
  expect(bytesOf(saved.piecesOf('count', ['k'], [0, 255]))).toBeLessThan(0.4 * bytesOf(saved.manifest.pieces));
  const { outputs } = await run(big, { inputs, fromSavepoint: savepoint, parallelism: 5 }).wait();
  expect(outputs.out).toBe('20000\n'.repeat(600));
});

describe('version and migrate', () => {
  const second = (migrate, version = 2) =>
    counter({ version, migrate, init: () => ({ n: 0 }), step: ({ n }, { k }) => [{ n: n + 1 }, `${k}${n + 1}`] });

  test('each key goes through migrate once, and is then stored under the new version', async () => {
    const savepoint = await savedAfter('aab');
    const calls: unknown[] = [];
    const pipeline = second((n, from) => calls.push([n, from]) && { n: 10 * n }, 3);
    const options = { fromSavepoint: savepoint, savepoint };
    const first = await feed(pipeline, 'ac', options);
    expect(rowsOf(first)).toBe('a21 c1');
    expect(first.warnings).toEqual([
      expect.stringMatching(/version 1, which goes through migrate to become version 3/),
    ]);
    expect(rowsOf(await feed(pipeline, 'ab', { ...options, sequential: true }))).toBe('a22 b11');
    expect(calls.sort()).toEqual([
      [1, 1],
      [2, 1],
    ]);
    expect(
      rowsOf(
        await feed(
          second((it) => it),
          'a',
          options,
        ),
      ),
    ).toMatch(/version 3, and its code has the lower version 2/);
  });

  test('migrate sees only the last state of each key in a chain of deltas, and timers stay', async () => {
    const tally = (options) => {
      const pipeline = new Pipeline('tally');
      pipeline
        .source('in', { eventTime: 't' })
        .process('count', {
          partitionBy: 'k',
          init: () => 0,
          onRecord(_, context) {
            context.state++;
            context.setTimer(50);
          },
          onTimer: (_, context) => context.emit(context.state),
          ...options,
        })
        .sink('out');
      return pipeline;
    };
    const [early, late, chain] = ['early', 'late', 'chain'].map((name) => join(project(), name));
    const sent = (...records) => ({ inputs: { in: { records: records.map((it) => ({ t: 1, ...it })) } } });
    await run(tally({}), { ...sent({ k: 'a' }), savepoint: early }).wait();
    await run(tally({}), { ...sent({ k: 'a' }), fromSavepoint: early, savepoint: late }).wait();
    const writer = await SavepointWriter.open(folderStorage(chain), 'tally', 'n');
    for (const folder of [early, late]) {
      const saved = await Savepoint.open(folderStorage(folder));
      for (const piece of saved.manifest.pieces) await writer.add(await saved.read(piece));
    }
    await writer.finish((await Savepoint.open(folderStorage(late))).manifest);
    const seen: number[] = [];
    const migrate = (n) => seen.push(n) && 10 * n;
    expect(rowsOf(await run(tally({ version: 2, migrate }), { ...sent(), fromSavepoint: chain }).wait())).toBe('20');
    expect(seen).toEqual([2]);
  });

  test.each([
    ['is missing', undefined, /version 1, and its code has version 2 and no migrate/],
    ['throws', (n) => (n === 2 ? JSON.parse('{') : { n }), /cannot migrate key \{"k":"b"\} from version 1 to 2: /],
    ['returns nothing', () => {}, /migrate returned nothing/],
    ['is async', async (n) => ({ n }), /cannot be async/],
    ['gives what cannot be stored', () => ({ n: () => 1 }), /cannot be sent between lanes or stored/],
  ])('a checkpoint stays as it was when migrate %s', async (_, migrate, message) => {
    const cwd = project({ 'in.jsonl': jsonl(keyed('abb')) });
    const [input, out, stateDir] = ['in.jsonl', 'out.jsonl', 'state'].map((name) => join(cwd, name));
    const options = { inputs: { in: input }, outputs: { out }, stateDir, parallelism: 2 };
    const running = run(counter(), { ...options, follow: true });
    await until(() => running.counts().in?.in === 3);
    running.cancel();
    await running.wait();
    writeFileSync(input, jsonl(keyed('abbb')));
    const { error } = await run(second(migrate), options).wait();
    expect(error).toBeInstanceOf(UsageError);
    expect(error.message).toMatch(message);
    await run(
      second((n) => ({ n: 10 * n })),
      options,
    ).wait();
    expect(parseJsonl(readFileSync(out, 'utf8'))).toEqual(['a1', 'b1', 'b2', 'b21']);
  });

  test("only a version above 1 enters the plan's id", () => {
    const idOf = (options) =>
      makePlan(graphOf(counter(options), { live: true }), DEFAULT_CONFIG, { target: 'lambda' }).id;
    expect(idOf({ version: 1, migrate: (it) => it })).toBe(idOf({}));
    expect(idOf({ version: 2, migrate: (it) => it })).toBe(idOf({ version: 2 }));
    expect(new Set([1, 2, 3].map((version) => idOf({ version }))).size).toBe(3);
    expect(() => counter({ version: 0 })).toThrow(/version must be a whole number, 1 or more/);
  });
});
