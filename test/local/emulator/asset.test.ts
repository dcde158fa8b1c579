import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, it } from 'vitest';
import { resourceName } from '../../../dist/connectors/aws/deployment.js';
import { sourceStream } from '../../../dist/connectors/kinesis/address.js';
import { Topology } from '../../../dist/engine/topology.js';
import { storePorts } from '../../../dist/functions/aws/ports.js';
import { entryFunctionName, environmentOf } from '../../../dist/functions/deployment.js';
import { writeAsset } from '../../../dist/infra/bundle/asset.js';
import { eventOf } from '../../../dist/local/emulator/lambda/api.js';
import { Container } from '../../../dist/local/emulator/lambda/container.js';
import { offlineEnvironment } from '../../../dist/local/emulator/lambda/environment.js';
import { ShardReader, type StreamRecord } from '../../../dist/local/emulator/lambda/shard-reader.js';
import { apiOf, operationOf } from '../../../dist/local/emulator/services/service.js';
import { openProject } from '../../../dist/local/project.js';
import type { Plan } from '../../../dist/planner/plan.js';
import { jsonl, parseJsonl, project } from '../../support/cli.js';
import { startServices } from './services.js';

const SOURCES = {
  'eol.cjs': `exports.eol = require('os').EOL; exports.here = typeof __dirname;`,
  'p.yaml': 'pipeline:\n  segments:\n    - steps_config:\n        out: { type: s3 }\n',
  'p.ts': `import { Pipeline } from 'shardline';
import { eol } from './eol.cjs';
if (process.env.BREAK) throw new Error('broken');
const pipeline = new Pipeline('sums');
pipeline
  .source('in')
  .scan('sum', { partitionBy: 'k', init: () => 0, step: (sum, r) => [sum + r.n, { k: r.k, sum: sum + r.n, eol }] })
  .sink('out');
export default pipeline;`,
};

async function build() {
  const entry = join(project(SOURCES), 'p.ts');
  const { graph, plan } = await openProject(entry, {}, { target: 'lambda', live: true });
  const outDir = project();
  await writeAsset({ entry, plan, outDir });
  return { outDir, plan, stages: new Topology(graph, plan).stages };
}

const contentsOf = (dir: string) => readdirSync(dir).map((name) => [name, readFileSync(join(dir, name), 'utf8')]);
const { outDir, plan, stages } = await build();
const assetDir = project();
cpSync(outDir, assetDir, { recursive: true });

describe('the asset', () => {
  it('is under 1.5 MB, and the same bytes from another folder', async () => {
    const contents = contentsOf(assetDir);
    expect(Buffer.byteLength(contents.join())).toBeLessThan(1_500_000);
    expect(contentsOf((await build()).outDir)).toEqual(contents);
  });

  it("points an error at the user's TypeScript line", () => {
    const script = `import('${pathToFileURL(join(assetDir, 'index.mjs'))}').catch((error) => console.log(error.message))`;
    const said = execFileSync(process.execPath, ['-e', script], { cwd: assetDir, env: { BREAK: '1' } });
    expect(String(said)).toMatch(/^p\.ts:3: .*broken/);
  });
});

describe('the asset, copied to an empty folder, with a CommonJS module that requires os', async () => {
  let requests: string[] = [];
  const { service, url, deployment, resources, clients } = await startServices((backend) => (request) => {
    requests.push(operationOf(request) || `${apiOf(request)} ${request.method}`);
    return backend(request);
  });
  const { blobs } = storePorts(clients, deployment);
  const streamOf = (stage: number) => `test-${plan.id.slice(0, 8)}-${stages[stage].name}`;
  await resources.createStreams([1, 2].map((stage) => ({ stream: streamOf(stage), shards: stages[stage].lanes })));
  await resources.createStreams([{ stream: 'test-in', shards: 1 }]);

  const logs: object[] = [];
  const start = (stage: number) => {
    const env = offlineEnvironment(environmentOf(deployment, plan, { kind: 'stage', stage }), url);
    return new Container({ assetDir, env, stdout: process.stdout, onLog: (line) => logs.push(line) });
  };
  let containers = [0, 1, 2].map(start);
  const lanes = [1, 1, 2].map((stage, at) => {
    const shard = `shardId-00000000000${at % 2}`;
    return {
      stage,
      shard,
      reader: new ShardReader(service, { StreamName: streamOf(stage), ShardId: shard }, undefined),
    };
  });
  let sequence = 0;

  /** Takes one Kinesis record of these lines through every lane. Gives each invocation's requests, and the output. */
  async function send(lines: object[]) {
    const calls: string[][] = [];
    const invoke = async (stage: number, stream: string, shard: string, records: StreamRecord[]) => {
      requests = [];
      expect(await containers[stage].invoke(eventOf(stream, { shard, records }), 100_000)).toEqual({
        kind: 'returned',
      });
      calls.push(requests.toSorted());
    };
    const record = {
      SequenceNumber: `${++sequence}`,
      PartitionKey: 'k',
      ApproximateArrivalTimestamp: Date.now() / 1000,
    };
    await invoke(0, 'test-in', 'shardId-000000000000', [{ ...record, Data: btoa(jsonl(lines)) }]);
    for (const { stage, shard, reader } of lanes) {
      const { records } = await reader.batch(100);
      await invoke(stage, streamOf(stage), shard, records);
      reader.drop(records.length);
    }
    const object = await blobs.get((await blobs.list('out/')).at(-1) as string);
    return { calls, output: parseJsonl(Buffer.from(object as Uint8Array).toString()) };
  }

  const keys = (count: number) => Array.from({ length: count }, (_, n) => ({ k: `private-${n}`, n: n + 1 }));

  it('runs, and logs nothing of its records', async () => {
    expect((await send(keys(2))).output).toEqual([
      { k: 'private-0', sum: 1, eol: '\n' },
      { k: 'private-1', sum: 2, eol: '\n' },
    ]);
    expect(logs).toContainEqual(expect.objectContaining({ Stage: 'merge', RecordsOut: 2, Epochs: 1 }));
    expect(JSON.stringify(logs)).not.toContain('private');
  });

  it('makes the same requests for 16,000 keys as for 4,000', async () => {
    const [some, many] = [await send(keys(4000)), await send(keys(16_000))];
    expect(many.output).toHaveLength(16_000);
    expect(many.calls).toEqual(some.calls);
    for (const calls of many.calls) expect(calls.length).toBeLessThanOrEqual(6);
  });

  it('finds its keyed state again after a cold start', async () => {
    await Promise.all(containers.map((container) => container.kill()));
    containers = [0, 1, 2].map(start);
    const { output } = await send(['private-1', 'private-3999', 'private-15999'].map((k) => ({ k, n: 0 })));
    expect(output.map(({ sum }) => sum)).toEqual([6, 8000, 16_000]);
    await Promise.all(containers.map((container) => container.kill()));
  });
});

describe('names and environment', () => {
  const deployment = { name: 'shop', table: 'table', bucket: 'bucket' };
  const role = { kind: 'tick' } as const;

  it('calls an input stream <pipeline>-<source>, and keeps apart the names that it has to change', () => {
    expect(sourceStream(deployment, plan.sources[0])).toBe('shop-in');
    const names = ['a/b', 'a b', 'a_b', 'x'.repeat(200), 'x'.repeat(201)].map((step) => resourceName('shop', step));
    expect(new Set(names).size).toBe(5);
    for (const name of names) expect(name).toMatch(/^[\w.-]{1,128}$/);
    expect(entryFunctionName(`v1.${'x'.repeat(80)}`)).toMatch(/^[\w-]{1,64}$/);
  });

  it('gives a plan of any size the same environment, and refuses an env that Lambda would', () => {
    const wide: Plan = { ...plan, sinks: Array(500).fill(plan.sinks[0]), segments: Array(500).fill(plan.segments[0]) };
    expect(environmentOf(deployment, wide, role)).toEqual(environmentOf(deployment, plan, role));
    expect(() => environmentOf(deployment, { ...plan, env: { A: 'x'.repeat(4000) } }, role)).toThrow(/allows 4096/);
  });
});
