// npm run example: generates logs, then shows the plan and the result of the suspects pipeline.
import { spawnSync } from 'node:child_process';
import { createWriteStream } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { writeLines } from './print.js';
import { logs } from './suspects/generate.js';

const PIPELINE = 'examples/suspects/suspects.ts';
const LOGS = 'examples/suspects/logs.jsonl';

function shardline(...args: string[]): void {
  console.log(`\n$ npx shardline ${args.join(' ')}`);
  const { status } = spawnSync(process.execPath, ['dist/cli/main.js', ...args], { stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
console.log(`$ npx tsx examples/suspects/generate.ts > ${LOGS}`);
await writeLines(logs(), createWriteStream(LOGS));
shardline('plan', PIPELINE);
shardline('run', PIPELINE, '--input', LOGS);
