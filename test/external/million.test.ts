import { execFileSync } from 'node:child_process';
import { appendFileSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { makeClients } from '../../dist/connectors/aws/clients.js';
import { storePorts } from '../../dist/functions/aws/ports.js';
import { emulatedDeployment } from '../../dist/local/emulator/resources.js';
import { logs } from '../../examples/suspects/generate.js';
import { twoKeys } from '../local/emulator/two-keys.js';
import { jsonl, project, shardline, startShardline, until } from '../support/cli.js';

const RECORDS = Number(process.env.RECORDS ?? 1_000_000);
const SEED = process.env.SEED ?? '1';
const SAMPLE_MS = 500;

interface Sample {
  /** The share of the output that has been written. */
  done: number;
  memoryMb: number;
  headBytes: number;
  items: number;
  blobs: number;
}

function writeInput(file: string): void {
  const entries: object[] = [];
  for (const entry of logs(RECORDS)) {
    if (entries.push(entry) === 50_000) appendFileSync(file, `${jsonl(entries.splice(0))}{oops\n`);
  }
  appendFileSync(file, jsonl(entries));
}

it(`passes ${RECORDS} records through chaos unchanged, without growing (seed ${SEED})`, {
  timeout: 3_600_000,
}, async () => {
  const cwd = project({ 'p.ts': twoKeys('million') });
  writeInput(join(cwd, 'in.jsonl'));
  const argsFor = (name: string) => [
    'p.ts',
    '--input',
    'in.jsonl',
    '--output',
    `${name}.jsonl`,
    '--dead-letters',
    `${name}.dead`,
  ];
  const expected = await shardline(['run', ...argsFor('expected'), '--sequential'], { cwd });
  const sizeOf = (name: string) => statSync(join(cwd, name)).size;

  const flags = ['--chaos', SEED, '--parallelism', '4', '--batch-size', '1000', '--port', '0'];
  const running = startShardline(['emulate', ...argsFor('actual'), ...flags], { cwd });
  const [, endpoint] = await until(() => /S3 at (\S+)\n/.exec(running.stderr));
  const { table, blobs } = storePorts(makeClients({ endpoint }), emulatedDeployment('million'));
  const sample = async (): Promise<Sample> => {
    const memoryMb = Math.round(Number(execFileSync('ps', ['-o', 'rss=', '-p', `${running.child.pid}`])) / 1024);
    const items = [...(await table.scan()).values()];
    const headBytes = Math.max(...items.map(({ data }) => data.length));
    const done = sizeOf('actual.jsonl') / sizeOf('expected.jsonl');
    return { done, memoryMb, headBytes, items: items.length, blobs: (await blobs.list('lanes/')).length };
  };
  const samples: Sample[] = [];
  // The last sample may find the port closed.
  for (; running.child.exitCode === null; await sleep(SAMPLE_MS))
    await sample().then(
      (it) => samples.push(it),
      () => {},
    );

  const { code, stderr } = await running.exited;
  const peak = (figure: keyof Sample, from: number, to: number) =>
    Math.max(...samples.filter(({ done }) => done >= from && done < to).map((it) => it[figure]));
  const figures = ['memoryMb', 'headBytes', 'items', 'blobs'] as const;
  console.log(stderr);
  console.table(
    Object.fromEntries(
      figures.map((it) => [`peak ${it}, by quarter`, [0, 0.25, 0.5, 0.75].map((from) => peak(it, from, from + 0.25))]),
    ),
  );

  expect(code).toBe(expected.code);
  for (const kind of ['jsonl', 'dead']) {
    const [actual, wanted] = ['actual', 'expected'].map((name) => readFileSync(join(cwd, `${name}.${kind}`)));
    expect(actual.equals(wanted), `the .${kind} files are equal`).toBe(true);
  }
  expect(Number(/(\d+) faults injected/.exec(stderr)?.[1])).toBeGreaterThan(100);
  for (const figure of figures) {
    // Anything that grew with the input would double.
    const allowed = (figure === 'memoryMb' ? 1.2 : 1.5) * peak(figure, 0, 0.5);
    expect(peak(figure, 0.5, 1), figure).toBeGreaterThan(0);
    expect(peak(figure, 0.5, 1), figure).toBeLessThanOrEqual(allowed);
  }
});
