import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { cacheDir, forEachBlock, type Input, inputFile } from './cache.js';
import { digestOf, type Match } from './digest.js';
import { type Command, execute, measure, type Usage } from './measure.js';

/** The command that runs one job. Both directories start empty; whatever it leaves in `outputDir` is its output. */
export type Contender = (paths: { input: string; outputDir: string; scratchDir: string }) => Command;

export interface RaceOptions<Name> {
  /** With 0, each contender runs once, untimed, only to compare outputs. */
  rounds: number;
  match?: Match;
  /** A contender that is there to check the others, and runs in the first round only. */
  once?: Name;
}

/** Runs the contenders in turn on one input, round after round. Throws unless every output matches the first. */
export function race<Name extends string>(
  title: string,
  input: Input,
  contenders: Record<Name, Contender>,
  { rounds, match = 'bytes', once }: RaceOptions<NoInfer<Name>>,
): Record<Name, Usage[]> {
  const file = inputFile(input);
  // Read once beforehand, so that nobody pays for a cold disk.
  forEachBlock(file, () => {});
  const names = Object.keys(contenders) as Name[];
  const samples = Object.fromEntries(names.map((name) => [name, [] as Usage[]])) as Record<Name, Usage[]>;
  let expected: string | undefined;
  for (let round = 0; round < Math.max(rounds, 1); round++) {
    for (const name of round % 2 === 0 ? names : names.toReversed()) {
      if (round > 0 && name === once) continue;
      const { usage, digest } = runOnce(contenders[name], file, rounds > 0, match);
      expected ??= digest;
      if (digest !== expected) {
        throw new Error(`${title} on ${file}: the output of ${name} (${digest}) is not ${names[0]}'s (${expected}).`);
      }
      if (usage) samples[name].push(usage);
      const cost = usage ? `${usage.wallS.toFixed(2)} s, ${usage.cpuS} CPU s, ${usage.peakMb} MB` : 'ran';
      console.error(`${title}, ${input.count} records, ${name}: ${cost}`);
    }
  }
  return samples;
}

function runOnce(contender: Contender, input: string, timed: boolean, match: Match) {
  const dir = mkdtempSync(join(cacheDir('scratch'), 'run-'));
  try {
    const [outputDir, scratchDir] = [join(dir, 'output'), join(dir, 'scratch')];
    mkdirSync(outputDir);
    mkdirSync(scratchDir);
    const command = contender({ input, outputDir, scratchDir });
    let usage: Usage | undefined;
    if (timed) usage = measure(command, join(dir, 'usage'));
    else execute(command);
    return { usage, digest: digestOf(outputDir, match) };
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}
