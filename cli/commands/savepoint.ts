import { type Command, InvalidArgumentError } from 'commander';
import { parseInstant } from '../../base/instant.js';
import { parseDuration } from '../../pipeline/duration.js';
import { operation } from '../operate/options.js';
import { repeated, wholeNumber } from '../options.js';

const DIR = 'a directory, or s3://BUCKET/PREFIX';
const load = () => import('../operate/savepoint.js');

const draining = (command: Command) =>
  command.option('--drain-timeout <seconds>', 'how long to wait for the records in flight', wholeNumber(1), 300);

const restoring = (command: Command) =>
  draining(command)
    .option('--config <file>', "the config whose env the pipeline's file needs (default: the .yaml beside it)")
    .option('--drop-state <step>', 'leave out the state of a step that the pipeline lacks (repeatable)', repeated);

function parseTime(text: string): number {
  const agoMs = parseDuration(text);
  const ms = /^\d{12,15}$/.test(text) ? Number(text) : agoMs === undefined ? parseInstant(text) : Date.now() - agoMs;
  if (ms !== undefined && ms >= 0) return ms;
  throw new InvalidArgumentError('Give a time with its zone, like 2026-03-01T09:00:00Z, or how long ago, like 6h.');
}

export function register(program: Command): void {
  draining(operation(program, 'savepoint', 'file or name').argument('<dir>', DIR))
    .description("save a running pipeline's state, and where it stands in its input")
    .addHelpText('after', '\nExample:\n  shardline savepoint suspects.ts s3://backups/monday')
    .action(async (pipeline, dir, flags) => (await load()).savepoint(pipeline, dir, flags));
  restoring(operation(program, 'restore', 'file').argument('<dir>', DIR))
    .description("replace a running pipeline's state with a savepoint")
    .addHelpText('after', '\nExample:\n  shardline restore suspects.ts s3://backups/monday')
    .action(async (file, dir, flags) => (await load()).restore(file, dir, flags));
  restoring(operation(program, 'rewind', 'file'))
    .description('go back to an automatic savepoint, and run the input again from there with the deployed code')
    .requiredOption('--to <time>', 'use the last savepoint before this time, or this long ago', parseTime)
    .addHelpText('after', '\nExample:\n  cdk deploy && shardline rewind suspects.ts --to 2026-03-01T09:00:00Z')
    .action(async (file, flags) => (await load()).rewind(file, flags));
}
