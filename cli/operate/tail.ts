import { openOutput } from '../../connectors/file/output.js';
import { formatLine } from '../../connectors/lines.js';
import type { Gap } from '../../operations/client/reorder.js';
import { activePlan } from '../../operations/find.js';
import { readDeadLetters, readOutput } from '../../operations/outputs.js';
import { printable, warn } from '../report/terminal.js';
import type { From, TargetFlags } from './options.js';
import { choose, withDeployment } from './target.js';

export interface TailFlags extends TargetFlags {
  sink?: string;
  deadLetters?: boolean;
  from?: From;
  follow: boolean;
  limit?: number;
  numbers?: boolean;
}

export function warnOfGap({ from, to, lane }: Gap): void {
  warn(
    `Numbers ${from} to ${to - 1}${lane === undefined ? '' : ` of lane ${lane}`} are not stored. Going on from ${to}.`,
  );
}

export function tail(pipeline: string, flags: TailFlags): Promise<void> {
  return withDeployment(pipeline, flags, async (found) => {
    const plan = await activePlan(found);
    const settings = { from: flags.from, follow: flags.follow, onGap: warnOfGap };
    const batches = flags.deadLetters
      ? readDeadLetters(found, plan, settings)
      : readOutput(found, choose('sink', flags.sink, plan.sinks), settings);
    // JSON leaves some control characters raw. As escapes they are the same JSON, and cannot drive a terminal.
    const shown = process.stdout.isTTY ? printable : (text: string) => text;
    const stdout = await openOutput('-', { warn });
    let left = flags.limit ?? Infinity;
    for await (const lines of batches) {
      let text = '';
      for (const line of lines) {
        text += `${shown(flags.numbers ? formatLine(line) : line.json)}\n`;
        if (--left === 0) break;
      }
      if (text !== '') await stdout.write(Buffer.from(text));
      if (left === 0) break;
    }
    await stdout.close();
  });
}
