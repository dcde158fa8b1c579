import { Argument, Command, InvalidArgumentError } from 'commander';
import { makeInput } from './harness/cache.js';
import type { Part, Settings } from './harness/part.js';
import { PARTS } from './parts/index.js';
import { readResults, resultOf, resultsFile, tableOf, writeResults } from './report/results.js';

interface Flags extends Settings {
  only?: string[];
  smoke?: boolean;
  prepare?: boolean;
}

/** Large enough for a window of suspects to close before the input ends. */
const SMOKE: Settings = { rounds: 0, scale: 0.03 };

function positive(text: string): number {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('Give a number above 0.');
}

async function runPart(part: Part, cases: readonly string[], settings: Settings): Promise<void> {
  const rows: Record<string, unknown> = {};
  for (const name of cases) rows[name] = await part.measure(name, settings);
  if (settings.rounds === 0) return console.log(`${part.name}: outputs match`);

  const result = resultOf(rows, settings);
  writeResults(resultsFile(), { ...readResults(resultsFile()), [part.name]: result });
  console.log(`\n${part.name}: ${part.summary}\n\n${tableOf(part, result)}\n`);
}

async function main(names: string[], { only, smoke, prepare, rounds, scale }: Flags): Promise<void> {
  const settings = smoke ? SMOKE : { rounds, scale };
  const chosen = PARTS.filter((part) => (names.length > 0 ? names.includes(part.name) : !part.optional))
    .filter((part) => !(smoke && part.onlyTimes))
    .map((part) => ({ part, cases: part.cases.filter((name) => only?.includes(name) ?? true) }))
    .filter(({ cases }) => cases.length > 0);
  if (chosen.length === 0) throw new Error('That selects nothing. --help lists the parts and their cases.');

  // Everything is made first, so that no measurement shares the machine with it.
  console.error('Preparing inputs, unless they are cached.');
  for (const { part, cases } of chosen) {
    for (const input of cases.flatMap((name) => part.prepare(name, settings))) await makeInput(input);
  }
  if (prepare) return;
  for (const { part, cases } of chosen) await runPart(part, cases, settings);
  if (!smoke) console.error(`Every sample is in ${resultsFile()}.`);
}

const partList = PARTS.map((part) => `  ${part.name.padEnd(14)}${part.summary} (${part.cases.join(', ')})`);

await new Command('npm run bench --')
  .addArgument(new Argument('[parts...]', 'by default, all that need only Node').choices(PARTS.map(({ name }) => name)))
  .option('--only <cases>', 'only these cases, separated by commas', (text) => text.split(','))
  .option('--rounds <n>', 'timed runs of each contender', positive, 3)
  .option('--scale <factor>', 'multiplies the size of every input', positive, 1)
  .option('--smoke', 'compare outputs on small inputs, and measure nothing')
  .option('--prepare', 'generate, download and build, then stop')
  .addHelpText('after', `\nParts:\n${partList.join('\n')}\n\nExample:\n  npm run bench -- jobs --only running`)
  .action(main)
  .parseAsync()
  .catch((error: Error) => {
    console.error(error.message);
    process.exitCode = 1;
  });
