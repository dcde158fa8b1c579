import type { Command } from 'commander';
import { stateCommand } from '../operate/state-options.js';
import { wholeNumber } from '../options.js';

const EXAMPLES = `
Examples:
  shardline state get suspects.ts --key '{"uid":"ann"}'
  shardline state list suspects.ts --savepoint monday --limit 100
  shardline state erase suspects.ts --key '{"uid":"ann"}'`;

const STEP = ['--step <name>', 'only this step or table'] as const;

export function register(program: Command): void {
  const state = program
    .command('state')
    .description("look at a pipeline's state by key, or erase a key")
    .addHelpText('after', EXAMPLES);

  stateCommand(state, 'get')
    .description('print what each step holds for a key, as JSON lines')
    .requiredOption('--key <json>', 'some or all fields of the key, like {"uid":"ann"}')
    .option(...STEP)
    .action(async (file, flags) => (await import('../operate/state.js')).get(file, flags));

  stateCommand(state, 'list')
    .description('print each key that has state, with its size in bytes')
    .option(...STEP)
    .option('--limit <count>', 'stop after this many, and say how to get the next page', wholeNumber(1))
    .option('--after <cursor>', 'go on from where the last page stopped')
    .action(async (file, flags) => (await import('../operate/state.js')).list(file, flags));

  stateCommand(state, 'erase')
    .description('make the steps forget a key, and remove its bytes from the stored state and the dead letters')
    .requiredOption('--key <json>', 'some or all fields of the key, like {"uid":"ann"}')
    .option('--timeout <seconds>', 'how long each wait for the pipeline may take (default: 300)', wholeNumber(1))
    .action(async (file, flags) => (await import('../operate/erase.js')).erase(file, flags));
}
