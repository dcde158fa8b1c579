import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { apiOf, call, jsonError, type Service } from '../../../dist/local/emulator/services/service.js';
import { jsonl, project, shardline, startShardline, until } from '../../support/cli.js';
import { serve, startServices } from './services.js';

const pipelineOf = (steps: string, top = '') => `import { Pipeline, tumbling } from 'shardline';
${top}
const pipeline = new Pipeline('p');
${steps}
export default pipeline;`;

/** Two keys, so a shuffle. Its map throws an error in which V8 quotes a variable's name. */
const SHUFFLE = pipelineOf(`pipeline
  .source('in', { eventTime: 'ts' })
  .map('check', (record) => (record.n === 13 ? record.missing() : record))
  .aggregate('sums', { partitionBy: 'k', window: tumbling('1s'), fields: (a) => ({ sum: a.sum('n') }) })
  .scan('seen', { partitionBy: 'sum', init: () => 0, step: (n, row) => [n + 1, { ...row, seen: n + 1 }] })
  .sink('out');`);

const events = (count: number) => jsonl(Array.from({ length: count }, (_, n) => ({ ts: n * 40, k: n % 7, n: n % 50 })));
const INPUT = `${events(300)}{oops\n{"ts":1,"k":1,"n":1}\n`;

/** The exit status, stdout and files that a command leaves. */
async function outcome(args: string[], cwd: string, files: string[], options: { stdin?: string; env?: object } = {}) {
  const { code, stdout, stderr } = await shardline([...args, '--dead-letters', 'dead.jsonl'], { cwd, ...options });
  const written = ['dead.jsonl', ...files].map((name) => readFileSync(join(cwd, name), 'utf8'));
  return { result: { code, stdout, written }, stderr };
}

it('sends large epochs through the bucket under chaos, with whole dead letters, and removes their blobs', async () => {
  const padded = Array.from({ length: 9000 }, (_, n) => ({ ts: n % 1500 ? n : 0, k: n % 7, n, pad: 'x'.repeat(50) }));
  const sums = `pipeline.source('in', { eventTime: 'ts' })
    .aggregate('sums', { partitionBy: 'k', window: tumbling('1s'), fields: (a) => ({ sum: a.sum('n') }) }).sink('out');`;
  const cwd = project({ 'p.ts': pipelineOf(sums), 'in.jsonl': jsonl(padded) });
  const args = ['p.ts', '--input', 'in.jsonl', '--output', 'out.jsonl'];
  const sequential = await outcome(['run', ...args, '--sequential'], cwd, ['out.jsonl']);
  const emulated = await outcome(['emulate', ...args, '--chaos', '1', '--state-dir', 'state'], cwd, ['out.jsonl']);
  expect(emulated.result).toEqual(sequential.result);
  expect(emulated.result.written[0].match(/"pad"/g)).toHaveLength(5);
  const blobs = readdirSync(join(cwd, 'state/s3/shardline-p-blobs'));
  expect(blobs.filter((name) => name.startsWith('_input'))).toEqual([]);
  // This shows that the folder and the form of the names are right. The lanes' blobs may all have been collected.
  expect(blobs.filter((name) => name.startsWith('_dead-letters'))).not.toEqual([]);
});

describe('a shuffle with bad and late records', async () => {
  const cwd = project({ 'p.ts': SHUFFLE, 'in.jsonl': INPUT });
  const args = ['p.ts', '--input', 'in.jsonl'];
  const { result: expected } = await outcome(['run', ...args, '--sequential'], cwd, []);

  it('gives the bytes of the sequential run under chaos, and counts the faults', async () => {
    const { result, stderr } = await outcome(['emulate', ...args, '--chaos', '1', '--batch-size', '25'], cwd, []);
    expect(result).toEqual(expected);
    expect(result.code).toBe(3);
    expect(result.written[0]).toContain('record.missing is not a function');
    expect(stderr).toContain('302 records in, 84 out');
    expect(Number(/(\d+) faults injected/.exec(stderr)?.[1])).toBeGreaterThan(1);
  });

  it('gives them through a merge of three lanes, and stops where the sequential run does', async () => {
    for (const onError of ['dead_letter', 'fail']) {
      const sink = '{ out: { type: s3, parallelism: 3 } }';
      writeFileSync(
        join(cwd, 'wide.yaml'),
        `pipeline: { on_error: ${onError}, segments: [{ steps_config: ${sink} }] }`,
      );
      writeFileSync(join(cwd, 'late.jsonl'), INPUT.replaceAll('"n":13', '"n":14'));
      const wide = ['p.ts', '--input', 'late.jsonl', '--config', 'wide.yaml'];
      const sequential = await outcome(['run', ...wide, '--sequential'], cwd, []);
      const emulated = await outcome(['emulate', ...wide, '--batch-size', '10'], cwd, []);
      expect(emulated.result).toEqual(sequential.result);
      expect(emulated.result.code).toBe(onError === 'fail' ? 1 : 3);
    }
  });

  it('gives them over an endpoint, with DynamoDB on another, and leaves no stream or table behind', async () => {
    const only =
      (apis: string[]) =>
      (backend: Service): Service =>
      async (request) =>
        apis.includes(apiOf(request)) ? backend(request) : jsonError(400, 'UnknownOperationException', 'not here');
    const [streams, tables] = [await startServices(only(['kinesis', 's3'])), await startServices(only(['dynamodb']))];
    const env = { AWS_ENDPOINT_URL_DYNAMODB: tables.url };
    const { result } = await outcome(['emulate', ...args, '--endpoint', streams.url], cwd, [], { env });
    expect(result).toEqual(expected);
    expect(await call(streams.service, 'kinesis', 'ListStreams', {})).toMatchObject({ StreamNames: [] });
    expect(await call(tables.service, 'dynamodb', 'ListTables', {})).toEqual({ TableNames: [tables.deployment.table] });
  });

  it('fails with the address of an endpoint that does not answer', async () => {
    const { url } = await serve(() => Promise.reject(new Error('down')));
    const { code, stderr } = await shardline(['emulate', ...args, '--endpoint', url], { cwd });
    expect([code, stderr]).toEqual([1, expect.stringMatching(`^error: cannot create .*${url}`)]);
  });
});

it('joins standard input and a CSV file into two sinks, one of them CSV, on one runner', async () => {
  const cwd = project({
    'p.ts': pipelineOf(`const prices = pipeline.source('prices', { eventTime: 'ts', columns: { ts: 'number' } });
      const orders = pipeline.source('orders', { eventTime: 'ts' });
      orders.lookup('priced', prices, { on: 'item', combine: (o, p) => ({ ...o, price: p?.price }) }).sink('table');
      orders.map('tag', (order) => ({ id: order.id, tag: process.env.TAG })).sink('tags');`),
    'p.yaml': 'env: { TAG: blue }\npipeline: { max_runners: 1 }\n',
    'prices.csv': 'ts,item,price\n1,a,=1\n5,a,2\n9,b\n',
  });
  const args = [
    'p.ts',
    '--input',
    'orders=-',
    '--input',
    'prices=prices.csv',
    '--output',
    'table=t.csv',
    '--output',
    'tags=-',
  ];
  const stdin = '{"ts":2,"item":"a","id":9007199254740993}\n{"ts":6,"item":"a","id":2}\n';
  const { result } = await outcome(['emulate', ...args], cwd, ['t.csv'], { stdin });
  expect(result.stdout).toBe('{"id":9007199254740993,"tag":"blue"}\n{"id":2,"tag":"blue"}\n');
  expect(result.written[1]).toContain("'=1");
  expect(result).toEqual((await outcome(['run', ...args], cwd, ['t.csv'], { stdin })).result);
});

it("stops under on_error: fail with exactly the output before the record, and names the user's line", async () => {
  const cwd = project({
    'p.ts': SHUFFLE.replace('n === 13', 'ts === 4000'),
    'p.yaml': 'pipeline: { on_error: fail }',
    'in.jsonl': INPUT,
  });
  const args = ['p.ts', '--input', 'in.jsonl'];
  const [emulated, run] = [await outcome(['emulate', ...args], cwd, []), await outcome(['run', ...args], cwd, [])];
  expect(emulated).toEqual(run);
  expect([emulated.result.code, emulated.result.stdout.split('\n').length - 1]).toEqual([1, 21]);
  expect(emulated.stderr).toContain('p.ts:6');
});

it('retries after a timeout and after a crash, in new containers', async () => {
  const cwd = project({
    'p.ts': pipelineOf(
      `pipeline.source('in').map('once', (record) => {
        if (!existsSync('hung')) for (writeFileSync('hung', ''); ; );
        if (!existsSync('died')) process.exit(writeFileSync('died', '') ?? 7);
        return record;
      }).sink('out');`,
      `import { existsSync, writeFileSync } from 'node:fs';`,
    ),
  });
  const args = ['emulate', 'p.ts', '--input', '-', '--parallelism', '1', '--timeout', '2'];
  const { code, stdout, stderr } = await shardline(args, { cwd, stdin: '{"n":1}\n' });
  expect([code, stdout]).toEqual([0, '{"n":1}\n']);
  expect(stderr).toMatch(/timed out after 2 s \(see --timeout\)[\s\S]*exited with status 7/);
});

it('finishes after kill -9 with the same file, at another parallelism, and then refuses a changed input', async () => {
  const cwd = project({ 'p.ts': SHUFFLE, 'in.jsonl': events(1500) });
  const args = ['p.ts', '--input', 'in.jsonl', '--output', 'out.jsonl', '--dead-letters', 'dead.jsonl'];
  const resumable = ['emulate', ...args, '--state-dir', 'state'];
  const first = startShardline([...resumable, '--batch-size', '10'], { cwd });
  await until(() => existsSync(join(cwd, 'out.jsonl')) && statSync(join(cwd, 'out.jsonl')).size > 0);
  first.child.kill('SIGKILL');
  expect((await first.exited).signal).toBe('SIGKILL');

  const { result, stderr } = await outcome([...resumable, '--parallelism', '1'], cwd, ['out.jsonl']);
  expect(stderr).toContain('Moved the state to the new plan');
  const fresh = project({ 'p.ts': SHUFFLE, 'in.jsonl': events(1500) });
  expect(result).toEqual((await outcome(['run', ...args], fresh, ['out.jsonl'])).result);

  writeFileSync(join(cwd, 'in.jsonl'), events(1500).replace('"n":0', '"n":1'));
  const changed = await outcome([...resumable, '--parallelism', '1'], cwd, ['out.jsonl']);
  expect(changed.result).toEqual({ ...result, code: 2 });
});

it("uses none of the shell's AWS settings, nor lets the user's own client", async () => {
  const asked: string[] = [];
  const { url } = await serve(async (request) => {
    asked.push(request.url);
    return jsonError(500, 'Trap', 'not the emulator');
  });
  const cwd = project({
    'p.ts': pipelineOf(
      `pipeline.source('in').map('env', () => [atLoad, settings()].map((env) => Object.values(env).includes('${url}'))).sink('out');`,
      'const settings = () => ({ ...process.env });\nconst atLoad = settings();\nconsole.log(JSON.stringify(atLoad));',
    ),
    'p.yaml': `env: { AWS_ENDPOINT_URL_S3: '${url}' }`,
  });
  const places = [
    'ENDPOINT_URL',
    'ENDPOINT_URL_KINESIS',
    'EC2_METADATA_SERVICE_ENDPOINT',
    'CONTAINER_CREDENTIALS_FULL_URI',
  ];
  const env = {
    ...Object.fromEntries(places.map((name) => [`AWS_${name}`, url])),
    ...{
      AWS_PROFILE: 'production',
      AWS_DEFAULTS_MODE: 'auto',
      AWS_SECRET_ACCESS_KEY: 'from-the-shell',
      AWS_REGION: '',
    },
  };
  const args = ['emulate', 'p.ts', '--input', '-', '--parallelism', '1'];
  const { code, stdout, stderr } = await shardline(args, { cwd, env, stdin: '{}\n' });
  expect([code, stdout, asked]).toEqual([0, '[false,false]\n', []]);
  expect(stderr).toContain('AWS_SECRET_ACCESS_KEY');
  expect(stderr).not.toContain('from-the-shell');
});

it('refuses a step that changes a captured variable', async () => {
  const cwd = project({
    'p.ts': pipelineOf(`pipeline.source('in').map('count', () => ++seen).sink('out');`, 'let seen = 0;'),
  });
  const { code, stderr } = await shardline(['emulate', 'p.ts', '--input', '-'], { cwd });
  expect([code, stderr]).toEqual([2, expect.stringMatching(/step "count" cannot run on Lambda.*seen/)]);
});
