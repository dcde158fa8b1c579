import { readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { messageOf, ShardlineError, UsageError } from '../base/errors.js';
import { throwSiteOf } from '../base/throw-site.js';
import { divertStdout, undiverted } from '../connectors/file/stdout.js';
import { noRoom } from '../connectors/file/system-error.js';
import { strayMessage } from '../pipeline/stray.js';
import { Command, CommanderError } from './commander.js';
import { exitWith, guardExit } from './exit.js';
import { paint, printable, say } from './report/terminal.js';
import { INTERRUPTED } from './signals.js';

/** In the order that help lists them. */
const MODULES = ['run', 'plan', 'verify', 'emulate', 'init', 'operate', 'state', 'upgrade', 'savepoint'];

/** These let a pipeline print to standard output when no sink uses it. */
const DIRECT_PRINTING = ['run', 'emulate'];
/** A process that is still busy this long after its event loop ran empty was not stuck. */
const REVIVED_MS = 1000;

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
    .exitOverride()
    .hook('preAction', (_, command) => {
      // Standard output is for data, and what a pipeline prints must not mix with that.
      if (!DIRECT_PRINTING.includes(command.name())) divertStdout();
    });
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
  if (error instanceof ShardlineError && 'isAbandoned' in error) return INTERRUPTED;
  return error instanceof UsageError ? 2 : 1;
}

/** Does not wait for the event loop, which a client in the user's code may keep busy for ever. */
async function exit(status: number): Promise<never> {
  for (const stream of [process.stdout, process.stderr]) {
    if (stream.writableLength === 0) continue;
    await new Promise((resolve) => undiverted(() => stream.on('error', resolve).write('', resolve)));
  }
  exitWith(status);
}

let hasFailed = false;

/** The first failure is the cause of any others, and no later success undoes it. */
function fail(error: unknown): void {
  if (hasFailed) return;
  hasFailed = true;
  void exit(report(error));
}

/** The embedded services throw a failed write where nothing can catch it. */
function explain(error: unknown): unknown {
  return (!throwSiteOf(error) && noRoom(error, tmpdir())) || error;
}

guardExit();
process.on('uncaughtException', (thrown) => {
  const error = explain(thrown);
  const isStray = !(error instanceof Error) || (!(error instanceof ShardlineError) && throwSiteOf(error));
  fail(isStray ? new ShardlineError(strayMessage(error)) : error);
});
// A run that knows which step is waiting hears this event too, and is given one turn to fail first.
let wasIdle = false;
process.on('beforeExit', () => {
  if (wasIdle) fail(new ShardlineError('the run cannot go on: it waits for a promise that nothing will ever settle.'));
  wasIdle = true;
  setImmediate(() => {});
  // This fires only if the process has found more to do.
  setTimeout(() => (wasIdle = false), REVIVED_MS).unref();
});
main().then(
  () => hasFailed || exit(Number(process.exitCode ?? 0)),
  (error) => fail(explain(error)),
);
