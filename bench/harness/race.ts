import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { cacheDir, forEachBlock, type Input, inputFile } from './cache.js';
import { digestOf, type Match } from './digest.js';
import { type Command, execute, measure, type Usage } from './measure.js';

/** The command that runs one job. Both directories start empty; whatever it leaves in `outputDir` is its output. */
export type Contender = (paths: { inputs: string[]; outputDir: string; scratchDir: string }) => Command;

export interface RaceOptions<Name> {
  /** With 0, each contender runs once, untimed, only to compare outputs. */
  rounds: number;
  match?: Match;
  /** A contender that is there to check the others, and runs in the first round only. */
  once?: Name;
  /** A contender that only has to give the same lines, when the others must give the same bytes. */
  unordered?: string;
}

/** Runs the contenders in turn on one input, round after round. Throws unless every output matches the first. */
export function race<Name extends string>(
  title: string,
  input: Input | Input[],
  contenders: Record<Name, Contender>,
  { rounds, match = 'bytes', once, unordered }: RaceOptions<NoInfer<Name>>,
): Record<Name, Usage[]> {
  const inputs = [input].flat();
  const files = inputs.map(inputFile);
  // Read once beforehand, so that nobody pays for a cold disk.
  for (const file of files) forEachBlock(file, () => {});
  const names = Object.keys(contenders) as Name[];
  const samples = Object.fromEntries(names.map((name) => [name, [] as Usage[]])) as Record<Name, Usage[]>;
  const expected: Partial<Record<Match, string>> = {};
  for (let round = 0; round < Math.max(rounds, 1); round++) {
    for (const name of round % 2 === 0 ? names : names.toReversed()) {
      if (round > 0 && name === once) continue;
      const matches = new Set<Match>([name === unordered ? 'lines' : match]);
      if (unordered && !expected.lines) matches.add('lines');
      const { usage, digests } = runOnce(contenders[name], files, rounds > 0, [...matches]);
      for (const [kind, digest] of digests) {
        expected[kind] ??= digest;
        if (digest === expected[kind]) continue;
        throw new Error(
          `${title} on ${files}: the output of ${name} (${digest}) is not ${names[0]}'s (${expected[kind]}).`,
        );
      }
      if (usage) samples[name].push(usage);
      const cost = usage ? `${usage.wallS.toFixed(2)} s, ${usage.cpuS} CPU s, ${usage.peakMb} MB` : 'ran';
      console.error(`${title}, ${recordsIn(inputs)} records, ${name}: ${cost}`);
    }
  }
  return samples;
}

export const recordsIn = (inputs: Input[]): number => inputs.reduce((sum, { count }) => sum + count, 0);

function runOnce(contender: Contender, inputs: string[], timed: boolean, matches: Match[]) {
  const dir = mkdtempSync(join(cacheDir('scratch'), 'run-'));
  try {
    const [outputDir, scratchDir] = [join(dir, 'output'), join(dir, 'scratch')];
    mkdirSync(outputDir);
    mkdirSync(scratchDir);
    const command = contender({ inputs, outputDir, scratchDir });
    let usage: Usage | undefined;
    if (timed) usage = measure(command, join(dir, 'usage'));
    else execute(command);
    return { usage, digests: matches.map((match) => [match, digestOf(outputDir, match)] as const) };
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}
