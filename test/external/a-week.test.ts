import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { MAIN, project, startShardline } from '../support/cli.js';

const blocks = [...readFileSync('docs/a-week.md', 'utf8').matchAll(/^```(\w+)\n(.*?)^```$/gms)].map(
  ([, language, code]) => ({ language, code }),
);
const PATIENCE = { timeout: 30_000, interval: 200 };

/** Does what the guide tells its reader to do. A command that is followed by its output is run until it gives that. */
test('the guide to a week with a pipeline works as it is written', { timeout: 300_000 }, async () => {
  const cwd = project();
  const pipeline = join(cwd, 'spend.ts');
  let emulator: ReturnType<typeof startShardline> | undefined;
  let setUp = `set -o pipefail; shardline() { "$NODE" "$MAIN" "$@"; }`;
  const env = { ...process.env, NODE: process.execPath, MAIN };
  const shell = async (line: string) =>
    (await promisify(execFile)('bash', ['-c', `${setUp}\n${line}`], { cwd, env })).stdout;
  const reloads = () => emulator?.stderr.match(/Reloaded/g)?.length ?? 0;

  async function edit(diff: string): Promise<void> {
    const side = (sign: string) =>
      diff
        .split(/^/m)
        .flatMap((line) => (line[0] === sign ? line.slice(1) : []))
        .join('');
    const [text, before] = [readFileSync(pipeline, 'utf8'), reloads()];
    expect(text).toContain(side('-'));
    writeFileSync(pipeline, text.split(side('-')).join(side('+')));
    await expect.poll(() => (reloads() > before ? 'reloaded' : emulator?.stderr), PATIENCE).toBe('reloaded');
  }

  async function run(line: string, output: string | undefined): Promise<void> {
    if (line.startsWith('shardline emulate')) {
      emulator = startShardline(line.replace('4567', '0').split(' ').slice(1), { cwd });
      await expect.poll(() => emulator?.stderr, PATIENCE).toContain('Ready.');
    } else if (line.startsWith('export')) {
      setUp += `\n${line.replace('4567', /Serving .* at http:\S+:(\d+)/.exec(emulator?.stderr ?? '')?.[1] ?? '')}`;
    } else if (line.startsWith('date')) {
      // A reader is slow enough for a savepoint to have been taken by now. A refused rewind says whether one has.
      const refusal = () => shell('shardline rewind spend.ts --to 2001-01-01T00:00:00Z $AT 2>&1 || true');
      await expect.poll(refusal, PATIENCE).toContain('The oldest is from');
      await shell(`sleep 1; ${line}`);
    } else if (output === undefined) await shell(line);
    else await expect.poll(() => shell(line), { ...PATIENCE, message: line }).toBe(output);
  }

  expect(blocks.filter(({ language }) => language === 'text').length).toBeGreaterThan(8);
  for (const [at, { language, code }] of blocks.entries()) {
    if (language === 'ts') writeFileSync(pipeline, code);
    if (language === 'yaml') writeFileSync(join(cwd, 'spend.yaml'), code);
    if (language === 'diff') await edit(code);
    const lines = language === 'sh' ? code.trimEnd().split('\n') : [];
    const output = blocks[at + 1]?.language === 'text' ? blocks[at + 1].code : undefined;
    for (const [place, line] of lines.entries()) await run(line, place === lines.length - 1 ? output : undefined);
  }
});
