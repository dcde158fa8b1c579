import { Console } from 'node:console';
import { readFileSync } from 'node:fs';
import { messageOf, ShardlineError, UsageError } from '../pipeline/errors.js';
import { throwSiteOf } from '../pipeline/throw-site.js';
import { Command, CommanderError } from './commander.js';
import { paint, printable, say } from './report/terminal.js';

/** In the order that help lists them. */
const MODULES = ['run', 'plan', 'verify', 'emulate', 'init', 'operate', 'upgrade'];

const EXAMPLES = `
Examples:
  shardline init my-pipeline
  shardline plan suspects.ts
  shardline run suspects.ts --input logs.jsonl

Exit status: 0 done, 1 failed, 2 bad usage, pipeline or config, 3 done but with dead letters.`;

async function main(): Promise<void> {
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
  const program = new Command('shardline')
    .description('Run a sequential pipeline in parallel, on threads or on Lambda, with the same output.')
    .version(version)
    .addHelpText('after', EXAMPLES)
    .exitOverride();
  // Loading only the command at hand keeps start-up short.
  for (const name of MODULES.includes(process.argv[2]) ? [process.argv[2]] : MODULES) {
    (await import(`./commands/${name}.js`)).register(program);
  }
  await program.parseAsync();
}

function report(error: unknown): number {
  // Commander has printed its own message.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  const site = error instanceof ShardlineError ? undefined : throwSiteOf(error);
  const isOurFault = error instanceof Error && !(error instanceof ShardlineError) && !site;
  const text = isOurFault ? String(error.stack) : `${messageOf(error)}${site ? ` (${site})` : ''}`;
  say(`${paint('red', 'error:')} ${printable(text)}`);
  return error instanceof UsageError ? 2 : 1;
}

/** Does not wait for the event loop, which a client in the user's code may keep busy for ever. */
async function exit(): Promise<never> {
  for (const stream of [process.stdout, process.stderr]) {
    if (stream.writableLength > 0) await new Promise((resolve) => stream.on('error', resolve).write('', resolve));
  }
  process.exit();
}

function fail(error: unknown): Promise<never> {
  process.exitCode = report(error);
  return exit();
}

// Standard output is for data, which commands write to it directly; what a pipeline logs must not mix with that.
globalThis.console = new Console(process.stderr);
process.on('uncaughtException', fail);
process.on('beforeExit', () =>
  fail(new ShardlineError('the run cannot go on: it waits for a promise that nothing will ever settle.')),
);
main().then(exit, fail);
